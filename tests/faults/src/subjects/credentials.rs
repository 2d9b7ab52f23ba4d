//! Tokens and certificates.

use std::path::Path;

use anyhow::Result;
use slipway_lab::ApiServer;

use super::kubernetes::Site;
use crate::trial::Campaign;

fn run(campaign: &mut Campaign, provider: &Path, kind: &'static str, arguments: [&str; 2]) -> Result<()> {
    let mut api = ApiServer::start()?;
    api.start_controllers(&["serviceaccount-token", "csrsigning"])?;
    Site::new(&api, provider, &[])?.run(campaign, "", kind, arguments)
}

pub fn bootstrap_token(campaign: &mut Campaign, provider: &Path) -> Result<()> {
    run(campaign, provider, "bootstrap_token", ["validity = \"1d\"", "validity = \"2d\""])
}

pub fn account_token(campaign: &mut Campaign, provider: &Path) -> Result<()> {
    let roles = [r#"cluster_roles = ["view", "edit"]"#, r#"cluster_roles = ["view", "admin"]"#];
    run(campaign, provider, "service_account_token", roles)
}

pub fn certificate(campaign: &mut Campaign, provider: &Path) -> Result<()> {
    run(campaign, provider, "client_certificate", [r#"groups = ["a"]"#, r#"groups = ["b"]"#])
}
