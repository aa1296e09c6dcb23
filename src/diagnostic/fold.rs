//! Turns a run's diagnostics into problems with ids, in two steps.
//!
//! *Merging* makes one diagnostic of the copies that several targets or macro expansions report at
//! one location. *Folding* makes one problem of the diagnostics that have one cause.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::mem;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::missing::{missing_key, missing_paths};
use super::model::{Diagnostic, Note, NoteKind, Suggestion, TEST_CODE};
use super::phrases;
use super::span::{Span, Text};
use crate::text::{quoted, tokens, unqualified};

/// A set of diagnostics without copies, whose content does not depend on the order of insertion.
/// Cargo's JSON has a copy for each target: <https://github.com/rust-lang/cargo/issues/15741>.
#[derive(Clone, Default)]
pub struct DiagnosticSet(HashMap<MergeKey, Box<Diagnostic>>);

impl DiagnosticSet {
    pub fn add(&mut self, diagnostic: Diagnostic) {
        match self.0.entry(MergeKey::new(&diagnostic)) {
            Entry::Vacant(slot) => _ = slot.insert(Box::new(diagnostic)),
            Entry::Occupied(slot) => merge_copy(slot.into_mut(), diagnostic),
        }
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Diagnostic> {
        self.0.values().map(Box::as_ref)
    }

    /// Returns the diagnostics in source order.
    pub fn into_sorted(self) -> Vec<Diagnostic> {
        let mut diagnostics: Vec<_> = self.0.into_values().map(|boxed| *boxed).collect();
        diagnostics.sort_unstable();
        if diagnostics.iter().any(is_abbreviated) {
            diagnostics = merge_abbreviated(diagnostics);
        }
        diagnostics
    }
}

/// Whether the compiler has put `...` for parts of a long type. Whether it does depends on the
/// type's qualifiers, so one target's copy may be abbreviated and another's not.
fn is_abbreviated(diagnostic: &Diagnostic) -> bool {
    let mut notes = diagnostic.notes.iter();
    notes.any(|note| phrases::says_type_is_abbreviated(&note.text))
}

/// Merges the sorted diagnostics that differ only in how they abbreviate types.
fn merge_abbreviated(diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let mut merged: Vec<Diagnostic> = Vec::new();
    for diagnostic in diagnostics {
        let is_copy = |other: &&mut Diagnostic| {
            (is_abbreviated(other) || is_abbreviated(&diagnostic))
                && other.code == diagnostic.code
                && other.macro_calls == diagnostic.macro_calls
                && may_say_the_same(&other.message, &diagnostic.message)
                && may_say_the_same(label(other), label(&diagnostic))
        };
        let earlier = merged.iter_mut().rev();
        let mut at_same_span = earlier.take_while(|other| other.span == diagnostic.span);
        match at_same_span.find(is_copy) {
            Some(copy) => merge_copy(copy, diagnostic),
            None => merged.push(diagnostic),
        }
    }
    merged.sort_unstable();
    merged
}

fn label(diagnostic: &Diagnostic) -> &str {
    diagnostic.label.as_deref().unwrap_or_default()
}

/// Whether two texts are equal but for qualifiers, if a `...` in either stands for any one type.
fn may_say_the_same(a: &str, b: &str) -> bool {
    // The `>` of an arrow closes no bracket.
    let [a, b] = [a, b].map(|text| unqualified(text).replace("...", "…").replace("->", "→"));
    let [a, b] = [&a, &b].map(|text| tokens(text).collect::<Vec<_>>());
    let mut rests = [&a[..], &b[..]];
    loop {
        rests = match rests {
            [[x, a @ ..], [y, b @ ..]] if x == y => [a, b],
            [["…", short @ ..], long] | [long, ["…", short @ ..]] if !long.is_empty() => {
                [short, after_type(long, short.first())]
            }
            [a, b] => return a.is_empty() && b.is_empty(),
        };
    }
}

/// Skips a type's tokens, up to `next` outside its brackets or to the end of the brackets around it.
fn after_type<'t, 'a>(tokens: &'t [&'a str], next: Option<&&str>) -> &'t [&'a str] {
    let mut depth = 0_usize;
    for (index, token) in tokens.iter().enumerate() {
        let is_closer = matches!(*token, ">" | ")" | "]" | "}");
        if depth == 0 && (is_closer || (index > 0 && Some(token) == next)) {
            return &tokens[index..];
        }
        if is_closer {
            depth -= 1;
        } else if matches!(*token, "<" | "(" | "[" | "{") {
            depth += 1;
        }
    }
    &[]
}

