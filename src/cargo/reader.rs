//! Reads the lines of a build: diagnostics, finished units and cargo's own text.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use super::convert::{Converter, level_of};
use super::wire;
use crate::diagnostic::words::{clip, is_word_char, quoted};
use crate::diagnostic::{Diagnostic, Level, Merged, Note, NoteKind, Tool};
use crate::process::MAX_LINE;

/// How much of cargo's plain text is kept. The oldest lines go first.
const MAX_TEXT_BYTES: usize = 16 << 20;
const MAX_TEXT_LINE_CHARS: usize = 100_000;

/// A unit that cargo finished, or found fresh.
#[derive(Clone, Debug)]
pub struct Artifact {
    pub package_id: String,
    pub manifest: PathBuf,
    pub target: wire::Target,
    pub is_test: bool,
    pub features: Vec<String>,
    pub files: Vec<PathBuf>,
    pub executable: Option<PathBuf>,
    pub fresh: bool,
}

/// What a build did with the packages on this machine's own paths.
#[derive(Debug, Default)]
pub struct Build {
    pub artifacts: Vec<Artifact>,
    /// The package and output folder of each build script that ran or was fresh.
    pub scripts: Vec<(String, PathBuf)>,
    /// The manifest and target of each unit with an error.
    pub failed: HashSet<(PathBuf, wire::Target)>,
    /// What `build-finished` said. A proc macro can print one too, so a live run ignores it.
    pub success: Option<bool>,
    /// Whether any `build-finished` told of a failure. Saved streams can hold several builds.
    pub has_failed_build: bool,
    /// Whether any line was cargo's, or any was a bare compiler's.
    pub has_cargo_lines: bool,
    pub has_compiler_lines: bool,
}

pub struct Reader {
    pub converter: Converter,
    pub build: Build,
    text: VecDeque<String>,
    text_bytes: usize,
    /// Where a generic function was instantiated. rustc sends these apart from their errors.
    instantiations: BTreeSet<Note>,
}

pub enum Line {
    Diagnostic(Box<Diagnostic>),
    OtherJson,
    Text,
}

impl Reader {
    pub fn new(root: &Path, is_saved: bool) -> Reader {
        Reader {
            converter: Converter::new(root, is_saved),
            build: Build::default(),
            text: VecDeque::new(),
            text_bytes: 0,
            instantiations: BTreeSet::new(),
        }
    }

    pub fn read(&mut self, line: &str) -> Line {
        let read = self.read_json(line).or_else(|| {
            // A proc macro that prints no newline glues its text to the compiler's next message.
            let start = ["{\"$message_type\":", "{\"reason\":"].iter().find_map(|start| line.find(start))?;
            self.read_json(&line[start..])
                .or_else(|| unreadable(&line[start..]).map(|found| Line::Diagnostic(found.into())))
        });
        read.unwrap_or(Line::Text)
    }

    fn read_json(&mut self, line: &str) -> Option<Line> {
        if !line.starts_with('{') {
            return None;
        }
        let diagnostic = match serde_json::from_str::<wire::Envelope>(line) {
            Ok(envelope) if !envelope.reason.is_empty() => self.read_envelope(envelope),
            Ok(_) => None,
            Err(_) => {
                let message = serde_json::from_str::<wire::Message>(line).ok()?;
                self.build.has_compiler_lines = true;
                self.read_message(&message)
            }
        };
        Some(diagnostic.map_or(Line::OtherJson, |diagnostic| Line::Diagnostic(diagnostic.into())))
    }

