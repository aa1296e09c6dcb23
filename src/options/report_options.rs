//! The options that shape a report: its filters, its budget and its format.
//!
//! [`ReportOptions`] and [`BudgetOptions`] hold what the caller gave, as flags through clap or as
//! tool arguments through serde. A [`View`] is what they ask for, with the defaults filled in.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::request::{FixRequest, Scope};

#[derive(Args, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ReportOptions {
    /// Keep the records with this id, code, lint or level; an id also lists all its locations
    #[arg(long, value_name = "X", help_heading = "Filters")]
    only: Vec<String>,
    /// Keep the diagnostics in this file or directory
    #[arg(long = "file", value_name = "PATH", help_heading = "Filters")]
    pub files: Vec<PathBuf>,
    /// Keep all errors, and the warnings on lines changed since this git revision
    #[arg(long, value_name = "REV", help_heading = "Filters")]
    since: Option<String>,
    /// Keep all errors, and the warnings that a check of this git revision does not have
    #[arg(long, value_name = "REV", help_heading = "Filters")]
    baseline: Option<String>,
    /// Print one record for each location, with exact spans and all that the compiler said
    #[arg(long)]
    pub full: bool,
    /// Add the explanation of each listed code
    #[arg(long)]
    explain: bool,
    /// Ask rust-analyzer about changed files, and about packages behind a failed one
    #[arg(long)]
    analyzer: bool,
    /// Apply this fix at all its locations, and check again
    #[arg(long, value_name = "ID", help_heading = "Fixing")]
    pub apply: Vec<String>,
    /// Show the diff of the change, and write nothing
    #[arg(long, help_heading = "Fixing")]
    dry_run: bool,
}

impl ReportOptions {
    pub fn view(&self, format: Format, budget: Budget, spelling: Frontend) -> View {
        let default = View::new(format, budget, spelling);
        let view = View {
            only: self.only.clone(),
            files: self.files.clone(),
            since: self.since.clone(),
            baseline: self.baseline.clone(),
            explain: self.explain || default.explain,
            analyzer: self.analyzer,
            ..default
        };
        if self.full { view.in_full() } else { view }
    }

    pub fn repair(&self, auto: bool) -> FixRequest {
        FixRequest {
            auto,
            ids: self.apply.clone(),
            dry_run: self.dry_run,
        }
    }
}

#[derive(Args, Debug, Default, PartialEq, Deserialize)]
#[command(next_help_heading = "Budget")]
#[serde(default)]
pub struct BudgetOptions {
    /// At most N records; 0 gives the verdict and the counts alone [default: 20]
    #[arg(long, value_name = "N")]
    #[serde(deserialize_with = "whole_number")]
    pub max_diagnostics: Option<usize>,
    /// At most N bytes of JSON or text, 1000 or more [default: 10000, unless --max-diagnostics is
    /// given]
    #[arg(long, value_name = "N")]
    #[serde(deserialize_with = "whole_number")]
    max_bytes: Option<usize>,
    /// Print everything, without a limit on records or bytes
    #[arg(long)]
    no_limit: bool,
}

impl BudgetOptions {
    /// Returns the limits that were given, with those of `default` for the rest.
    pub fn resolve(&self, default: Budget) -> Result<Budget> {
        let mut budget = default;
        if self.no_limit {
            budget = Budget::UNLIMITED;
        }
        budget.records = self.max_diagnostics.unwrap_or(budget.records);
        budget.with_bytes(self.max_bytes)
    }
}

/// Reads a count. JSON Schema takes `5.0` for an integer too, and serde does not.
fn whole_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    let number = f64::deserialize(deserializer)?;
    if number < 0.0 || number.fract() != 0.0 {
        return Err(D::Error::custom("expected a whole number"));
    }
    Ok(Some(number as usize))
}

/// Which part of a run's result to show, and how much of it.
#[derive(Clone, Debug)]
pub struct View {
    pub only: Vec<String>,
    /// Relative to the directory asked about, or else to the workspace root.
    pub files: Vec<PathBuf>,
    pub since: Option<String>,
    pub baseline: Option<String>,
    pub format: Format,
    /// Whether each location gets a record of its own, with exact spans and no text clipped.
    pub full: bool,
    /// Whether notes that add little, or that mislead, are shown too.
    pub is_unpruned: bool,
    pub explain: bool,
    pub analyzer: bool,
    pub budget: Budget,
    pub frontend: Frontend,
    /// When not empty, no path outside these directories is filtered on or written.
    pub allowed_dirs: Vec<PathBuf>,
}

impl View {
    /// Returns the format's default view, which has no filter.
    pub fn new(format: Format, budget: Budget, spelling: Frontend) -> View {
        View {
            only: Vec::new(),
            files: Vec::new(),
            since: None,
            baseline: None,
            format,
            // CI services want an annotation for each location.
            full: matches!(format, Format::Github | Format::Sarif),
            is_unpruned: false,
            explain: format == Format::Sarif,
            analyzer: false,
            budget,
            frontend: spelling,
            allowed_dirs: Vec::new(),
        }
    }

    /// Returns the scope of the job behind this view. The change starts at the revision that the
    /// caller compares with.
    pub fn scope(&self, is_ready: bool) -> Scope {
        let revision = self.baseline.as_ref().or(self.since.as_ref());
        Scope {
            is_ready,
            base: revision.filter(|revision| *revision != "HEAD").cloned(),
            ..Scope::default()
        }
    }

