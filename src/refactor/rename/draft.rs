//! The words that a rename is about, and the texts that come of renaming some of them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, ensure};
use ra_ap_syntax::Edition;
use ra_ap_syntax::utils::is_identifier;

use crate::diagnostic::{SourceFile, Span, Text};
use crate::fix::NewTexts;
use crate::refactor::target::may_be_off;
use crate::refactor::words::{self, Search};
use crate::syntax::{Declaration, Medium, Occurrence, Owner, Usage, lex, occurrences};
use crate::text::{is_word_char, word_ranges};

/// A rename in the making. All offsets are those of the texts from before it.
#[derive(Default)]
pub struct Draft {
    /// Both names are without `r#`.
    pub old: String,
    pub new: String,
    pub is_field: bool,
    /// The files that have one of the names.
    pub sources: BTreeMap<Text, Arc<SourceFile>>,
    /// In source order.
    pub words: Vec<Word>,
}

/// One occurrence of the old name or of the new one.
pub struct Word {
    pub file: Text,
    pub occurrence: Occurrence,
    pub status: Status,
    /// Whether it names both a field and a value, as in `Item { name }`.
    pub is_shorthand: bool,
    /// Whether it lies behind a `cfg`, where rust-analyzer may see no variables and imports.
    pub is_gated: bool,
    edition: Edition,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    /// It is the item's name, and is renamed.
    Sure,
    /// It is renamed unless the compiler objects.
    Inferred,
    /// It may be the item's name.
    Open,
    /// It was renamed, and the compiler objected.
    Rejected,
    /// It has the old name, and is something else.
    Namesake,
    /// It had the new name before.
    NewName,
}

impl Word {
    pub fn bytes(&self) -> Range<usize> {
        self.occurrence.bytes.clone()
    }

    pub fn medium(&self) -> Medium {
        self.occurrence.medium
    }

    pub fn is_renamed(&self) -> bool {
        matches!(self.status, Status::Sure | Status::Inferred)
    }

    pub fn is_in_docs(&self) -> bool {
        matches!(self.medium(), Medium::Doctest | Medium::DocLink)
    }

    /// What it declares, unless that is part of an example.
    pub fn declaration(&self) -> Option<&Declaration> {
        match &self.occurrence.usage {
            Usage::Declaration(declaration) if !self.is_in_docs() => Some(declaration),
            _ => None,
        }
    }
}

/// Returns a name without its `r#`, or says why no item can have it.
pub fn parse_name(name: &str) -> Result<&str> {
    let bare = name.strip_prefix("r#").unwrap_or(name);
    let is_name = lex(bare)
        .next()
        .is_some_and(|it| it.is_name() && it.text == bare);
    ensure!(is_name && !bare.contains('#'), "`{name}` is no identifier");
    ensure!(
        !matches!(bare, "_" | "self" | "Self" | "super" | "crate"),
        "`{bare}` cannot be a name, even as a raw identifier"
    );
    Ok(bare)
}

impl Draft {
    /// Finds both names in the workspace. No word is renamed yet.
    pub fn new(old: &str, new: &str, search: &mut Search) -> Draft {
        let mut draft = Draft {
            old: old.to_owned(),
            new: new.to_owned(),
            ..Draft::default()
        };
        let workspace = search.sources.state.workspace.clone();
        for (name, status) in [(old, Status::Namesake), (new, Status::NewName)] {
            for word in search.words(name).iter() {
                let member = workspace.member_containing(&word.path);
                let edition = member.and_then(|it| it.edition.as_str().parse().ok());
                let added = draft.add(word, status, edition.unwrap_or(Edition::LATEST));
                added.is_gated = search.condition(word).as_ref().is_some_and(may_be_off);
            }
        }
        let words = &mut draft.words;
        words.sort_by_key(|word| (word.file.clone(), word.bytes().start));
        draft
    }

    fn add(&mut self, word: &words::Word, status: Status, edition: Edition) -> &mut Word {
        let file = word.source.name.clone();
        self.sources.insert(file.clone(), word.source.clone());
        self.words.push_mut(Word {
            file,
            occurrence: word.occurrence.clone(),
            status,
            is_shorthand: false,
            is_gated: false,
            edition,
        })
    }

