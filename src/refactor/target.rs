//! Decides of each word whether it names one item.
//!
//! rust-analyzer's answer decides where it can be trusted. A word without one is another item's if
//! the way it is written rules this item out, and is otherwise unresolved.

use std::collections::HashSet;

use anyhow::{Result, bail};

use super::words::{Location, Search, Word};
use crate::syntax::cfg::Predicate;
use crate::syntax::{Declaration, ItemKind, Medium, Owner, Usage};
use crate::tasks::blocking;
use crate::text::{is_word_char, words};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    This,
    /// This item's, and another's too.
    Shared,
    Other,
    /// A field's shorthand, whose value is an item and may be this one.
    MaybeShared,
    /// Only the trait is known.
    Generic,
    Unresolved,
}

impl Verdict {
    pub fn is_sure(self) -> bool {
        matches!(self, Verdict::This | Verdict::Shared)
    }
}

/// The item whose uses are wanted.
pub(super) struct Target {
    /// Its name in its definition, or else in one of its uses.
    pub word: Word,
    /// Whether no definition has its name, as for a crate, or when a macro puts that together.
    pub is_unwritten: bool,
    /// Whether rust-analyzer knows it.
    pub is_active: bool,
    /// Where a dependency's trait declares it, if it is a member of an `impl` of that.
    pub foreign_trait: Vec<Location>,
    is_own: bool,
    /// The answers that mean this item.
    locations: Vec<Location>,
    /// The names of the type that it is a member of. Empty if that could be any.
    owner_names: Vec<String>,
}

impl Target {
    /// Goes from any word that names the item to its definition.
    pub async fn find(start: &Word, search: &mut Search<'_>) -> Result<Target> {
        let answer = search.declarations_of(&[start]).await?.concat();
        let declared = answer.iter().filter_map(|it| search.word_at(it));
        // Of a shorthand's two meanings, the field is taken.
        let best = declared.min_by_key(|word| {
            let kind = word.declaration().map(|it| it.kind);
            (
                word.text() != start.text(),
                kind.is_none(),
                kind != Some(ItemKind::Field),
            )
        });
        let mut target = Target {
            word: start.clone(),
            is_own: false,
            is_unwritten: false,
            is_active: !answer.is_empty(),
            foreign_trait: Vec::new(),
            locations: Vec::new(),
            owner_names: Vec::new(),
        };
        match best {
            _ if is_redirected(start, &answer, search) => {
                bail!("this call is of the standard library's `str::parse`; give that path")
            }
            Some(word) if start.implements_trait() && !search.is_own(&word.path) => {
                target.foreign_trait = answer;
            }
            Some(word) => target.word = word,
            None if target.is_active => {
                target.is_unwritten = true;
                target.locations = answer;
            }
            None if start.declaration().is_some() || !search.is_own(&start.path) => {}
            None => {
                search.analyzer.ensure_healthy()?;
                bail!(
                    "rust-analyzer cannot tell what `{}` at {} is; give its path, or the location \
                     of its definition",
                    start.text(),
                    search.span(start)?
                );
            }
        }
        target.is_own = search.is_own(&target.word.path);
        target.locations.push(search.location(&target.word));
        if let Some(ty) = target.word.declaration().and_then(Declaration::owning_type) {
            target.owner_names = blocking(|| search.names_of_type(ty));
        }
        Ok(target)
    }

    /// The name of the derive that it implements, if it is such a function.
    pub fn derive_name(&self) -> Option<&str> {
        let occurrence = &self.word.occurrence;
        let attributes = &self.word.source.text[occurrence.function?..occurrence.bytes.start];
        let (_, arguments) = attributes.split_once("#[proc_macro_derive(")?;
        if arguments.contains('{') {
            None
        } else {
            words(arguments).next()
        }
    }

    pub fn is_field(&self) -> bool {
        self.word.declares_field()
    }

    pub fn is_variable(&self) -> bool {
        let occurrence = &self.word.occurrence;
        self.word.declaration().is_none()
            && !self.is_unwritten
            && occurrence.function.is_some()
            && self.word.text().starts_with(|c: char| !c.is_uppercase())
    }

