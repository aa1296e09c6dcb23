//! Words what stands in the place of a missing name: the one item that is proven to, or else the
//! facts about those that may, and a list of the real names.

use std::cmp::Reverse;

use super::lookup::{Answer, ApiLookup, Replacement, help};
use crate::api::{ItemId, Likeness, MissingName};
use crate::diagnostic::{Diagnostic, Note, Suggestion, phrases};
use crate::syntax::ItemKind;
use crate::text::{last_segment, quoted};

/// How many candidates are quoted with their signatures.
const MAX_QUOTED: usize = 3;
/// How many bytes the names of a list may take.
const MAX_LIST_BYTES: usize = 220;

/// A real item of a kind that fits the use of a missing name.
pub struct Candidate {
    pub def: ItemId,
    /// What the code would write: a whole path, or the name of a member.
    pub path: String,
    /// The path of its trait, if that is not in scope.
    pub import: Option<String>,
    pub reach: Reach,
}

impl Candidate {
    pub fn new(def: ItemId, path: String, reach: Reach) -> Candidate {
        Candidate {
            def,
            path,
            import: None,
            reach,
        }
    }

    pub fn name(&self) -> &str {
        last_segment(&self.path)
    }
}

/// Where a candidate is, seen from where the missing name was looked for.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Here,
    /// It is in another module, or from a trait that most types have. A mere resemblance means
    /// nothing there.
    Elsewhere,
    /// It is a member of a type, and the missing name was a free function.
    InType,
}

/// Names a path or a member in a note, with the trait that it needs.
pub fn title(path: &str, import: Option<&str>) -> String {
    match import {
        Some(of_trait) => format!("`{path}` of `{of_trait}`"),
        None => format!("`{path}`"),
    }
}

/// Answers with the one proven candidate, or else with the facts about those that have evidence.
/// Unless something better is known, the note that `list` makes follows.
pub fn answer_missing_name(
    lookup: &ApiLookup,
    wanted: &MissingName,
    candidates: &[Candidate],
    list: impl FnOnce() -> Option<Note>,
) -> Answer {
    let suggested = names_suggested_by_rustc(lookup.context.error);
    let is_suggested = |it: &Candidate| it.reach == Reach::Here && suggested.contains(&it.name());
    let mut found = with_evidence(lookup, wanted, candidates);
    if let [(only, evidence)] = found[..]
        && is_proven(lookup, wanted, only, evidence)
    {
        let mut answer = Answer::new(Vec::new(), !is_suggested(only));
        answer.replacement = Some(Replacement {
            old_name: wanted.name.to_owned(),
            def: only.def,
            path: only.path.clone(),
            import: only.import.clone(),
        });
        return answer;
    }
    let is_enough = found.iter().any(|(it, evidence)| {
        let fits = wanted.fits_call(lookup.catalog.item(it.def));
        fits && (*evidence <= Likeness::Spelling || is_suggested(it))
    });
    // Without evidence, rustc's guess is just one of the real names. One that we lack may be right.
    let is_idle = |name: &&str| {
        if candidates
            .iter()
            .any(|it| is_suggested(it) && it.name() == *name)
        {
            !wanted.has_all_words_of(name)
        } else {
            // rustc offers a private module for a type of that name.
            name.eq_ignore_ascii_case(wanted.name)
        }
    };
    let is_guess_idle =
        suggested.iter().all(is_idle) && !found.iter().any(|(it, _)| is_suggested(it));
    found.retain(|(candidate, _)| !is_suggested(candidate));
    let mut notes = Vec::new();
    for (candidate, evidence) in found.iter().take(MAX_QUOTED) {
        notes.push(lookup.quoting(fact(wanted, candidate, *evidence), candidate.def));
    }
    if found.len() > MAX_QUOTED {
        notes.push(help(format!("and {} more", found.len() - MAX_QUOTED)));
    }
    let mut list = if is_enough { None } else { list() };
    // The standard library is well known, so its names are listed only if rustc has no real fix.
    let is_std = candidates
        .iter()
        .all(|it| lookup.package_of(it.def).is_std());
    let is_real = |fix: &Suggestion| !is_guess_idle || !phrases::offers_similar_name(&fix.help);
    if is_std && lookup.context.error.fixes().any(is_real) {
        list = None;
    }
    let overrules_rustc = is_guess_idle && list.is_some();
    Answer {
        list,
        ..Answer::new(notes, overrules_rustc)
    }
}

