//! Serves one client over standard input and output.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use rmcp::service::{RxJsonRpcMessage, ServerInitializeError, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{RoleServer, ServiceExt};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream, Stdout};
use tokio::sync::watch;

use super::batches::{self, OpenBatches};
use super::{MAX_MESSAGE_BYTES, Server};
use crate::log::OrLog;
use crate::tasks::lock;

/// How long calls under way get to answer once stdin has closed. rmcp would wait longer, but a host
/// that has gone expects cargo to go too.
const GRACE_PERIOD: Duration = Duration::from_secs(1);
const MAX_UNSENT_MESSAGES: usize = 64;
const PIPE_BYTES: usize = 64 << 10;

pub(super) async fn serve(server: Arc<Server>) -> Result<()> {
    let (to_server, input) = tokio::io::duplex(PIPE_BYTES);
    let (output, from_server) = tokio::io::duplex(PIPE_BYTES);
    let transport = Backpressure {
        inner: AsyncRwTransport::new_server(input, output).with_max_line_length(MAX_MESSAGE_BYTES),
        unsent: watch::Sender::new(0),
    };
    let relay = Relay {
        batches: Mutex::default(),
        stdout: tokio::io::stdout().into(),
    };
    let serving = async {
        match server.serve(transport).await {
            Ok(service) => service.waiting().await.map(drop).map_err(Into::into),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    };
    let abandoned = async {
        relay
            .read_client(to_server)
            .await
            .or_log("read from the client");
        tokio::time::sleep(GRACE_PERIOD).await;
    };
    tokio::select! {
        (result, _) = async { tokio::join!(serving, relay.write_client(from_server)) } => result,
        () = abandoned => Ok(()),
    }
}

/// Carries lines between the client and rmcp, and handles batches on the way.
struct Relay {
    batches: Mutex<OpenBatches>,
    stdout: tokio::sync::Mutex<Stdout>,
}

impl Relay {
    /// Passes standard input on until it ends. A line that is too long goes in parts, to be refused.
    async fn read_client(&self, mut server: DuplexStream) -> io::Result<()> {
        let mut stdin = BufReader::new(tokio::io::stdin());
        let mut starts_line = true;
        loop {
            let mut line = Vec::new();
            let mut limited = (&mut stdin).take(MAX_MESSAGE_BYTES as u64);
            if limited.read_until(b'\n', &mut line).await? == 0 {
                return Ok(());
            }
            if starts_line && let Some(messages) = batches::split(&line) {
                lock(&self.batches).open(&messages);
                for message in messages {
                    self.heed_cancellation(&message).await?;
                    server.write_all(format!("{message}\n").as_bytes()).await?;
                }
            } else {
                if let Some(message) = self.parse_if_needed(&line) {
                    self.heed_cancellation(&message).await?;
                }
                server.write_all(&line).await?;
            }
            starts_line = line.ends_with(b"\n");
        }
    }

    /// Passes rmcp's messages on until it has ended.
    async fn write_client(&self, server: DuplexStream) -> io::Result<()> {
        let mut lines = BufReader::new(server).lines();
        while let Some(line) = lines.next_line().await? {
            let due = match self.parse_if_needed(line.as_bytes()) {
                Some(message) => lock(&self.batches).pass(message).map(|it| it.to_string()),
                None => Some(line),
            };
            if let Some(line) = due {
                self.print(line).await?;
            }
        }
        Ok(())
    }

    /// Single messages matter only while a batch is open.
    fn parse_if_needed(&self, line: &[u8]) -> Option<Value> {
        if lock(&self.batches).is_empty() {
            return None;
        }
        serde_json::from_slice(line).ok()
    }

    async fn heed_cancellation(&self, message: &Value) -> io::Result<()> {
        let responses = lock(&self.batches).heed_cancellation(message);
        match responses {
            Some(responses) => self.print(responses.to_string()).await,
            None => Ok(()),
        }
    }

    async fn print(&self, line: String) -> io::Result<()> {
        let mut stdout = self.stdout.lock().await;
        stdout.write_all((line + "\n").as_bytes()).await?;
        stdout.flush().await
    }
}

/// A transport that stops taking requests from a client that does not read the answers.
struct Backpressure<T> {
    inner: T,
    /// How many messages are waiting to be written.
    unsent: watch::Sender<usize>,
}

impl<T: Transport<RoleServer>> Transport<RoleServer> for Backpressure<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        self.unsent.send_modify(|count| *count += 1);
        let guard = UnsentGuard(self.unsent.clone());
        let sending = self.inner.send(message);
        async move {
            let _guard = guard;
            sending.await
        }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        let has_room = |count: &usize| *count < MAX_UNSENT_MESSAGES;
        self.unsent.subscribe().wait_for(has_room).await.ok()?;
        self.inner.receive().await
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.inner.close().await
    }
}

/// Takes a message off the count when its write ends or is dropped.
struct UnsentGuard(watch::Sender<usize>);

impl Drop for UnsentGuard {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}
