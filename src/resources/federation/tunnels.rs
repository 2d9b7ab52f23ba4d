//! The SSH tunnels that lead to a federation's clusters, and how the registry keeps them.

use serde_json::{Value, json};

use crate::{
    plugin::Attr,
    resources::{
        Slipway,
        connection::{Connection, Tunnel},
    },
};

/// The tunnel of a resource's `kubernetes` argument, or of the provider's if it has none.
pub fn tunnel_of(kubernetes: &Attr<Connection>, provider: &Slipway) -> Attr<Tunnel> {
    let chosen = if kubernetes.is_null() { &provider.kubernetes } else { kubernetes };
    chosen.as_ref().and_then(|connection| connection.tunnel.clone())
}

/// A tunnel as the registry keeps it, which is without its key.
pub fn stored_tunnel(tunnel: &Tunnel) -> Value {
    let Tunnel { libvirt_uri, host, port, user, host_key, private_key: _ } = tunnel;
    json!({ "libvirt_uri": libvirt_uri.spelled(), "host": host.spelled(), "port": port.spelled(), "user": user.spelled(), "host_key": host_key.spelled() })
}

/// The reverse of [`stored_tunnel`].
pub fn restored_tunnel(stored: &Value) -> Tunnel {
    Tunnel {
        libvirt_uri: Attr::parse(stored["libvirt_uri"].as_str()),
        host: Attr::parse(stored["host"].as_str()),
        port: Attr::parse(stored["port"].as_str()),
        user: Attr::parse(stored["user"].as_str()),
        host_key: Attr::parse(stored["host_key"].as_str()),
        private_key: Attr::Null,
    }
}
