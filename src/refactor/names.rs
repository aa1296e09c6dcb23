//! Finds the item that a NAME means: a path, the end of one, or `FILE:LINE:COLUMN`.
//!
//! The members' declarations are read from the files that hold the name. Only a path that matches
//! none of them goes to the catalog, which knows re-exports, macros' items and dependencies.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};

use super::Context;
use super::words::{Location, Search, Word};
use crate::api::{Catalog, Export, ItemId};
use crate::checkers::Plan;
use crate::explain::{self, Hit};
use crate::options::Job;
use crate::syntax::library::MacroKind;
use crate::syntax::{ItemKind, Owner};
use crate::tasks::blocking;
use crate::text::{char_offset, clip, is_word_char, split_location, words};
use crate::workspace::{is_rust, paths, resolve_file};

const MAX_NAME_CHARS: usize = 200;
/// A longer error would be clipped.
const MAX_CANDIDATES_BYTES: usize = 850;
const MAX_NEAR_NAMES: usize = 8;
const MAX_NEAR_MEMBERS: usize = 3;
const FORMS: &str = "give a path such as Span::new, or FILE:LINE:COLUMN";

/// Finds a word that names the item, as a file and an offset in it.
pub(super) async fn locate(name: &str, search: &mut Search<'_>) -> Result<(PathBuf, usize)> {
    let name = name.trim();
    if let Some((file, line, column)) = split_location(name) {
        return at_position(Path::new(file), line, column, search);
    }
    let path = ItemPath::parse(name)
        .with_context(|| format!("`{}` is no name; {FORMS}", clip(name, MAX_NAME_CHARS)))?;
    let mut candidates = blocking(|| declared(&path, search));
    if candidates.is_empty() {
        candidates = in_catalog(name, &path, search).await?;
    }
    let candidates = distinct_items(candidates, search).await?;
    if let [only] = &candidates[..] {
        return Ok((only.word.path.clone(), only.word.occurrence.bytes.start));
    }
    let mut message = format!(
        "`{name}` is ambiguous between {} items; give a longer path, or a location:",
        candidates.len()
    );
    for (index, Candidate { path, word }) in candidates.iter().enumerate() {
        let marker = match word.declaration().map(|it| it.kind) {
            Some(ItemKind::Function) => "()",
            Some(ItemKind::Macro) => "!",
            _ => "",
        };
        let entry = format!(" {}{marker} at {},", path.join("::"), search.span(word)?);
        if message.len() + entry.len() > MAX_CANDIDATES_BYTES {
            message += &format!(" and {} more", candidates.len() - index);
            break;
        }
        message += &entry;
    }
    bail!("{}", message.trim_end_matches(','))
}

fn at_position(
    file: &Path,
    line: u32,
    column: u32,
    search: &mut Search,
) -> Result<(PathBuf, usize)> {
    let path = resolve_file(file, search.context.call, &search.sources.state.workspace)?;
    let file = file.display();
    ensure!(is_rust(&path), "`{file}` is no Rust file");
    let source = search.source(&path)?;
    let bytes = source
        .line_bytes(line)
        .with_context(|| format!("`{file}` has no line {line}"))?;
    let column = char_offset(
        &source.text[bytes.clone()],
        column.saturating_sub(1) as usize,
    );
    Ok((path, bytes.start + column))
}

struct ItemPath {
    segments: Vec<String>,
    /// The kind that `name!`, `name()` or `Type.name` asks for.
    kinds: &'static [ItemKind],
}

impl ItemPath {
    fn parse(name: &str) -> Option<ItemPath> {
        let segments = explain::split_path(name);
        let is_path = |c: char| is_word_char(c) || ":.<>()!#-&', ".contains(c);
        let is_identifier = |it: &String| !it.starts_with(|c: char| c.is_ascii_digit());
        if segments.is_empty()
            || name.chars().count() > MAX_NAME_CHARS
            || !name.chars().all(is_path)
            || !segments.iter().all(is_identifier)
        {
            return None;
        }
        let kinds: &[ItemKind] = match name {
            _ if name.ends_with('!') => &[ItemKind::Macro],
            _ if name.ends_with(')') => &[ItemKind::Function, ItemKind::Variant, ItemKind::Struct],
            _ if name.contains('.') => &[ItemKind::Field],
            _ => &[],
        };
        Some(ItemPath { segments, kinds })
    }

