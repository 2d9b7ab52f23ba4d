//! The checks of `slipway_addon` that need no cluster.

use super::model::{Chart, Manifest, Model, WaitFor};
use crate::{
    addon::{self, manifest},
    plugin::{Attr, Diagnostic, Diagnostics, Path},
    resources::connection::Connection,
};

/// Helm keeps ten characters of a label for its own suffixes.
const LONGEST_RELEASE: usize = 53;

type Refuse<'a> = &'a mut dyn FnMut(Path, &str, &str);

pub(super) fn validate(config: &Model, diagnostics: &mut Diagnostics) {
    Connection::validate(&config.kubernetes, diagnostics);
    let refuse: Refuse<'_> =
        &mut |path, summary, detail| diagnostics.push(Diagnostic::error(summary).detail(detail).at(path));
    let has_manifests =
        config.manifests.is_unknown() || !config.manifests.each().is_empty() || !config.manifests_wo.is_null();
    if !has_manifests && config.chart.is_null() {
        refuse(Path::root("manifests"), "The add-on has nothing to install", "Set manifests, chart or both.");
    }
    if !has_manifests && !config.patches.each().is_empty() {
        refuse(Path::root("patches"), "There are no manifests to patch", "A chart is changed through its values.");
    }
    for (index, manifest) in config.manifests.each().iter().enumerate() {
        source(manifest, &Path::root("manifests").index(index), refuse);
    }
    if let Some(Err(problem)) = config.manifests_wo.known().map(|text| manifest::objects(&text.0)) {
        refuse(Path::root("manifests_wo"), "The manifests in manifests_wo cannot be used", &problem);
    }
    if let Some(own) = config.chart.known() {
        chart(own, &Path::root("chart"), refuse);
        if config.name.known().is_some_and(|name| name.as_str().len() > LONGEST_RELEASE) {
            refuse(Path::root("name"), "The name is too long for a Helm release", "It may have 53 characters.");
        }
    }
    if config.chart.is_null() && config.values_wo.is_known() {
        refuse(Path::root("values_wo"), "There is no chart for these values", "Set chart, or leave them out.");
    }
    for (index, wanted) in config.wait_for.each().iter().enumerate() {
        condition(wanted, Path::root("wait_for").index(index), refuse);
    }
    if config.wait == Attr::Known(false) && !config.wait_for.each().is_empty() {
        let warning = Diagnostic::warning("wait_for has no effect while wait is false");
        diagnostics.push(warning.at(Path::root("wait_for")));
    }
}

/// Whether exactly one of some attributes may turn out to be set, given which are set and which are null.
fn is_one_of(states: [Attr<()>; 3]) -> bool {
    states.iter().filter(|state| state.is_known()).count() <= 1 && !states.iter().all(Attr::is_null)
}

fn state<T>(attribute: &Attr<T>) -> Attr<()> {
    attribute.as_ref().map(drop)
}

fn source(source: &Manifest, path: &Path, refuse: Refuse<'_>) {
    if !is_one_of([state(&source.url), state(&source.path), state(&source.content)]) {
        refuse(path.clone(), "Set exactly one of url, path and content", "Give each source an element of its own.");
    }
    if source.url.known().is_some_and(|url| url.0.scheme() == "oci") {
        refuse(path.attribute("url"), "Manifests cannot come from a registry", "Use an https, http or file URL.");
    }
    if source.content.is_known() && source.checksum.is_known() {
        refuse(path.attribute("checksum"), "A checksum is for a url or a path", "Leave it out.");
    }
    if let Some(Err(problem)) = source.content.known().map(|text| manifest::objects(&text.0)) {
        refuse(path.attribute("content"), &format!("The manifests in {path}.content cannot be used"), &problem);
    }
    // A file that is missing may be written by this very apply.
    if let Some(file) = source.path.known().filter(|file| file.expanded().exists())
        && let Err(problem) = addon::read(&file.expanded()).and_then(|text| manifest::objects(&text))
    {
        refuse(path.attribute("path"), &format!("The manifests in {file} cannot be used"), &problem);
    }
}

fn chart(chart: &Chart, path: &Path, refuse: Refuse<'_>) {
    if !is_one_of([state(&chart.repository), state(&chart.url), state(&chart.path)]) {
        refuse(path.clone(), "Set exactly one of repository, url and path", "It says where the chart is.");
    }
    for (name, state) in [("name", state(&chart.name)), ("version", state(&chart.version))] {
        if chart.repository.is_known() && state.is_null() {
            refuse(path.attribute(name), &format!("A chart in a repository needs a {name}"), "Set name and version.");
        } else if chart.repository.is_null() && state.is_known() {
            refuse(path.attribute(name), &format!("Only a chart in a repository takes a {name}"), "Leave it out.");
        }
    }
    if chart.url.known().is_some_and(|url| url.0.scheme() == "oci") {
        refuse(path.attribute("url"), "A registry is a repository", "Set repository, name and version instead.");
    }
    let is_pulled = chart.repository.known().is_some_and(|url| url.0.scheme() == "oci");
    if chart.checksum.is_known() && (is_pulled || chart.path.known().is_some_and(|path| path.expanded().is_dir())) {
        refuse(path.attribute("checksum"), "A checksum is for an archive", "A registry or a directory has none.");
    }
}

fn condition(wanted: &WaitFor, path: Path, refuse: Refuse<'_>) {
    if wanted.condition.is_known() && wanted.field.is_known() {
        refuse(path, "Set only one of condition and field", "Give each an element of its own.");
    } else if wanted.condition.is_null() && wanted.field.is_null() && wanted.value.is_known() {
        refuse(path.attribute("value"), "A value needs a condition or a field", "Set one of them.");
    }
}
