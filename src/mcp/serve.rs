//! Starts the server on the transport that was asked for.

use anyhow::Result;

use super::server::Server;
use super::{http, stdio};
use crate::options::McpOptions;

pub async fn serve(options: McpOptions) -> Result<()> {
    let server = Server::new(&options)?;
    match &options.http {
        Some(address) => http::serve(server, address).await,
        None => stdio::serve(server).await,
    }
}
