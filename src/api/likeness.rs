//! Guesses what was meant by a name that does not exist: from the words of each candidate, and from
//! what the package's changelog says.

use crate::syntax::library::ApiItem;
use crate::syntax::{ItemKind, ListKind, count_arguments};

/// Words that different libraries and languages use for one thing.
const SYNONYMS: &[&str] = &[
    "len length size count",
    "remove delete erase del",
    "push append add insert put",
    "new create make init",
    "contains has includes exists",
    "all iter each many",
    "str string text",
    "int integer i64",
    "float f64 double",
    "bool boolean flag",
    "object map table dict mapping",
    "array list vec seq sequence",
    "to as into",
    "dir directory folder",
    "num number count",
    "arg argument param parameter",
    "parse decode deserialize load",
    "encode serialize dump",
    "sleep delay wait",
    "trim strip",
    "find search index position",
    "fold reduce",
    "at nth index",
    "separator delimiter",
];

// What a word of the wanted name counts for, by where the candidate has it.
const IN_NAME: f64 = 1.0;
const SYNONYM_IN_NAME: f64 = 0.75;
const IN_SUMMARY: f64 = 0.6;
const IN_SIGNATURE: f64 = 0.5;
const IN_DOCS: f64 = 0.3;
const PER_EXTRA_LOCATION: f64 = 0.05;

// What else adds to a candidate's score.
const SAME_NAME: f64 = 4.0;
const DOC_ALIAS: f64 = 3.0;
const CHANGELOG_SUCCESSOR: f64 = 1.5;
const SAME_ARITY: f64 = 0.05;
const OTHER_ARITY: f64 = -0.1;
const PER_UNWANTED_WORD: f64 = -0.04;

/// Two names that are spelled less alike than this are no slip of the finger.
const MIN_SPELLING_SCORE: f64 = 0.75;

/// A name that does not exist, and how it was used.
pub struct MissingName<'a> {
    pub name: &'a str,
    /// How many arguments it is called with, if it is called.
    pub argument_count: Option<usize>,
    pub is_method_call: bool,
    /// What the changelog puts in its place.
    pub successors: Vec<String>,
}

/// How likely it is that a candidate was meant.
#[derive(Clone, Copy, Debug)]
pub struct Likeness {
    pub score: f64,
    /// Whether the name is the same, or the package says so by an alias or in its changelog.
    pub is_certain: bool,
    pub shares_a_word: bool,
}

impl MissingName<'_> {
    /// Scores each candidate, which comes with its public name.
    pub fn score_candidates(&self, candidates: &[(&str, &ApiItem)]) -> Vec<Likeness> {
        let wanted = split_words(self.name);
        let all_words: Vec<ItemWords> = candidates
            .iter()
            .map(|(name, item)| ItemWords::new(name, item, &wanted))
            .collect();
        let shares = matched_shares(&wanted, &all_words);
        let is_wanted = |word: &str| {
            let means = |other: &String| is_alike(word, other) || synonyms(other).contains(&word);
            wanted.iter().any(means)
        };
        let mut likenesses = Vec::new();
        for (((name, item), words), share) in candidates.iter().zip(&all_words).zip(shares) {
            let unwanted = words.name.iter().filter(|word| !is_wanted(word)).count();
            let by_words = share + PER_UNWANTED_WORD * unwanted as f64;
            let mut by_spelling =
                strsim::normalized_damerau_levenshtein(&wanted.concat(), &words.name.concat());
            if by_spelling < MIN_SPELLING_SCORE {
                by_spelling = 0.0;
            }
            let certainty = self.certainty_score(name, item);
            likenesses.push(Likeness {
                score: by_words.max(by_spelling) + self.arity_score(item) + certainty,
                is_certain: certainty > 0.0,
                shares_a_word: unwanted < words.name.len(),
            });
        }
        likenesses
    }

    fn certainty_score(&self, name: &str, item: &ApiItem) -> f64 {
        if name == self.name {
            SAME_NAME
        } else if item.aliases.iter().any(|alias| alias == self.name) {
            DOC_ALIAS
        } else if self.successors.iter().any(|successor| successor == name) {
            CHANGELOG_SUCCESSOR
        } else {
            0.0
        }
    }

    fn arity_score(&self, item: &ApiItem) -> f64 {
        let (Some(given), ItemKind::Function) = (self.argument_count, item.kind) else {
            return 0.0;
        };
        let split = item.signature.split_once("fn ");
        let parameters = split.and_then(|(_, rest)| count_arguments(rest, ListKind::Types));
        if parameters == Some(given + usize::from(self.is_method_call)) {
            SAME_ARITY
        } else {
            OTHER_ARITY
        }
    }
}