    /// Renames the parts of links that rust-analyzer does not read: the addresses of rustdoc's
    /// pages, and the labels that repeat a renamed target.
    pub fn follow_links(&mut self, item: &Declaration) {
        let is_rival = |it: &Word| {
            it.declaration().is_some() && !it.is_renamed() && it.status != Status::NewName
        };
        let is_unique = !self.words.iter().any(is_rival);
        let mut links =
            self.select(|it| it.medium() == Medium::DocLink && it.status != Status::NewName);
        for &index in &links {
            let word = &self.words[index];
            let text = &self.sources[&word.file].text;
            if word.status == Status::Open && is_address_of(item, is_unique, text, word.bytes()) {
                self.words[index].status = Status::Inferred;
            }
        }
        links.retain(|it| self.words[*it].is_renamed());
        for index in links {
            let source = self.sources[&self.words[index].file].clone();
            for label in labels_of(&source, self.words[index].bytes().start).unwrap_or_default() {
                for within in word_ranges(&source.text[label.clone()], &self.old) {
                    if let Some(found) = self.find(&source.name, label.start + within.start) {
                        self.words[found].status = Status::Inferred;
                    }
                }
            }
        }
    }

    /// Finds a renamed capture in a format string that a named argument would bind.
    pub fn bound_by_named_argument(&self) -> Option<&Word> {
        let version = self.renamed();
        for (file, text) in &version.texts {
            for found in occurrences(text, &self.new) {
                let offset = version.original_offset(file, found.bytes.start);
                if found.usage == Usage::NamedArgument
                    && let Some(index) = self.find(file, offset)
                    && self.words[index].is_renamed()
                {
                    return Some(&self.words[index]);
                }
            }
        }
        None
    }

    /// The index of the word that holds an offset.
    pub fn find(&self, file: &str, offset: usize) -> Option<usize> {
        let words = &self.words;
        let index = words.partition_point(|it| (&*it.file, it.bytes().end) <= (file, offset));
        let word = words.get(index)?;
        if *word.file == *file && word.bytes().contains(&offset) {
            return Some(index);
        }
        None
    }

    /// The indices of the words that pass a test.
    pub fn select(&self, is_wanted: impl Fn(&Word) -> bool) -> Vec<usize> {
        let indices = 0..self.words.len();
        indices.filter(|it| is_wanted(&self.words[*it])).collect()
    }

    pub fn span(&self, word: &Word) -> Span {
        let span = self.sources[&word.file].span(word.bytes());
        span.unwrap_or_else(|| Span::point(word.file.clone(), 0, 0))
    }

    /// The texts of all `sources` with no word renamed.
    pub fn original(&self) -> Version {
        let sources = self.sources.iter();
        Version {
            texts: sources
                .map(|(name, it)| (name.clone(), it.text.clone()))
                .collect(),
            replacements: BTreeMap::new(),
        }
    }

    /// The texts of all `sources` with the words renamed that are so far.
    pub fn renamed(&self) -> Version {
        let mut version = self.original();
        for in_file in self.words.chunk_by(|a, b| a.file == b.file) {
            let source = &self.sources[&in_file[0].file];
            let mut text = String::with_capacity(source.text.len());
            let mut replacements = Vec::new();
            let mut copied = 0;
            for word in in_file.iter().filter(|word| word.is_renamed()) {
                let (before, new) = self.replacement(word, &source.text);
                text += &source.text[copied..before.start];
                let after = text.len()..text.len() + new.len();
                text += &new;
                copied = before.end;
                replacements.push(Replacement { before, after });
            }
            text += &source.text[copied..];
            version.texts.insert(source.name.clone(), text);
            version
                .replacements
                .insert(source.name.clone(), replacements);
        }
        version
    }

