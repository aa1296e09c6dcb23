//! What a Rust file defines and what its expressions refer to. The only user of `ra_ap_syntax`.

mod bindings;
mod definitions;
mod header;
pub mod library;
mod outline;
mod parse;
mod parser;
mod parts;
mod references;
mod scan;
mod search;

pub use header::header_at;
pub use outline::{Definition, Kind, Reference, Role};
pub use parser::{OUTLINE_COMMAND, Parser, serve_outline};
pub use scan::{Token, scan};
pub use search::{ParsedFile, files_defining};
