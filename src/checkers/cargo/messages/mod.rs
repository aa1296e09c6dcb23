//! Reads the lines of a build into diagnostics and artifacts. No process is needed for that.
//!
//! [`MessageReader`] parses cargo's and rustc's JSON, for saved output too. [`Transcript`] adds what only
//! a live run has: its progress and its exit status.

mod convert;
mod corrections;
mod scripts;
mod wire;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use convert::{Converter, parse_level};
pub use scripts::{ScriptOutput, ScriptOutputs};

use super::{Build, Invocation, panic, stderr};
use crate::checkers::output::RunProgress;
use crate::diagnostic::{
    Diagnostic, DiagnosticSet, Level, Note, NoteKind, Origin, Reporter, edits_key, phrases,
};
use crate::process::{Exit, MAX_LINE_BYTES};
use crate::tasks::blocking;
use crate::text::{LineTail, clip, is_word_char, quoted};
use crate::workspace::{MirrorPaths, Workspace, WorkspaceState};

/// How much of cargo's plain text is kept. The oldest lines go first.
const MAX_TEXT_BYTES: usize = 16 << 20;
const JSON_STARTS: [&str; 3] = ["{\"$message_type\":", "{\"reason\":", "{\"message\":"];

/// All that one run of cargo has printed so far.
pub struct Transcript<'a> {
    state: &'a WorkspaceState,
    /// Where cargo runs.
    dir: &'a Path,
    progress: &'a RunProgress,
    reader: MessageReader,
    had_to_wait: bool,
    /// Whether cargo has named a package that it compiles.
    pub has_begun_compiling: bool,
    /// Whether cargo has said on stderr that everything compiled.
    pub is_built: bool,
    /// Set if cargo runs in the mirror, and its paths are to be read as the workspace's.
    pub mirror: Option<&'a MirrorPaths>,
}

impl<'a> Transcript<'a> {
    /// Begins the transcript of the plan's step at index `step`. Diagnostics go to `progress`.
    pub fn new(
        step: usize,
        state: &'a WorkspaceState,
        dir: &'a Path,
        progress: &'a RunProgress,
    ) -> Self {
        Transcript {
            state,
            dir,
            progress,
            reader: MessageReader::new(step, state, false),
            had_to_wait: false,
            has_begun_compiling: false,
            is_built: false,
            mirror: None,
        }
    }

    pub fn read(&mut self, line: &str, is_stderr: bool) {
        let line = &*self
            .mirror
            .map_or(line.into(), |it| it.with_real_paths(line));
        match self.reader.read(line) {
            ParsedLine::Diagnostic(diagnostic) => self.progress.add(*diagnostic),
            ParsedLine::Text if is_stderr => {
                self.reader.push_text(line);
                if let Some((verb, rest)) = stderr::parse_status(line) {
                    self.read_status(verb, rest);
                }
            }
            ParsedLine::Text | ParsedLine::OtherJson => {}
        }
    }

    fn read_status(&mut self, verb: &str, rest: &str) {
        self.has_begun_compiling |= matches!(verb, "Checking" | "Compiling" | "Documenting");
        match verb {
            "Blocking" => {
                self.had_to_wait |= !rest.contains("package cache");
                let activity = format!("{rest}, which another cargo holds");
                self.progress.announce(&activity);
            }
            "Finished" => self.is_built = true,
            "Generated" => {}
            _ => {
                let without_version = rest.split(" v").next().unwrap_or(rest);
                let activity = format!("{} {without_version}", verb.to_lowercase());
                self.progress.announce(&activity);
            }
        }
    }

    pub fn artifacts(&self) -> &Artifacts {
        &self.reader.artifacts
    }

    pub fn build<'b>(&'b self, invocation: Invocation<'b>) -> Build<'b> {
        Build {
            invocation,
            state: self.state,
            workspace: &self.state.workspace,
            artifacts: self.artifacts(),
            had_to_wait: self.had_to_wait,
        }
    }

    /// Whether cargo has printed any JSON, which it does only once a build has begun.
    pub fn has_json(&self) -> bool {
        self.reader.facts.has_cargo_lines
    }

