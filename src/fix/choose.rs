//! Which fixes a request asks for, round after round.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};

use super::candidate::{Candidate, CandidateKey};
use crate::diagnostic::{Filter, Findings, Problem, Safety};
use crate::options::Repair;

pub struct Chooser {
    pub filter: Filter,
    takes_auto: bool,
    /// Of the ids asked for, those with places still to do.
    open_ids: Vec<String>,
    /// Of the record ids that filter, those that have had their turn.
    spent_ids: Vec<String>,
    /// Candidates that are not to be tried again.
    given_up: HashSet<CandidateKey>,
}

impl Chooser {
    pub fn new(repair: &Repair, filter: Filter) -> Chooser {
        Chooser {
            filter,
            takes_auto: repair.auto,
            open_ids: repair.ids.clone(),
            spent_ids: Vec::new(),
            given_up: HashSet::new(),
        }
    }

    pub fn refuse_unknown_ids(&self, findings: &Findings) -> Result<()> {
        let mut safety_by_id: HashMap<String, Safety> = HashMap::new();
        for problem in &findings.problems {
            let fixes = problem.places.iter().flat_map(|place| problem.fixes_at(place));
            safety_by_id.extend(fixes.map(|(id, fix)| (id, fix.safety)));
        }
        for id in &self.open_ids {
            match safety_by_id.get(id) {
                Some(Safety::HasPlaceholders) => {
                    bail!("fix `{id}` has placeholders to fill in, so it must be applied by hand; nothing was written")
                }
                Some(_) => {}
                None if findings.problems.iter().any(|problem| problem.id == *id) => {
                    bail!("`{id}` is a record's id; pass the id of one of its `fixes`")
                }
                None => {
                    bail!("no fix has the id `{id}`; ids are in the `fixes` of a check with the same checker and flags")
                }
            }
        }
        Ok(())
    }

    /// At most one for each place, those for errors first.
    pub fn candidates(&self, findings: &Findings) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for problem in findings.problems.iter().filter(|problem| !self.spent_ids.contains(&problem.id)) {
            // A repair of ours holds the edits for all places.
            let is_repaired_whole = problem.repair_ids().any(|id| self.open_ids.contains(&id));
            for place in self.filter.places(problem).into_iter().take(if is_repaired_whole { 1 } else { usize::MAX }) {
                let offered = problem.fixes_at(place);
                let asked = offered
                    .iter()
                    .find(|(id, fix)| self.open_ids.contains(id) && fix.safety != Safety::HasPlaceholders);
                let auto = offered.iter().find(|(_, fix)| self.takes_auto && findings.is_auto(place, fix));
                let Some((id, fix)) = asked.or(auto) else { continue };
                let candidate = Candidate { id: id.clone(), target: place.clone(), edits: fix.edits.clone() };
                if !self.given_up.contains(&candidate.key()) {
                    candidates.push(candidate);
                }
            }
        }
        candidates.sort_by_key(|candidate| {
            (candidate.target.level, candidate.target.span.as_ref().map(|span| (span.file.clone(), span.start)))
        });
        candidates
    }

    pub fn give_up(&mut self, candidate: &Candidate) {
        self.given_up.insert(candidate.key());
    }

    /// Closes the ids that have nothing left among `deferred`. A place that a later round uncovers
    /// may have the same ids, and no one has chosen that one. A rename, though, is chosen for all its uses.
    pub fn end_round(&mut self, findings: &Findings, deferred: &[Candidate]) {
        let repair_ids: Vec<String> = findings.problems.iter().flat_map(Problem::repair_ids).collect();
        self.open_ids.retain(|id| repair_ids.contains(id) || deferred.iter().any(|candidate| candidate.id == *id));
        for problem in findings.problems.iter().filter(|problem| self.filter.only.contains(&problem.id)) {
            if !deferred.iter().any(|later| problem.places.contains(&later.target)) {
                self.spent_ids.push(problem.id.clone());
            }
        }
    }
}
