//! Maps each call of the wire to libvirt.

use serde_json::{Value, to_value};
use slipway_libvirt_wire::{Call, Change, Failure, Host, Object, Scope, Section};
use virt::{connect::Connect, domain::Domain, storage_pool::StoragePool, sys};

use crate::{
    Result,
    connection::{Connections, found},
    domains, objects, volumes,
};

pub fn make(connections: &Connections, call: Call) -> Result<Value, Failure> {
    let streams = matches!(call, Call::ReadTail { .. } | Call::Change(Change::Upload { .. }));
    let work = |libvirt: &Connect| make_on(libvirt, call);
    if streams { connections.alone(work) } else { connections.shared(work) }
}

fn make_on(libvirt: &Connect, call: Call) -> Result<Value> {
    Ok(match call {
        Call::Connect => Value::Null,
        Call::Host => to_value(Host {
            uri: libvirt.uri()?,
            hostname: libvirt.hostname()?,
            capabilities: libvirt.capabilities()?,
        })?,
        Call::List(kind) => to_value(objects::list(libvirt, kind)?)?,
        Call::Describe { kind, name } => to_value(found(objects::describe(libvirt, kind, &name))?)?,
        Call::Leases => to_value(domains::leases(libvirt)?)?,
        Call::Volumes { pool: object, matching } => to_value(volumes::list(&pool(libvirt, &object)?, &matching)?)?,
        Call::CreateVolume { pool: object, name, xml } => {
            volumes::create(&pool(libvirt, &object)?, &name, &xml)?.into()
        }
        Call::ReadTail { path, length } => volumes::read_tail(libvirt, &path, length)?.into(),
        Call::DiskCapacity { domain: object, target } => {
            domain(libvirt, &object)?.block_info(&target, 0)?.capacity.into()
        }
        Call::Change(change) => apply(libvirt, change).map(|()| Value::Null)?,
    })
}

fn apply(libvirt: &Connect, change: Change) -> Result<()> {
    let domain = |object| domain(libvirt, object);
    match &change {
        Change::Define { object, xml } => objects::define(libvirt, object.kind, xml)?,
        Change::StartTransient { object, xml } => objects::start_transient(libvirt, object.kind, xml)?,
        Change::Start(object) => objects::start(libvirt, object)?,
        Change::Stop(object) => drop(found(objects::stop(libvirt, object))?),
        Change::Undefine(object) => drop(found(objects::undefine(libvirt, object))?),
        Change::SetAutostart { object, on } => objects::set_autostart(libvirt, object, *on)?,
        Change::PressPowerButton(object) => domains::press_power_button(&domain(object)?)?,
        Change::SetResources { domain: object, vcpus, memory } => {
            domains::set_resources(&domain(object)?, *vcpus, *memory)?;
        }
        Change::SetMetadata { domain: object, scope, prefix, namespace, xml } => {
            let element = sys::VIR_DOMAIN_METADATA_ELEMENT.try_into()?;
            domain(object)?.set_metadata(element, Some(xml), Some(prefix), Some(namespace), affect(*scope))?;
        }
        Change::AttachDevice { domain: object, scope, xml } => {
            domain(object)?.attach_device_flags(xml, affect(*scope))?
        }
        Change::UpdateDevice { domain: object, scope, xml } => {
            domain(object)?.update_device_flags(xml, affect(*scope))?
        }
        Change::DetachDevice { domain: object, scope, xml } => {
            domain(object)?.detach_device_flags(xml, affect(*scope))?
        }
        Change::GrowDisk { domain: object, target, capacity } => {
            domain(object)?.block_resize(target, *capacity, sys::VIR_DOMAIN_BLOCK_RESIZE_BYTES)?;
        }
        Change::AddEntry { network, scope, section, xml } => {
            edit_network(libvirt, network, sys::VIR_NETWORK_UPDATE_COMMAND_ADD_LAST, *scope, *section, xml)?;
        }
        Change::RemoveEntry { network, scope, section, xml } => {
            edit_network(libvirt, network, sys::VIR_NETWORK_UPDATE_COMMAND_DELETE, *scope, *section, xml)?;
        }
        Change::MakeDirectory(object) => pool(libvirt, object)?.build(0)?,
        Change::RemoveDirectory(object) => pool(libvirt, object)?.delete(0)?,
        Change::Upload { path, content } => volumes::upload(libvirt, path, content)?,
        Change::GrowVolume { path, capacity } => libvirt.lookup_storage_vol_by_path(path)?.resize(*capacity, 0)?,
        Change::DeleteVolume { path } => {
            found(libvirt.lookup_storage_vol_by_path(path).and_then(|volume| volume.delete(0)))?;
        }
    }
    Ok(())
}

fn domain(libvirt: &Connect, object: &Object) -> Result<Domain> {
    Ok(libvirt.lookup_domain_by_uuid_string(&object.uuid)?)
}

fn pool(libvirt: &Connect, object: &Object) -> Result<StoragePool> {
    Ok(libvirt.lookup_storage_pool_by_uuid_string(&object.uuid)?)
}

fn affect(scope: Scope) -> sys::virDomainModificationImpact {
    match scope {
        Scope::Live => sys::VIR_DOMAIN_AFFECT_LIVE,
        Scope::Defined => sys::VIR_DOMAIN_AFFECT_CONFIG,
    }
}

fn edit_network(
    libvirt: &Connect,
    network: &Object,
    command: sys::virNetworkUpdateCommand,
    scope: Scope,
    section: Section,
    xml: &str,
) -> Result<()> {
    const ANY_PARENT: i32 = -1;
    let section = match section {
        Section::DhcpHosts => sys::VIR_NETWORK_SECTION_IP_DHCP_HOST,
        Section::DnsHosts => sys::VIR_NETWORK_SECTION_DNS_HOST,
    };
    let scope = match scope {
        Scope::Live => sys::VIR_NETWORK_UPDATE_AFFECT_LIVE,
        Scope::Defined => sys::VIR_NETWORK_UPDATE_AFFECT_CONFIG,
    };
    Ok(libvirt.lookup_network_by_uuid_string(&network.uuid)?.update(command, section, ANY_PARENT, xml, scope)?)
}
