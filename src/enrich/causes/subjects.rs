//! Reads which items an error is about from its code and message.

use crate::diagnostic::{Diagnostic, phrases};
use crate::syntax::Kind;
use crate::text::{is_word_char, quoted};

#[derive(Debug, PartialEq)]
pub enum Subject<'a> {
    /// A type or trait has no such member.
    Missing { owner: &'a str, name: &'a str },
    /// Nothing has this name here. `within` is the module that was searched, if the message says.
    Unknown { name: &'a str, within: Option<&'a str> },
    /// It exists, and may not be used from here.
    Private { owner: Option<&'a str>, name: &'a str },
    /// A literal, pattern, match or impl leaves this member out.
    Unhandled { owner: Option<&'a str>, name: &'a str, kind: Kind },
    /// The type lacks some trait.
    Lacking { ty: &'a str },
}

/// `DirEntry` for `&mut dent::DirEntry<T>`, `Backreference` for `&HirKind::Backreference(_)`.
pub fn base_name(text: &str) -> &str {
    path_of(text).rsplit("::").next().unwrap_or_default()
}

fn path_of(text: &str) -> &str {
    let head = text.split(['<', '(', '{']).next().unwrap_or_default().trim_end_matches([' ', ':']);
    head.rsplit(|c| !is_word_char(c) && c != ':').next().unwrap_or_default()
}

/// The segment before the last.
fn parent_name(text: &str) -> Option<&str> {
    path_of(text).rsplit("::").nth(1)
}

pub fn of(error: &Diagnostic) -> Vec<Subject<'_>> {
    use Subject::{Lacking, Missing, Private, Unhandled, Unknown};
    let message = &*error.message;
    let names: Vec<&str> = quoted(message).collect();
    let (Some(&first), Some(&last)) = (names.first(), names.last()) else { return Vec::new() };
    let all_but_last = names[..names.len() - 1].iter().copied();
    // The standard library's types can share a name with the user's.
    let owner = |ty| {
        Some(base_name(ty)).filter(|_| !["std::", "core::", "alloc::"].iter().any(|root| path_of(ty).starts_with(root)))
    };
    let missing = |ty, name| owner(ty).map(|owner| Missing { owner, name });
    let lacking = |ty| owner(ty).map(|ty| Lacking { ty });
    match error.code() {
        "E0599" if phrases::is_missing_member(message) => {
            missing(last, first).into_iter().chain(lacking(last)).collect()
        }
        "E0609" | "E0407" | "E0437" | "E0438" | "E0576" => missing(last, first).into_iter().collect(),
        "E0560" | "E0559" | "E0026" => names[1..].iter().filter_map(|name| missing(first, name)).collect(),
        "E0616" | "E0451" => all_but_last.map(|name| Private { owner: owner(last), name }).collect(),
        "E0603" | "E0624" => vec![Private { owner: None, name: first }],
        "E0063" => all_but_last.map(|name| Unhandled { owner: owner(last), name, kind: Kind::Field }).collect(),
        "E0027" => {
            let owner =
                error.span.as_ref().map(|span| base_name(span.marked())).filter(|name| !matches!(*name, "" | "Self"));
            names.into_iter().map(|name| Unhandled { owner, name, kind: Kind::Field }).collect()
        }
        "E0004" | "E0005" => {
            let patterns = names.into_iter().chain(error.useful_label().into_iter().flat_map(|label| quoted(label)));
            patterns
                .filter_map(|pattern| {
                    Some(Unhandled {
                        owner: Some(parent_name(pattern)?),
                        name: base_name(pattern),
                        kind: Kind::Variant,
                    })
                })
                .collect()
        }
        "E0046" => names.into_iter().map(|name| Unhandled { owner: None, name, kind: Kind::Function }).collect(),
        "E0432" => names.into_iter().map(|path| Unknown { name: base_name(path), within: parent_name(path) }).collect(),
        "E0404" | "E0405" | "E0412" | "E0422" | "E0423" | "E0425" | "E0433" | "E0531" | "E0532" | "E0574" => {
            vec![Unknown { name: base_name(first), within: (names.len() > 1).then(|| base_name(last)) }]
        }
        "" if phrases::is_missing_macro(message) => vec![Unknown { name: first, within: None }],
        "E0277" | "E0369" | "E0382" | "E0507" | "E0599" | "E0204" => {
            // A moved value's type is named in a label alone.
            let labels =
                error.useful_notes().filter(|note| phrases::names_moved_type(&note.text)).map(|note| &*note.text);
            let said = std::iter::once(message).chain(error.useful_label().map(|label| &**label)).chain(labels);
            let words = said.flat_map(quoted).flat_map(|text| text.split(|c| !is_word_char(c)));
            let mut types: Vec<&str> = words.filter(|word| word.starts_with(char::is_uppercase)).collect();
            types.sort_unstable();
            types.dedup();
            types.into_iter().map(|ty| Lacking { ty }).collect()
        }
        _ => Vec::new(),
    }
}

/// Whether the error is for want of this derivable trait.
pub fn wants_trait(error: &Diagnostic, name: &str) -> bool {
    let message = &*error.message;
    let said = std::iter::once(message)
        .chain(error.useful_label().map(|label| &**label))
        .chain(error.useful_notes().map(|note| &*note.text));
    phrases::implies_trait(message, name)
        || said.flat_map(quoted).any(|text| text.split(|c| !is_word_char(c)).any(|word| word == name))
}
