//! Runs `cargo deny check` for banned packages, licences, sources and advisories, and finds the
//! locations of its messages. Their labels have lines and text, but name no file.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::cargo::shell_text;
use super::interface::{Attempt, Checker, NotInstalled, Step, StepContext, Substitute};
use super::tool::{self, ReadSource};
use crate::diagnostic::{
    DENY_CODE, Diagnostic, Level, Note, NoteKind, Relevance, SourceFile, Span,
};
use crate::options::{CargoArgs, CheckerName, trailing};
use crate::tasks::blocking;
use crate::text::{char_offset, clip};
use crate::workspace::manifest::Manifest;
use crate::workspace::{MANIFEST, Package, Workspace, read_text};

const MISSING: NotInstalled = NotInstalled {
    program: "cargo-deny",
    command: "cargo install cargo-deny --locked",
};
const EXIT_USAGE_ERROR: i32 = 2;
const ADVISORIES: &str = "advisories";
const CHECKS: [&str; 4] = [ADVISORIES, "bans", "licenses", "sources"];
const CHECK_ALIASES: [&str; 3] = ["ban", "license", "all"];
const MAX_REASON_CHARS: usize = 160;
/// A longer chain of dependencies is shown without its middle.
const MAX_CHAIN_LENGTH: usize = 5;

pub struct Deny;

impl Checker for Deny {
    fn arguments(
        &self,
        mut given: CargoArgs,
        _: &CargoArgs,
        workspace: &Workspace,
    ) -> Result<CargoArgs> {
        let accepted = "`--exclude`, `--target` and those for features";
        given.refuse_unused(CheckerName::Deny, accepted)?;
        given.trailing.retain(|argument| argument != "check");
        let is_check = |name: &str| CHECKS.contains(&name) || CHECK_ALIASES.contains(&name);
        let checks = given
            .trailing
            .iter()
            .take_while(|name| is_check(name))
            .count();
        let flags = &given.trailing[checks..];
        ensure!(
            trailing::validate_lint_flags(flags).is_ok(),
            "`{}` is refused; deny takes {}, and then -A, -W or -D with a code",
            flags.join(" "),
            CHECKS.join(", ")
        );
        // Cargo-deny has dropped the singular names in 0.20.
        for name in &mut given.trailing[..checks] {
            if matches!(name.as_str(), "ban" | "license") {
                name.push('s');
            }
        }
        given.applied_defaults.targets = checks == 0;
        if checks == 0 {
            given.trailing.splice(0..0, configured_checks(workspace));
        }
        given.locked = workspace.is_locked(&given);
        Ok(given)
    }

    fn shell_text(&self, step: &Step) -> String {
        shell_text(&command_line(
            &step.args,
            step.args.manifest_path.as_deref(),
            None,
        ))
    }

    fn run<'a>(
        &self,
        step: &'a Step,
        context: &'a StepContext<'a>,
    ) -> BoxFuture<'a, Result<Attempt>> {
        run(step, context).boxed()
    }

    /// It fetches the advisories, so it must not run unasked.
    fn is_repeatable(&self) -> bool {
        false
    }
}

/// Finds the deny.toml that cargo-deny will use.
pub fn find_config(workspace: &Workspace) -> Option<PathBuf> {
    let names = ["deny.toml", ".deny.toml", ".cargo/deny.toml"];
    let dirs = workspace.root.ancestors();
    dirs.flat_map(|dir| names.map(|name| dir.join(name)))
        .find(|file| file.is_file())
}

/// Lists the checks that deny.toml has settings for, or all if it has none. Without settings the
/// licence check rejects every licence, which a project that only bans packages does not want.
fn configured_checks(workspace: &Workspace) -> Vec<String> {
    let text = find_config(workspace).and_then(|file| read_text(&file));
    let mut checks = CHECKS.map(str::to_owned).to_vec();
    if let Ok(settings) = toml_edit::Document::parse(text.unwrap_or_default())
        && CHECKS.iter().any(|check| settings.contains_key(check))
    {
        checks.retain(|check| settings.contains_key(check));
    }
    checks
}

fn command_line(args: &CargoArgs, manifest: Option<&Path>, format: Option<&str>) -> Vec<String> {
    let mut arguments = vec!["deny".to_owned(), "--workspace".to_owned()];
    for (flag, is_on) in [
        ("--locked", args.locked),
        ("--frozen", args.frozen),
        ("--offline", args.offline),
    ] {
        if is_on {
            arguments.push(flag.to_owned());
        }
    }
    for spec in &args.exclude {
        arguments.extend(["--exclude".to_owned(), spec.clone()]);
    }
    for flag in args.cfg_flags() {
        arguments.extend(flag.splitn(2, ' ').map(str::to_owned));
    }
    arguments.extend(manifest.map(tool::manifest_flag));
    arguments.extend(format.map(|format| format!("--format={format}")));
    arguments.push("check".to_owned());
    arguments.extend_from_slice(&args.trailing);
    arguments
}