    pub fn json_reports_success(&self) -> bool {
        self.reader.facts.success == Some(true)
    }

    /// Returns all diagnostics in source order, with the `failures` of what ran after the build. If
    /// cargo failed, there is an error among them.
    pub fn conclude(&mut self, exit: &Exit, failures: Vec<Diagnostic>) -> Vec<Diagnostic> {
        // Later steps, and builds in the mirror, are of other features, targets or revisions.
        if self.reader.step == 0 && self.mirror.is_none() {
            blocking(|| self.reader.script_outputs.save(&self.state.workspace));
        }
        let mut found = self.progress.found().clone();
        let has_errors = |found: &DiagnosticSet| found.iter().any(|it| it.level == Level::Error);
        let stderr_reader = stderr::StderrReader {
            workspace: &self.state.workspace,
            dir: self.dir,
            has_compiler_errors: has_errors(&found),
            has_stray_errors: has_errors(&found) && self.reader.facts.has_compiler_lines,
        };
        let mut text = self.reader.take_text();
        for diagnostic in stderr::diagnostics(&text, &stderr_reader) {
            // Any program in the build can print "error:", but only cargo's exit makes it one.
            if diagnostic.level == Level::Warning || !exit.is_success() {
                found.add(diagnostic);
            }
        }
        for failure in failures {
            found.add(failure);
        }
        if exit.was_killed || (!exit.is_success() && !has_errors(&found)) {
            let ending = &exit.description;
            let message = format!("cargo ended with {ending} before the check was complete");
            let mut failure = Diagnostic::new(Reporter::Cargo, Level::Error, message);
            text.retain(|line| stderr::parse_status(line).is_none());
            failure.notes.extend(panic::output_note(&text.join("\n")));
            found.add(failure);
        }
        self.reader.finish(found)
    }
}

/// What a build did with the local packages: the members and the path dependencies.
#[derive(Debug, Default)]
pub struct Artifacts {
    pub passed: Vec<Artifact>,
    /// The targets with an error, downloaded ones too.
    pub failed: HashSet<FailedTarget>,
    /// The build scripts that ran or were fresh.
    pub scripts: Vec<ScriptRun>,
    /// The `cfg`s that each package's build script set, by the package's id.
    pub script_cfgs: HashMap<String, Vec<String>>,
    /// The names of the packages that are proc macros, downloaded ones too.
    pub proc_macros: HashSet<String>,
    /// How many builds gave a diagnostic with the same first fix, by target and [`edits_key`].
    pub fix_counts: HashMap<(Arc<Origin>, u64), usize>,
}

/// A compilation that cargo finished, or found fresh.
#[derive(Clone, Debug)]
pub struct Artifact {
    pub package: String,
    pub package_id: String,
    pub manifest: PathBuf,
    pub target: wire::Target,
    pub is_test: bool,
    pub has_debug_assertions: bool,
    pub features: Vec<String>,
    pub files: Vec<PathBuf>,
    pub executable: Option<PathBuf>,
    pub fresh: bool,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct FailedTarget {
    pub package: String,
    pub manifest: PathBuf,
    pub target: wire::Target,
}

#[derive(Debug)]
pub struct ScriptRun {
    pub package_id: String,
    pub out_dir: PathBuf,
}

/// What kinds of JSON a stream has had.
#[derive(Debug, Default)]
pub struct StreamFacts {
    /// What `build-finished` said. It is no verdict, since a proc macro can print such a line too:
    /// <https://github.com/rust-lang/cargo/issues/8179>.
    pub success: Option<bool>,
    pub has_cargo_lines: bool,
    /// Whether any line was a compiler's message without cargo's envelope.
    pub has_compiler_lines: bool,
}

/// What a line of output turned out to be.
pub enum ParsedLine {
    Diagnostic(Box<Diagnostic>),
    OtherJson,
    Text,
}

/// Parses the lines of a build, one at a time.
pub struct MessageReader {
    pub artifacts: Artifacts,
    pub facts: StreamFacts,
    /// Those of downloaded packages too.
    script_outputs: ScriptOutputs,
    converter: Converter,
    workspace: Arc<Workspace>,
    step: usize,
    /// Each origin is allocated once, since a flood of diagnostics comes from a few compilations.
    origins: HashSet<Arc<Origin>>,
    text: LineTail,
    /// Where generic functions were instantiated. Rustc sends these apart from their errors.
    instantiations: BTreeSet<Note>,
}

impl MessageReader {
    pub fn for_saved(state: &WorkspaceState) -> MessageReader {
        MessageReader::new(0, state, true)
    }

