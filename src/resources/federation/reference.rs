//! The objects that are passed from a federation to its members, and from both to services.

use std::net::SocketAddr;

use crate::{
    addon::Installation,
    federation::Federation,
    plugin::{Attr, Attributes, Context, Diagnostic, Path, Plan, Resource, text_scalar},
    resources::{
        Slipway,
        addon::work::site,
        connection::{Cluster, Connection},
        failure,
    },
    types::{DnsLabel, DnsName},
    wait::Deadline,
};

text_scalar!(SocketAddr);

/// The `reference` of a `slipway_federation`.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Reference {
    /// Changes only when the federation is replaced, and then replaces the resource that it is given to.
    #[attribute(required)]
    pub id: Attr<String>,
    /// Its name.
    #[attribute(required)]
    pub name: Attr<DnsLabel>,
    /// Its namespace on the host.
    #[attribute(required)]
    pub namespace: Attr<DnsLabel>,
    /// Its zone.
    #[attribute(required)]
    pub dns_zone: Attr<DnsName>,
    /// Where its name server is reached.
    #[attribute(optional)]
    pub dns_servers: Attr<Vec<SocketAddr>>,
    /// The UID of the host's `kube-system`.
    #[attribute(required)]
    pub cluster_uid: Attr<String>,
    /// The host, if not the provider's cluster.
    #[attribute(optional)]
    pub kubernetes: Attr<Connection>,
    /// Karmada's API server, if the federation has one.
    #[attribute(optional)]
    pub karmada: Attr<Connection>,
}

/// The `reference` of a `slipway_federation_member`.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct MemberReference {
    /// Its name.
    #[attribute(required)]
    pub name: Attr<DnsLabel>,
    /// Its region.
    #[attribute(optional)]
    pub region: Attr<DnsLabel>,
    /// Its zone.
    #[attribute(optional)]
    pub zone: Attr<DnsLabel>,
    /// The UID of its `kube-system`.
    #[attribute(required)]
    pub cluster_uid: Attr<String>,
    /// Its cluster, with the federation's token.
    #[attribute(required)]
    pub kubernetes: Attr<Connection>,
}

impl Reference {
    /// The reference in an argument, and the federation that it names.
    pub fn open(argument: &Attr<Self>) -> Result<(&Self, Federation), Diagnostic> {
        let opened = argument.known().and_then(|it| {
            let (id, name, namespace) = (it.id.cloned()?, it.name.cloned()?, it.namespace.cloned()?);
            Some((it, Federation { id, name, namespace, zone: it.dns_zone.cloned()? }))
        });
        opened.ok_or_else(|| failure("The federation has not been made\nApply the slipway_federation first."))
    }

    /// The host, for a create, update or data source.
    pub async fn host(&self, context: &Context<Slipway>, deadline: &Deadline) -> Result<Cluster, Diagnostic> {
        context.cluster(&self.kubernetes, &self.cluster_uid, deadline).await
    }

    /// Replaces a resource whose federation is being replaced. Any other change is made in place.
    pub fn plan<R: Resource>(plan: &mut Plan<'_, R>, argument: fn(&R::Model) -> &Attr<Self>) {
        let both = plan.prior.and_then(|prior| argument(prior).known()).zip(argument(plan.config).known());
        if both.is_some_and(|(prior, config)| prior.id != config.id) {
            plan.replace(Path::root("federation").attribute("id"));
        }
    }

    /// Finds a federation in the provider's cluster, for an import.
    pub async fn find(
        context: &Context<Slipway>,
        name: &DnsLabel,
        deadline: &Deadline,
    ) -> Result<(Self, Cluster), Diagnostic> {
        let host = context.cluster(&Attr::Null, &Attr::Null, deadline).await?;
        let mut installation = Installation::new(site(context, host.clone()), Federation::addon_name(name));
        let is_recorded = installation.import_record().await.map_err(failure)?;
        let found = Federation::locate(&host.objects, name).await.map_err(failure)?.filter(|_| is_recorded);
        let (namespace, zone) = found.ok_or_else(|| {
            failure(format!(
                "The cluster has no federation {name}\nFor an import, the provider's cluster must be the host."
            ))
        })?;
        let reference = Self {
            id: installation.id().to_owned().into(),
            name: name.clone().into(),
            namespace: namespace.into(),
            dns_zone: zone.into(),
            cluster_uid: host.uid.clone().into(),
            ..Self::default()
        };
        Ok((reference, host))
    }
}
