//! All that a run found, before any filter or budget, and the fixes that it offers.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::fold::{Problem, fold, long_hash, short_hash, suffix_shared_ids};
use super::hints::{Hint, Unchecked};
use super::model::{Diagnostic, Edit, FMT_CODE, Level, Relevance, Safety, Suggestion, TEST_CODE};
use super::span::Text;
use crate::text::{is_word_char, tokens, unqualified};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Findings {
    pub status: Status,
    pub problems: Vec<Problem>,
    pub unchecked: Unchecked,
    pub tests: Option<TestResults>,
    pub unlisted: UnlistedCounts,
    /// Empty for cargo's saved output.
    pub steps: Vec<StepSummary>,
    pub hints: Vec<Hint>,
    pub fixes: Fixes,
    /// The path from the repository's root to where the paths start, if saved reports tell it.
    pub folder: Option<String>,
}

impl Findings {
    /// Folds diagnostics, which must be in source order. `is_own` says if a file may be fixed.
    pub fn new(status: Status, found: Vec<Diagnostic>, is_own: impl Fn(&str) -> bool) -> Findings {
        let suggestions = found.iter().flat_map(Diagnostic::fixes);
        let edits = suggestions.flat_map(|suggestion| &suggestion.edits);
        let mut own_files: HashSet<Text> = edits.map(|edit| edit.span.file.clone()).collect();
        own_files.retain(|file| is_own(file));
        Findings {
            status,
            fixes: Fixes {
                own_files,
                has_hard_errors: found.iter().any(Diagnostic::is_hard_error),
                ..Fixes::default()
            },
            problems: fold(found),
            ..Findings::default()
        }
    }

    pub fn diagnostics(&self) -> impl Iterator<Item = &Diagnostic> {
        self.problems
            .iter()
            .flat_map(|problem| &problem.diagnostics)
    }

    /// Counts the diagnostics of a level, with those that saved reports do not list.
    pub fn count(&self, level: Level) -> usize {
        let has_level = |problem: &&Problem| problem.lead().level == level;
        let problems = self.problems.iter().filter(has_level);
        let listed: usize = problems.map(|problem| problem.diagnostics.len()).sum();
        listed + self.unlisted_by_code(level).map(|(_, n)| n).sum::<usize>()
    }

    /// Counts, for each code, the diagnostics of a level that saved reports do not list.
    pub fn unlisted_by_code(&self, level: Level) -> impl Iterator<Item = (&str, usize)> {
        let counts = self.unlisted.omitted.iter();
        let counts = counts.filter(move |((other, _), _)| *other == level);
        counts.map(|((_, code), count)| (code.as_str(), *count))
    }

    /// Returns the step that speaks for the run: the first that failed, else the first that ran.
    pub fn deciding_step(&self) -> Option<&StepSummary> {
        let failed = self.steps.iter().find(|step| step.has_failed());
        failed.or_else(|| self.steps.iter().find(|step| !step.is_skipped()))
    }

    /// Offers a fix of our own before the compiler's. It must edit members' files only, and its
    /// help must tell it from all others.
    pub fn add_repair(&mut self, problem: usize, help: String, edits: Vec<Edit>) {
        let files = edits.iter().map(|edit| edit.span.file.clone());
        self.fixes.own_files.extend(files);
        self.problems[problem].repairs.push(Suggestion {
            help: help.into(),
            safety: Safety::NeedsReview,
            edits,
            relevance: Relevance::Useful,
        });
    }

    /// Takes over the problems and fixes of `enriched`, a copy to which notes were added.
    pub fn adopt_enriched(&mut self, enriched: Findings) {
        self.problems = enriched.problems;
        self.fixes = enriched.fixes;
    }

