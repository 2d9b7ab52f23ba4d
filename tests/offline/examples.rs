//! The examples are configurations that work.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use slipway_lab::Cli;

use crate::workspace::workspace;

/// The examples that cannot be planned offline.
const ASK_A_SERVICE: [&str; 2] = ["slipway_openshift_credentials", "slipway_openshift_versions"];

/// The directories at or below `directory` that hold a configuration.
fn examples(directory: &Path) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    let is_example = paths.iter().any(|path| path.extension().is_some_and(|extension| extension == "tf"));
    let mut found = Vec::from_iter(is_example.then(|| directory.to_owned()));
    for path in paths.iter().filter(|path| path.is_dir() && !path.ends_with(".terraform")) {
        found.extend(examples(path)?);
    }
    Ok(found)
}

#[test]
fn every_example_validates_and_plans_with_both_clis() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples");
    let examples = examples(&root)?;
    assert!(examples.contains(&root.join("quick-start")), "{examples:?}");
    for example in examples {
        for cli in Cli::BOTH {
            let mut workspace = workspace(cli)?;
            // The example of one type is an excerpt for its reference page, and does not name the provider.
            if ["resources", "data-sources", "ephemeral-resources", "functions"]
                .iter()
                .any(|kind| example.starts_with(root.join(kind)))
            {
                workspace.write("")?;
            }
            workspace.copy_example(&example)?;
            workspace.env("TF_VAR_pull_secret", r#"{"auths":{"quay.io":{"auth":"YTpi"}}}"#);
            if example.ends_with("openshift-on-kubevirt") {
                workspace.env("TF_VAR_name", "lab").env("TF_VAR_base_domain", "example.com");
            }
            // A plan validates first, and then again with the variables' values.
            let command = if ASK_A_SERVICE.iter().any(|name| example.ends_with(name)) { "validate" } else { "plan" };
            workspace.run(&[command]).succeeds().with_context(|| example.display().to_string())?;
        }
    }
    Ok(())
}
