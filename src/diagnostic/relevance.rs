//! Rates each part of a compiler's message, so that reports can leave out what adds nothing.

use super::model::{Diagnostic, Edit, Level, Note, NoteKind, Relevance, Safety, Suggestion};
use super::phrases;
use crate::text::{is_word_char, quoted, unqualified};

/// Sets the [`Relevance`] of the label, each suggestion and each note, and sorts the suggestions.
pub fn rate_relevance(diagnostic: &mut Diagnostic) {
    diagnostic.label_relevance = match diagnostic.label.as_deref() {
        Some(label) if phrases::is_misleading_label(label) => Relevance::Misleading,
        Some(label) if phrases::restates(label, &diagnostic.message) => Relevance::Minor,
        _ => Relevance::Useful,
    };
    if diagnostic.is_hard_error() {
        distrust_guesses(&mut diagnostic.suggestions);
    }
    weigh_suggestions(&mut diagnostic.suggestions);
    let is_configured_out = diagnostic
        .notes
        .iter()
        .any(|it| phrases::is_configured_out(&it.text));
    let lacks_module = phrases::lacks_module(&diagnostic.message);
    for fix in &mut diagnostic.suggestions {
        // The module is declared already, and an enum cannot take the place of a module.
        if (is_configured_out && phrases::offers_module_declaration(&fix.help))
            || (lacks_module && phrases::offers_enum_of_namesake(&fix.help))
        {
            fix.relevance = Relevance::Misleading;
        }
    }
    let headline = diagnostic.headline();
    for index in 0..diagnostic.notes.len() {
        if phrases::is_about_lint_level(&diagnostic.notes[index].text) {
            diagnostic.notes[index].kind = NoteKind::LintLevel;
        }
        let note = &diagnostic.notes[index];
        let mut relevance = note_relevance(note, diagnostic, &headline);
        let is_same = |other: &Note| {
            other.kind == note.kind
                && other.text == note.text
                && other.own_span() == note.own_span()
        };
        let mut earlier = diagnostic.notes[..index].iter();
        if relevance == Relevance::Useful
            && earlier.any(|other| other.relevance == relevance && is_same(other))
        {
            relevance = Relevance::Minor;
        }
        diagnostic.notes[index].relevance = relevance;
    }
}

/// Leaves to a person the fixes that the compiler calls safe although they are a choice: those that
/// rewrite the same code in different ways, and those that go by a name alone.
fn distrust_guesses(suggestions: &mut [Suggestion]) {
    let safe = suggestions.iter();
    let safe = safe.filter(|it| it.safety == Safety::MachineApplicable);
    let first_edits: Vec<_> = safe.filter_map(|it| it.edits.first().cloned()).collect();
    for suggestion in suggestions {
        let has_rival = suggestion.edits.first().is_some_and(|edit| {
            let mut others = first_edits.iter();
            !edit.old.is_empty() && others.any(|it| it.span == edit.span && it.new != edit.new)
        });
        if has_rival || phrases::offers_enum_of_namesake(&suggestion.help) {
            suggestion.safety = suggestion.safety.max(Safety::NeedsReview);
        }
    }
}

fn weigh_suggestions(suggestions: &mut [Suggestion]) {
    let imports_trait = |other: &Suggestion| phrases::offers_trait_import(&other.help);
    let lacks_import = suggestions.iter().any(imports_trait);
    for suggestion in suggestions.iter_mut() {
        // rustc does not mark every fix that has a comment in the place of a value.
        let adds_comment = |edit: &Edit| edit.new.contains("/* ") && !edit.old.contains("/* ");
        if suggestion.safety == Safety::NeedsReview && suggestion.edits.iter().any(adds_comment) {
            suggestion.safety = Safety::HasPlaceholders;
        }
        // The method exists, so one with a similar name is no alternative.
        let is_needless_guess = lacks_import && phrases::offers_similar_name(&suggestion.help);
        if is_needless_guess || phrases::is_misleading_help(&suggestion.help) {
            suggestion.relevance = Relevance::Misleading;
        }
    }
    // Of several helps for an unknown name, the import is most often the right one.
    suggestions.sort_by_key(|each| (each.safety, !phrases::offers_import(&each.help)));
}

