//! The index of what a library declares, as plain data that holds whichever features are on.
//!
//! Macros hide much of a library from a parser, so they are expanded here. Depth and work are
//! bounded, so this needs no child process. What cannot be seen is listed as a [`Gap`].
//!
//! `indexer.rs` walks the modules, and reads each item with `attributes.rs` and `headers.rs`.
//! `macro_table.rs` finds the macro that a call means, and `macros.rs` expands it. `docs.rs` puts
//! together the whole documentation of one item.

mod attributes;
mod docs;
mod headers;
mod indexer;
mod macro_table;
mod macros;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::Path;

pub(super) use attributes::BUILT_IN_ATTRIBUTES;
pub use headers::{signature_shape, without_unstable_syntax};
pub use indexer::{index_crate, whole_docs};
use serde::{Deserialize, Serialize};

use super::cfg::Predicate;
use super::items::ItemKind;
use super::statements::{ListKind, count_arguments};

/// Where a library's code comes from.
pub struct CrateSource<'a> {
    /// The root file, relative to the package's directory.
    pub root: &'a Path,
    /// Reads a file by its path from that directory.
    pub read: &'a dyn Fn(&str) -> Option<String>,
    /// The lines of `rustc --print cfg`, and what the build script has added to them.
    pub target_cfg: &'a BTreeSet<String>,
    /// Where the build script has put its files, if it has run.
    pub out_dir: Option<&'a Path>,
    /// Finds a macro by a path that starts with the name of a dependency.
    pub foreign_macro: &'a dyn Fn(&[&str]) -> Option<ForeignMacro>,
    pub origin: CrateOrigin,
}

/// Whose a crate is, which decides what its index offers.
#[derive(Clone, Copy, PartialEq, Hash)]
pub enum CrateOrigin {
    /// What is not marked as stable is not.
    Std,
    Dependency,
    /// All its items count as public, and none is hidden or configured out.
    Own,
}

impl CrateSource<'_> {
    /// Returns what a written condition asks of the features. In an own crate, one that cannot hold
    /// becomes a name that is never set, and that spells it.
    fn reduce(&self, written: &Predicate) -> Predicate {
        let reduced = written.for_target(self.target_cfg);
        if reduced == Predicate::NEVER && self.origin == CrateOrigin::Own {
            return Predicate::Name(written.to_string());
        }
        reduced
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Index {
    /// The root module is the first.
    pub items: Vec<ApiItem>,
    /// Relative to the package's directory, with `/`. A generated file has its absolute path.
    pub files: Vec<String>,
    pub gaps: Vec<Gap>,
}

/// A `macro_rules!` of a dependency.
pub struct ForeignMacro {
    /// The caller's name for the crate that defines it.
    pub krate: String,
    pub rules: String,
}

/// A part of a library that may declare items which the index lacks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gap {
    pub cause: GapCause,
    /// The module, trait or `impl` around it.
    pub parent: usize,
    pub file: usize,
    pub line: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum GapCause {
    /// A call of this macro, which has no rules, or none that we can match.
    Macro(String),
    /// A derive or an attribute of this name.
    ProcMacro(String),
    /// The file of a module or of an `include!`.
    File,
    /// Code that needs this `cfg`, which a build script or a flag may set.
    Cfg(String),
    /// The library is too large or too deep.
    Limit,
}

/// How a macro is called.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum MacroKind {
    #[default]
    FunctionLike,
    Derive,
    Attribute,
}

/// An item of a library, a member, one name of a `use`, or a written or derived `impl`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ApiItem {
    pub kind: ItemKind,
    /// An `impl` has that of its type, or an empty one if it is for every type within its bounds.
    pub name: String,
    /// The module, type, trait or `impl` around it, which comes earlier. The root is its own.
    pub parent: usize,
    pub is_public: bool,
    /// Whether it is written without `pub`, in a crate whose items all count as public.
    pub is_private: bool,
    /// Hidden from the documentation, or unstable.
    pub is_hidden: bool,
    /// An import that is marked as unstable. To rustc, only the mark of its target counts.
    pub is_unstable_import: bool,
    /// An import with `#[doc(inline)]`, which shows its target even if that is hidden.
    pub is_inlined: bool,
    pub is_deprecated: bool,
    pub deprecation_note: String,
    /// What it asks of the features, without what its parents ask.
    pub condition: Predicate,
    /// On one line, without its body. Only in an own crate does it have the visibility.
    pub signature: String,
    /// The start of the documentation's prose, with a paragraph on each line.
    pub docs: String,
    pub aliases: Vec<String>,
    pub macro_kind: MacroKind,
    /// The rules of an exported macro, for the libraries that call it.
    pub rules: String,
    pub file: usize,
    pub line: u32,
    /// The path that an import or an alias stands for, or that of the type of an `impl`.
    pub target: Vec<String>,
    /// The path of each generic argument of `target`. That of a generic parameter is empty.
    pub arguments: Vec<Vec<String>>,
    /// The path of the trait of an `impl`.
    pub of_trait: Vec<String>,
    /// The names of the traits that a type needs for a blanket `impl` to apply.
    pub bounds: Vec<String>,
}

impl ApiItem {
    /// Whether it has this name. Either may be written as a raw identifier.
    pub fn is_named(&self, name: &str) -> bool {
        is_same_name(&self.name, name)
    }

    /// The first paragraph of its documentation.
    pub fn summary(&self) -> &str {
        self.docs.lines().next().unwrap_or_default()
    }

    /// Whether it may be suggested to a user.
    pub fn is_offered(&self) -> bool {
        self.is_public && !self.is_hidden
    }

    /// How many parameters a function has, with any `self`.
    pub fn parameter_count(&self) -> Option<usize> {
        let (_, from_name) = self.signature.split_once("fn ")?;
        count_arguments(from_name, ListKind::Types)
    }

    pub fn takes_self(&self) -> bool {
        let starts_with_self = |list: &str| {
            let first = list.split([',', ')', ':']).next().unwrap_or_default();
            first.rsplit(['&', ' ']).next() == Some("self")
        };
        self.kind == ItemKind::Function && self.signature.split('(').skip(1).any(starts_with_self)
    }
}

/// Whether two identifiers are the same, with or without `r#`.
pub fn is_same_name(a: &str, b: &str) -> bool {
    a.strip_prefix("r#").unwrap_or(a) == b.strip_prefix("r#").unwrap_or(b)
}
