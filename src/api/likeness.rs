//! Tells what speaks for a real item in the place of a name that does not exist.

use crate::syntax::ItemKind;
use crate::syntax::library::{ApiItem, is_same_name};

/// In a shorter name, one wrong letter makes another word.
const MIN_MISSPELLED_CHARS: usize = 5;
const MIN_ABBREVIATION_CHARS: usize = 3;

/// A name that does not exist, and how it was used.
pub struct MissingName<'a> {
    pub name: &'a str,
    /// How many arguments it is called with, if it is called.
    pub argument_count: Option<usize>,
    pub is_method_call: bool,
    /// What the changelog puts in its place.
    pub successors: Vec<String>,
}

/// What links an item to a missing name, from the strongest to the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    SameName,
    DocAlias,
    Changelog,
    /// The names differ in their case, or by one slip of the finger.
    Spelling,
    /// They differ in how long a word is spelled. That may be another word, as `host` in `hostname`.
    Abbreviation,
    /// Its name has all words of the missing one, and it fits the call.
    Words,
}

impl Likeness {
    /// Whether it is more than a resemblance of two names.
    pub fn is_strong(self) -> bool {
        self <= Likeness::Changelog
    }
}

impl MissingName<'_> {
    /// Returns the strongest evidence for an item, whose public name is `name`.
    pub fn evidence_for(&self, name: &str, item: &ApiItem) -> Option<Likeness> {
        if is_same_name(name, self.name) {
            return Some(Likeness::SameName);
        }
        if item.aliases.iter().any(|alias| alias == self.name) {
            return Some(Likeness::DocAlias);
        }
        if self.successors.iter().any(|successor| successor == name) {
            return Some(Likeness::Changelog);
        }
        let wanted = split_words(self.name);
        let offered = split_words(name);
        let is_misspelled = is_slip(&wanted.concat(), &offered.concat())
            && !has_other_short_word(&wanted, &offered);
        if wanted.concat() == offered.concat() || (is_misspelled && self.fits_call(item)) {
            return Some(Likeness::Spelling);
        }
        if is_abbreviation(&wanted, &offered) && self.fits_call(item) {
            return Some(Likeness::Abbreviation);
        }
        let has_all_words = !wanted.is_empty() && wanted.iter().all(|it| offered.contains(it));
        if has_all_words && self.fits_call(item) {
            return Some(Likeness::Words);
        }
        None
    }

    /// Whether an item takes as many arguments as the call has. Anything fits if there is no call.
    pub fn fits_call(&self, item: &ApiItem) -> bool {
        let Some(given) = self.argument_count else {
            return true;
        };
        if item.kind != ItemKind::Function {
            return matches!(item.kind, ItemKind::Struct | ItemKind::Variant);
        }
        item.parameter_count() == Some(given + usize::from(self.is_method_call))
    }

    /// Whether `name` is the missing one without some of its words.
    pub fn has_all_words_of(&self, name: &str) -> bool {
        let wanted = split_words(self.name);
        split_words(name).iter().all(|word| wanted.contains(word))
    }

    /// Counts the letters in those words of the missing name that `name` has too.
    pub fn shared_letters(&self, name: &str) -> usize {
        let offered = split_words(name);
        let wanted = split_words(self.name);
        let shared = wanted.iter().filter(|word| offered.contains(word));
        shared.map(String::len).sum()
    }
}

/// Whether each word of one name is the start of the other's, as with `is_dir` and `is_directory`.
fn is_abbreviation(a: &[String], b: &[String]) -> bool {
    let starts = |short: &str, long: &str| {
        short.len() >= MIN_ABBREVIATION_CHARS
            && long.starts_with(short)
            && long.chars().all(char::is_alphabetic)
    };
    a.len() == b.len()
        && a.iter()
            .zip(b)
            .all(|(a, b)| a == b || starts(a, b) || starts(b, a))
}

