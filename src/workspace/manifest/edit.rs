//! Makes small edits to a Cargo.toml, which leave every other byte of it alone.
//!
//! The edits come in source order. There are none if there is nothing to do, or if the result
//! would not be TOML.

use std::ops::Range;
use std::path::{Path, PathBuf};

use cargo_metadata::DependencyKind::{self, Development, Normal};
use toml_edit::{Array, Document, Item, Key};

use super::read::{Dependency, Manifest, Section};
use super::{entries, quoted, quoted_path};
use crate::diagnostic::Edit;

/// The value of a new dependency.
#[derive(Clone, Debug)]
pub enum Addition {
    Version(String),
    /// An inline table with these string fields.
    Fields(Vec<(String, String)>),
    /// `{ workspace = true }`.
    Inherited,
    /// The value in another section. A dev-dependency is moved, and any other is copied.
    From(DependencyKind),
}

/// Says whether the dependencies under `[target.NAME]` apply to the build.
pub type IsActive<'a> = &'a dyn Fn(&str) -> bool;

/// Bytes of the manifest, and the text that replaces them.
type Splice = (Range<usize>, String);

/// Turns on features of the dependency `name`, preferably in the section for `kind`.
pub fn add_features(
    manifest: &Manifest,
    name: &str,
    features: &[String],
    kind: DependencyKind,
    is_active: IsActive,
) -> Option<Vec<Edit>> {
    let text = &manifest.source.text;
    let Dependency { item, .. } = [kind, Normal, Development]
        .into_iter()
        .find_map(|kind| find(manifest, name, kind, is_active))?;
    if let Some(array) = item.get("features").and_then(Item::as_array) {
        return to_edits(manifest, vec![extend_array(text, array, features)?]);
    }
    let names: Vec<String> = features.iter().map(|name| quoted(name)).collect();
    let field = format!("features = [{}]", names.join(", "));
    if item.is_str() {
        let table = format!("{{ version = {}, {field} }}", manifest.text_of(item));
        return to_edits(manifest, vec![(item.span()?, table)]);
    }
    let (last_key, end) = last_value(item)?;
    if item.is_inline_table() {
        return to_edits(manifest, vec![(end..end, format!(", {field}"))]);
    }
    // The line starts with an indent in a table, and with `name.` where the keys are dotted.
    let prefix = text_before_in_line(text, last_key.span()?.start)?;
    let end = line_end(text, end);
    to_edits(manifest, vec![(end..end, format!("\n{prefix}{field}"))])
}

/// Appends the strings that an array lacks, on lines of their own if its last one is.
fn extend_array(text: &str, array: &Array, strings: &[String]) -> Option<Splice> {
    let is_new = |name: &&String| !array.iter().any(|known| known.as_str() == Some(name));
    let added: Vec<String> = strings
        .iter()
        .filter(is_new)
        .map(|name| quoted(name))
        .collect();
    if added.is_empty() {
        return None;
    }
    let brackets = array.span()?;
    let Some(last) = array.iter().last().and_then(toml_edit::Value::span) else {
        return Some((brackets.start + 1..brackets.start + 1, added.join(", ")));
    };
    let indent = text_before_in_line(text, last.start)?;
    let end = line_end(text, last.end);
    if indent.trim().is_empty() && array.trailing_comma() && brackets.end > end {
        let lines = added.iter().map(|name| format!("\n{indent}{name},"));
        return Some((end..end, lines.collect()));
    }
    Some((last.end..last.end, format!(", {}", added.join(", "))))
}

/// Adds the dependency `name` to the plain section for `kind`.
pub fn add_dependency(
    manifest: &Manifest,
    name: &str,
    addition: &Addition,
    kind: DependencyKind,
    is_active: IsActive,
) -> Option<Vec<Edit>> {
    let value = match addition {
        Addition::Version(version) => quoted(version),
        Addition::Inherited => "{ workspace = true }".to_owned(),
        Addition::Fields(fields) => inline_table(
            fields
                .iter()
                .map(|(key, value)| format!("{key} = {}", quoted(value))),
        ),
        Addition::From(origin) => {
            let dependency = find(manifest, name, *origin, is_active)?;
            if dependency.item.is_value() && *origin == Development && kind == Normal {
                return move_to_dependencies(manifest, &dependency);
            }
            as_one_value(manifest, dependency.item)
        }
    };
    let insertion = insert_sorted(manifest, name, &format!("{name} = {value}"), kind)?;
    to_edits(manifest, vec![insertion])
}

