//! Runs cargo once, streaming what it says.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::{AsyncRead, BufReader};
use tokio::sync::watch;

use super::command::Invocation;
use super::coverage::Coverage;
use super::ledger::Ledger;
use super::reader::{Line, Reader};
use super::test_output::TestOutput;
use super::{panic, stderr, units};
use crate::diagnostic::{Diagnostic, Level, Merged, Note, NoteKind, TestTotals, Tool};
use crate::options::Checker;
use crate::process::{Lines, Tree};
use crate::workspace::{Inputs, Snapshot, Workspace, cannot_start_cargo, dir_of, paths};

/// How long a pipe may stay silent after cargo's exit. A daemon that a build started can hold it
/// open for good.
const DRAIN: Duration = Duration::from_millis(200);
const PIPE_BUFFER: usize = 64 << 10;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Progress {
    /// Such as `checking demo` or `waiting for file lock on build directory`.
    pub activity: String,
    /// Distinct diagnostics so far.
    pub found: usize,
}

/// What others can see of a run while it lasts.
#[derive(Default)]
pub struct Live {
    pub progress: watch::Sender<Progress>,
    found: Mutex<Merged>,
}

impl Live {
    pub fn found(&self) -> MutexGuard<'_, Merged> {
        self.found.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn add(&self, diagnostic: Diagnostic) {
        let mut found = self.found();
        found.add(diagnostic);
        self.progress.send_if_modified(|progress| std::mem::replace(&mut progress.found, found.len()) != found.len());
    }

    fn announce(&self, activity: &str) {
        self.progress
            .send_if_modified(|progress| std::mem::replace(&mut progress.activity, activity.to_owned()) != activity);
    }
}

pub struct Finished {
    /// 128 plus the signal if cargo was killed, as a shell would say.
    pub exit_code: i32,
    /// In source order.
    pub diagnostics: Vec<Diagnostic>,
    pub coverage: Coverage,
    pub tests: Option<TestTotals>,
    /// Every file that a compiler read, and every local package.
    pub inputs: Inputs,
    /// False if the compiler kept no list of what it read, as for documentation.
    pub knows_inputs: bool,
    /// The files of the units that passed, but for those that a failed unit read too.
    pub passed_files: HashSet<PathBuf>,
    /// Folders of the packages that failed before the compiler listed what it read.
    pub unlisted: BTreeSet<PathBuf>,
}

/// `None` means that cargo passed stale units as fresh. They are discarded, so run it again.
pub async fn run(
    invocation: &Invocation,
    workspace: &Workspace,
    snapshot: &Snapshot,
    live: &Live,
) -> Result<Option<Finished>> {
    *live.found() = Merged::default();
    let ledger = Ledger::open(workspace, || {
        live.announce("waiting for the lock on the build directory, which another check holds")
    })
    .await;
    live.progress.send_replace(Progress { activity: "starting cargo".to_owned(), found: 0 });
    let mut run = Run {
        invocation,
        workspace,
        snapshot,
        live,
        reader: Reader::new(&workspace.root, false),
        started: ledger.opened,
        ledger: Some(ledger),
        had_to_wait: false,
        knows_inputs: true,
        inputs: Inputs::default(),
        tests: None,
    };

    let (mut tree, out, err) = spawn(invocation).map_err(cannot_start_cargo)?;
    let [mut out, mut err] = [out, err].map(|pipe| Lines::new(BufReader::with_capacity(PIPE_BUFFER, pipe)));
    let (mut out_open, mut err_open, mut status) = (true, true, None);
    while out_open || err_open {
        let (line, is_stderr) = tokio::select! {
            biased;
            line = out.next(), if out_open => (line, false),
            line = err.next(), if err_open => (line, true),
            exit = tree.child.wait(), if status.is_none() => {
                status = Some(exit);
                continue;
            }
            () = tokio::time::sleep(DRAIN), if status.is_some() => break,
        };
        match line.context("cannot read cargo's output")? {
            Some(line) => run.read(&String::from_utf8_lossy(line), is_stderr),
            None if is_stderr => err_open = false,
            None => out_open = false,
        }
        // Tests must not hold the lock, nor run on stale binaries.
        if run.tests.is_some() && run.audit()? {
            return Ok(None);
        }
    }
    let status = match status {
        Some(status) => status,
        None => tree.child.wait().await,
    };
    let status = status.context("cannot wait for cargo")?;
    drop(tree);
    Ok(if run.audit()? { None } else { Some(run.finish(status).await) })
}

