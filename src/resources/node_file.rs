//! `slipway_node_file`.

use std::{fmt, str::FromStr};

use super::{
    Slipway,
    arguments::{either, invalid, only_one},
    credentials,
    drift::has_drift,
    failure,
    host::{Host, Identity, OnHost, Visit},
    scalars::word,
    ssh::{Ssh, UserName},
    timeouts::Timeouts,
};
use crate::{
    node::{self, Delivered, Delivery, Machine},
    owner::{Mark, sha256},
    plugin::{Attr, Attributes, Call, Diagnostic, Diagnostics, Plan, Resource, text_scalar},
    types::Secret,
    wait::Deadline,
};

word!(
    /// The path of a file, in its one spelling.
    PlainPath,
    "the absolute path of a file, without \".\", \"..\" or a doubled or final slash",
    |text| {
        let is_a_name = |part: &str| !["", ".", ".."].contains(&part) && !part.contains(char::is_control);
        text.strip_prefix('/').is_some_and(|rest| rest.split('/').all(is_a_name))
    }
);
word!(
    /// The name of a variable.
    Variable,
    "a name of letters, digits and underscores that starts with no digit",
    |text| text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
);

/// The permissions of a file.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Mode(u32);

impl FromStr for Mode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // A number loses its leading zeros on its way from HCL, so fewer than three digits are not what was meant.
        let mode = u32::from_str_radix(text.trim(), 8).ok().filter(|mode| *mode <= 0o777 && text.trim().len() >= 3);
        mode.map(Self).ok_or_else(|| format!("{text:?} is not an octal mode such as \"0640\""))
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04o}", self.0)
    }
}

text_scalar!(Mode);

/// A certificate, key or token on a node or any other machine with sshd, as a whole file or as one line of an environment
/// file.
///
/// The file is replaced in one step, and is never readable by more than its mode allows. Nothing is restarted. Destroy
/// removes the file or the line, or puts back what `overwrite` set aside.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Model {
    /// The machine. For a node of a cluster, take the `ssh_*` attributes of its entry in `nodes`.
    #[attribute(required)]
    host: Attr<Host>,
    /// How to log in. What is not set here is taken from the provider's `ssh`.
    #[attribute(optional)]
    ssh: Attr<Ssh>,
    /// The absolute path of the file, which must not be a link. Directories that are missing are made with mode 0755.
    #[attribute(required, replace)]
    path: Attr<PlainPath>,
    /// Makes the content the value of this variable in a file of `NAME=value` lines, whose other lines stay. The value is
    /// quoted so that both a shell and systemd read it back. It must be one line; line breaks at its end are dropped.
    #[attribute(optional, replace)]
    variable: Attr<Variable>,
    /// The content, which is kept out of the state and the plan. Plans find a change by its hash.
    #[attribute(optional, sensitive, write_only)]
    content_wo: Attr<Secret>,
    /// Any text. With it, `content_wo` is not compared, and is written only when this or another argument changes, or to
    /// mend drift. Set it for content that differs in every run.
    #[attribute(optional)]
    content_wo_version: Attr<String>,
    /// The content, kept in the state, instead of `content_wo`. It also works with CLIs older than 1.11.
    #[attribute(optional, sensitive)]
    content: Attr<Secret>,
    /// The name or id of the file's owner. The default is `root`, but with `variable` a file that exists keeps its own.
    #[attribute(optional)]
    owner: Attr<UserName>,
    /// The name or id of its group. The default is as for `owner`.
    #[attribute(optional)]
    group: Attr<UserName>,
    /// Its permissions, in octal. The default is `0600`, but with `variable` a file that exists keeps those of its owner
    /// and group.
    #[attribute(optional)]
    mode: Attr<Mode>,
    /// Lets it take the place of a file or variable that is there already, which is kept on the machine until destroy.
    #[attribute(default = false)]
    overwrite: Attr<bool>,
    /// How long each operation may take.
    #[attribute(optional)]
    timeouts: Attr<Timeouts>,

    /// The id in its owner mark.
    #[attribute(computed, stable)]
    id: Attr<String>,
    /// The SHA-256 of the content that was delivered. It is sensitive because a short secret can be guessed from it.
    #[attribute(computed, sensitive)]
    content_sha256: Attr<String>,
    /// The machine that holds the file.
    #[attribute(computed, stable)]
    machine: Attr<Identity>,
    /// What the last refresh found wrong. Apply puts it right, and empties the list.
    #[attribute(computed)]
    drift: Attr<Vec<String>>,
}

