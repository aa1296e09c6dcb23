//! One file for each way to write a report.

mod annotations;
mod dispatch;
mod github;
pub mod human;
pub mod json;
pub mod members;
mod sarif;

pub use dispatch::{error, render};
