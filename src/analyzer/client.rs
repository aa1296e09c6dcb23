//! Finds and starts one rust-analyzer, follows its status, and pulls its diagnostics.
//!
//! Pulling ties each answer to one version of a text. All other messages are left to the caller.
//! They pass as raw JSON, since the types of lsp-types would lose the fields that it does not know.

use std::collections::{HashMap, VecDeque};
use std::env;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use lsp_types::Url;
use lsp_types::error_codes::{REQUEST_CANCELLED, SERVER_CANCELLED};
use lsp_types::notification::{Notification, PublishDiagnostics};
use lsp_types::request::{
    DocumentDiagnosticRequest, Initialize, Request, WorkspaceDiagnosticRefresh,
};
use serde_json::{Value, json};
use tokio::io::BufReader;
use tokio::process::ChildStderr;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::diagnostics::AnalyzedFile;
use super::frames::{self, Frame};
use super::positions::Encoding;
use crate::log::OrLog;
use crate::process::{self, LineReader, ProcessTree, Termination};
use crate::tasks::lock;
use crate::text::{LineTail, clip, printable};

const PROGRAM_VARIABLE: &str = "CARGO_DIAG_ANALYZER";
const VERSION_TIMEOUT: Duration = Duration::from_secs(10);
/// How long its pipes may stay open once it has exited: its own children can hold them.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(200);
const MAX_STDERR_BYTES: usize = 64 << 10;

/// The LSP client of one rust-analyzer. Dropping it ends that process and all that it started.
pub struct Client {
    connection: Connection,
    /// The capabilities with which it answered `initialize`.
    pub capabilities: Value,
    pub encoding: Encoding,
    /// Whether it has finished loading. Until then, it reports what it has not loaded as errors:
    /// <https://github.com/rust-lang/rust-analyzer/pull/22272>
    pub is_quiescent: bool,
    /// The files whose diagnostics are awaited, by request id.
    pulls: HashMap<String, AnalyzedFile>,
    /// What it sent before it had answered `initialize`.
    early_messages: VecDeque<Value>,
    last_id: u64,
}

pub enum AnalyzerEvent {
    Pulled(AnalyzedFile),
    /// Its state moved on during the pull of this file, which must be repeated.
    PullCancelled(PathBuf),
    /// The parameters of [`Client::STATUS_METHOD`].
    Status(Value),
    /// It asks for all diagnostics to be pulled again.
    Refresh,
    /// Any other request, notification or response.
    Message(Value),
}

impl Client {
    pub const STATUS_METHOD: &str = "experimental/serverStatus";

    /// Starts rust-analyzer in `dir`, and initializes it with `params`, which must be an object.
    pub async fn start(dir: &Path, mut params: Value, settings: Value) -> Result<Client> {
        let mut connection = Connection::start(&find_program(dir).await?, dir)?;
        // lsp-types misspells `workspace.diagnostics`, and rust-analyzer has read either spelling:
        // https://github.com/gluon-lang/lsp-types/pull/281
        let refresh = json!({"refreshSupport": true});
        let needed = json!({"capabilities": {
            "textDocument": {"diagnostic": {"dynamicRegistration": false}},
            "workspace": {"diagnostics": refresh, "diagnostic": refresh},
            "experimental": {"serverStatusNotification": true},
        }});
        merge_json(&mut params, &needed);
        params["initializationOptions"] = without_own_check(settings);
        connection.send(json!({"id": own_id(0), "method": Initialize::METHOD, "params": params}));

        let mut early_messages = VecDeque::new();
        let mut response = connection.receive().await?;
        while response.get("method").is_some() {
            early_messages.push_back(response);
            response = connection.receive().await?;
        }
        let capabilities = response["result"]["capabilities"].clone();
        ensure!(
            capabilities.is_object(),
            "rust-analyzer refused to start: {}",
            response["error"]["message"]
        );
        Ok(Client {
            connection,
            encoding: Encoding::from_json(&capabilities["positionEncoding"]).unwrap_or_default(),
            capabilities,
            is_quiescent: false,
            pulls: HashMap::new(),
            early_messages,
            last_id: 0,
        })
    }

    pub fn notify(&self, method: &str, params: &Value) {
        self.request(&Value::Null, method, params);
    }

    /// Sends a request. An `id` or `params` of null is left out.
    pub fn request(&self, id: &Value, method: &str, params: &Value) {
        let mut message = json!({"id": id, "method": method, "params": params});
        if let Some(fields) = message.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        self.connection.send(message);
    }

