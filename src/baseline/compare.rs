//! Pairs a run's diagnostics with earlier ones, to tell which are new and which are resolved.
//!
//! Each earlier diagnostic pairs at most once, so that a second copy of it is new. Pairing goes in
//! rounds, from the strictest key to the loosest.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::entry::{BaselineEntry, EntryBuilder, MatchKey, Surroundings};
use crate::diagnostic::{Diagnostic, Level};
use crate::runs::Outcome;
use crate::workspace::hash_of;

pub struct Comparison {
    /// An entry for each of the outcome's diagnostics, in their order.
    pub current: Vec<BaselineEntry>,
    /// For each of those, the index of the earlier entry that it is.
    pub earlier: Vec<Option<usize>>,
    /// The indexes of the earlier entries that are gone.
    pub resolved: Vec<usize>,
    /// The indexes of those that the run does not have, but may have been unable to see.
    pub unseen: Vec<usize>,
}

/// Pairs the outcome's diagnostics with the `old` entries.
pub fn compare(old: &[&BaselineEntry], outcome: &Outcome) -> Comparison {
    let mut builder = EntryBuilder::new(&outcome.state, None);
    let diagnostics = outcome.findings.diagnostics();
    let (new, spans): (Vec<BaselineEntry>, Vec<_>) =
        diagnostics.map(|found| builder.bare_entry(found)).unzip();
    let mut pairing = Pairing {
        old_unpaired: key_indexes(old.iter().copied()),
        new_unpaired: key_indexes(new.iter()),
        old,
        new,
        pairs: HashMap::new(),
    };

    // In a file that has not changed, the offset is enough, and the file need not be read.
    pairing.pair_by(|key| Some(hash_of((&key.file, key.exact?))));
    for (&(entry, key), &(old_entry, old_key)) in &pairing.pairs {
        pairing.new[entry].keys[key].surroundings =
            old[old_entry].keys[old_key].surroundings.clone();
    }
    for &(entry, key) in &pairing.new_unpaired {
        pairing.new[entry].keys[key].surroundings = builder.surroundings(spans[entry][key]);
    }
    for round in Round::IN_PLACE {
        pairing.pair_by(|key| round.hash(key));
    }
    if !pairing.new_unpaired.is_empty() {
        pairing
            .old_unpaired
            .retain(|&(entry, key)| builder.lacks(&old[entry].keys[key]));
        for round in Round::MOVED {
            pairing.pair_by(|key| round.hash(key));
        }
    }
    builder.store_excerpts();
    pairing.finish(&RunReach::new(outcome))
}

/// What two diagnostics must have in common, besides their message and their marked code.
#[derive(Clone, Copy)]
enum Round {
    ItemAndNeighbours,
    ItemAndCodeBefore,
    ItemAndCodeAfter,
    Item,
    /// The item's name and the neighbours, in any file.
    MovedWithNeighbours,
    Moved,
    /// The neighbours, in an item of any name that is large enough to rule out a coincidence.
    Renamed,
}

impl Round {
    /// Within one file. The neighbouring code tells which of several copies is the old one.
    const IN_PLACE: [Round; 4] = [
        Round::ItemAndNeighbours,
        Round::ItemAndCodeBefore,
        Round::ItemAndCodeAfter,
        Round::Item,
    ];
    /// For an earlier diagnostic whose file or item is gone.
    const MOVED: [Round; 3] = [Round::MovedWithNeighbours, Round::Moved, Round::Renamed];

    fn hash(self, key: &MatchKey) -> Option<u64> {
        let Surroundings {
            item,
            is_large,
            marked,
            before,
            after,
        } = &key.surroundings;
        let file = &key.file;
        Some(match self {
            Round::ItemAndNeighbours => hash_of((marked, file, item, before, after)),
            Round::ItemAndCodeBefore => hash_of((marked, file, item, before)),
            Round::ItemAndCodeAfter => hash_of((marked, file, item, after)),
            Round::Item => hash_of((marked, file, item)),
            Round::MovedWithNeighbours => hash_of((marked, item, before, after)),
            Round::Moved => hash_of((marked, item)),
            Round::Renamed if *is_large => hash_of((marked, before, after)),
            Round::Renamed => return None,
        })
    }
}

/// The index of an entry, and that of a key in it.
type KeyIndex = (usize, usize);

fn key_indexes<'a>(entries: impl Iterator<Item = &'a BaselineEntry>) -> Vec<KeyIndex> {
    let mut indexes = Vec::new();
    for (index, entry) in entries.enumerate() {
        indexes.extend((0..entry.keys.len()).map(|key| (index, key)));
    }
    indexes
}

