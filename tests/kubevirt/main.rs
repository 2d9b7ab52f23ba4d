//! VMs, their networks, load balancers and DNS, through the real CLIs against a real API server and moto.
//! Stand-ins play KubeVirt, CDI, the load balancers' controller, and what moto lacks of Route 53.

mod attachments;
mod disks;
mod dns;
mod faults;
mod imports;
mod load_balancers;
mod machines;
mod stage;
mod validation;
