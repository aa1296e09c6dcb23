//! Reads recorded output as if cargo were printing it, for the snapshot tests and the fuzzer.

use std::collections::HashMap;

use super::cargo::Transcript;
use super::live::Live;
use super::tests::TestOutput;
use crate::diagnostic::{Findings, Status};
use crate::options::CargoArgs;
use crate::process::Exit;
use crate::workspace::{Workspace, WorkspaceState};

const ROOT: &str = "/demo";

/// `printed` has both of cargo's streams, from a workspace at [`ROOT`].
pub fn of_build(printed: &str, exit_code: i32) -> Findings {
    replay(printed, exit_code, None::<fn(&Transcript, &Workspace) -> TestOutput>)
}

pub fn of_tests(printed: &str, exit_code: i32) -> Findings {
    let expect = |transcript: &Transcript, workspace: &Workspace| {
        TestOutput::new(transcript.artifacts(), &CargoArgs::default(), workspace)
    };
    replay(printed, exit_code, Some(expect))
}

/// `printed` starts after the build of the binaries `one` and `two` and the library `demo`.
pub fn of_test_binaries(printed: &str, exit_code: i32) -> Findings {
    let binaries = ["one", "two"].map(|name| (format!("/{name}").into(), format!("{ROOT}/src/lib.rs").into()));
    let expect = |_: &Transcript, _: &Workspace| TestOutput::expecting(binaries.into(), ["demo".to_owned()].into());
    replay(&format!("    Finished `test` profile\n{printed}"), exit_code, Some(expect))
}

fn replay(printed: &str, code: i32, expect: Option<impl FnOnce(&Transcript, &Workspace) -> TestOutput>) -> Findings {
    let (state, live) = (WorkspaceState::bare(ROOT.into()), Live::default());
    let workspace = &state.workspace;
    let exit = Exit { code, was_killed: false, description: format!("exit status: {code}") };
    let mut transcript = Transcript::new(0, &state, &workspace.root, &live);
    let mut lines = printed.lines();
    for line in lines.by_ref() {
        transcript.read(line, true);
        if expect.is_some() && transcript.is_built {
            break;
        }
    }
    let (mut totals, mut failures) = (None, Vec::new());
    if let Some(expect) = expect {
        let mut tests = expect(&transcript, workspace);
        for line in lines {
            tests.read(line);
        }
        let tally = tests.tally(&HashMap::new(), workspace, exit.is_success());
        (totals, failures) = (Some(tally.0), tally.1);
    }
    let status = if exit.is_success() { Status::Ok } else { Status::Failed };
    let mut findings = Findings::new(status, transcript.conclude(&exit, failures), |_| true);
    findings.tests = totals;
    findings
}
