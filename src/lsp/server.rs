//! The one loop that owns the server's state, and what it does for each message.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use futures::future::OptionFuture;
use lsp_types::error_codes::REQUEST_CANCELLED;
use lsp_types::notification::{
    Cancel, DidChangeConfiguration, DidChangeTextDocument, DidChangeWatchedFiles,
    DidChangeWorkspaceFolders, DidCloseTextDocument, DidOpenTextDocument, DidSaveTextDocument,
    Exit, Initialized, Notification,
};
use lsp_types::request::{
    CodeActionRequest, CodeActionResolveRequest, HoverRequest, Initialize, Request as _, Shutdown,
    WorkspaceConfiguration,
};
use lsp_types::{
    CodeAction, CodeActionParams, Diagnostic, MessageType, TextDocumentPositionParams,
    WorkspaceEdit,
};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tower_lsp::jsonrpc::ErrorCode;

use super::actions::{code_actions, rename_edit, rename_fix, rename_key};
use super::bridge::Bridge;
use super::documents::{Documents, WorkspaceFolder};
use super::editor::{Editor, Incoming, ProgressBar, Reply, Request};
use super::hover::{Explanations, HoverTarget};
use super::projects::{CheckUpdate, Projects};
use super::publisher::Publisher;
use super::renames::{Completions, PendingRenames};
use super::settings::{EditorCapabilities, EditorSettings, SECTION, server_capabilities};
use crate::analyzer::AnalyzerEvent;
use crate::engine::Engine;
use crate::log::OrLog;
use crate::options::{Job, LspOptions};
use crate::runs::{Update, Watch};
use crate::tasks::blocking;

const NOT_INITIALIZED: ErrorCode = ErrorCode::ServerError(-32002);
const REQUEST_FAILED: ErrorCode = ErrorCode::ServerError(-32803);

/// Serves an editor on stdin and stdout, and returns the exit code.
pub async fn serve(options: LspOptions) -> u8 {
    let (editor, writer) = Editor::connect();
    let exit_code = run_loop(editor, &options).await;
    // The answer to `shutdown` may still be on its way out.
    writer.await.or_log("finish writing to the editor");
    exit_code
}

async fn run_loop(editor: Editor, options: &LspOptions) -> u8 {
    let mut incoming = editor.listen();
    let (sender, mut updates) = unbounded_channel();
    let mut server = Server::new(editor, options, sender);
    loop {
        let bridge = server.bridge.as_mut();
        let analyzer_event = OptionFuture::from(bridge.map(|it| it.next_event(&server.documents)));
        tokio::select! {
            message = incoming.recv() => match message {
                None => return 0,
                Some(Incoming::Notification { method, .. }) if method == Exit::METHOD => {
                    // The protocol wants 1 for an `exit` without a `shutdown`.
                    return u8::from(server.lifecycle != Lifecycle::ShutDown);
                }
                Some(message) => server.on_message(message).await,
            },
            Some(event) = analyzer_event => isolated(|| server.on_analyzer_event(event)),
            Some((request, completions)) = server.renames.next() => {
                isolated(|| server.on_renames_completed(request, &completions));
            }
            Some(update) = updates.recv() => isolated(|| server.on_check_update(update)),
        }
    }
}