async fn run(step: &Step, context: &StepContext<'_>) -> Result<Attempt> {
    let workspace = &context.state.workspace;
    if let Some(output) = tool::rejection(step, workspace) {
        return Ok(Attempt::Finished(output.into()));
    }
    // It does not look for a manifest above its directory, and finds deny.toml from the manifest.
    let mut manifest = workspace.root.join(MANIFEST);
    if let Some(mirror) = context.mirror {
        manifest = mirror.copy_of(&manifest);
    }
    let arguments = command_line(&step.args, Some(&manifest), Some("json"));
    let output = tool::run(&arguments, MISSING, step, context).await?;

    let found: Vec<Diagnostic> = blocking(|| {
        let config = find_config(workspace).map(|file| workspace.relative(&file));
        let read = |file: &str| context.state.source(file);
        diagnostics(&output.stderr, workspace, config.as_deref(), &read)
            .into_iter()
            .flat_map(|diagnostic| unwrap_cargo_errors(diagnostic, step, workspace))
            .collect()
    });
    // A failed check of the bans has this exit code too, but comes with a message.
    if output.exit.code == EXIT_USAGE_ERROR && found.is_empty() {
        let lines = output.stderr.iter().take_while(|line| !line.is_empty());
        let lines: Vec<&str> = lines.map(|line| line.trim()).collect();
        bail!("cargo-deny refuses to run: {}", lines.join(" "));
    }
    let is_about_database = |found: &&Diagnostic| {
        found.level == Level::Error
            && found.message.starts_with("failed to ")
            && found.message.contains(" advisory database")
    };
    if let Some(error) = found.iter().find(is_about_database) {
        return Ok(Attempt::Replaced(without_advisories(step, &error.message)?));
    }
    Ok(Attempt::Finished(output.finish(found, step).into()))
}

/// Replaces a message that quotes a failed `cargo metadata` by cargo's own errors.
fn unwrap_cargo_errors(
    diagnostic: Diagnostic,
    step: &Step,
    workspace: &Workspace,
) -> Vec<Diagnostic> {
    if let Some((_, quote)) = diagnostic
        .message
        .split_once("`cargo metadata` exited with an error: ")
    {
        let lines: Vec<String> = quote.lines().map(str::to_owned).collect();
        let errors = tool::cargo_errors(&lines, step, workspace);
        if !errors.is_empty() {
            return errors;
        }
    }
    vec![diagnostic]
}

/// Plans the other checks again and skips the advisories, since cargo-deny makes no check at all
/// without its database. Fails if the caller asked for the advisories, or nothing else is left.
fn without_advisories(step: &Step, error: &str) -> Result<Substitute> {
    let reason = format!(
        "the advisories could not be had: {}",
        clip(error, MAX_REASON_CHARS)
    );
    let checks = &step.args.trailing;
    let is_our_choice =
        step.args.applied_defaults.targets && checks.iter().any(|name| name == ADVISORIES);
    let has_others = checks
        .iter()
        .any(|name| name != ADVISORIES && CHECKS.contains(&name.as_str()));
    ensure!(
        is_our_choice && (has_others || step.role.is_optional),
        "{reason}"
    );
    let mut steps = Vec::new();
    if has_others {
        let mut others = step.clone();
        others.args.trailing.retain(|name| name != ADVISORIES);
        steps.push(others);
    }
    let mut skipped = step.clone();
    skipped.args.trailing = vec![ADVISORIES.to_owned()];
    skipped.role.skip_reason = Some(reason);
    steps.push(skipped);
    Ok(Substitute {
        steps,
        left_out: Vec::new(),
    })
}

/// One line of cargo-deny's JSON.
#[derive(Deserialize)]
struct JsonLine<'a> {
    #[serde(borrow)]
    fields: Message<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message<'a> {
    /// Set for a diagnostic.
    severity: String,
    /// Set for a line of its log.
    level: String,
    code: Option<String>,
    message: String,
    labels: Vec<Label>,
    notes: Vec<String>,
    /// For each package in question, the tree of the packages that depend on it.
    #[serde(borrow)]
    graphs: Vec<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Label {
    line: u32,
    column: usize,
    /// The underlined text.
    span: String,
    message: String,
}

