//! Turns the failures and warnings that cargo prints only as text into diagnostics. They have no
//! JSON form: <https://github.com/rust-lang/cargo/issues/8283>.

use std::path::{Path, PathBuf};

use super::panic;
use crate::diagnostic::{Diagnostic, Level, Note, NoteKind, Reporter, STALE_LOCK, Span};
use crate::text::{quoted, split_location};
use crate::workspace::manifest::{Dependency, Manifest};
use crate::workspace::{MANIFEST, TargetKind, Workspace, paths, read_text};

/// Cargo aligns the verb of a status line to end at this column.
const VERB_WIDTH: usize = 12;
const STATUS_VERBS: &[&str] = &[
    "Adding",
    "Blocking",
    "Checking",
    "Compiling",
    "Documenting",
    "Downgrading",
    "Downloaded",
    "Downloading",
    "Finished",
    "Generated",
    "Locking",
    "Removing",
    "Running",
    "Scraping",
    "Updating",
];

/// The headlines that only sum up, or that are about the network and not the project.
const NOISE: &[&str] = &[
    "build failed, waiting for other jobs",
    "build script logged errors",
    "spurious network error",
];

/// A dependency's name follows each of these, in backticks.
const BEFORE_DEPENDENCY: [&str; 7] = [
    "failed to get ",
    "no matching package named ",
    "searched package name: ",
    "failed to select a version for the requirement ",
    "failed to select a version for ",
    "error inheriting ",
    "` for dependency ",
];

/// Splits a status line, such as `    Checking demo v0.1.0`, into its verb and the rest.
pub fn parse_status(line: &str) -> Option<(&str, &str)> {
    let (verb, rest) = line.split_at_checked(VERB_WIDTH)?;
    let verb = STATUS_VERBS.iter().find(|it| **it == verb.trim_start())?;
    Some((verb, rest.strip_prefix(' ')?))
}

/// What is needed to make sense of the text of one run.
pub struct StderrReader<'a> {
    pub workspace: &'a Workspace,
    /// Where cargo ran.
    pub dir: &'a Path,
    /// Whether the compiler's own messages explain the failure of some unit.
    pub has_compiler_errors: bool,
    /// Whether some of those bypassed cargo, which then takes the failure for a crash.
    pub has_stray_errors: bool,
}

/// Makes a diagnostic of each error and warning in the lines that says something new.
pub fn diagnostics(lines: &[String], reader: &StderrReader) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    let mut has_errors = false;
    for block in split_blocks(lines) {
        let is_repeat = has_errors && block.is_about_unloaded_manifest();
        if !is_repeat && !block.starts_with_any(NOISE) && !reader.only_sums_up(&block) {
            has_errors |= block.level == Level::Error;
            found.push(reader.diagnostic(&block));
        }
    }
    found
}

/// An `error:` or `warning:` line with the lines that belong to it.
struct Block<'a> {
    level: Level,
    headline: &'a str,
    body: Vec<&'a str>,
    /// The lines since the last block that belong to none.
    before: Vec<&'a str>,
}

impl Block<'_> {
    fn starts_with_any(&self, starts: &[&str]) -> bool {
        starts.iter().any(|start| self.headline.starts_with(start))
    }

    /// Whether it only says what cargo failed to load, as it does after a manifest's syntax error.
    fn is_about_unloaded_manifest(&self) -> bool {
        let starts = [
            "failed to load manifest for ",
            "failed to parse manifest at ",
            "failed to get `",
        ];
        self.starts_with_any(&starts) && !self.body.iter().any(|line| line.contains("-->"))
    }
}

fn split_blocks(lines: &[String]) -> Vec<Block<'_>> {
    let mut blocks: Vec<Block> = Vec::new();
    let mut loose = Vec::new();
    let mut is_open = false;
    for line in lines {
        let headline = |prefix, level| Some((level, line.strip_prefix(prefix)?));
        let start = headline("error: ", Level::Error).or(headline("warning: ", Level::Warning));
        if let Some((level, headline)) = start {
            blocks.push(Block {
                level,
                headline,
                body: Vec::new(),
                before: std::mem::take(&mut loose),
            });
            is_open = !headline.starts_with("build failed, waiting");
        } else if parse_status(line).is_some() {
            is_open = false;
        } else if is_open && let Some(block) = blocks.last_mut() {
            block.body.push(line);
        } else {
            loose.push(line.as_str());
        }
    }
    blocks
}

