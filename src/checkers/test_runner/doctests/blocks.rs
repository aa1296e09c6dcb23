//! Finds a doctest's code block, in a doc comment or in a Markdown file that an attribute includes.

use std::path::Path;
use std::sync::Arc;

use crate::diagnostic::SourceFile;
use crate::syntax::{code_blocks, included_files};
use crate::text::{last_segment, without_bom, words};
use crate::workspace::{Workspace, is_rust, read_text};

/// A line of documentation, where it is written.
#[derive(Clone)]
pub struct DocLine {
    pub source: Arc<SourceFile>,
    pub number: u32,
    /// Without `///` and the like.
    pub text: String,
}

impl DocLine {
    /// The line as the compiler sees it: without indentation, or the `#` that hides it from readers.
    pub fn code(&self) -> &str {
        let text = self.text.trim();
        text.strip_prefix("# ").map_or(text, str::trim_start)
    }
}

/// All documentation of one item.
#[derive(Default)]
struct Docs {
    start: u32,
    is_inner: bool,
    lines: Vec<DocLine>,
    /// The line of code that follows.
    item: String,
}

/// Finds the lines of a doctest such as `src/lib.rs - Parser::new (line 12)`, from its fence on.
/// `quoted` is a line that it is known to have.
///
/// Before edition 2024, that line counts from the start of the item's documentation as if all of
/// it stood in the Rust file, so it may fit more than one block.
pub fn find(name: &str, quoted: Option<&str>, workspace: &Workspace) -> Option<Vec<DocLine>> {
    let (file, item, line) = split_name(name)?;
    let path = workspace.absolute(file);
    let source = read(&path, workspace)?;
    let all_docs = if is_rust(&path) {
        docs_in(&source, &path, workspace)
    } else {
        vec![Docs {
            start: 1,
            lines: lines_of(&source),
            ..Docs::default()
        }]
    };
    let item = item.split('<').next().unwrap_or(item);
    let item = last_segment(item);
    let mut candidates = Vec::new();
    for docs in &all_docs {
        let fits_item = if item.is_empty() {
            docs.is_inner
        } else {
            words(&docs.item).any(|word| word == item)
        };
        for (index, block) in blocks(&docs.lines) {
            let mut distance = line.abs_diff(docs.start + index as u32);
            if block[0].source.name == source.name {
                distance = distance.min(line.abs_diff(block[0].number));
            }
            let has_quote =
                quoted.is_some_and(|quoted| block.iter().any(|line| line.code() == quoted));
            if distance == 0 || has_quote {
                candidates.push(((distance != 0, !has_quote, !fits_item, distance), block));
            }
        }
    }
    candidates
        .into_iter()
        .min_by_key(|(rank, _)| *rank)
        .map(|(_, block)| block.to_vec())
}

/// The lines of all code blocks in the documentation of a Rust file, and of the files that it
/// includes.
pub fn code_lines(source: &Arc<SourceFile>, workspace: &Workspace) -> Vec<DocLine> {
    let mut lines = Vec::new();
    for docs in docs_in(source, &workspace.absolute(&source.name), workspace) {
        lines.extend(
            blocks(&docs.lines)
                .into_iter()
                .flat_map(|(_, block)| block)
                .cloned(),
        );
    }
    lines
}

/// Splits a doctest's name into the file, the item and the line.
pub fn split_name(name: &str) -> Option<(&str, &str, u32)> {
    let (file, rest) = name.split_once(" - ")?;
    let (item, line) = rest.rsplit_once("(line ")?;
    Some((file, item.trim(), line.split(')').next()?.parse().ok()?))
}

pub fn read(path: &Path, workspace: &Workspace) -> Option<Arc<SourceFile>> {
    Some(Arc::new(SourceFile::new(
        workspace.relative(path),
        read_text(path)?,
    )))
}

fn lines_of(source: &Arc<SourceFile>) -> Vec<DocLine> {
    let lines = (1..).zip(without_bom(&source.text).lines());
    lines
        .map(|(number, text)| DocLine {
            source: source.clone(),
            number,
            text: text.to_owned(),
        })
        .collect()
}

fn docs_in(source: &Arc<SourceFile>, path: &Path, workspace: &Workspace) -> Vec<Docs> {
    let mut all: Vec<Docs> = Vec::new();
    let mut is_open = false;
    let mut is_in_comment = false;
    for line in lines_of(source) {
        let text = line.text.trim_start();
        let with_text = |text: &str| {
            vec![DocLine {
                text: text.to_owned(),
                ..line.clone()
            }]
        };
        let doc = ["///", "//!", "/**", "/*!"]
            .iter()
            .find_map(|start| text.strip_prefix(start));
        let lines = match doc {
            _ if is_in_comment => {
                let inside = line.text.split("*/").next().unwrap_or_default();
                with_text(inside.trim_start().strip_prefix('*').unwrap_or(inside))
            }
            Some(doc) if !text.starts_with("////") => with_text(doc),
            _ if text.contains("doc = ") && text.contains("include_str!") => {
                included(text, path, workspace)
            }
            _ => {
                let is_code = !text.is_empty() && !text.starts_with('#') && !text.starts_with("//");
                if is_open
                    && is_code
                    && let Some(docs) = all.last_mut()
                {
                    text.clone_into(&mut docs.item);
                    is_open = false;
                }
                continue;
            }
        };
        let is_inner = ["//!", "/*!", "#!"]
            .iter()
            .any(|start| text.starts_with(start));
        if !is_open || (!is_in_comment && all.last().is_some_and(|docs| docs.is_inner != is_inner))
        {
            all.push(Docs {
                start: line.number,
                is_inner,
                ..Docs::default()
            });
        }
        is_open = true;
        is_in_comment = (is_in_comment || text.starts_with("/*")) && !text.contains("*/");
        if let Some(docs) = all.last_mut() {
            docs.lines.extend(lines);
        }
    }
    all
}

fn included(attribute: &str, path: &Path, workspace: &Workspace) -> Vec<DocLine> {
    let paths = included_files(attribute, path, workspace);
    let files = paths.iter().filter_map(|path| read(path, workspace));
    files.flat_map(|file| lines_of(&file)).collect()
}

/// Each code block with the index of its first line, which is its fence unless it is only indented.
fn blocks(lines: &[DocLine]) -> Vec<(usize, &[DocLine])> {
    let texts: Vec<&str> = lines.iter().map(|line| &*line.text).collect();
    let blocks = code_blocks(&texts).into_iter();
    blocks
        .map(|block| (block.lines.start, &lines[block.lines.start..block.code.end]))
        .collect()
}