/// Runs a handler, which may read files. A panic in it costs one message.
fn isolated(handler: impl FnOnce()) {
    if blocking(|| catch_unwind(AssertUnwindSafe(handler))).is_err() {
        tracing::error!("a message was dropped after a panic");
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Lifecycle {
    Starting,
    Serving,
    ShutDown,
}

struct Server {
    editor: Editor,
    lifecycle: Lifecycle,
    capabilities: EditorCapabilities,
    /// From the command line and `initializationOptions`. The editor's configuration goes on top.
    base_settings: EditorSettings,
    /// Why `initializationOptions` were refused, if they were.
    base_error: Option<String>,
    settings: EditorSettings,
    /// The id of our last request for the settings.
    settings_request: Option<Value>,
    documents: Documents,
    projects: Projects,
    publisher: Publisher,
    explanations: Arc<Explanations>,
    engine: Arc<Engine>,
    renames: PendingRenames,
    /// Whether we stand in for rust-analyzer, even if ours has exited.
    is_only_server: bool,
    bridge: Option<Bridge>,
}

impl Server {
    fn new(editor: Editor, options: &LspOptions, updates: UnboundedSender<CheckUpdate>) -> Server {
        let engine = Engine::new();
        Server {
            lifecycle: Lifecycle::Starting,
            capabilities: EditorCapabilities::default(),
            base_settings: EditorSettings::new(options.max_diagnostics),
            settings: EditorSettings::new(options.max_diagnostics),
            base_error: None,
            settings_request: None,
            documents: Documents::default(),
            projects: Projects::new(engine.clone(), editor.clone(), updates),
            publisher: Publisher::new(editor.clone()),
            explanations: Arc::new(Explanations::new(engine.clone())),
            engine,
            renames: PendingRenames::default(),
            is_only_server: options.analyzer,
            bridge: None,
            editor,
        }
    }

    async fn on_message(&mut self, message: Incoming) {
        match message {
            Incoming::Request(request)
                if request.method == Initialize::METHOD
                    && self.lifecycle == Lifecycle::Starting =>
            {
                request.reply.result(self.initialize(request.params).await);
            }
            Incoming::Request(request) => isolated(|| self.on_request(request)),
            Incoming::Notification { method, params } => {
                isolated(|| self.on_notification(&method, &params));
            }
            Incoming::Response(response) => isolated(|| self.on_response(response)),
        }
    }

    async fn initialize(&mut self, mut params: Value) -> Value {
        if !params.is_object() {
            params = json!({});
        }
        self.lifecycle = Lifecycle::Serving;
        self.capabilities = EditorCapabilities::from_json(&params["capabilities"]);
        self.projects.shows_progress = self.capabilities.has_progress;
        (self.base_settings, self.base_error) =
            self.settings_with(&params["initializationOptions"]);
        self.projects.settings_error.clone_from(&self.base_error);
        self.settings = self.base_settings.clone();
        self.documents.folders = WorkspaceFolder::from_initialize_params(&params);
        self.documents.encoding = self.capabilities.encoding;
        if self.is_only_server
            && let Err(error) = self.start_analyzer(params).await
        {
            self.on_analyzer_lost(&error);
        }
        let bridge = self.bridge.as_ref();
        let from_analyzer = bridge.map_or(&Value::Null, |it| &it.client.capabilities);
        json!({
            "capabilities": server_capabilities(self.documents.encoding, from_analyzer),
            "serverInfo": {"name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION")},
        })
    }

    /// Starts rust-analyzer with the parameters of the editor's own `initialize`.
    async fn start_analyzer(&mut self, params: Value) -> Result<()> {
        let folder = self.documents.folders.first();
        let dir = folder.map_or(Path::new("."), |folder| &folder.real);
        // Loading with other features first would build the dependencies twice.
        let settings = &self.settings;
        let job = Job::new(dir.to_owned(), settings.checker, settings.args.clone());
        let flags = self.engine.compile_args(&job).await.unwrap_or(job.args);
        let bridge = Bridge::start(self.editor.clone(), (dir, params), settings, flags).await?;
        self.documents.encoding = bridge.client.encoding;
        self.bridge = Some(bridge);
        Ok(())
    }

    fn on_request(&mut self, request: Request) {
        let method = request.method.as_str();
        if self.lifecycle == Lifecycle::Starting {
            let message = "the server is not initialized";
            return request.reply.error(NOT_INITIALIZED, message);
        }
        if self.lifecycle == Lifecycle::ShutDown || method == Initialize::METHOD {
            let message = format!("`{method}` cannot be sent now");
            return request.reply.error(ErrorCode::InvalidRequest, &message);
        }
        match method {
            Shutdown::METHOD => {
                self.lifecycle = Lifecycle::ShutDown;
                self.bridge = None;
                self.projects.stop();
                self.renames = PendingRenames::default();
                request.reply.result(Value::Null);
            }
            CodeActionRequest::METHOD => self.on_code_action(request, None),
            HoverRequest::METHOD => self.on_hover(request),
            CodeActionResolveRequest::METHOD
                if rename_key(request.params.get("data")).is_some() =>
            {
                let key = rename_key(request.params.get("data")).map(str::to_owned);
                self.start_renames(request, key.as_slice());
            }
            // Our other actions come with their edits, and carry no data for rust-analyzer to resolve.
            CodeActionResolveRequest::METHOD
                if request.params["data"].is_null() || self.bridge.is_none() =>
            {
                request.reply.result(request.params);
            }
            _ if self.is_only_server => self.forward(request, false, Reply::relay),
            _ => {
                let message = format!("`{method}` needs `cargo diag lsp --analyzer`");
                request.reply.error(ErrorCode::MethodNotFound, &message);
            }
        }
    }

    /// Passes a request to rust-analyzer, and its response to `finish`.
    ///
    /// Without rust-analyzer the response is null, since an error would pop up at every keystroke.
    /// It is also null while rust-analyzer loads, if we have an answer of our own to give.
    fn forward(
        &mut self,
        request: Request,
        has_own_answer: bool,
        finish: impl FnOnce(Reply, Value) + 'static,
    ) {
        match &mut self.bridge {
            Some(bridge) if bridge.client.is_quiescent || !has_own_answer => {
                bridge.forward_request(request, &self.documents, Box::new(finish));
            }
            _ => finish(request.reply, Value::Null),
        }
    }

    /// Answers with our quick fixes, followed by rust-analyzer's actions. If the editor cannot ask
    /// for a rename's edit later, the request waits, and comes here again with the `completions`.
    fn on_code_action(&mut self, mut request: Request, completions: Option<&Completions>) {
        // They are any server's, and one of an unknown shape must not cost the others.
        if let Some(Value::Array(named)) = request.params.pointer_mut("/context/diagnostics") {
            named.retain(|diagnostic| Diagnostic::deserialize(diagnostic).is_ok());
        }
        let Ok(params) = CodeActionParams::deserialize(&request.params) else {
            let message = "these are not the parameters of a code action request";
            return request.reply.error(ErrorCode::InvalidParams, message);
        };
        self.documents.activate(&params.text_document.uri);
        let diagnostics = self.projects.diagnostics(self.settings.max_diagnostics);
        let mut own = code_actions(&params, &diagnostics, &self.documents, self.capabilities);
        let keys = own.iter().filter_map(|it| rename_key(it.data.as_ref()));
        let keys: Vec<String> = keys.map(str::to_owned).collect();
        if let Some(completions) = completions {
            own = own
                .into_iter()
                .filter_map(|it| self.with_whole_edit(it, completions))
                .collect();
        } else if self.capabilities.resolves_edits {
            for action in own.iter_mut().filter(|action| action.data.is_some()) {
                action.edit = None;
            }
        } else if !keys.is_empty() {
            return self.start_renames(request, &keys);
        }
        let edit_count = self.documents.edit_count.clone();
        let edits_before = edit_count.get();
        self.forward(request, !own.is_empty(), move |reply, response| {
            // rust-analyzer also fails a request when its own state moves on. Ours then still hold.
            let is_stale = is_cancellation(&response) || edit_count.get() != edits_before;
            if response.get("error").is_some() && (own.is_empty() || is_stale) {
                return reply.relay(response);
            }
            let theirs = response["result"].as_array().into_iter().flatten().cloned();
            let own = own.iter().map(|action| json!(action));
            reply.result(own.chain(theirs).collect());
        });
    }

    /// Has a request wait until the renames with these keys are complete.
    fn start_renames(&mut self, request: Request, keys: &[String]) {
        let diagnostics = self.projects.diagnostics(self.settings.max_diagnostics);
        let job_for = |key: &String| {
            let definition = rename_fix(key, &diagnostics)?.renamed.as_ref()?;
            self.projects.rename_job(definition, &self.documents)
        };
        let jobs = keys.iter().filter_map(job_for).collect();
        let mut progress = None;
        if self.capabilities.has_progress {
            progress = Some(ProgressBar::begin(self.editor.clone(), "finding all uses"));
        }
        self.renames
            .start(request, jobs, self.engine.clone(), progress);
    }

    fn on_renames_completed(&mut self, mut request: Request, completions: &Completions) {
        let Some(key) = rename_key(request.params.get("data")) else {
            return self.on_code_action(request, Some(completions));
        };
        match self.rename_edit(key, completions) {
            Ok((edit, warning)) => {
                if let Some(warning) = warning {
                    self.editor.show(MessageType::WARNING, &warning);
                }
                request.params["edit"] = json!(edit);
                request.reply.result(request.params);
            }
            Err(error) => {
                request.reply.error(REQUEST_FAILED, &format!("{error:#}"));
            }
        }
    }

    /// Completes the action of a rename, or drops it. The user has not chosen it, so all that there
    /// is to say goes to the log.
    fn with_whole_edit(
        &self,
        mut action: CodeAction,
        completions: &Completions,
    ) -> Option<CodeAction> {
        let data = action.data.take();
        let Some(key) = rename_key(data.as_ref()) else {
            return Some(action);
        };
        let completed = self.rename_edit(key, completions);
        let logged = completed.inspect_err(|error| self.editor.log(&format!("{error:#}")));
        let (edit, warning) = logged.ok()?;
        if let Some(warning) = warning {
            self.editor.log(&warning);
            action.title += " (some may be left; see the log)";
        }
        action.edit = Some(edit);
        Some(action)
    }

    fn rename_edit(
        &self,
        key: &str,
        completions: &Completions,
    ) -> Result<(WorkspaceEdit, Option<String>)> {
        let diagnostics = self.projects.diagnostics(self.settings.max_diagnostics);
        rename_edit(
            key,
            completions,
            &diagnostics,
            &self.documents,
            self.capabilities,
        )
    }

    /// Answers with the diagnostics under the cursor, followed by rust-analyzer's hover.
    fn on_hover(&mut self, request: Request) {
        let Some(target) = self.hover_target(&request.params) else {
            return self.forward(request, false, Reply::relay);
        };
        let explanations = self.explanations.clone();
        let is_markdown = self.capabilities.has_markdown;
        self.forward(request, true, move |reply, response| {
            if is_cancellation(&response) {
                return reply.relay(response);
            }
            tokio::spawn(async move {
                let hover = target.render(&explanations, &response["result"], is_markdown);
                reply.result(hover.await);
            });
        });
    }

    fn hover_target(&mut self, params: &Value) -> Option<HoverTarget> {
        let at = TextDocumentPositionParams::deserialize(params).or_log("read a hover request")?;
        self.documents.activate(&at.text_document.uri);
        let path = self.documents.path_of(&at.text_document.uri)?;
        let dir = self.projects.dir_for(&path)?;
        let diagnostics = self.projects.diagnostics(self.settings.max_diagnostics);
        HoverTarget::find(&path, at.position, dir, &diagnostics, &self.documents)
    }

    fn on_notification(&mut self, method: &str, params: &Value) {
        if self.lifecycle != Lifecycle::Serving {
            return;
        }
        // This includes `$/cancelRequest`.
        if let Some(bridge) = &self.bridge {
            bridge.forward_notification(method, params);
        }
        match method {
            Initialized::METHOD => {
                self.request_settings();
                // An editor that only answers requests has sent no settings for it.
                if let Some(bridge) = &self.bridge
                    && self.capabilities.has_configuration
                {
                    bridge.refresh_settings();
                }
                self.sync_projects();
                self.publish(None);
            }
            DidOpenTextDocument::METHOD => {
                let file = self.documents.did_open(params);
                self.sync_projects();
                self.after_edit(file);
            }
            DidChangeTextDocument::METHOD => {
                let file = self.documents.did_change(params);
                self.after_edit(file);
            }
            DidCloseTextDocument::METHOD => {
                let file = self.documents.did_close(params);
                if let Some(file) = &file {
                    self.publisher.analyzed.remove(file);
                }
                self.after_edit(file);
            }
            DidSaveTextDocument::METHOD => {
                self.documents.did_save(params);
                self.sync_projects();
                self.sync_live_checks();
                self.projects.watches().for_each(Watch::force_check);
            }
            Cancel::METHOD => self.renames.cancel(&params["id"]),
            DidChangeWatchedFiles::METHOD => self.projects.watches().for_each(Watch::nudge),
            DidChangeWorkspaceFolders::METHOD => {
                let removed = WorkspaceFolder::from_list(&params["event"]["removed"]);
                let folders = &mut self.documents.folders;
                folders.retain(|folder| !removed.contains(folder));
                folders.extend(WorkspaceFolder::from_list(&params["event"]["added"]));
                self.projects.stop_in(&removed);
                self.sync_projects();
                self.publish(None);
            }
            DidChangeConfiguration::METHOD => {
                if params["settings"][SECTION].is_object() || !self.capabilities.has_configuration {
                    self.configure(&params["settings"]);
                } else {
                    self.request_settings();
                }
            }
            _ => {}
        }
    }

    /// Updates all that depends on a file's buffer. `None` means that no buffer has changed.
    fn after_edit(&mut self, file: Option<PathBuf>) {
        let Some(file) = file else { return };
        self.sync_live_checks();
        self.publish(Some(&file));
        if let Some(bridge) = &mut self.bridge {
            bridge.schedule_pull();
        }
    }

    fn on_response(&mut self, response: Value) {
        if response.get("id") == self.settings_request.as_ref()
            && self.lifecycle == Lifecycle::Serving
        {
            self.configure(&response["result"][0]);
        } else if let Some(bridge) = &mut self.bridge {
            bridge.forward_response(response, &self.settings);
        }
    }

    fn request_settings(&mut self) {
        if self.capabilities.has_configuration {
            let params = json!({"items": [{"section": SECTION}]});
            self.settings_request =
                Some(self.editor.request(WorkspaceConfiguration::METHOD, params));
        }
    }

    /// Returns the base settings with `given` on top. If that is invalid, the present settings stay.
    fn settings_with(&self, given: &Value) -> (EditorSettings, Option<String>) {
        match self.base_settings.with(given) {
            Ok(settings) => (settings, None),
            Err(error) => {
                let message = format!("the settings are ignored: {error:#}");
                self.editor.show(MessageType::ERROR, &message);
                (self.settings.clone(), Some(message))
            }
        }
    }

    /// Applies the editor's configuration. A fault in the base settings stays until it has any.
    fn configure(&mut self, given: &Value) {
        let (settings, mut error) = self.settings_with(given);
        if given.as_object().is_none_or(Map::is_empty) {
            error.clone_from(&self.base_error);
        }
        if settings == self.settings && error == self.projects.settings_error {
            return;
        }
        if let Some(bridge) = &self.bridge
            && settings.analyzer != self.settings.analyzer
        {
            bridge.refresh_settings();
        }
        self.projects.settings_error = error;
        self.settings = settings;
        self.projects.apply_limit(self.settings.max_diagnostics);
        self.sync_projects();
        self.sync_live_checks();
        self.publish(None);
    }

    fn on_check_update(&mut self, CheckUpdate { generation, update }: CheckUpdate) {
        if self.lifecycle != Lifecycle::Serving {
            return;
        }
        let is_activity = matches!(update, Update::Activity(_));
        let is_done = matches!(update, Update::Done(_));
        let limit = self.settings.max_diagnostics;
        self.projects.apply_update(generation, update, limit);
        if is_done {
            if let Some(bridge) = &mut self.bridge
                && let Some(outcome) = self.projects.saved_outcome(generation)
            {
                bridge.on_checked(&outcome.state.workspace);
                bridge.set_flags(self.projects.common_flags().unwrap_or_default());
            }
            self.projects
                .sync_live_checks(&self.documents, &self.settings, Some(generation));
            self.sync_projects();
            self.publish(None);
            // This comes last, so that an editor that sees the end has all the diagnostics.
            self.projects.end_progress(generation);
        } else if !is_activity {
            self.publish(None);
        }
    }

    fn on_analyzer_event(&mut self, event: Result<AnalyzerEvent>) {
        match (event, &mut self.bridge) {
            (Ok(AnalyzerEvent::Pulled(mut file)), _) => {
                if self.documents.open.contains_key(&file.path) {
                    file.find_statements();
                    self.publisher.analyzed.insert(file.path.clone(), file);
                    self.publish(None);
                }
            }
            (Ok(event), Some(bridge)) => bridge.on_event(event, &self.documents, &self.settings),
            (Ok(_), None) => {}
            (Err(error), _) => self.on_analyzer_lost(&error),
        }
    }

    fn on_analyzer_lost(&mut self, error: &anyhow::Error) {
        self.bridge = None;
        let message = format!("{error:#}; cargo's diagnostics go on without it");
        self.editor.show(MessageType::WARNING, &message);
        self.publisher.analyzed.clear();
        self.publish(None);
    }

    fn sync_projects(&mut self) {
        self.projects.sync(&self.documents, &self.settings);
    }

    fn sync_live_checks(&mut self) {
        let projects = &mut self.projects;
        let has_new_diagnostics = projects.sync_live_checks(&self.documents, &self.settings, None);
        if has_new_diagnostics {
            self.publish(None);
        }
    }

    fn publish(&mut self, edited: Option<&Path>) {
        let limit = self.settings.max_diagnostics;
        self.publisher
            .publish(edited, &self.projects, &self.documents, limit);
    }
}

fn is_cancellation(response: &Value) -> bool {
    response["error"]["code"] == REQUEST_CANCELLED
}
