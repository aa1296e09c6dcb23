//! Explanations as Markdown, offline and from the project's own toolchain and dependencies.

mod codes;
mod html;
mod items;
mod lookup;
mod names;
mod packages;
mod page;
mod tools;

pub use codes::{explain_code, explain_listed};
pub use names::explain;