/// Returns the share of the wanted words that each candidate has. A word weighs more the fewer
/// candidates have it.
fn matched_shares(wanted: &[String], candidates: &[ItemWords]) -> Vec<f64> {
    let mut sums = vec![0.0; candidates.len()];
    let mut total_weight = f64::MIN_POSITIVE;
    for word in wanted {
        let synonyms = synonyms(word);
        let strength = |candidate: &ItemWords| candidate.match_strength(word, &synonyms);
        let strengths: Vec<f64> = candidates.iter().map(strength).collect();
        let spread: f64 = strengths.iter().map(|strength| strength * strength).sum();
        let rarity = (1.0 + candidates.len() as f64 / (1.0 + spread)).ln();
        // A word that no candidate has tells none apart.
        let weight = if spread == 0.0 { rarity / 2.0 } else { rarity };
        total_weight += weight;
        for (sum, strength) in sums.iter_mut().zip(strengths) {
            *sum += weight * strength;
        }
    }
    sums.iter().map(|sum| sum / total_weight).collect()
}

/// The words of each part of a candidate.
struct ItemWords {
    name: Vec<String>,
    summary: Vec<String>,
    signature: Vec<String>,
    docs: Vec<String>,
}

impl ItemWords {
    fn new(name: &str, item: &ApiItem, wanted: &[String]) -> ItemWords {
        // Splitting a text is costly, and most have none of the wanted words.
        let split_if_relevant = |text: &str| {
            let lower = text.to_lowercase();
            if wanted.iter().any(|word| lower.contains(stem(word))) {
                return split_words(text);
            }
            Vec::new()
        };
        ItemWords {
            name: split_words(name),
            summary: split_if_relevant(&format!("{} {}", item.summary(), item.aliases.join(" "))),
            signature: split_if_relevant(&item.signature),
            docs: split_if_relevant(&item.docs),
        }
    }

    /// Rates a word by the best location in which the candidate has it.
    fn match_strength(&self, word: &str, synonyms: &[&str]) -> f64 {
        let is_in = |words: &[String]| words.iter().any(|other| is_alike(word, other));
        if is_in(&self.name) {
            return IN_NAME;
        }
        let has_synonym = self.name.iter().any(|it| synonyms.contains(&stem(it)));
        let locations = [
            (has_synonym, SYNONYM_IN_NAME),
            (is_in(&self.summary), IN_SUMMARY),
            (is_in(&self.signature), IN_SIGNATURE),
            (is_in(&self.docs), IN_DOCS),
        ];
        let mut found = locations.into_iter().filter(|(is_there, _)| *is_there);
        match found.next() {
            Some((_, best)) => best + PER_EXTRA_LOCATION * found.count() as f64,
            None => 0.0,
        }
    }
}

/// Lists the stems of all words that mean the same as this one.
fn synonyms(word: &str) -> Vec<&'static str> {
    let stems = |group: &&'static str| group.split(' ').map(stem);
    let has_word = |group: &&&'static str| stems(group).any(|other| other == stem(word));
    SYNONYMS.iter().filter(has_word).flat_map(stems).collect()
}

fn stem(word: &str) -> &str {
    ["ping", "ing", "ed", "s"]
        .into_iter()
        .find_map(|ending| word.strip_suffix(ending).filter(|stem| stem.len() >= 3))
        .unwrap_or(word)
}

