//! The attributes of `slipway_addon`, and what they mean to the engine.

use serde_json::json;

use super::scalars::*;
use crate::{
    addon::{self, ChartSource, Check, Selector, Source, Test, Which},
    clients::downloads::Digest,
    plugin::{Attr, Attributes},
    resources::{connection::Connection, timeouts::Timeouts},
    types::{DnsLabel, FilePath},
};

/// Installs manifests, a Helm chart or both in any cluster, and keeps them as they were installed.
///
/// The cluster need not exist when the plan is made. A change is applied in place, restarts only the pods whose
/// template it changes, and deletes the objects that it drops. See [CNIs and add-ons](../guides/cni-and-addons.md).
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Model {
    /// The cluster, if not the provider's. Pass on that of a `slipway_cni_plugin`, so that the network comes first and
    /// goes last.
    #[attribute(optional)]
    pub kubernetes: Attr<Connection>,
    /// Its name, which is unique in the cluster, and is the name of the chart's release.
    #[attribute(required, replace)]
    pub name: Attr<DnsLabel>,
    /// The namespace of the release, and of objects that name none. It is made if it is missing.
    #[attribute(default = "default", replace)]
    pub namespace: Attr<DnsLabel>,
    /// Manifests in YAML or JSON, in any order. Each source may have up to 32 MiB.
    #[attribute(optional)]
    pub manifests: Attr<Vec<Manifest>>,
    /// Changes to the objects of `manifests`, made in this order before they are applied.
    #[attribute(optional)]
    pub patches: Attr<Vec<Patch>>,
    /// A chart, installed as a real Helm release. Namespaces, definitions, accounts and settings in `manifests` come
    /// before it, and workloads and custom resources after it.
    #[attribute(optional)]
    pub chart: Attr<Chart>,
    /// More manifests, such as Secrets, that reach neither the plan nor the state.
    #[attribute(optional, sensitive, write_only)]
    pub manifests_wo: Attr<Manifests>,
    /// More values for the chart, merged over `chart.values`, that reach neither the plan nor the state.
    #[attribute(optional, sensitive, write_only)]
    pub values_wo: Attr<Values>,
    /// Change it to apply new contents of `manifests_wo` or `values_wo`, which a plan cannot see.
    #[attribute(optional)]
    pub wo_version: Attr<String>,
    /// Whether apply waits until every Deployment, DaemonSet, StatefulSet, Job, Pod and APIService has rolled out, and
    /// for `wait_for`.
    #[attribute(default = true)]
    pub wait: Attr<bool>,
    /// What else has to hold before the add-on counts as ready.
    #[attribute(optional)]
    pub wait_for: Attr<Vec<WaitFor>>,
    /// Objects whose fields others may change, such as a Deployment under an autoscaler. Their deletion still shows.
    #[attribute(optional)]
    pub ignore_edits: Attr<Vec<Objects>>,
    /// Whether to take over objects and a release that exist already. They are then deleted with the add-on. Without
    /// it they are an error.
    #[attribute(default = false)]
    pub adopt: Attr<bool>,
    /// How long each operation may take.
    #[attribute(optional)]
    pub timeouts: Attr<Timeouts>,

    /// The id in its owner mark.
    #[attribute(computed, stable)]
    pub id: Attr<String>,
    /// The UID of the cluster's `kube-system`.
    #[attribute(computed, stable)]
    pub cluster_uid: Attr<String>,
    /// How many objects it has.
    #[attribute(computed)]
    pub object_count: Attr<usize>,
    /// The objects that were deleted or edited, and whatever else the next apply will put right.
    #[attribute(computed)]
    pub drift: Attr<Vec<String>>,
}

/// One source of manifests. Set one of `url`, `path` and `content`.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Manifest {
    /// Where to download them. It is fetched once, so it should name a version.
    #[attribute(optional)]
    pub url: Attr<Link>,
    /// A file on this machine. Its contents stay out of the state, and a change to them shows as drift.
    #[attribute(optional)]
    pub path: Attr<FilePath>,
    /// The manifests themselves.
    #[attribute(optional)]
    pub content: Attr<Manifests>,
    /// The checksum of `url` or `path`, as `sha256:HEX` or `sha512:HEX`.
    #[attribute(optional)]
    pub checksum: Attr<Digest>,
}

/// A chart. Set `repository`, `name` and `version`; or `url`; or `path`.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Chart {
    /// A repository's URL, or `oci://` and the path above the chart in a registry.
    #[attribute(optional)]
    pub repository: Attr<Link>,
    /// The chart's name in the repository.
    #[attribute(optional)]
    pub name: Attr<ChartName>,
    /// Its exact version.
    #[attribute(optional)]
    pub version: Attr<ChartVersion>,
    /// The URL of its archive.
    #[attribute(optional)]
    pub url: Attr<Link>,
    /// Its archive or directory on this machine. A change to its contents shows as drift.
    #[attribute(optional)]
    pub path: Attr<FilePath>,
    /// The checksum of its archive. The default is the one in the repository's index.
    #[attribute(optional)]
    pub checksum: Attr<Digest>,
    /// Its values, as YAML or JSON.
    #[attribute(optional)]
    pub values: Attr<Values>,
}

