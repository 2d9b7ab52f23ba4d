//! A working directory, and the CLI commands that run in it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;
use tempfile::TempDir;

use super::{Cli, Outcome, Running};
use crate::artefact::artefact;
use crate::namespace::search_path;
use crate::{Namespace, hcl, peer_provider};

const REQUIRED_PROVIDERS: &str = r#"terraform {
  required_providers {
    slipway = { source = "slipway/slipway" }
  }
}
"#;

/// A working directory with its own home and environment, whose CLI uses one provider executable and needs no `init`.
#[derive(Debug)]
pub struct Workspace {
    cli: Cli,
    program: PathBuf,
    root: PathBuf,
    namespace: Option<Namespace>,
    env: BTreeMap<OsString, OsString>,
    _temporary: Option<TempDir>,
}

impl Workspace {
    /// A workspace outside any lab, which needs no root. It is for tests that need no network.
    pub fn new(cli: Cli, provider: impl AsRef<Path>) -> Result<Self> {
        let temporary = TempDir::with_prefix("slipway-")?;
        let workspace = Self::at(temporary.path().to_owned(), cli, provider.as_ref())?;
        Ok(Self { _temporary: Some(temporary), ..workspace })
    }

    /// A workspace for the peer, hashicorp/kubernetes, configured for this cluster. Give it resources with
    /// [`write_file`](Self::write_file).
    pub fn peer(cli: Cli, kubeconfig: &str) -> Result<Self> {
        let provider = peer_provider()?;
        let workspace = Self::new(cli, &provider)?;
        install(&workspace.root, "hashicorp/kubernetes", &provider)?;
        workspace.write_file("kubeconfig", kubeconfig)?;
        workspace.write_file("provider.tf", "provider \"kubernetes\" {\n  config_path = \"kubeconfig\"\n}\n")?;
        Ok(workspace)
    }

    pub(crate) fn inside(namespace: &Namespace, cli: Cli, provider: &Path) -> Result<Self> {
        Ok(Self { namespace: Some(namespace.clone()), ..Self::at(namespace.new_dir("cli-")?, cli, provider)? })
    }

    fn at(root: PathBuf, cli: Cli, provider: &Path) -> Result<Self> {
        install(&root, "slipway/slipway", provider)?;
        for dir in ["work", "home", "tmp"] {
            fs::create_dir(root.join(dir))?;
        }

        let program = artefact("clis")?.join(cli.name());
        let mut workspace =
            Self { cli, program, root: root.clone(), namespace: None, env: BTreeMap::new(), _temporary: None };
        workspace
            .env("PATH", search_path())
            .env("HOME", root.join("home"))
            .env("TMPDIR", root.join("tmp"))
            .env("TF_CLI_CONFIG_FILE", root.join("cli.tfrc"))
            .env("TF_CLI_ARGS", "-no-color")
            .env("TF_IN_AUTOMATION", "1")
            .env("TF_INPUT", "0")
            .env("CHECKPOINT_DISABLE", "1")
            .env("AWS_EC2_METADATA_DISABLED", "true");
        Ok(workspace)
    }

    /// The directory that holds the configuration and the state.
    pub fn dir(&self) -> PathBuf {
        self.root.join("work")
    }

    /// The CLI's `$HOME`, and so the parent of its `.cache`.
    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    /// Sets a variable for all later runs. Of the caller's environment, only `PATH` is passed on.
    pub fn env(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.env.insert(name.into(), value.as_ref().to_owned());
        self
    }

    /// Makes later runs log at a `TF_LOG` level, such as `TRACE`, and gives the file that they append to.
    pub fn log_at(&mut self, level: &str) -> PathBuf {
        let file = self.root.join("tf.log");
        self.env("TF_LOG", level).env("TF_LOG_PATH", &file);
        file
    }

    /// Replaces the configuration. `required_providers` is added to it.
    pub fn write(&self, configuration: &str) -> Result<()> {
        self.write_file("versions.tf", REQUIRED_PROVIDERS)?;
        self.write_file("main.tf", configuration)
    }

    /// Writes any other file into the working directory.
    pub fn write_file(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        let path = self.dir().join(name);
        fs::create_dir_all(path.parent().context("the file has no directory")?)?;
        Ok(fs::write(path, content)?)
    }

    /// Uses the `.tf` files of `example` as the configuration, as they are.
    pub fn copy_example(&self, example: impl AsRef<Path>) -> Result<()> {
        for entry in fs::read_dir(&example).with_context(|| format!("could not read {:?}", example.as_ref()))? {
            let entry = entry?;
            if entry.path().extension() == Some(OsStr::new("tf")) {
                fs::copy(entry.path(), self.dir().join(entry.file_name()))?;
            }
        }
        Ok(())
    }