/// What copies have in common. Their level, notes, helps and path qualifiers may differ.
#[derive(Clone, PartialEq, Eq, Hash)]
struct MergeKey {
    file: Option<Text>,
    lines_and_columns: Option<[u32; 4]>,
    code: Option<Text>,
    message: Text,
    label: Option<Text>,
    test: Option<Text>,
}

impl MergeKey {
    fn new(diagnostic: &Diagnostic) -> MergeKey {
        let plain = |text: &Text| match unqualified(text) {
            Cow::Borrowed(_) => text.clone(),
            Cow::Owned(plain) => plain.into(),
        };
        let span = diagnostic.span.as_ref();
        let bounds =
            |Span { start, end, .. }: &Span| [start.line, start.column, end.line, end.column];
        MergeKey {
            file: span.map(|span| span.file.clone()),
            lines_and_columns: span.map(bounds),
            code: diagnostic.code.clone(),
            // Without an exact location, a qualifier may be all that tells two problems apart.
            message: match span {
                Some(span) if span.exact => plain(&diagnostic.message),
                _ => diagnostic.message.clone(),
            },
            label: diagnostic.useful_label().map(plain),
            test: diagnostic.test.clone(),
        }
    }
}

/// Keeps the better wording of two copies, and the circumstances in which either arose.
fn merge_copy(best: &mut Diagnostic, mut copy: Diagnostic) {
    // These are moved out first, so that they have no say in which wording is better.
    let mut calls = mem::take(&mut best.macro_calls);
    calls.extend(mem::take(&mut copy.macro_calls));
    let mut origins = mem::take(&mut best.origins);
    for origin in mem::take(&mut copy.origins) {
        if let Err(index) = origins.binary_search(&origin) {
            origins.insert(index, origin);
        }
    }
    let needs_no_flags = best.extra_flags.is_empty() || copy.extra_flags.is_empty();
    let mut extra_flags = mem::take(&mut best.extra_flags);
    extra_flags.append(&mut copy.extra_flags);
    best.agreement = best.agreement.max(copy.agreement);
    copy.agreement = best.agreement;

    if preference(&copy) < preference(best) {
        *best = copy;
    }
    best.macro_calls = calls;
    best.origins = origins;
    if !needs_no_flags {
        best.extra_flags = extra_flags;
    }
}

/// Orders copies from the best: an error, then one with whole types, then the one with the most
/// fixes, then the shortest, whose paths are the likeliest to be in scope.
fn preference(copy: &Diagnostic) -> impl Ord {
    let edits = copy.fixes().flat_map(|fix| &fix.edits);
    let length = copy.message.len() + edits.map(|edit| edit.new.len()).sum::<usize>();
    let fixes = Reverse(copy.fixes().count());
    let notes = Reverse(copy.useful_notes().count());
    (copy.level, is_abbreviated(copy), fixes, length, notes, copy)
}

