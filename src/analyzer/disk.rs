//! A rust-analyzer that is kept in step with the files on disk, and answers our own requests.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use lsp_types::Url;
use lsp_types::notification::{
    DidChangeTextDocument, DidOpenTextDocument, Initialized, Notification,
};
use lsp_types::request::{Request, WorkspaceConfiguration};
use serde_json::{Value, json};

use super::client::{AnalyzerEvent, Client, merge_json};
use super::diagnostics::AnalyzedFile;
use super::positions::PositionMap;
use crate::options::CargoArgs;
use crate::tasks::blocking;
use crate::text::{clip, without_bom};
use crate::workspace::{
    MANIFEST, Snapshot, TargetKind, Workspace, WorkspaceState, is_rust, manifest_dir,
};

const RETRY_DELAY: Duration = Duration::from_millis(50);
/// Enough to keep it busy, and few enough that an abandoned search does not delay the next.
const MAX_OPEN_REQUESTS: usize = 256;
const MAX_STATUS_CHARS: usize = 200;

/// A workspace at one moment, with the flags under which cargo sees it.
pub struct Project {
    pub state: WorkspaceState,
    pub args: CargoArgs,
}

/// A rust-analyzer whose documents are the files on disk.
pub struct DiskAnalyzer {
    client: Client,
    settings: Value,
    /// The files as rust-analyzer knows them.
    snapshot: Arc<Snapshot>,
    opened: HashMap<PathBuf, Document>,
    /// What its last status said is wrong. Empty if nothing is.
    status_message: String,
    /// The files for which it has another text than the disk, each with that text.
    altered: BTreeMap<PathBuf, String>,
    has_exited: bool,
}

/// A file that rust-analyzer has open.
#[derive(Clone)]
pub struct Document {
    pub uri: Url,
    /// Without a byte order mark.
    pub text: Arc<str>,
    version: i32,
}

impl DiskAnalyzer {
    pub(super) async fn start(project: &Project) -> Result<DiskAnalyzer> {
        let root = &project.state.workspace.root;
        let settings = settings_for(project);
        let params = json!({
            "processId": null,
            "rootUri": Url::from_file_path(root).ok(),
            // Claiming to watch the files keeps it from doing so.
            "capabilities": {"workspace": {"didChangeWatchedFiles": {"dynamicRegistration": true}}},
        });
        let client = Client::start(root, params, settings.clone()).await?;
        client.notify(Initialized::METHOD, &json!({}));
        Ok(DiskAnalyzer {
            client,
            settings,
            snapshot: project.state.snapshot.clone(),
            opened: HashMap::new(),
            status_message: String::new(),
            altered: BTreeMap::new(),
            has_exited: false,
        })
    }

    /// Whether something has changed that rust-analyzer reads or builds only when it loads.
    pub(super) fn needs_restart(&self, project: &Project) -> bool {
        if self.settings != settings_for(project) {
            return true;
        }
        let changed = project.state.snapshot.edits_since(&self.snapshot);
        changed.iter().any(|file| {
            let extension = file.extension().unwrap_or_default();
            extension == "toml"
                || extension == "lock"
                || !file.exists()
                || is_built_at_load(file, &project.state.workspace, &self.snapshot)
        })
    }

    /// Waits until it has loaded, and sends it the texts that it lacks.
    pub(super) async fn catch_up(&mut self, project: &Project) -> Result<()> {
        while !self.client.is_quiescent {
            self.next_event().await?;
        }
        // Without std, it would report `println!` and all else from there as errors.
        let status = &self.status_message;
        ensure!(
            !status.contains("sysroot") && !status.contains("standard library"),
            "rust-analyzer cannot load the standard library (`rustup component add rust-src`): {}",
            clip(status.lines().next().unwrap_or_default(), MAX_STATUS_CHARS)
        );
        // A text that is sent takes effect in order, while a change on disk is loaded later.
        let snapshot = &project.state.snapshot;
        let changed = snapshot.edits_since(&self.snapshot);
        let changed = changed.iter().filter(|file| is_rust(file));
        let mut to_send: Vec<PathBuf> = std::mem::take(&mut self.altered).into_keys().collect();
        to_send.extend(changed.chain(snapshot.unsaved().keys()).cloned());
        self.snapshot = snapshot.clone();
        blocking(|| {
            for file in to_send {
                self.open(&file);
            }
        });
        Ok(())
    }

    pub(super) fn has_exited(&self) -> bool {
        self.has_exited
    }

