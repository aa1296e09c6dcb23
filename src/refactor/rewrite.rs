//! UNBUILT

use anyhow::{Result, bail};

use super::Context;
use crate::fix::Transaction;
use crate::options::Rewrite;

/// Returns how many locations have changed.
pub async fn rewrite(
    request: &Rewrite,
    transaction: &mut Transaction,
    context: &Context<'_>,
) -> Result<usize> {
    bail!("UNBUILT")
}
