//! What a library declares, read from its tokens. Macros hide much of that from a parser, so they are expanded here.
//! Depth and work are bounded, so this needs no child process.

mod attributes;
mod condition;
mod declare;
mod headers;
mod imports;
mod index;
mod macros;
mod scan;
mod token;

pub use declare::without_unstable_syntax;
pub use imports::{Import, imports_in};
pub use index::{Index, Item, ItemKind};
pub use scan::{Crate, scan};
pub use token::count_arguments;