struct Pairing<'a> {
    old: &'a [&'a BaselineEntry],
    new: Vec<BaselineEntry>,
    old_unpaired: Vec<KeyIndex>,
    new_unpaired: Vec<KeyIndex>,
    /// From each new key to its old one.
    pairs: HashMap<KeyIndex, KeyIndex>,
}

impl Pairing<'_> {
    /// Pairs the remaining keys that have the same message and `hash`, in their source order.
    fn pair_by(&mut self, hash: impl Fn(&MatchKey) -> Option<u64>) {
        let full_hash = |entry: &BaselineEntry, index: KeyIndex| {
            let key = &entry.keys[index.1];
            (hash(key).map(|hash| (key.message_hash, hash)), index)
        };
        let mut old: Vec<_> = self
            .old_unpaired
            .drain(..)
            .map(|at| full_hash(self.old[at.0], at))
            .collect();
        let mut new: Vec<_> = self
            .new_unpaired
            .drain(..)
            .map(|at| full_hash(&self.new[at.0], at))
            .collect();
        old.sort_unstable();
        new.sort_unstable();

        let mut old = old.into_iter().peekable();
        for (hash, index) in new {
            while let Some((_, passed)) = old.next_if(|(other, _)| *other < hash) {
                self.old_unpaired.push(passed);
            }
            if let Some((_, earlier)) = old.next_if(|(other, _)| hash.is_some() && *other == hash) {
                self.pairs.insert(index, earlier);
            } else {
                self.new_unpaired.push(index);
            }
        }
        self.old_unpaired.extend(old.map(|(_, index)| index));
    }

    /// A diagnostic is known only if all its keys are, and an earlier one lives on if any does.
    fn finish(self, visibility: &RunReach) -> Comparison {
        let mut earlier = Vec::new();
        for (index, entry) in self.new.iter().enumerate() {
            let is_known = (0..entry.keys.len()).all(|key| self.pairs.contains_key(&(index, key)));
            earlier.push(if is_known {
                Some(self.pairs[&(index, 0)].0)
            } else {
                None
            });
        }
        let still_present: HashSet<usize> = self.pairs.values().map(|(entry, _)| *entry).collect();
        let missing = (0..self.old.len()).filter(|index| !still_present.contains(index));
        let (resolved, unseen) = missing.partition(|index| {
            let entry = self.old[*index];
            entry
                .keys
                .iter()
                .all(|key| visibility.covers(&key.file, entry.stage))
        });
        Comparison {
            current: self.new,
            earlier,
            resolved,
            unseen,
        }
    }
}

/// The compiler's phase that finds a diagnostic. An error hides what later phases would find.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stage {
    /// Cargo's work, syntax and macros. One such error may even hide another.
    Reading,
    Imports,
    Types,
    Borrows,
    Lints,
}

impl Stage {
    /// The stage that finds this diagnostic.
    pub fn from_diagnostic(diagnostic: &Diagnostic) -> Stage {
        const AFTER_TYPE_CHECKING: &str = "E0373 E0381 E0382 E0384 E0499 E0500 E0501 E0502 E0503 E0505 \
            E0506 E0507 E0508 E0509 E0510 E0515 E0521 E0594 E0596 E0597 E0621 E0713 E0716 E0004 \
            E0005 E0133 E0080";
        match diagnostic.code() {
            _ if !diagnostic.is_hard_error() => Stage::Lints,
            "" | "E0583" => Stage::Reading,
            "E0432" => Stage::Imports,
            code if AFTER_TYPE_CHECKING.contains(code) => Stage::Borrows,
            _ => Stage::Types,
        }
    }
}

/// Tells whether a run would have shown an earlier diagnostic, had it still been there.
struct RunReach<'a> {
    outcome: &'a Outcome,
    /// The earliest stage at which something failed to compile.
    failed_at: Option<Stage>,
    blocked: HashSet<&'a PathBuf>,
}

