//! The Model Context Protocol server: lists the tools and answers their calls, over any transport.

mod batches;
mod directories;
mod http;
mod stdio;
mod tools;

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities,
    ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Map, Value};
use tokio::sync::watch;
use tokio::time::Instant;

use self::directories::Directories;
use self::tools::{Tool, ToolArguments};
use crate::diagnostic::Status;
use crate::engine::Engine;
use crate::log::OrLog;
use crate::options::{
    Budget, Call, CargoArgs, Cfgs, CheckerName, Format, Frontend, Job, McpOptions, View,
};
use crate::report::format;
use crate::runs::Watch;
use crate::tasks::{catch_panic, lock};

const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// How often progress is repeated. Hosts give up on a call that has shown none for a while.
const HEARTBEAT: Duration = Duration::from_secs(10);
/// Each watched check runs at every change, ahead of the one that the caller is waiting for.
const MAX_WATCHED: usize = 3;

/// Serves on the transport that the options ask for, until the client or a signal ends it.
pub async fn serve(options: McpOptions) -> Result<()> {
    let server = Arc::new(Server::new(options)?);
    match &server.options.http {
        Some(address) => http::serve(server.clone(), address).await,
        None => stdio::serve(server).await,
    }
}

struct Server {
    engine: Arc<Engine>,
    tools: Vec<Tool>,
    directories: Directories,
    format: Format,
    budget: Budget,
    wait: Duration,
    options: McpOptions,
    /// With `--watch`, the checks that are kept up to date, the most recently asked for last.
    watched: Mutex<Vec<(Job, Watch)>>,
}

impl Server {
    fn new(options: McpOptions) -> Result<Server> {
        Ok(Server {
            engine: Engine::new(),
            tools: tools::enabled(&options.disabled_tools)?,
            directories: Directories::new(&options.workspaces)?,
            format: options.format.into(),
            budget: options.budget.resolve(Budget::DEFAULT)?,
            wait: Duration::try_from_secs_f64(options.wait)
                .context("--wait takes a number of seconds, 0 or more")?,
            options,
            watched: Mutex::default(),
        })
    }

    async fn answer(
        &self,
        tool: Tool,
        arguments: Map<String, Value>,
        client: &RequestContext<RoleServer>,
        on_progress: &(dyn Fn(&str) + Sync),
    ) -> Result<CallToolResult> {
        let deadline = Instant::now().checked_add(self.wait);
        let given = tool.parse_arguments(arguments)?;
        let directories =
            self.directories
                .for_call(&given.path, given.has_absolute_files(), client);
        let directories = directories.await;
        let (dir, allowed) = directories.resolve(&given.path)?;
        let mut job = Job::new(dir, None, self.cargo_args(&given)?);
        let max_bytes = self.budget.bytes;
        let mut is_ready = tool == Tool::Ready;
        match tool {
            Tool::Explain => {
                let code = given.code.context(
                    "`explain` needs `code`: such as E0308, clippy::ptr_arg, Vec::retain or a \
                     package",
                )?;
                let text = self
                    .engine
                    .explain(&code, &job.dir, given.report.full, max_bytes)
                    .await?;
                return Ok(text_result(text, false));
            }
            Tool::Workspace => {
                let text = self.engine.members(&job.dir, &job.args, max_bytes).await?;
                return Ok(text_result(text, false));
            }
            Tool::Test => job.checker = Some(CheckerName::Test),
            Tool::Uses | Tool::Expand => {}
            Tool::Check | Tool::Fix | Tool::Ready => match given.checker.as_deref() {
                Some(name @ ("test" | "ready")) if tool == Tool::Fix => {
                    ensure!(
                        self.tools.contains(&Tool::Test),
                        "`checker` cannot be `{name}`: this server runs no tests"
                    );
                    is_ready = name == "ready";
                    if !is_ready {
                        job.checker = Some(CheckerName::Test);
                    }
                }
                Some(name) => job.checker = Some(CheckerName::parse(name, CheckerName::CALLABLE)?),
                None => {}
            },
        }

        let budget = given
            .budget
            .resolve(self.budget)
            .context("in `max_bytes`")?;
        let mut view = given.report.view(self.format, budget, Frontend::Mcp);
        view.analyzer = tool == Tool::Check && given.analyzer.unwrap_or(self.options.analyzer);
        view.allowed_dirs = allowed;
        job.scope = view.scope(is_ready);
        let repair = given.report.repair(given.report.apply.is_empty());
        if given.path.is_empty() {
            if let Some((dir, files)) = directories.follow_files(&view.files) {
                job.dir = dir;
                view.files = files;
            }
            // A fix's id holds in one worktree only.
            let names_worktree =
                !repair.ids.is_empty() || view.files.iter().any(|file| file.is_absolute());
            if tool == Tool::Fix && !repair.dry_run && !names_worktree {
                directories.refuse_ambiguous_write()?;
            }
        }

        let call = Call {
            job: &job,
            view: &view,
            deadline,
            on_progress,
        };
        let report = match (tool, given.refactoring()?) {
            (Tool::Uses, _) => {
                let name = given
                    .name
                    .context("`uses` needs `name`, such as Span::new")?;
                return Ok(text_result(self.engine.uses(&name, &call).await?, false));
            }
            (Tool::Expand, _) => {
                let at = given
                    .at
                    .context("`expand` needs `at`, such as src/lib.rs:12")?;
                return Ok(text_result(self.engine.expand(&at, &call).await?, false));
            }
            (_, Some(refactoring)) => {
                self.engine
                    .refactor(&call, &refactoring, repair.dry_run)
                    .await?
            }
            (Tool::Fix, None) => self.engine.fix(&call, &repair).await?,
            _ => self.engine.check(&call).await?,
        };
        if self.options.watch {
            self.watch(job, View::new(view.format, view.budget, view.frontend));
        }
        // Hosts double or cut the text of an error, so the text format marks only real errors.
        let is_error = report.status == Status::Failed && self.format == Format::Json;
        Ok(text_result(
            format::render(self.format, &report, ""),
            is_error,
        ))
    }

