//! Reads an event's tool calls: which sources they may have written, and which of our own reports
//! they have shown to the model.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::diagnostic::Problem;
use crate::report::format::ROOT_TITLES;
use crate::text::is_listed;
use crate::workspace::{MANIFEST, Worktrees, is_rust, paths};

#[derive(Default)]
pub struct ToolCalls {
    /// The Rust files and manifests that the calls name, with links in their directories resolved.
    pub edited: Vec<PathBuf>,
    /// Whether a call may have written files that it does not name, as a shell command does.
    pub has_unnamed_writes: bool,
    /// The results of our MCP tools that came after the last other call that may have written.
    pub seen_reports: Vec<SeenReport>,
}

impl ToolCalls {
    /// `calls` are in the order in which they ran.
    pub fn parse(calls: &[Value], cwd: &Path) -> ToolCalls {
        let mut parsed = ToolCalls::default();
        for call in calls {
            let tool = call["tool_name"].as_str().unwrap_or_default();
            if is_read_only(tool) {
                continue;
            }
            let input = &call["tool_input"];
            let file = [&input["file_path"], &input["filePath"], &call["file_path"]]
                .into_iter()
                .find_map(Value::as_str);
            if file.is_none() {
                parsed.has_unnamed_writes = true;
            }
            for name in file.into_iter().chain(patched_files(input)) {
                let name = paths::without_slash_before_drive(name);
                let path = paths::in_real_dir(&cwd.join(name));
                parsed
                    .edited
                    .extend(path.filter(|path| is_rust(path) || path.ends_with(MANIFEST)));
            }
            if returns_our_report(tool) {
                parsed.seen_reports.extend(SeenReport::from_call(call, cwd));
            } else {
                parsed.seen_reports.clear();
            }
        }
        parsed
    }
}

/// Whether this is one of the hosts' tools that write no source. Missing one only costs time.
fn is_read_only(tool: &str) -> bool {
    const READ_ONLY: &str = "read readfile readmanyfiles grep grepsearch glob ls list listdirectory lsp \
        toolsearch webfetch websearch googlewebsearch todowrite writetodos updateplan viewimage";
    let name = tool.to_lowercase().replace('_', "");
    is_listed(READ_ONLY, &name)
}

/// The files that a patch names, in the format of Codex and opencode.
fn patched_files(input: &Value) -> impl Iterator<Item = &str> {
    const HEADERS: [&str; 4] = [
        "*** Add File: ",
        "*** Update File: ",
        "*** Delete File: ",
        "*** Move to: ",
    ];
    let patch = [&input["command"], &input["patchText"], input]
        .into_iter()
        .find_map(Value::as_str);
    let name_in = |line| {
        HEADERS
            .iter()
            .find_map(|header| str::strip_prefix(line, header))
    };
    patch
        .unwrap_or_default()
        .lines()
        .filter_map(name_in)
        .map(str::trim)
}

/// Whether this is one of our MCP tools that check. Each host puts the server's name before a
/// tool's in its own way.
fn returns_our_report(tool: &str) -> bool {
    let tool = tool.replace('-', "_");
    let own_name = tool
        .rsplit_once("cargo_diag_")
        .map(|(_, name)| name.trim_start_matches('_'));
    matches!(own_name, Some("check" | "fix" | "ready" | "test"))
}

/// A finished report that the model has been shown, so that the hook need not repeat its records.
///
/// The host gives us only the text that the model got. That may be JSON or the text format.
pub struct SeenReport {
    pub has_failed: bool,
    root: Option<PathBuf>,
    /// The directory that the call asked about, as far as the event tells.
    asked_dir: PathBuf,
    records: Vec<SeenRecord>,
    text: String,
}

impl SeenReport {
    /// `None` for a refusal, a check that is still running, or a result that the host has replaced.
    fn from_call(call: &Value, cwd: &Path) -> Option<SeenReport> {
        let path = cwd.join(call["tool_input"]["path"].as_str().unwrap_or_default());
        let path = paths::real(&path).unwrap_or(path);
        let asked_dir = if path.is_file() {
            path.parent()?
        } else {
            &path
        };
        SeenReport::find_in(&call["tool_response"], asked_dir)
    }

