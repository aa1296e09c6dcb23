//! The one loop that owns the server's state and takes every message in turn.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use lsp_types::{MessageType, TextDocumentPositionParams, Url};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep_until, timeout};

use super::board::{Advice, Board};
use super::documents::{Documents, real_path};
use super::projects::Projects;
use super::proxy::Proxy;
use super::replies::{self, Explanations};
use super::settings::{SECTION, Settings, overlay};
use super::transport::{Editor, Incoming, Reply};
use crate::analyzer::findings;
use crate::analyzer::positions::Encoding;
use crate::engine::{Engine, Update, is_rust};
use crate::options::LspOptions;

/// The notification that stands in for one that could not be read.
pub const LOST: &str = "cargo-diag/lost";
const INVALID_REQUEST: i64 = -32600;
const METHOD_NOT_FOUND: i64 = -32601;
const INVALID_PARAMS: i64 = -32602;
const NOT_INITIALIZED: i64 = -32002;
/// A pause in typing.
const PULL_DELAY: Duration = Duration::from_millis(100);
const ANALYZER_START: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Starting,
    Serving,
    ShutDown,
}

/// The answer to a pull. `None` if rust-analyzer wants to be asked again.
type Pulled = (PathBuf, Option<Advice>);

pub struct Server {
    editor: Editor,
    engine: Arc<Engine>,
    phase: Phase,
    capabilities: Value,
    /// From the command line and `initializationOptions`. The editor's configuration goes on top.
    base_settings: Settings,
    settings: Settings,
    settings_request: Value,
    documents: Documents,
    projects: Projects,
    updates: UnboundedReceiver<(u64, Update)>,
    board: Board,
    explanations: Explanations,
    is_bridge: bool,
    proxy: Option<Proxy>,
    pull_due: Option<Instant>,
    pulling: HashSet<PathBuf>,
    pulled: (UnboundedSender<Pulled>, UnboundedReceiver<Pulled>),
}

fn parsed<T: DeserializeOwned>(params: &Value) -> Option<T> {
    T::deserialize(params).ok()
}

impl Server {
    pub fn new(editor: Editor, options: &LspOptions) -> Server {
        let (engine, (sender, updates)) = (Engine::new(true), unbounded_channel());
        Server {
            projects: Projects::new(engine.clone(), editor.clone(), sender),
            editor,
            engine,
            phase: Phase::Starting,
            capabilities: Value::Null,
            base_settings: Settings::new(options.max_diagnostics),
            settings: Settings::new(options.max_diagnostics),
            settings_request: Value::Null,
            documents: Documents::default(),
            updates,
            board: Board::default(),
            explanations: Explanations::default(),
            is_bridge: options.analyzer,
            proxy: None,
            pull_due: None,
            pulling: HashSet::new(),
            pulled: unbounded_channel(),
        }
    }

    /// Returns false if the editor asked us to exit without shutting us down first.
    pub async fn run(mut self, mut incoming: UnboundedReceiver<Incoming>) -> bool {
        loop {
            let from_analyzer = futures::future::OptionFuture::from(self.proxy.as_mut().map(Proxy::receive));
            tokio::select! {
                message = incoming.recv() => match message {
                    None | Some(Incoming::Closed) => return true,
                    Some(Incoming::Notification { method, .. }) if method == "exit" => return self.phase == Phase::ShutDown,
                    Some(Incoming::Request { method, params, reply, .. }) if method == "initialize" && self.phase == Phase::Starting => {
                        reply.result(self.initialize(params).await);
                    }
                    Some(Incoming::Request { id, method, params, reply }) => self.guarded(|server| server.request(&id, &method, params, reply)),
                    Some(Incoming::Notification { method, params }) => self.guarded(|server| server.notification(&method, &params)),
                    Some(Incoming::Response(response)) => self.guarded(|server| server.response(response)),
                },
                Some(message) = from_analyzer => self.guarded(|server| server.analyzer_message(message)),
                Some((generation, update)) = self.updates.recv() => self.guarded(|server| server.update(generation, update)),
                Some((path, advice)) = self.pulled.1.recv() => self.guarded(|server| server.take_advice(path, advice)),
                () = sleep_until(self.pull_due.unwrap_or_else(Instant::now)), if self.pull_due.is_some() => self.pull(),
            }
        }
    }

