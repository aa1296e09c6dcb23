//! A tool call's arguments, held to the tool's parameters.

use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value};

use super::tools::{Tool, Type};
use crate::diagnostic::words::clip;

pub struct Arguments(Map<String, Value>);

impl Arguments {
    pub fn verify(tool: &Tool, given: Map<String, Value>) -> Result<Arguments> {
        for (name, value) in &given {
            let Some(parameter) = tool.parameters.iter().find(|parameter| parameter.name == name) else {
                let accepted: Vec<_> = tool.parameters.iter().map(|parameter| parameter.name).collect();
                bail!("`{}` has no argument `{}`; accepted: {}", tool.name, clip(name, 100), accepted.join(", "));
            };
            let (fits, wanted) = match parameter.ty {
                Type::Text => (value.is_string(), "a string"),
                Type::Checker => (value.is_string(), "one of check, clippy, doc, build"),
                Type::List => {
                    (value.as_array().is_some_and(|list| list.iter().all(Value::is_string)), "a list of strings")
                }
                Type::Flag => (value.is_boolean(), "true or false"),
                Type::Count => (count(value).is_some(), "a whole number, 0 or more"),
            };
            // Some hosts send null for each argument that the model leaves out.
            ensure!(fits || value.is_null(), "`{name}` must be {wanted}, not {}", clip(&value.to_string(), 100));
        }
        Ok(Arguments(given))
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }

    pub fn list(&self, name: &str) -> Vec<String> {
        let values = self.0.get(name).and_then(Value::as_array).into_iter().flatten();
        values.filter_map(|value| Some(value.as_str()?.to_owned())).collect()
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        self.0.get(name)?.as_bool()
    }

    pub fn count(&self, name: &str) -> Option<usize> {
        count(self.0.get(name)?)
    }
}

/// JSON Schema counts `5.0` as an integer too.
fn count(value: &Value) -> Option<usize> {
    value.as_f64().filter(|number| *number >= 0.0 && number.fract() == 0.0).map(|number| number as usize)
}
