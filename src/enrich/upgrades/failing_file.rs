//! A file with errors, and what the paths that are written in it may stand for.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::api::{Export, LibraryVersion};
use crate::diagnostic::{Span, Text};
use crate::enrich::editor::FileEditor;
use crate::syntax::{Import, ParsedFile, Token, Tokens, imports_in, tokenize};

/// One import may rest on another, as `use Tag::*` does.
const MAX_IMPORT_HOPS: usize = 3;

pub type FailingFiles<'a> = HashMap<&'a Text, FailingFile<'a>>;

/// A file with errors, and the names that it imports.
pub struct FailingFile<'a> {
    pub parsed: &'a ParsedFile,
    pub tokens: Vec<Token<'a>>,
    pub imports: Vec<Import>,
    pub names: HashSet<&'a str>,
}

impl<'a> FailingFile<'a> {
    pub fn new(parsed: &'a ParsedFile) -> FailingFile<'a> {
        let tokens = tokenize(&parsed.source.text);
        FailingFile {
            parsed,
            names: tokens.iter().map(Token::name).collect(),
            imports: imports_in(&parsed.source.text),
            tokens,
        }
    }

    pub fn editor(&self) -> FileEditor<'_> {
        FileEditor {
            file: self.parsed,
            tokens: &self.tokens,
        }
    }

    /// Whether the file imports this item by its name or with a glob.
    pub fn imports(&self, item: &Export, version: &LibraryVersion) -> bool {
        let aliases = self.imports.iter().filter(|it| it.name != item.name());
        let aliases = aliases.filter(|it| it.path.last().is_some_and(|it| it == item.name()));
        let mut paths = self.full_paths(&[item.name()]);
        for alias in aliases {
            let path: Vec<&str> = alias.path.iter().map(String::as_str).collect();
            paths.extend(self.full_paths(&path));
        }
        let mut found = paths.iter().flat_map(|path| version.find(path));
        found.any(|it| it.def == item.def)
    }

    /// Lists all that a written path may stand for, by the file's imports.
    pub fn full_paths<'p>(&'p self, written: &[&'p str]) -> Vec<Vec<&'p str>> {
        let mut paths = vec![written.to_vec()];
        let mut expanded = 0;
        for hop in 0..MAX_IMPORT_HOPS {
            let pending = paths[expanded..].to_vec();
            expanded = paths.len();
            for path in pending.iter().filter(|it| !it.is_empty()) {
                let is_imported = self.imports.iter().any(|it| it.name == path[0]);
                for import in &self.imports {
                    let rest = match &*import.name {
                        "*" if hop == 0 && !is_imported => &path[..],
                        name if name == path[0] => &path[1..],
                        _ => continue,
                    };
                    let start = import.path.iter().map(String::as_str);
                    let full: Vec<&str> = start.chain(rest.iter().copied()).collect();
                    if !paths.contains(&full) {
                        paths.push(full);
                    }
                }
            }
        }
        paths
    }

    /// The indexes of the tokens that a span covers.
    pub fn tokens_of(&self, span: &Span) -> Range<usize> {
        if span.file != self.parsed.source.name || !span.matches_text(&self.parsed.source.text) {
            return 0..0;
        }
        let editor = self.editor();
        editor.token_from(span.bytes().start)..editor.token_from(span.bytes().end)
    }

    /// The bytes of the arguments that follow the path which ends at or after a span.
    pub fn arguments_after(&self, callee: &Span) -> Range<usize> {
        let mut index = self.tokens_of(callee).end;
        while self.tokens.text(index) == "::" {
            index += 2;
        }
        match self.tokens.text(index) {
            "(" => self.tokens.tree(index).bytes(),
            _ => 0..0,
        }
    }
}
