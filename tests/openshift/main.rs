//! OpenShift through the real CLIs, against a real API server. Stand-ins play the Assisted Installer and KubeVirt.

mod failures;
mod growth;
mod registration;
mod shapes;
mod stage;
mod stand_in;
mod validation;