#[derive(Deserialize)]
struct GraphNode<'a> {
    /// Absent if the node is a feature.
    #[serde(rename = "Krate")]
    krate: Option<Krate>,
    /// Parsed one level at a time, since graphs nest deeper than a recursive parser may go.
    #[serde(borrow, default)]
    parents: Vec<&'a RawValue>,
}

#[derive(Clone, Deserialize, PartialEq, Eq, Hash)]
struct Krate {
    name: String,
    version: String,
}

/// A path of dependencies from a member to the package in question. It is never empty.
type Chain = Vec<Krate>;

/// Parses the JSON lines on cargo-deny's stderr. `config` is the name of deny.toml.
pub fn diagnostics(
    stderr: &[String],
    workspace: &Workspace,
    config: Option<&str>,
    read: ReadSource,
) -> Vec<Diagnostic> {
    let mut converter = Converter {
        workspace,
        config,
        read,
        sources: HashMap::new(),
    };
    let mut found = Vec::new();
    for line in stderr {
        if let Ok(JsonLine { fields }) = serde_json::from_str(line) {
            found.extend(converter.convert(&fields));
        }
    }
    found
}

/// Turns cargo-deny's messages into diagnostics.
struct Converter<'a> {
    workspace: &'a Workspace,
    config: Option<&'a str>,
    read: ReadSource<'a>,
    /// The files read so far, by name.
    sources: HashMap<String, Option<SourceFile>>,
}

impl<'a> Converter<'a> {
    /// Returns `None` for a message that is neither an error nor a warning.
    fn convert(&mut self, message: &Message) -> Option<Diagnostic> {
        let level = match (message.severity.as_str(), message.level.as_str()) {
            ("error" | "bug", _) | (_, "ERROR") => Level::Error,
            ("warning", _) | (_, "WARN") => Level::Warning,
            _ => return None,
        };
        let code = match &message.code {
            Some(code) => format!("{DENY_CODE}::{code}"),
            None => DENY_CODE.to_owned(),
        };
        let text = self.workspace.with_relative_paths(&message.message);
        let mut diagnostic = Diagnostic::from_tool(&code, level, text);
        self.locate(&mut diagnostic, message);
        diagnostic.notes.extend(join_notes(&message.notes));
        if diagnostic.span.is_none()
            && let Some(config) = self.config
            && diagnostic.message.contains(config)
        {
            diagnostic.span = Some(Span::point(config, 0, 0));
        }
        Some(diagnostic)
    }

    /// Sets the span and adds the labels. A dependency's problem is located where a member pulls it
    /// in, and any other at its first label.
    fn locate(&mut self, diagnostic: &mut Diagnostic, message: &Message) {
        let graphs = message.graphs.iter();
        let chains: Vec<Chain> = graphs.flat_map(|graph| self.chains(graph)).collect();
        let member = match chains.first().map(Vec::as_slice) {
            Some([krate]) => self.member(krate),
            _ => None,
        };
        let label = |text: &str, span| Note::new(NoteKind::Label, text, span);
        let mut labels = Vec::new();
        if member.is_none() {
            for chain in &chains {
                labels.push(label(&chain_text(chain), self.chain_span(chain)));
            }
        }
        for own in &message.labels {
            match self.label_span(own, &chains) {
                Some(span) => labels.push(label(&own.message, Some(span))),
                None if own.message.is_empty() || own.message == "lock entries" => {}
                None => labels.push(label(&format!("`{}`: {}", own.span, own.message), None)),
            }
        }
        // A span without text around others says nothing.
        if labels.iter().any(|label| !label.text.is_empty()) {
            labels.retain(|label| !label.text.is_empty());
        }
        if let Some(first) = labels.iter().position(|label| label.span.is_some()) {
            let primary = labels.remove(first);
            diagnostic.span = primary.span;
            diagnostic.label = Some(primary.text).filter(|text| !text.is_empty());
        } else if let Some(manifest) = member.and_then(|member| self.manifest(member)) {
            diagnostic.span = manifest.package_name_span();
        }
        // The reason matters more than the other chains.
        labels.sort_by_key(|label| label.text.contains(" → "));
        diagnostic.notes = labels;
    }

    /// Finds the shortest chain through each dependency that a member declares, the shortest first.
    /// A package that is a member, or that no member uses, is a chain by itself.
    fn chains(&self, graph: &RawValue) -> Vec<Chain> {
        let Some((root, dependents)) = parse_graph(graph) else {
            return Vec::new();
        };
        let mut chains = Vec::new();
        let mut seen = HashSet::from([&root]);
        let mut pending = VecDeque::from([vec![&root]]);
        while let Some(chain) = pending.pop_front() {
            for dependent in dependents.get(chain[0]).into_iter().flatten() {
                let longer = [&[dependent], &chain[..]].concat();
                if self.member(dependent).is_some() {
                    chains.push(longer.into_iter().cloned().collect());
                } else if seen.insert(dependent) {
                    pending.push_back(longer);
                }
            }
        }
        if chains.is_empty() || self.member(&root).is_some() {
            chains.insert(0, vec![root]);
        }
        chains
    }

