//! The language server: cargo's marks alone, or merged with a rust-analyzer that it owns.

mod actions;
mod bridge;
mod capabilities;
mod current;
mod documents;
mod drift;
mod editor;
mod hover;
mod initialize;
mod marks;
mod notifications;
mod projects;
mod publisher;
mod requests;
mod serve;
mod settings;
mod state;
mod transport;

pub use drift::Drift;
pub use serve::serve;
