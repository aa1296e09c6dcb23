//! The Model Context Protocol server.

mod backlog;
mod cancellation;
mod folders;
mod http;
mod serve;
mod server;
mod stdio;
mod tools;

pub use serve::serve;
