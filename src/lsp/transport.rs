//! tower-lsp's transport, with every message handed to one loop in the order that it came.
//!
//! Its `LanguageServer` trait is not used: that runs handlers side by side, which reorders edits,
//! and its typed parameters drop the newer fields that rust-analyzer must get.

use std::convert::Infallible;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use futures::channel::mpsc as stream;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
use lsp_types::MessageType;
use serde_json::{Value, json};
use tokio::io::{AsyncWrite, BufReader};
use tokio::sync::{mpsc, oneshot};
use tower_lsp::jsonrpc::{Error, ErrorCode, Id, Request, Response};
use tower_lsp::{Loopback, Server};

use crate::analyzer::frames::{self, Frame};
use crate::engine::lock;

/// Each request that rust-analyzer has not answered yet holds one slot.
const MAX_PENDING: usize = 4_096;
/// The method that stands in for a message that could not be used, so that it gets its error.
const REFUSED: &str = "cargo-diag/refused";

pub enum Incoming {
    Request { id: Value, method: String, params: Value, reply: Reply },
    Notification { method: String, params: Value },
    Response(Value),
    Closed,
}

/// The way to answer one request. If it is dropped, the editor gets an error.
pub struct Reply(oneshot::Sender<Result<Value, Error>>);

impl Reply {
    pub fn result(self, result: Value) {
        let _ = self.0.send(Ok(result));
    }

    pub fn error(self, code: i64, message: impl Into<String>) {
        let _ = self.0.send(Err(Error { code: ErrorCode::from(code), message: message.into().into(), data: None }));
    }

    /// Answers with another server's response.
    pub fn relay(self, mut response: Value) {
        let _ = self.0.send(match response.get_mut("error").map(Value::take) {
            Some(error) => Err(serde_json::from_value(error).unwrap_or_else(|_| Error::internal_error())),
            None => Ok(response["result"].take()),
        });
    }
}

#[derive(Clone)]
pub struct Editor {
    outgoing: stream::UnboundedSender<Request>,
    last_id: Arc<AtomicU64>,
    last_message: Arc<Mutex<String>>,
}

impl Editor {
    /// A request if there is an `id`, else a notification.
    pub fn send(&self, method: &str, params: Value, id: Option<&Value>) {
        let mut request = Request::build(method.to_owned());
        if !params.is_null() {
            request = request.params(params);
        }
        if let Some(id) = id.and_then(|id| serde_json::from_value::<Id>(id.clone()).ok()) {
            request = request.id(id);
        }
        let _ = self.outgoing.unbounded_send(request.finish());
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.send(method, params, None);
    }

    pub fn next_number(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed)
    }

    /// Returns the request's id, which no id of rust-analyzer's can equal.
    pub fn request(&self, method: &str, params: Value) -> Value {
        let id = json!(format!("cargo-diag/{}", self.next_number()));
        self.send(method, params, Some(&id));
        id
    }

    /// Shows a message, unless it is the one that was shown last.
    pub fn show(&self, level: MessageType, message: &str) {
        if std::mem::replace(&mut *lock(&self.last_message), message.to_owned()) != message {
            self.notify("window/showMessage", json!({"type": level, "message": format!("cargo-diag: {message}")}));
        }
    }
}

/// The future moves the messages, and must be polled.
pub fn open() -> (Editor, mpsc::UnboundedReceiver<Incoming>, impl Future<Output = ()>) {
    let (inbox, incoming) = mpsc::unbounded_channel();
    let ((outgoing, requests), (responses, answered)) = (stream::unbounded(), stream::unbounded::<Response>());
    let (vetted, input) = tokio::io::duplex(1 << 20);
    let service = Service { inbox: inbox.clone() };
    let serving = Server::new(input, tokio::io::stdout(), Channels { requests, responses })
        .concurrency_level(MAX_PENDING)
        .serve(service);
    let answers = inbox.clone();
    let answering = answered.for_each(move |response| {
        let _ = answers.send(Incoming::Response(json!(response)));
        std::future::ready(())
    });
    let vetting = async move {
        vet(vetted).await;
        // What was read just before the end is still on its way to the loop.
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        let _ = inbox.send(Incoming::Closed);
    };
    let editor = Editor { outgoing, last_id: Arc::default(), last_message: Arc::default() };
    (editor, incoming, futures::future::join3(serving, answering, vetting).map(drop))
}

/// Copies stdin's messages. tower-lsp has no size limit, and stops reading at one that it cannot parse.
async fn vet(mut vetted: impl AsyncWrite + Unpin) {
    let mut stdin = BufReader::with_capacity(1 << 16, tokio::io::stdin());
    while let Ok(Some(frame)) = frames::read(&mut stdin).await {
        let is_valid = |bytes: &[u8]| {
            serde_json::from_slice::<Request>(bytes).is_ok() || serde_json::from_slice::<Response>(bytes).is_ok()
        };
        let written = match &frame {
            Frame::Message(bytes) if is_valid(bytes) => frames::write(&mut vetted, bytes).await,
            _ => {
                let refusal = frame.refusal().filter(|refusal| refusal["id"].is_i64() || refusal["id"].is_string());
                let stand_in = match refusal {
                    Some(refusal) => {
                        json!({"jsonrpc": "2.0", "method": REFUSED, "id": refusal["id"], "params": refusal})
                    }
                    None => json!({"jsonrpc": "2.0", "method": super::server::LOST}),
                };
                frames::write(&mut vetted, stand_in.to_string().as_bytes()).await
            }
        };
        if written.is_err() {
            return;
        }
    }
}

struct Channels {
    requests: stream::UnboundedReceiver<Request>,
    responses: stream::UnboundedSender<Response>,
}

impl Loopback for Channels {
    type RequestStream = stream::UnboundedReceiver<Request>;
    type ResponseSink = stream::UnboundedSender<Response>;

    fn split(self) -> (Self::RequestStream, Self::ResponseSink) {
        (self.requests, self.responses)
    }
}

struct Service {
    inbox: mpsc::UnboundedSender<Incoming>,
}

impl tower_service::Service<Request> for Service {
    type Response = Option<Response>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Option<Response>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let (method, id, params) = request.into_parts();
        let (method, params) = (method.into_owned(), params.unwrap_or_default());
        let Some(id) = id else {
            let _ = self.inbox.send(Incoming::Notification { method, params });
            return std::future::ready(Ok(None)).boxed();
        };
        let (reply, answer) = oneshot::channel();
        match method.as_str() {
            REFUSED => Reply(reply).relay(params),
            _ => _ = self.inbox.send(Incoming::Request { id: json!(id), method, params, reply: Reply(reply) }),
        }
        async move { Ok(Some(Response::from_parts(id, answer.await.unwrap_or_else(|_| Err(Error::internal_error()))))) }
            .boxed()
    }
}