    /// The bytes that give way when a word is renamed, and what takes their place.
    fn replacement(&self, word: &Word, text: &str) -> (Range<usize>, String) {
        let Range { mut start, end } = word.bytes();
        if text[..start].ends_with("r#") {
            start -= "r#".len();
        }
        let mut new = self.new.clone();
        let is_captured = word.medium() == Medium::FormatString
            || (text[..start].ends_with('{') && text[end..].starts_with(['}', ':']));
        if word.medium() != Medium::DocLink && !is_captured && !is_identifier(&new, word.edition) {
            new.insert_str(0, "r#");
        }
        if word.is_shorthand {
            let binding = start_with_modifiers(text, start);
            let modifiers = &text[binding..start];
            let old = &text[start..end];
            if self.is_field {
                return (binding..end, format!("{new}: {modifiers}{old}"));
            }
            return (binding..end, format!("{old}: {modifiers}{new}"));
        }
        if self.is_field
            && matches!(word.occurrence.usage, Usage::Label | Usage::Unknown)
            && let Some(binding) = binding_after(text, end, &new)
        {
            return (start..binding.end, text[binding].to_owned());
        }
        (start..end, new)
    }
}

/// Whether a word names the item in a relative address such as `struct.Span.html#method.new`.
/// `is_unique` says that the workspace declares nothing else of that name.
fn is_address_of(item: &Declaration, is_unique: bool, text: &str, word: Range<usize>) -> bool {
    let Some(before) = text[..word.start].strip_suffix('.') else {
        return false;
    };
    let Some(page) = before.trim_end_matches(is_word_char).strip_suffix('#') else {
        return is_unique && item.owner == Owner::None && text[word.end..].starts_with(".html");
    };
    match (page.strip_suffix(".html"), &item.owner) {
        (Some(page), Owner::Type(Some(owner)) | Owner::Trait(owner)) => {
            page.ends_with(&format!(".{owner}"))
        }
        (None, owner) => is_unique && *owner != Owner::None,
        _ => false,
    }
}

/// The labels that stand for the link target at `offset`: that of `[label](target)`, or for
/// `[label]: target` all in the same comment.
fn labels_of(source: &SourceFile, offset: usize) -> Option<Vec<Range<usize>>> {
    let text = &source.text;
    let line = source.line_at(offset);
    let line_start = source.line_bytes(line)?.start;
    let start = line_start + text[line_start..offset].rfind('[')?;
    let label = start..start + text[start..offset].find(']')? + 1;
    if !text[label.end..].starts_with(':') {
        return Some(vec![label]);
    }
    let is_doc = |it: &u32| {
        source
            .line(*it)
            .is_some_and(|it| it.trim_start().starts_with("//"))
    };
    let first = (1..line).rev().take_while(is_doc).last().unwrap_or(line);
    let last = (line..u32::MAX).take_while(is_doc).last().unwrap_or(line);
    let comment = source.line_bytes(first)?.start..source.line_bytes(last)?.end;
    let found = text[comment.clone()].match_indices(&text[label]);
    let labels = found.map(|(at, it)| comment.start + at..comment.start + at + it.len());
    Some(
        labels
            .filter(|it| !text[it.end..].starts_with(['(', '[']))
            .collect(),
    )
}

/// The start of the `ref` and `mut` before a binding, or else of the binding.
fn start_with_modifiers(text: &str, mut start: usize) -> usize {
    for modifier in ["mut", "ref"] {
        if let Some(before) = text[..start].trim_end_matches(' ').strip_suffix(modifier)
            && !before.ends_with(is_word_char)
        {
            start = before.len();
        }
    }
    start
}

/// The bytes of `ref name` in `field: ref name`, if the field's value is nothing but that name.
fn binding_after(text: &str, field_end: usize, name: &str) -> Option<Range<usize>> {
    let binding = text[field_end..].strip_prefix(':')?.trim_start();
    let rest = binding
        .trim_start_matches("ref ")
        .trim_start_matches("mut ");
    let rest = rest.strip_prefix(name)?;
    // In a doctest, the next line starts with a comment's marker.
    let next = rest.trim_start().trim_start_matches("///");
    let next = next.trim_start_matches("//!").trim_start();
    if next.starts_with([',', '}']) {
        return Some(text.len() - binding.len()..text.len() - rest.len());
    }
    None
}

/// The texts of a draft's files at one stage.
pub struct Version {
    pub texts: NewTexts,
    replacements: BTreeMap<Text, Vec<Replacement>>,
}

struct Replacement {
    before: Range<usize>,
    after: Range<usize>,
}