/// Moves an entry to `[dependencies]`, with the comments above and beside it.
fn move_to_dependencies(manifest: &Manifest, dependency: &Dependency) -> Option<Vec<Edit>> {
    let text = &manifest.source.text;
    let key_line = line_start(text, dependency.key.span()?.start);
    let mut start = key_line;
    while start > 0
        && text[line_start(text, start - 1)..start]
            .trim_start()
            .starts_with('#')
    {
        start = line_start(text, start - 1);
    }
    let value = dependency.item.span()?;
    let end = line_end(text, value.end);
    let name = dependency.name();
    let lines = format!(
        "{}{name} = {}",
        &text[start..key_line],
        text.get(value.start..end)?
    );
    // The line break before the lines goes with them.
    let before = text[..start].strip_suffix('\n')?;
    let before = before.strip_suffix('\r').unwrap_or(before);
    let removal = (before.len()..end, String::new());
    to_edits(
        manifest,
        vec![removal, insert_sorted(manifest, name, &lines, Normal)?],
    )
}

/// Inserts the lines of an entry after the last one that sorts before `name`, which keeps a sorted
/// section sorted. A missing section is added at the end of the file.
fn insert_sorted(
    manifest: &Manifest,
    name: &str,
    lines: &str,
    kind: DependencyKind,
) -> Option<Splice> {
    let text = &manifest.source.text;
    let section = manifest.spelling_of(kind);
    let table = manifest.root.get(section).and_then(Item::as_table);
    let Some(table) = table.filter(|table| !table.is_implicit()) else {
        let gap = if text.ends_with('\n') { "\n" } else { "\n\n" };
        return Some((
            text.len()..text.len(),
            format!("{gap}[{section}]\n{lines}\n"),
        ));
    };
    let end_of = |item: &Item| match item {
        Item::Table(table) if table.is_dotted() => Some(last_value(item)?.1),
        _ => Some(item.as_value()?.span()?.end),
    };
    let earlier = table.iter().filter(|(key, _)| *key < name);
    let last = earlier.filter_map(|(_, item)| end_of(item)).max();
    let end = line_end(text, last.or_else(|| Some(table.span()?.start))?);
    Some((end..end, format!("\n{lines}")))
}

/// Writes a dependency as one value. A table becomes an inline one, without `optional`.
fn as_one_value(manifest: &Manifest, item: &Item) -> String {
    let Item::Table(table) = item else {
        return manifest.text_of(item).to_owned();
    };
    let fields = table.iter().filter(|(key, _)| *key != "optional");
    inline_table(fields.map(|(key, value)| format!("{key} = {}", manifest.text_of(value))))
}

/// Removes the lines of the dependency `name`, for all targets, from the most important kind of
/// section that has it.
pub fn remove_dependency(manifest: &Manifest, name: &str) -> Option<Vec<Edit>> {
    let (mut removed, others): (Vec<_>, Vec<_>) =
        manifest.dependencies().into_iter().partition(|dependency| {
            dependency.name() == name && matches!(dependency.section, Section::Package(_))
        });
    let section = removed.first()?.section;
    removed.retain(|dependency| dependency.section == section);
    let mut lines = Vec::new();
    for dependency in removed {
        lines.extend(lines_of(
            &manifest.source.text,
            dependency.key,
            dependency.item,
        ));
    }
    lines.sort_by_key(|bytes| bytes.start);

    let mut splices: Vec<Splice> = Vec::new();
    for bytes in lines {
        // In an inline table, the line may hold other dependencies too.
        let mut keys = others.iter().filter_map(|other| other.key.span());
        if keys.any(|key| bytes.contains(&key.start)) {
            return None;
        }
        match splices.last_mut() {
            Some((last, _)) if bytes.start <= last.end => last.end = last.end.max(bytes.end),
            _ => splices.push((bytes, String::new())),
        }
    }
    to_edits(manifest, splices)
}

