//! The Language Server Protocol's framing.

use std::io;

use serde_json::{Value, json};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};

pub const MAX_MESSAGE_BYTES: u64 = 64 << 20;
const MAX_HEADER_BYTES: u64 = 4 << 10;
/// Enough to hold a message's id and method, which come first.
const HEAD_BYTES: u64 = 1 << 10;

pub enum Frame {
    Message(Vec<u8>),
    /// The start of a message whose rest was skipped.
    TooLarge(Vec<u8>),
}

/// `None` at the end of the stream.
pub async fn read(reader: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<Frame>> {
    let mut length: Option<u64> = None;
    let length = loop {
        let mut header = Vec::new();
        if (&mut *reader).take(MAX_HEADER_BYTES).read_until(b'\n', &mut header).await? == 0 {
            return Ok(None);
        }
        let header = String::from_utf8_lossy(&header).trim().to_ascii_lowercase();
        // Looking past stray text finds the way back into the stream after a wrong length.
        match (header.rsplit_once("content-length:"), length) {
            (Some((_, value)), _) => length = value.trim().parse().ok(),
            (None, Some(length)) if header.is_empty() => break length,
            _ => {}
        }
    };
    let is_too_large = length > MAX_MESSAGE_BYTES;
    let (mut body, mut message) = (reader.take(length), Vec::new());
    (&mut body).take(if is_too_large { HEAD_BYTES } else { length }).read_to_end(&mut message).await?;
    tokio::io::copy(&mut body, &mut tokio::io::sink()).await?;
    Ok((body.limit() == 0).then_some(if is_too_large { Frame::TooLarge(message) } else { Frame::Message(message) }))
}

pub async fn write(writer: &mut (impl AsyncWrite + Unpin), message: &[u8]) -> io::Result<()> {
    writer.write_all(&[format!("Content-Length: {}\r\n\r\n", message.len()).as_bytes(), message].concat()).await?;
    writer.flush().await
}

impl Frame {
    /// The error response for a message that cannot be used, if its id can be made out.
    pub fn refusal(&self) -> Option<Value> {
        let (bytes, code, problem) = match self {
            Frame::Message(bytes) => (bytes, -32700, "is not valid JSON-RPC, or nests too deeply".to_owned()),
            Frame::TooLarge(head) => (head, -32600, format!("is over the limit of {} MB", MAX_MESSAGE_BYTES >> 20)),
        };
        let head = String::from_utf8_lossy(&bytes[..bytes.len().min(HEAD_BYTES as usize)]);
        let envelope = head.split("\"params\"").next()?.split("\"result\"").next()?;
        let id =
            serde_json::Deserializer::from_str(envelope.split_once("\"id\":")?.1).into_iter::<Value>().next()?.ok()?;
        Some(json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": format!("the message {problem}")}}))
    }
}
