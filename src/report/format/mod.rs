//! Writes a report, with a file for each format. `source` and `summary` hold what several share.

pub mod expansions;
mod github;
mod human;
pub mod json;
mod listing;
pub mod members;
mod sarif;
mod source;
mod summary;
mod text;
pub mod uses;

pub(super) use source::gap_line;
pub use summary::ROOT_TITLES;

use super::Report;
use crate::options::Format;
use crate::text::without_ci_commands;

/// Keeps an error within the smallest byte limit.
const MAX_ERROR_BYTES: usize = 950;

/// Writes a report. `prefix` is the path from the top of the repository to the workspace root.
pub fn render(format: Format, report: &Report, prefix: &str) -> String {
    match format {
        Format::Human => without_ci_commands(&human::render(report)),
        Format::Json => json::render(report),
        Format::Text => without_ci_commands(&text::render(report)),
        Format::Github => github::render(report, prefix),
        Format::Sarif => sarif::render(report, prefix),
    }
}

/// Writes the answer for when no check could be made.
pub fn error(format: Format, error: &anyhow::Error) -> String {
    let message = format!("{error:#}");
    match format {
        Format::Human => without_ci_commands(&human::error(&message)),
        Format::Json | Format::Sarif => json::error(&message),
        Format::Text => without_ci_commands(&text::error(&message)),
        Format::Github => github::error(&message),
    }
}
