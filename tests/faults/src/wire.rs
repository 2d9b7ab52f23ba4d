//! The connections between the provider and its backends, which can be held at any reply, or cut.
//!
//! They are relayed as bytes, so HTTPS, SSH and libvirt's protocol are treated alike. A reply is one read from a backend.

use std::{
    collections::BTreeMap,
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    os::{fd::OwnedFd, unix::net::UnixListener},
    path::{Path, PathBuf},
    sync::{Arc, Condvar, Mutex, MutexGuard},
    thread,
    time::Instant,
};

use anyhow::{Context, Result};

#[derive(Default)]
struct Flow {
    /// How many more replies may pass, if there is a limit.
    allowance: Option<usize>,
    held: usize,
    passed: Vec<Instant>,
    is_cut: bool,
    connections: usize,
    open: BTreeMap<usize, [Arc<TcpStream>; 2]>,
}

/// All the connections of one workspace.
#[derive(Clone, Default)]
pub struct Wire(Arc<(Mutex<Flow>, Condvar)>);

impl Wire {
    /// Relays to a server on loopback. Gives its URL with the relay's port.
    pub fn before(&self, url: &str) -> Result<String> {
        let (scheme, address) = url.split_once("://").context("the URL has no scheme")?;
        let (listener, address) = (TcpListener::bind("127.0.0.1:0")?, address.to_owned());
        let relayed = format!("{scheme}://{}", listener.local_addr()?);
        self.serve(listener, move || Ok(TcpStream::connect(&address)?));
        Ok(relayed)
    }

    /// Relays from a listener to whatever `dial` connects to.
    pub fn serve(&self, listener: TcpListener, dial: impl Fn() -> Result<TcpStream> + Send + 'static) {
        self.relay(move || Ok(listener.accept()?.0), dial);
    }

    /// Relays from a new Unix socket to another.
    pub fn between_sockets(&self, new: &Path, backend: PathBuf) -> Result<()> {
        // Reading, writing and shutting down are the same calls on either kind of socket.
        let stream = |socket| TcpStream::from(OwnedFd::from(socket));
        let listener = UnixListener::bind(new)?;
        self.relay(
            move || Ok(stream(listener.accept()?.0)),
            move || Ok(stream(std::os::unix::net::UnixStream::connect(&backend)?)),
        );
        Ok(())
    }

    /// Lets this many more replies pass and holds the rest, or lets all pass.
    pub fn allow(&self, replies: Option<usize>) {
        self.flow().allowance = replies;
        self.0.1.notify_all();
    }

    /// Whether all that were allowed have passed.
    pub fn is_spent(&self) -> bool {
        self.flow().allowance == Some(0)
    }

    /// Whether a backend has answered, and the provider is kept from hearing it.
    pub fn is_holding(&self) -> bool {
        let flow = self.flow();
        flow.allowance == Some(0) && flow.held > 0
    }

    /// When each reply passed, since this was last asked.
    pub fn take_replies(&self) -> Vec<Instant> {
        std::mem::take(&mut self.flow().passed)
    }

    /// Closes every connection with what it holds, and each new one until [`mend`](Self::mend).
    pub fn cut(&self) {
        let mut flow = self.flow();
        flow.is_cut = true;
        flow.open.values().for_each(close);
    }

    /// Lets everything pass again.
    pub fn mend(&self) {
        self.flow().is_cut = false;
        self.allow(None);
    }

    fn flow(&self) -> MutexGuard<'_, Flow> {
        self.0.0.lock().unwrap()
    }

    fn relay(
        &self,
        accept: impl Fn() -> Result<TcpStream> + Send + 'static,
        dial: impl Fn() -> Result<TcpStream> + Send + 'static,
    ) {
        let wire = self.clone();
        thread::spawn(move || {
            while let Ok(client) = accept() {
                if let Ok(backend) = dial() {
                    wire.join([client, backend].map(Arc::new));
                }
            }
        });
    }

    fn join(&self, ends: [Arc<TcpStream>; 2]) {
        let mut flow = self.flow();
        if flow.is_cut {
            return;
        }
        flow.connections += 1;
        let (number, wire, [client, backend]) = (flow.connections, self.clone(), ends.clone());
        // A Unix socket has no such delay, and says so with an error.
        ends.iter().for_each(|end| drop(end.set_nodelay(true)));
        flow.open.insert(number, ends.clone());
        thread::spawn(move || {
            drop(io::copy(&mut &*client, &mut &*backend));
            close(&[client, backend]);
        });
        thread::spawn(move || {
            drop(wire.pass_replies(&ends));
            close(&ends);
            wire.flow().open.remove(&number);
        });
    }

    fn pass_replies(&self, [client, backend]: &[Arc<TcpStream>; 2]) -> io::Result<()> {
        let mut reply = vec![0; 1 << 18];
        while let length @ 1.. = (&**backend).read(&mut reply)? {
            let mut flow = self.flow();
            flow.held += 1;
            flow = self.0.1.wait_while(flow, |flow| flow.allowance == Some(0)).unwrap();
            flow.held -= 1;
            flow.allowance = flow.allowance.map(|left| left - 1);
            flow.passed.push(Instant::now());
            drop(flow);
            (&**client).write_all(&reply[..length])?;
        }
        Ok(())
    }
}

fn close(ends: &[Arc<TcpStream>; 2]) {
    ends.iter().for_each(|end| drop(end.shutdown(Shutdown::Both)));
}
