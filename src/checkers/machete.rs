//! `cargo machete`: dependencies that no source file names.

use std::path::Path;

use anyhow::{Result, ensure};
use futures::FutureExt;
use futures::future::BoxFuture;

use super::cargo::{selected, shell_text, validate_members};
use super::interface::{Attempt, Checker, NotInstalled, Step, StepContext};
use super::manifest::Manifest;
use super::output::StepOutput;
use super::tool::{self, Printed};
use crate::diagnostic::{Diagnostic, Level, MACHETE_CODE, Note, NoteKind, Safety, SourceFile, Span, Suggestion, Worth};
use crate::options::{CargoArgs, CheckerName};
use crate::tasks::blocking;
use crate::workspace::{MANIFEST, Workspace, read_text};

const MISSING: NotInstalled =
    NotInstalled { program: "cargo-machete", command: "cargo install cargo-machete --locked" };
const OWN_FLAGS: &[&str] = &["--with-metadata", "--no-ignore", "--skip-target-dir"];
const IF_NEEDED: &str =
    "if only a macro or a feature needs it, list it in `ignored` under [package.metadata.cargo-machete]";

pub struct Machete;

impl Checker for Machete {
    fn arguments(&self, mut given: CargoArgs, _: &CargoArgs, workspace: &Workspace) -> Result<CargoArgs> {
        given.refuse_unused(CheckerName::Machete, "`-p`, `--workspace` and `--exclude`")?;
        validate_members(&given, workspace)?;
        for word in &given.trailing {
            ensure!(
                OWN_FLAGS.contains(&word.as_str()),
                "`{word}` is refused; after `--`, machete takes {}",
                OWN_FLAGS.join(", ")
            );
        }
        given.workspace |= given.packages.is_empty();
        given.locked = workspace.is_locked(&given);
        // Given a folder, it would also take the packages below it that are no members.
        let manifests =
            selected(&given, workspace).map(|member| workspace.relative(member.manifest_path.as_std_path()));
        let manifests: Vec<String> = manifests.collect();
        given.trailing.extend(manifests);
        Ok(given)
    }

    fn shell_text(&self, step: &Step) -> String {
        shell_text(&[&["machete".to_owned()], &step.args.trailing[..]].concat())
    }

    fn run<'a>(&self, step: &'a Step, context: &'a StepContext<'a>) -> BoxFuture<'a, Result<Attempt>> {
        run(step, context).boxed()
    }
}

async fn run(step: &Step, context: &StepContext<'_>) -> Result<Attempt> {
    let workspace = &context.state.workspace;
    if let Some(attempt) = tool::rejection(step, workspace) {
        return Ok(attempt);
    }
    let mut words = vec!["machete".to_owned()];
    words.extend(step.args.trailing.iter().filter(|word| OWN_FLAGS.contains(&word.as_str())).cloned());
    words.extend(selected(&step.args, workspace).map(|member| member.manifest_path.to_string()));
    let printed = match run_on_lock_file(&words, step, context).await? {
        Ok(printed) => printed,
        Err(output) => return Ok(Attempt::Finished(output.into())),
    };
    let mut found = blocking(|| diagnostics(&printed.stdout, workspace, &|file| context.state.source(file)));
    // It goes on after a package that it cannot read, and may pass.
    let troubles = printed.stderr.iter().filter(|line| line.starts_with("error when handling "));
    found.extend(troubles.map(|line| Diagnostic::of_tool(MACHETE_CODE, Level::Warning, line.as_str())));
    Ok(Attempt::Finished(tool::conclude(found, &printed, step).into()))
}

/// With `--with-metadata` it runs `cargo metadata`, and cannot pass `--locked` on. So cargo is first asked whether
/// the lock file needs a change. The inner error is the step's output if it does.
async fn run_on_lock_file(
    words: &[String],
    step: &Step,
    context: &StepContext<'_>,
) -> Result<Result<Printed, StepOutput>> {
    let workspace = &context.state.workspace;
    // In the mirror the step is not locked, but it may still be about the user's own manifests.
    let is_on_real_files = context.mirror.is_some_and(|mirror| mirror.copy_of(&workspace.root) != workspace.root);
    if !words.iter().any(|word| word == "--with-metadata") || (step.args.may_write_lock_file() && !is_on_real_files) {
        return Ok(Ok(tool::run(words, MISSING, step, context).await?));
    }
    let manifest = format!("--manifest-path={}", workspace.root.join(MANIFEST).display());
    let question = ["metadata", "--locked", "--format-version=1", &manifest].map(str::to_owned);
    let answer = tool::run(&question, MISSING, step, &StepContext { mirror: None, ..*context }).await?;
    if !answer.exit.is_success() {
        return Ok(Err(tool::conclude(tool::cargo_errors(&answer.stderr, step, workspace), &answer, step)));
    }
    let before = read_text(workspace.lock_file());
    let printed = tool::run(words, MISSING, step, context).await?;
    // An unlocked cargo also rewrites a file that differs from its own only in comments and spacing.
    let facts = |text: &str| -> String {
        text.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace).collect()
    };
    if let (Some(before), Some(after)) = (before, read_text(workspace.lock_file()))
        && before != after
        && facts(&before) == facts(&after)
    {
        std::fs::write(workspace.lock_file(), before)?;
    }
    Ok(Ok(printed))
}

/// It prints `PACKAGE -- MANIFEST:`, and below that each dependency after a tab.
pub fn diagnostics(
    stdout: &[String],
    workspace: &Workspace,
    read: &dyn Fn(&str) -> Option<SourceFile>,
) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for section in stdout.chunk_by(|_, line| line.starts_with('\t')) {
        let Some((_, path)) = section[0].strip_suffix(':').and_then(|header| header.split_once(" -- ")) else {
            continue;
        };
        let name = workspace.relative(Path::new(path));
        let source = read(&name);
        let manifest = source.as_ref().and_then(Manifest::parse);
        found.extend(section[1..].iter().map(|key| unused(key.trim(), &name, manifest.as_ref())));
    }
    found
}

fn unused(key: &str, file: &str, manifest: Option<&Manifest>) -> Diagnostic {
    // It goes by names alone, so it can be wrong.
    let fix = |edits| Suggestion { help: "remove it".into(), safety: Safety::NeedsReview, edits, worth: Worth::Useful };
    Diagnostic {
        span: manifest.and_then(|manifest| manifest.dependency(key)).or(Some(Span::point(file, 0, 0))),
        notes: vec![Note::plain(NoteKind::LintLevel, IF_NEEDED)],
        suggestions: Vec::from_iter(manifest.and_then(|manifest| manifest.removal(key)).map(fix)),
        ..Diagnostic::of_tool(MACHETE_CODE, Level::Error, format!("unused dependency `{key}`"))
    }
}
