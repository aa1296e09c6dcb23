//! Writes the edits that make code follow an item to its new name or path.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::errors::{FailingCode, primary_spans};
use crate::diagnostic::{Diagnostic, Edit, SourceFile, Text};
use crate::syntax::{
    Form, ItemKind, ParsedFile, Token, Tokens, declares_module_file, mentions, start_with_preamble,
    tokenize,
};
use crate::text::{last_segment, word_ranges};

/// What takes the place of a dependency's item.
#[derive(Clone, Debug, PartialEq)]
pub enum Successor {
    /// It is reached by this path.
    Item { path: String },
    /// It is a member of the same type. A trait that has it may need an import.
    Member {
        name: String,
        is_field: bool,
        import: Option<String>,
    },
}

/// A missing name, with what to write for it.
pub struct Substitution {
    pub old_name: String,
    /// The path of the module in which the name was looked for, if that is known.
    pub old_parent: String,
    pub successor: Successor,
    /// Words such as "`b::New` for `a::Old`".
    pub title: String,
}

/// The help and the edits that make substitutions, each at an error. `None` if there are no edits.
pub fn substitute<'a>(
    substitutions: impl Iterator<Item = (&'a Diagnostic, &'a Substitution)>,
    failing: &FailingCode,
) -> Option<(String, Vec<Edit>)> {
    let mut editors = Editors::new(failing);
    let mut edits = Vec::new();
    let mut titles: Vec<&str> = Vec::new();
    for (error, wanted) in substitutions {
        if let Some(editor) = editors.at(error)
            && let Some(name) = editor.missing_name(error, &wanted.old_name)
            && let Some(found) = editor.follow(name, &wanted.old_parent, &wanted.successor)
        {
            edits.extend(found);
            if !titles.contains(&&*wanted.title) {
                titles.push(&wanted.title);
            }
        }
    }
    edits.first()?;
    let mut help = format!("use {}", titles.first()?);
    if titles.len() > 1 {
        help += &format!(", and {} more", titles.len() - 1);
    }
    Some((help, without_overlaps(edits)))
}

/// Makes an editor for the file of each error, and splits each file into tokens only once.
pub struct Editors<'a> {
    failing: &'a FailingCode,
    tokens: HashMap<Text, Vec<Token<'a>>>,
}

impl<'a> Editors<'a> {
    pub fn new(failing: &'a FailingCode) -> Editors<'a> {
        let tokens = HashMap::new();
        Editors { failing, tokens }
    }

    pub fn at(&mut self, error: &Diagnostic) -> Option<FileEditor<'_>> {
        let file = self.failing.files.get(&error.span.as_ref()?.file)?;
        let entry = self.tokens.entry(file.source.name.clone());
        let tokens = entry.or_insert_with(|| tokenize(&file.source.text));
        Some(FileEditor { file, tokens })
    }
}

/// Sorts edits, and drops each that overlaps an earlier one. Deletions that overlap become one.
pub fn without_overlaps(mut edits: Vec<Edit>) -> Vec<Edit> {
    edits.sort();
    edits.dedup();
    let mut kept: Vec<Edit> = Vec::new();
    for edit in edits {
        let Some(last) = kept.last_mut().filter(|last| {
            last.span.file == edit.span.file && edit.span.start.byte < last.span.end.byte
        }) else {
            kept.push(edit);
            continue;
        };
        let shared = (last.span.end.byte - edit.span.start.byte) as usize;
        if last.new.is_empty()
            && edit.new.is_empty()
            && last.span.start.line == edit.span.end.line
            && let Some(rest) = edit.old.get(shared..)
        {
            last.old = format!("{}{rest}", last.old).into();
            last.span.end = edit.span.end;
        }
    }
    kept
}

/// The bytes of the old name in what an error marks.
pub fn old_name_at(error: &Diagnostic, name: &str, source: &SourceFile) -> Option<Range<usize>> {
    let text = &source.text;
    let mut spans =
        primary_spans(error).filter(|it| it.file == source.name && it.matches_text(text));
    spans.find_map(|span| {
        let mut marked = span.bytes();
        let offset = if error.code() == "E0432" {
            // In `use module::{self}` the name stands before the list.
            if text[marked.clone()].split_whitespace().next() == Some("self") {
                marked = text[..marked.start].rfind(';').unwrap_or(0)..marked.start;
            }
            // An import is marked up to the segment that failed.
            word_ranges(&text[marked.clone()], name).last()?.start
        } else {
            word_ranges(&text[marked.clone()], name).next()?.start
        };
        let start = marked.start + offset;
        Some(start..start + name.len())
    })
}

