//! Finds the macros at a line of a file, and asks rust-analyzer what they expand to.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, bail};
use serde_json::{Value, json};

use super::Context;
use crate::analyzer::{DiskAnalyzer, Document};
use crate::cfgs::SourceCache;
use crate::diagnostic::{SourceFile, Span};
use crate::options::{Call, Frontend};
use crate::syntax::cfg::Predicate;
use crate::syntax::{MacroKind, MacroUse, MacroUses};
use crate::tasks::blocking;
use crate::text::{bom_length, char_offset, clip, split_location, words};
use crate::workspace::{WorkspaceState, is_rust, resolve_file};

const MAX_NEAREST_LINES: usize = 4;
const MAX_REASON_CHARS: usize = 200;
/// How rust-analyzer starts an expansion that went wrong. A blank line ends the list of errors.
const ERRORS_HEADING: &str = "Expansion had errors:";
const BUILT_IN: &str = "it is built into the compiler, and rust-analyzer cannot expand it";

/// The macros at one location. At least one has been expanded.
pub struct Expansions {
    pub listed: Vec<Expansion>,
    /// How many more macros are there.
    pub more: usize,
}

pub struct Expansion {
    /// As in `vec!`, `derive(Debug)` or `#[test]`.
    pub name: String,
    /// The file, line and column of the name.
    pub at: String,
    /// `None` if it could not be expanded, for which `note` has the reason.
    pub code: Option<String>,
    pub note: Option<String>,
}

/// Expands the macros at `FILE:LINE` or `FILE:LINE:COLUMN`.
pub async fn expand(at: &str, context: &Context<'_>) -> Result<Expansions> {
    let pending = "rust-analyzer is still at work";
    context
        .before_deadline(pending, expand_at(at, context))
        .await
}

async fn expand_at(at: &str, context: &Context<'_>) -> Result<Expansions> {
    let (file, line, column) = parse_location(at)?;
    let state = context.state().await?;
    let source = read_source(file, &state, context.call)?;
    let Some(line_bytes) = source.line_bytes(line) else {
        bail!("{} has no line {line}", source.name);
    };
    let line_text = &source.text[line_bytes.clone()];
    let offset = column.map(|it| char_offset(line_text, it.saturating_sub(1) as usize));
    let uses = blocking(|| MacroUses::find(&source.text));
    let groups = candidates(&uses, &line_bytes, offset.map(|it| line_bytes.start + it));
    if groups.is_empty() {
        return Err(no_macro_error(&uses, &source, line));
    }

    let mut analyzer = context.analyzer(&state).await?;
    (context.call.on_progress)("expanding");
    let mut expander = Expander {
        analyzer: &mut analyzer,
        path: state.workspace.absolute(&source.name),
        source: &source,
        uses: &uses,
        sources: SourceCache::new(state.clone()),
        frontend: context.call.view.frontend,
    };
    let max_listed = context.call.view.budget.records.max(1);
    for group in groups {
        let mut listed = Vec::new();
        for found in group.iter().take(max_listed) {
            listed.extend(expander.expand(found).await?);
        }
        if listed.iter().any(|it| it.code.is_some()) {
            let more = group.len().saturating_sub(max_listed);
            return Ok(Expansions { listed, more });
        }
        if !listed.is_empty() {
            return Err(failure_error(&listed));
        }
    }
    Err(no_macro_error(&uses, &source, line))
}

fn parse_location(at: &str) -> Result<(&str, u32, Option<u32>)> {
    if let Some((file, line, column)) = split_location(at) {
        return Ok((file, line, Some(column)));
    }
    let split = at.rsplit_once(':');
    split
        .and_then(|(file, line)| Some((file, line.parse().ok()?, None)))
        .with_context(|| format!("`{at}` is not FILE:LINE, such as src/lib.rs:12"))
}

/// Reads a file that the caller has named, by the rules of `--file`.
fn read_source(file: &str, state: &WorkspaceState, call: &Call) -> Result<SourceFile> {
    let path = resolve_file(Path::new(file), call, &state.workspace)?;
    match state.source(&state.workspace.relative(&path)) {
        Some(source) if is_rust(&path) => Ok(source),
        _ => bail!("`{file}` cannot be read as a Rust file"),
    }
}

