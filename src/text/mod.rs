//! Plain operations on text, which know nothing of compilers or protocols.

mod bounded;
mod clip;
mod lines;
mod plural;
mod tail;
mod terminal;
mod tokens;

pub use bounded::Bounded;
pub use clip::{char_offset, clip, clip_start};
pub use lines::{LineStarts, bom_length, with_line_endings_at, without_bom};
pub use plural::counted;
pub use tail::Tail;
pub use terminal::{acts_on_terminal, printable, without_ci_commands, without_colors};
pub use tokens::{has_phrase, is_word_char, quoted, split_place, tokens, unqualified, words};
