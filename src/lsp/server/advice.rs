//! Keeps rust-analyzer's findings up to date for the open buffers.

use super::Server;
use crate::analyzer::findings;
use crate::engine::is_rust;
use crate::lsp::board::Advice;
use lsp_types::MessageType;
use serde_json::Value;
use std::path::PathBuf;
use std::time::Duration;
use tokio::time::Instant;

/// A pause in typing.
const PULL_DELAY: Duration = Duration::from_millis(100);

impl Server {
    pub(super) fn analyzer_message(&mut self, message: Option<Value>) {
        match message.zip(self.proxy.as_mut()) {
            Some((message, proxy)) => {
                if proxy.take(message, &self.settings) {
                    self.pull_soon();
                }
            }
            None => self.lose_analyzer("rust-analyzer stopped"),
        }
    }

    pub(super) fn lose_analyzer(&mut self, why: &str) {
        self.proxy = None;
        self.editor.show(MessageType::WARNING, &format!("{why}; cargo's diagnostics go on without it"));
        self.board.advice.clear();
        self.publish(None);
    }

    pub(super) fn pull_soon(&mut self) {
        self.pull_due = self.proxy.is_some().then(|| Instant::now() + PULL_DELAY);
    }

    /// Until it is quiescent, rust-analyzer takes what it has not loaded yet for errors.
    pub(super) fn pull(&mut self) {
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

    pub(super) fn take_advice(&mut self, path: PathBuf, advice: Option<Advice>) {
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