/// The groups of macros that a line or an offset in it may mean, the likeliest first: the macro at
/// the offset, those that are named on the line, and then those around it, from the innermost.
fn candidates<'u, 'a>(
    uses: &'u MacroUses<'a>,
    line: &Range<usize>,
    offset: Option<usize>,
) -> Vec<Vec<&'u MacroUse<'a>>> {
    let touching = |it: &&MacroUse| it.extent.start <= line.end && line.start < it.extent.end;
    let touching: Vec<&MacroUse> = uses.all.iter().filter(touching).collect();
    let mut groups = Vec::new();
    if let Some(offset) = offset {
        let at_offset = touching
            .iter()
            .rev()
            .filter(|it| it.bytes.contains(&offset));
        groups.extend(at_offset.map(|it| vec![*it]));
    }
    let (named, mut around): (Vec<&MacroUse>, Vec<_>) = touching
        .iter()
        .partition(|it| line.contains(&it.name.start));
    groups.push(named);
    around.sort_by_key(|it| it.extent.len());
    groups.extend(
        around
            .chunk_by(|a, b| a.extent == b.extent)
            .map(<[_]>::to_vec),
    );
    groups.retain(|group| !group.is_empty());
    groups
}

/// The error for a line without a macro, which names the nearest lines that have one.
fn no_macro_error(uses: &MacroUses, source: &SourceFile, line: u32) -> anyhow::Error {
    let lines_of = |bytes: &Range<usize>| source.line_at(bytes.start)..=source.line_at(bytes.end);
    let mut definitions = uses.definitions.iter();
    let problem = if definitions.any(|it| lines_of(it).contains(&line)) {
        "is in a macro's definition, and only a call can be expanded"
    } else if source
        .line(line)
        .is_some_and(|it| it.trim_start().starts_with("//"))
    {
        "is a comment, and no macro in a comment or a doctest can be expanded"
    } else {
        "has no macro call, derive or attribute macro"
    };
    let sure = uses.all.iter().filter(|it| it.kind != MacroKind::Helper);
    let mut nearest: Vec<_> = sure.map(|it| (source.line_at(it.name.start), it)).collect();
    nearest.retain(|(other, _)| *other != line);
    nearest.dedup_by_key(|(other, _)| *other);
    nearest.sort_by_key(|(other, _)| other.abs_diff(line));
    nearest.truncate(MAX_NEAREST_LINES);
    nearest.sort_by_key(|(other, _)| *other);
    let describe = |(other, it): &(u32, &MacroUse)| format!("{other} (`{}`)", it.title());
    let nearest: Vec<String> = nearest.iter().map(describe).collect();
    let file = &source.name;
    if nearest.is_empty() {
        return anyhow!("{file}:{line} {problem}; no other line of the file has one");
    }
    let nearest = nearest.join(", ");
    anyhow!("{file}:{line} {problem}; the nearest lines with one are {nearest}")
}

/// The error for macros of which none could be expanded. It gives each reason once.
fn failure_error(failed: &[Expansion]) -> anyhow::Error {
    let describe = |same: &[Expansion]| {
        let names: Vec<String> = same.iter().map(|it| format!("`{}`", it.name)).collect();
        let reason = same[0].note.as_deref().unwrap_or_default();
        format!("{} at {}: {reason}", names.join(", "), same[0].at)
    };
    let parts: Vec<String> = failed
        .chunk_by(|a, b| a.note == b.note)
        .map(describe)
        .collect();
    anyhow!("no expansion of {}", parts.join("; nor of "))
}

/// Asks rust-analyzer about the macros of one file.
struct Expander<'a> {
    analyzer: &'a mut DiskAnalyzer,
    path: PathBuf,
    source: &'a SourceFile,
    uses: &'a MacroUses<'a>,
    sources: SourceCache,
    frontend: Frontend,
}