/// The edit that replaces these bytes of a file.
pub fn edit(source: &SourceFile, bytes: Range<usize>, new: &str) -> Option<Edit> {
    Some(Edit {
        old: source.text.get(bytes.clone())?.replace("\r\n", "\n").into(),
        span: source.span(bytes)?,
        new: new.into(),
    })
}

/// Writes the edits of one file. A plain `usize` here is the index of a token.
pub struct FileEditor<'a> {
    pub file: &'a ParsedFile,
    pub tokens: &'a [Token<'a>],
}

impl<'a> FileEditor<'a> {
    fn edit(&self, bytes: Range<usize>, new: &str) -> Option<Edit> {
        edit(&self.file.source, bytes, new)
    }

    /// Replaces the old name. In the shorthand `Item { name }` it is a variable too, which stays.
    pub fn rename(&self, name: Range<usize>, new: &str, is_field: bool) -> Option<Edit> {
        let tokens = self.tokens;
        let index = tokens.partition_point(|token| token.end() <= name.start);
        let mut first = index;
        while matches!(tokens.text_before(first, 1), "ref" | "mut") {
            first -= 1;
        }
        let is_shorthand = is_field
            && matches!(tokens.text_before(first, 1), "{" | "," | "]")
            && matches!(tokens.text(index + 1), "," | "}");
        // The variable of a raw identifier would lose its `r#`.
        if !is_shorthand || tokens[index].start < name.start {
            return self.edit(name, new);
        }
        let mut binding: Vec<&str> = tokens[first..index].iter().map(|it| it.text).collect();
        binding.push(tokens[index].text);
        let field = format!("{new}: {}", binding.join(" "));
        self.edit(tokens[first].start..name.end, &field)
    }

    /// Points the path that ends in `name` at the item's new module. `new_path` gets the first
    /// segment of the old path.
    pub fn redirect(
        &self,
        name: &Range<usize>,
        new_path: impl Fn(&str) -> Option<String>,
    ) -> Option<Vec<Edit>> {
        let tokens = self.tokens;
        let last = tokens.binary_search_by_key(&name.end, Token::end).ok()?;
        let first = self.path_start(last);
        let written = tokens[first].start..name.end;
        if let Some(list) = self.import_list_around(first) {
            let prefix = self.list_prefix(list);
            let path = new_path(prefix.first().unwrap_or(&tokens[first].text))?;
            return match path.strip_prefix(&format!("{}::", prefix.join("::"))) {
                Some(rest) => Some(vec![self.edit(written, rest)?]),
                None => self.take_out_of_list(first, last, list, &path),
            };
        }
        let path = new_path(tokens[first].text)?;
        if first < last || tokens.text_before(first, 1) == "use" {
            return Some(vec![self.edit(written, &path)?]);
        }
        // It was in scope without an import, so it was in this module.
        let mut edits = vec![self.add_import(name.start, &path)?];
        let new_name = last_segment(&path);
        if tokens[last].text != new_name {
            edits.push(self.edit(written, new_name)?);
        }
        Some(edits)
    }

    /// The bytes of a name that an error misses. If a module is missing, it comes after the marked
    /// code.
    fn missing_name(&self, error: &Diagnostic, name: &str) -> Option<Range<usize>> {
        let tokens = self.tokens;
        let source = &self.file.source;
        old_name_at(error, name, source).or_else(|| {
            let mut spans = primary_spans(error).filter(|it| it.matches_text(&source.text));
            spans.find_map(|span| {
                let mut index = self.token_from(span.bytes().end);
                while tokens.text(index) == "::" && tokens.text(index + 1) != name {
                    index += 2;
                }
                if tokens.text(index) != "::" {
                    return None;
                }
                Some(tokens[index + 1].start..tokens[index + 1].end())
            })
        })
    }

    /// Puts a successor in the place of `name`. `old_parent` is the path of the old item's module.
    fn follow(
        &self,
        name: Range<usize>,
        old_parent: &str,
        successor: &Successor,
    ) -> Option<Vec<Edit>> {
        let old = &self.file.source.text[name.clone()];
        match successor {
            Successor::Item { path } => self.follow_item(name, old_parent, path),
            Successor::Member {
                name: new,
                is_field,
                import,
            } => {
                let mut edits = Vec::new();
                if let Some(path) = import {
                    edits.push(self.add_import(name.start, path)?);
                }
                if old != new {
                    edits.push(self.rename(name, new, *is_field)?);
                }
                Some(edits)
            }
        }
    }