/// Lists the whole lines of one entry, which may be a value, a table or dotted keys.
fn lines_of(text: &str, key: &Key, item: &Item) -> Vec<Range<usize>> {
    let whole_lines = |start, end| {
        let length = text.get(end..).and_then(|rest| rest.find('\n'));
        line_start(text, start)..length.map_or(text.len(), |length| end + length + 1)
    };
    let mut lines = Vec::new();
    if let Item::Table(table) = item {
        if !table.is_dotted() {
            lines.extend(
                table
                    .span()
                    .map(|header| whole_lines(header.start, header.start)),
            );
        }
        lines.extend(entries(Some(item)).flat_map(|(key, value)| lines_of(text, key, value)));
    } else if let (Some(key), Some(value)) = (key.span(), item.span()) {
        lines.push(whole_lines(key.start, value.end));
    }
    lines
}

/// Returns the manifest's text with each absolute `path` of a dependency replaced by
/// `redirect(path)`, or `None` if that changes nothing.
pub fn redirect_absolute_paths(
    manifest: &Manifest,
    redirect: impl Fn(&Path) -> PathBuf,
) -> Option<String> {
    let mut splices = Vec::new();
    for dependency in manifest.dependencies() {
        if let Some(path) = dependency.path().map(Path::new)
            && path.is_absolute()
        {
            splices.push((
                dependency.item.get("path")?.span()?,
                quoted_path(&redirect(path)),
            ));
        }
    }
    apply(&manifest.source.text, &mut splices).filter(|text| *text != manifest.source.text)
}

/// Finds a dependency of one kind: in the plain section, or else under an active `[target]`.
fn find<'a>(
    manifest: &'a Manifest,
    name: &str,
    kind: DependencyKind,
    is_active: IsActive,
) -> Option<Dependency<'a>> {
    manifest.dependencies().into_iter().find(|dependency| {
        dependency.name() == name
            && dependency.section == Section::Package(kind)
            && dependency.target.is_none_or(is_active)
    })
}

/// Turns splices into edits, if the result is still TOML.
fn to_edits(manifest: &Manifest, mut splices: Vec<Splice>) -> Option<Vec<Edit>> {
    let source = &manifest.source;
    Document::parse(apply(&source.text, &mut splices)?).ok()?;
    let to_edit = |(bytes, new): Splice| {
        Some(Edit {
            old: source.text.get(bytes.clone())?.replace("\r\n", "\n").into(),
            new: new.replace("\r\n", "\n").into(),
            span: source.span(bytes)?,
        })
    };
    splices.into_iter().map(to_edit).collect()
}

/// Sorts the splices and applies them. Returns `None` if two overlap.
fn apply(text: &str, splices: &mut [Splice]) -> Option<String> {
    splices.sort_by_key(|(bytes, _)| (bytes.start, bytes.end));
    let mut result = String::new();
    let mut copied = 0;
    for (bytes, new) in splices {
        result.extend([text.get(copied..bytes.start)?, new]);
        copied = bytes.end;
    }
    Some(result + text.get(copied..)?)
}

/// Returns the key of the value that a table has last in the text, and the end of that value.
fn last_value(table: &Item) -> Option<(&Key, usize)> {
    entries(Some(table))
        .filter_map(|(key, value)| Some((key, value.as_value()?.span()?.end)))
        .max_by_key(|(_, end)| *end)
}

fn inline_table(fields: impl Iterator<Item = String>) -> String {
    format!("{{ {} }}", fields.collect::<Vec<_>>().join(", "))
}

fn text_before_in_line(text: &str, byte: usize) -> Option<&str> {
    text.get(line_start(text, byte)..byte)
}

fn line_start(text: &str, byte: usize) -> usize {
    let newline = text.get(..byte).and_then(|before| before.rfind('\n'));
    newline.map_or(0, |newline| newline + 1)
}

/// Returns where the line around `byte` ends, before its line break.
fn line_end(text: &str, byte: usize) -> usize {
    let length = text.get(byte..).and_then(|rest| rest.find(['\r', '\n']));
    length.map_or(text.len(), |length| byte + length)
}