fn note_relevance(note: &Note, diagnostic: &Diagnostic, headline: &str) -> Relevance {
    let text = &*note.text;
    // For `serde::…` with no such dependency and nothing to import, the advice to add one is right.
    let lacks_crate = || {
        matches!(diagnostic.code(), "E0432" | "E0433")
            && diagnostic.fixes().next().is_none()
            && phrases::names_a_possible_crate(text)
    };
    let explains_error = || {
        let names_source = note.own_span().is_some() || phrases::blames_command_line(text);
        diagnostic.level == Level::Error && names_source
    };
    match note.kind {
        NoteKind::LintLevel if explains_error() => Relevance::Useful,
        NoteKind::LintLevel => Relevance::Boilerplate,
        _ if phrases::is_boilerplate(text) => Relevance::Boilerplate,
        _ if phrases::is_misleading_help(text) && lacks_crate() => Relevance::Useful,
        _ if phrases::is_misleading_help(text) => Relevance::Misleading,
        _ if is_detail(note, diagnostic) || is_repeat(note, diagnostic, headline) => {
            Relevance::Minor
        }
        _ => Relevance::Useful,
    }
}

/// Whether a note says something new that a repair seldom needs.
fn is_detail(note: &Note, diagnostic: &Diagnostic) -> bool {
    let text = &*note.text;
    let mut notes = diagnostic.notes.iter();
    if phrases::is_bound_chain_link(text) {
        // Where a dependency sets the bound, its chain is often the only clue. Std's never is.
        if let Some(span) = &note.span {
            return span.is_in_std();
        }
        let mut spans = notes.filter_map(|note| note.span.as_ref());
        return phrases::containing_type(text).is_some()
            || !spans.any(|span| span.foreign && !span.is_in_std());
    }
    let spans = note.span.as_ref().zip(diagnostic.span.as_ref());
    (phrases::points_at_requirer(text) && notes.any(|other| phrases::names_requirer(&other.text)))
        || (phrases::points_at_expectation(text)
            && spans.is_some_and(|(a, b)| a.starts_on_line_of(b)))
        || phrases::says_type_is_foreign(text)
}

/// Whether a note says only what the headline or a fix says already.
fn is_repeat(note: &Note, diagnostic: &Diagnostic, headline: &str) -> bool {
    let text = &*note.text;
    if let Some(span) = note.own_span() {
        if text.is_empty() {
            return note.kind != NoteKind::AlsoPrimary
                || quoted(headline).any(|name| name.ends_with(span.covered_text()));
        }
        return diagnostic.span.as_ref() == Some(span) && phrases::restates(text, headline);
    }
    if note.span.is_some() && phrases::only_points(text) {
        return false;
    }
    if phrases::compares_types(text) {
        return diagnostic.useful_label().is_some()
            && quoted(text).all(|ty| names_type(headline, ty));
    }
    if let Some(ty) = phrases::matched_type(text) {
        return unqualified(ty).len() > 1 && headline.contains(&format!("{}::", base_name(ty)));
    }
    (phrases::advises_derive(text) && diagnostic.fixes().next().is_some())
        || phrases::restates(text, headline)
}

/// Whether the headline spells out the type, perhaps with other qualifiers.
fn names_type(headline: &str, ty: &str) -> bool {
    let ty = unqualified(ty).replace("'static ", "");
    // `Option<_>` abbreviates what the label has in full.
    let head = ty.split_once('_').map(|(head, _)| head);
    let head = head.filter(|head| head.ends_with(['<', ' ', '&', '(']));
    let mut named = quoted(headline).map(unqualified);
    named.any(|other| other == ty || head.is_some_and(|head| other.starts_with(head)))
}

/// Returns `Vec` for `&std::vec::Vec<u8>`.
fn base_name(ty: &str) -> &str {
    let path = ty.split('<').next().unwrap_or(ty);
    path.rsplit(|c| !is_word_char(c)).next().unwrap_or(path)
}
