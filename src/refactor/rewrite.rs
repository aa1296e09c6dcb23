//! Rewrites the workspace's code by a pattern, and says what it has left.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use similar::TextDiff;

use super::formatting::keep_formatted;
use super::uses::Role;
use super::{Context, find_uses};
use crate::checkers::doctest_lines;
use crate::diagnostic::{Filter, NOT_CALLABLE_CODE, SourceFile, Span, Text};
use crate::enrich;
use crate::fix::{NewTexts, SkippedFix, Transaction};
use crate::options::Rewrite;
use crate::runs::{self, Outcome};
use crate::syntax::{
    Obstacle, RewriteFailure, RewriteInput, Site, SiteKind, is_variable, lex, pattern_words,
};
use crate::tasks::blocking;
use crate::text::{clip, counted, joined_list, word_ranges};
use crate::workspace::{MissingFiles, WorkspaceState, is_rust, paths, resolve_filter};

/// How many lines of one file an answer lists as left.
const MAX_LISTED: usize = 20;
const NEAREST_LINES: usize = 3;
const LINE_CHARS: usize = 160;

/// The sites that `--only` or `--of` has found, by file.
type Selection = BTreeMap<Text, Vec<Site>>;
/// The lines that were left, by their file and the reason. A whole file has none.
type LeftLines = BTreeMap<(Text, Obstacle), BTreeSet<u32>>;

/// Returns how many matches were replaced, or 0 if that has changed no file.
pub async fn rewrite(
    request: &Rewrite,
    transaction: &mut Transaction,
    context: &Context<'_>,
) -> Result<usize> {
    let call = context.call;
    let Rewrite {
        pattern, template, ..
    } = request;
    let parser = &context.scheduler.parser;
    if request.of.is_some() || !call.view.only.is_empty() {
        // A bad pattern is refused now rather than after a build.
        parser.rewrite(pattern, template, &[]).await?;
    } else {
        ensure!(
            !is_variable(pattern.trim()),
            "`{pattern}` alone matches all code, so it needs `{}` or `{}`",
            call.view.frontend.option_name("only"),
            call.view.frontend.option_name("of")
        );
    }

    let mut state = context.state().await?;
    let filter = resolve_filter(call, &state.workspace, MissingFiles::Refuse).await?;
    let mut selections = Vec::new();
    if !filter.only.is_empty() {
        let outcome = outcome_with_records(&filter, context).await?;
        selections.push(record_sites(&outcome, &filter));
        state = outcome.state.clone();
    }
    if let Some(name) = &request.of {
        selections.push(use_sites(name, &state, context).await?);
    }

    let mut left = LeftLines::new();
    let sources = blocking(|| read_sources(&state, &filter, &selections, &mut left));
    let words = pattern_words(pattern);
    let has_words = |source: &&Arc<SourceFile>| {
        let has_word = |word: &&str| word_ranges(&source.text, word).next().is_some();
        !selections.is_empty() || words.iter().all(has_word)
    };
    let candidates: Vec<_> = sources.iter().filter(has_words).collect();
    let inputs = candidates.iter().map(|source| RewriteInput {
        text: source.text.clone(),
        is_markdown: !is_rust(Path::new(&*source.name)),
        selections: selections
            .iter()
            .map(|it| it[&source.name].clone())
            .collect(),
    });
    let results = parser
        .rewrite(pattern, template, &inputs.collect::<Vec<_>>())
        .await?;

    let mut texts = NewTexts::new();
    let mut replaced = 0;
    for (source, result) in candidates.iter().zip(results) {
        let name = &source.name;
        let rewritten = match result {
            Ok(rewritten) => rewritten,
            Err(RewriteFailure::Unparsable) => {
                left.entry((name.clone(), Obstacle::UnreadableFile))
                    .or_default();
                continue;
            }
            Err(RewriteFailure::DoesNotParse(offset)) => bail!(
                "nothing was changed, since the result would not parse at {}",
                quote_line(source, source.line_at(offset))
            ),
            Err(RewriteFailure::TooLarge) => {
                bail!("nothing was changed, since {name} would grow too large")
            }
        };
        replaced += rewritten.replaced;
        for (obstacle, offset) in rewritten.left {
            let lines = left.entry((name.clone(), obstacle)).or_default();
            lines.insert(source.line_at(offset));
        }
        if rewritten.text != source.text {
            texts.insert(name.clone(), rewritten.text);
        }
    }
    if replaced == 0 {
        bail!(blocking(|| no_match(pattern, &sources, &left)));
    }

    keep_formatted(&mut texts, &state).await;
    transaction.write(&texts, &state, call.view)?;
    if !transaction.is_dry_run() {
        blocking(|| move_lines(&mut left, &sources, &texts));
    }
    transaction.skipped.extend(describe_left(&left));
    Ok(if texts.is_empty() { 0 } else { replaced })
}