impl OnHost for Model {
    fn place(&self) -> (&Attr<Host>, &Attr<Ssh>, &Attr<Identity>) {
        (&self.host, &self.ssh, &self.machine)
    }
}

impl Model {
    fn parsed(&self) -> Delivery {
        Delivery {
            path: self.path.known().map(PlainPath::to_string).unwrap_or_default(),
            variable: self.variable.known().map(Variable::to_string),
            owner: self.owner.known().map(UserName::to_string),
            group: self.group.known().map(UserName::to_string),
            mode: self.mode.known().map(|mode| mode.0),
            overwrite: self.overwrite == Attr::Known(true),
        }
    }

    fn effective_content(&self) -> Attr<Secret> {
        let (content, _) = either("content", &self.content, &self.content_wo);
        content.as_ref().map(|content| self.parsed().effective(content))
    }

    fn digest(&self) -> Attr<String> {
        self.effective_content().map(|content| sha256(content.expose()))
    }

    fn fingerprint(&self) -> String {
        let Delivery { path, variable, owner, group, mode, .. } = self.parsed();
        sha256(serde_json::json!([path, variable, owner, group, mode]).to_string())
    }

    /// Writes the content, and gives the state after that.
    async fn deliver(self, visit: &Visit, mark: &Mark, deadline: &Deadline) -> Result<Self, Diagnostic> {
        let (delivery, content) = (self.parsed(), self.effective_content().into_known().unwrap_or_default());
        let address = Host::label(&self).unwrap_or_default();
        tracing::info!("delivering {delivery} to {address}");
        let advice = match within(deadline, delivery.deliver(&visit.machine, mark, &content)).await? {
            Delivered::Done => {
                let (id, machine) = (mark.id.clone().into(), visit.identity.clone().into());
                return Ok(Self { id, machine, content_sha256: self.digest(), ..self });
            }
            Delivered::Occupied => "Set overwrite to put it aside until this resource is destroyed.".into(),
            Delivered::Taken => {
                let variable = delivery.variable.as_ref().map(|name| format!("#{name}")).unwrap_or_default();
                let id = format!("{address}:{}{variable}", delivery.path);
                format!(
                    "Another slipway_node_file delivered it. If that one's state is lost, import it with the id {id:?}."
                )
            }
        };
        Err(Diagnostic::error(format!("{delivery} already exists on {address}")).detail(advice))
    }
}

async fn within<T>(deadline: &Deadline, work: impl Future<Output = Result<T, node::Error>>) -> Result<T, Diagnostic> {
    deadline.bound("the machine's commands to end", work).await.map_err(failure)?.map_err(failure)
}

impl Resource for Model {
    type Provider = Slipway;
    type Model = Self;
    type Private = ();

    const NAME: &'static str = "slipway_node_file";

    fn label(model: &Self) -> Option<String> {
        Host::label(model)
    }

    fn validate(config: &Self, diagnostics: &mut Diagnostics) {
        Host::validate(config, diagnostics);
        only_one("content", &config.content, &config.content_wo, diagnostics);
        let (_, at) = either("content", &config.content, &config.content_wo);
        let is_one_line = |value: &Secret| !value.expose().contains(|c: char| c.is_control() && c != '\t');
        match config.effective_content() {
            Attr::Null => diagnostics.push(Diagnostic::error("Set content_wo or content")),
            Attr::Known(value) if config.variable.is_known() && !is_one_line(&value) => {
                diagnostics.push(invalid(at, "The value of a variable must be one line. Use base64encode()."));
            }
            _ => {}
        }
    }

    fn plan(plan: &mut Plan<'_, Self>) {
        plan.planned.machine = Host::plan(plan);
        let stands = |prior: &&Self| match plan.config.content_wo_version {
            Attr::Null => plan.config.digest() == prior.content_sha256,
            _ => !plan.changed() && !has_drift(&prior.drift),
        };
        plan.planned.content_sha256 = credentials::kept(plan.prior.filter(stands), |prior| &prior.content_sha256);
        plan.planned.drift = Vec::new().into();
    }