    /// Tries every string of a response, since each host wraps a result's text in its own way.
    fn find_in(response: &Value, asked_dir: &Path) -> Option<SeenReport> {
        match response {
            Value::String(text) => SeenReport::parse(text, asked_dir),
            Value::Array(parts) => parts
                .iter()
                .find_map(|part| SeenReport::find_in(part, asked_dir)),
            Value::Object(fields) => fields
                .values()
                .find_map(|field| SeenReport::find_in(field, asked_dir)),
            _ => None,
        }
    }

    pub fn parse(text: &str, asked_dir: &Path) -> Option<SeenReport> {
        // A host may put tags around the text.
        let mut lines = text
            .lines()
            .skip_while(|line| line.is_empty() || line.starts_with('<'));
        let first = lines.next()?;
        let json = serde_json::from_str::<Value>(first);
        let mut root = None;
        let mut records = Vec::new();
        let status = if let Ok(report) = &json {
            root = report["root"].as_str().map(PathBuf::from);
            records.extend(
                report["diagnostics"]
                    .as_array()?
                    .iter()
                    .map(SeenRecord::from_json),
            );
            report["status"].as_str()?
        } else {
            for (heading, rest) in lines.filter_map(|line| line.split_once(": ")) {
                if ROOT_TITLES.contains(&heading) {
                    root = Some(rest.into());
                } else {
                    records.push(SeenRecord::from_heading(heading));
                }
            }
            first.split_once(": ")?.0
        };
        if !matches!(status, "ok" | "failed") {
            return None;
        }
        Some(SeenReport {
            has_failed: status == "failed",
            root,
            asked_dir: asked_dir.to_owned(),
            records,
            text: text.into(),
        })
    }

    /// Whether the report is about the workspace at `root`. The MCP server stays where it was
    /// started when the agent enters a worktree, so among several worktrees only the report's own
    /// `root` tells.
    pub fn is_about(&self, root: &Path) -> bool {
        match &self.root {
            Some(named) => named == root,
            None => self.asked_dir == root && !Worktrees::around(root).are_several(),
        }
    }

    /// Those of a run's problems that it lists with all their locations.
    pub fn listed<'a>(&self, problems: &'a [Problem]) -> Vec<&'a Problem> {
        let titles: Vec<String> = problems.iter().map(problem_title).collect();
        let mut listed = Vec::new();
        for (problem, title) in problems.iter().zip(&titles) {
            let is_its_record = |record: &&SeenRecord| {
                record.title == *title && record.count >= problem.diagnostics.len()
            };
            // Of two problems with one title, a single record may be either.
            let namesakes = titles.iter().filter(|other| *other == title).count();
            if self.records.iter().filter(is_its_record).count() >= namesakes {
                listed.push(problem);
            }
        }
        listed
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.text.contains(text)
    }
}

struct SeenRecord {
    /// Its code and its first location.
    title: String,
    count: usize,
}

impl SeenRecord {
    fn from_json(record: &Value) -> SeenRecord {
        let text = |key: &str| record[key].as_str().unwrap_or_default();
        SeenRecord {
            title: title(text("code"), text("at")),
            count: record["count"].as_u64().unwrap_or(1) as usize,
        }
    }

    /// Parses a heading such as `warning unused_mut src/lib.rs:2:9 ×3 in f`.
    fn from_heading(heading: &str) -> SeenRecord {
        let words: Vec<&str> = heading
            .split(' ')
            .skip_while(|word| matches!(*word, "error" | "warning"))
            .collect();
        let is_detail = |word: &&str| matches!(*word, "in" | "by") || word.starts_with(['×', '(']);
        let (title, details) =
            words.split_at(words.iter().position(is_detail).unwrap_or(words.len()));
        let count = details
            .first()
            .and_then(|word| word.strip_prefix('×')?.parse().ok());
        SeenRecord {
            title: title.join(" "),
            count: count.unwrap_or(1),
        }
    }
}

fn problem_title(problem: &Problem) -> String {
    let lead = problem.lead();
    let location = lead.span.as_ref().map(ToString::to_string);
    title(lead.code(), &location.unwrap_or_default())
}

fn title(code: &str, location: &str) -> String {
    format!("{code} {location}").trim().to_owned()
}