    /// Judges all words of one name, which are in source order.
    pub async fn judge(&mut self, words: &[Word], search: &mut Search<'_>) -> Result<Vec<Verdict>> {
        let answers = self.answers(words, search).await?;
        Ok(blocking(|| {
            // A link leads to an `impl`'s member, and a use under another `cfg` to a twin.
            for (word, answer) in words.iter().zip(&answers) {
                if word.declaration().is_some()
                    && (self.is_among(answer) || self.is_twin(word, answer, search))
                {
                    self.locations.push(search.location(word));
                }
            }
            let mut judged = Vec::new();
            for (word, answer) in words.iter().zip(&answers) {
                let verdict = self.verdict(word, answer, search);
                judged.push(Judged {
                    word,
                    answer,
                    verdict,
                });
            }
            let mut verdicts = Vec::new();
            for file in judged.chunk_by(|a, b| a.word.path == b.word.path) {
                verdicts.extend(self.without_doubtful(file, search));
            }
            verdicts
        }))
    }

    /// Asks about the words. An answer may take inferring a function's types, so of those that
    /// cannot be the item only one is asked about for each `Type::` in a file. That one shows if
    /// the type is an alias which a macro or a dependency has made.
    async fn answers(
        &mut self,
        words: &[Word],
        search: &mut Search<'_>,
    ) -> Result<Vec<Vec<Location>>> {
        let mut answers = vec![Vec::new(); words.len()];
        let mut unasked: Vec<usize> = (0..words.len()).collect();
        let mut sampled = HashSet::new();
        loop {
            let mut asked = Vec::new();
            for index in std::mem::take(&mut unasked) {
                let word = &words[index];
                let is_needed = match &word.occurrence.usage {
                    _ if self.may_be_written_as(word) => true,
                    Usage::Qualified(Some(ty)) if word.occurrence.medium == Medium::Code => {
                        sampled.insert((&word.path, ty))
                    }
                    Usage::MethodCall | Usage::FieldAccess => false,
                    Usage::Declaration(other) => {
                        other.owner == Owner::None || word.implements_trait()
                    }
                    _ => true,
                };
                if is_needed {
                    asked.push(index);
                } else {
                    unasked.push(index);
                }
            }
            if asked.is_empty() {
                return Ok(answers);
            }
            let batch: Vec<&Word> = asked.iter().map(|index| &words[*index]).collect();
            let batch_answers = if self.foreign_trait.is_empty() {
                search.declarations_of(&batch).await?
            } else {
                search.definitions_of(&batch).await?
            };
            for (index, answer) in asked.into_iter().zip(batch_answers) {
                let word = &words[index];
                if let Usage::Qualified(Some(ty)) = &word.occurrence.usage
                    && self.is_among(&answer)
                    && !self.may_be_written_as(word)
                {
                    self.owner_names.push(ty.clone());
                }
                answers[index] = answer;
            }
        }
    }

    fn is_among(&self, answer: &[Location]) -> bool {
        answer.iter().any(|it| self.locations.contains(it))
    }

    /// Whether a declaration has the same path, and is not compiled together with this one.
    fn is_twin(&self, word: &Word, answer: &[Location], search: &mut Search) -> bool {
        let (Some(this), Some(other)) = (self.word.declaration(), word.declaration()) else {
            return false;
        };
        (answer.is_empty() || !self.is_active)
            && this.is_like(other)
            && word.occurrence.medium == Medium::Code
            && search.path_of(word) == search.path_of(&self.word)
            && search.condition(word) != search.condition(&self.word)
    }