/// Whether two words are the same, or one abbreviates the other.
fn is_alike(first: &str, second: &str) -> bool {
    let abbreviates = |short: &str, long: &str| {
        (short.len() >= 4 && long.starts_with(short)) || long.strip_suffix('e') == Some(short)
    };
    let first = stem(first);
    let second = stem(second);
    first == second || abbreviates(first, second) || abbreviates(second, first)
}

/// Splits a text into lower-case words: at punctuation, at capitals, and between a word and a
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

    /// Each is a signature and its documentation.
    const METHODS: &[(&str, &str)] = &[
        ("fn len(&self) -> usize", "Returns the number of entries."),
        ("fn is_empty(&self) -> bool", "Whether it has no entries."),
        ("fn insert(&mut self, key: K, value: V)", "Adds an entry."),
        ("fn push(&mut self, value: V)", "Adds a value at the end."),
        ("fn remove(&mut self, key: &K)", "Takes an entry out."),
        ("fn retain(&mut self, keep: F)", "Filters the entries."),
        ("fn contains_key(&self, key: &K) -> bool", "Looks a key up."),
        ("fn capacity(&self) -> usize", "How much fits."),
        ("fn sort_keys(&mut self)", "Puts the entries in order."),
        ("fn sort_keys_unstable(&mut self)", "Puts them in order."),
    ];

    fn methods() -> Vec<ApiItem> {
        let method = |(signature, docs): &(&str, &str)| ApiItem {
            kind: ItemKind::Function,
            name: signature["fn ".len()..signature.find('(').unwrap()].to_owned(),
            signature: (*signature).to_owned(),
            docs: (*docs).to_owned(),
            ..ApiItem::default()
        };
        METHODS.iter().map(method).collect()
    }

    fn call(name: &str, arguments: usize) -> MissingName<'_> {
        MissingName {
            name,
            argument_count: Some(arguments),
            is_method_call: true,
            successors: Vec::new(),
        }
    }

    fn best<'a>(wanted: &MissingName, items: &'a [ApiItem]) -> (&'a str, Likeness) {
        let candidates: Vec<_> = items.iter().map(|item| (&*item.name, item)).collect();
        let names = items.iter().map(|item| &*item.name);
        names
            .zip(wanted.score_candidates(&candidates))
            .max_by(|a, b| a.1.score.total_cmp(&b.1.score))
            .unwrap()
    }

    #[test]
    fn the_likeliest_method_ranks_first() {
        let items = methods();
        for (why, name, arguments, expected) in [
            ("a synonym", "size", 0, "len"),
            ("a synonym", "delete", 1, "remove"),
            ("a synonym and a word", "has_key", 1, "contains_key"),
            ("the number of arguments", "add", 1, "push"),
            ("the number of arguments", "add", 2, "insert"),
            ("a slip", "capasity", 0, "capacity"),
            ("another case", "isEmpty", 0, "is_empty"),
            ("a word of the summary", "filter", 1, "retain"),
            ("the fewest other words", "sorted", 0, "sort_keys"),
        ] {
            let (found, likeness) = best(&call(name, arguments), &items);
            assert_eq!(found, expected, "{name}: {why}");
            assert!(!likeness.is_certain, "{name}");
        }
    }

    #[test]
    fn what_the_package_states_beats_any_guess() {
        let mut items = methods();
        let mut wanted = call("size", 0);
        wanted.successors.push("capacity".to_owned());
        let (found, likeness) = best(&wanted, &items);
        assert_eq!((found, likeness.is_certain), ("capacity", true));

        items[1].aliases.push("size".to_owned());
        assert_eq!(best(&wanted, &items).0, "is_empty");
    }

    #[test]
    fn an_unrelated_name_is_like_nothing() {
        let (_, likeness) = best(&call("frobnicate", 0), &methods());
        assert!(likeness.score < 0.1 && !likeness.shares_a_word);
    }

    #[test]
    fn a_name_splits_at_capitals_and_numbers() {
        assert_eq!(
            split_words("parseUtf8_as_i64"),
            ["parse", "utf", "8", "as", "i64"]
        );
    }
}
