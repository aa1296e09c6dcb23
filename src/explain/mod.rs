//! Explains a name as Markdown, offline and from the project's own toolchain and dependencies.
//!
//! `codes.rs` knows error codes and lints. For a package or an item, `lookup.rs` finds what the
//! name means, with `own.rs` for the workspace's items, and `page.rs` describes it.

mod codes;
mod lookup;
mod own;
mod page;

use std::path::Path;

use anyhow::{Result, bail, ensure};
pub use codes::{explain_code, explain_listed};
pub use lookup::{Hit, distinct_by, items, split_path};

use crate::api::{Catalog, IndexGap, STD};
use crate::checkers::Plan;
use crate::log::OrLog;
use crate::options::{CargoArgs, Job};
use crate::tasks::blocking;
use crate::text::{clip, is_word_char};
use crate::workspace::Workspace;

const MAX_NAME_BYTES: usize = 200;
const MAX_NEAR_NAMES: usize = 4;
const KINDS: &str = "an error code, a lint, an item or a package";
const EXAMPLES: &str = "try E0308, dead_code, clippy::ptr_arg, Vec::retain or a dependency's name";

enum Lookup<T> {
    Found(T),
    /// With the names that are most like the missing one.
    Missing(Vec<String>),
}

/// Explains a code or a lint, or else a package, or else an item. `dir` selects the toolchain and
/// the workspace, and `max_bytes` bounds the page of a package or an item. With `is_full`, that has
/// the whole documentation, or an own item's source.
pub async fn explain(name: &str, dir: &Path, is_full: bool, max_bytes: usize) -> Result<String> {
    let name = name.trim();
    let is_name = name.starts_with(is_word_char) && name.len() <= MAX_NAME_BYTES;
    ensure!(is_name, "`{}` is not {KINDS}; {EXAMPLES}", clip(name, 100));
    let mut near = match codes::find(name, dir).await? {
        Lookup::Found(text) => return Ok(text),
        Lookup::Missing(near) => near,
    };
    let catalog = open_catalog(dir).await?;
    blocking(|| {
        let (package_name, version) = name.split_once('@').unwrap_or((name, ""));
        if let [first, others @ ..] = &lookup::packages(&catalog, package_name, version)[..] {
            return Ok(
                page::for_package(&catalog, package_name, *first, others, is_full)
                    .render(max_bytes),
            );
        }
        let miss = match items(&catalog, name) {
            Ok(hits) => return Ok(page::for_item(&catalog, &hits, is_full).render(max_bytes)),
            Err(miss) => miss,
        };
        near.extend(miss.near);
        let advice = if near.is_empty() {
            EXAMPLES.to_owned()
        } else {
            format!("near ones: {}", near.join(", "))
        };
        if miss.is_hidden {
            bail!("`{name}` is unstable, internal or hidden from the documentation; {advice}");
        }
        match describe_gaps(&catalog, &miss.gaps) {
            Some(gaps) => bail!("`{name}` was not found; {advice}. {gaps}"),
            None => bail!("`{name}` is not {KINDS} here; {advice}"),
        }
    })
}

/// Opens the catalog of the workspace in `dir`, with the features that a plain check has.
pub async fn open_catalog(dir: &Path) -> Result<Catalog> {
    let mut job = Job::new(dir.to_owned(), None, CargoArgs::default());
    let loaded = Workspace::load(dir, &CargoArgs::default()).await;
    // Outside a project there is still the standard library.
    let workspace = loaded.or_log("find a workspace");
    let workspace = workspace.unwrap_or_else(|| Workspace::without_members(dir.to_owned()));
    job.args = Plan::new(&job, &workspace)?.compile_args();
    Catalog::open_with_members(&workspace, &job).await
}

/// Says what the catalog could not read, if anything.
pub fn describe_gaps(catalog: &Catalog, gaps: &[IndexGap]) -> Option<String> {
    if let Some(error) = &catalog.failure {
        return Some(format!(
            "The packages could not be read offline, so run a check first ({error:#})"
        ));
    }
    if !catalog.has_source(STD) {
        return Some(
            "The standard library's items need `rustup component add rust-src`".to_owned(),
        );
    }
    let (IndexGap { package, reason }, others) = gaps.split_first()?;
    let package = &catalog.packages[*package].name;
    let mut text = format!("The index of {package} may be incomplete: {reason}");
    if !others.is_empty() {
        text += &format!(" (and {} more)", others.len());
    }
    Some(text)
}