    fn verdict(&self, word: &Word, answer: &[Location], search: &mut Search) -> Verdict {
        let occurrence = &word.occurrence;
        if word.declaration().is_some() && self.locations.contains(&search.location(word)) {
            return Verdict::This;
        }
        if occurrence.usage == Usage::NamedArgument {
            return Verdict::Other;
        }
        // Anywhere in a link or a string, the answer is about the end of the path.
        let is_about_word = word.is_code() || !occurrence.is_qualifier;
        if is_about_word && self.is_among(answer) {
            let is_braced = occurrence.usage == Usage::Braced && word.is_code();
            if is_braced && (self.is_field() || answer.len() > 1) {
                return Verdict::Shared;
            }
            return Verdict::This;
        }
        if self.word.path.ends_with("core/src/str/mod.rs") && is_redirected(word, answer, search) {
            return Verdict::This;
        }
        if !self.may_be_written_as(word) {
            return Verdict::Other;
        }
        if answer.iter().any(|it| self.foreign_trait.contains(it)) && word.declaration().is_none() {
            return Verdict::Generic;
        }
        // A derive may read `{name}` through a variable of its own making.
        let is_captured_field = self.is_field()
            && occurrence.medium == Medium::AttributeString
            && occurrence.usage == Usage::Braced
            && !answer
                .iter()
                .any(|it| search.word_at(it).is_some_and(|it| it.declares_field()));
        if answer.is_empty() || is_captured_field || self.may_replace(word, answer, search) {
            return Verdict::Unresolved;
        }
        // rust-analyzer gives a shorthand's value only if that is a variable.
        if occurrence.usage == Usage::Braced
            && !self.is_field()
            && let [only] = answer
            && search.word_at(only).is_some_and(|it| it.declares_field())
        {
            return Verdict::MaybeShared;
        }
        if is_about_word {
            Verdict::Other
        } else {
            self.verdict_by_member(word, answer, search)
        }
    }

    /// Whether a word that means another item now may mean this one under other `cfg`s.
    fn may_replace(&self, word: &Word, answer: &[Location], search: &mut Search) -> bool {
        let Some(this) = self.word.declaration() else {
            return false;
        };
        if self.is_active || word.declaration().is_some() {
            return false;
        }
        // Without the field, its shorthand is only a variable.
        if self.is_field() && word.occurrence.usage == Usage::Braced && answer.len() == 1 {
            return true;
        }
        answer.iter().any(|location| {
            let other = search
                .word_at(location)
                .filter(|it| search.is_own(&it.path));
            other
                .as_ref()
                .and_then(Word::declaration)
                .is_some_and(|it| this.is_like(it))
        })
    }

    /// Judges `Name` in the link `Name::member` by where the member is declared.
    fn verdict_by_member(&self, word: &Word, answer: &[Location], search: &mut Search) -> Verdict {
        let Some(member) = answer.first().and_then(|it| search.word_at(it)) else {
            return Verdict::Unresolved;
        };
        let mut path = search.path_of(&member);
        let Some(index) = path.iter().rposition(|it| it == word.text()) else {
            return Verdict::Unresolved;
        };
        path.truncate(index + 1);
        if path == search.path_of(&self.word) {
            return Verdict::This;
        }
        // An `impl` may lie in another module than its type.
        let words = search.words(word.text());
        let has_members = |word: &&Word| word.declaration().is_some_and(|it| it.kind.has_members());
        let declared: Vec<&Word> = words.iter().filter(has_members).collect();
        let is_unique = matches!(declared[..], [only] if only.key() == self.word.key());
        if declared.iter().any(|it| search.path_of(it) == path) {
            Verdict::Other
        } else if is_unique && search.is_own(&member.path) {
            Verdict::This
        } else {
            Verdict::Unresolved
        }
    }

    /// Takes back the verdicts in one file that rest on a wrong scope. rust-analyzer resolves a
    /// name behind a `cfg` that is off, but sees no variable, import or item from behind it.
    fn without_doubtful(&self, file: &[Judged], search: &mut Search) -> Vec<Verdict> {
        let hidden: Vec<&Judged> = file.iter().filter(|it| it.may_be_hidden_item()).collect();
        let mut verdicts = Vec::new();
        for (index, judged) in file.iter().enumerate() {
            let is_doubtful = judged.is_looked_up_in_scope()
                && (self.may_be_variable(judged, &file[..index], search)
                    || hidden
                        .iter()
                        .any(|it| self.may_be_shadowed(judged, it, search)));
            verdicts.push(if is_doubtful {
                Verdict::Unresolved
            } else {
                judged.verdict
            });
        }
        verdicts
    }

