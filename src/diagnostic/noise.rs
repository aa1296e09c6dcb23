//! Drops the parts of a compiler message that say nothing new, or that mislead.

use super::words::{is_word_char, quoted, tokens, unqualified};
use super::{Diagnostic, Level, Note, NoteKind};

/// Starts of notes that never help with a repair.
const BOILERPLATE: &[&str] = &[
    "for further information visit ",
    "for more information",
    "see issue #",
    "see <https://",
    "see the Cargo Book",
    "see https://doc.rust-lang.org/nightly/rustc/check-cfg",
    "to override `-",
    "this error originates in ",
    "this warning originates in ",
    "the full name for the type has been written to ",
    "the full type name has been written to ",
    "consider using `--verbose`",
    "ensure that all possible cases are being handled",
    "in this macro invocation",
    "in this derive macro expansion",
    "in this procedural macro expansion",
    "in this attribute macro expansion",
    "arguments to this ",
    "this compiler was built on ",
];

/// Helps that send an obedient reader the wrong way.
const MISLEADING: &[&str] = &[
    "if you wanted to use a crate named ",
    "you might be missing a crate named ",
    "a builtin type with a similar name exists",
    "you might be missing a type parameter",
];

/// Words that a label can add to its message without saying more.
const FILLER: &[&str] = &[
    "a",
    "an",
    "and",
    "are",
    "associated",
    "be",
    "because",
    "call",
    "cannot",
    "could",
    "crate",
    "does",
    "doesn",
    "field",
    "fields",
    "find",
    "for",
    "found",
    "function",
    "have",
    "here",
    "implement",
    "implementation",
    "implemented",
    "in",
    "is",
    "it",
    "item",
    "macro",
    "method",
    "missing",
    "module",
    "no",
    "not",
    "of",
    "or",
    "pattern",
    "patterns",
    "scope",
    "t",
    "the",
    "this",
    "to",
    "trait",
    "type",
    "undeclared",
    "unknown",
    "unlinked",
    "unresolved",
    "use",
    "variant",
];

pub fn prune(diagnostic: &mut Diagnostic) {
    if diagnostic.label.as_deref().is_some_and(|label| restates(label, &diagnostic.message) || misleads(label)) {
        diagnostic.label = None;
    }
    diagnostic.suggestions.retain(|suggestion| !starts_with_any(&suggestion.help, MISLEADING));
    for suggestion in &mut diagnostic.suggestions {
        if let Some(help) = shorter_help(&suggestion.help) {
            suggestion.help = help.into();
        }
    }
    // Of several helps for an unknown name, the import is most often the right one.
    diagnostic.suggestions.sort_by_key(|suggestion| (suggestion.safety, !suggestion.help.contains("import")));

    let said = format!("{} {}", diagnostic.message, diagnostic.label.as_deref().unwrap_or_default());
    let mut kept: Vec<Note> = Vec::new();
    for mut note in std::mem::take(&mut diagnostic.notes) {
        if is_about_lint_level(&note.text) {
            note.kind = NoteKind::LintLevel;
        }
        if note.span.as_ref().is_some_and(|span| span.foreign) {
            if note.text.ends_with("here") || note.kind != NoteKind::Note {
                continue;
            }
            note.span = None;
        }
        if is_useful(&note, diagnostic, &said) && !kept.contains(&note) {
            kept.push(note);
        }
    }
    // The primary span of an unclosed delimiter is the end of the file. The indentation is the clue.
    kept.sort_by_key(|note| {
        !note.text.contains("might not be properly closed") && !note.text.contains("different indentation")
    });
    kept.shrink_to_fit();
    diagnostic.notes = kept;
}

/// These helps go on to describe what their edit shows.
fn shorter_help(help: &str) -> Option<&str> {
    if help.starts_with("ensure that all possible cases are being handled") {
        return Some("handle the missing cases");
    }
    let tails = [", panicking if the value is ", ", propagating a"];
    let item = help.split_once(": `").filter(|(head, _)| *head == "implement the missing item");
    item.or_else(|| tails.iter().find_map(|tail| help.split_once(tail))).map(|(head, _)| head)
}

