//! Prunes, selects, words and budgets a run's findings. Pure: all that it needs arrives as data.

mod assemble;
mod budget;
mod digest;
mod excerpt;
mod extras;
pub mod format;
mod limits;
mod notes;
#[cfg(test)]
mod properties;
mod prune;
mod record;
mod select;
mod shape;
mod steps;
mod under;
mod variants;
mod wording;

pub use budget::report;
pub use extras::Extras;
pub use shape::Report;
