//! Finds an item's uses, and accounts for every other word with its name.
//!
//! rust-analyzer's own search loses uses in silence, and takes variables for uses. So `words.rs`
//! finds each word with the name and asks what it refers to, and `target.rs` judges the answers.
//! `names.rs` finds the item to start from.

use std::path::Path;

use anyhow::{Context as _, Result};

use super::target::{Target, Verdict, may_be_off};
use super::words::{Search, Word};
use super::{Context, names};
use crate::analyzer::DiskAnalyzer;
use crate::diagnostic::Span;
use crate::syntax::cfg::Predicate;
use crate::syntax::{Declaration, Medium, Usage};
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
    /// It may be the item in a build that has its definition.
    InactiveDefinition,
    /// As in code that does not compile.
    Unknown,
}

/// What a reader must know to take the lists rightly.
pub enum Caveat {
    /// What rust-analyzer has failed to load.
    Unhealthy(String),
    /// rust-analyzer does not know the definition, and this `cfg` may be why.
    Inactive(Option<Predicate>),
    /// The definition is in a macro's body, and stands for all items that the macro makes of it.
    InMacro,
    /// No definition has the name, so a use stands in for that.
    Unwritten,
    /// The item was asked for by this other name.
    Alias(String),
    /// The files that could not be searched.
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
    let mut target = Target::find(&start, search).await?;
    let mut uses = blocking(|| Uses::new(&target, &start, search))?;
    // The first word may be an alias that a dependency has made.
    let mut names = vec![target.word.text().to_owned(), start.text().to_owned()];
    names.extend(target.derive_name().map(str::to_owned));
    names.dedup();
    let mut next = 0;
    while let Some(name) = names.get(next).cloned() {
        let words = search.words(&name);
        let verdicts = target.judge(&words, search).await?;
        for (word, verdict) in words.iter().zip(&verdicts) {
            if *verdict != Verdict::Other
                && let Some(alias) = &word.occurrence.alias
                && !names.contains(alias)
            {
                names.push(alias.clone());
            }
        }
        let judged = words.iter().zip(verdicts);
        let mut judged =
            judged.filter(|(word, _)| target.is_unwritten || word.key() != target.word.key());
        blocking(|| {
            judged.try_for_each(|(word, verdict)| uses.add(word, verdict, &target, search))
        })?;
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

impl Uses {
    /// Describes the item, without any use yet.
    fn new(target: &Target, start: &Word, search: &mut Search) -> Result<Uses> {
        let word = &target.word;
        let mut path = search.path_of(word);
        if target.is_variable() || target.is_unwritten {
            path = vec![word.text().to_owned()];
        } else if let Some(name) = target.derive_name() {
            path = vec![format!("{name}!")];
        } else if search.sources.state.workspace.members.len() == 1
            && search.is_in_target(&word.path)
        {
            path.remove(0);
        }
        let mut caveats = Vec::new();
        caveats.extend(search.analyzer.complaint().map(Caveat::Unhealthy));
        if target.is_unwritten {
            caveats.push(Caveat::Unwritten);
        } else if word.occurrence.medium == Medium::MacroBody {
            caveats.push(Caveat::InMacro);
        } else if !target.is_active {
            let cfg = search.condition(word).filter(may_be_off);
            caveats.push(Caveat::Inactive(cfg));
        }
        if start.text() != word.text() && target.derive_name().is_none() {
            caveats.push(Caveat::Alias(start.text().to_owned()));
        }
        if !search.unread.is_empty() {
            caveats.push(Caveat::Unread(search.unread.clone()));
        }
        let mut definition = search.span(word)?;
        definition.foreign |= target.is_unwritten;
        Ok(Uses {
            name: path.join("::"),
            definition,
            declaration: word.declaration().cloned(),
            implements_foreign_trait: !target.foreign_trait.is_empty(),
            sure: Vec::new(),
            unresolved: Vec::new(),
            others: 0,
            caveats,
        })
    }

    fn add(
        &mut self,
        word: &Word,
        verdict: Verdict,
        target: &Target,
        search: &mut Search,
    ) -> Result<()> {
        let is_aliased = word.text() != target.word.text();
        if verdict == Verdict::Other {
            self.others += usize::from(!is_aliased);
            return Ok(());
        }
        let occurrence = &word.occurrence;
        let may_be_shorthand = target.is_field()
            && occurrence.usage == Usage::Braced
            && occurrence.medium != Medium::AttributeString;
        let role = match (&occurrence.usage, occurrence.medium) {
            _ if is_aliased => Role::Aliased,
            _ if matches!(verdict, Verdict::Shared | Verdict::MaybeShared) || may_be_shorthand => {
                Role::Shorthand
            }
            (Usage::Declaration(_), _) => Role::Declaration,
            (_, Medium::DocLink) => Role::DocLink,
            _ => Role::Reference,
        };
        let found = Use {
            span: search.span(word)?,
            role,
            shape: occurrence.shape.clone(),
        };
        if verdict.is_sure() {
            self.sure.push(found);
            return Ok(());
        }
        let cfg = search.condition(word);
        let reason = match (occurrence.medium, &cfg) {
            _ if verdict == Verdict::Generic => Reason::Generic,
            (Medium::Doctest, _) => Reason::Doctest,
            (Medium::DocLink, _) => Reason::DocLink,
            (_, None) => Reason::NoTarget,
            (Medium::MacroBody, _) => Reason::MacroBody,
            (Medium::AttributeString, _) => Reason::AttributeString,
            (_, Some(cfg)) if may_be_off(cfg) => Reason::Cfg,
            (Medium::FormatString, _) => Reason::FormatString,
            _ if occurrence.is_macro_argument || occurrence.usage == Usage::Unknown => {
                Reason::MacroArgument
            }
            _ if !target.is_active => Reason::InactiveDefinition,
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
