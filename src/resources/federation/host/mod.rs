//! `slipway_federation`.

mod model;
mod validate;

use self::model::{Karmada, Model};
use super::{import_id, reference::Reference};
use crate::{
    addon::{self, Byproducts, Inventory},
    clients::kubernetes::Objects,
    federation::{self, Error, Listed, karmada},
    plugin::{self, Attr, Call, Diagnostic, Diagnostics, Plan, Resource},
    resources::{
        Slipway,
        addon::work::Work,
        advice::tainted,
        connection::{Cluster, Connection},
        drift::{has_drift, unfinished},
        failure,
        timeouts::Timeouts,
        warning,
    },
    wait::Look,
};

pub struct Federation;

impl Resource for Federation {
    type Provider = Slipway;
    type Model = Model;
    type Private = Inventory;

    const NAME: &'static str = "slipway_federation";

    fn validate(config: &Model, diagnostics: &mut Diagnostics) {
        validate::validate(config, diagnostics);
    }

    fn plan(plan: &mut Plan<'_, Self>) {
        Connection::plan(plan, |model| &model.kubernetes);
        let (config, mut planned) = (plan.config, plan.planned.clone());
        if config.namespace.is_null() {
            let usual =
                config.name.as_ref().and_then(|name| Attr::from_option(format!("federation-{name}").parse().ok()));
            planned.namespace = plan.prior.map_or(usual, |prior| prior.namespace.clone());
        }
        let sound = plan.prior.filter(|prior| !has_drift(&prior.drift));
        let entrance = |model: &Model| {
            let dns = model.dns();
            (model.dns.is_unknown(), dns.service_type, dns.node_port, dns.addresses, dns.annotations)
        };
        let kept = sound.filter(|prior| entrance(prior) == entrance(config));
        planned.dns_servers = kept.map_or(Attr::Unknown, |prior| prior.dns_servers.clone());
        planned.karmada_kubeconfig = config.karmada.as_ref().and_then(|karmada| match &karmada.kubernetes {
            Attr::Null => (sound.filter(|prior| prior.karmada == config.karmada))
                .map_or(Attr::Unknown, |prior| prior.karmada_kubeconfig.clone()),
            attached => attached.as_ref().and_then(|connection| connection.kubeconfig.clone()),
        });
        planned.drift = Vec::new().into();
        plan.planned = planned.referenced(plan.provider);

        let is_new = plan.prior.is_none_or(|prior| prior.release().is_none());
        if is_new && plugin::is_known(&config.karmada) && config.release().is_some_and(|it| it.has_roaming_data()) {
            plan.diagnostics.push(warning(
                "Karmada loses its data if its etcd moves to another node\nOn a host with several nodes, set \
                 etcd.internal.storageType to pvc, or etcd.internal.nodeSelector, in karmada.values.",
            ));
        }
        let is_dropped = config.karmada.as_ref().and_then(|karmada| karmada.version).is_null();
        if let Some(prior) = plan.prior.filter(|_| is_dropped || !plan.replacements().is_empty()) {
            Self::plan_destroy(prior, plan.diagnostics);
        }
    }

    fn plan_destroy(prior: &Model, diagnostics: &mut Diagnostics) {
        if prior.release().is_some() {
            diagnostics.push(warning("Karmada will be uninstalled\nIts policies and resource templates stop working. Its etcd's directory or volume stays."));
        }
    }

    async fn create(call: &Call<Self>, planned: Model) -> Result<Model, Diagnostic> {
        let deadline = call.deadline(&planned.timeouts, |timeouts| timeouts.create);
        let host = call.cluster(&planned.kubernetes, &Attr::Null, &deadline).await?;
        converge(call, host, None, planned).await
    }

    async fn read(call: &Call<Self>, state: Model) -> Result<Option<Model>, Diagnostic> {
        let (deadline, state) = (call.deadline(&state.timeouts, |timeouts| timeouts.read), &state);
        let federation = &Reference::open(&state.reference)?.1;
        let look = |host: Cluster| async move {
            let objects = &host.objects.clone();
            let Some(mut drift) = work(call, host, state).installation.drift().await? else { return Ok(None) };
            drift.extend(federation.drift(objects).await?);
            let mut seen = state.clone();
            // While a Service is missing, members keep the addresses that they have.
            let servers = federation.dns_servers(objects, state.dns().addresses.each()).await?;
            if !servers.is_empty() {
                seen.dns_servers = servers.into();
            }
            if let Some(installed) = installed(state) {
                match karmada::kubeconfig(objects, installed.server.known()).await? {
                    Ok(kubeconfig) => seen.karmada_kubeconfig = kubeconfig.into(),
                    Err(lack) => call.warn(warning(format!("The stored way to Karmada is kept\n{lack}"))),
                }
            }
            Ok::<_, Error>(Some(Model { drift: drift.into(), ..seen }.referenced(call.provider())))
        };
        Ok(call.refresh(&state.kubernetes, &state.cluster_uid, &deadline, look).await?.unwrap_or(Some(state.clone())))
    }

    async fn update(call: &Call<Self>, prior: Model, planned: Model) -> Result<Model, Diagnostic> {
        let deadline = call.deadline(&planned.timeouts, |timeouts| timeouts.update);
        let host = call.cluster(&planned.kubernetes, &prior.cluster_uid, &deadline).await?;
        if installed(&prior).is_some() && installed(&planned).is_none() {
            let mut members = Reference::open(&prior.reference)?.1.members(&host.objects).await.map_err(failure)?;
            members.retain(|member| member.is_in_karmada);
            let advice = "Apply join_karmada = false to them first, so that they can leave it.";
            refuse_for(&members, "Karmada still has members", advice).map_err(failure)?;
        }
        converge(call, host, Some(prior), planned).await
    }

