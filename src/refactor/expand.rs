//! UNBUILT

use anyhow::{Result, bail};

use super::Context;

pub async fn expand(at: &str, context: &Context<'_>) -> Result<String> {
    bail!("UNBUILT")
}