    /// A panic costs one message. If that was a request, its dropped reply becomes an error.
    fn guarded(&mut self, handle: impl FnOnce(&mut Server)) {
        let _ = catch_unwind(AssertUnwindSafe(|| handle(self)));
    }

    async fn initialize(&mut self, mut params: Value) -> Value {
        if !params.is_object() {
            params = json!({});
        }
        self.phase = Phase::Serving;
        self.capabilities = params["capabilities"].clone();
        self.projects.shows_progress = self.capabilities["window"]["workDoneProgress"] == true;
        self.base_settings = self.settings_with(&params["initializationOptions"]);
        self.settings = self.base_settings.clone();
        let root = params["rootUri"]
            .as_str()
            .map(str::to_owned)
            .or_else(|| Some(Url::from_file_path(params["rootPath"].as_str()?).ok()?.into()));
        let folders = params["workspaceFolders"].as_array().filter(|folders| !folders.is_empty()).cloned();
        self.documents.folders = folders_of(&folders.map_or(json!([{"uri": root}]), Value::Array));

        let offered = self.capabilities["general"]["positionEncodings"].as_array().into_iter().flatten();
        self.documents.encoding = offered.filter_map(|name| Encoding::named(name.as_str()?)).next().unwrap_or_default();
        let mut capabilities = json!({"codeActionProvider": {"codeActionKinds": ["quickfix"]}, "hoverProvider": true});
        if self.is_bridge {
            let dir = self.documents.folders.first().map_or(Path::new("."), |(folder, _)| folder);
            match timeout(ANALYZER_START, Proxy::start(params, dir, &self.settings, self.editor.clone())).await {
                Ok(Ok((proxy, result))) => {
                    overlay(&mut capabilities, &result["capabilities"]);
                    capabilities.as_object_mut().map(|capabilities| capabilities.shift_remove("diagnosticProvider"));
                    self.documents.encoding =
                        capabilities["positionEncoding"].as_str().and_then(Encoding::named).unwrap_or_default();
                    self.proxy = Some(proxy);
                }
                Ok(Err(error)) => self.lose_analyzer(&format!("{error:#}")),
                Err(_) => self.lose_analyzer("rust-analyzer does not answer"),
            }
        }
        let required = json!({
            "positionEncoding": self.documents.encoding.name(),
            "textDocumentSync": {"openClose": true, "change": 2, "save": {}},
            "workspace": {"workspaceFolders": {"supported": true, "changeNotifications": true}},
        });
        overlay(&mut capabilities, &required);
        json!({"capabilities": capabilities, "serverInfo": {"name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION")}})
    }

    fn request(&mut self, id: &Value, method: &str, params: Value, reply: Reply) {
        match method {
            _ if self.phase == Phase::Starting => reply.error(NOT_INITIALIZED, "the server is not initialized"),
            _ if self.phase == Phase::ShutDown || method == "initialize" => {
                reply.error(INVALID_REQUEST, format!("`{method}` cannot be sent now"))
            }
            "shutdown" => {
                (self.phase, self.proxy) = (Phase::ShutDown, None);
                self.projects.stop();
                reply.result(Value::Null);
            }
            "textDocument/codeAction" => self.code_actions(id, params, reply),
            "textDocument/hover" => self.hover(id, params, reply),
            // Ours come with their edits, and carry no data for rust-analyzer to resolve.
            "codeAction/resolve" if params["data"].is_null() || self.proxy.is_none() => reply.result(params),
            _ if self.is_bridge => self.forward(id, method, params, |response| reply.relay(response)),
            _ => reply.error(METHOD_NOT_FOUND, format!("`{method}` needs `cargo diag lsp --analyzer`")),
        }
    }

    /// Without rust-analyzer, the response is an empty result: an error would pop up at every keystroke.
    fn forward(&mut self, id: &Value, method: &str, params: Value, then: impl FnOnce(Value) + 'static) {
        match &mut self.proxy {
            Some(proxy) => proxy.request(id, method, params, then),
            None => then(json!({"result": null})),
        }
    }

    fn code_actions(&mut self, id: &Value, params: Value, reply: Reply) {
        let Some(asked) = parsed(&params) else {
            return reply.error(INVALID_PARAMS, "these are not the parameters of a code action request");
        };
        let is_versioned = self.capabilities["workspace"]["workspaceEdit"]["documentChanges"] == true;
        let mut actions = replies::code_actions(
            &asked,
            &self.projects.marks(self.settings.max_diagnostics).0,
            &self.documents,
            is_versioned,
        );
        self.forward(id, "textDocument/codeAction", params, move |response| {
            if response.get("error").is_some() && (actions.is_empty() || findings::is_worth_retrying(&response)) {
                return reply.relay(response);
            }
            actions.extend(response["result"].as_array().into_iter().flatten().cloned());
            reply.result(Value::Array(actions));
        });
    }

    fn hover(&mut self, id: &Value, params: Value, reply: Reply) {
        let hovered = parsed(&params).and_then(|at: TextDocumentPositionParams| {
            let path = self.documents.path_of(&at.text_document.uri)?;
            let hovered = replies::hovered(
                &path,
                at.position,
                &self.projects.marks(self.settings.max_diagnostics).0,
                &self.documents,
            )?;
            Some((hovered, self.projects.dir_for(&path)?.clone()))
        });
        let formats = self.capabilities["textDocument"]["hover"]["contentFormat"].as_array();
        let is_markdown = formats.is_none_or(|formats| formats.contains(&json!("markdown")));
        let explanations = self.explanations.clone();
        self.forward(id, "textDocument/hover", params, move |response| match hovered {
            Some((hovered, dir)) if response["error"]["code"] != -32800 => {
                tokio::spawn(async move {
                    reply.result(explanations.hover(hovered, &dir, &response["result"], is_markdown).await)
                });
            }
            _ => reply.relay(response),
        });
    }

    fn notification(&mut self, method: &str, params: &Value) {
        if self.phase != Phase::Serving {
            return;
        }
        if method == LOST {
            return self.editor.show(
                MessageType::WARNING,
                "a message from the editor was not valid JSON-RPC or was over 64 MB, and was ignored",
            );
        }
        self.proxy.iter().for_each(|proxy| proxy.notify(method, params));
        let mut touched = None;
        match method {
            "initialized" => {
                self.ask_for_settings();
                self.arrange();
            }
            "textDocument/didOpen" => {
                touched = parsed(params).and_then(|params| self.documents.did_open(params));
                self.projects.arrange(&self.documents, &self.settings);
            }
            "textDocument/didChange" => touched = parsed(params).and_then(|params| self.documents.did_change(params)),
            "textDocument/didClose" => {
                touched = parsed(&params["textDocument"]["uri"]).and_then(|uri| self.documents.path_of(&uri));
                self.documents.open.retain(|path, _| Some(path) != touched.as_ref());
                self.board.advice.retain(|path, _| Some(path) != touched.as_ref());
            }
            "textDocument/didSave" => {
                self.projects.arrange(&self.documents, &self.settings);
                self.projects.followers().for_each(|follower| follower.ask());
            }
            "workspace/didChangeWatchedFiles" => self.projects.followers().for_each(|follower| follower.nudge()),
            "workspace/didChangeWorkspaceFolders" => {
                let removed = folders_of(&params["event"]["removed"]);
                self.documents.folders.retain(|folder| !removed.contains(folder));
                self.documents.folders.extend(folders_of(&params["event"]["added"]));
                self.projects.forget(&removed);
                self.arrange();
            }
            "workspace/didChangeConfiguration"
                if params["settings"][SECTION].is_object() || !self.ask_for_settings() =>
            {
                self.configure(&params["settings"])
            }
            _ => {}
        }
        if let Some(path) = touched {
            self.publish(Some(&path));
            self.pull_soon();
        }
    }

    /// Returns whether the editor can be asked.
    fn ask_for_settings(&mut self) -> bool {
        let can_ask = self.capabilities["workspace"]["configuration"] == true;
        if can_ask {
            self.settings_request =
                self.editor.request("workspace/configuration", json!({"items": [{"section": SECTION}]}));
        }
        can_ask
    }

    fn response(&mut self, response: Value) {
        if response["id"] == self.settings_request && self.phase == Phase::Serving {
            self.configure(&response["result"][0]);
        } else if let Some(proxy) = &mut self.proxy {
            proxy.respond(response, &self.settings);
        }
    }

    fn settings_with(&self, given: &Value) -> Settings {
        self.base_settings.with(given).unwrap_or_else(|error| {
            self.editor.show(MessageType::ERROR, &format!("the settings are ignored: {error:#}"));
            self.settings.clone()
        })
    }

    fn configure(&mut self, given: &Value) {
        let settings = self.settings_with(given);
        let earlier = std::mem::replace(&mut self.settings, settings);
        if let Some(proxy) = self.proxy.as_ref().filter(|_| self.settings.analyzer != earlier.analyzer) {
            proxy.notify("workspace/didChangeConfiguration", &json!({"settings": null}));
        }
        if self.settings != earlier {
            self.projects.remark(self.settings.max_diagnostics);
            self.arrange();
        }
    }

    fn arrange(&mut self) {
        self.projects.arrange(&self.documents, &self.settings);
        self.publish(None);
    }

    fn update(&mut self, generation: u64, update: Update) {
        let moves_marks = !matches!(update, Update::Activity(_));
        let is_done = matches!(update, Update::Done(_));
        self.projects.take(generation, update, self.settings.max_diagnostics);
        if is_done && self.phase == Phase::Serving {
            self.projects.arrange(&self.documents, &self.settings);
        }
        if moves_marks && self.phase == Phase::Serving {
            self.publish(None);
        }
        if is_done {
            self.projects.end_progress(generation);
        }
    }

    fn publish(&mut self, only: Option<&Path>) {
        self.board.publish(only, &self.projects, &self.documents, self.settings.max_diagnostics, &self.editor);
    }

    fn analyzer_message(&mut self, message: Option<Value>) {
        match message.zip(self.proxy.as_mut()) {
            Some((message, proxy)) => {
                if proxy.take(message, &self.settings) {
                    self.pull_soon();
                }
            }
            None => self.lose_analyzer("rust-analyzer stopped"),
        }
    }

    fn lose_analyzer(&mut self, why: &str) {
        self.proxy = None;
        self.editor.show(MessageType::WARNING, &format!("{why}; cargo's diagnostics go on without it"));
        self.board.advice.clear();
        self.publish(None);
    }

    fn pull_soon(&mut self) {
        self.pull_due = self.proxy.is_some().then(|| Instant::now() + PULL_DELAY);
    }

    /// Until it is quiescent, rust-analyzer takes what it has not loaded yet for errors.
    fn pull(&mut self) {
        self.pull_due = None;
        let Some(proxy) = self.proxy.as_mut().filter(|proxy| proxy.is_quiescent) else { return };
        for (path, document) in self.documents.open.iter().filter(|(path, _)| is_rust(path)) {
            if !self.pulling.insert(path.clone()) {
                self.pull_due = Some(Instant::now() + PULL_DELAY);
                continue;
            }
            let (path, text, encoding) = (path.clone(), document.text.clone(), self.documents.encoding);
            let (engine, pulled) = (self.engine.clone(), self.pulled.0.clone());
            proxy.pull(&document.uri, move |response| {
                tokio::spawn(async move {
                    let found = findings::read(&response, &text, encoding);
                    let ranges: Vec<_> = found.iter().map(|finding| finding.bytes.clone()).collect();
                    let has_marks = found.iter().any(|finding| finding.level().is_some());
                    let statements =
                        if has_marks { engine.statements(&text, &ranges).await } else { vec![None; ranges.len()] };
                    let advice = Advice { text, findings: found.into_iter().zip(statements).collect() };
                    let _ = pulled.send((path, (!findings::is_worth_retrying(&response)).then_some(advice)));
                });
            });
        }
    }

    fn take_advice(&mut self, path: PathBuf, advice: Option<Advice>) {
        self.pulling.remove(&path);
        let is_ready = self.proxy.as_ref().is_some_and(|proxy| proxy.is_quiescent);
        match advice.filter(|_| is_ready) {
            Some(advice) if self.documents.open.contains_key(&path) => {
                self.board.advice.insert(path, advice);
                self.publish(None);
            }
            _ => self.pull_soon(),
        }
    }
}

fn folders_of(list: &Value) -> Vec<(PathBuf, PathBuf)> {
    let uris = list.as_array().into_iter().flatten().filter_map(|folder| parsed::<Url>(&folder["uri"]));
    uris.filter_map(|uri| uri.to_file_path().ok()).map(|spelled| (real_path(&spelled), spelled)).collect()
}