    async fn delete(call: &Call<Self>, state: Model) -> Result<(), Diagnostic> {
        let (deadline, state) = (call.deadline(&state.timeouts, |timeouts| timeouts.delete), &state);
        let federation = &Reference::open(&state.reference)?.1;
        let what = &format!("Federation {}", federation.name);
        let remove = |host: Cluster| async move {
            let advice = format!(
                "Destroy them first. One that no state holds can be imported with the id \"{}/NAME\" and applied, or struck \
                 off by deleting its ClusterProfile and Secret in {}.",
                federation.name, federation.namespace
            );
            refuse_for(&federation.members(&host.objects).await?, &format!("{what} still has members"), &advice)?;
            Ok::<_, Error>(work(call, host, state).installation.remove(&Byproducts::default()).await?)
        };
        call.remove(&state.kubernetes, &state.cluster_uid, &deadline, what, remove).await
    }

    async fn import(call: &Call<Self>, id: &str) -> Result<Model, Diagnostic> {
        let [name] = import_id(id, "the federation's name")?;
        let deadline = call.deadline(&Attr::Null, |timeouts: Timeouts| timeouts.read);
        let (reference, host) = Reference::find(call, &name, &deadline).await?;
        let addon = federation::Federation::addon_name(&name);
        let version = karmada::Release::installed_by(&host.objects, &addon).await.map_err(failure)?;
        let karmada =
            Attr::from_option(version.map(|version| Karmada { version: version.into(), ..Karmada::default() }));
        let Reference { id, name, namespace, dns_zone, cluster_uid, .. } = reference;
        Ok(Model { id, name, namespace, dns_zone, cluster_uid, karmada, ..Model::default() }
            .referenced(call.provider()))
    }
}

fn work<'a>(call: &'a Call<Federation>, host: Cluster, model: &Model) -> Work<'a, Federation> {
    Work::new(call, host, model.name.known().map(federation::Federation::addon_name).unwrap_or_default(), &model.id)
}

fn installed(model: &Model) -> Option<&Karmada> {
    model.karmada.known().filter(|karmada| karmada.version.is_known())
}

fn refuse_for(members: &[Listed], summary: &str, advice: &str) -> Result<(), Error> {
    let names: Vec<_> = members.iter().map(|member| member.name.as_str()).collect();
    if names.is_empty() {
        Ok(())
    } else {
        Err(Error::Refused(format!("{summary}\nThey are: {}. {advice}", names.join(", "))))
    }
}

async fn converge(
    call: &Call<Federation>,
    host: Cluster,
    prior: Option<Model>,
    planned: Model,
) -> Result<Model, Diagnostic> {
    let (objects, work) = (host.objects.clone(), work(call, host.clone(), &planned));
    let id = work.installation.id().to_owned().into();
    let begun = Model { id, cluster_uid: host.uid.into(), ..planned }.referenced(call.provider());
    let outcome = install(call, &work, &objects, begun.clone(), prior.is_none()).await;
    work.keep();
    if outcome.is_err() && work.installation.has_begun() {
        // Until the work is done the previous arguments stand, so that the next plan still has it to do.
        let Model { kubernetes, timeouts, .. } = begun.clone();
        let standing = Model { kubernetes, timeouts, drift: unfinished(), ..prior.unwrap_or(begun) };
        call.checkpoint(standing.referenced(call.provider()));
    }
    outcome
}

async fn install(
    call: &Call<Federation>,
    work: &Work<'_, Federation>,
    host: &Objects,
    model: Model,
    is_creation: bool,
) -> Result<Model, Diagnostic> {
    let (federation, dns, wait) = (Reference::open(&model.reference)?.1, model.dns(), model.wait.or_default());
    let addon = federation.addon(host, &dns.parsed(), model.release().as_ref(), wait).await.map_err(failure)?;
    work.installation.converge(&addon).await.map_err(|error| {
        let takeover = match error {
            addon::Error::NameTaken(_) => {
                format!("Choose another name, or import it with the id \"{}\".", federation.name)
            }
            _ => "Choose another namespace. To use a Karmada that exists, set karmada.kubernetes.".into(),
        };
        work.failure(&error, is_creation, &takeover)
    })?;
    let finished = finish(call, &federation, host, model).await;
    finished.map_err(
        |error| if is_creation { error.detail(tainted("The federation", "uninstalls it first")) } else { error },
    )
}

/// All that follows the installation of the add-on.
async fn finish(
    call: &Call<Federation>,
    federation: &federation::Federation,
    host: &Objects,
    mut model: Model,
) -> Result<Model, Diagnostic> {
    let (dns, wait) = (model.dns(), model.wait.or_default());
    federation.mend_zone(host).await.map_err(failure)?;
    if model.dns_servers.is_unknown() {
        model.dns_servers = federation.dns_servers(host, dns.addresses.each()).await.map_err(failure)?.into();
    }
    if let Some(server) =
        installed(&model).filter(|_| model.karmada_kubeconfig.is_unknown()).map(|it| it.server.cloned())
    {
        let look = || async {
            Ok::<_, Error>(karmada::kubeconfig(host, server.as_ref()).await?.map_or_else(Look::NotYet, Look::Done))
        };
        model.karmada_kubeconfig = host.deadline().until("Karmada's kubeconfig", look).await.map_err(failure)?.into();
    }
    let model = model.referenced(call.provider());
    let connection = &Reference::open(&model.reference)?.0.karmada;
    if wait && connection.is_known() {
        let karmada = call.cluster(connection, &Attr::Null, host.deadline()).await?;
        karmada::await_api(&karmada.objects).await.map_err(failure)?;
    }
    Ok(model)
}
