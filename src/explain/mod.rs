//! Explanations as Markdown, offline and from the project's own toolchain.

mod codes;
mod html;

pub use codes::{explain, explain_listed};
