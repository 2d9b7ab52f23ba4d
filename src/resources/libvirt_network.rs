//! `slipway_libvirt_network`.

use std::net::Ipv4Addr;

use super::{
    Slipway,
    advice::{forget, kept, tainted},
    arguments::invalid,
    drift::{has, has_drift, unfinished},
    failure,
    scalars::LibvirtUri,
    timeouts::Timeouts,
    warning,
};
use crate::{
    clients::libvirt::Libvirt,
    hypervisor::{Error, Forwarding, Identity, SharedNetwork, Subnet},
    owner::{Mark, sha256},
    plugin::{Attr, Attributes, Call, Diagnostic, Diagnostics, Path, Plan, Resource, text_scalar},
    types::{Cidr, DnsLabel},
    wait::Deadline,
};

text_scalar!(Forwarding);

/// A libvirt network for several clusters to share, since those on separate NAT networks cannot reach each other.
///
/// Each VM gets a fixed lease that no other cluster's can have. It cannot be destroyed while a VM is plugged into it.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Model {
    /// Its name on the hypervisor.
    #[attribute(required, replace)]
    name: Attr<DnsLabel>,
    /// Its subnet, a /28 or larger. The first address is the gateway.
    #[attribute(required, replace)]
    cidr: Attr<Cidr>,
    /// `nat`; `routed`, for which the routers outside need a route to `cidr`; or `isolated`, which leads only to the
    /// hypervisor. A change restarts the network.
    #[attribute(default = "nat")]
    mode: Attr<Forwarding>,
    /// The lowest address that a new VM may take. Those below it are for virtual IPs and load balancers. The default
    /// keeps the first quarter of the subnet free.
    #[attribute(optional)]
    first_address: Attr<Ipv4Addr>,
    /// The hypervisor, if not the provider's.
    #[attribute(optional)]
    uri: Attr<LibvirtUri>,
    /// How long each operation may take.
    #[attribute(optional)]
    timeouts: Attr<Timeouts>,

    /// The id in its owner mark.
    #[attribute(computed, stable)]
    id: Attr<String>,
    /// The hypervisor's address on it.
    #[attribute(computed)]
    gateway: Attr<Ipv4Addr>,
    /// For `libvirt.network` of a `slipway_k8s_cluster`.
    #[attribute(computed)]
    reference: Attr<Reference>,
    /// What the last refresh found stopped or edited. Apply puts it right, and empties the list.
    #[attribute(computed)]
    drift: Attr<Vec<String>>,
}

/// What a cluster needs to know of a network.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
struct Reference {
    /// Its name.
    #[attribute(computed)]
    name: Attr<DnsLabel>,
    /// Its subnet.
    #[attribute(computed)]
    cidr: Attr<Cidr>,
    /// The lowest address that a new VM may take.
    #[attribute(computed)]
    first_address: Attr<Ipv4Addr>,
}

impl Model {
    /// With the attributes that follow from the arguments.
    fn derived(self) -> Self {
        let nth = |offset: fn(Cidr) -> u64| self.cidr.and_then(|cidr| Attr::from_option(cidr.nth(offset(cidr))));
        let first_address = if self.first_address.is_null() { nth(|cidr| cidr.size() / 4) } else { self.first_address };
        let reference = Reference { name: self.name.clone(), cidr: self.cidr, first_address };
        Self { gateway: nth(|_| 1), reference: reference.into(), ..self }
    }

    fn subnet(&self) -> Result<Subnet, Diagnostic> {
        let subnet = self.cidr.cloned().zip(self.mode.cloned()).map(|(cidr, forwarding)| Subnet { cidr, forwarding });
        subnet.ok_or_else(|| Diagnostic::error("The network has no subnet"))
    }

    fn network(&self, provider: &Slipway) -> Result<SharedNetwork, Diagnostic> {
        let libvirt = Libvirt::new(self.uri.known().map_or(&provider.libvirt_uri, |uri| &uri.0));
        let name = self.name.cloned().ok_or_else(|| Diagnostic::error("The network has no name"))?;
        let fingerprint = sha256(serde_json::json!([name, self.cidr.known()]).to_string());
        let mark = Mark::of(self.id.cloned(), fingerprint);
        Ok(SharedNetwork::new(libvirt, provider.downloads.clone(), name, mark))
    }

    fn needs_restart(&self, planned: &Self) -> bool {
        self.mode != planned.mode || has(&self.drift, SharedNetwork::RESHAPED)
    }
}

/// Fails unless the hypervisor is the one that the network was made on.
async fn recognise(call: &Call<Model>, network: &SharedNetwork, deadline: &Deadline) -> Result<(), Error> {
    let found = network.identity(deadline).await?;
    if let Some(made_on) = call.private().filter(|made_on| !made_on.is_same(&found)) {
        return Err(Error::OtherHypervisor { made_on: made_on.to_string(), found: found.to_string() });
    }
    call.set_private(Some(found));
    Ok(())
}

fn may_forget(call: &Call<Model>, error: &Error) -> bool {
    call.provider().forget_unreachable && (error.is_unreachable() || matches!(error, Error::OtherHypervisor { .. }))
}

