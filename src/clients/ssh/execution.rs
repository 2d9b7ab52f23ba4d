//! Feeds one running command its input and collects its output.

use std::{convert::Infallible, path::Path, sync::Arc};

use russh::{Channel, ChannelMsg, ChannelReadHalf, ChannelWriteHalf, Sig, client::Msg};
use tokio::{fs::File, io::AsyncReadExt, sync::OwnedSemaphorePermit};

use super::{
    Command, Error, Output,
    command::{Input, STARTED},
};

const CHUNK: usize = 1 << 20;

/// A channel for one command, closed when dropped.
pub(super) struct Execution {
    reader: ChannelReadHalf,
    writer: Arc<ChannelWriteHalf<Msg>>,
    seat: Option<OwnedSemaphorePermit>,
}

pub(super) enum Ending {
    Finished(Output),
    /// The login shell or sudo printed this instead of starting the script.
    NeverStarted(String),
    Lost,
}

impl Execution {
    pub fn new(channel: Channel<Msg>) -> Self {
        let (reader, writer) = channel.split();
        Self { reader, writer: Arc::new(writer), seat: None }
    }

    pub fn holding(mut self, seat: OwnedSemaphorePermit) -> Self {
        self.seat = Some(seat);
        self
    }

    pub async fn run(mut self, line: String, command: Command<'_>) -> Result<Ending, Error> {
        // A local file is opened first, so that a wrong path is found before the script has done anything.
        let source = Source::open(command.input).await?;
        if self.writer.exec(true, line).await.is_err() {
            return Ok(Ending::Lost);
        }
        // A script may print before it reads, and may end without reading at all.
        tokio::select! {
            Err(error) = source.feed(&self.writer) => Err(error),
            ending = collect(&mut self.reader) => ending,
        }
    }
}

impl Drop for Execution {
    fn drop(&mut self) {
        let (writer, seat) = (self.writer.clone(), self.seat.take());
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move { (writer.close().await, seat) });
        }
    }
}

enum Source<'a> {
    Bytes(Vec<u8>),
    File(&'a Path, File),
}

impl<'a> Source<'a> {
    async fn open(input: Input<'a>) -> Result<Self, Error> {
        Ok(match input {
            Input::Bytes(bytes) => Self::Bytes(bytes),
            Input::File(path) => Self::File(path, File::open(path).await.map_err(Error::file(path))?),
        })
    }

    /// Returns only if the file fails. How the channel failed is for the reading side to tell.
    async fn feed(self, writer: &ChannelWriteHalf<Msg>) -> Result<Infallible, Error> {
        let sent = match self {
            Self::Bytes(bytes) => writer.data_bytes(bytes).await,
            Self::File(path, mut file) => loop {
                let mut chunk = Vec::with_capacity(CHUNK);
                if file.read_buf(&mut chunk).await.map_err(Error::file(path))? == 0 {
                    break Ok(());
                }
                if let Err(error) = writer.data_bytes(chunk).await {
                    break Err(error);
                }
            },
        };
        if sent.is_ok() {
            writer.eof().await.ok();
        }
        std::future::pending().await
    }
}

async fn collect(reader: &mut ChannelReadHalf) -> Result<Ending, Error> {
    let (mut stdout, mut stderr, mut status) = (Printed::default(), Printed::default(), None);
    loop {
        match reader.wait().await {
            Some(ChannelMsg::Data { data }) => stdout.push(&data),
            Some(ChannelMsg::ExtendedData { data, .. }) => stderr.push(&data),
            Some(ChannelMsg::ExitStatus { exit_status }) => status = Some(exit_status),
            Some(ChannelMsg::ExitSignal { signal_name, .. }) => status = Some(128 + number(&signal_name)),
            Some(ChannelMsg::Failure) => return Ok(Ending::NeverStarted("sshd refused to run a command.".into())),
            Some(ChannelMsg::Close) => break,
            Some(_) => {}
            // The status may precede the last output, so only a proper close shows that nothing is missing.
            None => return Ok(Ending::Lost),
        }
    }

    let Some(status) = status else { return Ok(Ending::Lost) };
    if !stdout.has_started {
        let seen = format!("{}{}It ended with status {status}.", stdout.text(), stderr.text());
        return Ok(Ending::NeverStarted(seen));
    }
    Ok(Ending::Finished(Output { status, stderr: stderr.text(), stdout: stdout.bytes }))
}

/// One stream of a command, from which all is dropped that came before the script started.
#[derive(Default)]
struct Printed {
    bytes: Vec<u8>,
    has_started: bool,
}

impl Printed {
    fn push(&mut self, data: &[u8]) {
        self.bytes.extend_from_slice(data);
        if !self.has_started
            && let Some(at) = self.bytes.windows(STARTED.len()).position(|window| window == STARTED.as_bytes())
        {
            self.bytes.drain(..at + STARTED.len());
            self.has_started = true;
        }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }
}

/// The number of a signal on Linux, or zero for one that SSH has no name for.
fn number(signal: &Sig) -> u32 {
    match signal {
        Sig::HUP => 1,
        Sig::INT => 2,
        Sig::QUIT => 3,
        Sig::ILL => 4,
        Sig::ABRT => 6,
        Sig::FPE => 8,
        Sig::KILL => 9,
        Sig::USR1 => 10,
        Sig::SEGV => 11,
        Sig::PIPE => 13,
        Sig::ALRM => 14,
        Sig::TERM => 15,
        Sig::Custom(_) => 0,
    }
}
