//! Driving the real OpenTofu and Terraform.

mod memory;
mod outcome;
mod running;
mod workspace;

pub use memory::{idle_provider_memory, peak_provider_memory};
pub use outcome::{Checked, Outcome};
pub use running::Running;
pub use workspace::Workspace;

/// One of the two CLIs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cli {
    /// OpenTofu.
    Tofu,
    /// Terraform.
    Terraform,
}

impl Cli {
    /// Both, for tests that run with each.
    pub const BOTH: [Self; 2] = [Self::Tofu, Self::Terraform];

    /// The name of its executable.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tofu => "tofu",
            Self::Terraform => "terraform",
        }
    }
}
