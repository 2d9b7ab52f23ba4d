//! Removes a VM, or a whole site.

use futures::future::try_join_all;

use super::{
    Error, Pool, Result, Site,
    domain::Domain,
    error::unless_refused,
    names::Role,
    network::Layout,
    pool::{Store, Volume},
};
use crate::{
    clients::libvirt::{Change, Description, Kind, Object},
    types::DnsName,
    wait::Deadline,
};

impl Site {
    /// Forces a VM off and removes its lease, volumes and domain. Somebody else's domain of that name is left alone.
    pub async fn delete(&self, name: &DnsName, deadline: &Deadline) -> Result<()> {
        self.remove_vm(name, |_| true, deadline).await
    }

    /// Like [`Site::delete`], but the extra disks stay for the next [`Site::create`].
    pub async fn discard_root_disk(&self, name: &DnsName, deadline: &Deadline) -> Result<()> {
        self.remove_vm(name, |role| !matches!(role, Role::Extra(_)), deadline).await
    }

    /// Removes everything with the owner's id. What others depend on stays, and each returned warning says what.
    pub async fn destroy(&self, deadline: &Deadline) -> Result<Vec<String>> {
        let domains = self.domains(|_| true, deadline).await?;
        let (ours, others): (Vec<_>, Vec<_>) = domains.into_iter().partition(|domain| self.owns(domain));
        let pool = self.pool_to_clear(!ours.is_empty(), deadline).await?;
        try_join_all(ours.iter().map(|domain| self.remove_domain(domain.object(), deadline))).await?;

        let mut warnings = Vec::new();
        match pool {
            Some(pool) => self.clear_pool(&pool, &others, &mut warnings, deadline).await?,
            None if ours.is_empty() => {}
            None => warnings.push(format!(
                "The disks of the VMs stay on the hypervisor, because their pool {:?} is gone. \
                 Their file names contain {:?}.",
                self.pool_name(),
                self.names().volume_infix()
            )),
        }
        self.clear_networks(&others, &mut warnings, deadline).await?;
        Ok(warnings)
    }

