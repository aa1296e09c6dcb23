//! What the standard library and the locked dependencies offer, read from their sources without
//! building anything.
//!
//! The [`Catalog`] answers all questions. It has the packages from `graph.rs` and the standard
//! library from `toolchain.rs`. It follows imports with `resolve.rs`, and aliases with `types.rs`.
//! For a name that is not found, `likeness.rs` tells what speaks for another, and `gaps.rs` why it
//! may exist all the same.
//!
//! For a dependency that differs from HEAD, `previous.rs` finds the old package, and `compare.rs`
//! tells from both versions and from `changelog.rs` what became of an item.

mod catalog;
mod changelog;
mod compare;
mod gaps;
mod graph;
mod library_version;
mod likeness;
mod previous;
mod resolve;
mod toolchain;
mod types;

pub use catalog::{Catalog, Export, ItemId, Member, PackageFeature, PathLookup};
pub use changelog::{Changelog, ChangelogEntry};
pub use compare::{ApiChange, Comparison, Evidence, Lead};
pub use gaps::{IndexGap, gaps_in_module, gaps_in_package, gaps_in_type, unfollowed_import};
pub use graph::{Dependency, DependencyKind, Package, STD, STD_CRATES, git_fields};
pub use library_version::LibraryVersion;
pub use likeness::{Likeness, MissingName};
pub use previous::{DependencyChange, HeadManifests, commit_of};
pub use toolchain::{ForeignSources, push_html_text, source_in_page};
pub use types::{Receiver, has_member, types_of_impl};