    /// Withholds these fixes, and makes each id name one thing. Problems and fixes are final then.
    pub fn finalize_fixes(&mut self, objections: Objections) {
        suffix_shared_ids(&mut self.problems);
        self.fixes.objections = objections;
        self.fixes.find_ambiguous_ids(&self.problems);
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Status {
    Ok,
    Failed,
    #[default]
    Running,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Status::Ok => "ok",
            Status::Failed => "failed",
            Status::Running => "running",
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TestResults {
    pub passed: usize,
    pub failed: usize,
    pub ignored: usize,
    /// The tests that had started and not ended.
    pub running: Vec<String>,
    pub output: Vec<StrayOutput>,
}

impl TestResults {
    pub fn total(&self) -> usize {
        self.passed + self.failed + self.ignored
    }

    pub fn plus(mut self, other: TestResults) -> TestResults {
        self.passed += other.passed;
        self.failed += other.failed;
        self.ignored += other.ignored;
        self.running.extend(other.running);
        self.output.extend(other.output);
        self
    }
}

/// Output of tests that belongs to no failure.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StrayOutput {
    /// The test that printed it and passed. `None` if it bypassed the capture while several ran.
    pub test: Option<String>,
    /// The root file of the tests' binary.
    pub file: Text,
    pub text: Text,
    /// Whether the caller asked for it.
    pub is_wanted: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepSummary {
    /// The command as a person would type it.
    pub command_line: String,
    /// The checker, and the flags that set the step apart.
    pub title: String,
    pub end: StepEnd,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum StepEnd {
    NotYet,
    Exited(i32),
    /// With the reason.
    Skipped(String),
}

impl StepSummary {
    pub fn exit_code(&self) -> Option<i32> {
        match self.end {
            StepEnd::Exited(code) => Some(code),
            _ => None,
        }
    }

    pub fn is_skipped(&self) -> bool {
        matches!(self.end, StepEnd::Skipped(_))
    }

    pub fn has_failed(&self) -> bool {
        self.exit_code().is_some_and(|code| code != 0)
    }
}

/// What saved reports count and do not list.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct UnlistedCounts {
    /// The number of diagnostics of each level and code.
    pub omitted: BTreeMap<(Level, String), usize>,
    /// The number of entries that their `unchecked` leaves out.
    pub unchecked: usize,
    pub baseline: Option<BaselineCounts>,
}

/// How many problems are known from a baseline's revision, and how many of its own are resolved.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BaselineCounts {
    pub revision: String,
    pub known: usize,
    pub resolved: usize,
}

/// The reason why each withheld fix is unsafe, by [`edits_key`].
pub type Objections = HashMap<u64, String>;

/// Decides which fixes a run offers, under which ids, and which of them `--fix` applies.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Fixes {
    /// The files that suggestions touch and that are the members' own.
    own_files: HashSet<Text>,
    has_hard_errors: bool,
    objections: Objections,
    /// The [`edits_key`] of each fix that could not be written, or was rolled back.
    pub failed: HashSet<u64>,
    /// The linked worktree that was checked, if any. It goes into each id, so that no id applies in
    /// another worktree.
    pub worktree: String,
    /// The short ids that would name several things.
    ambiguous_ids: HashSet<String>,
}

/// A fix for one diagnostic.
pub struct OfferedFix<'a> {
    /// The same fix for the problem's other diagnostics shares this id. It changes with those
    /// diagnostics, so that it never comes to mean an edit that its reader has not seen.
    pub id: String,
    /// Replaces the short id where that would name something else too.
    pub long_id: String,
    /// Like the id, but it stays the same while the diagnostics are fixed one after another.
    pub stable_key: String,
    pub suggestion: &'a Suggestion,
    /// Whether it is the one that `--fix` picks. It is applied only if there is no objection.
    pub is_default: bool,
    /// Why it must not be applied.
    pub objection: Option<&'a str>,
    /// Whether this run of `--fix` has tried it in vain.
    has_failed: bool,
}

impl OfferedFix<'_> {
    /// Whether a plain `--fix` applies it.
    pub fn is_auto(&self) -> bool {
        self.is_default && self.objection.is_none() && !self.has_failed
    }
}

impl Fixes {
    /// Lists the fixes for one of a problem's diagnostics: our repairs, then the compiler's.
    pub fn offered_for<'a>(
        &'a self,
        problem: &'a Problem,
        found: &'a Diagnostic,
    ) -> Vec<OfferedFix<'a>> {
        if found.code() == TEST_CODE && found.saved.is_none() {
            let offer = |fix| self.offer(fix, expectation_key(found, fix), "");
            return found.fixes().map(offer).collect();
        }
        let mut offered = Vec::new();
        for (key, repair) in problem.repair_keys().zip(&problem.repairs) {
            offered.push(self.offer(repair, key, ""));
        }
        let may_be_default = |fix| self.may_be_default(problem, found, fix);
        let default = found.fixes().position(may_be_default);
        let saved_ids = found.saved.as_ref().map_or(&[][..], |saved| &saved.fix_ids);
        let mut count_by_effect: HashMap<String, usize> = HashMap::new();
        for (index, suggestion) in found.fixes().enumerate() {
            let is_default = default == Some(index);
            // All that `--fix` does to a problem is one fix. A withheld fix never shares an id with
            // one that is not.
            let effect = match self.objection(suggestion) {
                Some(_) => format!("withheld\0{}", unqualified(suggestion.title())),
                None if is_default || found.code() == FMT_CODE => String::new(),
                None => effect_key(suggestion),
            };
            let count = count_by_effect.entry(effect.clone()).or_default();
            let key = format!("{}\0{effect}\0{count}", problem.id);
            *count += 1;
            let mut fix = self.offer(suggestion, key, &format!("\0{}", problem.lines_hash()));
            fix.is_default = is_default;
            if let Some(saved_id) = saved_ids.get(index) {
                fix.id.clone_from(saved_id);
            }
            offered.push(fix);
        }
        offered
    }

    /// Makes an offer whose ids are hashes of the worktree, the stable `key` and `salt`.
    fn offer<'a>(&'a self, suggestion: &'a Suggestion, key: String, salt: &str) -> OfferedFix<'a> {
        let identity = format!("{}{key}{salt}", self.worktree);
        let long_id = long_hash(&identity);
        let mut id = short_hash(&identity);
        if self.is_ambiguous(&id) {
            id.clone_from(&long_id);
        }
        let failed = &self.failed;
        OfferedFix {
            id,
            long_id,
            stable_key: key,
            suggestion,
            is_default: false,
            objection: self.objection(suggestion),
            has_failed: !failed.is_empty() && failed.contains(&edits_key(&suggestion.edits)),
        }
    }

    fn objection(&self, suggestion: &Suggestion) -> Option<&str> {
        if self.objections.is_empty() {
            return None;
        }
        Some(self.objections.get(&edits_key(&suggestion.edits))?)
    }

    /// Whether all of a suggestion's edits lie in the members' own files.
    pub fn may_apply(&self, suggestion: &Suggestion) -> bool {
        let mut edits = suggestion.edits.iter();
        edits.all(|edit| self.own_files.contains(&edit.span.file))
    }

    fn may_be_default(&self, problem: &Problem, found: &Diagnostic, fix: &Suggestion) -> bool {
        // While code does not compile, what is unused is most likely about to be used.
        let is_premature =
            self.has_hard_errors && matches!(found.code(), "unused_imports" | "unused_variables");
        let needs_thought = found.is_hard_error()
            && !found.is_stale_lock()
            && (problem.follows_edit || changes_meaning(fix));
        let is_safe = fix.safety == Safety::MachineApplicable;
        is_safe && !is_premature && !needs_thought && self.may_apply(fix)
    }

    /// Whether a short id would name several things, so that the fixes among them have long ids.
    pub fn is_ambiguous(&self, id: &str) -> bool {
        self.ambiguous_ids.contains(id)
    }

    /// Notes each fix's short id that is also another fix's, or a problem's.
    fn find_ambiguous_ids(&mut self, problems: &[Problem]) {
        self.ambiguous_ids.clear();
        let without_long_id = |problem: &Problem| (problem.id.clone(), String::new());
        let mut long_ids: HashMap<_, _> = problems.iter().map(without_long_id).collect();
        let mut ambiguous = HashSet::new();
        for problem in problems {
            let diagnostics = problem.diagnostics.iter();
            for fix in diagnostics.flat_map(|found| self.offered_for(problem, found)) {
                let first = long_ids.entry(fix.id.clone());
                if *first.or_insert_with(|| fix.long_id.clone()) != fix.long_id {
                    ambiguous.insert(fix.id);
                }
            }
        }
        self.ambiguous_ids = ambiguous;
    }
}

