//! Renames an item throughout the workspace, or refuses.
//!
//! 1. `draft.rs` finds each word with the old name or the new one, and `find_uses` says which are
//!    the item's for sure.
//! 2. `proof.rs` has rust-analyzer confirm that no word would change its meaning.
//! 3. `compiler.rs` settles the remaining words, and confirms that the code compiles.
//!
//! What is still open then keeps its name, and is reported.

mod compiler;
mod draft;
mod proof;

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use compiler::Compiler;
use draft::{Draft, Status, Word, parse_name};
use proof::Prover;

use super::Context;
use super::target::may_be_off;
use super::uses::{Caveat, Role, Uses, find_uses, find_uses_at};
use super::words::Search;
use crate::analyzer::DiskAnalyzer;
use crate::cfgs::{SourceCache, condition_at};
use crate::diagnostic::{Hint, RenamedItem, Span, Text};
use crate::fix::{SkippedFix, Transaction};
use crate::syntax::{
    Item, ItemKind, Medium, Owner, Usage, declares_module_file, items, occurrences, tokenize,
};
use crate::tasks::blocking;
use crate::text::joined_list;
use crate::workspace::{WorkspaceState, manifest_dir};

/// How many of one file's remaining words are listed for one reason.
const MAX_LISTED_WORDS: usize = 10;
const STILL_PROVING: &str = "rust-analyzer is still at work";

/// Renames the item that `name` names, and returns how many locations have changed.
pub async fn rename(
    name: &str,
    new_name: &str,
    transaction: &mut Transaction,
    context: &Context<'_>,
) -> Result<usize> {
    let new_name = parse_name(new_name)?;
    let state = context.state().await?;
    let mut analyzer = context.analyzer(&state).await?;
    let uses = find_uses(name, &state, &mut analyzer, context).await?;
    let rename = Rename {
        uses: &uses,
        new_name,
        state: &state,
        has_begun: false,
    };
    let renamed = rename.run(&mut analyzer, transaction, context).await;
    renamed.map_err(|error| anyhow!("`{}` is not renamed to `{new_name}`: {error:#}", uses.name))
}

/// Carries a rename through that the user has made in the item's definition. As the files are, the
/// item has no uses, so rust-analyzer is shown the old name there.
pub async fn finish_rename(
    item: &RenamedItem,
    state: &WorkspaceState,
    analyzer: &mut DiskAnalyzer,
    transaction: &mut Transaction,
    context: &Context<'_>,
) -> Result<()> {
    let name = &item.name;
    let source = state
        .source(&name.file)
        .filter(|it| name.matches_text(&it.text));
    let mut text = source.context("the files keep changing")?.text;
    let new_name = parse_name(name.covered_text())?;
    // An `r#` stays, since it does no harm before any name.
    let end = name.bytes().end;
    let start = end - new_name.len();
    text.replace_range(start..end, &item.old_name);
    let path = state.workspace.absolute(&name.file);
    analyzer.alter(&path, &text);
    let uses = find_uses_at(&path, start, state, analyzer, context).await?;
    let rename = Rename {
        uses: &uses,
        new_name,
        state,
        has_begun: true,
    };
    rename.run(analyzer, transaction, context).await?;
    Ok(())
}

struct Rename<'a> {
    uses: &'a Uses,
    new_name: &'a str,
    /// The files as they are on disk.
    state: &'a WorkspaceState,
    /// Whether the user has renamed the definition, and perhaps more.
    has_begun: bool,
}

