//! Finds an item's uses, and accounts for every other word with its name.
//!
//! rust-analyzer's own search loses uses in silence, so each word is asked about instead. It is
//! this item's, or another's, or gets no answer. One without an answer is another's if the way it
//! is written rules this item out, and is otherwise unresolved.

use std::path::Path;

use anyhow::{Context as _, Result, bail};

use super::words::{Location, Search, Word};
use super::{Context, names};
use crate::analyzer::DiskAnalyzer;
use crate::diagnostic::Span;
use crate::syntax::cfg::Predicate;
use crate::syntax::{Declaration, ItemKind, Medium, Owner, Usage};
use crate::tasks::blocking;
use crate::text::is_word_char;
use crate::workspace::WorkspaceState;

/// An item, and every word in the workspace that is or may be its name.
pub struct Uses {
    /// The item's path. It starts with the crate's name unless the workspace has only that member.
    pub name: String,
    /// The name in its definition, which is `foreign` in a dependency or in generated code. For a
    /// member of the `impl` of a workspace's trait, it is the trait's member.
    pub definition: Span,
    /// `None` for a variable, and for an item that a macro makes of a bare name.
    pub declaration: Option<Declaration>,
    /// Whether it implements a member of a dependency's trait, which decides its name.
    pub implements_foreign_trait: bool,
    /// In source order. The definition is not among them.
    pub sure: Vec<Use>,
    /// The words with that name that could not be told either way, in source order.
    pub unresolved: Vec<Unresolved>,
    /// How many words with that name are other items'.
    pub others: usize,
    /// Why there may be more unresolved words than need be, or words that were not seen.
    pub caveats: Vec<Caveat>,
}

pub struct Use {
    /// The name alone, without any `r#`.
    pub span: Span,
    pub role: Role,
    /// Equal for uses that are written alike.
    pub shape: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Reference,
    /// A member of an `impl` of the trait, or a twin of the definition under another `cfg`.
    Declaration,
    /// `Name { name }`, which names both a field and a value.
    Shorthand,
    /// Another name, which an import has given to the item with `as`.
    Aliased,
    DocLink,
}

pub struct Unresolved {
    pub word: Use,
    pub reason: Reason,
    /// The condition under which it is compiled, whatever the reason.
    pub cfg: Predicate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Cfg,
    MacroBody,
    /// In the arguments of a macro that drops them, or that cannot be expanded.
    MacroArgument,
    Doctest,
    DocLink,
    AttributeString,
    FormatString,
    /// In a file that no target includes.
    NoTarget,
    /// A use of the trait's member, which may or may not reach this `impl`.
    Generic,
    /// As in code that does not compile.
    Unknown,
}

pub enum Caveat {
    /// What rust-analyzer has failed to load.
    Unhealthy(String),
    /// The definition is behind this `cfg`, which is off.
    Inactive(Predicate),
    Unread(Vec<String>),
}

/// Finds the uses of the item that `name` means: a path, the end of one, or `FILE:LINE:COLUMN`.
pub async fn find_uses(
    name: &str,
    state: &WorkspaceState,
    analyzer: &mut DiskAnalyzer,
    context: &Context<'_>,
) -> Result<Uses> {
    let mut search = Search::new(state, analyzer, context);
    let (file, offset) = names::locate(name, &mut search).await?;
    search_from(&file, offset, &mut search).await
}

/// Finds the uses of what the word at `offset` names. In a file that is altered in the analyzer,
/// the offset and the spans are those of the altered text.
#[allow(dead_code)] // UNBUILT
pub async fn find_uses_at(
    file: &Path,
    offset: usize,
    state: &WorkspaceState,
    analyzer: &mut DiskAnalyzer,
    context: &Context<'_>,
) -> Result<Uses> {
    search_from(file, offset, &mut Search::new(state, analyzer, context)).await
}

async fn search_from(file: &Path, offset: usize, search: &mut Search<'_>) -> Result<Uses> {
    let start = word_around(file, offset, search)?;
    let mut target = Target::find(start, search).await?;
    let mut uses = blocking(|| target.without_uses(search))?;
    let mut names = vec![target.word.text().to_owned()];
    let mut next = 0;
    while let Some(name) = names.get(next).cloned() {
        let words = search.words(&name);
        let verdicts = target.judge(&words, search).await?;
        for (word, verdict) in words.iter().zip(verdicts) {
            if verdict != Verdict::Other
                && let Some(alias) = &word.occurrence.alias
                && !names.contains(alias)
            {
                names.push(alias.clone());
            }
            if word.key() != target.word.key() {
                uses.add(word, verdict, next > 0, search)?;
            }
        }
        next += 1;
    }
    uses.sure.sort_by(|a, b| a.span.cmp(&b.span));
    uses.unresolved
        .sort_by(|a, b| a.word.span.cmp(&b.word.span));
    if uses.sure.is_empty() && uses.unresolved.is_empty() {
        search.analyzer.ensure_healthy()?;
    }
    Ok(uses)
}

