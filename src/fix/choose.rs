//! Picks the fixes that a request asks for, round after round, and finds which of them can be
//! written together.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use anyhow::{Result, bail};

use crate::diagnostic::{
    Diagnostic, Edit, Filter, Findings, OfferedFix, Problem, RenamedItem, Safety, Text,
};
use crate::options::FixRequest;
use crate::workspace::MANIFEST;

/// What is left to do of a request to fix.
pub struct Chooser {
    pub filter: Filter,
    takes_auto: bool,
    /// The stable keys of the fixes that were asked for by id, and still have locations to do.
    open_keys: Vec<String>,
    /// The record ids in the filter whose records have had their round.
    spent_ids: Vec<String>,
    /// Candidates that are not to be tried again.
    given_up: HashSet<CandidateKey>,
}

impl Chooser {
    /// Refuses an id that `findings` do not have, or that cannot be applied.
    pub fn new(request: &FixRequest, filter: Filter, findings: &Findings) -> Result<Chooser> {
        let by_id = fixes_by_id(&request.ids, findings);
        let mut open_keys = Vec::new();
        for id in &request.ids {
            match by_id.get(id) {
                Some(fix) if fix.suggestion.safety == Safety::HasPlaceholders => {
                    bail!(
                        "fix `{id}` may have placeholders to fill in, so it must be applied by hand; nothing was written"
                    )
                }
                Some(fix) => open_keys.push(fix.stable_key.clone()),
                None if findings.fixes.is_ambiguous(id) => {
                    bail!(
                        "the id `{id}` names several things; pass the longer one that a new check shows; nothing was written"
                    )
                }
                None if findings.problems.iter().any(|problem| problem.id == *id) => {
                    bail!("`{id}` is a record's id; pass the id of one of its `fixes`")
                }
                None => bail!(
                    "no fix has the id `{id}`: it has been applied, its places or values have changed, or it is from a check with \
                     other flags or of another worktree; nothing was written"
                ),
            }
        }
        Ok(Chooser {
            filter,
            takes_auto: request.auto,
            open_keys,
            spent_ids: Vec::new(),
            given_up: HashSet::new(),
        })
    }

    /// The fixes for the next round: at most one for each diagnostic, those for errors first.
    pub fn candidates(&self, findings: &Findings) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for problem in &findings.problems {
            if self.spent_ids.contains(&problem.id) {
                continue;
            }
            let mut diagnostics = self.filter.matching(problem);
            // A repair is a fix that we made for the whole problem. It holds the edits for all its
            // diagnostics, so one of them is enough.
            if problem
                .repair_keys()
                .any(|stable_key| self.open_keys.contains(&stable_key))
            {
                diagnostics.truncate(1);
            }
            for diagnostic in diagnostics {
                let offered = findings.fixes.offered_for(problem, diagnostic);
                let is_asked = |fix: &&OfferedFix| {
                    self.open_keys.contains(&fix.stable_key)
                        && fix.suggestion.safety != Safety::HasPlaceholders
                };
                let asked = offered.iter().find(is_asked);
                let auto = offered.iter().find(|fix| self.takes_auto && fix.is_default);
                let Some(fix) = asked.or(auto) else { continue };
                let candidate = Candidate {
                    id: fix.id.clone(),
                    stable_key: fix.stable_key.clone(),
                    is_chosen: asked.is_some(),
                    target: diagnostic.clone(),
                    edits: fix.suggestion.edits.clone(),
                    objection: fix.objection.map(str::to_owned),
                };
                if !self.given_up.contains(&candidate.key()) {
                    candidates.push(candidate);
                }
            }
        }
        candidates.sort_by_key(|candidate| {
            let span = candidate.target.span.as_ref();
            (
                !candidate.repairs_error(),
                span.map(|span| (span.file.clone(), span.start)),
            )
        });
        candidates
    }

    /// Returns a chosen fix that finishes a rename, and whose stable key is not among `tried`.
    pub fn chosen_rename(&self, findings: &Findings, tried: &[String]) -> Option<ChosenRename> {
        findings.problems.iter().find_map(|problem| {
            let item = problem.renamed.clone()?;
            let stable_key = problem.repair_keys().next()?;
            if !self.open_keys.contains(&stable_key) || tried.contains(&stable_key) {
                return None;
            }
            let fix = offered_fixes(findings, problem).find(|it| it.stable_key == stable_key)?;
            Some(ChosenRename {
                id: fix.id,
                stable_key,
                item,
            })
        })
    }

    /// Takes a fix that was chosen by its id off the list.
    pub fn close(&mut self, stable_key: &str) {
        self.open_keys.retain(|key| key != stable_key);
    }

    pub fn give_up(&mut self, candidate: &Candidate) {
        self.given_up.insert(candidate.key());
    }

    /// Closes the ids that have nothing left among `deferred`. A later round may uncover another
    /// fix of the same kind, which nobody has chosen. A rename, though, is chosen for all its uses.
    pub fn end_round(&mut self, findings: &Findings, deferred: &[Candidate]) {
        let repair_keys: Vec<String> = findings
            .problems
            .iter()
            .flat_map(Problem::repair_keys)
            .collect();
        self.open_keys.retain(|stable_key| {
            repair_keys.contains(stable_key)
                || deferred.iter().any(|later| later.stable_key == *stable_key)
        });
        for problem in &findings.problems {
            let is_deferred = |later: &Candidate| problem.diagnostics.contains(&later.target);
            if self.filter.only.contains(&problem.id) && !deferred.iter().any(is_deferred) {
                self.spent_ids.push(problem.id.clone());
            }
        }
    }
}