/// One mistake, which shows at one or more locations.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Problem {
    pub id: String,
    /// Never empty, and in source order. Only an error that follows from the first may precede it
    /// in the source.
    pub diagnostics: Vec<Diagnostic>,
    /// Notes that the compiler does not give, which point at what led to the problem.
    pub causes: Vec<Note>,
    /// What the dependency that the problem is about really offers.
    pub api_notes: Vec<Note>,
    /// Fixes of our own, each for the whole problem. See `Findings::add_repair`.
    pub repairs: Vec<Suggestion>,
    /// The item whose rename the first of `repairs` carries through, if it does that.
    pub renamed: Option<RenamedItem>,
    /// Whether an edit elsewhere is known to cause it. The compiler's fixes then treat a symptom.
    pub follows_edit: bool,
    #[serde(skip)]
    lines_hash: OnceLock<String>,
}

/// An item that has another name than at HEAD.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RenamedItem {
    pub old_name: String,
    /// The new name in its definition.
    pub name: Span,
}

impl Problem {
    pub fn new(id: String, diagnostics: Vec<Diagnostic>) -> Problem {
        Problem {
            id,
            diagnostics,
            ..Problem::default()
        }
    }

    /// Returns the first diagnostic, which stands for all.
    pub fn lead(&self) -> &Diagnostic {
        &self.diagnostics[0]
    }

    /// Returns a key for each repair. The same repair has the same key in other problems, and in
    /// those that later checks uncover.
    pub fn repair_keys(&self) -> impl Iterator<Item = String> {
        // Items of one name in two files get the same help.
        let cause = self.causes.first().and_then(|cause| cause.span.as_ref());
        let file = cause.map_or("", |span| &span.file);
        let key = move |repair: &Suggestion| format!("{}{file}", repair.help);
        self.repairs.iter().map(key)
    }

    /// Hashes the source lines of all diagnostics. The result is cached, so they must be final.
    pub(super) fn lines_hash(&self) -> &str {
        self.lines_hash.get_or_init(|| {
            let spans = self
                .diagnostics
                .iter()
                .filter_map(|each| each.span.as_ref());
            let parts = spans.flat_map(|span| [&*span.file, trimmed_line(span)]);
            short_hash(&parts.collect::<String>())
        })
    }
}

/// Folds diagnostics, which must be in source order, into problems in source order.
pub fn fold(diagnostics: Vec<Diagnostic>) -> Vec<Problem> {
    let is_saved = |diagnostic: &Diagnostic| diagnostic.saved.is_some();
    let (saved, fresh): (Vec<_>, Vec<_>) = diagnostics.into_iter().partition(is_saved);
    let has_place = |diagnostic: &Diagnostic| diagnostic.failed_place().is_some();
    let (failures, fresh): (Vec<_>, Vec<_>) = fresh.into_iter().partition(has_place);
    let is_mixed = !saved.is_empty() || !failures.is_empty();
    let mut problems = fold_fresh(fresh);
    problems.extend(fold_failures(failures));
    suffix_shared_ids(&mut problems);
    if !is_mixed {
        return problems;
    }
    // A saved report was folded with the sources at hand, so its ids decide.
    let id = |each: &Diagnostic| each.saved.as_ref().map(|saved| saved.id.clone());
    let key = |each: &Diagnostic| Some((each.level, id(each)?, each.extra_flags.clone()));
    for group in group_by(saved, key) {
        problems.push(Problem::new(id(&group[0]).unwrap_or_default(), group));
    }
    problems.sort_by(|a, b| a.lead().cmp(b.lead()));
    problems
}

fn fold_fresh(diagnostics: Vec<Diagnostic>) -> Vec<Problem> {
    let by_cause = group_by(diagnostics, |each| {
        let cause = cause_key(each, Span::to_string);
        Some((
            each.level,
            symptom_key(each),
            cause,
            each.extra_flags.clone(),
        ))
    });
    // One edit that repairs two groups shows that they have one cause, however they word it.
    let by_fix = group_by(by_cause, |group| {
        let lead = &group[0];
        // An import does not repair a path, so it says nothing of which item is meant.
        if missing_paths(lead).iter().any(|path| path.len() > 1) {
            return None;
        }
        let edits = lead.fixes().next()?.edits.clone();
        let lint = if lead.is_lint() { lead.code() } else { "" };
        Some((lead.level, lint.to_owned(), edits))
    });
    let mut problems = Vec::new();
    for groups in by_fix {
        let mut diagnostics: Vec<Diagnostic> = groups.into_iter().flatten().collect();
        diagnostics.sort();
        problems.push(Problem::new(problem_id(&diagnostics[0]), diagnostics));
    }
    problems
}

