//! The executable that Terraform and OpenTofu start.

use std::process::ExitCode;

fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if cfg!(target_feature = "crt-static") {
        slipway_nss::use_built_in_services();
    }
    slipway::plugin::serve(slipway::resources::catalog())
}
