//! The editor's settings, and the capabilities that it and we declare.

use anyhow::{Context, Result};
use lsp_types::{CodeActionKind, TextDocumentSyncKind};
use serde_json::{Map, Value, json};

use crate::analyzer::positions::Encoding;
use crate::analyzer::{cfg_settings, merge_json};
use crate::options::{CargoArgs, CheckerName, ProjectSettings};

/// The name of our section in the editor's configuration.
pub const SECTION: &str = "cargo-diag";

#[derive(Clone, Debug, PartialEq)]
pub struct EditorSettings {
    pub checker: Option<CheckerName>,
    pub args: CargoArgs,
    pub max_diagnostics: usize,
    /// Whether unsaved text is checked too.
    pub is_live: bool,
    /// The settings for rust-analyzer, which are all keys that are not ours.
    pub analyzer: Value,
}

impl EditorSettings {
    pub fn new(max_diagnostics: usize) -> EditorSettings {
        EditorSettings {
            checker: None,
            args: CargoArgs::default(),
            max_diagnostics,
            is_live: false,
            analyzer: json!({}),
        }
    }

    /// These settings with those that `given` sets, directly or under our section's name.
    pub fn with(&self, given: &Value) -> Result<EditorSettings> {
        let mut settings = self.clone();
        let mut for_check = Map::new();
        let sections = [given, &given[SECTION]];
        for (key, value) in sections.into_iter().filter_map(Value::as_object).flatten() {
            if key == SECTION || value.is_null() || value == "" {
                continue;
            }
            match key.as_str() {
                "checker" | "args" => {
                    for_check.insert(key.clone(), value.clone());
                }
                "maxDiagnostics" => {
                    let limit = value
                        .as_u64()
                        .context("`maxDiagnostics` must be a whole number, 0 or more")?;
                    settings.max_diagnostics = limit.try_into().unwrap_or(usize::MAX);
                }
                "live" => {
                    settings.is_live = value.as_bool().context("`live` must be true or false")?;
                }
                "rust-analyzer" => merge_json(&mut settings.analyzer, value),
                _ => merge_json(&mut settings.analyzer, &json!({key: value})),
            }
        }
        // Lua has one kind of table, so an empty list may arrive as an empty object.
        for_check.retain(|key, value| key != "args" || *value != json!({}));
        let has_args = for_check.contains_key("args");
        let parsed = ProjectSettings::parse(&Value::Object(for_check))?;
        settings.checker = parsed.checker.or(settings.checker);
        if has_args {
            settings.args = parsed.args;
        }
        Ok(settings)
    }

    /// The settings for rust-analyzer, with the editor's own section for it on top. The features and
    /// the platform that `flags` name come last: an editor may send a default for every key.
    pub fn for_analyzer(&self, editor_section: &Value, flags: &CargoArgs) -> Value {
        let mut settings = self.analyzer.clone();
        merge_json(&mut settings, editor_section);
        merge_json(&mut settings, &cfg_settings(flags));
        settings
    }
}

#[derive(Clone, Copy, Default)]
pub struct EditorCapabilities {
    pub has_configuration: bool,
    pub has_progress: bool,
    /// Whether the editor can refuse an edit that is for another version of its buffer.
    pub has_versioned_edits: bool,
    /// Whether the editor asks for the edit of an action that comes without one.
    pub resolves_edits: bool,
    pub has_markdown: bool,
    pub wants_analyzer_status: bool,
    pub encoding: Encoding,
}

impl EditorCapabilities {
    /// Reads each field on its own, so that one of a shape unknown to lsp-types costs no other.
    pub fn from_json(raw: &Value) -> EditorCapabilities {
        let formats = raw["textDocument"]["hover"]["contentFormat"].as_array();
        let encodings = raw["general"]["positionEncodings"].as_array();
        let encoding = encodings.and_then(|names| names.iter().find_map(Encoding::from_json));
        let actions = &raw["textDocument"]["codeAction"];
        let resolved = actions["resolveSupport"]["properties"].as_array();
        EditorCapabilities {
            resolves_edits: actions["dataSupport"] == true
                && resolved.is_some_and(|names| names.contains(&json!("edit"))),
            has_configuration: raw["workspace"]["configuration"] == true,
            has_progress: raw["window"]["workDoneProgress"] == true,
            has_versioned_edits: raw["workspace"]["workspaceEdit"]["documentChanges"] == true,
            has_markdown: formats.is_none_or(|formats| formats.contains(&json!("markdown"))),
            wants_analyzer_status: raw["experimental"]["serverStatusNotification"] == true,
            encoding: encoding.unwrap_or_default(),
        }
    }
}

/// Our capabilities, merged with rust-analyzer's. Those are null if there is no rust-analyzer.
pub fn server_capabilities(encoding: Encoding, from_analyzer: &Value) -> Value {
    let mut kinds = vec![
        json!(CodeActionKind::QUICKFIX),
        json!(CodeActionKind::SOURCE_FIX_ALL),
    ];
    if let Some(theirs) = from_analyzer["codeActionProvider"]["codeActionKinds"].as_array() {
        kinds.extend(theirs.iter().filter(|kind| *kind != "quickfix").cloned());
    }
    let required = json!({
        "positionEncoding": encoding.name(),
        "textDocumentSync": {
            "openClose": true,
            "change": TextDocumentSyncKind::INCREMENTAL,
            "save": {},
        },
        "codeActionProvider": {"codeActionKinds": kinds, "resolveProvider": true},
        "workspace": {"workspaceFolders": {"supported": true, "changeNotifications": true}},
    });
    let mut capabilities = json!({"hoverProvider": true});
    merge_json(&mut capabilities, from_analyzer);
    merge_json(&mut capabilities, &required);
    if let Some(capabilities) = capabilities.as_object_mut() {
        // We pull rust-analyzer's diagnostics, and push the merged ones.
        capabilities.shift_remove("diagnosticProvider");
    }
    capabilities
}
