//! Runs rust-analyzer, and adds its diagnostics to a report where cargo has said nothing.
//!
//! They advise, and never decide the verdict. `client` speaks to one process, `disk` keeps that in
//! step with the files, `pool` has one for each workspace, and `diagnostics` has the rule for
//! merging. The language server shares the
//! client, that rule, `frames` and `positions`.

mod client;
mod diagnostics;
mod disk;
pub mod frames;
mod pool;
pub mod positions;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
pub use client::{AnalyzerEvent, Client, merge_json};
pub use diagnostics::{AnalyzedFile, KnownDiagnostic, code_of};
pub use disk::{DiskAnalyzer, Document, Project, cfg_settings};
pub use pool::{AnalyzerPool, Lease};
use tokio::time::{Instant, timeout_at};

use crate::diagnostic::{Diagnostic, DiagnosticSet, Hint, Problem, Reporter, Status, fold};
use crate::options::Call;
use crate::runs::Outcome;
use crate::tasks::blocking;
use crate::text::bom_length;

const MAX_FILES: usize = 200;
/// For a caller without a deadline of its own.
const DEFAULT_TIMEOUT: Duration = Duration::from_mins(5);

#[derive(Clone, Copy, Debug, Default)]
pub enum AnalyzerState {
    #[default]
    Ready,
    Loading,
    Unavailable,
}

/// What rust-analyzer adds to a report.
#[derive(Default)]
pub struct AnalyzerFindings {
    pub state: AnalyzerState,
    /// How many files it has analyzed.
    pub file_count: usize,
    pub problems: Vec<Problem>,
    pub hints: Vec<Hint>,
}

/// Asks rust-analyzer about the files in which cargo may have missed errors. Returns `None` unless
/// the call wants that and cargo has finished.
pub async fn extra_findings(
    outcome: &Outcome,
    call: &Call<'_>,
    pool: &AnalyzerPool,
) -> Option<AnalyzerFindings> {
    if !call.view.analyzer || outcome.is_running() {
        return None;
    }
    let mut findings = AnalyzerFindings::default();
    let mut files = files_in_doubt(outcome);
    if files.len() > MAX_FILES {
        findings.hints.push(Hint::AnalyzerFileLimit {
            asked: MAX_FILES,
            in_doubt: files.len(),
        });
        files.truncate(MAX_FILES);
    }
    let deadline = call.deadline.unwrap_or(Instant::now() + DEFAULT_TIMEOUT);
    match timeout_at(deadline, analyze(&files, outcome, call, pool)).await {
        Ok(Ok(analyzed)) => {
            findings.file_count = files.len();
            findings.problems = blocking(|| extra_problems(analyzed, outcome));
        }
        Ok(Err(error)) => {
            let error = format!("{error:#}");
            findings.state = AnalyzerState::Unavailable;
            findings.hints.push(Hint::AnalyzerFailed { error });
        }
        Err(_) => {
            findings.state = AnalyzerState::Loading;
            findings.hints.push(Hint::AnalyzerLoading);
        }
    }
    Some(findings)
}

/// The changed files that cargo did not pass, and then the files of blocked targets.
fn files_in_doubt(outcome: &Outcome) -> Vec<PathBuf> {
    if outcome.findings.status != Status::Failed || outcome.state.workspace.manifest_error.is_some()
    {
        return Vec::new();
    }
    let uncommitted = &outcome.uncommitted;
    let changed = uncommitted.iter().filter(|file| {
        outcome.state.snapshot.file_hash(file).is_some() && !outcome.has_passed(file)
    });
    let blocked = outcome.blocked_files.iter();
    let unchanged = blocked.filter(|file| !uncommitted.contains(*file));
    changed.chain(unchanged).cloned().collect()
}

async fn analyze(
    files: &[PathBuf],
    outcome: &Outcome,
    call: &Call<'_>,
    pool: &AnalyzerPool,
) -> Result<Vec<AnalyzedFile>> {
    if files.is_empty() {
        // Nothing is started, but the report still says if rust-analyzer is missing.
        client::find_program(&outcome.state.workspace.root).await?;
        return Ok(Vec::new());
    }
    (call.on_progress)("asking rust-analyzer");
    let project = Project {
        state: outcome.state.clone(),
        args: outcome.plan.compile_args(),
    };
    pool.lease(project).await?.analyze(files).await
}

/// Merges and folds the diagnostics that cargo has not reported.
fn extra_problems(files: Vec<AnalyzedFile>, outcome: &Outcome) -> Vec<Problem> {
    let mut merged = DiagnosticSet::default();
    for mut file in files {
        if file.diagnostics.is_empty() {
            continue;
        }
        file.find_statements();
        for diagnostic in extra_diagnostics(&file, outcome) {
            merged.add(diagnostic);
        }
    }
    let mut problems = fold(merged.into_sorted());
    for problem in &mut problems {
        // `--only ID` must not confuse one of these with one of cargo's.
        problem.id.insert(0, 'r');
    }
    problems
}

/// Converts those of a file's diagnostics that cargo has not reported.
fn extra_diagnostics(file: &AnalyzedFile, outcome: &Outcome) -> Vec<Diagnostic> {
    let name = outcome.state.workspace.relative(&file.path);
    let Some(source) = outcome.state.source(&name) else {
        return Vec::new();
    };
    let bom = bom_length(&source.text);
    let mut known = Vec::new();
    for diagnostic in outcome.findings.diagnostics() {
        let spans = diagnostic.span.iter().chain(&diagnostic.macro_calls);
        for span in spans.filter(|span| span.file == source.name) {
            let bytes = span.bytes();
            known.push(KnownDiagnostic {
                level: diagnostic.level,
                bytes: bytes.start.saturating_sub(bom)..bytes.end.saturating_sub(bom),
            });
        }
    }
    // In a file that rustc has reached, it has expanded the macros itself.
    let is_blocked = outcome.blocked_files.contains(&file.path);
    let mut extra = Vec::new();
    for found in &file.diagnostics {
        if found.adds_to(&known)
            && (is_blocked || !found.is_about_expansion())
            && let Some(level) = found.level()
            && let Some(span) = source.span(found.bytes.start + bom..found.bytes.end + bom)
        {
            extra.push(Diagnostic {
                span: Some(span),
                code: code_of(&found.lsp).map(Into::into),
                ..Diagnostic::new(Reporter::Analyzer, level, found.lsp.message.as_str())
            });
        }
    }
    extra
}
