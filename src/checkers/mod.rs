//! The programs that check code, behind one interface.
//!
//! A job becomes a [`Plan`] of [`Step`]s. Each step runs one checker and gives a [`StepOutput`].

mod cargo;
mod compile;
mod deny;
mod fmt;
mod interface;
mod machete;
mod output;
mod plan;
pub mod replay;
mod saved;
mod test_runner;
mod tool;
mod without_linking;

pub use cargo::{
    RunFollower, ScriptOutput, ScriptOutputs, TargetBuild, features, matches_name, selected_members,
};
pub use interface::{Attempt, NotInstalled, Role, Step, StepContext, Substitute};
pub use output::{
    Configuration, PANIC_ABORT, PackageConfiguration, Progress, RunProgress, StepOutput, UnitCfgs,
    WAITING_FOR_LOCK,
};
pub use plan::{Plan, blocking_failure};
pub use saved::merge_saved;
pub use test_runner::{DocLine, doctest_lines};
pub use without_linking::needs_a_build;