/// A change to the objects of one kind. It is an error if there is none.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Patch {
    /// Their kind.
    #[attribute(required)]
    pub kind: Attr<TypeName>,
    /// Their name. The default is any.
    #[attribute(optional)]
    pub name: Attr<ObjectName>,
    /// The namespace that their manifest names. The default is any.
    #[attribute(optional)]
    pub namespace: Attr<DnsLabel>,
    /// A YAML mapping to merge, in which `null` removes a field and lists of named items merge by name; or a list of
    /// JSON patch operations.
    #[attribute(required)]
    pub patch: Attr<PatchText>,
}

/// Some objects of one kind.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Objects {
    /// Their kind.
    #[attribute(required)]
    pub kind: Attr<TypeName>,
    /// Their name. The default is any.
    #[attribute(optional)]
    pub name: Attr<ObjectName>,
    /// Their namespace. The default is any.
    #[attribute(optional)]
    pub namespace: Attr<DnsLabel>,
}

/// An object to wait for, which need not be the add-on's own. With neither `condition` nor `field`, a workload has to
/// roll out, and any other object has to be `Ready`.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct WaitFor {
    /// Its API version.
    #[attribute(required)]
    pub api_version: Attr<ApiVersion>,
    /// Its kind.
    #[attribute(required)]
    pub kind: Attr<TypeName>,
    /// Its name.
    #[attribute(required)]
    pub name: Attr<ObjectName>,
    /// Its namespace. The default is the add-on's.
    #[attribute(optional)]
    pub namespace: Attr<DnsLabel>,
    /// The type of a condition that it must have for its current generation.
    #[attribute(optional)]
    pub condition: Attr<TypeName>,
    /// A field that it must have, such as `status.phase`, or a JSON pointer to one.
    #[attribute(optional)]
    pub field: Attr<Field>,
    /// The status of the condition, by default `True`; or the value of the field, by default any that is not empty.
    #[attribute(optional)]
    pub value: Attr<String>,
}

impl Model {
    /// The arguments that say what is to be in the cluster.
    pub fn contents(&self) -> Self {
        let Self { manifests, patches, chart, wo_version, wait, wait_for, ignore_edits, .. } = self.clone();
        Self { manifests, patches, chart, wo_version, wait, wait_for, ignore_edits, ..Self::default() }
    }

    pub fn sources(&self) -> Vec<Source> {
        let source = |(index, manifest): (usize, &Manifest)| match (manifest.url.cloned(), manifest.path.known()) {
            (Some(url), _) => Source::Url(url.0, manifest.checksum.cloned()),
            (_, Some(path)) => Source::File(path.expanded(), manifest.checksum.cloned()),
            _ => Source::Text {
                name: format!("manifests[{index}].content"),
                text: manifest.content.spelled().unwrap_or_default(),
            },
        };
        let hidden = self.manifests_wo.spelled().map(|text| Source::Text { name: "manifests_wo".into(), text });
        self.manifests.each().iter().enumerate().map(source).chain(hidden).collect()
    }

    /// All but the objects, which have to be loaded.
    pub fn addon(&self) -> addon::Addon {
        addon::Addon {
            chart: self.chart.known().and_then(|chart| self.release(chart)),
            wait: self.wait == Attr::Known(true),
            checks: self.wait_for.each().iter().map(WaitFor::check).collect(),
            adopt: self.adopt == Attr::Known(true),
            unwatched: self.ignore_edits.each().iter().map(|it| selector(&it.kind, &it.name, &it.namespace)).collect(),
            ..addon::Addon::in_namespace(self.namespace.spelled().unwrap_or_default())
        }
    }

    fn release(&self, chart: &Chart) -> Option<addon::Chart> {
        let source = match (chart.repository.cloned(), chart.url.cloned()) {
            (Some(Link(url)), _) => {
                ChartSource::Repository { url, name: chart.name.spelled()?, version: chart.version.spelled()? }
            }
            (_, Some(Link(url))) => ChartSource::Url(url),
            _ => ChartSource::Path(chart.path.known()?.expanded()),
        };
        let mut values = json!({});
        [&chart.values, &self.values_wo]
            .iter()
            .filter_map(|it| it.known())
            .for_each(|own| addon::overlay(&mut values, &own.0));
        Some(addon::Chart { release: self.name.spelled()?, source, checksum: chart.checksum.cloned(), values })
    }
}

impl Patch {
    pub fn parsed(&self) -> addon::Patch {
        let change = self.patch.cloned().map_or(json!({}), |patch| patch.0);
        addon::Patch { target: selector(&self.kind, &self.name, &self.namespace), change }
    }
}

impl WaitFor {
    fn check(&self) -> Check {
        let test = match (self.condition.spelled(), self.field.known()) {
            (Some(condition), _) => Test::Condition(condition, self.value.cloned().unwrap_or("True".into())),
            (_, Some(field)) => Test::Field(field.pointer(), self.value.cloned()),
            _ => Test::Ready,
        };
        let Selector { kind, name, namespace } = selector(&self.kind, &self.name, &self.namespace);
        let (api_version, which) =
            (self.api_version.spelled().unwrap_or_default(), Which::Named(name.unwrap_or_default()));
        Check { api_version, kind, namespace, which, test }
    }
}

fn selector(kind: &Attr<TypeName>, name: &Attr<ObjectName>, namespace: &Attr<DnsLabel>) -> Selector {
    Selector { kind: kind.spelled().unwrap_or_default(), name: name.spelled(), namespace: namespace.spelled() }
}
