//! Upstream's description of the API, and of the states of clusters and hosts.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
    sync::Mutex,
};

use anyhow::{Context, Result, bail, ensure};
use jsonschema::Validator;
use serde_json::{Value, json};

use super::world::{Reply, list, text};

/// `swagger.yaml` and the two state machines.
pub struct Contract {
    swagger: Value,
    transitions: BTreeSet<[String; 3]>,
    validators: Mutex<BTreeMap<String, Validator>>,
}

impl Contract {
    /// The directory that has them.
    pub const UPSTREAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/upstream/openshift/assisted");

    /// Reads them, where `../shared` has them.
    pub fn upstream() -> Result<Option<Self>> {
        let directory = Path::new(Self::UPSTREAM);
        directory.exists().then(|| Self::read(directory)).transpose()
    }

    fn read(directory: &Path) -> Result<Self> {
        let read = |name: &str| fs::read_to_string(directory.join(name)).with_context(|| name.to_owned());
        let mut swagger: Value = serde_saphyr::from_str(&read("swagger.yaml")?)?;
        close(&mut swagger["definitions"]);
        let mut transitions = BTreeSet::new();
        for kind in ["cluster", "host"] {
            let machine: Value = serde_json::from_str(&read(&format!("{kind}_state_machine.json"))?)?;
            for rule in list(&machine["transition_rules"]) {
                let to = text(&rule["destination_state"]);
                transitions
                    .extend(list(&rule["source_states"]).iter().map(|from| [kind, text(from), to].map(str::to_owned)));
            }
        }
        Ok(Self { swagger, transitions, validators: Mutex::default() })
    }

    /// Whether a `cluster` or a `host` can go from one state to the other.
    pub fn allows(&self, kind: &str, from: &str, to: &str) -> bool {
        self.transitions.contains(&[kind, from, to].map(str::to_owned))
    }

    /// Fails unless the API has such a request. `path` follows `/v2/`.
    pub fn check_request(
        &self,
        method: &str,
        path: &str,
        query: &BTreeMap<String, String>,
        body: &Value,
    ) -> Result<()> {
        let (operation, mut given) = self.operation(method, path)?;
        given.extend(query.clone());
        for parameter in list(&operation["parameters"]) {
            let name = text(&parameter["name"]);
            if parameter["in"] == "body" {
                self.validate(&parameter["schema"], body).with_context(|| format!("{name} in body"))?;
            } else if let Some(value) = given.remove(name) {
                let typed = if parameter["type"] == "string" { value.into() } else { serde_json::from_str(&value)? };
                let rules = ["type", "format", "enum", "pattern"].into_iter();
                let schema = rules.filter_map(|rule| Some((rule, parameter.get(rule)?.clone()))).collect();
                self.validate(&schema, &typed).with_context(|| name.to_owned())?;
            } else {
                ensure!(parameter["required"] != true, "{name} is required");
            }
        }
        ensure!(given.is_empty(), "there are no parameters {:?}", given.keys());
        Ok(())
    }

    pub(super) fn check_reply(&self, method: &str, path: &str, reply: &Reply) -> Result<()> {
        let declared =
            |status: u16| Ok::<_, anyhow::Error>(self.operation(method, path)?.0["responses"].get(status.to_string()));
        match reply {
            // The service itself refuses with statuses that its description leaves out.
            Reply::Json(400.., error) => {
                let kind = if error["code"].is_string() { "error" } else { "infra_error" };
                self.validate(&json!({ "$ref": format!("#/definitions/{kind}") }), error)
            }
            Reply::Json(status, body) => {
                self.validate(&declared(*status)?.context("the status is not declared")?["schema"], body)
            }
            Reply::Empty(status) if declared(*status)?.is_some_and(|it| it["schema"].is_null()) => Ok(()),
            Reply::File(_) if declared(200)?.is_some_and(|it| it["schema"]["type"] == "file") => Ok(()),
            _ => bail!("no such reply is declared"),
        }
    }

    pub(super) fn check_inventory(&self, inventory: &Value) -> Result<()> {
        self.validate(&json!({ "$ref": "#/definitions/inventory" }), inventory)
    }

    /// The operation whose path fits with the fewest parameters, and their values.
    fn operation(&self, method: &str, path: &str) -> Result<(&Value, BTreeMap<String, String>)> {
        let fit = |template: &str| {
            let (parts, mut values) = (template.strip_prefix("/v2/")?.split('/'), BTreeMap::new());
            (parts.clone().count() == path.split('/').count()).then_some(())?;
            for (part, given) in parts.zip(path.split('/')) {
                match part.strip_prefix('{') {
                    Some(name) => drop(values.insert(name.trim_end_matches('}').to_owned(), given.to_owned())),
                    None => (part == given).then_some(())?,
                }
            }
            Some(values)
        };
        let paths = self.swagger["paths"].as_object().into_iter().flatten();
        let fitting = paths.filter_map(|(template, item)| Some((item.get(method.to_lowercase())?, fit(template)?)));
        fitting.min_by_key(|(_, values)| values.len()).context("there is no such operation")
    }

    fn validate(&self, schema: &Value, value: &Value) -> Result<()> {
        let (mut validators, key) = (self.validators.lock().unwrap(), schema.to_string());
        if !validators.contains_key(&key) {
            let mut whole = json!({ "allOf": [schema], "definitions": {} });
            self.gather(schema, &mut whole["definitions"]);
            let validator = jsonschema::draft202012::options().should_validate_formats(true).build(&whole)?;
            validators.insert(key.clone(), validator);
        }
        let errors: Vec<_> =
            validators[&key].iter_errors(value).map(|it| format!("{}: {it}", it.instance_path())).collect();
        ensure!(errors.is_empty(), "{}", errors.join("; "));
        Ok(())
    }

    /// Copies the definitions that `schema` leads to, since preparing all of them for each schema is slow.
    fn gather(&self, schema: &Value, into: &mut Value) {
        if let Some(name) = text(&schema["$ref"]).strip_prefix("#/definitions/").filter(|name| into.get(name).is_none())
        {
            into[name] = self.swagger["definitions"][name].clone();
            self.gather(&self.swagger["definitions"][name], into);
        }
        let members = schema.as_object().into_iter().flat_map(|members| members.values());
        members.chain(list(schema)).for_each(|part| self.gather(part, into));
    }
}

/// Makes schemas say what the service does: unknown fields are refused, and an empty list may be null.
fn close(schema: &mut Value) {
    let Some(members) = schema.as_object_mut() else { return };
    members.values_mut().for_each(close);
    if members.get("type").is_some_and(|kind| kind == "array") {
        members.insert("type".into(), json!(["array", "null"]));
    } else if members.get("type").is_some_and(|kind| kind == "object") && members.contains_key("properties") {
        members.entry("additionalProperties").or_insert(false.into());
    }
}