    /// The domain goes last: while it exists, a cut removal shows as a stopped VM and not as one that lost its domain.
    async fn remove_vm(&self, name: &DnsName, doomed: fn(Role<'_>) -> bool, deadline: &Deadline) -> Result<()> {
        let domain = match self.find_domain(name, deadline).await {
            Err(Error::NotOurs { .. }) => None,
            found => found?,
        };
        let matching = format!("{name}{}", self.names().volume_infix());
        let store = match self.pool_to_clear(domain.is_some(), deadline).await? {
            Some(pool) => Some(self.open(&pool, &matching, deadline).await?),
            None => None,
        };
        let mut volumes = store.as_ref().map(|store| self.volumes_of(name, store, doomed)).unwrap_or_default();
        self.check_unshared(name, &volumes, deadline).await?;

        if let Some(domain) = &domain {
            self.change(Change::Stop(domain.object()), deadline).await?;
        }
        if let Some(network) = self.find_network(deadline).await? {
            self.release(&network, Some(name.as_str()), deadline).await?;
        }
        // With the root disk gone first, a VM whose removal was cut never passes for one that only needs starting.
        let root = self.names().volume(name, Role::Root);
        volumes.sort_by_key(|volume| volume.name != root);
        for volume in volumes {
            self.delete_volume(volume, deadline).await?;
        }
        if let Some(domain) = &domain {
            self.change(Change::Undefine(domain.object()), deadline).await?;
        }
        Ok(())
    }

    pub(super) fn volumes_of<'a>(
        &self,
        vm: &DnsName,
        store: &'a Store,
        wanted: impl Fn(Role<'_>) -> bool,
    ) -> Vec<&'a Volume> {
        let is_wanted =
            |(holder, role): (&str, Role<'_>)| holder == vm.as_str() && role.belongs_to_a_vm() && wanted(role);
        store.volumes.iter().filter(|volume| self.names().parse_volume(&volume.name).is_some_and(is_wanted)).collect()
    }

    /// Refuses if a domain that is not ours, such as a renamed VM, uses one of the `volumes` of `vm`.
    pub(super) async fn check_unshared(&self, vm: &DnsName, volumes: &[&Volume], deadline: &Deadline) -> Result<()> {
        let mut others = self.domains(|_| true, deadline).await?;
        others.retain(|domain| !self.owns(domain));
        match volumes.iter().find_map(|volume| Some((volume, user_of(volume, &others)?))) {
            Some((volume, user)) => {
                Err(Error::DiskInUse { vm: vm.clone(), user: user.name().into(), path: volume.path.clone() })
            }
            None => Ok(()),
        }
    }

    async fn remove_domain(&self, domain: Object, deadline: &Deadline) -> Result<()> {
        self.change(Change::Stop(domain.clone()), deadline).await?;
        self.change(Change::Undefine(domain), deadline).await
    }

    /// The pool that holds our volumes. Undefining a pool leaves its files, so ours is defined again while it has VMs.
    async fn pool_to_clear(&self, has_vms: bool, deadline: &Deadline) -> Result<Option<Description>> {
        match self.find_pool(deadline).await? {
            None if has_vms && matches!(self.pool, Pool::Own { .. }) => {
                unless_refused(self.define_pool(deadline).await)
            }
            found => Ok(found.filter(|pool| !self.is_foreign_pool(pool))),
        }
    }

    async fn clear_pool(
        &self,
        pool: &Description,
        others: &[Domain],
        warnings: &mut Vec<String>,
        deadline: &Deadline,
    ) -> Result<()> {
        let (names, object) = (self.names(), &pool.object);
        let store = match self.open(pool, "", deadline).await {
            // A path that cannot be a directory must not make the site impossible to destroy.
            Err(error) if error.is_refusal() && names.owns(object) && pool.live.is_none() => {
                warnings.push(format!("Any files of {object} stay, because it cannot be started.\n{error}"));
                return self.change(Change::Undefine(object.clone()), deadline).await;
            }
            store => store?,
        };
        let is_ours = |volume: &Volume| names.parse_volume(&volume.name).is_some();
        let staying = staying(&store.volumes, |volume| !is_ours(volume) || user_of(volume, others).is_some());
        let mut doomed: Vec<_> = store.volumes.iter().filter(|volume| !staying.contains(volume)).collect();
        // A base image must never look whole when it is not, and the marker names the owner to the end.
        doomed.sort_by_key(|volume| match names.parse_volume(&volume.name) {
            Some((_, Role::Base(_))) => 1,
            Some((_, Role::Mark)) => 2,
            _ => 0,
        });
        for volume in doomed {
            self.delete_volume(volume, deadline).await?;
        }

        let listed =
            |volumes: Vec<&&Volume>| volumes.iter().map(|volume| volume.name.as_str()).collect::<Vec<_>>().join(", ");
        let (kept, foreign): (Vec<_>, Vec<_>) = staying.iter().partition(|volume| is_ours(volume));
        if !kept.is_empty() {
            warnings.push(format!(
                "These volumes stay in {object}, because others' domains or volumes use them: {}.",
                listed(kept)
            ));
        }
        if names.owns(object) && !foreign.is_empty() {
            warnings.push(format!("The {object} stays, because it holds others' volumes: {}.", listed(foreign)));
        }
        if names.owns(object) && staying.is_empty() {
            self.make_persistent(pool, deadline).await?;
            self.change(Change::Stop(object.clone()), deadline).await?;
            match self.change(Change::RemoveDirectory(object.clone()), deadline).await {
                Err(error) if error.is_refusal() => warnings.push(error.to_string()),
                removed => removed?,
            }
            self.change(Change::Undefine(object.clone()), deadline).await?;
        }
        Ok(())
    }

    async fn clear_networks(&self, others: &[Domain], warnings: &mut Vec<String>, deadline: &Deadline) -> Result<()> {
        let is_relevant = |network: &Object| self.names().owns(network) || self.network_name() == Some(&network.name);
        for network in self.libvirt.describe_all(Kind::Network, is_relevant, deadline).await? {
            let (object, is_ours) = (&network.object, self.names().owns(&network.object));
            let users = users_of(&network, others)?;
            if is_ours && users.is_empty() {
                self.change(Change::Stop(object.clone()), deadline).await?;
                self.change(Change::Undefine(object.clone()), deadline).await?;
                continue;
            }
            self.release(&network, None, deadline).await?;
            if is_ours {
                warnings.push(format!("The {object} stays, because others' domains use it: {}.", users.join(", ")));
            }
        }
        Ok(())
    }
}

fn user_of<'a>(volume: &Volume, domains: &'a [Domain]) -> Option<&'a Domain> {
    let is_it = |layer: &String| *layer == volume.path || *layer == volume.name;
    domains.iter().find(|domain| domain.disks().any(|disk| disk.chain.iter().any(is_it)))
}

pub(super) fn users_of<'a>(network: &Description, domains: &'a [Domain]) -> Result<Vec<&'a str>> {
    let bridge = Layout::of(network)?.bridge;
    let uses_it = |domain: &&Domain| {
        let mut links = domain.scopes().flat_map(|(_, hardware)| &hardware.interfaces);
        links.any(|link| {
            link.network.as_ref() == Some(&network.object.name) || (bridge.is_some() && link.bridge == bridge)
        })
    };
    Ok(domains.iter().filter(uses_it).map(Domain::name).collect())
}

/// The volumes that are `needed`, and all that lie behind them.
fn staying(volumes: &[Volume], needed: impl Fn(&Volume) -> bool) -> Vec<&Volume> {
    let mut staying: Vec<_> = volumes.iter().filter(|volume| needed(volume)).collect();
    let backs =
        |lower: &Volume, upper: &Volume| upper.backing.as_ref().is_some_and(|backing| backing.path == lower.path);
    while let Some(lower) =
        volumes.iter().find(|it| !staying.contains(it) && staying.iter().any(|upper| backs(it, upper)))
    {
        staying.push(lower);
    }
    staying
}