    fn follow_item(&self, name: Range<usize>, old_parent: &str, path: &str) -> Option<Vec<Edit>> {
        let tokens = self.tokens;
        let last = tokens.binary_search_by_key(&name.end, Token::end).ok()?;
        let first = self.path_start(last);
        let old = tokens[last].text;
        let new = last_segment(path);
        let is_import =
            self.import_list_around(first).is_some() || tokens.text_before(first, 1) == "use";
        let is_beside = path.strip_suffix(new) == Some(&format!("{old_parent}::"));
        if !is_import && first == last && old != new {
            // It came with a glob. The whole path cannot be mistaken for another item's.
            let is_free = is_beside && self.uses_of(new).is_some();
            return Some(vec![self.edit(name, if is_free { new } else { path })?]);
        }
        let mut edits = Vec::new();
        let mut alias = String::new();
        let binds_name = match tokens.text(last + 1) {
            "as" => false,
            "::" => {
                tokens.text(last + 2) == "{"
                    && tokens.inside(last + 2).iter().any(|it| it.text == "self")
            }
            _ => true,
        };
        if is_import && binds_name && old != new {
            match self.renamed_uses(last, new) {
                Some(renamed) => edits = renamed,
                None if tokens.text(last + 1) == "::" => return None,
                None => alias = format!(" as {old}"),
            }
        }
        if is_beside {
            edits.push(self.edit(name, &format!("{new}{alias}"))?);
        } else {
            edits.extend(self.redirect(&name, |_| Some(format!("{path}{alias}")))?);
        }
        Some(edits)
    }

    /// Renames the uses of what an import binds. `None` if other files may use it too, or if either
    /// name may mean something else here.
    fn renamed_uses(&self, imported: usize, new: &str) -> Option<Vec<Edit>> {
        let tokens = self.tokens;
        let keyword = tokens[..imported].iter().rposition(|it| it.text == "use")?;
        let is_exported = matches!(tokens.text_before(keyword, 1), "pub" | ")");
        let has_child_file = declares_module_file(tokens);
        let uses = self.uses_of(tokens[imported].text)?;
        let is_taken = !self.uses_of(new)?.is_empty()
            || mentions(&self.file.source.text, |it| it == new)
                .iter()
                .any(|it| it.name == new && matches!(it.form, Form::Import { .. }));
        if is_exported || has_child_file || is_taken {
            return None;
        }
        uses.into_iter().map(|it| self.edit(it, new)).collect()
    }

    /// Where a name is used without a path. `None` if the file itself may declare or bind it, or
    /// imports it from several places.
    pub fn uses_of(&self, name: &str) -> Option<Vec<Range<usize>>> {
        let mut uses = Vec::new();
        let mut sources = HashSet::new();
        let may_be_variable = !name.starts_with(char::is_uppercase);
        let all = mentions(&self.file.source.text, |it| it == name);
        for mention in all.into_iter().filter(|it| it.name == name) {
            match mention.form {
                Form::Item | Form::Alias => return None,
                Form::Pattern | Form::Label if may_be_variable => return None,
                Form::Import { is_aliased: false } => _ = sources.insert(mention.qualifier),
                Form::Path | Form::Pattern
                    if matches!(mention.qualifier[..], [] | ["self" | "super"]) =>
                {
                    uses.push(mention.bytes);
                }
                _ => {}
            }
        }
        if sources.len() > 1 { None } else { Some(uses) }
    }

