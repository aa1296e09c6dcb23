//! UNBUILT

use anyhow::{Result, bail};

use super::Context;
use crate::analyzer::DiskAnalyzer;
use crate::diagnostic::Span;
use crate::workspace::WorkspaceState;

/// An item, and every word in the workspace that is or may be its name.
pub struct Uses {
    /// The item's path.
    pub name: String,
    /// The name in its definition.
    pub definition: Span,
    /// Each is the name alone, in source order. The definition is not among them.
    pub sure: Vec<Span>,
    /// The words with that name that could not be told either way.
    pub unresolved: Vec<Span>,
}

pub async fn find_uses(
    name: &str,
    state: &WorkspaceState,
    analyzer: &mut DiskAnalyzer,
    context: &Context<'_>,
) -> Result<Uses> {
    bail!("UNBUILT")
}
