//! Adds what the compiler does not say and a repair needs, and withholds the fixes that are unsafe.
//!
//! Every note is optional: what cannot be found costs that note, and never the report.

mod causes;
mod definitions;
pub mod dependencies;
mod editor;
mod errors;
mod foreign_names;
mod knock_on;
mod report_extras;
mod safety;
mod shapes;
mod upgrades;

use std::sync::Arc;

use definitions::OwnCode;
pub use editor::old_name_at;
use errors::FailingCode;
use futures::{StreamExt, stream};
pub use report_extras::{
    ContextLines, EnclosingItems, SourcesByName, context_lines, enclosing_items, lines_in_progress,
    sources_for_snippets,
};
pub use safety::{objection_to_edit, review_fixes};
pub use shapes::{RewritePatterns, rewrite_patterns};

use crate::diagnostic::{Diagnostic, Findings};
use crate::log::OrLog;
use crate::options::Job;
use crate::runs::Outcome;
use crate::syntax::Parser;
use crate::tasks::{blocking, catch_panic};
use crate::workspace::{Memo, MemoTopic};

/// Adds notes and repairs to the compile errors of a finished run, and then reviews every fix.
pub async fn enrich(outcome: Arc<Outcome>, job: &Job, parser: &Parser) -> Arc<Outcome> {
    let diagnostics = || outcome.findings.diagnostics();
    let wants_notes = !outcome.is_running() && diagnostics().any(Diagnostic::is_compile_error);
    if !wants_notes && diagnostics().flat_map(Diagnostic::fixes).next().is_none() {
        return outcome;
    }
    let mut outcome = Arc::unwrap_or_clone(outcome);
    if wants_notes {
        let findings = catch_panic(async { Ok(cached_notes(&outcome, job, parser).await) }).await;
        if let Some(findings) = findings.or_log("add notes to the errors") {
            outcome.findings.adopt_enriched(findings);
        }
    }
    let objections = review_fixes(&outcome, job).await;
    blocking(|| outcome.findings.finalize_fixes(objections));
    Arc::new(outcome)
}

/// The findings with all our notes. Causes, APIs and definitions go from the best explanation to
/// the weakest, and each skips the problems that an earlier one has explained.
async fn with_notes(outcome: &Outcome, job: &Job, parser: &Parser) -> Findings {
    let mut findings = outcome.findings.clone();
    let failing = FailingCode::parse(&findings, &outcome.state, parser).await;
    let own = OwnCode::new(&outcome.state, parser);

    definitions::quote_whole_signatures(&mut findings, &outcome.state, &job.dir).await;
    blocking(|| foreign_names::hide_foreign_namesakes(&mut findings, &own));
    causes::add_causes(&mut findings, &failing, outcome, parser).await;
    upgrades::add_causes(&mut findings, &failing, &own, outcome, job).await;
    dependencies::add_api_notes(&mut findings, &failing, &own, outcome, job).await;
    blocking(|| definitions::point_at_definitions(&mut findings, &failing, &own));
    blocking(|| knock_on::fold_knock_on_errors(&mut findings, &failing));
    blocking(|| definitions::complete_errors(&mut findings, &failing, &own));
    findings
}

/// Like [`with_notes`], from the cache if the files and the diagnostics are the same as last time.
async fn cached_notes(outcome: &Outcome, job: &Job, parser: &Parser) -> Findings {
    let memo = if outcome.may_be_stored() {
        &outcome.memo
    } else {
        &Memo::default()
    };
    let diagnostics = outcome.findings.diagnostics();
    let keys: Vec<u64> = diagnostics.map(Diagnostic::key).collect();
    let key = (keys, std::env::var_os("RUST_SRC_PATH"));
    let work = with_notes(outcome, job, parser);
    memo.get_or_compute(MemoTopic::Notes, key, work).await
}

/// Runs the parses of several files, a few at a time. Returns those that succeed, in any order.
async fn parse_concurrently<T>(parses: Vec<impl Future<Output = Option<T>>>) -> Vec<T> {
    const FILES_AT_ONCE: usize = 4;
    let running = stream::iter(parses).buffer_unordered(FILES_AT_ONCE);
    let results: Vec<_> = running.collect().await;
    results.into_iter().flatten().collect()
}
