//! The service's many states of a cluster, by what can be done in them.

/// How far a cluster has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The installation has not begun, so settings and hosts can change.
    Open,
    /// The installation is under way.
    Installing,
    /// It succeeded, which says nothing of the cluster's health today.
    Installed,
    /// It failed, or was cancelled.
    Failed,
}

impl Stage {
    /// The stage that a `status` belongs to. One that is new to us counts as under way, in which nothing is touched.
    pub fn of(status: &str) -> Self {
        match status {
            "pending-for-input" | "insufficient" | "ready" => Self::Open,
            "installed" | "adding-hosts" => Self::Installed,
            "error" | "cancelled" => Self::Failed,
            _ => Self::Installing,
        }
    }
}
