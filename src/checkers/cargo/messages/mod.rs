//! Reads cargo's and rustc's JSON into diagnostics and artifacts.

mod convert;
mod file_names;
mod linker;
mod reader;
mod wire;

pub use reader::{Artifact, Artifacts, Line, Reader};
pub use wire::package_name;