    /// Returns the diagnostics of those of the files that can still be read.
    pub async fn analyze(&mut self, files: &[PathBuf]) -> Result<Vec<AnalyzedFile>> {
        let opened: Vec<_> = blocking(|| {
            files
                .iter()
                .filter_map(|path| Some((path, self.open(path)?)))
                .collect()
        });
        let mut analyzed = Vec::new();
        for (path, document) in opened {
            analyzed.push(self.pull(path, &document).await?);
        }
        Ok(analyzed)
    }

    /// Makes rust-analyzer see a file as the snapshot has it. `None` if that cannot be read.
    pub fn open(&mut self, path: &Path) -> Option<Document> {
        let text = self.snapshot.text(path)?;
        self.altered.remove(path);
        self.send_text(path, &text)
    }

    /// Makes rust-analyzer see another text in a file, until it is opened again or the lease ends.
    pub fn alter(&mut self, path: &Path, text: &str) -> Option<Document> {
        self.altered.insert(path.to_owned(), text.to_owned());
        self.send_text(path, text)
    }

    pub fn altered_texts(&self) -> impl Iterator<Item = (&Path, &str)> {
        self.altered
            .iter()
            .map(|(path, text)| (path.as_path(), text.as_str()))
    }

    /// Says what it has failed to load, such as a build script or a proc macro, and what to do.
    pub fn complaint(&self) -> Option<String> {
        let message = self
            .status_message
            .lines()
            .find(|line| !line.trim().is_empty())?;
        Some(format!(
            "rust-analyzer has not loaded all of the workspace, so repair what `check` shows and call again ({})",
            clip(
                message.trim().trim_end_matches(['.', ':']),
                MAX_STATUS_CHARS
            )
        ))
    }

    pub fn ensure_healthy(&self) -> Result<()> {
        match self.complaint() {
            Some(complaint) => bail!(complaint),
            None => Ok(()),
        }
    }

    /// Converts the positions in one of its answers about this text.
    pub fn positions(&self, text: Arc<str>) -> PositionMap {
        PositionMap::for_analyzer(text, self.client.encoding)
    }

    /// Sends a request, as often as it takes to get an answer. The inner error is its refusal, and
    /// the outer one says that it has stopped.
    pub async fn request(&mut self, method: &str, params: &Value) -> Result<Result<Value, String>> {
        let mut responses = self.request_all(&[(method, params.clone())]).await?;
        Ok(responses.remove(0))
    }

    /// Like [`DiskAnalyzer::request`] for many, which it works on at the same time.
    pub async fn request_all(
        &mut self,
        requests: &[(&str, Value)],
    ) -> Result<Vec<Result<Value, String>>> {
        let mut responses = vec![Ok(Value::Null); requests.len()];
        let mut unsent: Vec<usize> = (0..requests.len()).rev().collect();
        let mut awaited = HashMap::new();
        loop {
            while awaited.len() < MAX_OPEN_REQUESTS
                && let Some(index) = unsent.pop()
            {
                let (method, params) = &requests[index];
                awaited.insert(self.client.send_request(method, params), index);
            }
            if awaited.is_empty() {
                return Ok(responses);
            }
            let mut has_repeats = false;
            // After one that must be repeated, the others are awaited too.
            while !awaited.is_empty() {
                let AnalyzerEvent::Message(mut response) = self.next_event().await? else {
                    continue;
                };
                let id = response["id"].as_str().unwrap_or_default();
                if response.get("method").is_some() {
                    continue;
                }
                let Some(index) = awaited.remove(id) else {
                    continue;
                };
                if self.client.must_repeat(&response) {
                    unsent.push(index);
                    has_repeats = true;
                } else if let Some(refusal) = response["error"]["message"].as_str() {
                    responses[index] = Err(refusal.to_owned());
                } else {
                    responses[index] = Ok(response["result"].take());
                }
                if !has_repeats && awaited.len() <= MAX_OPEN_REQUESTS / 2 {
                    break;
                }
            }
            if has_repeats {
                tokio::time::sleep(RETRY_DELAY).await;
            }
        }
    }

    /// Answers rust-analyzer's requests between leases, and returns why it has exited.
    pub(super) async fn run_until_exit(&mut self) -> anyhow::Error {
        loop {
            if let Err(error) = self.next_event().await {
                return error;
            }
        }
    }

