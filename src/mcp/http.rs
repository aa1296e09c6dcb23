//! Serves several clients over streamable HTTP. A call runs the project's code, so the server
//! listens on loopback only and lets no request in without the token.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, Weak};

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, Uri, header};
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use futures::future::join_all;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::Notify;

use super::{MAX_MESSAGE_BYTES, Server, batches};
use crate::log::OrLog;
use crate::tasks::lock;

const TOKEN_VARIABLE: &str = "CARGO_DIAG_TOKEN";
const SESSION_HEADER: &str = "mcp-session-id";

pub(super) async fn serve(server: Arc<Server>, address: &str) -> Result<()> {
    let address = parse_loopback(address)?;
    let token = std::env::var(TOKEN_VARIABLE).unwrap_or_default();
    let token: Arc<str> = token.trim().into();
    ensure!(
        !token.is_empty(),
        "--http needs a bearer token in {TOKEN_VARIABLE}"
    );

    let hosts = ["localhost", "127.0.0.1", "::1", &address.ip().to_string()].map(str::to_owned);
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_allowed_hosts(hosts);
    let sessions = Arc::new(NeverSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(server.clone()), sessions, config);
    let router = Router::new()
        .nest_service("/mcp", service)
        .layer(from_fn_with_state(RunningCalls::default(), relay_cancel))
        .layer(from_fn(answer_batch))
        .layer(from_fn_with_state(token, authorize));
    let listener = TcpListener::bind(address).await;
    let listener = listener.with_context(|| format!("cannot listen on {address}"))?;
    let bound = listener.local_addr()?;
    writeln!(std::io::stderr(), "listening on http://{bound}/mcp").or_log("print the address");
    Ok(axum::serve(listener, router).await?)
}

/// Parses `127.0.0.1:8000`, `[::1]:8000` or `localhost:8000`. It looks up no other name.
fn parse_loopback(address: &str) -> Result<SocketAddr> {
    let parsed = match address.strip_prefix("localhost:").map(str::parse) {
        Some(Ok(port)) => Some(SocketAddr::from((Ipv4Addr::LOCALHOST, port))),
        _ => address.parse().ok(),
    };
    let parsed = parsed.with_context(|| {
        format!(
            "--http takes a loopback address with a port, such as 127.0.0.1:8787, not `{address}`"
        )
    })?;
    let ip = parsed.ip();
    ensure!(
        ip.is_loopback(),
        "--http serves on loopback only, and {ip} is not; use 127.0.0.1"
    );
    Ok(parsed)
}

/// Refuses a request that comes from a foreign web page or lacks the token.
async fn authorize(State(token): State<Arc<str>>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    if !headers.get_all(header::ORIGIN).iter().all(is_local_origin) {
        return (StatusCode::FORBIDDEN, "this Origin is not on loopback").into_response();
    }
    let given = headers.get(header::AUTHORIZATION).and_then(bearer_token);
    if !given.is_some_and(|given| constant_time_eq(given, &token)) {
        let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
        let text = "the bearer token is missing or wrong";
        return (StatusCode::UNAUTHORIZED, challenge, text).into_response();
    }
    next.run(request).await
}

fn is_local_origin(origin: &HeaderValue) -> bool {
    let Ok(origin) = Uri::try_from(origin.as_bytes()) else {
        return false;
    };
    origin.scheme().is_some() && matches!(origin.host(), Some("localhost" | "127.0.0.1" | "[::1]"))
}

fn bearer_token(authorization: &HeaderValue) -> Option<&str> {
    match authorization.to_str().ok()?.split_once(' ')? {
        (scheme, token) if scheme.eq_ignore_ascii_case("bearer") => Some(token.trim()),
        _ => None,
    }
}

/// Compares two secrets in a time that does not tell where they first differ.
fn constant_time_eq(given: &str, token: &str) -> bool {
    let mut difference = 0;
    for (a, b) in given.bytes().zip(token.bytes()) {
        difference = std::hint::black_box(difference | (a ^ b));
    }
    given.len() == token.len() && difference == 0
}

/// Reads a request's body, and answers a batch by making a request of each of its messages.
async fn answer_batch(request: Request, next: Next) -> Response {
    let (head, body) = request.into_parts();
    let Ok(body) = to_bytes(body, MAX_MESSAGE_BYTES).await else {
        let text = format!("a message may have {} MB at most", MAX_MESSAGE_BYTES >> 20);
        return (StatusCode::PAYLOAD_TOO_LARGE, text).into_response();
    };
    let Some(messages) = batches::split(&body) else {
        return next.run(Request::from_parts(head, Body::from(body))).await;
    };
    let answer = async |message: &Value| {
        let request = Request::from_parts(head.clone(), Body::from(message.to_string()));
        next.clone().run(request).await
    };
    let mut responses = Vec::new();
    for answer in join_all(messages.iter().map(answer)).await {
        if !answer.status().is_success() {
            return answer;
        }
        let events = to_bytes(answer.into_body(), usize::MAX)
            .await
            .unwrap_or_default();
        for line in events.split(|byte| *byte == b'\n') {
            let message = serde_json::from_slice(line.strip_prefix(b"data:").unwrap_or(line));
            responses.extend(message.ok().filter(|it| batches::response_id(it).is_some()));
        }
    }
    if responses.is_empty() {
        return StatusCode::ACCEPTED.into_response();
    }
    let json = [(header::CONTENT_TYPE, "application/json")];
    (json, Value::Array(responses).to_string()).into_response()
}

/// What cancels each call under way, by session id and request id.
type RunningCalls = Arc<Mutex<HashMap<(HeaderValue, String), Weak<Notify>>>>;

/// Lets a client cancel a call with a notification.
///
/// The server keeps no sessions, so none can expire under an idle agent. But rmcp then ends a call
/// only when its connection closes, and clients from before 2026-07-28 send
/// `notifications/cancelled` instead. Each client gets a session id for the one purpose of telling
/// whose request an id names.
async fn relay_cancel(State(calls): State<RunningCalls>, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    // `answer_batch` has read the body, within the limit.
    let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let message: Value = serde_json::from_slice(&body).unwrap_or_default();
    let session = head.headers.remove(SESSION_HEADER);
    let answering = next.run(Request::from_parts(head, Body::from(body)));
    match (message["method"].as_str(), session) {
        (Some("initialize"), _) => {
            let mut response = answering.await;
            let session = RandomState::new().hash_one(());
            response
                .headers_mut()
                .insert(SESSION_HEADER, session.into());
            response
        }
        (Some("notifications/cancelled"), Some(session)) => {
            let call = lock(&calls).remove(&(session, message["params"]["requestId"].to_string()));
            if let Some(cancel) = call.and_then(|call| call.upgrade()) {
                cancel.notify_one();
            }
            answering.await
        }
        (Some("tools/call"), Some(session)) => {
            let cancel = Arc::new(Notify::new());
            let key = (session, message["id"].to_string());
            lock(&calls).retain(|_, call| call.strong_count() > 0);
            lock(&calls).insert(key, Arc::downgrade(&cancel));
            let response = tokio::select! {
                response = answering => response,
                () = cancel.notified() => return StatusCode::ACCEPTED.into_response(),
            };
            // The call goes on for as long as its response is streamed.
            let cancelled = async move { cancel.notified().await };
            response.map(|body| Body::from_stream(body.into_data_stream().take_until(cancelled)))
        }
        _ => answering.await,
    }
}
