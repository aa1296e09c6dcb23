//! Makes one outcome of the outputs of a plan's steps.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::outcome::Outcome;
use super::{spans, unchecked};
use crate::checkers::{Plan, StepOutput};
use crate::diagnostic::{Diagnostic, Merged, Status, StepSummary, TestResults, Unchecked};
use crate::workspace::WorkspaceState;

/// A plan whose steps have all run.
pub struct Completed {
    pub plan: Plan,
    pub outputs: Vec<StepOutput>,
    /// The files after the last step.
    pub state: WorkspaceState,
    pub uncommitted: BTreeSet<PathBuf>,
    /// The sources that changed while the steps ran.
    pub changed: Vec<PathBuf>,
}

impl Completed {
    pub fn into_outcome(mut self) -> Outcome {
        let mut diagnostics = self.take_diagnostics();
        if self.changed.is_empty() {
            spans::complete(&mut diagnostics, &self.state);
        }
        let has_passed = self.outputs.iter().all(|output| output.exit_code == 0);
        let mut outcome =
            Outcome::new(if has_passed { Status::Ok } else { Status::Failed }, diagnostics, self.state.clone());
        outcome.findings.unchecked = self.unchecked();
        outcome.findings.hints = self.hints();
        outcome.findings.tests =
            self.outputs.iter_mut().filter_map(|output| output.tests.take()).reduce(TestResults::plus);
        outcome.findings.steps = self.summaries();
        outcome.blocked_files = unchecked::blocked_files(&self.outputs, &self.state);
        outcome.is_settled = self.changed.is_empty();
        outcome.is_durable = !has_passed && self.is_durable();
        outcome.passed_files = Arc::new(self.outputs.into_iter().flat_map(|output| output.read.passed).collect());
        outcome.uncommitted = self.uncommitted;
        outcome
    }

    /// What several steps found counts once.
    fn take_diagnostics(&mut self) -> Vec<Diagnostic> {
        if let [output] = self.outputs.as_mut_slice() {
            return std::mem::take(&mut output.diagnostics);
        }
        let mut merged = Merged::default();
        for diagnostic in self.outputs.iter_mut().flat_map(|output| std::mem::take(&mut output.diagnostics)) {
            merged.add(diagnostic);
        }
        merged.into_sorted()
    }

    fn summaries(&self) -> Vec<StepSummary> {
        let steps = self.plan.steps.iter().zip(&self.outputs);
        steps.map(|(step, output)| StepSummary { ran: step.shell_text(), exit_code: Some(output.exit_code) }).collect()
    }

    fn unchecked(&self) -> Unchecked {
        let workspace = &self.state.workspace;
        let mut files: BTreeSet<&PathBuf> = self.changed.iter().collect();
        files.extend(unchecked::uncompiled(&self.uncommitted, &self.outputs, workspace));
        let (mut blocked, mut features) = (BTreeSet::from_iter(self.plan.left_out.clone()), BTreeSet::new());
        for output in &self.outputs {
            blocked.extend(output.coverage.blocked.iter().cloned());
            features.extend(output.coverage.features.iter().cloned());
        }
        Unchecked {
            blocked: blocked.into_iter().collect(),
            features: features.into_iter().collect(),
            files: files.into_iter().map(|file| workspace.relative(file)).collect(),
        }
    }

    fn hints(&self) -> Vec<String> {
        let mut hints = Vec::new();
        if let Some(file) = self.changed.first() {
            let file = self.state.workspace.relative(file);
            hints.push(match self.plan.is_repeatable() {
                true => {
                    format!("{file} kept changing during the check, so this may be about its older text: check again")
                }
                false => format!("{file} changed during the run, which is about its older text"),
            });
        }
        for hint in self.outputs.iter().flat_map(|output| &output.hints) {
            if !hints.contains(hint) {
                hints.push(hint.clone());
            }
        }
        hints
    }

    fn is_durable(&self) -> bool {
        self.changed.is_empty() && self.plan.is_repeatable() && !self.outputs.iter().any(|output| output.is_volatile)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checkers::replay::{self, Program};
    use crate::diagnostic::Level;
    use crate::options::{CheckerName, Job};
    use crate::workspace::{Snapshot, Workspace};

    fn message(level: &str, text: &str) -> String {
        let message = format!(r#"{{"message":"{text}","level":"{level}"}}"#);
        format!(r#"{{"reason":"compiler-message","package_id":"demo","message":{message}}}"#)
    }

    fn output(step: usize, lines: &[String], exit_code: i32) -> StepOutput {
        let mut diagnostics: Vec<_> =
            replay::of(Program::Build, &lines.join("\n"), exit_code).diagnostics().cloned().collect();
        for origin in diagnostics.iter_mut().flat_map(|diagnostic| &mut diagnostic.origins) {
            Arc::make_mut(origin).step = step;
        }
        StepOutput { exit_code, diagnostics, ..StepOutput::default() }
    }

    #[test]
    fn several_steps_give_one_verdict_and_count_what_they_share_once() {
        let workspace = Workspace::bare("/demo".into());
        let steps_of = |checker| {
            let job = Job { dir: "/demo".into(), checker: Some(checker), args: Default::default() };
            Plan::new(&job, &workspace).unwrap().steps
        };
        let plan =
            Plan { steps: [steps_of(CheckerName::Check), steps_of(CheckerName::Doc)].concat(), left_out: Vec::new() };
        let outputs = vec![
            output(0, &[message("warning", "shared")], 0),
            output(1, &[message("warning", "shared"), message("error", "own")], 101),
        ];
        let state = WorkspaceState { workspace: workspace.into(), snapshot: Snapshot::empty().into() };
        let completed = Completed { plan, outputs, state, uncommitted: BTreeSet::new(), changed: Vec::new() };

        let findings = completed.into_outcome().findings;
        assert_eq!(
            (findings.status, findings.count(Level::Error), findings.count(Level::Warning)),
            (Status::Failed, 1, 1)
        );
        assert!(findings.deciding_step().unwrap().ran.starts_with("cargo doc"));
        let steps = |diagnostic: &Diagnostic| diagnostic.origins.iter().map(|origin| origin.step).collect::<Vec<_>>();
        assert_eq!(findings.diagnostics().map(steps).collect::<Vec<_>>(), [vec![1], vec![0, 1]]);
    }
}