impl StderrReader<'_> {
    /// Whether the compiler's own messages already tell all that this block does.
    fn only_sums_up(&self, block: &Block) -> bool {
        let headline = block.headline;
        if headline.starts_with("could not compile ") {
            let mut body = block.body.iter();
            let is_plain_failure = body.any(|line| line.ends_with("(exit status: 1)"));
            return (self.has_compiler_errors && headline.contains(" due to "))
                || (self.has_stray_errors && is_plain_failure);
        }
        let is_from_nextest =
            headline.starts_with("command `") && headline.ends_with("` exited with code 101");
        is_from_nextest
            || (headline.starts_with('`') && headline.contains(") generated "))
            || (self.has_compiler_errors && headline.starts_with("could not document "))
    }

    fn diagnostic(&self, block: &Block) -> Diagnostic {
        let Block { headline, body, .. } = block;
        if let Some(package) = headline.strip_prefix("failed to run custom build command for ") {
            return self.build_script_failure(package, body);
        }
        if let Some(diagnostic) = self.build_script_message(block) {
            return diagnostic;
        }
        if let Some(diagnostic) = self.lock_file_conflict(block) {
            return diagnostic;
        }
        // Newer versions of cargo name the manifest from the workspace root.
        let manifest_of = |dir| self.workspace.root.join(dir).join(MANIFEST);
        let (manifest, message) = match headline.split_once("Cargo.toml: ") {
            Some((dir, rest)) if Path::new(dir).is_absolute() || manifest_of(dir).is_file() => {
                (Some(manifest_of(dir)), rest)
            }
            _ => (None, *headline),
        };
        let mut diagnostic = Diagnostic::new(Reporter::Cargo, block.level, self.shortened(message));
        let names_lock_flag = message.contains("--locked") || message.contains("--frozen");
        if names_lock_flag && message.contains("lock file") {
            let help = "pass `--no-locked` among the cargo flags to let cargo update it";
            diagnostic.message = STALE_LOCK.into();
            diagnostic.span = Some(Span::point(&*self.workspace.lock_file_name(), 0, 0));
            diagnostic.notes.push(Note::plain(NoteKind::Help, help));
            return diagnostic;
        }
        let lines = [&[*headline], &body[..]].concat();
        let in_manifest = || self.manifest_location(manifest, &lines);
        diagnostic.span = self.arrow_location(body).or_else(in_manifest);
        diagnostic.label = body
            .iter()
            .find_map(|line| caret_label(line))
            .map(Into::into);
        diagnostic.notes = self.causes(body);
        if message.starts_with("could not ") {
            // The compiler died, often once for each target. Its last output came before cargo's.
            diagnostic.message = message.split(" (").next().unwrap_or(message).into();
            let output = panic::output_note(&block.before.join("\n"));
            diagnostic.notes.extend(output);
        }
        diagnostic
    }

    /// Reports the first conflict marker of a lock file that cargo could not parse. Cargo itself
    /// only names the syntax that it expected there.
    fn lock_file_conflict(&self, block: &Block) -> Option<Diagnostic> {
        if !block.headline.starts_with("failed to parse lock file") {
            return None;
        }
        let file = &self.workspace.absolute(&self.workspace.lock_file_name());
        let index = read_text(file)?
            .lines()
            .position(|it| it.starts_with("<<<<<<<"))?;
        let message = "the lock file has an unresolved merge conflict";
        let help = "keep one side of it, then `cargo diag --fix` adds what the other side needs";
        let mut diagnostic = Diagnostic::new(Reporter::Cargo, block.level, message);
        diagnostic.span = Some(self.point(file, u32::try_from(index + 1).ok()?, 0));
        diagnostic.notes.push(Note::plain(NoteKind::Help, help));
        Some(diagnostic)
    }

    /// Makes a note of each paragraph of the body, without drawn snippets and command lines.
    fn causes(&self, body: &[&str]) -> Vec<Note> {
        let mut notes = Vec::new();
        for paragraph in body.split(|line| matches!(line.trim(), "" | "Caused by:")) {
            let lines = paragraph.iter().map(|line| line.trim());
            let lines: Vec<_> = lines
                .filter(|it| !is_drawing(it))
                .map(without_command)
                .collect();
            let text = self.shortened(&lines.join("\n"));
            if !text.is_empty()
                && !text.starts_with("failed to load source for")
                && !text.starts_with("unable to update")
            {
                notes.push(Note::plain(NoteKind::Note, text));
            }
        }
        notes
    }

    /// Reports a failed build script by its panic, if it had one, and with the rest of its output.
    fn build_script_failure(&self, package: &str, body: &[&str]) -> Diagnostic {
        let name = package.trim_start_matches('`').split(' ').next();
        let name = name.unwrap_or_default();
        let body = body.iter().map(|it| it.strip_prefix("  ").unwrap_or(it));
        let mut body: Vec<&str> = body.collect();
        let is_heading = |line: &&str| matches!(*line, "--- stdout" | "--- stderr");
        let mut output = body.split_off(body.iter().position(is_heading).unwrap_or(body.len()));
        output.retain(|line| {
            let is_message = line.contains("warning=") || line.contains("error=");
            !line.starts_with("--- std") && (is_message || !line.starts_with("cargo:"))
        });
        let mut output = output.join("\n") + "\n";

        let message = format!("the build script of `{name}` failed");
        let mut failure = Diagnostic::new(Reporter::Cargo, Level::Error, message);
        failure.span = self.build_script_location(name);
        let panics = panic::find_all(&output);
        if let Some(panic) = panic::fatal_index(&panics, "main").map(|index| &panics[index]) {
            let message = format!("the build script of `{name}` panicked: {}", panic.message);
            failure.message = self.shortened(&message).into();
            let file = self.workspace.absolute(panic.file);
            if !self.workspace.is_foreign(&file) {
                failure.span = Some(self.point(&file, panic.line, panic.column));
            }
            output.replace_range(panic.bytes.clone(), "");
        } else {
            failure.notes = self.causes(&body);
            let is_advice = |note: &Note| note.text.starts_with("note: To improve backtraces");
            failure.notes.retain(|note| !is_advice(note));
        }
        if let Some(output) = panic::clean_output(&output) {
            let note = Note::plain(NoteKind::Output, self.shortened(&output));
            failure.notes.push(note);
        }
        failure
    }

    /// Converts `demo@0.1.0: text`, which comes from `cargo::warning` or `cargo::error`.
    fn build_script_message(&self, block: &Block) -> Option<Diagnostic> {
        let (package, text) = block.headline.split_once(':')?;
        let (name, _version) = package.split_once('@')?;
        if package.contains(' ') {
            return None;
        }
        let span = self.build_script_location(name);
        // Without a location, only the headline says which package it is from.
        let message = match span {
            Some(_) => text.trim(),
            None => block.headline,
        };
        Some(Diagnostic {
            span,
            ..Diagnostic::new(Reporter::Cargo, block.level, self.shortened(message))
        })
    }

    fn build_script_location(&self, package: &str) -> Option<Span> {
        let mut members = self.workspace.members.iter();
        let mut targets = members.find(|it| *it.name == package)?.targets.iter();
        let script =
            targets.find(|target| TargetKind::from_target(target) == TargetKind::BuildScript)?;
        Some(self.point(script.src_path.as_std_path(), 0, 0))
    }

    /// Reads the location from a line such as ` --> Cargo.toml:3:17`.
    fn arrow_location(&self, body: &[&str]) -> Option<Span> {
        let location = body
            .iter()
            .find_map(|it| it.trim_start().strip_prefix("--> "));
        let (file, line, column) = split_location(location?)?;
        Some(self.point(&self.dir.join(file), line, column))
    }

    /// Finds the manifest and the line that a message without a location is about. `named` is the
    /// manifest that its headline starts with, if any.
    fn manifest_location(&self, named: Option<PathBuf>, lines: &[&str]) -> Option<Span> {
        let workspace = self.workspace;
        if let Some((file, line)) = find_broken_path(lines, workspace) {
            return Some(self.point(&file, line, 0));
        }
        let unused_key = lines.first()?.split_once("unused manifest key: ");
        let mentioned = lines
            .iter()
            .flat_map(|line| quoted(line))
            .filter_map(manifest_in);
        let is_local = |path: &PathBuf| {
            path.is_absolute() && path.is_file() && !paths::is_foreign(path, &workspace.root)
        };
        let file = named
            .or_else(|| mentioned.filter(is_local).last())
            .or_else(|| unused_key.map(|_| workspace.root.join(MANIFEST)))?;

        // Older versions of cargo give the line of a syntax error only in the text.
        let stated_line = lines.iter().find_map(|line| {
            let (_, rest) = line.split_once("TOML parse error at line ")?;
            rest.split(',').next()?.parse().ok()
        });
        let key_line = || {
            let (_, key) = unused_key?;
            Manifest::read(&file)?.line_of_key(key)
        };
        let dependency_line = || {
            let spec = BEFORE_DEPENDENCY
                .iter()
                .find_map(|phrase| quoted_after(phrase, lines).next())?;
            line_of_dependency(&file, spec.split(' ').next()?)
        };
        let named_line = || line_of_named_entry(&file, lines);
        let line = stated_line
            .or_else(key_line)
            .or_else(dependency_line)
            .or_else(named_line);
        Some(self.point(&file, line.unwrap_or(0), 0))
    }

    fn point(&self, file: &Path, line: u32, column: u32) -> Span {
        let name = self.workspace.relative(&paths::normalize(file));
        Span::point(name, line, column)
    }

    /// Makes the paths in a text relative to the root, as they are everywhere else in a report.
    fn shortened(&self, text: &str) -> String {
        let root = &self.workspace.root;
        if root.parent().is_none() {
            return text.to_owned();
        }
        let text = text.replace(&format!(" ({})", root.display()), "");
        self.workspace.with_relative_paths(&text)
    }
}

