//! Causes of errors about a value: the signature that it comes from, or goes to.

use super::changes::ChangedFile;
use super::finder::{CauseFinder, TYPE_KEYWORDS, defined_here, definitions, note, only};
use super::subjects::base_name;
use crate::diagnostic::{Diagnostic, Note, phrases};
use crate::syntax::{Definition, Kind, Reference, Role};
use crate::text::{is_word_char, tokens};

const BORROW_CODES: &[&str] =
    &["E0382", "E0499", "E0502", "E0503", "E0505", "E0506", "E0507", "E0515", "E0521", "E0596", "E0597", "E0716"];
const SIGNATURE_CODES: &[&str] = &["E0023", "E0049", "E0050", "E0053", "E0061", "E0107", "E0277", "E0308", "E0533"];

impl CauseFinder<'_> {
    /// The compiler points at a definition, and its signature has changed.
    pub async fn of_pointed_definition(&self, error: &Diagnostic) -> Option<Note> {
        let notes: Vec<&Note> = error.useful_notes().filter(|note| phrases::points_at_signature(&note.text)).collect();
        for note in notes.into_iter().filter(|_| SIGNATURE_CODES.contains(&error.code())) {
            let Some(span) = note.own_span() else { continue };
            for file in self.changed(span.marked()).await.iter().filter(|file| file.now.source.name == span.file) {
                let is_callable =
                    |definition: &&Definition| matches!(definition.kind, Kind::Function | Kind::Variant | Kind::Type);
                let now = file
                    .now
                    .outline
                    .definitions
                    .iter()
                    .filter(is_callable)
                    .rfind(|now| now.range.contains(&(span.start.byte as usize)))?;
                // A new return type does not explain a wrong argument.
                let parameters = |definition: &Definition| {
                    definition.signature.replace(&format!(" -> {}", definition.ty.as_deref().unwrap_or_default()), "")
                };
                if error.code() == "E0053" || parameters(file.earlier(now)?) != parameters(now) {
                    return changed_signature(file, now);
                }
            }
        }
        None
    }

    /// The value in error comes from a call or a field, or goes to one.
    pub async fn of_reference(&self, reference: &Reference, error: &Diagnostic, is_primary: bool) -> Option<Note> {
        let is_borrow = BORROW_CODES.contains(&error.code());
        let is_stored = reference.role == Role::Destination && reference.kind == Kind::Field && error.code() == "E0308";
        if !is_borrow && !(is_primary && (reference.role == Role::Origin || is_stored)) {
            return None;
        }
        let files = match (reference.kind, &reference.owner) {
            (Kind::Field, Some(owner)) => self.defining(TYPE_KEYWORDS, owner).await,
            (Kind::Field, None) => self.defining(&["pub", ")", ",", "{"], &format!("{}:", reference.name)).await,
            _ => self.defining(&["fn"], &reference.name).await,
        };
        let said = format!("{} {}", error.message, error.useful_label().map_or("", |label| label));
        let said = match phrases::expected_and_found(&said).filter(|_| error.code() == "E0308") {
            Some((expected, found)) => {
                if is_stored {
                    expected
                } else {
                    found
                }
            }
            None => &said,
        };
        let fits = |definition: &Definition| {
            let has_owner = match &reference.owner {
                Some(owner) => definition.owner.as_ref() == Some(owner),
                None => definition.owner.is_some() == reference.is_member,
            };
            definition.kind == reference.kind
                && definition.name == reference.name
                && has_owner
                && (is_borrow || has_type(definition, said))
        };
        let (parsed, now) = only(definitions(&files).filter(|(_, definition)| fits(definition)))?;
        // Without the receiver's type, the method may as well be one of the standard library's.
        let is_certain = reference.owner.is_some() || !reference.is_member;
        if let Some(file) =
            self.changed(&reference.name).await.iter().find(|file| file.now.source.name == parsed.source.name)
            && let Some(earlier) = file.earlier(now)
            && if is_borrow { is_certain && borrowing(earlier) != borrowing(now) } else { earlier.ty != now.ty }
        {
            return changed_signature(file, now);
        }
        let is_about_type = error.code() == "E0308" || !said.contains(&format!("`{}`", reference.name));
        let text = format!("the type comes from `{}`", now.title());
        defined_here(text, parsed, now, error).filter(|_| is_certain && !is_borrow && is_about_type)
    }
}

fn changed_signature(file: &ChangedFile, now: &Definition) -> Option<Note> {
    let earlier = file.earlier(now).filter(|earlier| earlier.signature != now.signature)?;
    note(format!("changed since HEAD, was `{}`", earlier.signature), &file.now, now)
}

/// Whether the outermost name of the definition's type is among the words that the compiler `said`.
fn has_type(definition: &Definition, said: &str) -> bool {
    let name = match definition.ty.as_deref().map(base_name) {
        None => return said.contains("`()`"),
        Some("Self") => definition.owner.as_deref().unwrap_or_default(),
        Some(name) => name,
    };
    !name.is_empty() && said.split(|c| !is_word_char(c)).any(|word| word == name)
}

/// The parts of a signature that the borrow checker cares about.
fn borrowing(definition: &Definition) -> Vec<&str> {
    tokens(&definition.signature).filter(|token| matches!(*token, "&" | "'" | "mut" | "self" | "static")).collect()
}