    fn last(&self) -> &str {
        self.segments.last().map_or("", String::as_str)
    }

    /// `full` starts with the crate's name.
    fn matches(&self, full: &[String], kind: ItemKind) -> bool {
        let is_path = match &self.segments[..] {
            [first, rest @ ..] if first == "crate" => full.get(1..) == Some(rest),
            segments => full.ends_with(segments),
        };
        is_path && (self.kinds.is_empty() || self.kinds.contains(&kind))
    }
}

struct Candidate {
    path: Vec<String>,
    word: Word,
}

/// Lists the members' declarations that a path matches.
fn declared(path: &ItemPath, search: &mut Search) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for word in search.words(path.last()).iter() {
        let Some(declaration) = word.declaration() else {
            continue;
        };
        // Finding a path takes reading other files, so the owner is compared first.
        if let ([.., given, _], Some(ty)) = (&path.segments[..], declaration.owning_type())
            && given != ty
        {
            continue;
        }
        let full = search.path_of(word);
        if path.matches(&full, declaration.kind) {
            candidates.push(Candidate {
                path: full,
                word: word.clone(),
            });
        }
    }
    if candidates
        .iter()
        .any(|it| search.is_in_target(&it.word.path))
    {
        candidates.retain(|it| search.is_in_target(&it.word.path));
    }
    candidates
}

/// Lists what the catalog has under a path. It is never empty.
async fn in_catalog(
    name: &str,
    path: &ItemPath,
    search: &mut Search<'_>,
) -> Result<Vec<Candidate>> {
    let Context { call, .. } = search.context;
    let workspace = search.sources.state.workspace.clone();
    let job = Job {
        args: Plan::new(call.job, &workspace)?.compile_args(),
        ..call.job.clone()
    };
    let opening = Catalog::open_with_members(&workspace, &job);
    let catalog = search
        .context
        .before_deadline("the dependencies are still being read", opening)
        .await?;
    blocking(|| {
        let hits = match explain::items(&catalog, name) {
            Ok(hits) => hits,
            Err(miss) => {
                let message = not_found(name, path, miss.near, &catalog, search);
                match explain::describe_gaps(&catalog, &miss.gaps) {
                    Some(gaps) => bail!("{message}. {gaps}"),
                    None => bail!(message),
                }
            }
        };
        let mut exports = Vec::new();
        for hit in hits {
            if let Hit::Item(export) = hit {
                exports.push(export);
            }
        }
        let kind = |export: &Export| catalog.item(export.def).kind;
        if !path.kinds.is_empty() {
            exports.retain(|it| path.kinds.contains(&kind(it)));
        } else if exports.iter().any(|it| kind(it) != ItemKind::Macro) {
            // `Clone` is the trait, and `Clone!` its derive.
            exports.retain(|it| kind(it) != ItemKind::Macro);
        }
        let candidates = exports
            .iter()
            .filter_map(|it| from_export(it, &catalog, search));
        let candidates: Vec<Candidate> = candidates.collect();
        ensure!(
            !candidates.is_empty(),
            "`{name}` has no declaration in source; give FILE:LINE:COLUMN of one of its uses"
        );
        Ok(candidates)
    })
}

fn from_export(export: &Export, catalog: &Catalog, search: &mut Search) -> Option<Candidate> {
    if export.def.is_root() {
        return None;
    }
    let item = catalog.item(export.def);
    let file = file_in_analyzer(export.def, catalog);
    let source = search.sources.text(&file)?;
    let line = source.line_bytes(item.line)?;
    let mut name = item.name.trim_start_matches("r#");
    if item.macro_kind == MacroKind::Derive
        && let Some((_, function)) = source.text[line.clone()].split_once("fn ")
    {
        name = words(function).next()?;
    }
    // The name of a macro's item may come after the line.
    let mut words = search.words_in(&file, name).into_iter();
    let word = words.find(|it| it.is_code() && it.occurrence.bytes.start >= line.start)?;
    let mut path: Vec<String> = export.path.split("::").map(str::to_owned).collect();
    // A type only inherits what its trait declares.
    if let Some(Owner::Trait(name)) = word.declaration().map(|it| &it.owner)
        && !path.contains(name)
    {
        path = vec![name.clone(), word.text().to_owned()];
    }
    if !search.is_own(&file) || word.declaration().is_none() {
        search.known_paths.insert(word.key(), path.clone());
    }
    Some(Candidate { path, word })
}