/// Finds the entry whose key or value cargo names as its reason for refusing a manifest.
fn line_of_named_entry(file: &Path, lines: &[&str]) -> Option<u32> {
    let start = lines
        .iter()
        .rposition(|it| it.contains("failed to parse manifest at"))?;
    let reason = lines[start + 1..]
        .iter()
        .filter(|it| !it.trim_start().starts_with("help:"));
    let reason = reason.copied().collect::<Vec<_>>().join(" ");
    let is_quoted = |text: &str| {
        reason.contains(&format!("`{text}`")) || reason.contains(&format!("dependency ({text})"))
    };
    Manifest::read(file)?.line_of_best_entry(|key, values| {
        let is_in_words = |value: &&str| reason.contains(&format!("{key} {value} "));
        usize::from(is_quoted(key))
            + usize::from(values.iter().any(|value| is_quoted(value)))
            + 2 * usize::from(values.iter().any(is_in_words))
    })
}

/// Whether a line is part of a drawn snippet of source.
fn is_drawing(line: &str) -> bool {
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    // Rustfmt underlines a blank line without the margin.
    let is_underline = line.starts_with('^') && line.trim_start_matches('^').is_empty();
    line.starts_with("--> ") || is_underline || after_number.trim_start().starts_with('|')
}

/// Reads the label from a line such as `  |    ^^^ expected a string`.
fn caret_label(line: &str) -> Option<&str> {
    let drawing = line.trim_start().strip_prefix('|')?.trim_start();
    match drawing.strip_prefix('^')?.trim_start_matches('^').trim() {
        "" => None,
        label => Some(label),
    }
}

