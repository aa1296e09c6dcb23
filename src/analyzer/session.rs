//! A conversation with one rust-analyzer about one workspace.

use super::Question;
use super::connection::{Connection, find};
use super::findings::{self, Finding};
use super::positions::Encoding;
use crate::diagnostic::words::without_bom;
use crate::workspace::Snapshot;
use anyhow::{Context, Result};
use lsp_types::Url;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

const RETRY: Duration = Duration::from_millis(50);

pub struct Session {
    connection: Connection,
    pub settings: Value,
    /// The files as rust-analyzer knows them.
    pub snapshot: Arc<Snapshot>,
    /// The version and text of each file that it was sent.
    opened: HashMap<PathBuf, (i32, String)>,
    pub is_quiescent: bool,
    last_id: u64,
}

impl Session {
    pub async fn start(question: &Question, settings: Value) -> Result<Session> {
        let root = &question.workspace.root;
        let connection = Connection::start(&find(root).await?, root)?;
        let capabilities = json!({
            "general": {"positionEncodings": ["utf-16"]},
            "textDocument": {"diagnostic": {}},
            "workspace": {"didChangeWatchedFiles": {"dynamicRegistration": true}},
            "experimental": {"serverStatusNotification": true},
        });
        let params = json!({"rootUri": Url::from_file_path(root).ok(), "capabilities": capabilities, "initializationOptions": settings});
        let snapshot = question.snapshot.clone();
        let mut session =
            Session { connection, settings, snapshot, opened: HashMap::new(), is_quiescent: false, last_id: 0 };
        session.request("initialize", params).await?;
        session.connection.send(json!({"method": "initialized", "params": {}}));
        Ok(session)
    }

    /// Takes one message, and returns it if it is a response.
    pub async fn step(&mut self) -> Result<Option<Value>> {
        let message = self.connection.receive().await.context("rust-analyzer stopped")?;
        match (message["method"].as_str(), message.get("id")) {
            (None, _) => return Ok(Some(message)),
            (Some("experimental/serverStatus"), _) => self.is_quiescent = message["params"]["quiescent"] == true,
            (Some("workspace/configuration"), Some(id)) => {
                self.connection.send(json!({"id": id, "result": [self.settings]}))
            }
            (_, Some(id)) => self.connection.send(json!({"id": id, "result": null})),
            (_, None) => {}
        }
        Ok(None)
    }

    /// Answers rust-analyzer between questions, until it stops.
    pub async fn attend(&mut self) {
        while self.step().await.is_ok() {}
    }

    async fn request(&mut self, method: &str, params: Value) -> Result<Value> {
        self.last_id += 1;
        self.connection.send(json!({"id": self.last_id, "method": method, "params": params}));
        loop {
            if let Some(response) = self.step().await?.filter(|response| response["id"] == self.last_id) {
                return Ok(response);
            }
        }
    }

    pub fn open(&mut self, file: &Path, snapshot: &Snapshot) {
        let Some((text, uri)) = snapshot.text(file).zip(Url::from_file_path(file).ok()) else { return };
        let text = without_bom(&text);
        let version = self.opened.get(file).map_or(1, |(version, _)| version + 1);
        let (method, params) = match self.opened.get(file) {
            Some((_, known)) if known == text => return,
            Some(_) => (
                "didChange",
                json!({"textDocument": {"uri": uri, "version": version}, "contentChanges": [{"text": text}]}),
            ),
            None => (
                "didOpen",
                json!({"textDocument": {"uri": uri, "version": version, "languageId": "rust", "text": text}}),
            ),
        };
        self.connection.send(json!({"method": format!("textDocument/{method}"), "params": params}));
        self.opened.insert(file.to_owned(), (version, text.to_owned()));
    }

    pub async fn pull(&mut self, file: &Path) -> Result<Vec<Finding>> {
        loop {
            let response = self
                .request("textDocument/diagnostic", json!({"textDocument": {"uri": Url::from_file_path(file).ok()}}))
                .await?;
            if !findings::is_worth_retrying(&response) && self.is_quiescent {
                return Ok(self
                    .opened
                    .get(file)
                    .map(|(_, text)| findings::read(&response, text, Encoding::Utf16))
                    .unwrap_or_default());
            }
            tokio::time::sleep(RETRY).await;
        }
    }
}