async fn converge(
    call: &Call<Model>,
    network: &SharedNetwork,
    subnet: Subnet,
    may_restart: bool,
    deadline: &Deadline,
) -> Result<(), Error> {
    recognise(call, network, deadline).await?;
    network.converge(subnet, may_restart, deadline).await?;
    // The network is now a landmark of its hypervisor.
    call.set_private(Some(network.identity(deadline).await?));
    Ok(())
}

impl Resource for Model {
    type Provider = Slipway;
    type Model = Self;
    /// The hypervisor that holds it.
    type Private = Option<Identity>;

    const NAME: &'static str = "slipway_libvirt_network";

    fn validate(config: &Self, diagnostics: &mut Diagnostics) {
        let Some(cidr) = config.cidr.known() else { return };
        if cidr.prefix() > 28 {
            diagnostics
                .push(invalid(Path::root("cidr"), format!("{cidr} is too small to share. Use a /28 or larger.")));
        } else if let Some(first) = config.first_address.known()
            && !(cidr.nth(2)..cidr.nth(cidr.size() - 1)).contains(&Some(*first))
        {
            diagnostics
                .push(invalid(Path::root("first_address"), format!("{first} is not an address for a VM in {cidr}.")));
        }
    }

    fn plan(plan: &mut Plan<'_, Self>) {
        plan.planned = Self { drift: Vec::new().into(), ..plan.planned.clone() }.derived();
        if let Some(name) =
            plan.prior.filter(|prior| prior.needs_restart(plan.config)).and_then(|prior| prior.name.known())
        {
            plan.diagnostics
                .push(warning(format!("Network {name} will be restarted\nIts VMs lose their link for a moment.")));
        }
    }

    async fn create(call: &Call<Self>, planned: Self) -> Result<Self, Diagnostic> {
        let deadline = call.deadline(&planned.timeouts, |timeouts| timeouts.create);
        let (mut network, subnet) = (planned.network(call.provider())?, planned.subnet()?);
        network.prepare(subnet, &deadline).await.map_err(|error| match &error {
            Error::NotOurs { object, mark: Some(_) } => {
                failure(&error).detail(format!("Or import it with the id \"{}\".", object.name))
            }
            _ => failure(error),
        })?;
        let made = Self { id: network.id().to_owned().into(), ..planned };
        call.checkpoint(Self { drift: unfinished(), ..made.clone() });
        call.set_private(None);
        let outcome = converge(call, &network, subnet, true, &deadline).await;
        outcome.map(|()| made).map_err(|error| failure(error).detail(tainted("The network", "deletes it first")))
    }

    async fn read(call: &Call<Self>, state: Self) -> Result<Option<Self>, Diagnostic> {
        if state.uri.is_null() && !call.provider().is_known {
            return Ok(Some(state));
        }
        let deadline = call.deadline(&state.timeouts, |timeouts| timeouts.read);
        let (network, subnet) = (state.network(call.provider())?, state.subnet()?);
        let look = async {
            recognise(call, &network, &deadline).await?;
            network.drift(subnet, &deadline).await
        };
        match look.await {
            Ok(drift) => Ok(drift.map(|drift| Self { drift: drift.into(), ..state })),
            Err(error) if error.is_unreachable() || may_forget(call, &error) => {
                call.warn(kept("The hypervisor", error));
                Ok(Some(state))
            }
            Err(error) => Err(failure(error)),
        }
    }

    async fn update(call: &Call<Self>, prior: Self, planned: Self) -> Result<Self, Diagnostic> {
        let deadline = call.deadline(&planned.timeouts, |timeouts| timeouts.update);
        if has_drift(&prior.drift) || (&prior.mode, &prior.uri) != (&planned.mode, &planned.uri) {
            let (network, subnet) = (planned.network(call.provider())?, planned.subnet()?);
            converge(call, &network, subnet, prior.needs_restart(&planned), &deadline).await.map_err(failure)?;
        }
        Ok(planned)
    }

    async fn delete(call: &Call<Self>, state: Self) -> Result<(), Diagnostic> {
        let (deadline, network) =
            (call.deadline(&state.timeouts, |timeouts| timeouts.delete), state.network(call.provider())?);
        let remove = async {
            recognise(call, &network, &deadline).await?;
            network.remove(&deadline).await
        };
        match remove.await {
            Err(error) if may_forget(call, &error) => {
                call.warn(
                    Diagnostic::warning("The network stays behind, if its hypervisor still exists")
                        .detail(error.to_string()),
                );
                Ok(())
            }
            Err(error) if error.is_unreachable() => Err(failure(error).detail(forget("hypervisor"))),
            outcome => outcome.map_err(failure),
        }
    }

    async fn import(call: &Call<Self>, id: &str) -> Result<Self, Diagnostic> {
        let name: DnsLabel = id.parse().map_err(|_| failure("Invalid import id\nWrite the network's name."))?;
        let deadline = call.deadline(&Attr::Null, |timeouts: Timeouts| timeouts.read);
        let named = Self { name: name.into(), ..Self::default() };
        let record = named.network(call.provider())?.record(&deadline).await.map_err(failure)?.ok_or_else(|| {
            failure(format!(
                "Slipway made no shared network {id} here\nA cluster can use any network by libvirt.network.name."
            ))
        })?;
        let mode = record.subnet.forwarding.into();
        Ok(Self { id: record.mark.id.into(), cidr: record.subnet.cidr.into(), mode, ..named }.derived())
    }
}
