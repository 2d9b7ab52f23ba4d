//! The connections to the hypervisor, opened on first use and again when they are lost.

use std::{
    error::Error,
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
};

use slipway_libvirt_wire::{Failure, Fault};
use virt::{connect::Connect, error::ErrorNumber, event};

use crate::Result;

const KEEPALIVE_SECONDS: i32 = 5;
const KEEPALIVE_MISSES: u32 = 12;

pub struct Connections {
    uri: String,
    shared: Mutex<Option<Connect>>,
    /// Those that were opened for a stream, and carry none now.
    spare: Mutex<Vec<Connect>>,
}

impl Connections {
    pub fn new(uri: &str) -> Result<Self> {
        virt::error::clear_error_callback();
        // Keepalives, and noticing that an idle connection was closed, need an event loop.
        event::event_register_default_impl()?;
        thread::spawn(|| while event::event_run_default_impl().is_ok() {});
        Ok(Self { uri: uri.to_owned(), shared: Mutex::default(), spare: Mutex::default() })
    }

    /// Runs `work` on the connection that calls share.
    pub fn shared<T>(&self, work: impl FnOnce(&Connect) -> Result<T>) -> Result<T, Failure> {
        let libvirt = {
            let mut shared = lock(&self.shared);
            let libvirt = self.revive(shared.take())?;
            shared.insert(libvirt).clone()
        };
        attempt(&libvirt, work)
    }

    /// Runs `work` on a connection that nothing else uses meanwhile, as a stream needs.
    ///
    /// If another call's reply is queued just as a stream finishes, libvirtd 9.0 drops that reply and confirms the
    /// stream twice. The client library then hangs up on every call.
    pub fn alone<T>(&self, work: impl FnOnce(&Connect) -> Result<T>) -> Result<T, Failure> {
        let spare = lock(&self.spare).pop();
        let libvirt = self.revive(spare)?;
        let outcome = attempt(&libvirt, work);
        lock(&self.spare).push(libvirt);
        outcome
    }

    /// The `known` connection if it still works, or else a new one.
    fn revive(&self, known: Option<Connect>) -> Result<Connect, Failure> {
        if let Some(libvirt) = known.filter(is_alive) {
            return Ok(libvirt);
        }
        let libvirt = Connect::open(Some(&self.uri)).map_err(|error| failure(Fault::Unreachable, &error))?;
        // Drivers that run inside this process have no keepalive, and need none.
        let _ = libvirt.set_keep_alive(KEEPALIVE_SECONDS, KEEPALIVE_MISSES);
        Ok(libvirt)
    }
}

/// Turns the error that says an object does not exist into `None`.
pub fn found<T>(result: Result<T, impl Into<Box<dyn Error>>>) -> Result<Option<T>> {
    use ErrorNumber::{NoDomain, NoNetwork, NoStoragePool, NoStorageVolume};
    result.map(Some).map_err(Into::into).or_else(|error| {
        match error.downcast_ref::<virt::error::Error>().and_then(|error| error.code().known()) {
            Some(NoDomain | NoNetwork | NoStoragePool | NoStorageVolume) => Ok(None),
            _ => Err(error),
        }
    })
}

/// Runs `work`, and tells a refusal from a lost connection.
fn attempt<T>(libvirt: &Connect, work: impl FnOnce(&Connect) -> Result<T>) -> Result<T, Failure> {
    work(libvirt).map_err(|error| failure(if is_alive(libvirt) { Fault::Refused } else { Fault::Unreachable }, &*error))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn is_alive(libvirt: &Connect) -> bool {
    libvirt.is_alive().unwrap_or(false)
}

fn failure(fault: Fault, error: &(dyn Error + 'static)) -> Failure {
    let libvirts_words = error.downcast_ref::<virt::error::Error>().map(|error| error.message().trim().to_owned());
    Failure { fault, message: libvirts_words.unwrap_or_else(|| error.to_string()) }
}
