//! A saved report as any release has written it. Unknown fields are those of a later one.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Deserialize)]
pub struct Report {
    pub status: Status,
    /// Of the status `error`.
    pub message: Option<String>,
    #[serde(default)]
    pub diagnostics: Vec<Record>,
    #[serde(default)]
    pub omitted: Omitted,
    #[serde(default)]
    pub unchecked: Unchecked,
    pub tests: Option<Tests>,
    pub baseline: Option<Baseline>,
    #[serde(default)]
    pub steps: Vec<Step>,
    pub hint: Option<String>,
    pub ran: Option<String>,
    pub cargo_exit: Option<i32>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Failed,
    Running,
    Error,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Record {
    pub id: String,
    pub level: String,
    pub code: Option<String>,
    pub message: String,
    pub label: Option<String>,
    pub at: Option<String>,
    #[serde(rename = "in")]
    pub item: Option<String>,
    pub source: Option<String>,
    pub span: Option<Extent>,
    pub notes: Vec<Note>,
    pub fixes: Vec<Fix>,
    pub also: BTreeMap<String, Vec<String>>,
    pub more: u32,
    pub by: Option<String>,
    pub known: bool,
    pub under: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Note {
    pub text: String,
    pub from: Option<String>,
    pub at: Option<String>,
    pub source: Option<String>,
    pub span: Option<Extent>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fix {
    pub id: String,
    pub help: String,
    pub edits: Vec<Edit>,
    pub auto: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Edit {
    pub at: Option<String>,
    pub old: String,
    pub new: String,
    pub span: Option<Extent>,
}

#[derive(Deserialize)]
pub struct Extent {
    pub file: String,
    pub start: Point,
    pub end: Point,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Point {
    pub line: u32,
    pub column: u32,
    pub byte: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Omitted {
    pub errors: BTreeMap<String, u32>,
    pub warnings: BTreeMap<String, u32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Unchecked {
    pub blocked: Vec<String>,
    pub features: Vec<String>,
    pub files: Vec<String>,
    pub cfg: Vec<String>,
    pub more: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Tests {
    pub passed: u32,
    pub failed: u32,
    pub ignored: u32,
    pub running: Vec<String>,
    pub output: Vec<Output>,
}

#[derive(Deserialize)]
pub struct Output {
    #[serde(rename = "in")]
    pub test: Option<String>,
    pub at: String,
    pub text: String,
}

#[derive(Deserialize)]
pub struct Baseline {
    pub rev: String,
    pub known: u32,
    pub resolved: u32,
}

#[derive(Deserialize)]
pub struct Step {
    pub ran: String,
    pub status: String,
    pub reason: Option<String>,
}