fn word_around(file: &Path, offset: usize, search: &mut Search) -> Result<Word> {
    let source = search.source(file)?;
    let (before, after) = source
        .text
        .split_at_checked(offset)
        .context("no name is there")?;
    let after = after.strip_prefix("r#").unwrap_or(after);
    let end = source.text.len() - after.trim_start_matches(is_word_char).len();
    let start = source.text[..end].trim_end_matches(is_word_char).len();
    let words = search.words_in(file, &source.text[start..end]);
    let word = words
        .into_iter()
        .find(|word| word.occurrence.bytes.end == end);
    word.with_context(|| {
        let line = source.line_at(before.len());
        format!(
            "no name of an item is at that column of {}:{line}",
            source.name
        )
    })
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Verdict {
    This,
    /// This item's, and another's too.
    Shared,
    Other,
    /// Only the trait is known.
    Generic,
    Unresolved,
}

/// The item whose uses are wanted.
struct Target {
    /// Its name in its definition.
    word: Word,
    /// The answers that mean this item.
    locations: Vec<Location>,
    /// Where a dependency's trait declares it, if it is a member of an `impl` of that.
    foreign_trait: Vec<Location>,
    /// Whether rust-analyzer knows it.
    is_active: bool,
    /// The names of the type that it is a member of. Empty if that could be any.
    owner_names: Vec<String>,
}

impl Target {
    /// Goes from any word that names the item to its definition.
    async fn find(start: Word, search: &mut Search<'_>) -> Result<Target> {
        let only = std::slice::from_ref(&start);
        let answer = search.declarations_of(only).await?.concat();
        let declared: Vec<Word> = answer.iter().filter_map(|it| search.word_at(it)).collect();
        // Of a shorthand's two meanings, the field has a declaration.
        let best = declared.into_iter().min_by_key(|word| {
            (
                word.key() != start.key(),
                word.text() != start.text(),
                word.declaration().is_none(),
            )
        });
        let is_impl = matches!(
            start.declaration(),
            Some(Declaration {
                owner: Owner::TraitImpl { .. },
                ..
            })
        );
        let mut target = Target {
            word: start.clone(),
            locations: Vec::new(),
            foreign_trait: Vec::new(),
            is_active: !answer.is_empty(),
            owner_names: Vec::new(),
        };
        match best {
            Some(word) if is_impl && !search.is_own(&word.path) => target.foreign_trait = answer,
            // A derive's function has another name than the derive.
            Some(word)
                if word.text() != start.text()
                    && !word.source.text.contains("proc_macro_derive") =>
            {
                target.word = word
            }
            Some(word) if word.text() == start.text() => target.word = word,
            _ if !answer.is_empty() => target.locations = answer,
            _ if start.declaration().is_some() || !search.is_own(&start.path) => {}
            _ => {
                search.analyzer.ensure_healthy()?;
                bail!(
                    "rust-analyzer cannot tell what `{}` at {} is; give its path, or the location of its definition",
                    start.text(),
                    search.span(&start)?
                );
            }
        }
        target.locations.push(search.location(&target.word));
        if let Some(Declaration {
            owner: Owner::Type(Some(ty)) | Owner::TraitImpl { ty: Some(ty), .. },
            ..
        }) = target.word.declaration()
        {
            target.owner_names = blocking(|| search.names_of_type(ty));
        }
        Ok(target)
    }

    fn without_uses(&self, search: &mut Search) -> Result<Uses> {
        let mut path = search.path_of(&self.word);
        if search.sources.state.workspace.members.len() == 1 && search.is_in_target(&self.word.path)
        {
            path.remove(0);
        }
        let mut caveats = Vec::new();
        caveats.extend(search.analyzer.complaint().map(Caveat::Unhealthy));
        if !self.is_active
            && self.word.occurrence.medium == Medium::Code
            && let Some(cfg) = search.condition(&self.word)
            && cfg != Predicate::ALWAYS
        {
            caveats.push(Caveat::Inactive(cfg));
        }
        if !search.unread.is_empty() {
            caveats.push(Caveat::Unread(search.unread.clone()));
        }
        Ok(Uses {
            name: path.join("::"),
            definition: search.span(&self.word)?,
            declaration: self.word.declaration().cloned(),
            implements_foreign_trait: !self.foreign_trait.is_empty(),
            sure: Vec::new(),
            unresolved: Vec::new(),
            others: 0,
            caveats,
        })
    }

    async fn judge(&mut self, words: &[Word], search: &mut Search<'_>) -> Result<Vec<Verdict>> {
        let answers = if self.foreign_trait.is_empty() {
            search.declarations_of(words).await?
        } else {
            search.definitions_of(words).await?
        };
        // A link leads to an `impl`'s member, and a use under another `cfg` to a twin.
        for (word, answer) in words.iter().zip(&answers) {
            if word.declaration().is_some()
                && (self.is_among(answer) || self.is_twin(word, answer, search))
            {
                self.locations.push(search.location(word));
            }
        }
        let pairs = words.iter().zip(&answers);
        Ok(blocking(|| {
            pairs
                .map(|(word, answer)| self.verdict(word, answer, search))
                .collect()
        }))
    }

    fn is_among(&self, answer: &[Location]) -> bool {
        answer.iter().any(|it| self.locations.contains(it))
    }

    /// Whether a declaration has the same path, and is never compiled together with this one.
    fn is_twin(&self, word: &Word, answer: &[Location], search: &mut Search) -> bool {
        let (Some(this), Some(other)) = (self.word.declaration(), word.declaration()) else {
            return false;
        };
        (answer.is_empty() || !self.is_active)
            && this.is_like(other)
            && word.occurrence.medium == Medium::Code
            && search
                .condition(word)
                .is_some_and(|cfg| Some(cfg) != search.condition(&self.word))
            && search.path_of(word) == search.path_of(&self.word)
    }

    fn verdict(&self, word: &Word, answer: &[Location], search: &mut Search) -> Verdict {
        let occurrence = &word.occurrence;
        if word.declaration().is_some() && self.locations.contains(&search.location(word)) {
            return Verdict::This;
        }
        // Anywhere in a link or a string, the answer is about the end of the path.
        let is_about_word = word.is_code() || !occurrence.is_qualifier;
        if is_about_word && self.is_among(answer) {
            let is_field = self
                .word
                .declaration()
                .is_some_and(|it| it.kind == ItemKind::Field);
            if occurrence.usage == Usage::Braced && word.is_code() && (is_field || answer.len() > 1)
            {
                return Verdict::Shared;
            }
            return Verdict::This;
        }
        if !self.may_be_written_as(word) {
            return Verdict::Other;
        }
        if answer.iter().any(|it| self.foreign_trait.contains(it)) && word.declaration().is_none() {
            return Verdict::Generic;
        }
        if answer.is_empty() {
            return Verdict::Unresolved;
        }
        if !is_about_word {
            return self.verdict_by_member(word, answer, search);
        }
        // A field that is not known leaves its shorthand only the meaning of a variable.
        let is_field = self
            .word
            .declaration()
            .is_some_and(|it| it.kind == ItemKind::Field);
        if is_field && !self.is_active && occurrence.usage == Usage::Braced && answer.len() == 1 {
            return Verdict::Unresolved;
        }
        Verdict::Other
    }

    /// Judges `Name` in the link `Name::member` by where the member is declared.
    fn verdict_by_member(&self, word: &Word, answer: &[Location], search: &mut Search) -> Verdict {
        let Some(member) = answer.first().and_then(|it| search.word_at(it)) else {
            return Verdict::Unresolved;
        };
        let mut path = search.path_of(&member);
        path.truncate(
            path.iter()
                .rposition(|it| it == word.text())
                .map_or(0, |it| it + 1),
        );
        if path == search.path_of(&self.word) {
            return Verdict::This;
        }
        // An `impl` may lie in another module than its type.
        let words = search.words(word.text());
        let declared: Vec<&Word> = words
            .iter()
            .filter(|it| it.declaration().is_some_and(|it| it.kind.has_members()))
            .collect();
        if declared.iter().any(|it| search.path_of(it) == path) {
            Verdict::Other
        } else if matches!(declared[..], [only] if only.key() == self.word.key())
            && search.is_own(&member.path)
        {
            Verdict::This
        } else {
            Verdict::Unresolved
        }
    }

    /// Whether the grammar lets this word be the item.
    fn may_be_written_as(&self, word: &Word) -> bool {
        let occurrence = &word.occurrence;
        let Some(this) = self.word.declaration() else {
            let definition = &self.word.occurrence;
            let is_variable = definition.function.is_some() && definition.usage != Usage::Unknown;
            return !is_variable
                || (word.path == self.word.path && occurrence.function == definition.function);
        };
        if occurrence.is_qualifier
            && !this.kind.has_members()
            && occurrence.medium != Medium::DocLink
        {
            return false;
        }
        let is_free = this.owner == Owner::None;
        let is_owner =
            |name: &String| self.owner_names.is_empty() || self.owner_names.contains(name);
        match (&occurrence.usage, this.kind) {
            (Usage::Declaration(other), _) => {
                let may_share_owner = match (&this.owner, &other.owner) {
                    (Owner::Type(_), Owner::Type(ty)) => ty.as_ref().is_none_or(is_owner),
                    (Owner::Trait(name), Owner::TraitImpl { of_trait, .. }) => name == of_trait,
                    // An example's own items are not the workspace's.
                    (this, other) => this == other,
                };
                let is_example = !word.is_code() && !matches!(other.owner, Owner::TraitImpl { .. });
                this.has_namespace_of(other) && may_share_owner && !is_example
            }
            (Usage::Unknown, _) => true,
            (Usage::Binding, _) => false,
            (Usage::MacroCall, kind) => kind == ItemKind::Macro || this.may_be_proc_macro(),
            (Usage::MethodCall, kind) => {
                kind == ItemKind::Function && !is_free && this.header.contains("self")
            }
            (Usage::FieldAccess | Usage::Label, kind) => kind == ItemKind::Field,
            (Usage::Braced, ItemKind::Field) => true,
            (_, ItemKind::Field) if word.is_code() || occurrence.medium == Medium::Doctest => false,
            (Usage::Qualified(None), _) => true,
            // By convention, only a type's name starts with a capital.
            (Usage::Qualified(Some(name)), _) if is_free => !name.starts_with(char::is_uppercase),
            (Usage::Qualified(Some(name)), _) => is_owner(name),
            (Usage::Import | Usage::Braced | Usage::Bare, kind) => {
                // As in `Iterator<Item = u8>`.
                is_free || matches!(kind, ItemKind::Variant | ItemKind::Alias)
            }
        }
    }
}

impl Uses {
    fn add(
        &mut self,
        word: &Word,
        verdict: Verdict,
        is_aliased: bool,
        search: &mut Search,
    ) -> Result<()> {
        if verdict == Verdict::Other {
            self.others += usize::from(!is_aliased);
            return Ok(());
        }
        let occurrence = &word.occurrence;
        let is_field = self
            .declaration
            .as_ref()
            .is_some_and(|it| it.kind == ItemKind::Field);
        let may_be_shorthand = is_field
            && occurrence.usage == Usage::Braced
            && occurrence.medium != Medium::AttributeString;
        let role = match (&occurrence.usage, occurrence.medium) {
            _ if is_aliased => Role::Aliased,
            _ if verdict == Verdict::Shared || may_be_shorthand => Role::Shorthand,
            (Usage::Declaration(_), _) => Role::Declaration,
            (_, Medium::DocLink) => Role::DocLink,
            _ => Role::Reference,
        };
        let found = Use {
            span: search.span(word)?,
            role,
            shape: occurrence.shape.clone(),
        };
        if matches!(verdict, Verdict::This | Verdict::Shared) {
            self.sure.push(found);
            return Ok(());
        }
        let cfg = blocking(|| search.condition(word));
        let reason = match (occurrence.medium, &cfg) {
            _ if verdict == Verdict::Generic => Reason::Generic,
            (Medium::Doctest, _) => Reason::Doctest,
            (Medium::DocLink, _) => Reason::DocLink,
            (_, None) => Reason::NoTarget,
            (Medium::MacroBody, _) => Reason::MacroBody,
            (Medium::AttributeString, _) => Reason::AttributeString,
            // rust-analyzer has `test` on.
            (_, Some(cfg))
                if !matches!(cfg.to_string().as_str(), "test") && *cfg != Predicate::ALWAYS =>
            {
                Reason::Cfg
            }
            (Medium::FormatString, _) => Reason::FormatString,
            _ if occurrence.usage == Usage::Unknown => Reason::MacroArgument,
            _ => Reason::Unknown,
        };
        self.unresolved.push(Unresolved {
            word: found,
            reason,
            cfg: cfg.unwrap_or(Predicate::ALWAYS),
        });
        Ok(())
    }
}
