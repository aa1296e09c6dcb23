//! JSON-RPC batches, which version 2025-03-26 of the protocol requires and rmcp does not read. Each
//! is taken apart, and its responses are put together again.

use serde_json::Value;

/// Returns the messages of a batch, or `None` for any other text.
pub fn split(text: &[u8]) -> Option<Vec<Value>> {
    if !text.trim_ascii_start().starts_with(b"[") {
        return None;
    }
    let messages: Vec<Value> = serde_json::from_slice(text).ok()?;
    Some(messages).filter(|messages| !messages.is_empty())
}

/// Returns the id of a response, or `None` for a request or a notification.
pub fn response_id(message: &Value) -> Option<&Value> {
    if message.get("method").is_some() {
        return None;
    }
    message.get("id")
}

/// The batches on one connection that still lack a response.
#[derive(Default)]
pub struct OpenBatches(Vec<Batch>);

struct Batch {
    awaited_ids: Vec<Value>,
    responses: Vec<Value>,
}

impl OpenBatches {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn open(&mut self, messages: &[Value]) {
        let requests = messages.iter().filter(|it| it.get("method").is_some());
        let awaited_ids: Vec<Value> = requests.filter_map(|it| it.get("id")).cloned().collect();
        if !awaited_ids.is_empty() {
            let responses = Vec::new();
            self.0.push(Batch {
                awaited_ids,
                responses,
            });
        }
    }

    /// Takes a message for the client, and returns what to send now.
    pub fn pass(&mut self, message: Value) -> Option<Value> {
        let Some(index) = response_id(&message).and_then(|id| self.stop_waiting(id)) else {
            return Some(message);
        };
        self.0[index].responses.push(message);
        self.close_if_complete(index)
    }

    /// Takes a message from the client. If it cancels the last request that a batch waits for, this
    /// returns the other responses.
    pub fn heed_cancellation(&mut self, message: &Value) -> Option<Value> {
        if message["method"] != "notifications/cancelled" {
            return None;
        }
        let index = self.stop_waiting(&message["params"]["requestId"])?;
        self.close_if_complete(index)
    }

    /// Returns the index of the batch that waited for this id.
    fn stop_waiting(&mut self, id: &Value) -> Option<usize> {
        let index = self.0.iter().position(|it| it.awaited_ids.contains(id))?;
        self.0[index].awaited_ids.retain(|other| other != id);
        Some(index)
    }

    fn close_if_complete(&mut self, index: usize) -> Option<Value> {
        if !self.0[index].awaited_ids.is_empty() {
            return None;
        }
        let responses = self.0.remove(index).responses;
        Some(responses)
            .filter(|it| !it.is_empty())
            .map(Value::Array)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_batch_is_answered_once_each_request_is_answered_or_cancelled() {
        let mut open = OpenBatches::default();
        let batch = br#"[{"id":1,"method":"a"},{"method":"b"},{"id":2,"method":"c"}]"#;
        open.open(&split(batch).unwrap());
        for other in [json!({"id": 3}), json!({"id": 1, "method": "roots/list"})] {
            assert_eq!(open.pass(other.clone()), Some(other));
        }
        assert_eq!(open.pass(json!({"id": 1})), None);
        let cancel = json!({"method": "notifications/cancelled", "params": {"requestId": 2}});
        assert_eq!(open.heed_cancellation(&cancel), Some(json!([{"id": 1}])));
        assert!(open.is_empty() && split(b"[]").is_none() && split(b"[1").is_none());
    }
}
