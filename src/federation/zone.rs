//! The ConfigMap that holds an entry for each service, and the zone file that is made from all of them.
//!
//! An entry and the file change in one write, which is repeated if anybody else wrote in between.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    Error, Federation, LABEL,
    records::{Entry, serial, zone_file},
};
use crate::{
    clients::kubernetes::{Key, Kind, Objects},
    json::text,
    types::{DnsLabel, DnsName},
};

pub(super) const MAP: &str = "dns-zone";
pub(super) const FILE: &str = "db";
pub(super) const ORIGIN: &str = "origin";

/// The name of a Service in every member.
#[derive(Clone, Debug)]
pub struct Service {
    /// Its namespace.
    pub namespace: DnsLabel,
    /// Its name.
    pub name: DnsLabel,
}

impl Service {
    /// What all its names start with, which is also the key of its entry.
    pub fn prefix(&self, federation: &DnsLabel) -> String {
        format!("{}.{}.{federation}.svc", self.name, self.namespace)
    }
}

impl Federation {
    fn map(&self) -> Key {
        Kind::CONFIG_MAP.at(&self.namespace, MAP)
    }

    /// The namespace and the zone of the federation with this name.
    pub async fn locate(host: &Objects, name: &DnsLabel) -> Result<Option<(DnsLabel, DnsName)>, Error> {
        let maps = host.list(&Kind::CONFIG_MAP, None, &format!("{LABEL}={name}")).await?;
        Ok(maps.iter().find(|map| map["metadata"]["name"] == MAP).and_then(|map| {
            text(map, "/metadata/namespace").parse().ok().zip(map["data"][ORIGIN].as_str()?.parse().ok())
        }))
    }

    /// Fails unless the host has the federation.
    pub async fn require(&self, host: &Objects) -> Result<(), Error> {
        host.metadata_only().get(&self.map()).await?.map(drop).ok_or_else(|| self.is_missing())
    }

    /// Writes the zone file again if it is not what the entries give.
    pub async fn mend_zone(&self, host: &Objects) -> Result<(), Error> {
        host.edit(&self.map(), &|map| self.render(map)).await?.map(drop).ok_or_else(|| self.is_missing())
    }

    pub(super) async fn zone_drift(&self, host: &Objects) -> Result<Option<String>, Error> {
        let Some(found) = host.get(&self.map()).await? else { return Ok(None) };
        let mut wanted = found.clone();
        let is_right = self.render(&mut wanted).is_ok() && wanted == found;
        Ok((!is_right).then(|| format!("the zone in {} was edited", self.map())))
    }

    /// What is published for a service.
    pub async fn entry(&self, host: &Objects, service: &Service) -> Result<Option<Entry>, Error> {
        Ok(host.get(&self.map()).await?.and_then(|map| parsed(&map["data"][service.prefix(&self.name)])))
    }

    /// Publishes `entry`, unless another resource publishes this service.
    pub async fn publish(&self, host: &Objects, service: &Service, entry: &Entry) -> Result<(), Error> {
        let prefix = service.prefix(&self.name);
        tracing::info!("publishing {prefix}");
        let change = |map: &mut Value| {
            if parsed(&map["data"][&prefix]).is_some_and(|found| found.mark.id != entry.mark.id) {
                return Err(self.is_published(service));
            }
            map["data"][&prefix] = json!(entry).to_string().into();
            self.render(map)
        };
        host.edit(&self.map(), &change).await?.map(drop).ok_or_else(|| self.is_missing())
    }

    /// Removes a service's records, if they have this id.
    pub async fn withdraw(&self, host: &Objects, service: &Service, id: &str) -> Result<(), Error> {
        let prefix = service.prefix(&self.name);
        tracing::info!("withdrawing {prefix}");
        let change = |map: &mut Value| match map["data"].as_object_mut() {
            Some(data) if data.get(&prefix).and_then(parsed).is_some_and(|found| found.mark.id == id) => {
                data.remove(&prefix);
                self.render(map)
            }
            _ => Ok(()),
        };
        host.edit(&self.map(), &change).await.map(drop)
    }

    /// The error for a service that another resource publishes.
    pub fn is_published(&self, Service { namespace, name }: &Service) -> Error {
        Error::Refused(format!(
            "Federation {0} already publishes {namespace}/{name}\nOne resource lists all the members that have a \
             service. To manage that one here, import it with the id \"{0}/{namespace}/{name}\".",
            self.name
        ))
    }

    /// An entry that cannot be read gives no records, and the refresh of its resource finds it gone.
    fn render(&self, map: &mut Value) -> Result<(), Error> {
        let data = map["data"].as_object().into_iter().flatten();
        let entries: BTreeMap<_, _> = data.filter_map(|(key, value)| Some((key.clone(), parsed(value)?))).collect();
        let old = map["data"][FILE].as_str().unwrap_or_default();
        let write = |serial| {
            zone_file(&self.zone, serial, &entries).map_err(|reason| {
                Error::Refused(format!("The zone would not be valid, so it was left as it is\n{reason}."))
            })
        };
        let last = serial(old).unwrap_or_default();
        if write(last)? != old {
            // CoreDNS reloads only for another serial. The clock gives one even after the ConfigMap was lost.
            let now = u32::try_from(Timestamp::now().as_second()).unwrap_or_default();
            map["data"][FILE] = write(last.wrapping_add(1).max(now))?.into();
        }
        Ok(())
    }

    fn is_missing(&self) -> Error {
        Error::Refused(format!(
            "The host has no federation {}\n{} is missing. Apply the slipway_federation first.",
            self.name,
            self.map()
        ))
    }
}

fn parsed(entry: &Value) -> Option<Entry> {
    serde_json::from_str(entry.as_str()?).ok()
}