/// Finds a check of the present files that has the filter's records. A stored failure saves a run.
async fn outcome_with_records(filter: &Filter, context: &Context<'_>) -> Result<Arc<Outcome>> {
    let Context {
        call, scheduler, ..
    } = context;
    let has_records = |outcome: &Outcome| {
        let mut problems = outcome.findings.problems.iter();
        problems.any(|problem| !filter.matching(problem).is_empty())
    };
    // The ids are final only after enrichment.
    if let Some(stored) = runs::last_failure(scheduler, call.job).await {
        let outcome = enrich::enrich(stored.into(), call.job, &scheduler.parser).await;
        if has_records(&outcome) {
            return Ok(outcome);
        }
    }
    let outcome = scheduler.join(call.job).await?.wait(call).await?;
    ensure!(
        !outcome.is_running(),
        "the check that finds the records is still running, and nothing was changed; call again"
    );
    let outcome = enrich::enrich(outcome, call.job, &scheduler.parser).await;
    ensure!(
        has_records(&outcome),
        "the check has no record for `{}`, so nothing was changed",
        filter.only.join("`, `")
    );
    Ok(outcome)
}

fn record_sites(outcome: &Outcome, filter: &Filter) -> Selection {
    let mut selection = Selection::new();
    let problems = outcome.findings.problems.iter();
    for diagnostic in problems.flat_map(|problem| filter.matching(problem)) {
        let kind = match diagnostic.code() {
            NOT_CALLABLE_CODE => SiteKind::Callee,
            _ => SiteKind::Marked,
        };
        if let Some(span) = &diagnostic.span {
            add_site(&mut selection, span, kind);
        }
    }
    selection
}

async fn use_sites(name: &str, state: &WorkspaceState, context: &Context<'_>) -> Result<Selection> {
    let mut analyzer = context.analyzer(state).await?;
    let uses = find_uses(name, state, &mut analyzer, context).await?;
    let sure = uses.sure.iter().map(|it| (it, SiteKind::Use));
    let unresolved = uses.unresolved.iter();
    let mut selection = Selection::new();
    for (word, kind) in sure.chain(unresolved.map(|it| (&it.word, SiteKind::Unresolved))) {
        if !matches!(word.role, Role::Declaration | Role::DocLink) {
            add_site(&mut selection, &word.span, kind);
        }
    }
    ensure!(
        !selection.is_empty(),
        "`{}` has no uses, so nothing was changed",
        uses.name
    );
    Ok(selection)
}

fn add_site(selection: &mut Selection, span: &Span, kind: SiteKind) {
    if span.exact && !span.foreign {
        let sites = selection.entry(span.file.clone()).or_default();
        sites.push(Site {
            bytes: span.bytes(),
            kind,
        });
    }
}

/// Reads the workspace's Rust files and the documentation that they include, as far as those pass
/// the filter and have a site in each selection.
fn read_sources(
    state: &WorkspaceState,
    filter: &Filter,
    selections: &[Selection],
    left: &mut LeftLines,
) -> Vec<Arc<SourceFile>> {
    let workspace = &state.workspace;
    let is_wanted =
        |name: &Text| filter.passes_file(name) && selections.iter().all(|it| it.contains_key(name));
    let mut files: Vec<&Path> = state.snapshot.sources().filter(|it| is_rust(it)).collect();
    files.retain(|path| workspace.owns(path));
    // A file that is also reached through a link goes by its own name.
    files.sort_by_cached_key(|path| path.is_symlink());
    let mut seen = HashSet::new();
    let mut sources = Vec::new();
    for path in files {
        let name = Text::from(workspace.relative(path));
        let Some(source) = state.source(&name).map(Arc::new) else {
            if filter.passes_file(&name) {
                left.entry((name, Obstacle::UnreadableFile)).or_default();
            }
            continue;
        };
        let mut found = BTreeMap::from([(name, source.clone())]);
        if source.text.contains("include_str!") {
            let lines = doctest_lines(&source, workspace).into_iter();
            found.extend(lines.map(|line| (line.source.name.clone(), line.source)));
        }
        for (name, source) in found {
            let path = workspace.absolute(&name);
            if is_wanted(&name) && workspace.owns(&path) {
                let is_new = seen.insert(paths::real(&path).unwrap_or(path));
                if is_new {
                    sources.push(source);
                }
            }
        }
    }
    sources
}

/// Makes the line numbers those of the new texts.
fn move_lines(left: &mut LeftLines, sources: &[Arc<SourceFile>], texts: &NewTexts) {
    for ((name, _), lines) in left {
        let old = sources.iter().find(|source| source.name == *name);
        let Some((old, new)) = old.zip(texts.get(name)) else {
            continue;
        };
        let diff = TextDiff::from_lines(&old.text, new);
        let moved = |line: &u32| {
            let index = *line as usize - 1;
            let Some(part) = diff.ops().iter().find(|it| it.old_range().contains(&index)) else {
                return *line;
            };
            let new = part.new_range();
            let offset = (index - part.old_range().start).min(new.len().saturating_sub(1));
            (new.start + offset + 1) as u32
        };
        *lines = lines.iter().map(moved).collect();
    }
}

