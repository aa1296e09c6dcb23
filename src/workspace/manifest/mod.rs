//! Reads and edits a Cargo.toml. The helpers here also serve cargo's configuration.

pub mod edit;
mod read;
#[cfg(test)]
mod tests;

use std::path::Path;

pub use read::{Declaration, Dependency, Manifest, Section, is_plain_name, section_name};
use toml_edit::{Item, Key};

/// Iterates over the entries of a table. Any other item has none.
pub(super) fn entries(item: Option<&Item>) -> impl Iterator<Item = (&Key, &Item)> {
    let table = item.and_then(Item::as_table_like).into_iter();
    table.flat_map(|table| table.iter().filter_map(|(key, _)| table.get_key_value(key)))
}

/// Iterates over a value that is either one string or a list of them.
pub(super) fn strings(item: Option<&Item>) -> impl Iterator<Item = &str> {
    let list = item.and_then(Item::as_array).into_iter().flatten();
    list.filter_map(|value| value.as_str())
        .chain(item.and_then(Item::as_str))
}

/// Writes a TOML string. JSON's strings are valid TOML.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

pub fn quoted_path(path: &Path) -> String {
    quoted(&path.to_string_lossy())
}