    fn new(step: usize, state: &WorkspaceState, is_saved: bool) -> MessageReader {
        MessageReader {
            artifacts: Artifacts::default(),
            facts: StreamFacts::default(),
            script_outputs: ScriptOutputs::default(),
            converter: Converter::new(state.clone(), is_saved),
            workspace: state.workspace.clone(),
            step,
            origins: HashSet::new(),
            text: LineTail::new(MAX_TEXT_BYTES),
            instantiations: BTreeSet::new(),
        }
    }

    pub fn read(&mut self, line: &str) -> ParsedLine {
        if let Some(parsed) = self.read_json(line) {
            return parsed;
        }
        // A proc macro that prints no newline glues its text to the compiler's next message.
        let Some(start) = JSON_STARTS.iter().find_map(|start| line.find(start)) else {
            return ParsedLine::Text;
        };
        let json = &line[start..];
        let salvaged = || Some(ParsedLine::Diagnostic(salvage(json)?.into()));
        self.read_json(json)
            .or_else(salvaged)
            .unwrap_or(ParsedLine::Text)
    }

    fn read_json(&mut self, line: &str) -> Option<ParsedLine> {
        if !line.starts_with('{') {
            return None;
        }
        let diagnostic = match serde_json::from_str::<wire::Envelope>(line) {
            Ok(envelope) if !envelope.reason.is_empty() => self.read_envelope(envelope),
            Ok(_) => None,
            Err(_) => {
                let message = serde_json::from_str::<wire::Message>(line).ok()?;
                self.facts.has_compiler_lines = true;
                self.read_message(&message)
            }
        };
        Some(diagnostic.map_or(ParsedLine::OtherJson, |found| {
            ParsedLine::Diagnostic(found.into())
        }))
    }

    /// Notes what one of cargo's JSON lines says of a unit, and returns its diagnostic, if any.
    fn read_envelope(&mut self, envelope: wire::Envelope) -> Option<Diagnostic> {
        let package_id = envelope.package_id.into_owned();
        let manifest = envelope.manifest_path.unwrap_or_default();
        let target = envelope.target.unwrap_or_default();
        self.facts.has_cargo_lines = true;
        self.facts.success = envelope.success;
        if let Some(message) = &envelope.message {
            self.converter.enter_package(&manifest);
            let mut diagnostic = self.read_message(message)?;
            let root = target.src_path.clone();
            if diagnostic.level == Level::Error {
                self.artifacts.failed.insert(FailedTarget {
                    package: self.package_name(&package_id, &manifest),
                    manifest,
                    target,
                });
            }
            let origin = self.shared_origin(package_id, root);
            if let Some(fix) = diagnostic.fixes().next() {
                let key = (origin.clone(), edits_key(&fix.edits));
                *self.artifacts.fix_counts.entry(key).or_default() += 1;
            }
            diagnostic.origins = vec![origin];
            return Some(diagnostic);
        }
        if target.kind == ["proc-macro"] {
            let name = wire::package_name(&package_id);
            self.artifacts.proc_macros.insert(name.to_owned());
        }
        if let Some(out_dir) = envelope.out_dir.clone() {
            let cfgs = envelope.cfgs.clone();
            self.script_outputs
                .add(package_id.clone(), ScriptOutput { out_dir, cfgs });
        }
        let is_local = package_id.contains("path+file:");
        if is_local && envelope.reason == "compiler-artifact" {
            self.artifacts.passed.push(Artifact {
                package: self.package_name(&package_id, &manifest),
                package_id,
                manifest,
                target,
                is_test: envelope.profile.test,
                has_debug_assertions: envelope.profile.debug_assertions,
                features: envelope.features,
                files: envelope.filenames,
                executable: envelope.executable,
                fresh: envelope.fresh,
            });
        } else if is_local && envelope.reason == "build-script-executed" {
            let cfgs = &mut self.artifacts.script_cfgs;
            cfgs.insert(package_id.clone(), envelope.cfgs);
            self.artifacts.scripts.push(ScriptRun {
                package_id,
                out_dir: envelope.out_dir?,
            });
        }
        None
    }

