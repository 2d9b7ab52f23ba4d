//! The reference pages, in the layout that the registries read.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use super::{Attribute, Catalog, Presence, Provider, Type, Value, kinds::AnyFunction, schema::Schema};

/// An example that a page needs and that cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read the example {}", path.display())]
pub struct MissingExample {
    path: PathBuf,
    source: io::Error,
}

impl<P: Provider> Catalog<P> {
    /// The text of every reference page, by its path below `docs/`.
    ///
    /// `examples` holds `provider/provider.tf`, `resources/<name>/resource.tf` (and `import.sh`, if the type can be
    /// imported), `data-sources/<name>/data-source.tf`, `ephemeral-resources/<name>/ephemeral-resource.tf` and
    /// `functions/<name>/function.tf`.
    pub fn reference(&self, examples: &Path) -> Result<BTreeMap<PathBuf, String>, MissingExample> {
        let provider = self.name();
        let mut index = introduction(provider, "Provider", &self.provider, &examples.join("provider/provider.tf"))?;
        index.extend(sections(self.provider.ty.attributes(), ""));
        let mut pages = BTreeMap::from([(PathBuf::from("index.md"), index)]);

        let resources = self.resources.iter().map(|(name, it)| ("Resource", name, it.schema()));
        let data_sources = self.data_sources.iter().map(|(name, it)| ("Data Source", name, it.schema()));
        let ephemeral = self.ephemeral_resources.iter().map(|(name, it)| ("Ephemeral Resource", name, it.schema()));
        for (kind, name, schema) in resources.chain(data_sources).chain(ephemeral) {
            let stem = kind.to_lowercase().replace(' ', "-");
            let examples = examples.join(format!("{stem}s/{name}"));
            let mut page = introduction(name, kind, schema, &examples.join(format!("{stem}.tf")))?;
            page.extend(sections(schema.ty.attributes(), ""));
            let import = examples.join("import.sh");
            if import.exists() {
                page.extend(["## Import".to_owned(), listing("shell", &import)?]);
            }
            let short_name = name.strip_prefix(&format!("{provider}_")).unwrap_or(name);
            pages.insert(format!("{stem}s/{short_name}.md").into(), page);
        }

        for (name, function) in &self.functions {
            let example = examples.join(format!("functions/{name}/function.tf"));
            let mut page = introduction(name, "Function", function.schema(), &example)?;
            page.extend(signature(&format!("provider::{provider}::{name}"), function.as_ref()));
            pages.insert(format!("functions/{name}.md").into(), page);
        }
        Ok(pages.into_iter().map(|(path, paragraphs)| (path, paragraphs.join("\n\n") + "\n")).collect())
    }
}

fn introduction(name: &str, kind: &str, schema: &Schema, example: &Path) -> Result<Vec<String>, MissingExample> {
    // A JSON string is also a YAML one.
    let summary = serde_json::Value::from(schema.summary());
    Ok(vec![
        format!("---\npage_title: \"{name} ({kind})\"\ndescription: {summary}\n---"),
        "<!-- Generated from the schema and examples/. Edit those. -->".to_owned(),
        format!("# {name} ({kind})"),
        schema.description.to_owned(),
        "## Example".to_owned(),
        listing("terraform", example)?,
    ])
}

fn listing(language: &str, path: &Path) -> Result<String, MissingExample> {
    let text = fs::read_to_string(path).map_err(|source| MissingExample { path: path.to_owned(), source })?;
    Ok(format!("```{language}\n{}\n```", text.trim_end()))
}

fn signature(name: &str, function: &dyn AnyFunction) -> Vec<String> {
    let parameters = function.schema().ty.attributes();
    let names: Vec<_> = parameters.iter().map(|parameter| parameter.name).collect();
    let mut paragraphs = vec![
        "## Signature".to_owned(),
        format!("`{name}({})` returns {}.", names.join(", "), type_name(&function.output())),
    ];
    paragraphs.extend(sections(parameters, ""));
    paragraphs
}

/// The attributes of one object in the order of their declaration, then those of each object inside it.
fn sections(attributes: &[Attribute], parent: &str) -> Vec<String> {
    let (results, arguments): (Vec<_>, Vec<_>) = attributes.iter().partition(|it| it.presence == Presence::Computed);
    let groups = match parent {
        "" => vec![("## Arguments".to_owned(), arguments), ("## Read-only attributes".to_owned(), results)],
        _ => vec![(format!("### `{parent}`"), [arguments, results].concat())],
    };
    let mut paragraphs = Vec::new();
    for (heading, group) in groups.into_iter().filter(|(_, group)| !group.is_empty()) {
        let path =
            |it: &Attribute| if parent.is_empty() { it.name.to_owned() } else { format!("{parent}.{}", it.name) };
        paragraphs.push(heading);
        paragraphs.push(group.iter().map(|it| item(it, &path(it))).collect::<Vec<_>>().join("\n"));
        paragraphs.extend(group.iter().filter_map(|it| Some(sections(it.ty.nested()?, &path(it)))).flatten());
    }
    paragraphs
}

fn item(attribute: &Attribute, path: &str) -> String {
    let mut facts = vec![match attribute.ty.nested() {
        Some(_) => format!("[{}](#{})", type_name(&attribute.ty), path.replace('.', "")),
        None => type_name(&attribute.ty),
    }];
    facts.push(match &attribute.presence {
        Presence::Required => "required".to_owned(),
        Presence::Optional => "optional".to_owned(),
        Presence::Defaulted(default) => format!("default `{}`", literal(default)),
        Presence::OptionalComputed => "optional, computed if not set".to_owned(),
        Presence::Computed => "read-only".to_owned(),
    });
    let flags = [
        (attribute.sensitive, "sensitive"),
        (attribute.write_only, "write-only"),
        (attribute.replace, "**a change replaces the resource**"),
    ];
    facts.extend(flags.into_iter().filter(|(set, _)| *set).map(|(_, fact)| fact.to_owned()));

    let text = format!("- `{}` ({}) {}", attribute.name, facts.join(", "), attribute.description.replace('\n', "\n  "));
    text.lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
}

pub(super) fn type_name(ty: &Type) -> String {
    match ty {
        Type::Leaf(leaf) => leaf.primitive.name().to_owned(),
        Type::List(element) => format!("list of {}", type_name(element)),
        Type::Set(element) => format!("set of {}", type_name(element)),
        Type::Map(_, element) => format!("map of {}", type_name(element)),
        Type::Object(_) => "object".to_owned(),
    }
}

pub(super) fn literal(default: &Value) -> String {
    match default {
        Value::Bool(flag) => flag.to_string(),
        Value::Number(number) => number.to_string(),
        text => format!("{:?}", text.as_str().unwrap_or_default()),
    }
}
