//! Clients of the systems that Slipway talks to. They know nothing of the domains or of Terraform.

pub mod assisted;
pub mod downloads;
pub mod etcd;
pub mod helm;
pub mod kubernetes;
pub mod libvirt;
pub mod route53;
pub mod ssh;

use std::error::Error;

use url::{Host, Url};

/// Whether `url` names this machine. As in the CLIs themselves, the proxy variables do not apply to it.
fn is_this_machine(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

/// `error` and everything that caused it, outermost first.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| match error.downcast_ref::<std::io::Error>() {
        // An I/O error's `source` skips the error that it wraps.
        Some(io) => io.get_ref().map(|inner| inner as &dyn Error),
        None => (*error).source(),
    })
}

/// `error` and its causes on one line, without those that an outer message already quotes.
fn explain(error: &(dyn Error + 'static)) -> String {
    causes(error).map(ToString::to_string).fold(String::new(), |said, cause| match said.as_str() {
        "" => cause,
        _ if said.contains(&cause) => said,
        _ => format!("{said}: {cause}"),
    })
}