impl Version {
    /// Where these bytes of the original text are now. Replaced ones give their whole replacement.
    pub fn bytes_now(&self, file: &str, bytes: Range<usize>) -> Range<usize> {
        let all = self.replacements.get(file).map_or(&[][..], Vec::as_slice);
        let started = all.partition_point(|it| it.before.start <= bytes.start);
        match all[..started].last() {
            None => bytes,
            Some(last) if last.before.contains(&bytes.start) => last.after.clone(),
            Some(last) => {
                let start = last.after.end + (bytes.start - last.before.end);
                start..start + bytes.len()
            }
        }
    }

    /// Where an offset was in the original text. One in a replacement gives the last byte that
    /// was replaced.
    pub fn original_offset(&self, file: &str, offset: usize) -> usize {
        let all = self.replacements.get(file).map_or(&[][..], Vec::as_slice);
        let started = all.partition_point(|it| it.after.start <= offset);
        match all[..started].last() {
            None => offset,
            Some(last) if last.after.contains(&offset) => last.before.end - 1,
            Some(last) => last.before.end + (offset - last.after.end),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Makes a draft that renames every word of a text that has the old name.
    fn draft_of_all(text: &str, old: &str, new: &str, is_field: bool) -> Draft {
        let mut draft = Draft {
            new: new.to_owned(),
            is_field,
            ..Draft::default()
        };
        let source = Arc::new(SourceFile::new("a.rs", text.to_owned()));
        for occurrence in occurrences(text, old) {
            let is_shorthand = is_field && occurrence.usage == Usage::Braced;
            let word = words::Word {
                path: "a.rs".into(),
                source: source.clone(),
                occurrence,
            };
            draft.add(&word, Status::Sure, Edition::LATEST).is_shorthand = is_shorthand;
        }
        draft
    }

    fn rename_all(text: &str, old: &str, new: &str, is_field: bool) -> String {
        let draft = draft_of_all(text, old, new, is_field);
        let mut version = draft.renamed();
        for word in &draft.words {
            let now = version.bytes_now("a.rs", word.bytes());
            let original = version.original_offset("a.rs", now.start);
            assert!(original + 1 >= word.bytes().end, "{text}");
        }
        version.texts.remove("a.rs").unwrap()
    }

    #[test]
    fn a_field_is_renamed_and_back_in_every_form() {
        for (before, after) in [
            ("P { x, y }", "P { z: x, y }"),
            (
                "let P { y, ref mut x } = p;",
                "let P { y, z: ref mut x } = p;",
            ),
            ("P::<u8> { x }", "P::<u8> { z: x }"),
            ("P { x: 1, y: p.x }", "P { z: 1, y: p.z }"),
            ("getters!(P, x, y)", "getters!(P, z, y)"),
            (
                "\u{feff}/// ```\r\n/// # P {\r\n/// x,\r\n/// };\r\n/// ```\r\nfn f() {}",
                "\u{feff}/// ```\r\n/// # P {\r\n/// z: x,\r\n/// };\r\n/// ```\r\nfn f() {}",
            ),
        ] {
            assert_eq!(rename_all(before, "x", "z", true), after);
            assert_eq!(rename_all(after, "z", "x", true), before);
        }
    }

    #[test]
    fn a_keyword_is_raw_in_code_alone() {
        let before = "/// [`kind`]\nfn kind() { f!(\"{kind}\", kind) }";
        let after = "/// [`type`]\nfn r#type() { f!(\"{type}\", r#type) }";
        assert_eq!(rename_all(before, "kind", "type", false), after);
        assert_eq!(rename_all(after, "type", "kind", false), before);
    }

    #[test]
    fn a_named_argument_of_the_new_name_would_bind_a_capture() {
        for (text, expected) in [
            (r#"f!("{old} {new}", new = 1)"#, true),
            (r#"f!("{new}", new = old); f!("{old}")"#, false),
        ] {
            let draft = draft_of_all(text, "old", "new", false);
            assert_eq!(
                draft.bound_by_named_argument().is_some(),
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn only_an_identifier_is_a_name() {
        for name in [
            "", "1a", "a b", " a", "a::b", "'a", "a-b", "r#", "r#r#a", "_", "r#self",
        ] {
            assert!(parse_name(name).is_err(), "{name}");
        }
        for (name, bare) in [("größe", "größe"), ("r#fn", "fn"), ("match", "match")] {
            assert_eq!(parse_name(name).unwrap(), bare);
        }
    }
}