/// Hashes where the edits are and what they write, which identifies a fix within a run.
pub fn edits_key(edits: &[Edit]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for edit in edits {
        (&edit.span.file, edit.span.start, edit.span.end, &edit.new).hash(&mut hasher);
    }
    hasher.finish()
}

/// Makes a key for a fix that changes what one test expects. It changes with the new value. A
/// snapshot's edits are not known in every run, so insta's diff stands for them.
fn expectation_key(failure: &Diagnostic, fix: &Suggestion) -> String {
    let printed = failure.outputs().flat_map(|text| text.lines());
    let mut parts: Vec<&str> = Vec::new();
    if failure.message.starts_with("assertion") {
        parts.extend(fix.edits.iter().flat_map(|edit| [&*edit.old, &*edit.new]));
    } else {
        parts.extend(printed.filter(|line| line.contains('│')));
    }
    let span = failure.span.as_ref();
    parts.extend(span.map(|span| &*span.file));
    parts.extend(span.and_then(|span| span.line.as_deref()));
    parts.extend(failure.test.as_deref());
    parts.join("\0")
}

/// Makes a key that fixes share if they say the same and add the same tokens around any code.
fn effect_key(suggestion: &Suggestion) -> String {
    let mut removed: HashMap<&str, usize> = HashMap::new();
    for token in suggestion.edits.iter().flat_map(|edit| tokens(&edit.old)) {
        *removed.entry(token).or_default() += 1;
    }
    let mut added: Vec<&str> = Vec::new();
    for token in suggestion.edits.iter().flat_map(|edit| tokens(&edit.new)) {
        match removed.get_mut(token) {
            Some(left @ 1..) => *left -= 1,
            _ => added.push(token),
        }
    }
    // Punctuation follows the layout at each location, and matters only when it is the whole fix.
    if added.iter().any(|token| token.starts_with(is_word_char)) {
        added.retain(|token| token.starts_with(is_word_char));
    }
    added.sort_unstable();
    added.dedup();
    format!("{}\0{}", unqualified(suggestion.title()), added.join(" "))
}

/// Whether an error's fix is a decision for a person, although the compiler calls it safe.
fn changes_meaning(suggestion: &Suggestion) -> bool {
    // These make the code compile, and then panic, lose bits or work on a copy.
    const RISKY_WORDS: &str = "unwrap expect panic todo unimplemented unreachable as clone cloned";
    let is_added = |word| suggestion.net_added(word) > 0;
    // In unsafe code, what compiles need not be right.
    let mut lines = suggestion
        .edits
        .iter()
        .filter_map(|edit| edit.span.line.as_deref());
    RISKY_WORDS.split(' ').any(is_added)
        || suggestion.net_added("await") < 0
        || lines.any(|line| tokens(line).any(|token| token == "unsafe"))
}
