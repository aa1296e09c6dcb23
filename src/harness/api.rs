//! Lets a test make thousands of `explain`'s look-ups in one process.

use std::path::Path;

use anyhow::Result;

use crate::api::{Catalog, Receiver};
use crate::explain::{self, Hit};
use crate::syntax::ItemKind;

/// What the standard library and the dependencies of one project offer with its present features.
pub struct ApiIndex(Catalog);

/// A field, a variant or an associated item that comes from no other trait and no `Deref`.
pub struct OwnMember {
    pub name: String,
    pub is_field: bool,
    /// Whether the path is that of an alias for a reference to the type.
    pub is_behind_reference: bool,
}

impl ApiIndex {
    pub async fn open(dir: &Path) -> Result<ApiIndex> {
        Ok(ApiIndex(explain::open_catalog(dir).await?))
    }

    /// Lists the paths of all items under a crate or a module.
    pub fn paths_under(&self, module: &str) -> Vec<String> {
        let Some(Hit::Item(root)) = self.hits(module).into_iter().next() else {
            return Vec::new();
        };
        let mut exports = self.0.exports(root);
        exports.retain(|export| self.0.is_enabled(&export.gates()));
        exports.into_iter().map(|export| export.path).collect()
    }

    /// Looks up a path, and lists the members of what it finds. `None` if it finds nothing.
    pub fn members(&self, path: &str) -> Option<Vec<OwnMember>> {
        let hits = self.hits(path);
        if hits.is_empty() {
            return None;
        }
        let mut own = Vec::new();
        let with_receiver = |hit| Some((hit, Hit::receiver(hit, &self.0)?));
        let Some((hit, receiver)) = hits.iter().find_map(with_receiver) else {
            return Some(own);
        };
        let is_behind_reference =
            matches!(hit, Hit::Item(it) if self.0.item(it.def).signature.contains("= &"));
        for member in hit.members(&self.0, &[]) {
            let is_own = |(of_trait, _)| receiver == Receiver::Declared(of_trait);
            if member.of_trait.is_none_or(is_own)
                && !member.is_behind_deref
                && self.0.is_enabled(&member.gates())
            {
                let item = self.0.item(member.def);
                own.push(OwnMember {
                    name: item.name.clone(),
                    is_field: item.kind == ItemKind::Field,
                    is_behind_reference,
                });
            }
        }
        Some(own)
    }

    fn hits(&self, path: &str) -> Vec<Hit> {
        let mut hits = explain::items(&self.0, path).unwrap_or_default();
        hits.retain(|hit| match hit {
            Hit::Item(export) => self.0.is_enabled(&export.gates()),
            Hit::Primitive(_) => true,
        });
        hits
    }
}
