//! Forwards the federation's zone in a member's own CoreDNS.

use std::net::SocketAddr;

use serde_json::Value;

use super::{Error, Member};
use crate::{
    clients::kubernetes::{Key, Kind, Objects},
    corefile::{self, Forward},
    json::text,
};

const COREFILE: &str = "/data/Corefile";

fn key() -> Key {
    Kind::CONFIG_MAP.at("kube-system", "coredns")
}

fn refusal(reason: impl std::fmt::Display) -> Error {
    Error::Refused(format!(
        "The zone cannot be forwarded in the member's CoreDNS\n{} was left as it is, because {reason}. Put that right, \
         or set forward_dns = false and forward the zone yourself.",
        key()
    ))
}

impl Member {
    /// The annotation that says which member added a block, since a comment may not last.
    fn note(&self) -> String {
        format!("slipway/{}", self.federation.tag())
    }

    /// Gives the ConfigMap a block for `servers`, or with none takes the block out.
    fn rewrite(&self, map: &mut Value, servers: Option<&[SocketAddr]>) -> Result<(), String> {
        let (owner, note) = (self.federation.tag(), self.note());
        let adder = map["metadata"]["annotations"][&note].as_str();
        let forward = Forward { owner: &owner, zone: &self.federation.zone, was_added: adder.is_some() };
        match servers {
            Some(servers) => {
                map["data"]["Corefile"] = forward.add(text(map, COREFILE), servers)?.into();
                map["metadata"]["annotations"][note] = self.mark.id.as_str().into();
            }
            None if adder.is_some_and(|id| id != self.mark.id) => {}
            None => {
                if let Some(Value::String(corefile)) = map.pointer_mut(COREFILE) {
                    *corefile = forward.remove(corefile)?;
                }
                if let Some(Value::Object(annotations)) = map.pointer_mut("/metadata/annotations") {
                    annotations.remove(&note);
                }
            }
        }
        Ok(())
    }

    /// Fails if the zone is to be forwarded and cannot be. Gives a warning if that will need a restart.
    pub async fn check_forwarding(&self, member: &Objects) -> Result<Option<String>, Error> {
        let Some(servers) = &self.forward else { return Ok(None) };
        let mut map = member.get(&key()).await?.ok_or_else(|| refusal("it does not exist"))?;
        let own = member.get(&Kind::SERVICE.at("kube-system", "kube-dns")).await?.unwrap_or_default();
        if let Some(server) = servers.iter().find(|server| own["spec"]["clusterIP"] == server.ip().to_string()) {
            return Err(refusal(format_args!(
                "{server} is the member's own name server, and queries would go in a circle"
            )));
        }
        self.rewrite(&mut map, Some(servers)).map_err(refusal)?;
        Ok((!corefile::reloads(text(&map, COREFILE))).then(|| {
            format!(
                "CoreDNS in {} forwards the zone only after a restart\nIts Corefile has no reload directive.",
                self.name
            )
        }))
    }

    pub(super) async fn set_forwarding(&self, member: &Objects, servers: Option<&[SocketAddr]>) -> Result<(), Error> {
        let explained = |reason| match servers {
            Some(_) => refusal(reason),
            None => {
                Error::Refused(format!("The Corefile in {} cannot be read\nMend it and try again: {reason}.", key()))
            }
        };
        member.edit(&key(), &|map| self.rewrite(map, servers).map_err(explained)).await.map(drop)
    }

    /// Adds what is wrong with the forwarding to `drift`, and gives whether this member has left its note.
    pub(super) async fn observe_forwarding(&self, member: &Objects, drift: &mut Vec<String>) -> Result<bool, Error> {
        let found = member.get(&key()).await?.unwrap_or_default();
        let mut wanted = found.clone();
        let is_refused = self.rewrite(&mut wanted, self.forward.as_deref()).is_err();
        match self.forward {
            Some(_) if is_refused || wanted != found => {
                drift.push(format!("{} does not forward the zone as it should", key()))
            }
            None if wanted != found => drift.push(format!("{} still forwards the zone", key())),
            _ => {}
        }
        Ok(found["metadata"]["annotations"][self.note()] == self.mark.id)
    }
}