fn is_useful(note: &Note, diagnostic: &Diagnostic, said: &str) -> bool {
    let text = &*note.text;
    if note.kind == NoteKind::LintLevel {
        let explains = note.span.is_some() || text.contains("implied by `-D") || text.starts_with("requested on");
        return diagnostic.level == Level::Error && explains;
    }
    if starts_with_any(text, BOILERPLATE) || is_hidden_count(text) || text.starts_with("required for `") {
        return false;
    }
    if starts_with_any(text, MISLEADING) {
        // For `use serde::…` with no such dependency, the advice is right.
        return diagnostic.code() == "E0432" && diagnostic.suggestions.is_empty() && names_a_possible_crate(text);
    }
    if note.kind == NoteKind::AlsoPrimary && text.is_empty() {
        let marked = note.span.as_ref().map_or("", |span| span.marked());
        return !quoted(said).any(|name| name.ends_with(marked));
    }
    if let Some(span) = &note.span {
        let is_echo = diagnostic.span.as_ref() == Some(span) && restates(text, said);
        return !text.is_empty() && !is_echo;
    }
    let has_fix = !diagnostic.suggestions.is_empty();
    let is_repeat = if text.trim_start().starts_with("expected ") && text.contains("found ") {
        diagnostic.label.is_some() && quoted(text).all(|name| names(said, name))
    } else if let Some(rest) = text.strip_prefix("the matched value is of type ") {
        quoted(rest).all(|name| unqualified(name).len() > 1 && said.contains(&format!("{}::", base_name(name))))
    } else {
        (has_fix && text.starts_with("add `#[derive(")) || restates(text, said)
    };
    !is_repeat
}

/// Whether `said` spells out the type `name`, perhaps with other qualifiers.
fn names(said: &str, name: &str) -> bool {
    let name = unqualified(name).replace("'static ", "");
    // `Option<_>` abbreviates what the label has in full.
    let head = name.split_once('_').filter(|(head, _)| head.ends_with(['<', ' ', '&', '('])).map(|(head, _)| head);
    quoted(said).map(unqualified).any(|known| known == name || head.is_some_and(|head| known.starts_with(head)))
}

fn base_name(ty: &str) -> &str {
    let path = ty.split('<').next().unwrap_or(ty);
    path.rsplit(|c| !is_word_char(c)).next().unwrap_or(path)
}

fn restates(text: &str, said: &str) -> bool {
    if text.contains("cannot be formatted using") || text.contains("cannot be formatted with") {
        return true;
    }
    let (text, said) = (unqualified(text), unqualified(said));
    let mut words = tokens(&text).filter(|token| token.starts_with(is_word_char));
    words.all(|word| FILLER.contains(&word) || tokens(&said).any(|known| known == word))
}

/// After a method is renamed, rustc blames a private field that shares its old name.
fn misleads(label: &str) -> bool {
    label == "private field, not a method"
}

fn names_a_possible_crate(text: &str) -> bool {
    const NOT_CRATES: &[&str] = &[
        "std",
        "core",
        "alloc",
        "ptr",
        "fmt",
        "mem",
        "io",
        "fs",
        "env",
        "iter",
        "cmp",
        "ops",
        "sync",
        "collections",
        "path",
    ];
    quoted(text).next().is_some_and(|name| !NOT_CRATES.contains(&name))
}

fn is_about_lint_level(text: &str) -> bool {
    let is_attribute =
        ["`#[warn(", "`#[deny(", "`#[forbid(", "`-W ", "`-D ", "`-F "].iter().any(|s| text.starts_with(s));
    (is_attribute && (text.ends_with("on by default") || text.contains(" implied by ")))
        || text == "the lint level is defined here"
        || text.starts_with("requested on the command line with ")
}

fn is_hidden_count(text: &str) -> bool {
    text.contains(" redundant requirement") && text.ends_with(" hidden")
}

fn starts_with_any(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}
