//! Answers an agent host's hook events: what is new after an edit, and a block at a stop.

mod answers;
mod calls;
mod edits;
mod event;
mod memory;
mod news;
mod projects;
mod reply;

pub use answers::Answer;
pub use reply::reply;