    /// The whole path around a token, with the start that it has from an import list.
    pub fn path_at(&self, index: usize) -> Vec<&'a str> {
        let tokens = self.tokens;
        let first = self.path_start(index);
        let list = self.import_list_around(first);
        let mut path = list.map(|it| self.list_prefix(it)).unwrap_or_default();
        let mut segment = first;
        while tokens.is_name(segment) {
            path.push(tokens[segment].name());
            if tokens.text(segment + 1) != "::" {
                break;
            }
            segment += 2;
        }
        if path.last() == Some(&"self") {
            path.pop();
        }
        path
    }

    /// The first segment of the path that leads up to this token.
    fn path_start(&self, mut index: usize) -> usize {
        while let [.., segment, colons] = self.tokens[..index]
            && colons.text == "::"
            && segment.is_name()
        {
            index -= 2;
        }
        index
    }

    /// The `{` of the import list that this token is directly in.
    fn import_list_around(&self, index: usize) -> Option<usize> {
        let tokens = self.tokens;
        for earlier in (0..index).rev() {
            match tokens.text(earlier) {
                "{" if tokens.after(earlier) <= index => {}
                "{" if tokens.text_before(earlier, 1) == "::" => return Some(earlier),
                "}" | "::" | "," | "*" => {}
                _ if tokens.is_name(earlier) => {}
                _ => break,
            }
        }
        None
    }

    /// The segments that all entries of an import list start with.
    fn list_prefix(&self, list: usize) -> Vec<&'a str> {
        let first = self.path_start(list);
        let outer = self.import_list_around(first);
        let mut prefix = outer.map(|it| self.list_prefix(it)).unwrap_or_default();
        let segments = self.tokens[first..list].iter().filter(|it| it.is_name());
        prefix.extend(segments.map(|segment| segment.text));
        prefix
    }

    /// Makes an import of its own, with the same attributes and visibility, from the entry of a
    /// list whose path runs from `first` to `last`.
    fn take_out_of_list(
        &self,
        first: usize,
        last: usize,
        list: usize,
        path: &str,
    ) -> Option<Vec<Edit>> {
        let text = &self.file.source.text;
        let tokens = self.tokens;
        // The entry goes on with any `as` or nested list.
        let mut after = last;
        while !matches!(tokens.get(after)?.text, "," | "}") {
            after = tokens.after(after);
        }
        let entry = tokens[first..after].bytes();
        let new_entry = format!("{path}{}", &text[tokens[last].end()..entry.end]);
        let keyword = tokens[..list].iter().rposition(|it| it.text == "use")?;
        let semicolon = (keyword..tokens.len()).find(|it| tokens.text(*it) == ";")?;
        let mut others = (keyword..first).chain(after..semicolon);
        let has_only_trailing_comma = first == list + 1
            && self.import_list_around(self.path_start(list)).is_none()
            && semicolon == after + 2;
        if has_only_trailing_comma || others.all(|index| tokens.text(index) != ",") {
            let whole_tree = tokens[keyword + 1].start..tokens[semicolon].start;
            return Some(vec![self.edit(whole_tree, &new_entry)?]);
        }

        // One comma goes with the entry, and no comment does.
        let follows_space = |token: &Token| text[token.gap_bytes()].trim().is_empty();
        let removed = match (tokens.text(first - 1), tokens.text(after)) {
            (_, ",") if follows_space(tokens.get(after + 1)?) => {
                entry.start..tokens[after + 1].start
            }
            (_, ",") => entry.start..tokens[after].end(),
            (",", _) if follows_space(&tokens[first]) => tokens[first - 1].start..entry.end,
            _ => entry.clone(),
        };
        let head = &text[self.import_start(entry.start)?..tokens[keyword].end()];
        let indent = self.indentation_at(tokens[keyword].start);
        let import = format!("\n{indent}{} {new_entry};", head.replace("\r\n", "\n"));
        // A comment on the statement's last line stays there.
        let mut end = tokens[semicolon].end();
        let rest = text[end..].lines().next().unwrap_or_default();
        if rest.trim_start().starts_with("//") && !rest.trim_start().starts_with("///") {
            end += rest.len();
        }
        Some(vec![self.edit(removed, "")?, self.edit(end..end, &import)?])
    }

    /// Adds an import to the module around `byte`, before its first import or else its first item.
    fn add_import(&self, byte: usize, path: &str) -> Option<Edit> {
        let all = || self.file.definitions.iter();
        let module = all().rfind(|it| it.kind == ItemKind::Module && it.range.contains(&byte));
        let body = module.map_or(0..usize::MAX, |it| it.range.start + 1..it.range.end);
        let mut items = all().filter(|item| body.contains(&item.range.start));
        let first = items.clone().next()?;
        let start = match items.find(|it| it.kind == ItemKind::Import && it.scope == first.scope) {
            Some(import) => self.import_start(import.range.start)?,
            None => first.range.start,
        };
        let first_token = self.tokens.get(self.token_from(start))?;
        let start = start_with_preamble(&self.file.source.text, first_token.start);
        let indent = self.indentation_at(start);
        self.edit(start..start, &format!("use {path};\n{indent}"))
    }

    /// The byte at which the `use` around `byte` starts, with its attributes and visibility.
    fn import_start(&self, byte: usize) -> Option<usize> {
        let tokens = self.tokens;
        let keyword = (0..self.token_from(byte)).rfind(|it| tokens.text(*it) == "use")?;
        let previous_end = (0..keyword).rfind(|it| matches!(tokens.text(*it), ";" | "{" | "}"));
        let mut start = previous_end.map_or(0, |end| end + 1);
        // Inner attributes belong to the module.
        while tokens.are_at(start, &["#", "!"]) {
            start = tokens.after(start + 2);
        }
        Some(tokens[start.min(keyword)].start)
    }

    /// The first token that starts at `byte` or later.
    pub fn token_from(&self, byte: usize) -> usize {
        self.tokens.partition_point(|token| token.start < byte)
    }

    fn indentation_at(&self, byte: usize) -> &str {
        let before = &self.file.source.text[..byte];
        let line = before.rsplit('\n').next().unwrap_or(before);
        &line[..line.len() - line.trim_start().len()]
    }
}