/// The file in which rust-analyzer has an item. For std, it prefers `RUST_SRC_PATH`.
fn file_in_analyzer(def: ItemId, catalog: &Catalog) -> PathBuf {
    if catalog.packages[def.package].is_std()
        && let Some(dir) = env::var_os("RUST_SRC_PATH")
        && let Some((_, file)) = catalog.span(def).file.rsplit_once("/library/")
        && Path::new(&dir).is_dir()
    {
        return paths::normalize(&Path::new(&dir).join(file));
    }
    catalog.file_on_disk(def)
}

fn not_found(
    name: &str,
    path: &ItemPath,
    mut near: Vec<String>,
    catalog: &Catalog,
    search: &mut Search,
) -> String {
    // Items of that name under another path.
    for word in search.words(path.last()).iter() {
        if word.declaration().is_some() && near.len() < MAX_NEAR_NAMES {
            near.push(search.path_of(word).join("::"));
        }
    }
    if near.is_empty()
        && let [owner @ .., last] = &path.segments[..]
        && let Ok(hits) = explain::items(catalog, &owner.join("::"))
    {
        for member in hits[0].members(catalog, &[]) {
            near.push(format!(
                "{}::{}",
                hits[0].path(),
                catalog.item(member.def).name
            ));
        }
        let wanted = format!("{}::{last}", hits[0].path());
        near.sort_by_cached_key(|it| strsim::damerau_levenshtein(it, &wanted));
        near.truncate(MAX_NEAR_MEMBERS);
    }
    let near = explain::distinct_by(near, Clone::clone);
    if near.is_empty() {
        format!("`{name}` was not found; {FORMS}")
    } else {
        format!("`{name}` was not found; near ones: {}", near.join(", "))
    }
}

/// Keeps one candidate for each item. The twins of a definition are one item, and so are a trait's
/// member and its implementations.
async fn distinct_items(
    mut candidates: Vec<Candidate>,
    search: &mut Search<'_>,
) -> Result<Vec<Candidate>> {
    if candidates.len() < 2 {
        return Ok(candidates);
    }
    let words: Vec<&Word> = candidates.iter().map(|it| &it.word).collect();
    let answers = search.declarations_of(&words).await?;
    let mut answered: Vec<(Candidate, Vec<Location>)> = candidates.drain(..).zip(answers).collect();
    answered.sort_by_key(|(it, answer)| (it.word.implements_trait(), answer.is_empty()));
    let mut distinct: Vec<(Candidate, Vec<Location>)> = Vec::new();
    for (candidate, answer) in answered {
        let is_same = |(kept, kept_answer): &(Candidate, Vec<Location>)| {
            if answer.is_empty() || kept_answer.is_empty() {
                return is_twin_or_impl(&candidate, kept);
            }
            // The implementations of a dependency's trait are each an item of their own.
            answer == *kept_answer && !kept.word.implements_trait()
        };
        if !distinct.iter().any(is_same) {
            distinct.push((candidate, answer));
        }
    }
    Ok(distinct
        .into_iter()
        .map(|(candidate, _)| candidate)
        .collect())
}

fn is_twin_or_impl(candidate: &Candidate, of: &Candidate) -> bool {
    let (Some(this), Some(other)) = (candidate.word.declaration(), of.word.declaration()) else {
        return false;
    };
    match (&this.owner, &other.owner) {
        (Owner::TraitImpl { of_trait, .. }, Owner::Trait(name)) => of_trait == name,
        _ => candidate.path == of.path && this.is_like(other),
    }
}