type Pipe = Box<dyn AsyncRead + Send + Unpin>;

/// Starts cargo. For tests, both streams come in place of stderr: cargo names each test binary
/// there and the binary answers on stdout, so only their order tells whose output is whose.
fn spawn(invocation: &Invocation) -> io::Result<(Tree, Pipe, Pipe)> {
    let mut command = invocation.command();
    let (reader, writer) = io::pipe()?;
    if invocation.checker == Checker::Test {
        command.stdout(writer.try_clone()?);
    }
    command.stderr(writer);
    let mut tree = Tree::spawn(command)?;
    #[cfg(unix)]
    let handle = std::os::fd::OwnedFd::from(reader);
    #[cfg(windows)]
    let handle = std::os::windows::io::OwnedHandle::from(reader);
    let stderr = tokio::process::ChildStderr::from_std(handle.into())?;
    let stdout = tree.child.stdout.take().map_or(Box::new(tokio::io::empty()) as Pipe, |stdout| Box::new(stdout));
    Ok((tree, stdout, Box::new(stderr)))
}

struct Run<'a> {
    invocation: &'a Invocation,
    workspace: &'a Workspace,
    snapshot: &'a Snapshot,
    live: &'a Live,
    reader: Reader,
    started: i64,
    ledger: Option<Ledger>,
    had_to_wait: bool,
    knows_inputs: bool,
    inputs: Inputs,
    /// Present once the build is over and tests run.
    tests: Option<TestOutput>,
}

