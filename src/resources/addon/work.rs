//! What the resources that stand on the add-on engine share.

use crate::{
    addon::{Error, Installation, Inventory, Site},
    plugin::{Attr, Call, Context, Diagnostic, Plan, Resource},
    resources::{Slipway, advice::tainted, connection::Cluster, drift::has_drift, failure, warning},
};

/// A model's `drift` and `object_count`.
type Computed<'a> = (&'a mut Attr<Vec<String>>, &'a mut Attr<usize>);

/// Plans the repair of what a refresh has found.
pub fn plan_repair<R: Resource>(plan: &mut Plan<'_, R>, computed: fn(&mut R::Model) -> Computed<'_>) {
    let (drift, object_count) = computed(&mut plan.planned);
    if has_drift(drift) {
        *object_count = Attr::Unknown;
    }
    *drift = Vec::new().into();
}

pub fn site(context: &Context<Slipway>, cluster: Cluster) -> Site {
    let (ssh, downloads) = (context.provider().connections.clone(), context.provider().downloads.clone());
    Site { objects: cluster.objects, connection: cluster.connection, ssh, downloads }
}

/// An installation for the length of one request. Its warnings reach the user however the request ends.
pub struct Work<'a, R: Resource<Provider = Slipway, Private = Inventory>> {
    call: &'a Call<R>,
    pub installation: Installation,
}

impl<'a, R: Resource<Provider = Slipway, Private = Inventory>> Work<'a, R> {
    /// A new installation if `id` is not known.
    pub fn new(call: &'a Call<R>, cluster: Cluster, name: String, id: &Attr<String>) -> Self {
        let installation = match id.known() {
            Some(id) => Installation::existing(site(call, cluster), name, id, call.private()),
            None => Installation::new(site(call, cluster), name),
        };
        Self { call, installation }
    }

    /// Puts the inventory in the private state, and gives the resource's `id` and `object_count`.
    pub fn keep(&self) -> (Attr<String>, Attr<usize>) {
        let inventory = self.installation.inventory();
        let count = inventory.object_count();
        self.call.set_private(inventory);
        (self.installation.id().to_owned().into(), count.into())
    }

    /// The error of a failed apply. `takeover` says how to manage what something else has made.
    pub fn failure(&self, error: &Error, is_creation: bool, takeover: &str) -> Diagnostic {
        match error {
            Error::Taken(_) | Error::NameTaken(_) => failure(error).detail(takeover),
            _ if is_creation && self.installation.has_begun() => {
                failure(error).detail(tainted("What was applied", "uninstalls it first"))
            }
            _ => failure(error),
        }
    }
}

impl<R: Resource<Provider = Slipway, Private = Inventory>> Drop for Work<'_, R> {
    fn drop(&mut self) {
        self.installation.take_warnings().into_iter().for_each(|message| self.call.warn(warning(message)));
    }
}