impl Rename<'_> {
    async fn run(
        &self,
        analyzer: &mut DiskAnalyzer,
        transaction: &mut Transaction,
        context: &Context<'_>,
    ) -> Result<usize> {
        let mut draft = self.draft(&mut Search::new(self.state, analyzer, context))?;
        let hint = blocking(|| examine_definition(&draft, &self.uses.definition))?;
        if !self.has_begun {
            refuse_taken_name(&draft)?;
        }
        refuse_moving_files(&draft)?;

        (context.call.on_progress)("proving the rename");
        let mut prover = Prover::new(analyzer, self.state);
        let proof = async {
            prover.prove_active_code(&draft, self.has_begun).await?;
            prover.infer_gated_words(&mut draft).await
        };
        context.before_deadline(STILL_PROVING, proof).await?;

        let mut compiler = Compiler::new(&draft, self.state, transaction, context)?;
        let gated = prover.gated_words();
        compiler
            .settle_code(&mut draft, &gated, self.has_begun)
            .await?;
        let proof = prover.prove_gated_code(&draft);
        context.before_deadline(STILL_PROVING, proof).await?;
        let doctest_gap = compiler.settle_doctests(&mut draft).await?;
        let declaration = self.uses.declaration.as_ref();
        let is_member =
            declaration.is_some_and(|it| it.owner != Owner::None && it.kind != ItemKind::Variant);
        if !self.has_begun && !is_member {
            refuse_unproven_capture(&draft)?;
        }
        if let Some(word) = blocking(|| draft.bound_by_named_argument()) {
            bail!(
                "at {}, `{}` would mean a named argument",
                draft.span(word),
                draft.new
            );
        }
        if is_member {
            refuse_doubt_in_macros(&draft, self.has_begun)?;
        }
        if let Some(declaration) = declaration {
            draft.follow_links(declaration);
        }
        let skipped_steps = compiler.finish(&draft).await?;

        let left = draft.words.iter().filter_map(|word| {
            let reason = match (word.status, word.medium()) {
                (Status::Rejected, _) => "the compiler does not take it for the item",
                (Status::Open, Medium::DocLink) => "it may be a link to the item",
                (Status::Open, Medium::Doctest) => doctest_gap.unwrap_or("no doctest fails for it"),
                (Status::Open, Medium::MacroBody) => {
                    "no call of the macro fails for it; if it meant the item, it now means another"
                }
                (Status::Open, _) => "no build that can be made here fails for it",
                _ => return None,
            };
            Some((draft.span(word), reason))
        });
        transaction.skipped.extend(list_left(&draft.old, left));
        transaction.skipped.extend(skipped_steps);
        for caveat in &self.uses.caveats {
            if let Caveat::Unread(files) = caveat {
                transaction
                    .skipped
                    .extend(files.iter().map(|file| SkippedFix {
                        id: file.clone(),
                        reason: "it cannot be read".to_owned(),
                    }));
            }
        }
        transaction.hints.extend(hint);
        Ok(draft.select(Word::is_renamed).len())
    }

    /// Finds the words of both names, and marks those that are or may be the item's.
    fn draft(&self, search: &mut Search) -> Result<Draft> {
        let uses = self.uses;
        let definition = &uses.definition;
        ensure!(
            !definition.foreign,
            "it is defined in a dependency or in generated code"
        );
        ensure!(
            !uses.implements_foreign_trait,
            "a dependency's trait decides its name"
        );
        let is_inactive = uses
            .caveats
            .iter()
            .any(|it| matches!(it, Caveat::Inactive(_)));
        ensure!(
            !is_inactive || search.is_in_target(&self.state.workspace.absolute(&definition.file)),
            "no target includes {}, so its uses cannot be told",
            definition.file
        );
        let old = definition.covered_text();
        ensure!(old != self.new_name, "it has that name already");
        let mut draft = Draft::new(old, self.new_name, search);
        draft.is_field = uses
            .declaration
            .as_ref()
            .is_some_and(|it| it.kind == ItemKind::Field);
        let open = uses.unresolved.iter().map(|it| (&it.word, Status::Open));
        for (found, status) in open.chain(uses.sure.iter().map(|it| (it, Status::Sure))) {
            if found.role != Role::Aliased
                && let Some(index) = draft.find(&found.span.file, found.span.bytes().start)
            {
                draft.words[index].status = status;
                draft.words[index].is_shorthand = found.role == Role::Shorthand;
            }
        }
        let index = draft.find(&definition.file, definition.bytes().start);
        let word = &mut draft.words[index.context("its name is not written in its definition")?];
        word.status = Status::Sure;
        // A variable that a pattern binds, as in `let Item { name } = item`.
        word.is_shorthand = word.occurrence.usage == Usage::Braced
            && uses.declaration.is_none()
            && word.occurrence.function.is_some()
            && old.starts_with(char::is_lowercase);
        Ok(draft)
    }
}

