//! What it means for a resource when the Assisted Installer fails it.

use std::{fmt::Display, time::Duration};

use crate::{
    clients::assisted::{Address, Assisted},
    openshift::Error,
    plugin::{Attr, Context, Diagnostic},
    resources::{
        Slipway,
        advice::{forget, kept},
        failure,
    },
    wait::Deadline,
};

/// For a request that keeps failing during a refresh, so that a service which is down does not hold up the plan.
pub const BRIEF: Duration = Duration::from_secs(3);
/// For one during an apply.
pub const PATIENT: Duration = Duration::from_secs(120);

impl Context<Slipway> {
    /// The service for one piece of work.
    pub(super) fn assisted(&self, deadline: Deadline, patience: Duration) -> Result<Assisted, Diagnostic> {
        let service = self.provider().assisted.clone();
        let service = service.ok_or_else(|| failure("The provider's `assisted` argument is not known until apply"))?;
        Ok(Assisted::new(service, deadline, patience))
    }

    /// Looks at the service for a refresh. Gives none, with a warning, if the state has to stand as it is.
    pub(super) async fn ask_assisted<T, F: Future<Output = Result<T, Error>>>(
        &self,
        deadline: Deadline,
        look: impl FnOnce(Assisted) -> F,
    ) -> Result<Option<(T, Address)>, Diagnostic> {
        let reason = match self.assisted(deadline, BRIEF) {
            Err(unknown) => unknown.to_string(),
            Ok(service) => match look(service.clone()).await {
                Ok(seen) => return Ok(Some((seen, service.address().clone()))),
                Err(error) if error.is_loss_of_contact() => error.to_string(),
                Err(error) => return Err(failure(error)),
            },
        };
        self.warn(kept("The Assisted Installer", reason));
        Ok(None)
    }

    /// Says that the service at `asked` does not know `what`, which the one at `home` held.
    pub(super) fn warn_forgotten(&self, what: impl Display, home: &Attr<Address>, asked: &Address) {
        let reason = match home.known().filter(|home| *home != asked) {
            Some(home) => format!("It was registered at {home}, but the provider now points at {asked}."),
            None => "The service forgets clusters some weeks after their last change, while they run on. It gives the \
                same answer for one that was deleted, or that belongs to another account."
                .into(),
        };
        let warning = Diagnostic::warning(format!("The Assisted Installer does not know {what}")).detail(reason);
        self.warn(warning.detail("The state is kept as it is. Only -replace registers it anew."));
    }

    /// Deletes `what` from the service at `home`, or leaves it with a warning if the user lets an unreachable one go.
    ///
    /// `exists` tells a service that has moved from another one, whose 404 would say nothing.
    pub(super) async fn remove_from_assisted(
        &self,
        (what, home): (impl Display, &Attr<Address>),
        service: &Assisted,
        exists: impl Future<Output = Result<bool, Error>>,
        delete: impl Future<Output = Result<(), Error>>,
    ) -> Result<(), Diagnostic> {
        let other = home.known().filter(|home| *home != service.address());
        let attempt = async { if other.is_some() && !exists.await? { Ok(false) } else { delete.await.map(|()| true) } };
        let error = match (attempt.await, other) {
            (Err(error), _) if error.is_loss_of_contact() => failure(error),
            (Err(error), _) => return Err(failure(error)),
            (Ok(false), Some(home)) => Diagnostic::error("The provider points at another Assisted Installer")
                .detail(format!("It was registered at {home}, and {} does not know it.", service.address())),
            (Ok(_), _) => return Ok(()),
        };
        if !self.provider().forget_unreachable {
            return Err(error.detail(forget("service")));
        }
        self.warn(
            Diagnostic::warning(format!("{what} stays registered, if its service exists")).detail(error.to_string()),
        );
        Ok(())
    }

    /// Short where the user lets an unreachable service go.
    pub(super) fn patience_unless_forgetting(&self) -> Duration {
        if self.provider().forget_unreachable { BRIEF } else { PATIENT }
    }
}
