//! The owner mark that everything Slipway makes carries.

use serde::{Deserialize, Serialize};

/// The drift of a resource whose apply failed or was killed.
pub const UNFINISHED_APPLY: &str = "the last apply did not finish";
/// The drift of an object whose creation failed or was killed.
pub const UNFINISHED_CREATION: &str = "its creation did not finish";

/// Says which resource made an object, and whether it finished.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// The random id of the resource.
    pub id: String,
    /// A digest of the configuration that the resource was created from.
    pub fingerprint: String,
    /// How far the creation got.
    pub phase: Phase,
}

/// How far a creation got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// It has not succeeded yet.
    Creating,
    /// It succeeded, so some state file holds the object.
    Complete,
}

impl Mark {
    /// The mark of a new resource.
    pub fn new(fingerprint: String) -> Self {
        Self { id: new_id(), fingerprint, phase: Phase::Creating }
    }

    /// The mark of a resource that is in the state under this id.
    pub fn resumed(id: String, fingerprint: String) -> Self {
        Self { id, fingerprint, phase: Phase::Complete }
    }

    /// The one or the other, by whether the state has an id.
    pub fn of(id: Option<String>, fingerprint: String) -> Self {
        match id {
            Some(id) => Self::resumed(id, fingerprint),
            None => Self::new(fingerprint),
        }
    }

    /// The same mark after a successful creation.
    pub fn completed(&self) -> Self {
        Self { phase: Phase::Complete, ..self.clone() }
    }

    /// Whether a creation with this `fingerprint` may take the object over from a run that was killed.
    pub fn is_unfinished(&self, fingerprint: &str) -> bool {
        self.phase == Phase::Creating && self.fingerprint == fingerprint
    }
}

/// The id of a new resource.
pub fn new_id() -> String {
    hex::encode(random::<16>())
}

/// Bytes from the system's secure generator.
pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system provides random bytes");
    bytes
}

/// The SHA-256 of `bytes`, as `sha256sum` prints it.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes.as_ref()))
}
