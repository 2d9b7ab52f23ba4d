//! The data source `slipway_openshift_versions`.

use super::{cluster::Architecture, reach::PATIENT};
use crate::{
    clients::assisted::Offer,
    openshift::Release,
    plugin::{Attr, Attributes, Context, DataSource, Diagnostic},
    resources::{Slipway, failure},
    types::Span,
};

/// The releases of OpenShift that the Assisted Installer offers.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Versions {
    /// Only those of this series, such as `"4.20"`.
    #[attribute(optional)]
    series: Attr<Release>,
    /// Only those for `x86_64`, `arm64`, `ppc64le` or `s390x`.
    #[attribute(default = "x86_64")]
    cpu_architecture: Attr<Architecture>,
    /// Whether previews count.
    #[attribute(default = false)]
    include_beta: Attr<bool>,
    /// How long to wait for the service.
    #[attribute(optional)]
    timeouts: Attr<Timeouts>,

    /// The releases, newest first.
    #[attribute(computed)]
    releases: Attr<Vec<Offered>>,
    /// The newest, or null if there is none. One for a single architecture comes before its `-multi` twin.
    #[attribute(computed)]
    latest: Attr<Release>,
}

/// A release.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
struct Offered {
    /// What the `version` of a cluster takes.
    #[attribute(computed)]
    version: Attr<Release>,
    /// `production`, `maintenance`, `end-of-life` or `beta`.
    #[attribute(computed)]
    support_level: Attr<String>,
    /// Whether the service suggests it.
    #[attribute(computed)]
    default: Attr<bool>,
}

/// Deadlines.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
struct Timeouts {
    /// For the service to answer.
    #[attribute(default = "2m")]
    read: Attr<Span>,
}

impl Versions {
    fn admits(&self, release: &Release, offer: &Offer) -> bool {
        let runs_here = |name: &String| self.cpu_architecture == Architecture::named(name).into();
        self.series.known().is_none_or(|series| series.covers(release))
            && offer.cpu_architectures.iter().any(runs_here)
            && (self.include_beta.or_default() || offer.support_level != "beta")
    }
}

impl DataSource for Versions {
    type Provider = Slipway;
    type Model = Self;

    const NAME: &'static str = "slipway_openshift_versions";

    async fn read(context: &Context<Slipway>, config: Self) -> Result<Self, Diagnostic> {
        let service = context.assisted(context.deadline(&config.timeouts, |timeouts| timeouts.read), PATIENT)?;
        let offers = service.releases().await.map_err(failure)?;
        // Older services key the list by series, and name the release only for display.
        let parsed = offers.into_iter().filter_map(|(key, offer)| {
            let release: Release =
                if key.matches('.').count() > 1 { &key } else { &offer.display_name }.parse().ok()?;
            config.admits(&release, &offer).then_some((release, offer))
        });
        let mut offers: Vec<_> = parsed.collect();
        offers.sort_by(|(one, _), (other, _)| other.cmp(one));
        let releases = offers.into_iter().map(|(release, offer)| Offered {
            version: release.into(),
            support_level: offer.support_level.into(),
            default: offer.default.into(),
        });
        let releases: Vec<_> = releases.collect();
        Ok(Self {
            latest: releases.first().map_or(Attr::Null, |it| it.version.clone()),
            releases: releases.into(),
            ..config
        })
    }
}
