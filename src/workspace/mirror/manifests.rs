//! Points a copied manifest's path dependencies at the right folders.

use std::ops::Range;
use std::path::Path;

use toml_edit::{Document, TableLike};

use super::layout::Layout;
use crate::workspace::paths;

pub struct Adapted {
    pub text: String,
    pub package: Option<String>,
}

/// A package outside the scope stays the user's own, so that cargo need not build it again.
/// `None` if the manifest cannot be read, which cargo will tell better.
pub fn adapt(text: &str, real_dir: &Path, layout: &Layout) -> Option<Adapted> {
    let manifest = Document::parse(text).ok()?;
    let mut found = Vec::new();
    find_paths(manifest.as_table(), false, &mut found);
    found.sort_by_key(|(bytes, _)| bytes.start);

    let mut text = text.to_owned();
    for (bytes, path) in found.into_iter().rev() {
        let wanted = layout.counterpart(&paths::normalize(&real_dir.join(path)));
        if paths::normalize(&layout.copy_of(real_dir).join(path)) != wanted {
            text.replace_range(bytes, &serde_json::Value::from(wanted.to_string_lossy()).to_string());
        }
    }
    let package = manifest.get("package").and_then(|package| package.get("name")?.as_str());
    Some(Adapted { text, package: package.map(str::to_owned) })
}

fn find_paths<'a>(table: &'a dyn TableLike, is_of_dependencies: bool, found: &mut Vec<(Range<usize>, &'a str)>) {
    for (key, item) in table.iter() {
        if let Some(inner) = item.as_table_like().filter(|_| is_of_dependencies || key != "metadata") {
            let lists_dependencies = key.ends_with("dependencies") || matches!(key, "patch" | "replace");
            find_paths(inner, is_of_dependencies || lists_dependencies, found);
        } else if is_of_dependencies && key == "path" {
            found.extend(item.span().zip(item.as_str()));
        }
    }
}
