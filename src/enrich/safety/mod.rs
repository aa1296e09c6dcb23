//! The one rule for whether a fix is safe. It finds the harm that no check would show.
//! Reports, `--fix` and the editor all go by its answer.

mod comments;
mod conditional;
mod dependencies;
mod edited;
mod imports;
mod rule;

pub use comments::harm_of_edit;
pub use rule::objections;
