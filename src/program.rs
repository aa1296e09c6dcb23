//! Starts the runtime and the subcommand that the command line names, and stops them at a signal.

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use crate::cli::{self, Command, Lookup, Steps};
use crate::log::OrLog;
use crate::options::{CheckerName, Refactoring, Rewrite};
use crate::tasks::catch_panic;
use crate::{hook, log, lsp, mcp, process, syntax};

/// How long tasks get to kill their children and undo half-made fixes. A thread that is blocked on
/// stdin never ends, so this is also the longest that an exit waits.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(300);
/// How long an interrupted test run gets to report which tests hang.
const LAST_REPORT_TIMEOUT: Duration = Duration::from_secs(10);
/// The main thread's stack on Linux and macOS. A check's future is large, above all in a debug
/// build.
const STACK_BYTES: usize = 8 << 20;

pub fn main() -> ExitCode {
    if !cfg!(windows) {
        return start().into();
    }
    // On Windows the main thread has only 1 MB of stack.
    let builder = std::thread::Builder::new().stack_size(STACK_BYTES);
    match builder.spawn(start).map(std::thread::JoinHandle::join) {
        Ok(Ok(exit)) => exit.into(),
        Ok(Err(panic)) => std::panic::resume_unwind(panic),
        Err(error) => cli::fail(&error.into()).into(),
    }
}

/// Runs the program, and returns its exit code.
fn start() -> u8 {
    let mut args: Vec<OsString> = std::env::args_os().skip(1).collect();
    // Cargo passes a subcommand its own name first.
    if args.first().is_some_and(|arg| arg == "diag") {
        args.remove(0);
    }
    if args
        .first()
        .is_some_and(|arg| arg == syntax::PARSER_COMMAND)
    {
        return u8::from(syntax::serve_parser().is_err());
    }
    if let Err(error) = log::start() {
        cli::print_error(&error);
    }
    let command = match cli::parse(&args) {
        Ok(command) => command,
        Err(exit) => return exit,
    };
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(2).thread_stack_size(STACK_BYTES);
    let runtime = match builder.enable_all().build() {
        Ok(runtime) => runtime,
        Err(error) => return cli::fail(&error.into()),
    };
    let exit = runtime.block_on(run_until_signal(command));
    runtime.shutdown_timeout(SHUTDOWN_TIMEOUT);
    exit
}

async fn run_until_signal(command: Command) -> u8 {
    let is_server = matches!(command, Command::Mcp(_) | Command::Lsp(_));
    let mut running = Box::pin(run(command));
    let signal = tokio::select! {
        biased;
        signal = stop_signal() => signal,
        exit = &mut running => return exit,
    };
    if !is_server {
        let has_listener = process::announce_interruption();
        if has_listener {
            let report = tokio::time::timeout(LAST_REPORT_TIMEOUT, running).await;
            report.or_log("report before the exit");
        }
    }
    128 + signal
}

/// Runs a subcommand, and returns its exit code.
async fn run(command: Command) -> u8 {
    let mut refactoring = None;
    let (steps, options) = match command {
        Command::Default(options) => (Steps::Default, options),
        Command::Check(options) => (Steps::Checker(CheckerName::Check), options),
        Command::Clippy(options) => (Steps::Checker(CheckerName::Clippy), options),
        Command::Doc(options) => (Steps::Checker(CheckerName::Doc), options),
        Command::Build(options) => (Steps::Checker(CheckerName::Build), options),
        Command::Fmt(options) => (Steps::Checker(CheckerName::Fmt), options),
        Command::Deny(options) => (Steps::Checker(CheckerName::Deny), options),
        Command::Machete(options) => (Steps::Checker(CheckerName::Machete), options),
        Command::Ready(options) => (Steps::Ready, options),
        Command::Test { names, mut options } => {
            options.cargo.trailing.splice(0..0, names);
            (Steps::Checker(CheckerName::Test), options)
        }
        Command::Rename { name, new, options } => {
            refactoring = Some(Refactoring::Rename {
                name,
                new_name: new,
            });
            (Steps::Default, options)
        }
        Command::Rewrite {
            pattern,
            template,
            of,
            options,
        } => {
            refactoring = Some(Refactoring::Rewrite(Rewrite {
                pattern,
                template,
                of,
            }));
            (Steps::Default, options)
        }
        Command::Uses { name, options } => {
            let format = options.format;
            return cli::finish(
                catch_panic(cli::look_up(Lookup::Uses(name), options)).await,
                format,
            );
        }
        Command::Expand { at, options } => {
            let format = options.format;
            return cli::finish(
                catch_panic(cli::look_up(Lookup::Expansion(at), options)).await,
                format,
            );
        }
        Command::Explain {
            name,
            full,
            max_bytes,
            format,
        } => {
            return cli::finish(
                catch_panic(cli::explain(&name, full, max_bytes)).await,
                format,
            );
        }
        Command::Workspace {
            manifest_path,
            max_bytes,
            format,
        } => {
            let answer = catch_panic(cli::workspace(manifest_path, max_bytes)).await;
            return cli::finish(answer, format);
        }
        Command::Completions { shell } => return cli::finish(Ok(cli::completions(shell)), None),
        Command::Hook { format } => {
            return cli::finish_hook(catch_panic(hook::reply(format.into())).await);
        }
        Command::InternalHookWorker { project, dir } => {
            return cli::finish_server(hook::serve_worker(project, dir).await);
        }
        Command::Mcp(options) => return cli::finish_server(mcp::serve(options).await),
        Command::Lsp(options) => return lsp::serve(options).await,
    };
    let format = options.format;
    cli::finish(
        catch_panic(cli::check(steps, refactoring, options)).await,
        format,
    )
}

/// Waits for a signal that asks us to stop, and returns its number.
#[cfg(unix)]
async fn stop_signal() -> u8 {
    let receive = async |number: i32| match tokio::signal::unix::signal(number.into()) {
        Ok(mut signals) => signals.recv().await.map_or(0, |()| number as u8),
        Err(_) => std::future::pending().await,
    };
    tokio::select! {
        biased;
        number = receive(libc::SIGINT) => number,
        number = receive(libc::SIGTERM) => number,
        number = receive(libc::SIGHUP) => number,
    }
}

#[cfg(not(unix))]
async fn stop_signal() -> u8 {
    const SIGINT: u8 = 2;
    match tokio::signal::ctrl_c().await {
        Ok(()) => SIGINT,
        Err(_) => std::future::pending().await,
    }
}
