//! Steps on the hypervisor.

use std::net::Ipv4Addr;

use super::Run;
use crate::{
    clients::ssh::{PrivateKey, PublicKey},
    cluster::{Backing, Error, Libvirt, marks::Notes, plan::Situation},
    hypervisor::{Addressing, Shape, Vm},
    types::DnsName,
};

impl Run<'_> {
    pub(super) async fn prepare_hypervisor(&self) -> Result<(), Error> {
        self.commit(|state| state.observed.site.in_use = true);
        Ok(self.site()?.ensure(self.deadline).await?)
    }

    /// Makes a VM; one that is not `new` is defined around the disks that it left.
    pub(super) async fn create_vm(&self, name: &DnsName, new: bool) -> Result<(), Error> {
        let (site, libvirt) = (self.site()?, self.libvirt()?);
        let fetch = || site.base_image(&libvirt.image, libvirt.image_checksum.as_ref(), self.deadline);
        let base = self.base_image.get_or_try_init(fetch).await?;

        let address = self.choose_address(name, new).await?;
        let addresses = &libvirt.addresses;
        let full = || Error::Failed(format!("No address from {} to {} is free.", addresses.first, addresses.last));
        let node = self.node(name)?;
        let (user, built_for) = match &node.backing {
            Backing::Vm { user, .. } if !new => (user.clone(), node.built_for.clone()),
            _ => (self.spec.ssh.vm_user.clone(), self.spec.rebuild_requests(name, &node.pool)),
        };
        let host_key = PrivateKey::generate();
        let vm = Vm {
            name: name.clone(),
            shape: self.shape(name)?,
            firmware: libvirt.firmware,
            virtualization: libvirt.virtualization,
            autostart: libvirt.autostart,
            address: address.ok_or_else(full)?,
            static_addressing: (addresses.routing.clone()).map(|(gateway, dns)| Addressing {
                prefix: addresses.cidr.prefix(),
                gateway,
                dns,
            }),
            user: user.clone(),
            authorized_keys: self.authorized_keys().iter().map(ToString::to_string).collect(),
            host_private_key: host_key.expose().to_owned().into(),
            host_public_key: host_key.public().to_string(),
            notes: Notes {
                pool: node.pool,
                user,
                version: self.spec.version,
                boot: self.spec.boot_settings(),
                built_for,
            }
            .write(),
        };
        Ok(site.create(&vm, base, self.deadline).await?)
    }

    /// Clusters that share a network see the same free addresses, so the one that gets the lease keeps the address.
    async fn choose_address(&self, name: &DnsName, new: bool) -> Result<Option<Ipv4Addr>, Error> {
        let may_move = new && !self.node(name)?.is_joined();
        loop {
            let address = self.commit(|state| {
                let free = state.observed.free_address(&self.spec);
                let node = state.observed.nodes.get_mut(name)?;
                (node.claimed, node.address) = (true, node.address.or(free));
                node.address
            });
            let Some(wanted) = address.filter(|_| may_move) else { return Ok(address) };
            if self.site()?.try_lease(name, wanted, self.deadline).await? {
                return Ok(address);
            }
            self.commit(|state| {
                state.observed.site.taken.insert(wanted);
                state.observed.nodes.entry(name.clone()).and_modify(|node| node.address = None);
            });
        }
    }

    /// The keys that may log in to VMs, the generated one first.
    pub(super) fn authorized_keys(&self) -> Vec<PublicKey> {
        let generated = self.commit(|state| state.ssh_key.get_or_insert_with(PrivateKey::generate).public());
        [generated].into_iter().chain(self.spec.ssh.authorized_keys.clone()).collect()
    }

    pub(super) async fn start_vm(&self, name: &DnsName) -> Result<(), Error> {
        let site = self.site()?;
        site.redefine(name, &self.shape(name)?, self.libvirt()?.autostart, self.deadline).await?;
        Ok(site.start(name, self.deadline).await?)
    }

    pub(super) async fn restart_vm(&self, name: &DnsName) -> Result<(), Error> {
        let site = self.site()?;
        // Defined first, so that a size that libvirt refuses costs no downtime.
        site.redefine(name, &self.shape(name)?, self.libvirt()?.autostart, self.deadline).await?;
        self.shut_down(name).await?;
        site.start(name, self.deadline).await?;
        self.reach(name).await
    }

    pub(super) async fn resize_disks(&self, name: &DnsName) -> Result<(), Error> {
        Ok(self.site()?.resize_disks(name, &self.shape(name)?, self.deadline).await?)
    }

    pub(super) async fn set_autostart(&self, name: &DnsName) -> Result<(), Error> {
        Ok(self.site()?.set_autostart(name, self.libvirt()?.autostart, self.deadline).await?)
    }

    pub(super) async fn delete_vm(&self, name: &DnsName, keep_extra_disks: bool) -> Result<(), Error> {
        let site = self.site()?;
        // A guest that does not answer will not heed the power button either.
        if self.node(name)?.answers {
            self.shut_down(name).await?;
        }
        if keep_extra_disks {
            Ok(site.discard_root_disk(name, self.deadline).await?)
        } else {
            Ok(site.delete(name, self.deadline).await?)
        }
    }

    async fn shut_down(&self, name: &DnsName) -> Result<(), Error> {
        self.site()?.shut_down(name, self.spec.patience.boot, self.deadline).await?;
        self.connections.forget(&self.target(name, &self.node(name)?)?);
        Ok(())
    }

    fn shape(&self, name: &DnsName) -> Result<Shape, Error> {
        Ok(Situation { spec: &self.spec, observed: &self.observed() }.shape(&self.node(name)?))
    }

    fn libvirt(&self) -> Result<&Libvirt, Error> {
        self.cluster.spec.libvirt.as_ref().ok_or_else(|| Error::Failed("The cluster has no `libvirt` argument.".into()))
    }
}
