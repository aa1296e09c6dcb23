//! A record as readers see it. Its fields, in this order, are the JSON.

use serde::{Serialize, Serializer};

use super::excerpt::Excerpt;
use crate::diagnostic::{Level, Place};

#[derive(Clone, Debug, Serialize)]
pub struct Record {
    pub id: String,
    #[serde(serialize_with = "level_name")]
    pub level: Level,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub code: String,
    pub message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub label: String,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "place_text")]
    pub at: Option<Place>,
    #[serde(rename = "in", skip_serializing_if = "Option::is_none")]
    pub item: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Excerpt>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span: Option<Extent>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<NoteText>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fixes: Vec<Fix>,
    #[serde(skip_serializing_if = "is_one")]
    pub count: usize,
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "by_file")]
    pub also: Vec<Place>,
    #[serde(skip_serializing_if = "is_zero")]
    pub more: usize,
    #[serde(rename = "by", skip_serializing_if = "std::ops::Not::not", serialize_with = "analyzer_name")]
    pub is_analyzers: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct NoteText {
    pub text: String,
    /// In place of `at`, for the standard library and dependencies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "place_text")]
    pub at: Option<Place>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Excerpt>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span: Option<Extent>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Fix {
    pub id: String,
    pub help: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<EditText>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub auto: bool,
    #[serde(skip)]
    pub has_placeholders: bool,
    /// For one edit within a line: its place, and the line afterwards with the new text marked.
    #[serde(skip)]
    pub preview: Option<(Place, Excerpt)>,
}

#[derive(Clone, Debug, Serialize)]
pub struct EditText {
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "place_text")]
    pub at: Option<Place>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub old: String,
    pub new: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span: Option<Extent>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Extent {
    pub file: String,
    pub start: Point,
    pub end: Point,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Point {
    pub line: u32,
    pub column: u32,
    pub byte: u32,
}

fn level_name<S: Serializer>(level: &Level, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(level.name())
}

fn is_one(count: &usize) -> bool {
    *count == 1
}

fn place_text<S: Serializer>(place: &Option<Place>, serializer: S) -> Result<S::Ok, S::Error> {
    place.as_ref().map(Place::to_string).serialize(serializer)
}

/// `places` are in source order.
fn by_file<S: Serializer>(places: &[Place], serializer: S) -> Result<S::Ok, S::Error> {
    let files = places.chunk_by(|a, b| a.file == b.file);
    serializer
        .collect_map(files.map(|places| (&places[0].file, places.iter().map(Place::within_file).collect::<Vec<_>>())))
}

pub const ANALYZER_NAME: &str = "rust-analyzer";

fn analyzer_name<S: Serializer>(_: &bool, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(ANALYZER_NAME)
}

pub fn is_zero(number: &usize) -> bool {
    *number == 0
}

pub fn as_map<S: Serializer, V: Serialize>(pairs: &[(String, V)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(key, value)| (key, value)))
}
