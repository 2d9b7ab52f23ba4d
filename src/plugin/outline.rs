//! All of a schema that configurations and state depend on, as text that can be kept and compared.

use std::collections::BTreeMap;

use super::{
    Attribute, Catalog, Presence, Provider, Type,
    reference::{literal, type_name},
};

impl<P: Provider> Catalog<P> {
    /// The outline of the provider block and of each type, by a name such as `resource.slipway_addon`.
    ///
    /// Each line is `path | type | flags | presence`. Unlike the CLI's schema, it has defaults and what replaces.
    pub fn outline(&self) -> BTreeMap<String, String> {
        let mut outlines = BTreeMap::from([("provider".to_owned(), lines(&self.provider.ty, ""))]);
        for (name, resource) in &self.resources {
            outlines.insert(format!("resource.{name}"), lines(&resource.schema().ty, ""));
        }
        for (name, source) in &self.data_sources {
            outlines.insert(format!("data.{name}"), lines(&source.schema().ty, ""));
        }
        for (name, resource) in &self.ephemeral_resources {
            outlines.insert(format!("ephemeral.{name}"), lines(&resource.schema().ty, ""));
        }
        for (name, function) in &self.functions {
            let (parameters, output) = (&function.schema().ty, function.output());
            // Arguments go by position, so their order and number are part of the call's type.
            let names: Vec<_> = parameters.attributes().iter().map(|parameter| parameter.name).collect();
            let call = format!("() | ({}) to {} | - | computed\n", names.join(", "), type_name(&output));
            outlines.insert(format!("function.{name}"), call + &lines(&output, "().") + &lines(parameters, ""));
        }
        outlines
    }
}

fn lines(ty: &Type, prefix: &str) -> String {
    match ty {
        Type::Leaf(_) => String::new(),
        Type::List(element) | Type::Set(element) | Type::Map(_, element) => lines(element, prefix),
        Type::Object(attributes) => {
            let sorted: BTreeMap<_, _> = attributes.iter().map(|it| (format!("{prefix}{}", it.name), it)).collect();
            sorted.iter().map(|(path, it)| line(path, it) + &lines(&it.ty, &format!("{path}."))).collect()
        }
    }
}

fn line(path: &str, attribute: &Attribute) -> String {
    let Attribute { replace, stable, sensitive, write_only, .. } = *attribute;
    let flags = [(replace, "replace"), (stable, "stable"), (sensitive, "sensitive"), (write_only, "write-only")];
    let flags: Vec<_> = flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag)).collect();
    let flags = if flags.is_empty() { "-".to_owned() } else { flags.join(" ") };
    let presence = match &attribute.presence {
        Presence::Required => "required".to_owned(),
        Presence::Optional => "optional".to_owned(),
        Presence::Defaulted(default) => format!("default {}", literal(default)),
        Presence::OptionalComputed => "optional computed".to_owned(),
        Presence::Computed => "computed".to_owned(),
    };
    format!("{path} | {} | {flags} | {presence}\n", type_name(&attribute.ty))
}
