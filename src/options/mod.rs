//! What a caller can ask for, declared once for flags, tool arguments and settings.
//!
//! Clap prints the doc comment of a flag's field as its help. The structs that derive `Args` have
//! plain comments, since a doc comment would replace the description of the subcommand.

mod cargo_args;
mod report_options;
mod request;
mod settings;
mod test_flags;
pub mod trailing;

pub use cargo_args::{CargoArgs, Cfgs, Targets, one_line_error};
pub use report_options::{
    AgentFormat, Budget, BudgetOptions, Format, Frontend, ReportOptions, View,
};
pub use request::{
    Call, CfgStep, CheckerName, FixRequest, Job, OffsetsByFile, Refactoring, Rewrite,
};
pub use settings::{LspOptions, McpOptions, ProjectSettings};
pub use test_flags::TestFlags;