    fn read_envelope(&mut self, envelope: wire::Envelope) -> Option<Diagnostic> {
        let is_local = envelope.package_id.contains("path+file:");
        let (manifest, target) = (envelope.manifest_path.unwrap_or_default(), envelope.target.unwrap_or_default());
        self.build.has_cargo_lines = true;
        self.build.success = envelope.success;
        self.build.has_failed_build |= envelope.success == Some(false);
        if let Some(message) = &envelope.message {
            let diagnostic = self.read_message(message)?;
            if diagnostic.level == Level::Error {
                self.build.failed.insert((manifest, target));
            }
            return Some(diagnostic);
        }
        match &*envelope.reason {
            "compiler-artifact" if is_local => self.build.artifacts.push(Artifact {
                package_id: envelope.package_id.into_owned(),
                manifest,
                target,
                is_test: envelope.profile.test,
                features: envelope.features,
                files: envelope.filenames,
                executable: envelope.executable,
                fresh: envelope.fresh,
            }),
            "build-script-executed" if is_local => {
                self.build.scripts.push((envelope.package_id.into_owned(), envelope.out_dir?))
            }
            _ => {}
        }
        None
    }

    fn read_message(&mut self, message: &wire::Message) -> Option<Diagnostic> {
        if let Some(function) = message.message.strip_prefix("the above error was encountered while instantiating ") {
            let note = self.converter.note(
                NoteKind::Label,
                &format!("while instantiating {function}"),
                message.spans.first()?,
            );
            self.instantiations.insert(note);
        }
        self.converter.diagnostic(message)
    }

    /// Keeps a line for [`Reader::take_text`].
    pub fn keep_text(&mut self, line: &str) {
        let line = anstream::adapter::strip_str(&clip(line, MAX_TEXT_LINE_CHARS)).to_string();
        self.text_bytes += line.len() + size_of::<String>();
        self.text.push_back(line);
        while self.text_bytes > MAX_TEXT_BYTES {
            self.text_bytes -= self.text.pop_front().map_or(self.text_bytes, |line| line.len() + size_of::<String>());
        }
    }

    pub fn take_text(&mut self) -> Vec<String> {
        self.text_bytes = 0;
        std::mem::take(&mut self.text).into()
    }

    /// The merged diagnostics in source order, each failed constant with the calls that evaluate it.
    pub fn finish(&self, merged: Merged) -> Vec<Diagnostic> {
        let mut diagnostics = merged.into_sorted();
        for diagnostic in diagnostics.iter_mut().filter(|diagnostic| diagnostic.code() == "E0080") {
            let said = format!("{} {}", diagnostic.message, diagnostic.label.as_deref().unwrap_or_default());
            let is_related = |note: &&Note| {
                let instance = quoted(&note.text).next().unwrap_or_default().trim_start_matches("fn ");
                // A method's constant belongs to its type: `S::<0>::new` evaluates `S::<0>::OK`.
                let owner = instance.rfind('>').map_or(instance, |end| &instance[..=end]);
                owner.contains(is_word_char) && said.contains(owner)
            };
            diagnostic.notes.extend(self.instantiations.iter().filter(is_related).cloned());
        }
        diagnostics
    }
}

/// What can be saved of a compiler message that is too long, or has a shape that we do not know.
fn unreadable(json: &str) -> Option<Diagnostic> {
    if !json.starts_with("{\"reason\":\"compiler-message\"") && !json.starts_with("{\"$message_type\":\"diagnostic\"") {
        return None;
    }
    let gist = serde_json::from_str::<wire::GistEnvelope>(json).map(|envelope| envelope.message);
    if let Ok(gist) = gist.or_else(|_| serde_json::from_str::<wire::Gist>(json)) {
        return Some(Diagnostic::new(Tool::Compiler, level_of(&gist.level)?, gist.message));
    }
    if json.len() < MAX_LINE / 2 {
        return None;
    }
    // The line was cut, so only its start is there: rustc's `rendered` or `message`, and the level.
    let start_of = |key: &str| Some(json.split_once(key)?.1.split(['"', '\\']).next()?.to_owned());
    let said = start_of("\"rendered\":\"").or_else(|| start_of("\"message\":\"")).unwrap_or_default();
    let is_warning = start_of("\"rendered\":\"")
        .or_else(|| start_of("\"level\":\""))
        .is_some_and(|level| level.starts_with("warning"));
    let message =
        format!("a compiler message is over the limit of {} MB; it starts: {}", MAX_LINE >> 20, clip(&said, 200));
    Some(Diagnostic::new(Tool::Cargo, if is_warning { Level::Warning } else { Level::Error }, message))
}