    fn cargo_args(&self, given: &ToolArguments) -> Result<CargoArgs> {
        let mut args = CargoArgs::parse_confined(&given.args).context("in `args`")?;
        args.no_locked |= self.options.no_locked && args.may_write_lock_file();
        args.testing.failed_first |= given.failed_first;
        args.testing.affected |= given.affected;
        if let Some(name) = &given.cfgs {
            args.cfgs = Some(Cfgs::parse(name)?);
        }
        Ok(args)
    }

    /// Keeps this job's result up to date from now on, at the cost of the least recently used one.
    fn watch(&self, job: Job, view: View) {
        let mut watched = lock(&self.watched);
        let watch = match watched.iter().position(|(known, _)| *known == job) {
            Some(index) => Some(watched.remove(index).1),
            None => self.engine.watch_ahead(job.clone(), view),
        };
        if let Some(watch) = watch {
            watched.push((job, watch));
        }
        if watched.len() > MAX_WATCHED {
            watched.remove(0);
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let implementation = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(implementation)
            .with_instructions(tools::instructions(&self.tools))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let definitions = self
            .tools
            .iter()
            .map(|tool| tool.definition(self.format, &self.tools));
        serde_json::from_value(definitions.collect())
            .map(ListToolsResult::with_all_items)
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(&tool) = self.tools.iter().find(|tool| tool.name() == request.name) else {
            let names = tools::names(&self.tools);
            let message = format!("there is no tool `{}`; the tools are {names}", request.name);
            return Err(ErrorData::invalid_params(message, None));
        };
        let (sender, activities) = watch::channel("starting".to_owned());
        let on_progress = |activity: &str| {
            if !activity.is_empty() {
                sender.send_replace(activity.to_owned());
            }
        };
        let arguments = request.arguments.unwrap_or_default();
        let answer = tokio::select! {
            answer = catch_panic(self.answer(tool, arguments, &context, &on_progress)) => answer,
            // rmcp lets a cancelled handler run on. Dropping the work is what ends cargo.
            () = context.ct.cancelled() => Err(anyhow!("the call was cancelled")),
            never = report_progress(&context, activities) => match never {},
        };
        let on_error = |error| text_result(format::error(self.format, &error), true);
        Ok(answer.unwrap_or_else(on_error).into())
    }
}

fn text_result(text: String, is_error: bool) -> CallToolResult {
    let content = vec![ContentBlock::text(text)];
    if is_error {
        CallToolResult::error(content)
    } else {
        CallToolResult::success(content)
    }
}

/// Sends each new activity, and the last one again at every heartbeat, if the client has asked for
/// progress.
async fn report_progress(
    context: &RequestContext<RoleServer>,
    mut activities: watch::Receiver<String>,
) -> Infallible {
    if let Some(token) = context.meta.get_progress_token() {
        for step in 1_u32.. {
            let _ = tokio::time::timeout(HEARTBEAT, activities.changed()).await;
            let progress = ProgressNotificationParam::new(token.clone(), step.into())
                .with_message(activities.borrow_and_update().clone());
            let sent = context.peer.notify_progress(progress).await;
            sent.or_log("report progress");
        }
    }
    std::future::pending().await
}
