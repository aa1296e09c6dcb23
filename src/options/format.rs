//! The ways to write a report.

use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Format {
    Human,
    Json,
    Text,
    Github,
    Sarif,
}

/// Those of the formats that are for a model.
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
