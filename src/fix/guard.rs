//! What no check can see a fix destroy: a comment, or something that code behind a `cfg` still uses.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::candidate::Candidate;
use super::imports::{Traits, Usage};
use crate::diagnostic::{Edit, FMT_CODE, SourceFile, Text};
use crate::options::Job;
use crate::runs::Outcome;
use crate::syntax::library::imports_in;
use crate::syntax::{Gate, Parser, comments, gates, scan};
use crate::tasks::blocking;
use crate::text::{clip, is_word_char};
use crate::workspace::is_rust;

const KEYWORDS: &str = "as break const continue crate dyn else false fn for if impl in let loop match move mut pub ref \
    return self Self static super true unsafe use where while";

struct File {
    source: SourceFile,
    comments: Vec<Range<usize>>,
    gates: Vec<Gate>,
}

/// Gated code, and where it starts.
struct Gated {
    text: String,
    place: String,
}

pub struct Guard<'a> {
    outcome: &'a Outcome,
    parser: &'a Parser,
    traits: Traits<'a>,
    files: HashMap<Text, Option<Arc<File>>>,
}

impl<'a> Guard<'a> {
    pub fn new(outcome: &'a Outcome, job: &'a Job, parser: &'a Parser) -> Guard<'a> {
        Guard { outcome, parser, traits: Traits::new(&outcome.state, job), files: HashMap::new() }
    }

    /// Why the candidate must not be applied, if so.
    pub async fn objection(&mut self, candidate: &Candidate) -> Option<String> {
        // Rustfmt sees the code behind every `cfg`, and keeps comments.
        if candidate.target.code() == FMT_CODE {
            return None;
        }
        for edit in candidate.edits.iter().filter(|edit| edit.span.file.ends_with(".rs")) {
            let file = self.file(&edit.span.file)?;
            if let Some(comment) = lost_comment(edit, candidate, &file) {
                return Some(format!("it would delete the comment `{}`", clip(comment, 60)));
            }
        }
        let user = match candidate.target.code() {
            _ if !candidate.target.is_lint() => None,
            "unused_imports" => self.user_of_import(candidate).await,
            _ => self.user_of_name(candidate).await,
        };
        user.map(|place| format!("the code behind the `cfg` at {place} may need what it removes"))
    }

    fn file(&mut self, name: &Text) -> Option<Arc<File>> {
        // The check after a fix covers these.
        let ran = self.outcome.findings.steps.iter().flat_map(|step| step.ran.split(' '));
        let has_tests = ran.into_iter().any(|flag| matches!(flag, "--tests" | "--all-targets"));
        let read = || {
            let source = self.outcome.state.source(name)?;
            let (comments, mut gates) = blocking(|| (comments(&source.text), gates(&source.text)));
            gates.retain(|gate| !has_tests || gate.condition != "cfg(test)");
            Some(Arc::new(File { source, comments, gates }))
        };
        self.files.entry(name.clone()).or_insert_with(read).clone()
    }

    async fn user_of_name(&mut self, candidate: &Candidate) -> Option<String> {
        let span = candidate.target.span.as_ref()?;
        let file = self.file(&span.file).filter(|file| !file.gates.is_empty())?;
        let mut names = removed_names(&candidate.edits);
        if candidate.target.code() == "unused_mut" {
            names.extend(span.marked().split(' ').next_back());
        }
        let outline = self.parser.outline(&file.source.text, &[]).await;
        let function = outline.as_ref().and_then(|outline| outline.function_around(span.bytes().start));
        let scope = function.map_or(0..usize::MAX, |function| function.header_end..function.range.end);
        let within = file
            .gates
            .iter()
            .filter(|gate| scope.contains(&gate.bytes.start) && !gate.bytes.contains(&span.bytes().start));
        let mut gated = within.map(|gate| file.gated(gate.bytes.clone()));
        gated.find(|gated| names.iter().any(|name| has_word(&gated.text, name))).map(|gated| gated.place)
    }

    async fn user_of_import(&mut self, candidate: &Candidate) -> Option<String> {
        let span = candidate.target.span.as_ref()?;
        let file = self.file(&span.file)?;
        let elsewhere = file.gates.iter().filter(|gate| !gate.bytes.contains(&span.bytes().start));
        let mut all: Vec<Gated> = elsewhere.map(|gate| file.gated(gate.bytes.clone())).collect();
        all.extend(self.gated_below(&file, &all));
        if all.is_empty() {
            return None;
        }
        let old: String = candidate.edits.iter().flat_map(|edit| [&*edit.old, " "]).collect();
        let new: String = candidate.edits.iter().flat_map(|edit| [&*edit.new, " "]).collect();
        for import in imports_in(&file.source.text) {
            // A glob goes by the last name of its path.
            let written = if import.name == "*" { import.path.last() } else { Some(&import.name) };
            let is_named = written.is_some_and(|name| has_word(&old, name) && !has_word(&new, name));
            let is_self =
                has_word(&old, "self") && span.line.as_deref().is_some_and(|line| has_word(line, &import.name));
            if !is_named && !is_self {
                continue;
            }
            let usage = self.traits.usage_of(&import).await;
            let has_own = |gated: &Gated| imports_in(&gated.text).contains(&import);
            let uses = |gated: &&Gated| match &usage {
                Usage::Words(words) => words.iter().any(|word| has_word(&gated.text, word)),
                Usage::Unknown => true,
            };
            if let Some(user) = all.iter().filter(uses).find(|gated| !has_own(gated)) {
                return Some(user.place.clone());
            }
        }
        None
    }

    /// In the files of child modules, which can reach a parent's imports. `own` is the parent's gated code.
    fn gated_below(&mut self, parent: &File, own: &[Gated]) -> Vec<Gated> {
        let state = &self.outcome.state;
        let path = state.workspace.absolute(&parent.source.name);
        let is_folders = ["lib.rs", "main.rs", "mod.rs"].iter().any(|name| path.ends_with(name));
        let folder = if is_folders { path.with_file_name("") } else { path.with_extension("") };
        let mut found = Vec::new();
        for child in state.snapshot.files_under(&folder).filter(|child| **child != *path && is_rust(child)) {
            let Some(file) = self.file(&state.workspace.relative(child).into()) else { continue };
            let text = &file.source.text;
            let module = child.strip_prefix(&folder).ok().and_then(|within| {
                within.with_extension("").iter().next().map(|name| name.to_string_lossy().into_owned())
            });
            let is_gated =
                module.is_some_and(|name| own.iter().any(|gated| gated.text.contains(&format!("mod {name};"))));
            let ranges = if is_gated {
                vec![0..text.len(); 1]
            } else {
                file.gates.iter().map(|gate| gate.bytes.clone()).collect()
            };
            let takes_all = text.contains("super::*") || text.contains("crate::*");
            found.extend(
                ranges
                    .into_iter()
                    .map(|bytes| file.gated(bytes))
                    .filter(|gated| takes_all || has_word(&gated.text, "super")),
            );
        }
        found
    }
}

impl File {
    fn gated(&self, bytes: Range<usize>) -> Gated {
        let line = self.source.span(bytes.start..bytes.start).map_or(1, |span| span.start.line);
        Gated { text: self.source.text[bytes].to_owned(), place: format!("{}:{line}", self.source.name) }
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_word_char(c)).filter(|word| !word.is_empty())
}

/// Within strings too, where a format may name a variable.
fn has_word(text: &str, word: &str) -> bool {
    words(text).any(|other| other == word)
}

/// A fix may move a comment, or change its marks.
fn lost_comment<'f>(edit: &Edit, candidate: &Candidate, file: &'f File) -> Option<&'f str> {
    let bytes = edit.span.bytes();
    let first = file.comments.partition_point(|comment| comment.start < bytes.start);
    let covered = file.comments[first..].iter().take_while(|comment| comment.end <= bytes.end);
    let is_kept =
        |comment: &&str| candidate.edits.iter().any(|edit| words(comment).all(|word| has_word(&edit.new, word)));
    covered.map(|comment| &file.source.text[comment.clone()]).find(|comment| !is_kept(comment))
}

/// The variables that the edits drop or rename.
fn removed_names(edits: &[Edit]) -> Vec<&str> {
    let mut names = Vec::new();
    for edit in edits {
        let tokens: Vec<_> = scan(&edit.old).collect();
        for (index, token) in tokens.iter().enumerate().filter(|(_, token)| token.is_name()) {
            let is_member = index > 0 && matches!(tokens[index - 1].text, "." | "::");
            let is_called = tokens.get(index + 1).is_some_and(|next| matches!(next.text, "(" | "!" | "::"));
            let stays = edits.iter().any(|edit| has_word(&edit.new, token.text));
            if !is_member && !is_called && !stays && !has_word(KEYWORDS, token.text) && token.text != "_" {
                names.push(token.text);
            }
        }
    }
    names
}
