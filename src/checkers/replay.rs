//! Reads recorded output as if cargo were printing it, for the snapshot tests and the fuzzer.

use super::cargo::Transcript;
use super::interface::{Role, Step};
use super::output::RunProgress;
use super::saved::Merger;
use super::test_runner::{
    CargoTest, LineKind, Nextest, RunState, Runner, SUBCOMMAND, Suite, Tally, TestCode,
    doctest_lines,
};
use super::{deny, fmt, machete};
use crate::diagnostic::{Diagnostic, Findings, Level, Reporter, SourceFile, Status};
use crate::options::{CargoArgs, CheckerName};
use crate::process::Exit;
use crate::syntax::TestBodies;
use crate::workspace::{Workspace, WorkspaceState};

/// The root of the workspace in every recording.
const ROOT: &str = "/demo";

/// What a recording is the output of.
#[derive(Clone, Copy, PartialEq)]
pub enum Program {
    Build,
    /// `cargo test`, with its build.
    Tests,
    /// `cargo test` after the build, for the binaries `one` and `two` and the library `demo`.
    TestBinaries,
    /// Nextest after the build.
    Nextest,
}

/// Replays both of cargo's streams, and its exit code.
pub fn cargo_output(program: Program, recording: &str, code: i32) -> Findings {
    let state = WorkspaceState::without_members(ROOT.into());
    let live = RunProgress::default();
    let exit = Exit {
        code,
        was_killed: false,
        description: format!("exit status: {code}"),
    };
    let has_passed = exit.is_success();
    let status = if has_passed {
        Status::Ok
    } else {
        Status::Failed
    };
    let mut transcript = Transcript::new(0, &state, &state.workspace.root, &live);
    let mut lines = recording.lines();
    while (program == Program::Build || (program == Program::Tests && !transcript.is_built))
        && let Some(line) = lines.next()
    {
        transcript.read(line, true);
    }
    if program == Program::Build {
        return Findings::new(status, transcript.conclude(&exit, Vec::new()), |_| true);
    }

    let step = Step {
        checker: CheckerName::Test,
        dir: ROOT.into(),
        args: CargoArgs::default(),
        role: Role::default(),
    };
    let tally = Tally::new(&state, program != Program::Tests);
    let mut runner: Box<dyn Runner> = if program == Program::Nextest {
        Box::new(Nextest::new(transcript.artifacts(), tally))
    } else {
        let mut runner =
            CargoTest::new(transcript.artifacts(), SUBCOMMAND.invocation(&step), tally);
        if program == Program::TestBinaries {
            let suite = Suite {
                root: "src/lib.rs".into(),
                package_dir: ROOT.into(),
                doctests_of: None,
            };
            runner.expect_binary("/one".into(), suite.clone());
            runner.expect_binary("/two".into(), suite.clone());
            runner.expect_doctests("demo", suite);
        }
        Box::new(runner)
    };
    for line in lines {
        let is_stderr = !line.starts_with("{\"type\":");
        if let LineKind::Tool(line) = runner.read(line, is_stderr) {
            transcript.read(line, is_stderr);
        }
    }
    // A caller may ask at any moment, so this must not panic either.
    let unfinished_line = "";
    runner.tally(RunState::Running { unfinished_line });
    let tally = runner.tally(RunState::Exited { has_passed });
    let mut findings = Findings::new(status, transcript.conclude(&exit, tally.failures), |_| true);
    findings.tests = Some(tally.results);
    findings
}

/// Reads a file, and its doctests, as tests that fail with this message at each of their calls.
pub fn failure_at_each_call(source: &str, message: &str) {
    const MAX_CALLS: usize = 20;
    let file = || SourceFile::new("lib.rs", source.to_owned());
    let lines = doctest_lines(&file().into(), &Workspace::without_members(ROOT.into()));
    let codes = TestCode::from_doctest(&lines).into_iter();
    for code in codes.chain([TestCode::from_file(file())]) {
        let bodies = TestBodies::new(code.text());
        let body = 0..code.text().len();
        let starts = bodies.tokens().iter().map(|token| token.start);
        let calls = starts.filter(|start| bodies.macro_call_at(*start).is_some());
        for offset in calls.take(MAX_CALLS).map(Some).chain([None]) {
            let mut failure = Diagnostic::new(Reporter::Cargo, Level::Error, message);
            code.add_input(&mut failure, &bodies, (&body, offset), &[]);
            code.offer_new_literal(&mut failure, &bodies, (&body, offset.unwrap_or(0)));
        }
    }
}

/// Counts the lines of all doctests in a Rust file.
pub fn count_doctest_lines(source: &str) -> usize {
    let source = SourceFile::new("lib.rs", source.to_owned());
    doctest_lines(&source.into(), &Workspace::without_members(ROOT.into())).len()
}

/// Replays a recording as the output of each of cargo-deny, rustfmt and cargo-machete, in a
/// workspace where every file has `text`.
pub fn tool_output(recording: &str, text: &str) -> Findings {
    let workspace = Workspace::without_members(ROOT.into());
    let lines: Vec<String> = recording.lines().map(str::to_owned).collect();
    let read = |name: &str| Some(SourceFile::new(name, text.to_owned()));
    let mut found = deny::diagnostics(&lines, &workspace, Some("deny.toml"), &read);
    found.extend(fmt::diagnostics(&lines, &workspace, &read));
    let unused = machete::parse_unused(&lines);
    found.extend(machete::diagnostics(&unused, &workspace, &read));
    found.sort();
    Findings::new(Status::Running, found, |_| true)
}

/// Reads a text as a file that `--from` names. Returns `None` if it is refused.
pub fn saved_report(text: &str) -> Option<Findings> {
    let state = WorkspaceState::without_members(ROOT.into());
    let mut merger = Merger::new(&state);
    for line in text.lines() {
        merger.read_line(line, "saved.json").ok()?;
    }
    merger.end_file("saved.json").ok()?;
    Some(merger.finish())
}