impl Expander<'_> {
    /// Expands one use, or says why that fails. Returns `None` if it turns out to be no macro.
    async fn expand(&mut self, found: &MacroUse<'_>) -> Result<Option<Expansion>> {
        let mut document = self.analyzer.open(&self.path);
        let mut text = self.expansion_text(found, document.as_ref()).await?;
        let mut notes = Vec::new();
        // rust-analyzer expands nothing under a `cfg` that is off, in a `cfg_attr`, or in the item
        // of an attribute macro.
        let exposed = self.uses.text_exposing(found);
        if text.is_none() && exposed != self.source.text {
            document = self.analyzer.alter(&self.path, &exposed);
            text = self.expansion_text(found, document.as_ref()).await?;
            if let Some(condition) = self.condition(found) {
                notes.push(format!(
                    "it is behind `cfg({condition})`, and shown with the macros of the present \
                     features and target; {}",
                    self.remedy(&condition)
                ));
            }
        }
        let code = match text {
            Some(text) => {
                let (errors, code) = split_errors(&text);
                notes.extend(errors.map(describe_failure));
                let code = code.trim_end().to_owned();
                Some(code).filter(|code| errors.is_none() || !code.is_empty())
            }
            None if found.is_nested || found.kind == MacroKind::Helper => return Ok(None),
            None => {
                notes = vec![self.why_not(found, document.as_ref()).await?];
                None
            }
        };
        let span = self.source.span(found.name.bytes());
        Ok(Some(Expansion {
            name: found.title(),
            at: span.as_ref().map(Span::to_string).unwrap_or_default(),
            code,
            note: Some(notes.join("; ")).filter(|note| !note.is_empty()),
        }))
    }

    async fn expansion_text(
        &mut self,
        found: &MacroUse<'_>,
        document: Option<&Document>,
    ) -> Result<Option<String>> {
        let method = "rust-analyzer/expandMacro";
        let answer = self.request(method, found, document).await?;
        // Where it finds no macro, it answers for the one around. An alias has another name too.
        let name = words(answer["name"].as_str().unwrap_or_default()).last();
        let is_named = |it: &MacroUse| Some(it.name.name()) == name;
        if !is_named(found) && self.uses.all.iter().any(is_named) {
            return Ok(None);
        }
        Ok(answer["expansion"].as_str().map(str::to_owned))
    }

    /// Sends a request about the position of a macro's name.
    async fn request(
        &mut self,
        method: &str,
        found: &MacroUse<'_>,
        document: Option<&Document>,
    ) -> Result<Value> {
        let document = document.context("the file has changed meanwhile; call again")?;
        let positions = self.analyzer.positions(document.text.clone());
        let position = positions.position(self.offset_in_document(found));
        let params = json!({"textDocument": {"uri": document.uri}, "position": position});
        let answer = self.analyzer.request(method, &params).await?;
        answer.map_err(|refusal| anyhow!("rust-analyzer failed at `{}`: {refusal}", found.title()))
    }

    fn offset_in_document(&self, found: &MacroUse) -> usize {
        found.name.start - bom_length(&self.source.text)
    }

    /// Finds out why rust-analyzer has no expansion, and says what to do.
    async fn why_not(
        &mut self,
        found: &MacroUse<'_>,
        document: Option<&Document>,
    ) -> Result<String> {
        let definition = self
            .request("textDocument/definition", found, document)
            .await?;
        let uri = definition[0]["uri"].as_str().unwrap_or_default();
        let is_in_core = uri.contains("/library/core/src/");
        if is_in_core {
            return Ok(BUILT_IN.to_owned());
        }
        if let Some(condition) = self.condition(found) {
            let remedy = self.remedy(&condition);
            return Ok(format!(
                "it is behind `cfg({condition})`, and rust-analyzer cannot expand it with the \
                 present features and target; {remedy}"
            ));
        }
        let offset = self.offset_in_document(found);
        let files = self
            .analyzer
            .analyze(std::slice::from_ref(&self.path))
            .await?;
        for diagnostic in files.iter().flat_map(|file| &file.diagnostics) {
            let message = &diagnostic.lsp.message;
            if diagnostic.has_code_in(&["unlinked-file"]) {
                return Ok("no target includes this file as a module".to_owned());
            }
            if diagnostic.has_code_in(&["macro-error", "unresolved-macro-call"])
                && diagnostic.bytes.contains(&offset)
                && words(message).any(|word| word == found.name.name())
            {
                return Ok(describe_failure(message));
            }
        }
        Ok(
            "rust-analyzer finds no macro there; `check` shows whether the code compiles"
                .to_owned(),
        )
    }

    /// The condition under which a use is compiled, or `None` if rust-analyzer always meets it.
    fn condition(&mut self, found: &MacroUse) -> Option<Predicate> {
        let workspace = self.sources.state.workspace.clone();
        let package = workspace.member_containing(&self.path)?;
        let whole = blocking(|| {
            self.sources
                .whole_condition(package, &self.path, found.name.bytes())
        })?;
        let test = Predicate::Name("test".into());
        let others = whole.conjuncts().iter().filter(|it| **it != test);
        Some(Predicate::all(others.cloned())).filter(|it| *it != Predicate::ALWAYS)
    }

    /// Says how to ask under a condition. The MCP tool takes no flags.
    fn remedy(&self, condition: &Predicate) -> String {
        let workspace = &self.sources.state.workspace;
        let prefix = match workspace.member_containing(&self.path) {
            Some(package) if workspace.members.len() > 1 => format!("{}/", package.name),
            _ => String::new(),
        };
        let sets = condition.feature_sets();
        let features = sets.first().into_iter().flatten();
        let features: Vec<String> = features.map(|name| format!("{prefix}{name}")).collect();
        let flags = if features.is_empty() {
            "a `--target` or features that meet it".to_owned()
        } else {
            format!("`--features {}`", features.join(","))
        };
        match self.frontend {
            Frontend::Cli => format!("if that is off, pass {flags}"),
            Frontend::Mcp => format!("if that is off, run `cargo diag expand` with {flags}"),
        }
    }
}

