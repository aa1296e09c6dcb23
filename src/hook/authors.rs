//! Records a check in a session, and decides who caused each diagnostic that is new in it.

use crate::runs::Outcome;
use crate::session::{Author, SessionFile, SessionState, StartKind};
use crate::tasks::blocking;

pub struct Attribution<'a> {
    pub file: Option<&'a SessionFile>,
    /// At a stop, the subagents that work on in the background.
    pub tasks_at_stop: &'a [String],
    /// Whether a kept baseline has the diagnostics of the start, and will excuse those later.
    pub goes_by_baseline: bool,
}

impl Attribution<'_> {
    /// Returns how many of the reported diagnostics are gone.
    pub async fn record_check(&self, session: &mut SessionState, outcome: &Outcome) -> usize {
        let delta = blocking(|| session.record_check(outcome));
        if !delta.first_seen.is_empty() {
            self.assign_authors(session, &delta.first_seen, outcome)
                .await;
        }
        delta.resolved
    }

    /// Agents share the files, so a diagnostic belongs to the one after whose tool calls it was
    /// first seen. Until the start's sources have been checked, it may also be older than all.
    async fn assign_authors(
        &self,
        session: &mut SessionState,
        first_seen: &[usize],
        outcome: &Outcome,
    ) {
        let start = session.unchecked_start();
        let by_lines = match start {
            Some(start) if !self.goes_by_baseline || start.edits(&outcome.state).is_empty() => {
                Some(start.judge(outcome).await)
            }
            _ => None,
        };
        let kind = start.map(|start| start.kind);
        let others = blocking(|| match self.file {
            Some(file) if kind == Some(StartKind::Fork) => file.others_in_workspace(),
            Some(file) => file.others_in_session(),
            None => Vec::new(),
        });
        let claims: Vec<Vec<bool>> =
            blocking(|| others.iter().map(|other| other.claims(outcome)).collect());
        // What is first seen at a stop has followed none of this agent's tool calls. If a subagent
        // is still at work here, it is that one's, whose own hook has yet to run.
        let is_at_work = |other: &&SessionState| {
            let subagent = other.subagent.as_ref();
            subagent.is_some_and(|id| self.tasks_at_stop.contains(id)) && other.knows_sources()
        };
        let at_work = others.iter().find(is_at_work);
        for &index in first_seen {
            let author = by_lines
                .as_ref()
                .map_or(Author::Own, |it| it[index].clone());
            let claimed_by = claims
                .iter()
                .position(|claims| claims[index])
                .map(|other| &others[other]);
            let claimant = match author {
                // The subagents from before a session was cleared have no claim on what it finds.
                Author::Other if kind == Some(StartKind::New) => None,
                Author::Other => claimed_by,
                _ => claimed_by.or(at_work),
            };
            session.tracked[index].author = match claimant {
                Some(_) if session.subagent.is_some() => Author::Other,
                Some(other) => other.subagent.clone().map_or(Author::Own, Author::Subagent),
                None => author,
            };
        }
    }
}
