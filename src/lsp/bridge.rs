//! Passes messages between the editor and one rust-analyzer, and keeps its diagnostics up to date.
//!
//! Each side's ids go through unchanged, so cancellation needs no mapping.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use lsp_types::MessageType;
use lsp_types::error_codes::CONTENT_MODIFIED;
use lsp_types::notification::{
    DidChangeConfiguration, DidSaveTextDocument, Notification, Progress,
};
use lsp_types::request::{Request as _, WorkspaceConfiguration};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::documents::Documents;
use super::editor::{Editor, Reply, Request};
use super::settings::{EditorCapabilities, EditorSettings};
use crate::analyzer::{AnalyzerEvent, Client, cfg_settings};
use crate::options::CargoArgs;
use crate::workspace::{Workspace, is_rust};

/// The pause in typing after which diagnostics are pulled.
const PULL_DELAY: Duration = Duration::from_millis(100);
const START_TIMEOUT: Duration = Duration::from_secs(30);
const RELOAD_METHOD: &str = "rust-analyzer/reloadWorkspace";
const MAX_RETRIES: usize = 5;

/// Answers the editor, given rust-analyzer's response, or null if there will be none.
type Finish = Box<dyn FnOnce(Reply, Value)>;

/// A request of the editor's that rust-analyzer has yet to answer.
struct Forwarded {
    request: Request,
    /// The value of [`Documents::edit_count`] when it came.
    edit_count: u64,
    retries: usize,
    finish: Finish,
}

pub struct Bridge {
    pub client: Client,
    editor: Editor,
    capabilities: EditorCapabilities,
    /// By request id.
    forwarded: HashMap<Value, Forwarded>,
    /// The methods of rust-analyzer's requests that the editor has yet to answer, by request id.
    analyzer_requests: HashMap<Value, String>,
    /// The tokens of rust-analyzer's progress bars that have not ended.
    open_progress: HashSet<Value>,
    pull_due: Option<Instant>,
    /// The flags that cargo checks with, for their features and their platform.
    flags: CargoArgs,
    /// What its last status has said is wrong.
    trouble: Option<String>,
    /// The roots of the workspaces whose manifests cargo could not read at the last check.
    unreadable: HashSet<PathBuf>,
}

impl Bridge {
    /// Starts rust-analyzer in `dir`, with the parameters of the editor's own `initialize`.
    pub async fn start(
        editor: Editor,
        (dir, params): (&Path, Value),
        settings: &EditorSettings,
        flags: CargoArgs,
    ) -> Result<Bridge> {
        let capabilities = EditorCapabilities::from_json(&params["capabilities"]);
        let starting = Client::start(dir, params, settings.for_analyzer(&Value::Null, &flags));
        let started = tokio::time::timeout(START_TIMEOUT, starting).await;
        Ok(Bridge {
            client: started.ok().context("rust-analyzer does not answer")??,
            flags,
            trouble: None,
            unreadable: HashSet::new(),
            editor,
            capabilities,
            forwarded: HashMap::new(),
            analyzer_requests: HashMap::new(),
            open_progress: HashSet::new(),
            pull_due: None,
        })
    }

    /// Passes on the editor's notification, unless it is about a buffer that is not Rust. That a
    /// manifest was saved makes rust-analyzer load the workspace again.
    pub fn forward_notification(&self, method: &str, params: &Value) {
        if is_for_analyzer(params) || method == DidSaveTextDocument::METHOD {
            self.client.notify(method, params);
        }
    }

    /// Makes rust-analyzer ask for its settings.
    pub fn refresh_settings(&self) {
        let params = json!({"settings": null});
        self.client.notify(DidChangeConfiguration::METHOD, &params);
    }

    pub fn set_flags(&mut self, flags: CargoArgs) {
        let has_changed = cfg_settings(&flags) != cfg_settings(&self.flags);
        self.flags = flags;
        if has_changed {
            self.refresh_settings();
        }
    }

    /// Has a workspace loaded again once cargo can read it. rust-analyzer watches no file of one
    /// that it has failed to load.
    pub fn on_checked(&mut self, workspace: &Workspace) {
        if workspace.manifest_error.is_some() {
            self.unreadable.insert(workspace.root.clone());
            return;
        }
        // The root of a workspace that cannot be read is only the nearest package.
        let count = self.unreadable.len();
        self.unreadable
            .retain(|root| !root.starts_with(&workspace.root));
        if self.unreadable.len() < count {
            self.client.send_request(RELOAD_METHOD, &Value::Null);
        }
    }

    pub fn forward_request(&mut self, request: Request, documents: &Documents, finish: Finish) {
        if !is_for_analyzer(&request.params) {
            return finish(request.reply, Value::Null);
        }
        self.send_request(Forwarded {
            request,
            edit_count: documents.edit_count.get(),
            retries: 0,
            finish,
        });
    }

    fn send_request(&mut self, forwarded: Forwarded) {
        let request = &forwarded.request;
        let id = json!(request.reply.id);
        self.client.request(&id, &request.method, &request.params);
        self.forwarded.insert(id, forwarded);
    }

