//! Federations, through the real CLIs, on real API servers, CoreDNS and libvirt, and a stand-in for Karmada.

mod fleet;
mod karmada;
mod kills;
mod membership;
mod names;
mod network;
mod validation;
