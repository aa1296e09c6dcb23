//! rust-analyzer's findings where cargo has said nothing. They advise, and never decide.

use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use tokio::time::Instant;

use super::{Call, Engine, Outcome};
use crate::analyzer::findings::is_same_mistake;
use crate::analyzer::{self, Question};
use crate::cargo::Invocation;
use crate::diagnostic::{Diagnostic, Level, Merged, Problem, Text, fold};
use crate::report::{AnalyzerSummary, Context, Status};

const MAX_FILES: usize = 200;
/// For a caller without a deadline of its own.
const PATIENCE: Duration = Duration::from_secs(300);

impl Engine {
    pub(super) async fn advice(&self, outcome: &Outcome, call: &Call<'_>, context: &mut Context) -> Vec<Problem> {
        let mut files = files_in_doubt(outcome);
        if files.len() > MAX_FILES {
            context.hints.push(format!("rust-analyzer was asked about {MAX_FILES} of {} files", files.len()));
            files.truncate(MAX_FILES);
        }
        let ask = async {
            if files.is_empty() {
                return analyzer::find(&outcome.workspace.root).await.map(|_| Vec::new());
            }
            (call.on_progress)("asking rust-analyzer");
            let args = Invocation::plan(call.job, &outcome.workspace)?.args;
            self.advisors
                .ask(Question {
                    workspace: outcome.workspace.clone(),
                    snapshot: outcome.snapshot.clone(),
                    args,
                    files: files.clone(),
                })
                .await
        };
        let mut summary = AnalyzerSummary { state: "ready", files: 0, found: 0 };
        let mut found = Merged::default();
        match tokio::time::timeout_at(call.deadline.unwrap_or_else(|| Instant::now() + PATIENCE), ask).await {
            Ok(Ok(answers)) => {
                summary.files = files.len();
                for (file, findings) in files.iter().zip(answers).filter(|(_, findings)| !findings.is_empty()) {
                    let name: Text = outcome.workspace.relative(file).into();
                    let Some(text) = outcome.snapshot.text(file) else { continue };
                    let diagnostics =
                        findings.iter().filter_map(|finding| finding.diagnostic(name.clone(), &text)).collect();
                    self.unknown_to_cargo(diagnostics, &name, &text, outcome)
                        .await
                        .into_iter()
                        .for_each(|new| found.add(new));
                }
            }
            Ok(Err(error)) => {
                summary.state = "unavailable";
                context.hints.push(format!("{error:#}"));
            }
            Err(_) => {
                summary.state = "loading";
                context.hints.push("rust-analyzer is still loading: call again for its findings".to_owned());
            }
        }
        context.analyzer = Some(AnalyzerSummary { found: found.len(), ..summary });
        let mut problems = fold(found.into_sorted());
        // `--only ID` must not confuse one of these with one of cargo's.
        problems.iter_mut().for_each(|problem| problem.id.insert(0, 'r'));
        problems
    }

    async fn unknown_to_cargo(
        &self,
        found: Vec<Diagnostic>,
        file: &str,
        text: &str,
        outcome: &Outcome,
    ) -> Vec<Diagnostic> {
        let marks = outcome
            .findings
            .diagnostics()
            .flat_map(|known| known.span.iter().chain(&known.calls).map(|span| (known.level, span)));
        let marks: Vec<(Level, Range<usize>)> =
            marks.filter(|(_, span)| *span.file == *file).map(|(level, span)| (level, span.bytes())).collect();
        let ranges: Vec<Range<usize>> =
            found.iter().map(|new| new.span.as_ref().map_or(0..0, |span| span.bytes())).collect();
        let statements = if marks.is_empty() { vec![None; ranges.len()] } else { self.statements(text, &ranges).await };
        let is_known = |level: Level, range, statement: Option<_>| {
            marks.iter().any(|(known, mark)| *known <= level && is_same_mistake(mark, &range, statement.as_ref()))
        };
        let with_places = found.into_iter().zip(ranges.into_iter().zip(statements));
        with_places
            .filter_map(|(new, (range, statement))| (!is_known(new.level, range, statement)).then_some(new))
            .collect()
    }

    /// The statement around each range.
    pub async fn statements(&self, text: &str, ranges: &[Range<usize>]) -> Vec<Option<Range<usize>>> {
        let outline = if ranges.is_empty() { None } else { self.outlines.of(text, ranges).await };
        outline.map_or_else(|| vec![None; ranges.len()], |outline| outline.statements.clone())
    }
}

/// Changed files that cargo did not pass, then those of blocked targets.
fn files_in_doubt(outcome: &Outcome) -> Vec<PathBuf> {
    if outcome.findings.status != Status::Failed || outcome.workspace.rejection.is_some() {
        return Vec::new();
    }
    let changed = outcome
        .uncommitted
        .iter()
        .filter(|file| outcome.snapshot.hash(file).is_some() && !outcome.passed_files.contains(*file));
    changed.chain(outcome.blocked_files.iter().filter(|file| !outcome.uncommitted.contains(*file))).cloned().collect()
}
