//! The Model Context Protocol server.

mod arguments;
mod folders;
mod http;
mod server;
mod stdio;
mod tools;

use anyhow::Result;

use crate::options::McpOptions;

pub async fn serve(options: McpOptions) -> Result<()> {
    let server = server::Server::new(&options)?;
    match &options.http {
        Some(address) => http::serve(server, address).await,
        None => stdio::serve(server).await,
    }
}
