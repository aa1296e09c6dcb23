//! `--from`: merges saved reports of ours and saved compiler output, without cargo and without the sources.

mod files;
mod records;
mod reports;
mod wire;

pub use files::{Merger, merge_saved};
