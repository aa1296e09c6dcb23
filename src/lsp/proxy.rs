//! Passes messages between the editor and one rust-analyzer.
//!
//! Each side's ids go through unchanged, so cancellation needs no mapping. Our own requests have
//! ids of their own kind. Diagnostics are pulled, which ties each answer to one version of a buffer.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::Result;
use lsp_types::Url;
use serde_json::{Value, json};

use super::settings::Settings;
use super::transport::Editor;
use crate::analyzer::{Connection, find};

/// Gets rust-analyzer's response, or null if there will be none.
type Continuation = Box<dyn FnOnce(Value)>;

pub struct Proxy {
    connection: Connection,
    editor: Editor,
    /// By the JSON of the request's id.
    pending: HashMap<String, Continuation>,
    /// Its requests that the editor has yet to answer, and whether each is for settings.
    asked_of_editor: HashMap<String, bool>,
    open_progress: HashSet<String>,
    editor_has_configuration: bool,
    editor_wants_status: bool,
    pub is_quiescent: bool,
}

impl Proxy {
    /// Starts rust-analyzer with the editor's own `initialize` parameters, and returns its result.
    pub async fn start(mut params: Value, dir: &Path, settings: &Settings, editor: Editor) -> Result<(Proxy, Value)> {
        let capabilities = &params["capabilities"];
        let mut proxy = Proxy {
            connection: Connection::start(&find(dir).await?, dir)?,
            editor,
            pending: HashMap::new(),
            asked_of_editor: HashMap::new(),
            open_progress: HashSet::new(),
            editor_has_configuration: capabilities["workspace"]["configuration"] == true,
            editor_wants_status: capabilities["experimental"]["serverStatusNotification"] == true,
            is_quiescent: false,
        };
        let ours = json!({"capabilities": {
            "textDocument": {"diagnostic": {"dynamicRegistration": false}},
            "workspace": {"diagnostics": {"refreshSupport": true}, "diagnostic": {"refreshSupport": true}},
            "experimental": {"serverStatusNotification": true},
        }});
        super::settings::overlay(&mut params, &ours);
        params["initializationOptions"] = settings.for_analyzer(&Value::Null);
        proxy.connection.send(json!({"id": "cargo-diag/initialize", "method": "initialize", "params": params}));
        loop {
            let message = proxy
                .connection
                .receive()
                .await
                .ok_or_else(|| anyhow::anyhow!("rust-analyzer stopped as it started"))?;
            if message.get("method").is_none() {
                anyhow::ensure!(
                    message["result"]["capabilities"].is_object(),
                    "rust-analyzer refused to start: {}",
                    message["error"]["message"]
                );
                return Ok((proxy, message["result"].clone()));
            }
            proxy.take(message, settings);
        }
    }

    pub async fn receive(&mut self) -> Option<Value> {
        self.connection.receive().await
    }

    pub fn notify(&self, method: &str, params: &Value) {
        self.connection.send(with_params(json!({"method": method}), params.clone()));
    }

    pub fn request(&mut self, id: &Value, method: &str, params: Value, then: impl FnOnce(Value) + 'static) {
        self.pending.insert(id.to_string(), Box::new(then));
        self.connection.send(with_params(json!({"id": id, "method": method}), params));
    }

    pub fn pull(&mut self, uri: &Url, then: impl FnOnce(Value) + 'static) {
        let id = json!(format!("cargo-diag/{}", self.editor.next_number()));
        self.request(&id, "textDocument/diagnostic", json!({"textDocument": {"uri": uri}}), then);
    }

    /// Passes on the editor's response, if it is to one of rust-analyzer's requests.
    pub fn respond(&mut self, mut response: Value, settings: &Settings) {
        let Some(is_for_settings) = self.asked_of_editor.remove(&response["id"].to_string()) else { return };
        if is_for_settings {
            response = json!({"id": response["id"], "result": [settings.for_analyzer(&response["result"][0])]});
        }
        self.connection.send(response);
    }

    /// Handles a message of rust-analyzer's. Returns whether its diagnostics should be pulled again.
    pub fn take(&mut self, mut message: Value, settings: &Settings) -> bool {
        let Some(method) = message["method"].as_str().map(str::to_owned) else {
            if let Some(then) = self.pending.remove(&message["id"].to_string()) {
                then(message);
            }
            return false;
        };
        let (params, id) = (message["params"].take(), message.get("id"));
        match method.as_str() {
            "textDocument/publishDiagnostics" => return false,
            "workspace/diagnostic/refresh" => {
                self.connection.send(json!({"id": id, "result": null}));
                return true;
            }
            "workspace/configuration" if !self.editor_has_configuration => {
                self.connection.send(json!({"id": id, "result": [settings.for_analyzer(&Value::Null)]}));
                return false;
            }
            "experimental/serverStatus" => {
                self.is_quiescent = params["quiescent"] == true;
                if self.editor_wants_status {
                    self.editor.notify(&method, params);
                }
                return true;
            }
            "$/progress" if params["value"]["kind"] == "begin" => {
                _ = self.open_progress.insert(params["token"].to_string())
            }
            "$/progress" if params["value"]["kind"] == "end" => {
                _ = self.open_progress.remove(&params["token"].to_string())
            }
            _ => {}
        }
        self.asked_of_editor.extend(id.map(|id| (id.to_string(), method == "workspace/configuration")));
        self.editor.send(&method, params, id);
        false
    }
}

/// Leaves the editor with no request unanswered and no progress bar running.
impl Drop for Proxy {
    fn drop(&mut self) {
        self.pending.drain().for_each(|(_, then)| then(json!({"result": null})));
        for token in self.open_progress.iter().filter_map(|token| serde_json::from_str::<Value>(token).ok()) {
            self.editor.notify("$/progress", json!({"token": token, "value": {"kind": "end"}}));
        }
    }
}

fn with_params(mut message: Value, params: Value) -> Value {
    if !params.is_null() {
        message["params"] = params;
    }
    message
}
