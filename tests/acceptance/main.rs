//! What users do, through the real CLIs, on container hosts and VMs.

mod certificates;
mod cni;
mod dist;
mod downloads;
mod failures;
mod federation;
mod hosts;
mod import;
mod node_files;
mod pki;
mod progress;
mod runtime;
mod scaling;
mod scene;
mod upgrades;
mod vms;
mod workload;
