//! The language server: cargo's marks alone, or merged with a rust-analyzer that it owns.

mod board;
mod documents;
mod drift;
mod marks;
mod projects;
mod proxy;
mod replies;
mod server;
mod settings;
mod transport;

use crate::options::LspOptions;

/// Returns the exit code, which the protocol wants to be 1 after an `exit` without a `shutdown`.
pub async fn serve(options: LspOptions) -> u8 {
    let (editor, incoming, transport) = transport::open();
    let session = server::Server::new(editor, &options).run(incoming);
    tokio::pin!(transport);
    let was_shut_down = tokio::select! {
        was_shut_down = session => was_shut_down,
        () = &mut transport => return 0,
    };
    // The answer to `shutdown` may still be on its way out.
    let _ = tokio::time::timeout(std::time::Duration::from_millis(50), transport).await;
    u8::from(!was_shut_down)
}