    fn member(&self, krate: &Krate) -> Option<&'a Package> {
        self.workspace.members.iter().find(|member| {
            member.name.as_str() == krate.name && member.version.to_string() == krate.version
        })
    }

    /// Finds where the member at the start of a chain declares the next package.
    fn chain_span(&mut self, chain: &Chain) -> Option<Span> {
        let member = self.member(&chain[0])?;
        let used = chain.get(1)?;
        let version = used.version.parse().ok();
        let declared = member
            .dependencies
            .iter()
            .filter(|declared| declared.name == used.name)
            .min_by_key(|declared| !version.iter().any(|version| declared.req.matches(version)))?;
        let key = declared.rename.as_ref().unwrap_or(&declared.name);
        self.manifest(member)?.dependency_span(key)
    }

    /// Finds the first file that has a label's text at its line and column: the manifest of a
    /// member in the chains, deny.toml, or the root manifest.
    fn label_span(&mut self, label: &Label, chains: &[Chain]) -> Option<Span> {
        let text = label.span.lines().next().filter(|text| !text.is_empty())?;
        let members = chains.iter().filter_map(|chain| self.member(&chain[0]));
        let mut files: Vec<String> = members.map(|member| self.manifest_name(member)).collect();
        files.extend(self.config.into_iter().chain([MANIFEST]).map(str::to_owned));
        files.into_iter().find_map(|file| {
            let source = self.source(file)?;
            let line = source.line_bytes(label.line)?;
            let start =
                line.start + char_offset(source.text.get(line)?, label.column.checked_sub(1)?);
            if !source.text[start..].starts_with(text) {
                return None;
            }
            source.span(start..start + text.len())
        })
    }

    fn manifest_name(&self, member: &Package) -> String {
        self.workspace.relative(member.manifest_path.as_std_path())
    }

    fn manifest(&mut self, member: &Package) -> Option<Manifest> {
        Manifest::from_source(self.source(self.manifest_name(member))?)
    }

    fn source(&mut self, name: String) -> Option<&SourceFile> {
        let entry = self.sources.entry(name);
        entry.or_insert_with_key(|name| (self.read)(name)).as_ref()
    }
}

/// Returns the package that a graph is about, and the direct dependents of each package in it.
fn parse_graph(graph: &RawValue) -> Option<(Krate, HashMap<Krate, Vec<Krate>>)> {
    let mut root = None;
    let mut dependents: HashMap<Krate, Vec<Krate>> = HashMap::new();
    let mut pending = VecDeque::from([(graph, None)]);
    while let Some((json, used)) = pending.pop_front() {
        let Ok(node) = serde_json::from_str::<GraphNode>(json.get()) else {
            continue;
        };
        root = root.or(node.krate.clone());
        if let (Some(used), Some(dependent)) = (&used, &node.krate) {
            let known = dependents.entry(Krate::clone(used)).or_default();
            if used != dependent && !known.contains(dependent) {
                known.push(dependent.clone());
            }
        }
        let nearest = node.krate.or(used);
        pending.extend(
            node.parents
                .into_iter()
                .map(|parent| (parent, nearest.clone())),
        );
    }
    Some((root?, dependents))
}

/// Writes a chain as `demo → a → b 1.0.0`.
fn chain_text(chain: &Chain) -> String {
    let mut names: Vec<&str> = chain.iter().map(|krate| krate.name.as_str()).collect();
    if names.len() > MAX_CHAIN_LENGTH {
        names.splice(2..names.len() - 2, ["…"]);
    }
    let version = chain.last().map_or("", |last| &last.version);
    format!("{} {version}", names.join(" → "))
}

/// Joins each indented note to the one before it, and puts the solution first. Notes of several
/// lines only describe a licence, so they are minor.
fn join_notes(texts: &[String]) -> Vec<Note> {
    let mut notes = Vec::new();
    for lines in texts.chunk_by(|_, text| text.starts_with("  ")) {
        let mut note = Note::plain(NoteKind::Note, lines.join("\n"));
        if lines.len() > 1 {
            note.relevance = Relevance::Minor;
        }
        notes.push(note);
    }
    notes.sort_by_key(|note| !note.text.starts_with("Solution: "));
    notes
}
