//! The programs that check code, behind one interface. Nothing outside asks which one it has.

mod build;
mod cargo;
mod check;
mod clippy;
mod doc;
mod interface;
mod live;
mod output;
mod plan;
pub mod replay;
mod tests;

pub use cargo::merge_saved;
pub use interface::{Attempt, StepContext};
pub use live::{Live, Progress};
pub use output::StepOutput;
pub use plan::Plan;
