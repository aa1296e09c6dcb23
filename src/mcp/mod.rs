//! The Model Context Protocol server.

mod arguments;
mod cancellation;
mod folders;
mod http;
mod server;
mod stdio;
mod tools;

use anyhow::Result;

use crate::options::McpOptions;

const MAX_MESSAGE_BYTES: usize = 4 << 20;

pub async fn serve(options: McpOptions) -> Result<()> {
    let server = server::Server::new(&options)?;
    match &options.http {
        Some(address) => http::serve(server, address).await,
        None => stdio::serve(server).await,
    }
}