    /// Turns off folding, clipping and pruning, as `--full` does.
    pub fn in_full(self) -> View {
        View {
            full: true,
            is_unpruned: true,
            ..self
        }
    }

    /// Whether the caller may name or write `path`, which has its symlinks resolved.
    pub fn allows(&self, path: &Path) -> bool {
        self.allowed_dirs.is_empty() || self.allowed_dirs.iter().any(|dir| path.starts_with(dir))
    }
}

/// The limits on a report's size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    pub records: usize,
    pub bytes: usize,
}

impl Budget {
    pub const DEFAULT: Budget = Budget {
        records: 20,
        bytes: 10_000,
    };
    pub const UNLIMITED: Budget = Budget {
        records: usize::MAX,
        bytes: usize::MAX,
    };
    pub const MIN_BYTES: usize = 1_000;

    pub fn default_for(format: Format) -> Budget {
        match format {
            // GitHub rejects a file with more results.
            Format::Sarif => Budget {
                records: 25_000,
                ..Budget::UNLIMITED
            },
            // Annotations are not JSON, and each is for one location.
            Format::Github => Budget {
                records: 50,
                ..Budget::UNLIMITED
            },
            Format::Human | Format::Json | Format::Text => Budget::DEFAULT,
        }
    }

    /// Returns an upper bound on the records that fit both limits.
    pub fn max_fitting_records(self) -> usize {
        const MIN_RECORD_BYTES: usize = 40;
        self.records.min(self.bytes / MIN_RECORD_BYTES)
    }

    /// Replaces the byte limit with the caller's, if one was given.
    pub fn with_bytes(self, bytes: Option<usize>) -> Result<Budget> {
        let bytes = bytes.unwrap_or(self.bytes);
        ensure!(
            bytes >= Self::MIN_BYTES,
            "a byte limit of {bytes} is too small for a report; the least is {}",
            Self::MIN_BYTES
        );
        Ok(Budget { bytes, ..self })
    }
}

/// The ways to write a report.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Format {
    Human,
    Json,
    Text,
    Github,
    Sarif,
}

/// The formats that are meant for a model.
#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub enum AgentFormat {
    #[default]
    Json,
    Text,
}

impl From<AgentFormat> for Format {
    fn from(format: AgentFormat) -> Format {
        match format {
            AgentFormat::Json => Format::Json,
            AgentFormat::Text => Format::Text,
        }
    }
}

/// How the caller passes options. A hint names them in that way, so it can be followed as written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frontend {
    /// As flags on the command line: `--max-bytes`.
    Cli,
    /// As the arguments of a tool call: `max_bytes`.
    Mcp,
}

impl Frontend {
    /// Names an option, given the name of its tool argument.
    pub fn option_name(self, argument: &str) -> String {
        match self {
            Frontend::Cli => format!("--{}", argument.replace('_', "-")),
            Frontend::Mcp => argument.to_owned(),
        }
    }

    /// Writes an option together with a value.
    pub fn option_with_value(self, argument: &str, value: &str) -> String {
        match self {
            Frontend::Cli => format!("{} {value}", self.option_name(argument)),
            Frontend::Mcp => format!("`{argument}: {value}`"),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use serde_json::json;

    use super::*;

    #[derive(Debug, Parser, PartialEq, Deserialize)]
    struct Options {
        #[command(flatten)]
        #[serde(flatten)]
        report: ReportOptions,
        #[command(flatten)]
        #[serde(flatten)]
        budget: BudgetOptions,
    }

    fn from_flags(flags: &str) -> Options {
        Options::try_parse_from(std::iter::once("diag").chain(flags.split_whitespace())).unwrap()
    }

    #[test]
    fn flags_and_tool_arguments_give_the_same_options() {
        let flags = from_flags(
            "--only E0308 --only error --file src --since main --baseline v1 --full --explain
             --analyzer --apply 1a2b3 --dry-run --max-diagnostics 5 --max-bytes 2000",
        );
        let arguments = json!({
            "only": ["E0308", "error"], "files": ["src"], "since": "main", "baseline": "v1",
            "full": true, "explain": true, "analyzer": true, "apply": ["1a2b3"], "dry_run": true,
            "max_diagnostics": 5.0, "max_bytes": 2000,
        });
        assert_eq!(flags, serde_json::from_value(arguments).unwrap());

        let view = flags
            .report
            .view(Format::Json, Budget::DEFAULT, Frontend::Cli);
        assert_eq!(view.only, ["E0308", "error"]);
        assert!(view.full && view.is_unpruned && view.explain && view.analyzer);
        assert_eq!(view.scope(false).base.as_deref(), Some("v1"));
    }

    #[test]
    fn a_given_limit_wins_over_the_default_and_over_no_limit() {
        for (flags, records, bytes) in [
            ("", 20, 10_000),
            ("--max-diagnostics 0", 0, 10_000),
            ("--max-bytes 1000", 20, 1_000),
            ("--no-limit", usize::MAX, usize::MAX),
            ("--no-limit --max-diagnostics 3", 3, usize::MAX),
        ] {
            let budget = from_flags(flags).budget.resolve(Budget::DEFAULT).unwrap();
            assert_eq!(budget, Budget { records, bytes }, "{flags}");
        }
        let too_small = from_flags("--max-bytes 999").budget;
        assert_eq!(
            too_small.resolve(Budget::DEFAULT).unwrap_err().to_string(),
            "a byte limit of 999 is too small for a report; the least is 1000"
        );
    }
}
