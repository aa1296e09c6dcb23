//! The ways to write a report.

use clap::ValueEnum;

use super::request::Budget;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Format {
    Human,
    Json,
    Github,
    Sarif,
}

impl Format {
    pub fn default_budget(self) -> Budget {
        match self {
            Format::Sarif => Budget::UNLIMITED,
            // Annotations are not JSON, and each is one place.
            Format::Github => Budget { records: 50, ..Budget::UNLIMITED },
            Format::Human | Format::Json => Budget::DEFAULT,
        }
    }

    pub fn has_a_record_for_each_place(self) -> bool {
        matches!(self, Format::Github | Format::Sarif)
    }

    pub fn has_explanations(self) -> bool {
        self == Format::Sarif
    }
}