impl<'a> RunReach<'a> {
    fn new(outcome: &'a Outcome) -> RunReach<'a> {
        let stops_compiler = |error: &&Diagnostic| {
            error.level == Level::Error && error.test.is_none() && !error.is_stale_lock()
        };
        let errors = outcome.findings.diagnostics().filter(stops_compiler);
        RunReach {
            outcome,
            failed_at: errors.map(Stage::from_diagnostic).min(),
            blocked: outcome.blocked_files.iter().collect(),
        }
    }

    /// Whether the run got far enough in this file to find a diagnostic of this stage.
    fn covers(&self, file: &str, stage: Stage) -> bool {
        // Even a file that was compiled may have had the warning only in a build that was skipped.
        if self.outcome.skips_test_targets() {
            return false;
        }
        let path = self.outcome.state.workspace.absolute(file);
        let is_blocked = self.blocked.contains(&path);
        if self.outcome.is_early_answer()
            && (is_blocked || self.outcome.state.snapshot.file_hash(&path).is_none())
        {
            return false;
        }
        let Some(failed_at) = self.failed_at else {
            return self.outcome.is_settled();
        };
        // What was in a file that is gone may now be in any other.
        let may_be_blocked = is_blocked || (!self.blocked.is_empty() && !path.exists());
        self.outcome.passed_files.contains(&path)
            || (!may_be_blocked && failed_at > Stage::Reading && stage <= failed_at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::baseline::Baseline;
    use crate::testing::Fixture;

    /// Says for each diagnostic of `after` whether it is new, and what became of the others.
    fn pair(before: &[(&str, &str)], after: &[(&str, &str)]) -> String {
        let project = Fixture::new();
        let baseline = Baseline::new(&project.check(before));
        let outcome = project.check(after);
        let comparison = compare(&baseline.entries.iter().collect::<Vec<_>>(), &outcome);
        let mut lines = Vec::new();
        for (found, earlier) in outcome.findings.diagnostics().zip(&comparison.earlier) {
            let span = found.span.as_ref().unwrap();
            let age = if earlier.is_some() { "known" } else { "new" };
            lines.push(format!("{}:{} {age}", span.file, span.start.line));
        }
        lines.push(format!(
            "{} resolved, {} unseen",
            comparison.resolved.len(),
            comparison.unseen.len()
        ));
        lines.join("; ")
    }

    fn pair_libs(before: &str, after: &str) -> String {
        pair(&[("src/lib.rs", before)], &[("src/lib.rs", after)])
    }

    const LOAD: &str = "\
fn load(path: &Path) -> String {
    let text = read(path).expect(NO_FILE);
    let «size» = text.len();
    text.trim_start().to_lowercase().replace(TAB, SPACE)
}
";

    #[test]
    fn a_warning_stays_known_through_new_lines_and_formatting() {
        let after = "\
use std::path::Path;

fn load(
    path: &Path,
) -> String {
    let text = read(path).expect(NO_FILE);
    let «size» = text
        .len();
    text.trim_start().to_lowercase().replace(TAB, SPACE)
}
";
        assert_eq!(
            pair_libs(LOAD, after),
            "src/lib.rs:7 known; 0 resolved, 0 unseen"
        );
    }

    #[test]
    fn of_two_equal_warnings_the_one_with_the_old_neighbours_is_known() {
        let after = "\
fn load(path: &Path) -> String {
    let «size» = 0;
    let text = read(path).expect(NO_FILE);
    let «size» = text.len();
    text.trim_start().to_lowercase().replace(TAB, SPACE)
}
";
        assert_eq!(
            pair_libs(LOAD, after),
            "src/lib.rs:2 new; src/lib.rs:4 known; 0 resolved, 0 unseen"
        );
    }

    #[test]
    fn the_same_warning_in_another_function_is_new() {
        let after = "\
fn load(path: &Path) -> String {
    read(path).expect(NO_FILE)
}

fn save(text: &str) {
    let «size» = text.len();
}
";
        assert_eq!(
            pair_libs(LOAD, after),
            "src/lib.rs:6 new; 1 resolved, 0 unseen"
        );
    }

    #[test]
    fn a_warning_follows_its_function_to_another_file_or_name() {
        let moved = pair(
            &[("src/lib.rs", LOAD)],
            &[("src/io.rs", LOAD), ("src/lib.rs", "mod io;")],
        );
        assert_eq!(moved, "src/io.rs:3 known; 0 resolved, 0 unseen");
        let renamed = pair_libs(LOAD, &LOAD.replace("fn load", "fn fetch"));
        assert_eq!(renamed, "src/lib.rs:3 known; 0 resolved, 0 unseen");
    }

    #[test]
    fn a_small_function_of_another_name_is_no_successor() {
        let before = "fn a() { let «x» = 1; }";
        let after = "fn b() { let «x» = 1; }";
        assert_eq!(
            pair_libs(before, after),
            "src/lib.rs:1 new; 1 resolved, 0 unseen"
        );
    }

    #[test]
    fn a_copy_in_another_file_is_new_while_the_original_stays() {
        let copied = pair(
            &[("src/lib.rs", LOAD)],
            &[("src/io.rs", LOAD), ("src/lib.rs", LOAD)],
        );
        assert_eq!(
            copied,
            "src/io.rs:3 new; src/lib.rs:3 known; 0 resolved, 0 unseen"
        );
    }

    #[test]
    fn a_warning_that_a_type_error_may_hide_is_not_resolved() {
        let after = "\
fn load(path: &Path) -> String {
    ⟦read(path)⟧
}
";
        assert_eq!(
            pair_libs(LOAD, after),
            "src/lib.rs:2 new; 0 resolved, 1 unseen"
        );
    }
}