/// Finds the fixes that these ids name.
pub fn fixes_by_id<'a>(ids: &[String], findings: &'a Findings) -> HashMap<String, OfferedFix<'a>> {
    let mut by_id = HashMap::new();
    if ids.is_empty() {
        return by_id;
    }
    let problems = findings.problems.iter();
    for fix in problems.flat_map(|problem| offered_fixes(findings, problem)) {
        // A long id still holds when the fix that it was set apart from has gone.
        if let Some(id) = ids.iter().find(|id| **id == fix.long_id || **id == fix.id) {
            by_id.insert(id.clone(), fix);
        }
    }
    by_id
}

/// A fix that finishes a rename, and was asked for by its id.
pub struct ChosenRename {
    pub id: String,
    pub stable_key: String,
    pub item: RenamedItem,
}

/// The fixes of all of a problem's diagnostics.
pub fn offered_fixes<'a>(
    findings: &'a Findings,
    problem: &'a Problem,
) -> impl Iterator<Item = OfferedFix<'a>> {
    problem
        .diagnostics
        .iter()
        .flat_map(|diagnostic| findings.fixes.offered_for(problem, diagnostic))
}

/// A fix's stable key, with the file and line text of each edit.
pub type CandidateKey = (String, Vec<(Text, Option<Text>)>);

/// Recognizes a fix in a later round, when its lines have moved.
pub fn candidate_key(stable_key: &str, edits: &[Edit]) -> CandidateKey {
    let lines = edits
        .iter()
        .map(|edit| (edit.span.file.clone(), edit.span.line.clone()));
    (stable_key.to_owned(), lines.collect())
}

/// One fix for one diagnostic, to be applied whole or not at all.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub id: String,
    /// Like the id, but it stays the same while a problem's diagnostics are fixed one after
    /// another.
    pub stable_key: String,
    /// Whether it was asked for by its id.
    pub is_chosen: bool,
    /// The diagnostic that it fixes.
    pub target: Diagnostic,
    pub edits: Vec<Edit>,
    /// Why the safety rule withholds it.
    pub objection: Option<String>,
}

impl Candidate {
    /// Whether its diagnostic keeps the code from compiling. A denied lint and a test do not.
    pub fn repairs_error(&self) -> bool {
        self.target.is_hard_error() && self.target.test.is_none()
    }

    pub fn edits_manifest(&self) -> bool {
        self.edits
            .iter()
            .any(|edit| edit.span.file.ends_with(MANIFEST))
    }

    pub fn key(&self) -> CandidateKey {
        candidate_key(&self.stable_key, &self.edits)
    }
}

/// Splits candidates into those that can be applied together and those that overlap an earlier one.
/// A candidate with the very edits of an earlier one is the same fix, and is dropped.
pub fn compatible(candidates: Vec<Candidate>) -> (Vec<Candidate>, Vec<Candidate>) {
    let mut batch: Vec<Candidate> = Vec::new();
    let mut deferred = Vec::new();
    // By file and start, each edit's end and the candidate that it belongs to.
    let mut taken: BTreeMap<(Text, usize), (usize, usize)> = BTreeMap::new();
    for candidate in candidates {
        let rival = candidate.edits.iter().find_map(|edit| {
            let Range { start, end } = edit.span.bytes();
            let file = &edit.span.file;
            let mut nearby = taken
                .range((file.clone(), 0)..=(file.clone(), end))
                .rev()
                .take(2);
            // Two edits that start at one spot have no order, so they conflict too.
            let (_, (_, index)) = nearby.find(|((_, other_start), (other_end, _))| {
                *other_start == start || (*other_start < end && start < *other_end)
            })?;
            Some(*index)
        });
        match rival {
            Some(index) if batch[index].edits == candidate.edits => {}
            Some(_) => deferred.push(candidate),
            None => {
                for Edit { span, .. } in &candidate.edits {
                    let Range { start, end } = span.bytes();
                    taken.insert((span.file.clone(), start), (end, batch.len()));
                }
                batch.push(candidate);
            }
        }
    }
    (batch, deferred)
}

/// The edits of `candidates` by file, in source order.
pub fn edits_by_file<'a>(
    candidates: impl IntoIterator<Item = &'a Candidate>,
) -> BTreeMap<&'a Text, Vec<&'a Edit>> {
    let mut by_file: BTreeMap<&Text, Vec<&Edit>> = BTreeMap::new();
    for edit in candidates
        .into_iter()
        .flat_map(|candidate| &candidate.edits)
    {
        by_file.entry(&edit.span.file).or_default().push(edit);
    }
    for edits in by_file.values_mut() {
        edits.sort_by_key(|edit| (edit.span.start.byte, edit.span.end.byte));
    }
    by_file
}
