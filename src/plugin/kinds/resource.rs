//! What a managed resource implements.

use serde::{Serialize, de::DeserializeOwned};

use super::{Call, Provider};
use crate::plugin::{Attributes, Diagnostic, Diagnostics, Path, Value};

/// A type of managed resource.
///
/// Every model that it is given is parsed and has its defaults filled. In those that it returns, spelling is of no
/// concern and write-only values are dropped.
// Not `async_trait`: under its lifetime bounds the compiler caches no proof of `Send`, and a build takes minutes longer.
pub trait Resource: Sized + Send + Sync + 'static {
    /// The provider that it belongs to.
    type Provider: Provider;
    /// Its attributes.
    type Model: Attributes;
    /// What the CLI stores beside the state, or `()`. It is not secret, and the delete of a tainted object does not
    /// get it.
    type Private: Serialize + DeserializeOwned + Default + Send;

    /// The type's name in HCL, with the provider's prefix.
    const NAME: &'static str;
    /// Raised when an attribute is renamed or changes its type. Adding or removing one needs no new version.
    const VERSION: i64 = 0;

    /// What tells this object from others in logs, if not its `name` attribute. Never a secret.
    fn label(_model: &Self::Model) -> Option<String> {
        None
    }

    /// Checks what parsing each attribute alone cannot. Offline, and lets unknowns pass.
    fn validate(_config: &Self::Model, _diagnostics: &mut Diagnostics) {}

    /// Refines the plan of a create, update or no-op. Uses no clock and no network, since apply repeats it.
    fn plan(_plan: &mut Plan<'_, Self>) {}

    /// Warns of a destroy, or refuses it. A replacement does not come here.
    fn plan_destroy(_prior: &Self::Model, _diagnostics: &mut Diagnostics) {}

    /// Makes the object, and returns `planned` with every unknown decided.
    fn create(call: &Call<Self>, planned: Self::Model) -> impl Future<Output = Result<Self::Model, Diagnostic>> + Send;

    /// Returns what is there now, or none if the object is certainly gone.
    fn read(
        call: &Call<Self>,
        state: Self::Model,
    ) -> impl Future<Output = Result<Option<Self::Model>, Diagnostic>> + Send;

    /// Changes the object, and returns `planned` with every unknown decided.
    fn update(
        call: &Call<Self>,
        prior: Self::Model,
        planned: Self::Model,
    ) -> impl Future<Output = Result<Self::Model, Diagnostic>> + Send;

    /// Removes the object.
    fn delete(call: &Call<Self>, state: Self::Model) -> impl Future<Output = Result<(), Diagnostic>> + Send;

    /// Turns an import id into enough state for [`read`](Self::read), which follows.
    fn import(_call: &Call<Self>, _id: &str) -> impl Future<Output = Result<Self::Model, Diagnostic>> + Send {
        async { Err(Diagnostic::error(format!("{} cannot be imported", Self::NAME))) }
    }

    /// Rewrites the state of an older [`VERSION`](Self::VERSION) for the current one. Attributes that are missing
    /// afterwards get their default or null, and extra ones are dropped.
    fn upgrade(from_version: i64, _state: Value) -> Result<Value, Diagnostic> {
        Err(Diagnostic::error(format!("{} cannot upgrade state of schema version {from_version}", Self::NAME)))
    }
}

/// A plan in the making.
pub struct Plan<'a, R: Resource> {
    /// The provider, whose own configuration may still hold unknowns.
    pub provider: &'a R::Provider,
    /// The configuration, write-only values included.
    pub config: &'a R::Model,
    /// The refreshed state. None on create, and in the second plan that the CLI makes for a replacement.
    pub prior: Option<&'a R::Model>,
    /// The plan so far. Only edits of computed attributes that the configuration leaves null take effect; one such
    /// edit turns a no-op into an update.
    pub planned: R::Model,
    /// The private state.
    pub private: &'a R::Private,
    /// Warnings of what apply will do, or errors that refuse the change.
    pub diagnostics: &'a mut Diagnostics,
    pub(super) changed: bool,
    pub(super) replace: Vec<Path>,
}

impl<R: Resource> Plan<'_, R> {
    /// Whether the arguments differ in meaning from the prior state, or may. True on create.
    pub fn changed(&self) -> bool {
        self.changed
    }

    /// Replaces the resource because of this attribute. The CLI heeds it only if the attribute changes or is unknown.
    pub fn replace(&mut self, path: Path) {
        if !self.replace.contains(&path) {
            self.replace.push(path);
        }
    }

    /// The attributes that force a replacement so far.
    pub fn replacements(&self) -> &[Path] {
        &self.replace
    }
}