impl Run<'_> {
    fn read(&mut self, line: &str, is_stderr: bool) {
        if let Some(tests) = &mut self.tests {
            if let Some(name) = tests.read(line) {
                self.live.announce(&format!("testing {name}"));
            }
            return;
        }
        match self.reader.read(line) {
            Line::Diagnostic(diagnostic) => self.live.add(*diagnostic),
            Line::Text if is_stderr => {
                self.reader.keep_text(line);
                if let Some((verb, rest)) = stderr::status_of(line) {
                    self.read_status(verb, rest);
                }
            }
            Line::Text | Line::OtherJson => {}
        }
    }

    fn read_status(&mut self, verb: &str, rest: &str) {
        match verb {
            "Blocking" => {
                self.had_to_wait |= !rest.contains("package cache");
                self.live.announce(&format!("{rest}, which another cargo holds"));
            }
            "Finished" if self.invocation.checker == Checker::Test => {
                self.tests = Some(TestOutput::new(&self.reader.build, self.invocation, self.workspace))
            }
            "Finished" | "Generated" => {}
            _ => self.live.announce(&format!("{} {}", verb.to_lowercase(), rest.split(" v").next().unwrap_or(rest))),
        }
    }

    /// Checks cargo's idea of what is fresh, once, and says whether it was wrong.
    fn audit(&mut self) -> Result<bool> {
        let Some(ledger) = self.ledger.take() else { return Ok(false) };
        let units = units::of_build(&self.reader.build, self.invocation, self.workspace);
        let mut compiled = units.iter().filter(|unit| !unit.is_script_run).peekable();
        self.knows_inputs = self.invocation.checker != Checker::Doc
            && (compiled.peek().is_some() || self.reader.build.artifacts.is_empty())
            && compiled.all(|unit| unit.inputs.is_some());
        self.inputs.files.extend(units.iter().flat_map(|unit| unit.inputs.iter().flatten()).cloned());
        ledger.audit(&units, self.workspace, self.snapshot, self.had_to_wait)
    }

    async fn finish(mut self, status: ExitStatus) -> Finished {
        let mut found = self.live.found().clone();
        let has_errors = |found: &Merged| found.iter().any(|diagnostic| diagnostic.level == Level::Error);
        let context = stderr::Context {
            workspace: self.workspace,
            dir: &self.invocation.dir,
            has_compiler_errors: has_errors(&found),
            has_stray_errors: has_errors(&found) && self.reader.build.has_compiler_lines,
        };
        let text = self.reader.take_text();
        for diagnostic in stderr::diagnostics(&text, &context) {
            // Anyone in the build can print "error:". Only cargo can fail.
            if diagnostic.level == Level::Warning || !status.success() {
                found.add(diagnostic);
            }
        }
        let build_failed = !status.success() && self.tests.is_none();
        let mut tests = (self.invocation.checker == Checker::Test).then(TestTotals::default);
        if let Some(output) = self.tests.take() {
            let (totals, failures) = output.finish(self.invocation, self.workspace, status.success()).await;
            failures.into_iter().for_each(|failure| found.add(failure));
            tests = Some(totals);
        }
        if status.code().is_none() || (!status.success() && !has_errors(&found)) {
            let mut failure = Diagnostic::new(
                Tool::Cargo,
                Level::Error,
                format!("cargo ended with {status} before the check was complete"),
            );
            let said: Vec<&str> =
                text.iter().map(String::as_str).filter(|line| stderr::status_of(line).is_none()).collect();
            failure.notes.extend(panic::tail(&said).map(|tail| Note::plain(NoteKind::Output, tail)));
            found.add(failure);
        }
        let mut passed_files = self.inputs.files.iter().cloned().collect();
        let unlisted = self.add_inputs_of_failures(&mut passed_files);
        let spans =
            found.iter().filter_map(|diagnostic| diagnostic.span.as_ref()).filter(|span| span.exact && !span.foreign);
        let named: HashSet<&str> = spans.map(|span| &*span.file).collect();
        self.inputs.files.extend(
            named.into_iter().map(|file| self.workspace.absolute(file)).filter(|file| !self.workspace.is_output(file)),
        );
        Finished {
            knows_inputs: self.knows_inputs && self.reader.build.has_cargo_lines,
            passed_files,
            exit_code: exit_code(status),
            diagnostics: self.reader.finish(found),
            coverage: Coverage::of(self.invocation, self.workspace, &self.reader.build, build_failed),
            tests,
            inputs: self.inputs,
            unlisted,
        }
    }

    fn add_inputs_of_failures(&mut self, passed_files: &mut HashSet<PathBuf>) -> BTreeSet<PathBuf> {
        let (build, workspace) = (&self.reader.build, self.workspace);
        let mut unlisted = BTreeSet::new();
        for (manifest, target) in &build.failed {
            match units::inputs_of_failed(&target.name, self.started, self.invocation, workspace) {
                Some(files) => {
                    files.iter().for_each(|file| _ = passed_files.remove(file));
                    self.inputs.files.extend(files);
                }
                None => unlisted.extend(manifest.parent().map(PathBuf::from)),
            }
        }
        let manifests = build
            .artifacts
            .iter()
            .map(|artifact| &artifact.manifest)
            .chain(build.failed.iter().map(|(manifest, _)| manifest));
        let is_local = |path: &std::path::Path| {
            path.is_absolute() && !workspace.is_output(path) && !paths::is_foreign(path, &workspace.root)
        };
        self.inputs
            .packages
            .extend(manifests.filter_map(|manifest| manifest.parent()).filter(|dir| is_local(dir)).map(PathBuf::from));
        self.inputs.packages.retain(|dir| !workspace.packages.iter().any(|member| dir_of(member) == dir));
        self.inputs.files.retain(|file| is_local(file));
        unlisted
    }
}

fn exit_code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal;
    }
    status.code().unwrap_or(1)
}
