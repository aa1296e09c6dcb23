//! UNBUILT

use anyhow::{Result, bail};

use super::Context;
use crate::fix::Transaction;

/// Returns how many locations have changed.
pub async fn rename(
    name: &str,
    new_name: &str,
    transaction: &mut Transaction,
    context: &Context<'_>,
) -> Result<usize> {
    bail!("UNBUILT")
}
