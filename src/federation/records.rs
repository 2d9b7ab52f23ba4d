//! The names of a service, and the zone file that holds those of all.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use serde::{Deserialize, Serialize};

use crate::{
    owner::Mark,
    types::{DnsLabel, DnsName},
};

/// Also how long resolvers remember that a name does not exist.
const ZONE_TTL: u32 = 30;

/// What is published for one service.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// The resource that publishes it.
    pub mark: Mark,
    /// How long its records may be cached, in seconds.
    pub ttl: u32,
    /// Its part in each member, by the member's name.
    pub shards: BTreeMap<DnsLabel, Shard>,
}

/// A service's part in one member.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    /// The member's region.
    pub region: Option<DnsLabel>,
    /// Its zone in that region.
    pub zone: Option<DnsLabel>,
    /// The addresses of its load balancer, or none if it has no ready endpoint.
    pub addresses: BTreeSet<IpAddr>,
}

/// What a name stands for.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// A and AAAA records. With none, the name does not exist.
    Addresses(BTreeSet<IpAddr>),
    /// A CNAME.
    Alias(DnsName),
}

/// The names that start with `prefix`. One with no address of its own is an alias of the next wider one.
pub fn answers<'a>(
    prefix: &str,
    domain: &DnsName,
    shards: impl IntoIterator<Item = &'a Shard>,
) -> Result<BTreeMap<DnsName, Answer>, String> {
    let name = |place: &[&DnsLabel]| {
        let place: String = place.iter().map(|label| format!("{label}.")).collect();
        let name = format!("{prefix}.{place}{domain}");
        name.parse::<DnsName>().map_err(|_| format!("{name} is not a DNS name, which has at most 253 characters"))
    };
    let mut places = BTreeMap::from([(Vec::new(), BTreeSet::new())]);
    for shard in shards {
        let place: Vec<_> = shard.region.iter().flat_map(|region| shard.zone.iter().chain([region])).collect();
        for start in 0..=place.len() {
            places.entry(place[start..].to_vec()).or_default().extend(shard.addresses.iter().copied());
        }
    }
    let answer = |(place, addresses): (Vec<&DnsLabel>, BTreeSet<IpAddr>)| match place.split_first() {
        Some((_, wider)) if addresses.is_empty() => Ok((name(&place)?, Answer::Alias(name(wider)?))),
        _ => Ok((name(&place)?, Answer::Addresses(addresses))),
    };
    places.into_iter().map(answer).collect()
}

/// The text of a zone, from the entries by the prefix of their names.
///
/// CoreDNS before 1.11.4 silently drops all that follows a bad line, so nothing unchecked is written.
pub(super) fn zone_file(domain: &DnsName, serial: u32, entries: &BTreeMap<String, Entry>) -> Result<String, String> {
    let mut text = format!("{domain}. {ZONE_TTL} IN SOA {domain}. {domain}. {serial} 7200 1800 86400 {ZONE_TTL}\n");
    for (prefix, Entry { ttl, shards, .. }) in entries {
        for (name, answer) in answers(prefix, domain, shards.values())? {
            let data = match answer {
                Answer::Alias(target) => vec![format!("CNAME {target}.")],
                Answer::Addresses(all) => {
                    all.iter().map(|it| format!("{} {it}", if it.is_ipv4() { "A" } else { "AAAA" })).collect()
                }
            };
            text.extend(data.iter().map(|data| format!("{name}. {ttl} IN {data}\n")));
        }
    }
    Ok(text)
}

/// The serial of a zone that [`zone_file`] wrote.
pub(super) fn serial(text: &str) -> Option<u32> {
    text.split_whitespace().skip_while(|word| *word != "SOA").nth(3)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn zone(prefix: &str, shards: &[(&str, &str, &str)]) -> Result<String, String> {
        let shards = shards.iter().enumerate().map(|(index, (region, zone, address))| {
            let addresses = address.parse().into_iter().collect();
            (
                format!("m{index}").parse().unwrap(),
                Shard { region: region.parse().ok(), zone: zone.parse().ok(), addresses },
            )
        });
        let entry = Entry { mark: Mark::new(String::new()), ttl: 9, shards: shards.collect() };
        zone_file(&"x".parse().unwrap(), 7, &[(prefix.to_owned(), entry)].into())
    }

    #[test]
    fn a_place_without_addresses_falls_back_to_the_next_wider_one() {
        let shards = [("eu", "a", "192.0.2.1"), ("eu", "b", ""), ("us", "a", ""), ("", "", "2001:db8::1")];
        let text = zone("p", &shards).unwrap();
        let records = [
            "p.a.eu.x. 9 IN A 192.0.2.1",
            "p.a.us.x. 9 IN CNAME p.us.x.",
            "p.b.eu.x. 9 IN CNAME p.eu.x.",
            "p.eu.x. 9 IN A 192.0.2.1",
            "p.us.x. 9 IN CNAME p.x.",
            "p.x. 9 IN A 192.0.2.1",
            "p.x. 9 IN AAAA 2001:db8::1",
        ];
        assert_eq!(text.lines().skip(1).collect::<Vec<_>>(), records);
        assert_eq!(serial(&text), Some(7));
    }

    #[test]
    fn a_name_that_would_cut_the_zone_short_is_refused() {
        assert!(zone("p\n$INCLUDE q", &[]).is_err());
        let long = vec!["a".repeat(60); 4].join(".");
        assert!(zone(&long, &[]).is_ok());
        assert!(zone(&long, &[("a-long-region", "", "")]).unwrap_err().contains("253"));
    }
}
