//! The language server. It publishes cargo's diagnostics, alone or merged with those of a
//! rust-analyzer that it owns.
//!
//! One loop in `server` takes every message from `editor` in turn. `projects` checks each cargo
//! workspace, `diagnostics` ties the results to the text that was checked, `tracking` moves them
//! through later edits, and `publisher` sends them. `actions` offers their fixes, of which `renames`
//! completes one kind. `bridge` passes the rest on to rust-analyzer.

mod actions;
mod bridge;
mod diagnostics;
mod documents;
mod editor;
mod hover;
mod projects;
mod publisher;
mod renames;
mod server;
mod settings;
mod tracking;

pub use server::serve;
pub use tracking::{CodeTracker, TextTracker};