    /// Waits for one event, and answers it if it is a request.
    async fn next_event(&mut self) -> Result<AnalyzerEvent> {
        let event = self.client.next_event().await;
        self.has_exited = event.is_err();
        let event = event?;
        if let AnalyzerEvent::Status(status) = &event {
            let message = status["message"].as_str().unwrap_or_default();
            message.clone_into(&mut self.status_message);
        }
        if let AnalyzerEvent::Message(message) = &event
            && let Some(method) = message["method"].as_str()
            && let Some(id) = message.get("id")
        {
            if method == WorkspaceConfiguration::METHOD {
                self.client.respond_with_settings(id, self.settings.clone());
            } else {
                self.client.respond(json!({"id": id, "result": null}));
            }
        }
        Ok(event)
    }

    /// Opens a file in rust-analyzer, or replaces its text there if that differs.
    pub fn send_text(&mut self, path: &Path, text: &str) -> Option<Document> {
        let uri = Url::from_file_path(path).ok()?;
        let text: Arc<str> = without_bom(text).into();
        let earlier = self.opened.get(path);
        if earlier.is_some_and(|file| file.text == text) {
            return earlier.cloned();
        }
        let version = earlier.map_or(1, |file| file.version + 1);
        if earlier.is_some() {
            let document = json!({"uri": uri, "version": version});
            let params = json!({"textDocument": document, "contentChanges": [{"text": text}]});
            self.client.notify(DidChangeTextDocument::METHOD, &params);
        } else {
            let item = json!({"uri": uri, "languageId": "rust", "version": version, "text": text});
            let params = json!({"textDocument": item});
            self.client.notify(DidOpenTextDocument::METHOD, &params);
        }
        let file = Document { uri, text, version };
        self.opened.insert(path.to_owned(), file.clone());
        Some(file)
    }

    /// Pulls a file's diagnostics, as often as it takes to get them.
    async fn pull(&mut self, path: &Path, file: &Document) -> Result<AnalyzedFile> {
        self.client.pull(path, &file.uri, &file.text);
        loop {
            match self.next_event().await? {
                AnalyzerEvent::Pulled(analyzed) if analyzed.path == path => return Ok(analyzed),
                AnalyzerEvent::PullCancelled(cancelled) if cancelled == path => {
                    tokio::time::sleep(RETRY_DELAY).await;
                    self.client.pull(path, &file.uri, &file.text);
                }
                _ => {}
            }
        }
    }
}

/// Whether a file is part of a proc macro, a build script, or a target's root that `loaded` lacks.
fn is_built_at_load(file: &Path, workspace: &Workspace, loaded: &Snapshot) -> bool {
    let own_package = workspace.member_containing(file).map(manifest_dir);
    workspace.members.iter().any(|package| {
        package.targets.iter().any(|target| {
            if target.is_proc_macro() {
                return own_package == Some(manifest_dir(package));
            }
            let is_build_script = TargetKind::from_target(target) == TargetKind::BuildScript;
            target.src_path == file && (is_build_script || loaded.file_hash(file).is_none())
        })
    })
}

/// The settings under which rust-analyzer sees the code as the project's cargo does.
fn settings_for(Project { state, args }: &Project) -> Value {
    let mut extra_args = Vec::new();
    if state.workspace.is_locked(args) || args.frozen {
        extra_args.push("--locked");
    }
    if args.offline || args.frozen {
        extra_args.push("--offline");
    }
    let mut settings = json!({
        "cachePriming": {"enable": false},
        "files": {"watcher": "client"},
        "diagnostics": {"experimental": {"enable": true}},
        "linkedProjects": [state.workspace.root.join(MANIFEST).to_string_lossy()],
        "cargo": {
            // Its default also has `miri`, which cargo does not set.
            "cfgs": ["debug_assertions"],
            "extraArgs": extra_args,
            "extraEnv": {"CARGO_TARGET_DIR": state.workspace.target_dir.to_string_lossy()},
        },
    });
    merge_json(&mut settings, &cfg_settings(args));
    settings
}

/// Returns the settings for the features and the platform that cargo's flags select, as far as
/// those are not the default ones.
pub fn cfg_settings(args: &CargoArgs) -> Value {
    let features = args.features.iter().flat_map(|list| list.split([',', ' ']));
    let features: Vec<&str> = features.filter(|name| !name.is_empty()).collect();
    let mut cargo = json!({});
    if args.all_features {
        cargo["features"] = json!("all");
    } else if !features.is_empty() {
        cargo["features"] = json!(features);
    }
    if args.no_default_features {
        cargo["noDefaultFeatures"] = json!(true);
    }
    if let Some(triple) = args.target_triples.first() {
        cargo["target"] = json!(triple);
    }
    json!({"cargo": cargo})
}