/// Folds the tests that fail at one place. Places fold only if they say the very same, and that is
/// more than one of std's stock messages, which are alike by chance.
fn fold_failures(failures: Vec<Diagnostic>) -> Vec<Problem> {
    let kind = |each: &Diagnostic| (each.level, each.extra_flags.clone());
    let by_place = group_by(failures, |each| Some((kind(each), each.failed_place())));
    let by_message = group_by(by_place, |group| {
        let message = &group[0].message;
        let says_it = |each: &Diagnostic| each.message == *message && each.outputs().count() == 0;
        let is_telling = group.iter().all(says_it) && !phrases::is_stock_panic(message);
        if !is_telling {
            return None;
        }
        Some((kind(&group[0]), message.clone()))
    });
    let mut problems = Vec::new();
    for groups in by_message {
        let diagnostics: Vec<Diagnostic> = groups.into_iter().flatten().collect();
        // The values may differ from run to run, and `--only ID` runs the tests again.
        let tests = diagnostics.iter().filter_map(|each| each.test.as_deref());
        let test = tests.min().unwrap_or_default();
        let test = test.split(" (line ").next().unwrap_or_default();
        let span = diagnostics[0].span.as_ref();
        let place = span.map(|span| format!("{}\0{}", span.file, trimmed_line(span)));
        let id = short_hash(&format!("{test}\0{}", place.unwrap_or_default()));
        problems.push(Problem::new(id, diagnostics));
    }
    problems
}

