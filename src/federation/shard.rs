//! Looks at a Service in one member.

use std::{collections::BTreeSet, net::IpAddr};

use super::{Error, Service};
use crate::{
    clients::kubernetes::{Kind, Objects},
    json::{items, text},
};

/// How a Service is doing.
#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    /// The member does not have it.
    Absent,
    /// It cannot take traffic from outside, for this reason.
    Unfit(&'static str),
    /// It takes traffic at these addresses.
    Serving(BTreeSet<IpAddr>),
}

impl Health {
    /// The addresses to publish.
    pub fn addresses(&self) -> BTreeSet<IpAddr> {
        if let Self::Serving(addresses) = self { addresses.clone() } else { BTreeSet::new() }
    }

    /// In words that follow a member's name.
    pub fn describe(&self) -> String {
        match self {
            Self::Absent => "has no such Service".into(),
            Self::Unfit(reason) => (*reason).into(),
            Self::Serving(addresses) => {
                format!("serves at {}", addresses.iter().map(IpAddr::to_string).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

/// A load balancer that has only a name is resolved, since an alias cannot stand beside other members' addresses.
pub async fn health(member: &Objects, Service { namespace, name }: &Service) -> Result<Health, Error> {
    let Some(service) = member.get(&Kind::SERVICE.at(namespace, name)).await? else { return Ok(Health::Absent) };
    if service["spec"]["type"] != "LoadBalancer" {
        return Ok(Health::Unfit("has a Service that is not of type LoadBalancer"));
    }
    let slices = member
        .list(&Kind::ENDPOINT_SLICE, Some(namespace.as_str()), &format!("kubernetes.io/service-name={name}"))
        .await?;
    // An endpoint that does not say counts as ready.
    if slices.iter().flat_map(|slice| items(slice, "/endpoints")).all(|it| it["conditions"]["ready"] == false) {
        return Ok(Health::Unfit("has no ready endpoint"));
    }
    let mut addresses = BTreeSet::new();
    for ingress in items(&service, "/status/loadBalancer/ingress") {
        match (text(ingress, "/ip").parse(), text(ingress, "/hostname")) {
            (Ok(address), _) => drop(addresses.insert(address)),
            (_, "") => {}
            (_, host) => {
                let found = member.deadline().bound(host, tokio::net::lookup_host((host, 0))).await?;
                addresses.extend(found.map_err(|cause| Error::Unresolved(host.into(), cause))?.map(|it| it.ip()));
            }
        }
    }
    Ok(if addresses.is_empty() { Health::Unfit("has no load-balancer address") } else { Health::Serving(addresses) })
}