    /// The command for any arguments, not yet started.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = match &self.namespace {
            Some(namespace) => namespace.command(&self.program),
            None => Command::new(&self.program),
        };
        command.args(args).current_dir(self.dir()).env_clear().envs(&self.env);
        command
    }

    /// Runs the CLI with any arguments.
    pub fn run(&self, args: &[&str]) -> Outcome {
        let command = self.describe(args);
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        match self.command(args).output() {
            Ok(output) => Outcome {
                command,
                code: output.status.code(),
                stdout: text(&output.stdout),
                stderr: text(&output.stderr),
            },
            Err(error) => Outcome { command, code: None, stdout: String::new(), stderr: error.to_string() },
        }
    }

    /// Starts the CLI with any arguments, and does not wait for it.
    pub fn spawn(&self, args: &[&str]) -> Result<Running> {
        Running::start(self.describe(args), self.command(args))
    }

    /// Starts `apply`, and does not wait for it.
    pub fn spawn_apply(&self) -> Result<Running> {
        self.spawn(&["apply", "-auto-approve"])
    }

    /// `validate`.
    pub fn validate(&self) -> Outcome {
        self.run(&["validate"])
    }

    /// `plan`, which succeeds whether or not there are changes.
    pub fn plan(&self) -> Outcome {
        self.run(&["plan"])
    }

    /// `plan -detailed-exitcode`: 0 for no changes, 2 for some.
    pub fn plan_detailed(&self) -> Outcome {
        self.run(&["plan", "-detailed-exitcode"])
    }

    /// Fails, showing the plan, unless it is empty.
    pub fn assert_empty_plan(&self) -> Result<()> {
        self.plan_detailed().succeeds().context("the plan is not empty").map(drop)
    }

    /// Plans into `file`, for [`Workspace::apply_saved`].
    pub fn save_plan(&self, file: &str) -> Outcome {
        self.run(&["plan", "-out", file])
    }

    /// Plans, and gives the plan as `show -json` describes it.
    pub fn plan_json(&self) -> Result<Value> {
        self.save_plan("shown.tfplan").succeeds()?;
        self.run(&["show", "-json", "shown.tfplan"]).succeeds()?.json()
    }

    /// `apply`.
    pub fn apply(&self) -> Outcome {
        self.run(&["apply", "-auto-approve"])
    }

    /// Applies a saved plan.
    pub fn apply_saved(&self, file: &str) -> Outcome {
        self.run(&["apply", file])
    }

    /// `destroy`.
    pub fn destroy(&self) -> Outcome {
        self.run(&["destroy", "-auto-approve"])
    }

    /// `import`.
    pub fn import(&self, address: &str, id: &str) -> Outcome {
        self.run(&["import", address, id])
    }

    /// `untaint`.
    pub fn untaint(&self, address: &str) -> Outcome {
        self.run(&["untaint", address])
    }

    /// The value of an output, sensitive or not.
    pub fn output(&self, name: &str) -> Result<Value> {
        self.run(&["output", "-json", name]).succeeds()?.json()
    }

    /// The value of an output that is a string.
    pub fn output_text(&self, name: &str) -> Result<String> {
        serde_json::from_value(self.output(name)?).with_context(|| format!("the output {name} is not a string"))
    }

    /// The state file.
    pub fn state(&self) -> Result<Value> {
        let state = fs::read(self.dir().join("terraform.tfstate")).context("there is no state")?;
        Ok(serde_json::from_slice(&state)?)
    }

    /// A resource of the root module as `show -json` describes it, with `values` and perhaps `tainted`.
    pub fn resource(&self, address: &str) -> Result<Value> {
        let shown = self.run(&["show", "-json"]).succeeds()?.json()?;
        let mut resources = shown["values"]["root_module"]["resources"].as_array().into_iter().flatten();
        let resource = resources.find(|resource| resource["address"] == address);
        resource.cloned().with_context(|| format!("{address} is not in the state"))
    }

    fn describe(&self, args: &[&str]) -> String {
        format!("{} {}", self.cli.name(), args.join(" "))
    }
}

/// Makes the CLI of the workspace at `root` use this executable for the provider `source`.
fn install(root: &Path, source: &str, provider: &Path) -> Result<()> {
    let provider = path::absolute(provider)?;
    let provider_dir = hcl(provider.parent().and_then(Path::to_str).context("the provider has no directory")?);
    let overrides = ["registry.opentofu.org", "registry.terraform.io"]
        .map(|registry| format!("    \"{registry}/{source}\" = {provider_dir}\n"))
        .concat();
    // With no `direct` block, the CLI never asks a registry.
    let settings = format!("provider_installation {{\n  dev_overrides {{\n{overrides}  }}\n}}\n");
    Ok(fs::write(root.join("cli.tfrc"), settings)?)
}
