//! Reads Rust source. Nothing here needs the code to compile, or even to parse.
//!
//! All is built on two layers: `tokens.rs` splits a text and matches its brackets, and `items.rs`
//! lists the items in those tokens. Both are cheap enough for every check. Only what needs a real
//! syntax tree, which is syntax errors, what an expression refers to and rewriting by a pattern,
//! goes through [`Parser`] and its child process.

pub mod cfg;
mod constants;
mod definitions;
mod documentation;
mod includes;
mod interface;
mod items;
pub mod library;
mod macro_uses;
mod mentions;
mod occurrences;
mod parser;
mod references;
mod rewrite;
mod statements;
mod surroundings;
mod test_bodies;
mod test_outline;
#[cfg(test)]
mod tests;
mod tokens;

pub use constants::{Constant, Literal};
pub use definitions::{Declarations, Definition, ParsedFile, header_at};
pub use documentation::code_blocks;
pub use includes::{declares_module_file, included_files, included_paths, module_files};
pub use interface::{Impact, Interface, ItemRole, Signature, self_types, signatures};
pub use items::{Import, Item, ItemKind, Visibility, attributes_len, imports_in, items};
pub use macro_uses::{MacroKind, MacroUse, MacroUses};
pub use mentions::{Form, Mention, Namespace, mentions};
pub use occurrences::{
    Declaration, Medium, Occurrence, Owner, Usage, occurrences, occurrences_in_markdown,
    type_aliases,
};
pub use parser::{PARSER_COMMAND, Parser, parse_outline, serve_parser};
pub use references::{Reference, ReferenceRole};
pub use rewrite::{
    Obstacle, RewriteFailure, RewriteInput, Rule, Site, SiteKind, is_variable, pattern_words,
    rewrite_text,
};
pub use statements::{
    Extent, ListKind, Statements, argument_list, attribute_before, count_arguments, expressions,
    start_with_preamble, statement_len,
};
pub use surroundings::Surroundings;
pub use test_bodies::{Call, InputPart, TestBodies, TestFunction};
pub use test_outline::TestOutline;
pub use tokens::{Token, Tokens, comments, lex, tokenize, unpaired_quote, without_comments};
