//! Conditional compilation, read from tokens: which code a condition covers, and which files are whose modules.

mod modules;
mod objections;
mod predicate;
mod regions;

pub use modules::module_files;
pub use objections::compile_errors;
pub use predicate::Predicate;
pub use regions::{Guard, Region, condition_of_macro, regions};