    async fn create(call: &Call<Self>, planned: Self) -> Result<Self, Diagnostic> {
        let deadline = call.deadline(&planned.timeouts, |timeouts| timeouts.create);
        let (visit, mark) = (call.visit(&planned, &deadline).await?, Mark::new(planned.fingerprint()));
        let begun = Self { id: mark.id.clone().into(), machine: visit.identity.clone().into(), ..planned };
        let delivery = begun.parsed();
        let outcome = begun.clone().deliver(&visit, &mark, &deadline).await;
        if outcome.is_ok() || !is_absent(&delivery, &visit.machine, &mark, &deadline).await {
            call.checkpoint(begun);
        }
        let done = outcome?;
        within(&deadline, delivery.complete(&visit.machine, &mark)).await?;
        Ok(done)
    }

    async fn read(call: &Call<Self>, state: Self) -> Result<Option<Self>, Diagnostic> {
        let (deadline, delivery) = (call.deadline(&state.timeouts, |timeouts| timeouts.read), &state.parsed());
        let look = |visit: Visit| async move { Ok((delivery.observe(&visit.machine).await?, visit.identity)) };
        let Some((receipt, identity)) = call.refresh_host(&state, &deadline, look).await? else {
            return Ok(Some(state));
        };
        Ok(receipt.filter(|receipt| state.id.known() == Some(&receipt.id)).map(|receipt| Self {
            content_sha256: receipt.sha256.into(),
            drift: receipt.drift.into(),
            machine: identity.into(),
            ..state
        }))
    }

    async fn update(call: &Call<Self>, _: Self, planned: Self) -> Result<Self, Diagnostic> {
        let deadline = call.deadline(&planned.timeouts, |timeouts| timeouts.update);
        let mark = Mark::resumed(planned.id.cloned().unwrap_or_default(), planned.fingerprint());
        let visit = call.visit(&planned, &deadline).await?;
        planned.deliver(&visit, &mark, &deadline).await
    }

    async fn delete(call: &Call<Self>, state: Self) -> Result<(), Diagnostic> {
        let deadline = call.deadline(&state.timeouts, |timeouts| timeouts.delete);
        let (delivery, id) = (&state.parsed(), &state.id.cloned().unwrap_or_default());
        let withdraw = |visit: Visit| async move { delivery.withdraw(&visit.machine, id).await };
        call.remove_from_host(&state, &deadline, delivery, withdraw).await
    }

    async fn import(call: &Call<Self>, id: &str) -> Result<Self, Diagnostic> {
        let misspelt =
            || failure("Invalid import id\nWrite [user@]address[:port]:/path, and #NAME after it for a variable.");
        let (host, place) = id.split_once(":/").ok_or_else(misspelt)?;
        let variable = place.rsplit_once('#').and_then(|(path, name)| Some((path, Attr::Known(name.parse().ok()?))));
        let (path, variable) = variable.unwrap_or((place, Attr::Null));
        let path = Attr::Known(format!("/{path}").parse().map_err(|_| misspelt())?);
        let named = Self { host: Host::imported(host)?.into(), path, variable, ..Self::default() };

        let deadline = call.deadline(&Attr::Null, |timeouts: Timeouts| timeouts.read);
        let (visit, delivery) = (call.visit(&named, &deadline).await?, named.parsed());
        let receipt = within(&deadline, delivery.observe(&visit.machine)).await?.ok_or_else(|| {
            failure(format!(
                "Slipway has not delivered {delivery}\nTo take its place, set overwrite instead of importing."
            ))
        })?;
        Ok(Self {
            owner: Attr::from_option(receipt.delivery.owner.map(UserName)),
            group: Attr::from_option(receipt.delivery.group.map(UserName)),
            mode: Attr::from_option(receipt.delivery.mode.map(Mode)),
            overwrite: receipt.delivery.overwrite.into(),
            id: receipt.id.into(),
            machine: visit.identity.into(),
            ..named
        })
    }
}

/// Whether the machine says that a failed creation left nothing.
async fn is_absent(delivery: &Delivery, machine: &Machine, mark: &Mark, deadline: &Deadline) -> bool {
    let receipt = within(deadline, delivery.observe(machine)).await;
    receipt.is_ok_and(|receipt| receipt.is_none_or(|receipt| receipt.id != mark.id))
}