/// Lists the candidates with the best evidence, the likeliest first.
fn with_evidence<'c>(
    lookup: &ApiLookup,
    wanted: &MissingName,
    candidates: &'c [Candidate],
) -> Vec<(&'c Candidate, Likeness)> {
    let item = |candidate: &Candidate| lookup.catalog.item(candidate.def);
    let mut found = Vec::new();
    for candidate in candidates {
        // The user knows the members' own names, and a change to one is reported as a cause.
        if !lookup.package_of(candidate.def).is_member
            && let Some(evidence) = wanted.evidence_for(candidate.name(), item(candidate))
            && (evidence.is_strong() || candidate.reach == Reach::Here)
        {
            found.push((candidate, evidence));
        }
    }
    let Some(best) = found.iter().map(|(_, evidence)| *evidence).min() else {
        return found;
    };
    found.retain(|(_, evidence)| evidence.is_strong() || *evidence == best);
    // One entry of a changelog often tells of several renames.
    if found.iter().any(|it| it.1 == Likeness::DocAlias) {
        found.retain(|it| it.1 != Likeness::Changelog);
    }
    let is_related = |candidate: &Candidate| wanted.shared_letters(candidate.name()) > 0;
    let mut logged = found.iter().filter(|it| it.1 == Likeness::Changelog);
    if logged.any(|(candidate, _)| is_related(candidate)) {
        found.retain(|(it, evidence)| *evidence != Likeness::Changelog || is_related(it));
    }
    // Words that many names have single out none.
    if best == Likeness::Words && found.len() > MAX_QUOTED {
        found.clear();
    }
    found.sort_by_key(|(it, evidence)| (*evidence, !wanted.fits_call(item(it))));
    found
}

/// Whether the only candidate with evidence can be written in the place of the missing name.
fn is_proven(lookup: &ApiLookup, wanted: &MissingName, it: &Candidate, evidence: Likeness) -> bool {
    let item = lookup.catalog.item(it.def);
    let is_same_kind = match it.reach {
        // A constant's name says nothing of its type.
        Reach::Elsewhere => item.kind != ItemKind::Constant || evidence != Likeness::SameName,
        Reach::InType => evidence != Likeness::SameName && !item.takes_self(),
        Reach::Here => !item.takes_self() || !lookup.context.lacks_field(),
    };
    evidence.is_strong() && is_same_kind && wanted.fits_call(item)
}

fn fact(wanted: &MissingName, candidate: &Candidate, evidence: Likeness) -> String {
    let title = title(&candidate.path, candidate.import.as_deref());
    match evidence {
        Likeness::SameName => format!("{title} has the same name"),
        Likeness::DocAlias => format!("{title} has the doc alias `{}`", wanted.name),
        Likeness::Changelog => format!("the changelog names {title} with `{}`", wanted.name),
        Likeness::Spelling | Likeness::Abbreviation | Likeness::Words => {
            format!("{title} has a similar name")
        }
    }
}

fn names_suggested_by_rustc(error: &Diagnostic) -> Vec<&str> {
    let mut names = Vec::new();
    for fix in &error.suggestions {
        if phrases::offers_similar_name(&fix.help) {
            names.extend(fix.edits.iter().map(|edit| &*edit.new));
        }
    }
    for note in &error.notes {
        if phrases::offers_similar_name(&note.text) {
            names.extend(quoted(&note.text));
        }
    }
    names
}

/// The names of what a type or a module has.
pub struct NameList {
    text: String,
    /// Whether some are only counted.
    is_cut: bool,
}

impl NameList {
    /// Lists first those that fit the call, and of them those that share words with the missing
    /// name. `None` if there is nothing to list, or only what the user knows.
    pub fn new<'c>(
        lookup: &ApiLookup,
        wanted: &MissingName,
        candidates: impl Iterator<Item = &'c Candidate>,
    ) -> Option<NameList> {
        let foreign = candidates.filter(|it| !lookup.package_of(it.def).is_member);
        let mut listed: Vec<&Candidate> = foreign.collect();
        listed.first()?;
        let suggested = names_suggested_by_rustc(lookup.context.error);
        listed.sort_by_cached_key(|it| {
            let item = lookup.catalog.item(it.def);
            let fits = wanted.fits_call(item) && item.takes_self() == wanted.is_method_call;
            let is_suggested = suggested.contains(&it.name());
            let letters = wanted.shared_letters(it.name());
            Reverse((
                fits || is_suggested,
                letters,
                is_suggested,
                !item.takes_self(),
            ))
        });
        let names: Vec<&str> = listed.iter().map(|it| it.name()).collect();
        Some(NameList::from_names(&names))
    }

    fn from_names(names: &[&str]) -> NameList {
        let mut text = String::new();
        for (index, name) in names.iter().enumerate() {
            if index > 0 && text.len() + name.len() > MAX_LIST_BYTES {
                text += &format!(" and {} more", names.len() - index);
                return NameList { text, is_cut: true };
            }
            if index > 0 {
                text += ", ";
            }
            text += name;
        }
        NameList {
            text,
            is_cut: false,
        }
    }

    /// Makes a note that starts with `intro`, and tells where the rest of `owner` is listed.
    pub fn into_note(self, intro: &str, owner: Option<&str>) -> Note {
        let mut text = format!("{intro} {}", self.text);
        if self.is_cut
            && let Some(owner) = owner
        {
            text += &format!("; see `explain {owner}`");
        }
        help(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_counts_the_rest_and_tells_where_it_is() {
        let note = |names: &[&str]| {
            NameList::from_names(names)
                .into_note("has", Some("a::B"))
                .text
        };
        assert_eq!(&*note(&["x", "y"]), "has x, y");
        let long = "n".repeat(MAX_LIST_BYTES);
        assert_eq!(
            &*note(&["x", &long, "y"]),
            "has x and 2 more; see `explain a::B`"
        );
    }
}