/// Whether two names are one letter apart. Another number is no slip, as in `to_u16`.
fn is_slip(wanted: &str, offered: &str) -> bool {
    let digits = |name: &str| name.replace(|c: char| !c.is_ascii_digit(), "");
    wanted.len() >= MIN_MISSPELLED_CHARS
        && wanted.len().abs_diff(offered.len()) <= 1
        && digits(wanted) == digits(offered)
        && strsim::osa_distance(wanted, offered) == 1
}

/// Whether a short word has another letter, which makes it another word, as `le` for `be`.
fn has_other_short_word(wanted: &[String], offered: &[String]) -> bool {
    let mut pairs = wanted.iter().zip(offered);
    pairs.any(|(a, b)| a.len() < MIN_MISSPELLED_CHARS && strsim::hamming(a, b) == Ok(1))
}

/// Splits a name into lower-case words: at punctuation, at capitals, and between a word and a
/// number. `i64` is one word.
fn split_words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = String::new();
    let mut previous = ' ';
    for c in text.chars().chain([' ']) {
        let starts_number = c.is_ascii_digit() && previous.is_alphabetic() && word.len() > 1;
        let is_border =
            !c.is_alphanumeric() || (c.is_uppercase() && previous.is_lowercase()) || starts_number;
        if is_border && !word.is_empty() {
            words.push(std::mem::take(&mut word));
        }
        if c.is_alphanumeric() {
            word.push(c.to_ascii_lowercase());
        }
        previous = c;
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn method(signature: &str) -> ApiItem {
        ApiItem {
            kind: ItemKind::Function,
            name: signature["fn ".len()..signature.find('(').unwrap()].to_owned(),
            signature: signature.to_owned(),
            ..ApiItem::default()
        }
    }

    fn call(name: &str, arguments: usize) -> MissingName<'_> {
        MissingName {
            name,
            argument_count: Some(arguments),
            is_method_call: true,
            successors: Vec::new(),
        }
    }

    #[test]
    fn only_a_slip_or_all_the_words_make_a_name_similar() {
        use Likeness::{Abbreviation, SameName, Spelling, Words};
        for (name, arguments, signature, expected) in [
            ("r#gen", 0, "fn gen(&self)", Some(SameName)),
            ("capasity", 0, "fn capacity(&self)", Some(Spelling)),
            ("isEmpty", 0, "fn is_empty(&self)", Some(Spelling)),
            ("contains", 1, "fn contains_key(&self, k: K)", Some(Words)),
            ("contains", 2, "fn contains_key(&self, k: K)", None),
            ("has_key", 1, "fn contains_key(&self, k: K)", None),
            ("length", 0, "fn len(&self)", Some(Abbreviation)),
            ("from_ms", 0, "fn from_mins(&self)", None),
            ("get_var", 0, "fn set_var(&self, v: V)", None),
            ("read_u16_be", 0, "fn read_u16_le(&self)", None),
            ("get_mtu", 0, "fn get_mut(&self)", Some(Spelling)),
            ("size", 0, "fn len(&self)", None),
            ("set", 0, "fn get(&self)", None),
            ("to_utf8", 0, "fn to_utf7(&self)", None),
        ] {
            let item = method(signature);
            let found = call(name, arguments).evidence_for(&item.name, &item);
            assert_eq!(found, expected, "{name} for {signature}");
        }
    }

    #[test]
    fn a_package_can_state_the_link_between_two_names() {
        let mut item = method("fn len(&self)");
        let mut wanted = call("size", 0);
        wanted.successors.push("len".to_owned());
        assert_eq!(wanted.evidence_for("len", &item), Some(Likeness::Changelog));
        item.aliases.push("size".to_owned());
        assert_eq!(wanted.evidence_for("len", &item), Some(Likeness::DocAlias));
    }

    #[test]
    fn a_name_splits_at_capitals_and_numbers() {
        assert_eq!(
            split_words("parseUtf8_as_i64"),
            ["parse", "utf", "8", "as", "i64"]
        );
    }
}