    /// Whether a variable that rust-analyzer does not see could change a word's verdict.
    fn may_be_variable(&self, judged: &Judged, earlier: &[Judged], search: &mut Search) -> bool {
        let word = judged.word;
        let Some(function) = word.occurrence.function else {
            return false;
        };
        let could_differ = if self.is_variable() {
            !judged.verdict.is_sure()
                && self.may_be_written_as(word)
                && !judged.means_variable(search)
        } else {
            let earlier = earlier.iter().rev();
            let mut earlier = earlier.take_while(|it| it.word.occurrence.bytes.start > function);
            judged.verdict.is_sure() && !self.is_field() && earlier.any(|it| it.may_bind(search))
        };
        // It takes a `cfg` inside the function, which a macro may add too.
        could_differ
            && (word.occurrence.is_macro_argument
                || search.condition(word) != search.condition_at(&word.path, function))
    }

    /// Whether an import or an item that is compiled whenever this word is could change its verdict.
    fn may_be_shadowed(&self, judged: &Judged, hidden: &Judged, search: &mut Search) -> bool {
        let is_this = judged.verdict.is_sure();
        let could_differ = match hidden.verdict {
            Verdict::This | Verdict::Shared => !is_this,
            Verdict::Other => is_this,
            Verdict::MaybeShared | Verdict::Generic | Verdict::Unresolved => true,
        };
        if !could_differ || (!is_this && !self.may_be_written_as(judged.word)) {
            return false;
        }
        let (Some(outer), Some(inner)) =
            (search.condition(hidden.word), search.condition(judged.word))
        else {
            return false;
        };
        may_be_off(&outer)
            && outer
                .conjuncts()
                .iter()
                .all(|it| inner.conjuncts().contains(it))
            && !judged.means_variable(search)
    }

    /// Whether the grammar lets this word be the item.
    fn may_be_written_as(&self, word: &Word) -> bool {
        let occurrence = &word.occurrence;
        let Some(this) = self.word.declaration() else {
            let is_in_function =
                word.path == self.word.path && occurrence.function == self.word.occurrence.function;
            let is_alone = matches!(
                occurrence.usage,
                Usage::Bare | Usage::Braced | Usage::Unknown
            );
            return !self.is_variable() || (is_in_function && is_alone);
        };
        if occurrence.is_qualifier && !this.kind.has_members() {
            return false;
        }
        let is_macro = this.kind == ItemKind::Macro;
        let after = &word.source.text[occurrence.bytes.end..];
        let has_bang = after.starts_with('!') && !after.starts_with("!=");
        if (is_macro && after.starts_with('('))
            || (has_bang && !is_macro && !this.may_be_proc_macro())
        {
            return false;
        }
        let is_free = this.owner == Owner::None;
        if is_free && self.is_own && is_path_in_std(word) {
            return false;
        }
        let is_owner =
            |name: &String| self.owner_names.is_empty() || self.owner_names.contains(name);
        match (&occurrence.usage, this.kind) {
            (Usage::Declaration(other), _) => {
                let may_share_owner = match (&this.owner, &other.owner) {
                    (Owner::Type(_), Owner::Type(ty)) => ty.as_ref().is_none_or(is_owner),
                    (Owner::Trait(name), Owner::TraitImpl { of_trait, .. }) => name == of_trait,
                    (this, other) => this == other,
                };
                // An example's own items are not the workspace's.
                let is_example = !word.is_code() && !matches!(other.owner, Owner::TraitImpl { .. });
                // A macro may write members for an `impl` that is not around them.
                let is_loose = other.owner == Owner::None && occurrence.medium == Medium::MacroBody;
                this.has_namespace_of(other) && (may_share_owner || is_loose) && !is_example
            }
            (Usage::Unknown, _) | (Usage::Braced, ItemKind::Field) => true,
            (Usage::Binding | Usage::NamedArgument, _) => false,
            (Usage::MacroCall, kind) => kind == ItemKind::Macro || this.may_be_proc_macro(),
            (Usage::MethodCall, kind) => {
                let may_take_self = this.header.contains("self") || this.header.contains('$');
                kind == ItemKind::Function && may_take_self
            }
            (Usage::FieldAccess | Usage::Label, kind) => kind == ItemKind::Field,
            (_, ItemKind::Field) if word.is_code() || occurrence.medium == Medium::Doctest => false,
            (Usage::Qualified(None), _) => true,
            // The trait or a type parameter may lead to an `impl`.
            (Usage::Qualified(_), _) if self.word.implements_trait() => true,
            // What a macro's body declares may be a member of any type.
            (Usage::Qualified(_), _)
                if is_free && self.word.occurrence.medium == Medium::MacroBody =>
            {
                true
            }
            // By convention, only a type's name starts with a capital.
            (Usage::Qualified(Some(name)), _) if is_free => !name.starts_with(char::is_uppercase),
            (Usage::Qualified(Some(name)), _) => is_owner(name),
            // An associated type stands alone in `Iterator<Item = u8>`.
            (Usage::Import | Usage::Braced | Usage::Bare, kind) => {
                is_free || matches!(kind, ItemKind::Variant | ItemKind::Alias)
            }
        }
    }
}

