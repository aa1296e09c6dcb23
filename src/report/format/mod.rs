//! One file for each way to write a report.

mod annotations;
mod dispatch;
mod drawing;
mod github;
mod human;
mod hunks;
pub mod json;
mod json_record;
mod listing;
pub mod members;
mod sarif;
mod summary;
mod text;

pub use dispatch::{error, render};
pub use summary::ROOT_TITLES;
