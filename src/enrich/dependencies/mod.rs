//! What the standard library or a dependency really offers, for an error that guessed wrong about it.

mod answer;
mod bounds;
mod crates;
mod manifest;
mod members;
mod paths;
mod question;
mod similar;
mod site;
mod step;
mod types;

pub use manifest::{Addition, Change, edits_for};
pub use step::add;