/// Refuses an item whose name the linker goes by. Returns a hint if saved data may hold the name.
fn examine_definition(draft: &Draft, definition: &Span) -> Result<Option<Hint>> {
    let tokens = tokenize(&draft.sources[&definition.file].text);
    let items = items(&tokens);
    let is_defined = |item: &&Item| {
        item.name
            .is_some_and(|it| it.end() == definition.bytes().end)
    };
    let Some(item) = items.iter().find(is_defined) else {
        return Ok(None);
    };
    let has = |item: &Item, word: &str| item.attributes.iter().any(|it| it.text == word);
    let parent = |item: &Item| item.nesting.parent.map(|index| items[index]);
    let is_imported = parent(item).is_some_and(|it| it.kind == ItemKind::ExternBlock);
    ensure!(
        !has(item, "no_mangle") && (!is_imported || has(item, "link_name")),
        "the linker goes by its name; give it an `export_name` or a `link_name` first"
    );
    let mut owners = std::iter::successors(parent(item), parent);
    let is_serialized = matches!(item.kind, ItemKind::Field | ItemKind::Variant)
        && !has(item, "rename")
        && owners.any(|it| has(&it, "Serialize") || has(&it, "Deserialize"));
    if !is_serialized {
        return Ok(None);
    }
    Ok(Some(Hint::SerializedNameChanged {
        old_name: draft.old.clone(),
    }))
}

/// Refuses a name that is declared beside the item. The compiler finds any other clash.
fn refuse_taken_name(draft: &Draft) -> Result<()> {
    let in_code = draft.words.iter().filter(|it| it.medium() == Medium::Code);
    let declared = in_code.filter_map(|word| Some((word, word.declaration()?)));
    let (renamed, others): (Vec<_>, Vec<_>) = declared.partition(|it| it.0.is_renamed());
    for (other, rival) in others.iter().filter(|it| it.0.status == Status::NewName) {
        for (word, own) in &renamed {
            if word.file == other.file && own.scope == rival.scope && own.is_like(rival) {
                bail!("that name is taken at {}", draft.span(other));
            }
        }
    }
    Ok(())
}

/// Refuses a module whose name is a part of a file's path. The journal can only undo new texts.
fn refuse_moving_files(draft: &Draft) -> Result<()> {
    for word in draft.words.iter().filter(|it| {
        it.is_renamed()
            && it
                .declaration()
                .is_some_and(|it| it.kind == ItemKind::Module)
    }) {
        let tokens = tokenize(&draft.sources[&word.file].text);
        for module in items(&tokens)
            .iter()
            .filter(|it| it.kind == ItemKind::Module)
        {
            if module
                .name
                .is_some_and(|name| name.end() == word.bytes().end)
                && module.body.is_none_or(declares_module_file)
                && !module.attributes.iter().any(|it| it.text == "path")
            {
                bail!(
                    "its files would have to move, which could not be undone after a crash; move \
                     them, point a `#[path]` at {} to them, rename, and remove that attribute",
                    draft.span(word)
                );
            }
        }
    }
    Ok(())
}

