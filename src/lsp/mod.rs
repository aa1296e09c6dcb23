//! The language server: cargo's marks alone, or merged with a rust-analyzer that it owns.

mod actions;
mod bridge;
mod bulk;
mod capabilities;
mod code_drift;
mod current;
mod delimiters;
mod documents;
mod drift;
mod editor;
mod hover;
mod initialize;
mod live;
mod marks;
mod notifications;
mod progress;
mod project;
mod projects;
mod publisher;
mod requests;
mod serve;
mod settings;
mod state;
mod titles;
mod transport;
mod trouble;

pub use code_drift::CodeDrift;
pub use drift::Drift;
pub use serve::serve;