/// Groups the items that have the same key, in the order of each group's first. An item without a
/// key stays alone.
fn group_by<T, K: Hash + Eq>(items: Vec<T>, key: impl Fn(&T) -> Option<K>) -> Vec<Vec<T>> {
    let mut groups: Vec<Vec<T>> = Vec::new();
    let mut index_of = HashMap::new();
    for item in items {
        let index = match key(&item) {
            Some(key) => *index_of.entry(key).or_insert(groups.len()),
            None => groups.len(),
        };
        match groups.get_mut(index) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

/// Says what is wrong. Qualifiers stay: `ast::Literal` is not `hir::Literal`.
fn symptom_key(diagnostic: &Diagnostic) -> String {
    if let Some(key) = missing_key(diagnostic) {
        return key;
    }
    if phrases::is_closure_too_specific(&diagnostic.message) {
        return "closure".to_owned();
    }
    let label = diagnostic.useful_label().map_or("", |label| label);
    format!("{}\0{}\0{label}", diagnostic.code(), diagnostic.message)
}

/// Tells two causes of the same symptom apart. If it takes a location, `spell` puts that in words.
fn cause_key(diagnostic: &Diagnostic, spell: impl Fn(&Span) -> String) -> String {
    let notes = |kinds: &'static [NoteKind]| {
        let counts = move |note: &&Note| kinds.contains(&note.kind) && !is_incidental(note);
        diagnostic.useful_notes().filter(counts)
    };
    let texts = |kinds| -> String {
        let without_span = notes(kinds).filter(|note| note.own_span().is_none());
        without_span.map(|note| &*note.text).collect()
    };
    let spans = |kinds| notes(kinds).filter_map(Note::own_span);
    let primary = diagnostic.span.as_ref();
    match diagnostic.code() {
        // Where the message leaves the cause to the output, only the failures of one binary share it.
        TEST_CODE if diagnostic.outputs().next().is_some() => {
            primary.map(spell).unwrap_or_default()
        }
        TEST_CODE => String::new(),
        // The names are in the message. Secondary spans appear at some locations only.
        "E0412" | "E0422" | "E0425" | "E0432" | "E0433" | "E0531" | "E0599" | "E0609" | "E0616" => {
            String::new()
        }
        _ if missing_key(diagnostic).is_some() => String::new(),
        // Each closure needs its own repair. The first quote of the notes is its signature.
        _ if phrases::is_closure_too_specific(&diagnostic.message) => {
            let texts = texts(&[NoteKind::Note]);
            primary.map(spell).unwrap_or_default() + quoted(&texts).next().unwrap_or_default()
        }
        // The message, label or a note has the types. Where they were demanded is incidental.
        "E0277" | "E0308" | "E0369" => {
            let mut key = texts(&[NoteKind::Note]);
            // With several wrong arguments, the message names no type, and each has its own note.
            for note in diagnostic.useful_notes() {
                if note.own_span().is_some() && phrases::compares_types(&note.text) {
                    key += &note.text;
                }
            }
            key
        }
        // These messages do not name the callee, so its definition stands for it.
        "E0057" | "E0060" | "E0061" | "E0107" => {
            let is_definition = |note: &&Note| phrases::is_definition(&note.text);
            let definitions = diagnostic.useful_notes().filter(is_definition);
            let definition = definitions.filter_map(|note| note.span.as_ref()).min();
            match definition.or_else(|| spans(&[NoteKind::Note]).min()) {
                Some(callee) => spell(callee),
                None => primary.map_or("", Span::covered_text).to_owned(),
            }
        }
        _ if diagnostic.is_lint() => {
            // "Multiple methods are never used" has its names in the spans alone.
            let names: String = spans(&[NoteKind::AlsoPrimary])
                .map(Span::covered_text)
                .collect();
            texts(&[NoteKind::Note, NoteKind::Help]) + &names
        }
        // Borrow errors and the like share a cause when their story starts at the same location.
        _ => {
            let start = spans(&[NoteKind::Label, NoteKind::AlsoPrimary, NoteKind::Note]).min();
            let texts = texts(&[NoteKind::Note, NoteKind::Help, NoteKind::Output]);
            start.map(spell).unwrap_or_default() + &texts
        }
    }
}

/// Whether a note may differ between the diagnostics of one problem, as the chain that leads to a
/// bound does, and what is quoted from other crates.
fn is_incidental(note: &Note) -> bool {
    let is_foreign = note.span.as_ref().is_some_and(|span| span.foreign);
    phrases::is_bound_chain_link(&note.text)
        || (is_foreign && (note.kind != NoteKind::Note || phrases::only_points(&note.text)))
}

/// Makes an id from the symptom and the cause, without line numbers. So it survives moved lines,
/// and no other problem can take it over.
fn problem_id(lead: &Diagnostic) -> String {
    let by_text = |span: &Span| format!("{}\0{}", span.file, trimmed_line(span));
    let key = format!("{}\0{}", symptom_key(lead), cause_key(lead, by_text));
    short_hash(&without_positions(&unqualified(&key)))
}

fn trimmed_line(span: &Span) -> &str {
    span.line.as_deref().unwrap_or_default().trim()
}

/// Adds a hash of its location to each id that several problems share, whatever their order.
pub(super) fn suffix_shared_ids(problems: &mut [Problem]) {
    let mut counts: HashMap<String, usize> = HashMap::new();
    for problem in problems.iter() {
        *counts.entry(problem.id.clone()).or_default() += 1;
    }
    for problem in problems {
        let count = counts[&problem.id];
        if count == 1 {
            continue;
        }
        let lead = problem.lead();
        let location = lead.span.as_ref().map(Span::to_string).unwrap_or_default();
        let level = lead.level.name();
        let symptom = match lead.failed_place() {
            Some(_) => format!("{:?}", lead.extra_flags),
            None => symptom_key(lead),
        };
        let cause = cause_key(lead, Span::to_string);
        // The count is part of it: when one of them goes, the next may move up into its line.
        let key = format!("{count}\0{location}\0{level}\0{symptom}\0{cause}");
        problem.id = format!("{}-{}", problem.id, short_hash(&key));
    }
}

/// Removes the line and column from closures' types, since an id must outlive them.
pub fn without_positions(text: &str) -> String {
    let is_position = |c: char| c.is_ascii_digit() || c == ':' || c == ' ';
    let mut parts = text.split(".rs:");
    let mut plain = parts.next().unwrap_or_default().to_owned();
    plain.extend(parts.map(|part| part.trim_start_matches(is_position)));
    plain
}

/// Hashes a text to the five hex digits of an id.
pub fn short_hash(text: &str) -> String {
    let hash = fnv(text);
    format!("{:05x}", (hash ^ (hash >> 20) ^ (hash >> 40)) & 0xf_ffff)
}

/// Hashes a text to the short hash and seven digits more.
pub(super) fn long_hash(text: &str) -> String {
    format!("{}{:07x}", short_hash(text), (fnv(text) >> 20) & 0xfff_ffff)
}

/// Computes FNV-1a, because ids must not change with the Rust release that built us.
fn fnv(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::{Edit, Relevance, Safety, Suggestion};
    use crate::testing::{diagnostic, diagnostics, locations};

    /// Lists the locations of each problem.
    fn folded(diagnostics: Vec<Diagnostic>) -> Vec<String> {
        let problems = fold(diagnostics).into_iter();
        problems
            .map(|problem| locations(&problem.diagnostics))
            .collect()
    }

    fn use_after_move(line: u32, moved_at: u32) -> Diagnostic {
        let mut error = diagnostic(&format!("error E0382 a.rs:{line}:1 use of moved value"));
        let span = Some(Span::point("a.rs", moved_at, 1));
        error.notes = vec![Note::new(NoteKind::Label, "value moved here", span)];
        error
    }

    #[test]
    fn the_same_mistake_is_one_problem_whatever_the_receivers_kind() {
        let errors = diagnostics(
            "
            error E0599 a.rs:1:1 no method named `go` found for struct `ast::Node`
            error E0599 a.rs:2:1 no method named `go` found for struct `hir::Node`
            error E0599 b.rs:3:1 no method named `go` found for reference `&'a mut ast::Node`
            ",
        );
        assert_eq!(folded(errors), ["a.rs:1:1 b.rs:3:1", "a.rs:2:1"]);
    }

    #[test]
    fn borrow_errors_are_one_problem_if_they_start_at_one_location() {
        let errors = [(2, 1), (3, 1), (9, 8)].map(|(line, moved)| use_after_move(line, moved));
        assert_eq!(folded(errors.into()), ["a.rs:2:1 a.rs:3:1", "a.rs:9:1"]);
    }

    #[test]
    fn errors_that_one_edit_repairs_are_one_problem() {
        let mut errors = diagnostics(
            "
            error E0412 a.rs:2:1 cannot find type `Wrapping`
            error E0425 a.rs:3:1 cannot find function `Wrapping`
            ",
        );
        assert_eq!(folded(errors.clone()), ["a.rs:2:1", "a.rs:3:1"]);
        for error in &mut errors {
            error.suggestions.push(Suggestion {
                help: "consider importing this struct".into(),
                safety: Safety::NeedsReview,
                edits: vec![Edit {
                    span: Span::point("a.rs", 1, 1),
                    old: "".into(),
                    new: "use std::num::Wrapping;".into(),
                }],
                relevance: Relevance::Useful,
            });
        }
        assert_eq!(folded(errors), ["a.rs:2:1 a.rs:3:1"]);
    }

    #[test]
    fn an_id_survives_moved_lines_and_twins_get_suffixes() {
        let id = fold(vec![use_after_move(2, 1)]).remove(0).id;
        assert_eq!(fold(vec![use_after_move(9, 8)])[0].id, id);

        let twins = fold(vec![use_after_move(2, 1), use_after_move(9, 8)]);
        assert_ne!(twins[0].id, twins[1].id);
        for twin in twins {
            assert!(twin.id.starts_with(&format!("{id}-")), "{}", twin.id);
        }
    }

    #[test]
    fn a_closures_type_loses_its_position() {
        assert_eq!(without_positions("{closure@a.rs:3:9: 3:12}"), "{closure@a}");
    }

    /// Merges the diagnostics, and checks that their order does not matter.
    fn merged(mut diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
        let merge = |diagnostics: &[Diagnostic]| {
            let mut merged = DiagnosticSet::default();
            for diagnostic in diagnostics {
                merged.add(diagnostic.clone());
            }
            merged.into_sorted()
        };
        let forwards = merge(&diagnostics);
        diagnostics.reverse();
        assert_eq!(forwards, merge(&diagnostics));
        forwards
    }

    #[test]
    fn of_several_copies_the_error_with_the_shortest_paths_stays() {
        let copies = diagnostics(
            "
            warning deprecated a.rs:1:1 use of deprecated struct `Old`
            error deprecated a.rs:1:1 use of deprecated struct `demo::api::Old`
            error deprecated a.rs:1:1 use of deprecated struct `api::Old`
            ",
        );
        assert_eq!(merged(copies.clone()), [copies[2].clone()]);
    }

    #[test]
    fn a_copy_with_an_abbreviated_type_gives_way_to_the_whole_one() {
        let mut copies = diagnostics(
            "
            error E0277 a.rs:1:1 `fn(A<...>) -> ... {stats}: Handler` is not satisfied
            error E0277 a.rs:1:1 `fn(A<B>) -> impl Future<Output = C> {stats}: Handler` is not satisfied
            error E0277 a.rs:1:1 `fn(A<B>) -> impl Future<Output = C> {stats}: Send` is not satisfied
            ",
        );
        let text = "the full name for the type has been written to 'long-type.txt'";
        copies[0].notes.push(Note::plain(NoteKind::Note, text));
        assert_eq!(merged(copies.clone()), copies[1..]);
    }

    #[test]
    fn a_closure_is_one_problem_for_all_its_traits() {
        let errors = diagnostics(
            "
            error - a.rs:1:1 implementation of `Fn` is not general enough
            error - a.rs:1:1 implementation of `FnOnce` is not general enough
            error - a.rs:2:1 implementation of `FnOnce` is not general enough
            ",
        );
        assert_eq!(folded(errors), ["a.rs:1:1 a.rs:1:1", "a.rs:2:1"]);
    }

    #[test]
    fn another_location_or_message_makes_no_copy() {
        let distinct = diagnostics(
            "
            error E0425 b.rs:1:1 cannot find value `x`
            error E0425 a.rs:1:1 cannot find value `x`
            error E0425 a.rs:1:1 cannot find value `y`
            ",
        );
        assert_eq!(locations(&merged(distinct)), "a.rs:1:1 a.rs:1:1 b.rs:1:1");
    }

    #[test]
    fn extra_flags_add_up_unless_a_copy_needs_none() {
        let with_flags = |flags: &[&str]| Diagnostic {
            extra_flags: flags.iter().map(|flag| Text::from(*flag)).collect(),
            ..diagnostic("error E0308 a.rs:1:1 mismatched types")
        };
        let mut copies = vec![with_flags(&["-F a"]), with_flags(&["-F b"])];
        assert_eq!(merged(copies.clone()), [with_flags(&["-F a", "-F b"])]);
        copies.push(with_flags(&[]));
        assert_eq!(merged(copies), [with_flags(&[])]);
    }
}