    /// Passes on the editor's response, if it is to one of rust-analyzer's requests.
    pub fn forward_response(&mut self, response: Value, settings: &EditorSettings) {
        match self.analyzer_requests.remove(&response["id"]).as_deref() {
            Some(WorkspaceConfiguration::METHOD) => {
                let merged = settings.for_analyzer(&response["result"][0], &self.flags);
                self.client.respond_with_settings(&response["id"], merged);
            }
            Some(_) => self.client.respond(response),
            None => {}
        }
    }

    /// Has the diagnostics of all open files pulled after the next pause.
    pub fn schedule_pull(&mut self) {
        self.pull_due = Some(Instant::now() + PULL_DELAY);
    }

    /// Waits for rust-analyzer's next event, and meanwhile starts the pulls that fall due. Fails
    /// once rust-analyzer has exited. Safe to cancel.
    pub async fn next_event(&mut self, documents: &Documents) -> Result<AnalyzerEvent> {
        while let Some(due) = self.pull_due {
            tokio::select! {
                event = self.client.next_event() => return event,
                () = sleep_until(due) => self.pull_open_files(documents),
            }
        }
        self.client.next_event().await
    }

    fn pull_open_files(&mut self, documents: &Documents) {
        self.pull_due = None;
        if !self.client.is_quiescent {
            return;
        }
        for (path, document) in documents.open.iter().filter(|(path, _)| is_rust(path)) {
            if self.client.is_pulling(path) {
                self.schedule_pull();
            } else {
                self.client.pull(path, &document.uri, &document.text);
            }
        }
    }

    /// Handles any event but pulled diagnostics, which are the caller's to publish.
    pub fn on_event(
        &mut self,
        event: AnalyzerEvent,
        documents: &Documents,
        settings: &EditorSettings,
    ) {
        match event {
            AnalyzerEvent::Pulled(_) => {}
            AnalyzerEvent::PullCancelled(_) | AnalyzerEvent::Refresh => self.schedule_pull(),
            AnalyzerEvent::Status(status) => {
                if self.capabilities.wants_analyzer_status {
                    self.editor.notify(Client::STATUS_METHOD, status);
                } else if self.client.is_quiescent {
                    self.show_trouble(&status);
                }
                self.schedule_pull();
            }
            AnalyzerEvent::Message(message) => match message["method"].as_str() {
                Some(method) => self.on_analyzer_call(method, &message, settings),
                None => self.on_analyzer_response(message, documents),
            },
        }
    }

    /// Shows a new warning or error, as rust-analyzer does for a client that takes no status.
    fn show_trouble(&mut self, status: &Value) {
        let trouble = if status["health"] == "ok" {
            None
        } else {
            status["message"].as_str()
        };
        if let Some(text) = trouble
            && trouble != self.trouble.as_deref()
        {
            let kind = match status["health"].as_str() {
                Some("error") => MessageType::ERROR,
                _ => MessageType::WARNING,
            };
            self.editor
                .show(kind, &format!("rust-analyzer: {}", text.trim()));
        }
        self.trouble = trouble.map(str::to_owned);
    }

    /// Passes a request or notification to the editor, or answers if the editor cannot.
    fn on_analyzer_call(&mut self, method: &str, message: &Value, settings: &EditorSettings) {
        if method == WorkspaceConfiguration::METHOD && !self.capabilities.has_configuration {
            let settings = settings.for_analyzer(&Value::Null, &self.flags);
            return self.client.respond_with_settings(&message["id"], settings);
        }
        let params = &message["params"];
        if method == Progress::METHOD {
            if params["value"]["kind"] == "begin" {
                self.open_progress.insert(params["token"].clone());
            } else if params["value"]["kind"] == "end" {
                self.open_progress.remove(&params["token"]);
            }
        }
        let id = message.get("id");
        if let Some(id) = id {
            self.analyzer_requests.insert(id.clone(), method.to_owned());
        }
        self.editor.send_call(method, params.clone(), id);
    }

    /// Finishes a forwarded request, or repeats it.
    ///
    /// While it loads, rust-analyzer fails requests as if the text had changed. The editor would
    /// not ask again before the next edit, and so show no inlay hints, for example:
    /// <https://github.com/rust-lang/rust-analyzer/issues/13369>
    fn on_analyzer_response(&mut self, response: Value, documents: &Documents) {
        let Some(mut forwarded) = self.forwarded.remove(&response["id"]) else {
            return;
        };
        if response["error"]["code"] == CONTENT_MODIFIED
            && forwarded.edit_count == documents.edit_count.get()
            && forwarded.retries < MAX_RETRIES
        {
            forwarded.retries += 1;
            self.send_request(forwarded);
        } else {
            (forwarded.finish)(forwarded.request.reply, response);
        }
    }
}

/// Whether a message is about no file, or about a Rust one. rust-analyzer knows no others, and
/// answers with an error.
fn is_for_analyzer(params: &Value) -> bool {
    let uri = params["textDocument"]["uri"].as_str();
    uri.is_none_or(|uri| uri.ends_with(".rs"))
}

/// Leaves the editor with no request unanswered and no progress bar running.
impl Drop for Bridge {
    fn drop(&mut self) {
        for (_, forwarded) in self.forwarded.drain() {
            (forwarded.finish)(forwarded.request.reply, Value::Null);
        }
        for token in &self.open_progress {
            self.editor.end_progress(token);
        }
    }
}
