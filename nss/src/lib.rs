//! Keeps a statically linked glibc from loading the machine's name service modules.
//!
//! Even a static glibc loads what `/etc/nsswitch.conf` names, and systemd's modules then crash the process: `systemd`
//! for a user who is not in `/etc/passwd`, and `myhostname` for the machine's own name.

#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::ffi::{c_char, c_int};

unsafe extern "C" {
    fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
}

/// Looks up hosts in `/etc/hosts` and DNS only, and users in `/etc/passwd` only. Those are part of glibc since 2.34.
///
/// Call it before any thread starts.
pub fn use_built_in_services() {
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        // SAFETY: the signature is that of <nss.h>, and both strings are terminated and never freed.
        // It fails only for a database that does not exist, or without memory.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}
