//! Finding and talking to rust-analyzer, and its findings as diagnostics.

mod advisor;
mod connection;
pub mod findings;
pub mod frames;
pub mod positions;
mod session;

pub use advisor::{Advisors, Question};
pub use connection::{Connection, find};