/// A word with rust-analyzer's answer, and what follows from that alone.
struct Judged<'a> {
    word: &'a Word,
    answer: &'a [Location],
    verdict: Verdict,
}

impl Judged<'_> {
    /// Whether the answer depends on which names are in scope.
    fn is_looked_up_in_scope(&self) -> bool {
        let occurrence = &self.word.occurrence;
        !self.answer.is_empty()
            && matches!(occurrence.medium, Medium::Code | Medium::FormatString)
            && matches!(
                occurrence.usage,
                Usage::Bare | Usage::Braced | Usage::Unknown
            )
    }

    /// Whether it brings the name into a scope, and rust-analyzer may not have seen that.
    fn may_be_hidden_item(&self) -> bool {
        let occurrence = &self.word.occurrence;
        let is_item = self
            .word
            .declaration()
            .is_some_and(|it| it.owner == Owner::None);
        let is_import =
            occurrence.is_import && !occurrence.is_qualifier && occurrence.alias.is_none();
        occurrence.medium == Medium::Code && (is_import || (is_item && self.answer.is_empty()))
    }

    /// Whether it may be where a variable gets its name.
    fn may_bind(&self, search: &mut Search) -> bool {
        let occurrence = &self.word.occurrence;
        let is_alone = matches!(
            occurrence.usage,
            Usage::Binding | Usage::Label | Usage::Bare | Usage::Braced | Usage::Unknown
        );
        is_alone
            && occurrence.medium == Medium::Code
            && !self.word.text().starts_with(char::is_uppercase)
            && (self.answer.is_empty() || self.answer.contains(&search.location(self.word)))
    }

    fn means_variable(&self, search: &mut Search) -> bool {
        self.answer.iter().any(|location| {
            location.path == self.word.path
                && search
                    .word_at(location)
                    .is_some_and(|it| it.declaration().is_none())
        })
    }
}

fn is_path_in_std(word: &Word) -> bool {
    let before = &word.source.text[..word.occurrence.bytes.start];
    let start = before
        .trim_end_matches(|c| is_word_char(c) || c == ':')
        .len();
    before[start..].trim_start_matches(':').starts_with("std::")
}

/// Whether rust-analyzer, which has `test` on, may have a condition off.
pub(super) fn may_be_off(condition: &Predicate) -> bool {
    let is_test = |part: &Predicate| matches!(part, Predicate::Name(name) if name == "test");
    !condition.conjuncts().iter().all(is_test)
}

/// Whether rust-analyzer has answered a call of `str::parse` with the `from_str` that it leads to.
fn is_redirected(word: &Word, answer: &[Location], search: &mut Search) -> bool {
    word.text() == "parse"
        && word.occurrence.usage == Usage::MethodCall
        && answer
            .iter()
            .any(|it| search.word_at(it).is_some_and(|it| it.text() == "from_str"))
}
