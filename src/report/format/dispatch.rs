//! From a format's name to its file.

use super::{github, human, json, sarif, text};
use crate::options::Format;
use crate::report::shape::Report;
use crate::text::without_ci_commands;

/// `prefix` leads from the top of the repository to the workspace root.
pub fn render(format: Format, report: &Report, prefix: &str) -> String {
    match format {
        Format::Human => without_ci_commands(&human::render(report)),
        Format::Json => json::report(report),
        Format::Text => without_ci_commands(&text::render(report)),
        Format::Github => github::render(report, prefix),
        Format::Sarif => sarif::render(report, prefix),
    }
}

/// The answer when no check could be made.
pub fn error(format: Format, error: &anyhow::Error) -> String {
    let message = format!("{error:#}");
    match format {
        Format::Human => without_ci_commands(&human::error(&message)),
        Format::Json | Format::Sarif => json::error(&message),
        Format::Text => without_ci_commands(&text::error(&message)),
        Format::Github => github::error(&message),
    }
}
