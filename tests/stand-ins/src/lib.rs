//! Stand-ins for the services and controllers that cannot run in the lab. Each is as strict as the real thing.
//!
//! They are started from synchronous tests, work on a thread of their own, and stop when they are dropped.

mod api;
mod assisted;
mod background;
mod calico;
mod controller;
mod fault_proxy;
mod karmada;
mod kubelet;
mod kubevirt;
mod load_balancers;
mod openshift_site;
mod route53;
mod server;

pub use api::{Api, path_of, status_code};
pub use assisted::{AssistedService, Contract, Edition, Mishap};
pub use background::Background;
pub use calico::{CalicoOperator, Mood};
pub use controller::{Controller, Next};
pub use fault_proxy::{Fault, FaultProxy};
pub use karmada::Karmada;
pub use kubelet::{Kubelet, PodNetwork};
pub use kubevirt::{Definitions, KubeVirt, Trouble};
pub use load_balancers::LoadBalancers;
pub use openshift_site::OpenShiftSite;
pub use route53::{Console, Load, Route53};
pub use server::{Request, Response, Server, respond};
