//! The one loop that owns the server's state and takes every message in turn.

mod advice;
mod requests;

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lsp_types::{MessageType, Url};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep_until};

use crate::engine::{Engine, Update};
use crate::lsp::board::{Advice, Board};
use crate::lsp::documents::{Documents, real_path};
use crate::lsp::projects::Projects;
use crate::lsp::proxy::Proxy;
use crate::lsp::replies::Explanations;
use crate::lsp::settings::{SECTION, Settings};
use crate::lsp::transport::{Editor, Incoming};
use crate::options::LspOptions;

/// The notification that stands in for one that could not be read.
pub const LOST: &str = "cargo-diag/lost";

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
}

fn folders_of(list: &Value) -> Vec<(PathBuf, PathBuf)> {
    let uris = list.as_array().into_iter().flatten().filter_map(|folder| parsed::<Url>(&folder["uri"]));
    uris.filter_map(|uri| uri.to_file_path().ok()).map(|spelled| (real_path(&spelled), spelled)).collect()
}
