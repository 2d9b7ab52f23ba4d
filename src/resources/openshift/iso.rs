//! The ephemeral `slipway_openshift_iso`.

use jiff::Timestamp;

use crate::{
    clients::assisted::Id,
    plugin::{Attr, Attributes, Context, Diagnostic, EphemeralResource},
    resources::{Slipway, failure},
    types::{Secret, Span},
};

/// A freshly signed URL of a discovery ISO, for the `url_wo` of a VM's disk.
///
/// Every plan and every apply gets a new one, so a saved plan never holds a URL that has expired.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Iso {
    /// The `id` of a `slipway_openshift_infra_env`.
    #[attribute(required)]
    infra_env_id: Attr<Id>,
    /// How long to wait for the service.
    #[attribute(optional)]
    timeouts: Attr<Timeouts>,

    /// The URL. It needs no login, and the ISO holds the pull secret.
    #[attribute(computed, sensitive)]
    url: Attr<Secret>,
    /// When it expires, or null if it does not.
    #[attribute(computed)]
    expires_at: Attr<Timestamp>,
    /// False if the service has forgotten the infra-env. `url` then leads to no ISO, but is still a URL, so that the VMs
    /// which exist can be planned.
    #[attribute(computed)]
    available: Attr<bool>,
}

/// Deadlines.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Timeouts {
    /// For the service to answer.
    #[attribute(default = "2m")]
    pub open: Attr<Span>,
}

impl EphemeralResource for Iso {
    type Provider = Slipway;
    type Model = Self;
    type Private = ();

    const NAME: &'static str = "slipway_openshift_iso";

    async fn open(context: &Context<Slipway>, config: Self) -> Result<(Self, ()), Diagnostic> {
        let deadline = context.deadline(&config.timeouts, |timeouts| timeouts.open);
        let service = context.assisted(deadline, context.patience_unless_forgetting())?;
        let id = config.infra_env_id.or_default();
        let signed = match service.image_url(&id).await {
            Err(error) if error.is_loss_of_contact() && context.provider().forget_unreachable => None,
            // This cannot tell a plan from an apply, in which a VM would be made with a URL that leads nowhere.
            Err(error) if error.is_loss_of_contact() => return Err(failure(error).detail(WITHOUT_SERVICE)),
            // A service that has dropped the release's image must not block plans of a cluster that runs.
            Err(error) if error.is(http::StatusCode::BAD_REQUEST) => {
                context
                    .warn(Diagnostic::warning("The service has no ISO for this infra-env").detail(error.to_string()));
                None
            }
            answer => answer.map_err(failure)?,
        };
        let expires_at =
            signed.as_ref().and_then(|signed| signed.expires_at).filter(|time| *time > Timestamp::UNIX_EPOCH);
        let opened = Self {
            available: signed.is_some().into(),
            expires_at: Attr::from_option(expires_at),
            url: Secret::from(signed.map_or_else(|| service.image_url_source(&id), |signed| signed.url)).into(),
            ..config
        };
        Ok((opened, ()))
    }
}

const WITHOUT_SERVICE: &str = "To plan or destroy without the service, set SLIPWAY_FORGET_UNREACHABLE=1.";