    /// Sends a request of our own, and returns its id.
    pub fn send_request(&mut self, method: &str, params: &Value) -> String {
        self.last_id += 1;
        let id = own_id(self.last_id);
        self.request(&json!(id), method, params);
        id
    }

    /// Whether a response is no answer, because its state moved on meanwhile.
    pub fn must_repeat(&self, response: &Value) -> bool {
        // The code between these two is "content modified".
        let code = response["error"]["code"].as_i64();
        matches!(code, Some(SERVER_CANCELLED..=REQUEST_CANCELLED)) || !self.is_quiescent
    }

    /// Sends a whole response to one of its requests.
    pub fn respond(&self, response: Value) {
        self.connection.send(response);
    }

    /// Answers `workspace/configuration`.
    pub fn respond_with_settings(&self, id: &Value, settings: Value) {
        self.respond(json!({"id": id, "result": [without_own_check(settings)]}));
    }

    /// Asks for the diagnostics of a file, which rust-analyzer must know with this `text`. An
    /// earlier pull of the file is forgotten.
    pub fn pull(&mut self, path: &Path, uri: &Url, text: &Arc<str>) {
        let params = json!({"textDocument": {"uri": uri}});
        let id = self.send_request(DocumentDiagnosticRequest::METHOD, &params);
        self.pulls.retain(|_, file| file.path != path);
        let file = AnalyzedFile {
            path: path.to_owned(),
            text: text.clone(),
            diagnostics: Vec::new(),
        };
        self.pulls.insert(id, file);
    }

    pub fn is_pulling(&self, path: &Path) -> bool {
        self.pulls.values().any(|file| file.path == path)
    }

    /// Waits for the next event, and fails once rust-analyzer has exited. Safe to cancel.
    pub async fn next_event(&mut self) -> Result<AnalyzerEvent> {
        loop {
            let message = match self.early_messages.pop_front() {
                Some(message) => message,
                None => self.connection.receive().await?,
            };
            return Ok(match message["method"].as_str() {
                Some(PublishDiagnostics::METHOD) => continue,
                Some(WorkspaceDiagnosticRefresh::METHOD) => {
                    self.respond(json!({"id": message["id"], "result": null}));
                    AnalyzerEvent::Refresh
                }
                Some(Self::STATUS_METHOD) => {
                    self.is_quiescent = message["params"]["quiescent"] == true;
                    AnalyzerEvent::Status(message["params"].clone())
                }
                Some(_) => AnalyzerEvent::Message(message),
                None => self.response_event(message),
            });
        }
    }

    fn response_event(&mut self, response: Value) -> AnalyzerEvent {
        let id = response["id"].as_str().unwrap_or_default();
        let Some(mut file) = self.pulls.remove(id) else {
            return AnalyzerEvent::Message(response);
        };
        if self.must_repeat(&response) {
            return AnalyzerEvent::PullCancelled(file.path);
        }
        file.read_response(&response, self.encoding);
        AnalyzerEvent::Pulled(file)
    }
}

/// The id of a request of our own. No editor's ids look like this, so those pass unchanged.
fn own_id(number: u64) -> String {
    format!("cargo-diag/{number}")
}

/// Turns off rust-analyzer's own `cargo check`. One answer without this starts that check again,
/// which doubles every diagnostic and may rewrite Cargo.lock.
fn without_own_check(mut settings: Value) -> Value {
    settings["checkOnSave"] = false.into();
    settings
}

/// Writes the keys of `top` into the object `base`, at every depth.
pub fn merge_json(base: &mut Value, top: &Value) {
    for (key, value) in top.as_object().into_iter().flatten() {
        match &mut base[key] {
            inner @ Value::Object(_) if value.is_object() => merge_json(inner, value),
            slot => *slot = value.clone(),
        }
    }
}

/// The process of a rust-analyzer, and its pipes.
struct Connection {
    outgoing: UnboundedSender<Value>,
    incoming: UnboundedReceiver<Value>,
    tree: ProcessTree,
    stderr: Arc<Mutex<LineTail>>,
    stderr_reader: JoinHandle<()>,
}

impl Connection {
    fn start(program: &Path, dir: &Path) -> Result<Connection> {
        const NO_PIPES: &str = "rust-analyzer has no pipes";
        let mut command = process::command(program, dir);
        command.stdin(Stdio::piped());
        let mut tree =
            ProcessTree::spawn(command, Termination::Kill).context("cannot start rust-analyzer")?;
        let input = tree.child.stdin.take().context(NO_PIPES)?;
        let output = tree.child.stdout.take().context(NO_PIPES)?;
        let errors = tree.child.stderr.take().context(NO_PIPES)?;
        let (outgoing, to_write) = unbounded_channel();
        tokio::spawn(frames::write_messages(input, to_write));
        let stderr = Arc::new(Mutex::new(LineTail::new(MAX_STDERR_BYTES)));
        Ok(Connection {
            outgoing,
            incoming: frames::spawn_reader(output, decode),
            tree,
            stderr_reader: tokio::spawn(read_stderr(errors, stderr.clone())),
            stderr,
        })
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.outgoing.send(message).or_log("send to rust-analyzer");
    }

