//! Running one of cargo's subcommands that compile, and reading all that it says.

mod command;
mod configuration;
mod coverage;
pub mod denied_warnings;
pub mod features;
mod freshness;
mod inputs;
mod journal;
mod manifest_place;
mod messages;
mod onlooker;
pub mod panic;
mod pipes;
mod reach;
mod retreat;
mod run;
mod selection;
pub mod stderr;
mod transcript;

pub use command::{Invocation, Product, Subcommand, shell_text};
pub use messages::{Artifacts, Line, Reader};
pub use onlooker::{Onlooker, TargetBuild};
pub use pipes::{Pipes, Streams};
pub use run::{CargoRun, compile, is_not_installed};
pub use selection::{matches_name, names_package, needs_lib_flag, selected, validate_members};
pub use transcript::Transcript;