/// Drops the command from ``process didn't exit successfully: `rustc …` (signal: 9)``.
pub fn without_command(line: &str) -> String {
    let command = line.strip_prefix("process didn't exit successfully: `");
    match command.and_then(|rest| rest.rsplit_once("` (")) {
        Some((_, status)) => format!("the process ended with {}", status.trim_end_matches(')')),
        None => line.to_owned(),
    }
}

/// Reads a quote that is a manifest's path, or a package as `name version (directory)`.
fn manifest_in(quote: &str) -> Option<PathBuf> {
    match quote
        .strip_suffix(')')
        .and_then(|text| text.split_once(" ("))
    {
        Some((_, package_dir)) => Some(Path::new(package_dir).join(MANIFEST)),
        None if quote.ends_with(".toml") => Some(quote.into()),
        None => None,
    }
}

fn quoted_after<'a>(phrase: &'a str, lines: &'a [&str]) -> impl Iterator<Item = &'a str> {
    lines.iter().filter_map(move |line| {
        let (_, rest) = line.split_once(phrase)?;
        rest.strip_prefix('`')?.split('`').next()
    })
}

/// Finds the manifest and the line of a `path` that leads to no package. Cargo names only the
/// member, and each dependency on the way from it.
fn find_broken_path(lines: &[&str], workspace: &Workspace) -> Option<(PathBuf, u32)> {
    quoted_after("failed to read ", lines).next()?;
    let chain: Vec<&str> = quoted_after("failed to load manifest for dependency ", lines).collect();
    let (last, before) = chain.split_last()?;
    let member = quoted_after("workspace member ", lines).next();
    let mut file = member.map_or(&*workspace.root, Path::new).join(MANIFEST);
    for name in before {
        let (owner, path) = declared_path(&file, name, workspace)?;
        file = owner.with_file_name(path).join(MANIFEST);
    }
    let (owner, _) = declared_path(&file, last, workspace)?;
    line_of_dependency(&owner, last).map(|line| (owner, line))
}