/// Refuses a rename that brings both names together where rust-analyzer cannot tell them apart.
fn refuse_unproven_capture(draft: &Draft) -> Result<()> {
    let is_exposed = |word: &&Word| {
        let usage = &word.occurrence.usage;
        word.occurrence.enclosure.is_some()
            && (word.occurrence.is_import
                || !matches!(
                    usage,
                    Usage::Qualified(_) | Usage::MethodCall | Usage::FieldAccess
                ))
    };
    let exposed = draft.words.iter().filter(is_exposed);
    let (renamed, others): (Vec<&Word>, Vec<&Word>) = exposed.partition(|it| it.is_renamed());
    for other in others.iter().filter(|it| it.status == Status::NewName) {
        for word in &renamed {
            if word.file == other.file && word.occurrence.enclosure == other.occurrence.enclosure {
                bail!(
                    "the `{}` at {} may capture a use",
                    draft.new,
                    draft.span(other)
                );
            }
        }
    }
    Ok(())
}

/// Refuses to rename a member if a macro's body may come to use another one without an error. The
/// receiver's type is not known there.
fn refuse_doubt_in_macros(draft: &Draft, has_begun: bool) -> Result<()> {
    let usage = if draft.is_field {
        Usage::FieldAccess
    } else {
        Usage::MethodCall
    };
    let is_of_trait = |word: &Word| {
        word.declaration()
            .is_some_and(|it| matches!(it.owner, Owner::Trait(_)))
    };
    let mut namesakes = draft
        .words
        .iter()
        .filter(|it| it.status == Status::Namesake);
    let has_fallback = namesakes.any(is_of_trait);
    for word in &draft.words {
        if word.medium() != Medium::MacroBody || word.occurrence.usage != usage {
            continue;
        }
        let Draft { old, new, .. } = draft;
        let at = draft.span(word);
        match word.status {
            Status::NewName if !has_begun => {
                bail!("the `{new}` in the macro at {at} may come to mean the item")
            }
            Status::Open if has_fallback => {
                bail!(
                    "the `{old}` in the macro at {at} may be the item's, and would then mean a trait's"
                )
            }
            _ => {}
        }
    }
    Ok(())
}

/// Lists the words of the old name that a fix without rust-analyzer cannot have reached: those
/// behind a `cfg`, and in documentation.
pub fn left_by_compiler(old_name: &str, state: &WorkspaceState) -> Vec<SkippedFix> {
    let workspace = &state.workspace;
    let mut cache = SourceCache::new(state.clone());
    let mut left = Vec::new();
    for source in state
        .rust_sources()
        .iter()
        .filter(|it| it.text.contains(old_name))
    {
        let path = workspace.absolute(&source.name);
        let Some(member) = workspace.member_containing(&path) else {
            continue;
        };
        let gates = cache.gates(&path, manifest_dir(member));
        let tree = cache.module_tree(member);
        for word in occurrences(&source.text, old_name) {
            let condition = condition_at(&gates, word.bytes.clone());
            let inclusions = tree.get(&path).into_iter().flat_map(|it| &it.inclusions);
            let mut conditions = inclusions.map(|it| it.narrowed(&condition).condition);
            let reason = if matches!(word.medium, Medium::Doctest | Medium::DocLink) {
                "without rust-analyzer, documentation is not renamed"
            } else if conditions.any(|it| !may_be_off(&it)) {
                continue;
            } else {
                "without rust-analyzer, only code that is compiled is renamed"
            };
            left.extend(source.span(word.bytes).map(|span| (span, reason)));
        }
    }
    list_left(old_name, left.into_iter())
}

/// Makes one entry for each file and each reason for which words keep the old name.
fn list_left(old_name: &str, words: impl Iterator<Item = (Span, &'static str)>) -> Vec<SkippedFix> {
    let mut groups: BTreeMap<(Text, &str), Vec<String>> = BTreeMap::new();
    for (span, reason) in words {
        let group = groups.entry((span.file.clone(), reason)).or_default();
        group.push(span.location().within_file());
    }
    let mut left = Vec::new();
    for ((file, reason), locations) in groups {
        let listed = joined_list(&locations, MAX_LISTED_WORDS);
        left.push(SkippedFix {
            id: file.to_string(),
            reason: format!("`{old_name}` is left at {listed}: {reason}"),
        });
    }
    left
}