fn describe_left(left: &LeftLines) -> Vec<SkippedFix> {
    let mut skipped = Vec::new();
    for ((file, obstacle), lines) in left {
        let why = match obstacle {
            Obstacle::UnreadableFile => "not searched: too large, too deeply nested, or not UTF-8",
            Obstacle::Unparsed => {
                "it may match, but is in a macro's body, in an attribute or in code that does not parse"
            }
            Obstacle::Unresolved => "it matches, but rust-analyzer cannot tell whose use it is",
            Obstacle::OtherSyntax => "it is a type or a pattern there, and the template is not",
            Obstacle::GenericArguments => "the template would drop its generic arguments",
            Obstacle::Import => "the template would drop the start of the import's path",
            Obstacle::Capture => "a variable that the template binds would capture a name in it",
            Obstacle::SelfPath => "it has `Self` for the pattern's type",
            Obstacle::OtherShape => "the pattern does not match there",
        };
        let listed = joined_list(lines, MAX_LISTED);
        skipped.push(SkippedFix {
            id: file.to_string(),
            reason: match lines.len() {
                0 => why.to_owned(),
                1 => format!("line {listed} is left: {why}"),
                _ => format!("lines {listed} are left: {why}"),
            },
        });
    }
    skipped
}

/// Words the error for a pattern that has replaced nothing.
fn no_match(pattern: &str, sources: &[Arc<SourceFile>], left: &LeftLines) -> String {
    let pattern_text = clip(pattern, LINE_CHARS);
    let mut message = format!("nothing was changed: `{pattern_text}` has no match to rewrite");
    let skipped = describe_left(left);
    for SkippedFix { id, reason } in skipped.iter().take(NEAREST_LINES) {
        message += &format!("\n{id}: {reason}");
    }
    if skipped.len() > NEAREST_LINES {
        let more = counted(skipped.len() - NEAREST_LINES, "more such file");
        message += &format!("\nand {more}");
    }

    let mut nearest = Vec::new();
    for ((name, _), lines) in left {
        if let Some(source) = sources.iter().find(|source| source.name == *name) {
            nearest.extend(lines.iter().map(|line| (&**source, *line)));
        }
    }
    if nearest.is_empty() {
        nearest = nearest_lines(pattern, sources);
    }
    if !nearest.is_empty() {
        message += "\nthe nearest code:";
    }
    for (source, line) in nearest.into_iter().take(NEAREST_LINES) {
        message += &format!("\n{}", quote_line(source, line));
    }
    message
}

/// Ranks the lines of code by the pattern's names that they have or nearly have, and then by the
/// pairs of tokens that they share with it.
fn nearest_lines<'a>(pattern: &str, sources: &'a [Arc<SourceFile>]) -> Vec<(&'a SourceFile, u32)> {
    const MIN_SIMILARITY: f64 = 0.6;
    const NAME_POINTS: f64 = 100.0;
    let words = pattern_words(pattern);
    let wanted: Vec<&str> = lex(pattern).map(|token| token.text).collect();
    let mut ranked = Vec::new();
    for source in sources.iter().filter(|it| is_rust(Path::new(&*it.name))) {
        let tokens: Vec<_> = lex(&source.text).collect();
        let is_same_line = |a: usize, b: usize| !source.text[a..b].contains('\n');
        for line in tokens.chunk_by(|a, b| is_same_line(a.start, b.start)) {
            let mut points = 0;
            for word in &words {
                let is_near = |name: &&str| name.len().abs_diff(word.len()) <= word.len() / 2;
                let names = line.iter().filter(|it| it.is_name()).map(|it| it.text);
                let similarity = |name| strsim::normalized_damerau_levenshtein(name, word);
                let best = names.filter(is_near).map(similarity).fold(0.0, f64::max);
                if best >= MIN_SIMILARITY {
                    points += (best * NAME_POINTS) as usize;
                }
            }
            if points == 0 && !words.is_empty() {
                continue;
            }
            let has_pair =
                |pair: &&[&str]| line.windows(2).any(|it| [it[0].text, it[1].text] == **pair);
            points += wanted.windows(2).filter(has_pair).count();
            points += wanted
                .iter()
                .filter(|text| line.iter().any(|it| it.text == **text))
                .count();
            if points > 0 {
                let is_definition = line.iter().any(|it| matches!(it.text, "fn" | "use"));
                let number = source.line_at(line[0].start);
                ranked.push(((Reverse(points), is_definition), (&**source, number)));
            }
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, line)| line).collect()
}

fn quote_line(source: &SourceFile, line: u32) -> String {
    let code = clip(source.line(line).unwrap_or_default().trim(), LINE_CHARS);
    format!("{}:{line}: {code}", source.name)
}
