//! Adds to a failed run's errors all that a repair needs.

use std::sync::Arc;

use super::causes;
use crate::diagnostic::Diagnostic;
use crate::options::Job;
use crate::runs::Outcome;
use crate::syntax::Parser;

pub struct Enricher {
    parser: Arc<Parser>,
}

impl Enricher {
    pub fn new(parser: Arc<Parser>) -> Arc<Enricher> {
        Arc::new(Enricher { parser })
    }

    pub async fn enrich(&self, outcome: Arc<Outcome>, _job: &Job) -> Arc<Outcome> {
        if outcome.is_running() || !outcome.findings.diagnostics().any(Diagnostic::is_compile_error) {
            return outcome;
        }
        let mut outcome = Arc::unwrap_or_clone(outcome);
        causes::add(&mut outcome, &self.parser).await;
        Arc::new(outcome)
    }
}
