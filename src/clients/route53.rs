//! Route 53, with the credentials that AWS's own tools would find.

use std::{collections::BTreeSet, time::Duration};

use aws_config::{
    meta::region::RegionProviderChain, profile::ProfileFileRegionProvider, retry::RetryConfig, timeout::TimeoutConfig,
};
use aws_sdk_route53::{
    Client,
    config::{Region, http::HttpResponse},
    error::{ProvideErrorMetadata, SdkError},
    types::{self as sdk, ChangeAction, ChangeStatus, RrType},
};
use tokio::{sync::OnceCell, time::Instant};

use super::explain;
use crate::wait::{Deadline, GaveUp, Look};

/// How long Route 53 is tried while it does not answer at all. Throttling is outlasted until the deadline.
const PATIENCE: Duration = Duration::from_secs(15);
/// An account may make five requests a second, and a change takes about a minute.
const BETWEEN_POLLS: Duration = Duration::from_secs(1);

/// The code with which a batch is refused.
pub const REFUSED_BATCH: &str = "InvalidChangeBatch";

/// Why a request to Route 53 failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No answer came, or there are no credentials that work.
    #[error(
        "Could not use Route 53\n{0}\nCheck the provider's `aws`, and that the AWS CLI works with the same settings."
    )]
    NoContact(String),
    /// It said no.
    #[error("Route 53 refused the request with {code}\n{message}")]
    Refused {
        /// The kind of refusal.
        code: String,
        /// Its explanation.
        message: String,
    },
    /// The deadline passed, or the user interrupted.
    #[error(transparent)]
    GaveUp(#[from] GaveUp),
}

impl Error {
    /// Whether it is a refusal of this kind.
    pub fn is(&self, kind: &str) -> bool {
        matches!(self, Self::Refused { code, .. } if code == kind)
    }
}

/// A hosted zone.
#[derive(Clone, Debug)]
pub struct Zone {
    /// Its id, without a prefix.
    pub id: String,
    /// Its name, without the trailing dot.
    pub name: String,
    /// Whether only some VPCs see it.
    pub is_private: bool,
}

/// The records of one name and type.
#[derive(Clone, Debug, PartialEq)]
pub struct RecordSet(sdk::ResourceRecordSet);

/// One step of a batch.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// Fails if the set exists.
    Create(RecordSet),
    /// Replaces whatever is there.
    Upsert(RecordSet),
    /// Fails unless the set is exactly this.
    Delete(RecordSet),
}

impl RecordSet {
    /// A plain one.
    pub fn new(name: &str, kind: &str, ttl: u32, values: impl IntoIterator<Item = String>) -> Self {
        let record = |value| sdk::ResourceRecord::builder().value(value).build().expect("it has its value");
        let set = sdk::ResourceRecordSet::builder().name(name).r#type(kind.into()).ttl(ttl.into());
        Self(
            set.set_resource_records(Some(values.into_iter().map(record).collect()))
                .build()
                .expect("it has a name and type"),
        )
    }

    /// Its type.
    pub fn kind(&self) -> &str {
        self.0.r#type.as_str()
    }

    /// For how many seconds it may be cached. An alias does not say.
    pub fn ttl(&self) -> Option<u32> {
        self.0.ttl?.try_into().ok()
    }

    /// Its values.
    pub fn values(&self) -> BTreeSet<&str> {
        self.0.resource_records().iter().map(|record| record.value()).collect()
    }

    /// Whether it is neither an alias nor part of a routing policy.
    pub fn is_plain(&self) -> bool {
        self.0.alias_target.is_none() && self.0.set_identifier.is_none()
    }
}

/// A name as users write it. Route 53 adds a dot, and escapes the star.
fn plain(name: &str) -> String {
    name.trim_end_matches('.').replace("\\052", "*").to_ascii_lowercase()
}

