//! The ephemeral `slipway_openshift_credentials`.

use super::{iso::Timeouts, reach::PATIENT};
use crate::{
    clients::{assisted::Id, kubernetes::Kubeconfig},
    openshift::{Error, cluster, credentials::Access},
    plugin::{Attr, Attributes, Context, Diagnostic, EphemeralResource},
    resources::{Slipway, failure},
    types::Secret,
};

/// The credentials of an installed cluster, which enter neither the state nor the plan.
///
/// They come from the Assisted Installer, so they can be had only until it forgets the cluster.
/// `slipway_openshift_installation` keeps them for good.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Credentials {
    /// The cluster's id in the service.
    #[attribute(required)]
    cluster_id: Attr<Id>,
    /// How long to wait for the service.
    #[attribute(optional)]
    timeouts: Attr<Timeouts>,

    /// The URL of the API server.
    #[attribute(computed)]
    api_url: Attr<String>,
    /// The URL of the web console, if the cluster has one.
    #[attribute(computed)]
    console_url: Attr<String>,
    /// The password of `kubeadmin`.
    #[attribute(computed, sensitive)]
    kubeadmin_password: Attr<Secret>,
    /// The administrator's kubeconfig.
    #[attribute(computed, sensitive)]
    kubeconfig: Attr<Kubeconfig>,
    /// The authorities in it, in PEM form.
    #[attribute(computed)]
    cluster_ca_certificate: Attr<String>,
    /// The client certificate in it, in PEM form.
    #[attribute(computed)]
    client_certificate: Attr<String>,
    /// That certificate's key, in PEM form.
    #[attribute(computed, sensitive)]
    client_key: Attr<Secret>,
}

impl EphemeralResource for Credentials {
    type Provider = Slipway;
    type Model = Self;
    type Private = ();

    const NAME: &'static str = "slipway_openshift_credentials";

    async fn open(context: &Context<Slipway>, config: Self) -> Result<(Self, ()), Diagnostic> {
        let service = context.assisted(context.deadline(&config.timeouts, |timeouts| timeouts.open), PATIENT)?;
        let found = match cluster::require(&service, &config.cluster_id.or_default()).await {
            Err(error @ Error::Unknown(_)) => {
                return Err(failure(error).detail("Use the attributes of its slipway_openshift_installation instead."));
            }
            found => found.map_err(failure)?,
        };
        let Access { kubeconfig, password, console_url } = Access::fetch(&service, &found).await.map_err(failure)?;
        let opened = Self {
            api_url: Attr::from_option(kubeconfig.server().map(str::to_owned)),
            console_url: Attr::from_option(console_url),
            kubeadmin_password: password.into(),
            cluster_ca_certificate: Attr::from_option(kubeconfig.ca_pem()),
            client_certificate: Attr::from_option(kubeconfig.certificate_pem()),
            client_key: Attr::from_option(kubeconfig.key_pem()),
            kubeconfig: kubeconfig.into(),
            ..config
        };
        Ok((opened, ()))
    }
}
