//! One problem in one or more places, and the ids of it and of its fixes.

use std::collections::HashMap;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::code::FMT_CODE;
use super::model::{Diagnostic, Note, Suggestion};
use crate::text::{is_word_char, tokens, unqualified};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Problem {
    pub id: String,
    /// In source order, and never empty.
    pub places: Vec<Diagnostic>,
    /// Notes that the compiler does not give, which point at what led to the problem.
    pub causes: Vec<Note>,
    /// What the dependency that the problem is about really offers.
    pub api_notes: Vec<Note>,
    /// Fixes of our own, each for the whole problem. See `Findings::add_repair`.
    pub repairs: Vec<Suggestion>,
    /// Whether an edit elsewhere is known to be its cause. The compiler's fixes then treat only the symptom.
    pub follows_edit: bool,
    /// Of the text at all places. It is first read when the places are final.
    #[serde(skip)]
    digest: OnceLock<String>,
}

/// A fix at one place.
pub struct OfferedFix<'a> {
    /// Fixes of one kind share it across the problem's places. It changes with those places, so that
    /// it never comes to mean one that its reader has not seen.
    pub id: String,
    /// Like the id, but it stays while the places are fixed one after another.
    pub kind: String,
    pub suggestion: &'a Suggestion,
}

impl Problem {
    pub fn new(id: String, places: Vec<Diagnostic>) -> Problem {
        Problem {
            id,
            places,
            causes: Vec::new(),
            api_notes: Vec::new(),
            repairs: Vec::new(),
            follows_edit: false,
            digest: OnceLock::new(),
        }
    }

    pub fn lead(&self) -> &Diagnostic {
        &self.places[0]
    }

    /// One repair may serve several problems, and the places that later checks uncover, under one id.
    pub fn repair_ids(&self) -> impl Iterator<Item = String> {
        self.repairs.iter().map(|repair| short_hash(&repair.help))
    }

    /// The fixes at one of this problem's places.
    pub fn fixes_at<'a>(&'a self, place: &'a Diagnostic) -> Vec<OfferedFix<'a>> {
        let mut twins_by_kind: HashMap<String, usize> = HashMap::new();
        let repairs = self.repair_ids().zip(&self.repairs);
        let mut fixes: Vec<_> =
            repairs.map(|(id, suggestion)| OfferedFix { kind: id.clone(), id, suggestion }).collect();
        let mut saved_ids = place.saved.iter().flat_map(|saved| &saved.fix_ids);
        for suggestion in place.fixes() {
            let kind = if place.code() == FMT_CODE { String::new() } else { kind_of_fix(suggestion) };
            let twins = twins_by_kind.entry(kind.clone()).or_default();
            let kind = format!("{}\0{kind}\0{twins}", self.id);
            let id = saved_ids.next().cloned().unwrap_or_else(|| short_hash(&format!("{kind}\0{}", self.digest())));
            fixes.push(OfferedFix { id, kind, suggestion });
            *twins += 1;
        }
        fixes
    }

    fn digest(&self) -> &str {
        self.digest.get_or_init(|| {
            let spans = self.places.iter().filter_map(|place| place.span.as_ref());
            short_hash(
                &spans
                    .flat_map(|span| [&*span.file, span.line.as_deref().unwrap_or_default().trim()])
                    .collect::<String>(),
            )
        })
    }
}

/// Fixes are of one kind when they say the same and add the same tokens, whatever code they wrap.
fn kind_of_fix(suggestion: &Suggestion) -> String {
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
    // Punctuation follows the layout at each place, and matters only when it is the whole fix.
    if added.iter().any(|token| token.starts_with(is_word_char)) {
        added.retain(|token| token.starts_with(is_word_char));
    }
    added.sort_unstable();
    added.dedup();
    format!("{}\0{}", unqualified(suggestion.title()), added.join(" "))
}

/// FNV-1a, because ids must not change with the Rust release that built us.
pub fn short_hash(text: &str) -> String {
    let mut hash = 0xcbf2_9ce4_8422_2325_u64;
    for byte in text.bytes() {
        hash = (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    }
    format!("{:05x}", (hash ^ (hash >> 20) ^ (hash >> 40)) & 0xf_ffff)
}