    /// Waits for the next message, and fails once the process has exited. Safe to cancel.
    async fn receive(&mut self) -> Result<Value> {
        let message = tokio::select! {
            biased;
            message = self.incoming.recv() => message,
            _ = self.tree.child.wait() => None,
        };
        match message {
            Some(message) => Ok(message),
            None => Err(self.exit_error().await),
        }
    }

    /// Describes how the process has ended, with its status and the end of its stderr.
    async fn exit_error(&mut self) -> anyhow::Error {
        if !self.stderr_reader.is_finished() {
            let drained = timeout(DRAIN_TIMEOUT, &mut self.stderr_reader).await;
            drained.or_log("read all of rust-analyzer's stderr");
        }
        let status = match timeout(DRAIN_TIMEOUT, self.tree.child.wait()).await {
            Ok(Ok(status)) => format!(" with {status}"),
            _ => String::new(),
        };
        match last_lines(&lock(&self.stderr)).as_str() {
            "" => anyhow!("rust-analyzer stopped{status}"),
            lines => anyhow!("rust-analyzer stopped{status}, after it said: {lines}"),
        }
    }
}

/// Parses a message. One that is unusable becomes an error response, for whoever awaits it.
fn decode(frame: &Frame) -> Option<Value> {
    if let Frame::Whole(body) = frame
        && let Some(message) = serde_json::from_slice(body).or_log("parse rust-analyzer's message")
    {
        return Some(message);
    }
    Some(json!(frame.error_response()?))
}

async fn read_stderr(errors: ChildStderr, tail: Arc<Mutex<LineTail>>) {
    let mut lines = LineReader::new(BufReader::new(errors));
    while let Some(Some(line)) = lines.next().await.or_log("read rust-analyzer's stderr") {
        let line = String::from_utf8_lossy(line);
        tracing::info!("rust-analyzer: {line}");
        lock(&tail).push(&line);
    }
}

/// Joins the last lines of stderr, without the frames of a backtrace.
fn last_lines(stderr: &LineTail) -> String {
    const MAX_LINES: usize = 4;
    const MAX_LINE_CHARS: usize = 200;
    let is_message = |line: &&str| {
        !line.is_empty()
            && !line.starts_with([' ', '\t'])
            && !line.to_lowercase().contains("backtrace")
    };
    let last = stderr.lines().rev().filter(is_message).take(MAX_LINES);
    let mut lines: Vec<_> = last.map(|line| clip(line, MAX_LINE_CHARS)).collect();
    lines.reverse();
    printable(&lines.join(" ")).into_owned()
}

/// Finds a rust-analyzer that runs in `dir`. Each one on the PATH is tried, since rustup installs
/// its proxy even without the component: <https://github.com/rust-lang/rustup/issues/3846>
pub async fn find_program(dir: &Path) -> Result<PathBuf> {
    let mut chosen = PathBuf::from(env::var_os(PROGRAM_VARIABLE).unwrap_or_default());
    if !chosen.as_os_str().is_empty() {
        if chosen.components().count() > 1 {
            chosen = std::path::absolute(&chosen)?;
        }
        ensure!(
            version_of(&chosen, dir).await.is_some(),
            "rust-analyzer does not run from {PROGRAM_VARIABLE}={}",
            chosen.display()
        );
        return Ok(chosen);
    }
    let name = format!("rust-analyzer{}", env::consts::EXE_SUFFIX);
    let path_dirs: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    for path_dir in path_dirs {
        let program = path_dir.join(&name);
        if path_dir.is_absolute()
            && program.is_file()
            && let Some(version) = version_of(&program, dir).await
            && version.starts_with("rust-analyzer")
        {
            return Ok(program);
        }
    }
    bail!("rust-analyzer is not installed (`rustup component add rust-analyzer rust-src`)")
}

async fn version_of(program: &Path, dir: &Path) -> Option<String> {
    let mut command = process::command(program, dir);
    let output = timeout(VERSION_TIMEOUT, process::output(command.arg("--version")))
        .await
        .or_log("get rust-analyzer's version in time")?
        .or_log("start rust-analyzer")?;
    if !output.status.success() {
        return None;
    }
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}