/// Returns the manifest that has a dependency's `path`, and that path. For an inherited dependency
/// it is the workspace's manifest.
fn declared_path(file: &Path, name: &str, workspace: &Workspace) -> Option<(PathBuf, String)> {
    let owners = [file.to_owned(), workspace.root.join(MANIFEST)];
    owners.into_iter().find_map(|owner| {
        let manifest = Manifest::read(&owner)?;
        let path = manifest
            .dependencies_named(name)
            .iter()
            .find_map(Dependency::path)?;
        Some((owner, path.to_owned()))
    })
}

fn line_of_dependency(file: &Path, name: &str) -> Option<u32> {
    Some(Manifest::read(file)?.dependency_span(name)?.start.line)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads a line of cargo's in a workspace of one file, and returns its location and message.
    fn read_beside(file: &str, text: &str, line: &str) -> String {
        let root = tempfile::tempdir().unwrap();
        let file = root.path().join(file);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, text).unwrap();
        let reader = StderrReader {
            workspace: &Workspace::without_members(root.path().into()),
            dir: root.path(),
            has_compiler_errors: false,
            has_stray_errors: false,
        };
        let found = &diagnostics(&[line.to_owned()], &reader)[0];
        format!("{}: {}", found.span.as_ref().unwrap(), found.message)
    }

    #[test]
    fn a_manifest_may_be_named_from_the_root() {
        let line = "warning: a/Cargo.toml: unused manifest key: package.foo";
        assert_eq!(
            read_beside("a/Cargo.toml", "[package]\nfoo = 1\n", line),
            "a/Cargo.toml:2: unused manifest key: package.foo"
        );
    }

    #[test]
    fn a_merge_conflict_in_the_lock_file_is_named() {
        let line = "error: failed to parse lock file at: Cargo.lock";
        assert_eq!(
            read_beside("Cargo.lock", "version = 4\n<<<<<<< HEAD\n", line),
            "Cargo.lock:2: the lock file has an unresolved merge conflict"
        );
    }
}