    fn package_name(&self, id: &str, manifest: &Path) -> String {
        let dir = manifest.parent();
        match dir.and_then(|dir| self.workspace.member_in(dir)) {
            Some(member) => member.name.to_string(),
            None => wire::package_name(id).to_owned(),
        }
    }

    fn shared_origin(&mut self, package: String, target: PathBuf) -> Arc<Origin> {
        let origin = Origin {
            step: self.step,
            package,
            target,
        };
        if let Some(known) = self.origins.get(&origin) {
            return known.clone();
        }
        let origin = Arc::new(origin);
        self.origins.insert(origin.clone());
        origin
    }

    fn read_message(&mut self, message: &wire::Message) -> Option<Diagnostic> {
        if let Some(function) = phrases::instantiated_function(&message.message) {
            let text = format!("while instantiating {function}");
            let span = message.spans.first()?;
            let note = self.converter.note(NoteKind::Label, &text, span);
            self.instantiations.insert(note);
        }
        self.converter.diagnostic(message)
    }

    /// Stores a line of text, without its colors, for [`MessageReader::take_text`].
    pub fn push_text(&mut self, line: &str) {
        let plain = anstream::adapter::strip_str(line);
        self.text.push(&plain.to_string());
    }

    pub fn take_text(&mut self) -> Vec<String> {
        self.text.drain()
    }

    /// Sorts the diagnostics, and adds to each failed constant the calls that evaluate it.
    pub fn finish(&self, merged: DiagnosticSet) -> Vec<Diagnostic> {
        let mut diagnostics = merged.into_sorted();
        for failure in diagnostics.iter_mut().filter(|it| it.code() == "E0080") {
            let headline = failure.headline();
            for note in &self.instantiations {
                let function = quoted(&note.text).next().unwrap_or_default();
                let path = function.trim_start_matches("fn ");
                // A method's constant belongs to its type: `S::<0>::new` evaluates `S::<0>::OK`.
                let owner = path.rfind('>').map_or(path, |end| &path[..=end]);
                if owner.contains(is_word_char) && headline.contains(owner) {
                    failure.notes.push(note.clone());
                }
            }
        }
        diagnostics
    }
}

/// Saves what it can of a compiler message that is too long, or has a shape that we do not know.
fn salvage(json: &str) -> Option<Diagnostic> {
    if !json.starts_with("{\"reason\":\"compiler-message\"")
        && !json.starts_with("{\"$message_type\":\"diagnostic\"")
    {
        return None;
    }
    let gist = serde_json::from_str::<wire::GistEnvelope>(json).map(|envelope| envelope.message);
    if let Ok(wire::Gist { message, level }) = gist.or_else(|_| serde_json::from_str(json)) {
        let level = parse_level(&level)?;
        return Some(Diagnostic::new(Reporter::Compiler, level, message));
    }
    if json.len() < MAX_LINE_BYTES / 2 {
        return None;
    }
    // The line was cut, so only its start is there: rustc's `rendered`, or `message` and `level`.
    let start_of = |key: &str| {
        let (_, value) = json.split_once(&format!("\"{key}\":\""))?;
        value.split(['"', '\\']).next()
    };
    let rendered = start_of("rendered");
    let start = rendered.or_else(|| start_of("message")).unwrap_or_default();
    let level = match rendered.or_else(|| start_of("level")) {
        Some(level) if level.starts_with("warning") => Level::Warning,
        _ => Level::Error,
    };
    let message = format!(
        "a compiler message is over the limit of {} MB; it starts: {}",
        MAX_LINE_BYTES >> 20,
        clip(start, 200)
    );
    Some(Diagnostic::new(Reporter::Cargo, level, message))
}
