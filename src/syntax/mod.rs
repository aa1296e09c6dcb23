//! What a Rust file defines and what its expressions refer to. The only user of `ra_ap_syntax`.

mod definitions;
mod outline;
mod parse;
mod parser;
mod references;
mod search;

pub use outline::{Definition, Kind, Outline, Reference, Role};
pub use parser::{OUTLINE_COMMAND, Parser, serve_outline};
pub use search::{ParsedFile, files_defining};