/// The reasons in a refusal of a batch that lacks the usual envelope of errors, which the SDK cannot read.
fn refused_batch(response: &HttpResponse) -> Option<String> {
    let document = roxmltree::Document::parse(str::from_utf8(response.body().bytes()?).ok()?).ok()?;
    let reasons = document.descendants().filter(|node| node.has_tag_name("Message")).filter_map(|node| node.text());
    document.root_element().has_tag_name(REFUSED_BATCH).then(|| reasons.collect::<Vec<_>>().join("\n"))
}

fn zone(found: &sdk::HostedZone) -> Zone {
    let is_private = found.config().is_some_and(|config| config.private_zone);
    Zone { id: found.id.trim_start_matches("/hostedzone/").into(), name: plain(&found.name), is_private }
}

/// A client, which looks for credentials only when it is first used.
#[derive(Debug, Default)]
pub struct Route53 {
    profile: Option<String>,
    endpoint: Option<String>,
    client: OnceCell<Client>,
}

impl Route53 {
    /// With a profile and an endpoint, or those of the environment.
    pub fn new(profile: Option<String>, endpoint: Option<String>) -> Self {
        Self { profile, endpoint, client: OnceCell::new() }
    }

    /// The zone with this id, if it exists.
    pub async fn zone(&self, id: &str, deadline: &Deadline) -> Result<Option<Zone>, Error> {
        match self.send(deadline, |client| client.get_hosted_zone().id(id).send()).await {
            Err(error) if error.is("NoSuchHostedZone") => Ok(None),
            answer => Ok(answer?.hosted_zone().map(zone)),
        }
    }

    /// The zones with this name. The listing starts at it, and goes on to its neighbours.
    pub async fn zones_named(&self, name: &str, deadline: &Deadline) -> Result<Vec<Zone>, Error> {
        let (mut zones, mut next_id) = (Vec::new(), None);
        loop {
            let list = |client: &Client| {
                client.list_hosted_zones_by_name().dns_name(name).set_hosted_zone_id(next_id.clone()).send()
            };
            let page = self.send(deadline, list).await?;
            zones.extend(page.hosted_zones.iter().map(zone).filter(|zone| zone.name == name));
            if !page.is_truncated || page.next_dns_name().map(plain).as_deref() != Some(name) {
                return Ok(zones);
            }
            next_id = page.next_hosted_zone_id;
        }
    }

    /// The record sets of every type that have this name. The listing starts at it, and goes on to its neighbours.
    pub async fn records(&self, zone_id: &str, name: &str, deadline: &Deadline) -> Result<Vec<RecordSet>, Error> {
        let (mut sets, mut next) = (Vec::new(), (name.to_owned(), None::<RrType>, None));
        loop {
            let list = |client: &Client| {
                let request = client.list_resource_record_sets().hosted_zone_id(zone_id).max_items(10);
                let (name, kind, identifier) = next.clone();
                request
                    .start_record_name(name)
                    .set_start_record_type(kind)
                    .set_start_record_identifier(identifier)
                    .send()
            };
            let page = self.send(deadline, list).await?;
            sets.extend(page.resource_record_sets.into_iter().filter(|set| plain(&set.name) == name).map(RecordSet));
            match page.next_record_name.filter(|next| page.is_truncated && plain(next) == name) {
                Some(name) => next = (name, page.next_record_type, page.next_record_identifier),
                None => return Ok(sets),
            }
        }
    }

    /// Makes all of the changes or none, and gives the id to wait on. After a lost reply the batch is sent again, and
    /// is then refused.
    pub async fn change(&self, zone_id: &str, changes: &[Change], deadline: &Deadline) -> Result<String, Error> {
        let step = |change: &Change| {
            let (action, RecordSet(set)) = match change.clone() {
                Change::Create(set) => (ChangeAction::Create, set),
                Change::Upsert(set) => (ChangeAction::Upsert, set),
                Change::Delete(set) => (ChangeAction::Delete, set),
            };
            sdk::Change::builder().action(action).resource_record_set(set).build().expect("it has an action")
        };
        let batch = sdk::ChangeBatch::builder().set_changes(Some(changes.iter().map(step).collect()));
        let batch = batch.build().expect("it has changes");
        let submit = |client: &Client| {
            client.change_resource_record_sets().hosted_zone_id(zone_id).change_batch(batch.clone()).send()
        };
        Ok(self.send(deadline, submit).await?.change_info.map(|info| info.id).unwrap_or_default())
    }

