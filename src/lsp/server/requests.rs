//! Answers the editor's requests.

use super::{Phase, Server, folders_of, parsed};
use crate::analyzer::positions::Encoding;
use crate::lsp::proxy::Proxy;
use crate::lsp::replies::{self};
use crate::lsp::settings::overlay;
use crate::lsp::transport::Reply;
use lsp_types::{TextDocumentPositionParams, Url};
use serde_json::{Value, json};
use std::path::Path;
use std::time::Duration;
use tokio::time::timeout;

const CANCELLED: i64 = -32800;
const INVALID_REQUEST: i64 = -32600;
const METHOD_NOT_FOUND: i64 = -32601;
const INVALID_PARAMS: i64 = -32602;
const NOT_INITIALIZED: i64 = -32002;
const ANALYZER_START: Duration = Duration::from_secs(30);

impl Server {
    pub(super) async fn initialize(&mut self, mut params: Value) -> Value {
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

    pub(super) fn request(&mut self, id: &Value, method: &str, params: Value, reply: Reply) {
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

    /// Like [`Server::forward`], but an answer of our own does not wait while rust-analyzer loads.
    fn add_to(&mut self, has_own: bool, id: &Value, method: &str, params: Value, then: impl FnOnce(Value) + 'static) {
        match has_own && self.proxy.as_ref().is_some_and(|proxy| !proxy.is_quiescent) {
            true => then(json!({"result": null})),
            false => self.forward(id, method, params, then),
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
        let (edits, edits_before) = (self.documents.edits.clone(), self.documents.edits.get());
        self.add_to(!actions.is_empty(), id, "textDocument/codeAction", params, move |response| {
            // rust-analyzer also fails a request when its own state moves on, which leaves ours good.
            let is_void = response["error"]["code"] == CANCELLED || edits.get() != edits_before;
            if response.get("error").is_some() && (actions.is_empty() || is_void) {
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
        self.add_to(hovered.is_some(), id, "textDocument/hover", params, move |response| match hovered {
            Some((hovered, dir)) if response["error"]["code"] != CANCELLED => {
                tokio::spawn(async move {
                    reply.result(explanations.hover(hovered, &dir, &response["result"], is_markdown).await)
                });
            }
            _ => reply.relay(response),
        });
    }
}
