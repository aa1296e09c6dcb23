//! Settings and capabilities pass as raw JSON, since typed ones would lose the fields that we do not know.

use serde_json::Value;

/// Writes the keys of `top` into the object `base`, at every depth.
pub fn overlay(base: &mut Value, top: &Value) {
    for (key, value) in top.as_object().into_iter().flatten() {
        match &mut base[key] {
            inner @ Value::Object(_) if value.is_object() => overlay(inner, value),
            slot => *slot = value.clone(),
        }
    }
}