    /// Waits until all of Route 53's servers have a change.
    pub async fn await_sync(&self, change_id: &str, deadline: &Deadline) -> Result<(), Error> {
        let look = || async {
            let answer = self.send(deadline, |client| client.get_change().id(change_id).send()).await?;
            if answer.change_info.is_some_and(|info| info.status == ChangeStatus::Insync) {
                return Ok(Look::Done(()));
            }
            tokio::time::sleep(BETWEEN_POLLS).await;
            Ok(Look::NotYet(format!("{change_id} is PENDING")))
        };
        deadline.until("the change to reach all of Route 53's servers", look).await
    }

    async fn send<T, E, F>(&self, deadline: &Deadline, request: impl Fn(&Client) -> F) -> Result<T, Error>
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
        F: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
    {
        let (client, started) =
            (deadline.bound("AWS's settings", self.client.get_or_init(|| self.connect())).await?, Instant::now());
        let attempt = || async {
            let error = match request(client).await {
                Ok(answer) => return Ok(Look::Done(answer)),
                Err(error) => error,
            };
            let status = error.raw_response().map(|response| response.status().as_u16());
            let is_network = match &error {
                SdkError::DispatchFailure(failure) => failure.is_io() || failure.is_timeout(),
                other => matches!(other, SdkError::TimeoutError(_) | SdkError::ResponseError(_)),
            };
            let (code, message) = match error.raw_response().and_then(refused_batch) {
                Some(reasons) => (REFUSED_BATCH.to_owned(), reasons),
                None => {
                    let message = error.message().map_or_else(|| explain(&error), str::to_owned);
                    (error.code().unwrap_or_default().to_owned(), message)
                }
            };
            match status {
                _ if ["Throttling", "PriorRequestNotComplete"].contains(&&*code) => {
                    Ok(Look::NotYet(format!("{code}: {message}")))
                }
                Some(400 | 404 | 409) if !code.is_empty() => Err(Error::Refused { code, message }),
                Some(429 | 500..) => Ok(Look::NotYet(message)),
                _ if is_network && started.elapsed() < PATIENCE => Ok(Look::NotYet(message)),
                _ => Err(Error::NoContact(message)),
            }
        };
        deadline.until("Route 53", attempt).await
    }

    async fn connect(&self) -> Client {
        // The usual chain ends at the instance metadata service, and a global service has no need to ask that.
        let mut in_profile = ProfileFileRegionProvider::builder();
        let mut loader = aws_config::from_env();
        if let Some(profile) = &self.profile {
            (loader, in_profile) = (loader.profile_name(profile), in_profile.profile_name(profile));
        }
        let in_environment = aws_config::environment::EnvironmentVariableRegionProvider::new();
        let region = RegionProviderChain::first_try(in_environment)
            .or_else(in_profile.build())
            .or_else(Region::new("us-east-1"));
        let retries = RetryConfig::standard().with_max_attempts(4).with_initial_backoff(Duration::from_millis(250));
        let timeouts = TimeoutConfig::builder().connect_timeout(Duration::from_secs(5));
        let timeouts = timeouts.operation_attempt_timeout(Duration::from_secs(30)).build();
        let shared = loader.region(region).retry_config(retries).timeout_config(timeouts).load().await;
        // Set here and not on the loader, so that credentials are still asked of the real STS and SSO.
        let mut config = aws_sdk_route53::config::Builder::from(&shared);
        if let Some(endpoint) = &self.endpoint {
            config = config.endpoint_url(endpoint);
        }
        Client::from_conf(config.build())
    }
}
