//! `--from`: merges saved reports of ours and saved compiler output, without cargo and without the sources.

mod files;
mod programs;
mod records;
mod reports;
mod streams;
mod wire;

pub use files::{Merger, merge_saved};