/// Splits rust-analyzer's answer into its errors, if there are any, and the code.
fn split_errors(text: &str) -> (Option<&str>, &str) {
    let Some(rest) = text.strip_prefix(ERRORS_HEADING) else {
        return (None, text);
    };
    let (errors, code) = rest.split_once("\n\n").unwrap_or((rest, ""));
    (Some(errors.trim()), code)
}

/// Words one of rust-analyzer's errors, with what to do.
fn describe_failure(error: &str) -> String {
    if error.contains("not yet built") {
        return "a proc macro that it needs did not build; `check` shows why".to_owned();
    }
    let error = clip(error, MAX_REASON_CHARS).replace('\n', "; ");
    format!("rust-analyzer failed with \"{error}\"; `check` shows what the compiler says")
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "\
#[derive(
    Debug, a::Make,
)]
#[make(option)]
struct S;
macro_rules! twice {
    ($e:expr) => { vec![$e, $e] };
}
fn f() {
    outer!(
        1,
        inner!(2), other!(
            3,
        ),
    );
}
";

    #[test]
    fn a_location_means_the_nearest_macro_first() {
        let source = SourceFile::new("a.rs", TEXT.to_owned());
        let uses = MacroUses::find(TEXT);
        for (line, column, expected) in [
            (1, None, "Debug Make"),
            (2, None, "Debug Make"),
            (2, Some(12), "Make, Debug Make"),
            (5, None, ""),
            (7, None, ""),
            (11, None, "outer"),
            (12, None, "inner other, outer"),
            (12, Some(16), "inner, outer, inner other, outer"),
            (13, None, "other, outer"),
        ] {
            let bytes = source.line_bytes(line).unwrap();
            let offset = column.map(|column: usize| bytes.start + column - 1);
            let mut groups = Vec::new();
            for group in candidates(&uses, &bytes, offset) {
                let names: Vec<_> = group.iter().map(|it| it.name.text).collect();
                groups.push(names.join(" "));
            }
            assert_eq!(groups.join(", "), expected, "{line}:{column:?}");
        }
    }

    #[test]
    fn a_line_without_a_macro_names_the_nearest() {
        let source = SourceFile::new("a.rs", TEXT.to_owned());
        let error = |line| no_macro_error(&MacroUses::find(TEXT), &source, line).to_string();
        insta::assert_snapshot!([error(5), error(7)].join("\n"), @r"
        a.rs:5 has no macro call, derive or attribute macro; the nearest lines with one are 2 (`derive(Debug)`), 10 (`outer!`), 12 (`inner!`)
        a.rs:7 is in a macro's definition, and only a call can be expanded; the nearest lines with one are 2 (`derive(Debug)`), 10 (`outer!`), 12 (`inner!`)
        ");
    }
}
