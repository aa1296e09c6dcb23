//! One line of JSON.

use serde::Serialize;
use serde_json::json;

use crate::text::{acts_on_terminal, clip};

/// Keeps an error within the smallest byte limit.
const ERROR_BYTES: usize = 950;

pub fn render(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).unwrap_or_else(|error| self::error(&error.to_string()));
    if !json.contains(acts_on_terminal) {
        return json;
    }
    // JSON lets DEL, the C1 controls and direction marks through, and terminals act on them.
    let mut safe = String::new();
    for c in json.chars() {
        if acts_on_terminal(c) { safe += &format!("\\u{:04x}", c as u32) } else { safe.push(c) }
    }
    safe
}

/// The answer when no check could be made.
pub fn error(message: &str) -> String {
    let mut answers = (1..=ERROR_BYTES / 50)
        .rev()
        .map(|step| render(&json!({"status": "error", "message": clip(message, step * 50)})));
    answers.find(|answer| answer.len() <= ERROR_BYTES).unwrap_or_default()
}
