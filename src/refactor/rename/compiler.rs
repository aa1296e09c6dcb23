//! Lets the compiler settle the words that rust-analyzer could not, and confirm the whole rename.
//!
//! With the item renamed, each of its remaining uses is an error that has the old name. So the code
//! is compiled, with the flags and in the doctests that hold the open words, until none is left.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context as _, Result, bail, ensure};

use super::draft::{Draft, Status, Version, Word};
use crate::diagnostic::{Diagnostic, SourceFile, StepEnd, Text};
use crate::enrich::old_name_at;
use crate::fix::{NewTexts, SkippedFix, Transaction};
use crate::options::{CargoArgs, Cfgs, CheckerName, Job, Targets};
use crate::refactor::Context;
use crate::refactor::formatting::keep_file_formatted;
use crate::runs::{self, Outcome};
use crate::syntax::{Medium, lex};
use crate::text::{clip, words};
use crate::workspace::WorkspaceState;

/// Stable cargo cannot compile doctests without running them, but it can run this in their place.
const IDLE_RUNNER: &str = "target.'cfg(all())'.runner=['rustc','--version','--']";
const MAX_ERROR_CHARS: usize = 200;

pub struct Compiler<'a> {
    context: &'a Context<'a>,
    transaction: &'a mut Transaction,
    /// The files as they were on disk before anything was written.
    state: &'a WorkspaceState,
    /// What each of the draft's files held then.
    on_disk: NewTexts,
    written: BTreeSet<Text>,
    /// The flags of the extra steps that the last check needed.
    extra_args: Vec<CargoArgs>,
    /// The steps that could not run.
    skipped: Vec<SkippedFix>,
}

/// A declaration that is renamed on trial, as the item's twin in another module.
struct TwinTrial {
    word: usize,
    missing_before: usize,
}

impl<'a> Compiler<'a> {
    pub fn new(
        draft: &Draft,
        state: &'a WorkspaceState,
        transaction: &'a mut Transaction,
        context: &'a Context<'a>,
    ) -> Result<Compiler<'a>> {
        let mut on_disk = NewTexts::new();
        for name in draft.sources.keys() {
            let source = state.source(name);
            let source = source.with_context(|| format!("{name} has changed meanwhile"))?;
            on_disk.insert(name.clone(), source.text);
        }
        Ok(Compiler {
            context,
            transaction,
            state,
            on_disk,
            written: BTreeSet::new(),
            extra_args: Vec::new(),
            skipped: Vec::new(),
        })
    }

    /// Settles the open words in code, and fails if the rename leaves an error that was not there.
    /// `gated` are the words whose code must be compiled, besides the open ones.
    pub async fn settle_code(
        &mut self,
        draft: &mut Draft,
        gated: &[usize],
        has_begun: bool,
    ) -> Result<()> {
        let mut covered = draft.select(|it| matches!(it.status, Status::Open | Status::Inferred));
        covered.extend(gated);
        covered.retain(|it| draft.words[*it].medium() != Medium::DocLink);
        let mut trial = None;
        let (version, after) = loop {
            let version = draft.renamed();
            let outcome = self.check_code(&covered, draft, &version).await?;
            if !learn_from(&outcome, draft, &version, &mut trial) {
                break (version, outcome);
            }
        };
        self.extra_args = after.cfg_steps.iter().map(|it| it.args.clone()).collect();
        for step in &after.findings.steps {
            if let StepEnd::Skipped(reason) = &step.end {
                let reason = reason.clone();
                let id = step.title.clone();
                self.skipped.push(SkippedFix { id, reason });
            }
        }

        let mut errors: Vec<&Diagnostic> = compile_errors(&after).collect();
        if has_begun {
            // The errors of the half-done rename may have hidden any others.
            errors.retain(|it| has_name(it, &draft.old) || has_name(it, &draft.new));
        }
        if errors.is_empty() {
            return Ok(());
        }
        let original = draft.original();
        let before = self.check_code(&covered, draft, &original).await?;
        let known: HashSet<_> = compile_errors(&before)
            .map(|error| error_key(error, &original, &version))
            .collect();
        errors.retain(|error| !known.contains(&error_key(error, &version, &version)));
        let Some(error) = errors.first() else {
            return Ok(());
        };
        let mut place = error
            .span
            .as_ref()
            .map_or(String::new(), |it| format!(" at {it}"));
        if let Some(flags) = error.extra_flags.first() {
            place += &format!(" with `{flags}`");
        }
        let message = clip(&error.message, MAX_ERROR_CHARS);
        bail!("the code would not compile{place}: {message}")
    }

    /// Settles the open words in doctests. Returns why it could not compile them all, if so.
    pub async fn settle_doctests(&mut self, draft: &mut Draft) -> Result<Option<&'static str>> {
        if self.transaction.is_dry_run() {
            return Ok(Some("a dry run compiles no doctests"));
        }
        let plain = self.workspace_args();
        let mut flag_sets = vec![plain.clone()];
        let extra = self.extra_args.iter().cloned();
        flag_sets.extend(extra.filter(|it| it.target_triples == plain.target_triples));
        let all_features = CargoArgs {
            all_features: true,
            ..plain
        };
        flag_sets.push(all_features.clone());
        for args in flag_sets {
            let mut pending = draft.select(|word| {
                word.status == Status::Open
                    && example_around(word, draft)
                        .is_some_and(|code| args != all_features || code.contains("cfg"))
            });
            while let Some(job) = self.doctest_job(&pending, draft, &args) {
                let version = draft.renamed();
                let Some(outcome) = self.run(&job, &version).await? else {
                    return Ok(Some("time ran out before the doctests were compiled"));
                };
                let statuses: Vec<Status> = draft.words.iter().map(|it| it.status).collect();
                learn_from(&outcome, draft, &version, &mut None);
                // An error may have hidden others in its doctest.
                pending = (0..statuses.len()).collect();
                pending.retain(|it| draft.words[*it].status != statuses[*it]);
            }
        }
        Ok(None)
    }

    /// Writes the final texts, and keeps each file formatted that was. Returns the steps that
    /// could not run.
    pub async fn finish(self, draft: &Draft) -> Result<Vec<SkippedFix>> {
        let mut texts = draft.renamed().texts;
        texts.retain(|name, text| self.written.contains(name) || *text != self.on_disk[name]);
        for (name, text) in &mut texts {
            let workspace = &self.state.workspace;
            keep_file_formatted(name, &self.on_disk[name], text, workspace).await;
        }
        self.transaction
            .write(&texts, self.state, self.context.call.view)?;
        Ok(self.skipped)
    }

    /// The caller's flags for the whole workspace, since a rename is never partial.
    fn workspace_args(&self) -> CargoArgs {
        let mut args = self.context.call.job.args.for_checker(CheckerName::Check);
        args.packages.clear();
        args.exclude.clear();
        args.targets = Targets::default();
        args.cfgs = None;
        args
    }

    /// Checks the workspace, with the extra steps that it takes to compile the `covered` words.
    async fn check_code(
        &mut self,
        covered: &[usize],
        draft: &Draft,
        version: &Version,
    ) -> Result<Arc<Outcome>> {
        let dir = self.context.call.job.dir.clone();
        let mut job = Job::new(dir, Some(CheckerName::Check), self.workspace_args());
        for word in covered.iter().map(|it| &draft.words[*it]) {
            let mut offset = version.bytes_now(&word.file, word.bytes()).start;
            if word.is_in_docs() {
                // A doctest has the `cfg`s of the item that follows it.
                let text = &version.texts[&word.file];
                let line = text[..offset].rfind('\n').unwrap_or(0);
                offset = lex(&text[line..])
                    .next()
                    .map_or(offset, |it| line + it.start);
            }
            let offsets = job
                .scope
                .to_cover
                .entry(self.state.workspace.absolute(&word.file));
            offsets.or_default().insert(offset);
            job.args.cfgs = Some(Cfgs::Touched);
        }
        self.run(&job, version).await?.context(
            "time ran out before the compiler had confirmed it; call again, or run it on the \
             command line",
        )
    }

    /// The job that compiles the doctests of some words. `None` if they are in none.
    fn doctest_job(&self, indices: &[usize], draft: &Draft, args: &CargoArgs) -> Option<Job> {
        let workspace = &self.state.workspace;
        let mut filters = BTreeSet::new();
        let mut packages = BTreeSet::new();
        for word in indices.iter().map(|it| &draft.words[*it]) {
            if word.medium() == Medium::Doctest
                && let Some(member) = workspace.member_containing(&workspace.absolute(&word.file))
                && member.targets.iter().any(|target| target.doctest)
                && (args.packages.is_empty() || args.packages.contains(&member.name))
            {
                filters.extend(doctest_filters(word, &draft.sources[&word.file]));
                packages.insert(member.name.to_string());
            }
        }
        packages.first()?;
        let mut args = args.clone();
        // A feature that the caller names may be another member's.
        if args.features.is_empty() {
            args.workspace = false;
            args.exclude.clear();
            args.packages = packages.into_iter().collect();
        }
        args.targets = Targets {
            doc: true,
            ..Targets::default()
        };
        args.trailing = filters.into_iter().collect();
        args.passthrough.config.push(IDLE_RUNNER.to_owned());
        let dir = self.context.call.job.dir.clone();
        Some(Job::new(dir, Some(CheckerName::Test), args))
    }

    /// Runs a job on a version of the texts: in place, or on a dry run in the mirror. Returns
    /// `None` at the call's deadline.
    async fn run(&mut self, job: &Job, version: &Version) -> Result<Option<Arc<Outcome>>> {
        let Context {
            call, scheduler, ..
        } = self.context;
        let mut texts = version.texts.clone();
        texts.retain(|name, text| self.written.contains(name) || *text != self.on_disk[name]);
        self.written.extend(texts.keys().cloned());
        self.transaction.write(&texts, self.state, call.view)?;
        let workspace = &self.state.workspace;
        if self.transaction.is_dry_run() {
            let buffers = texts.iter();
            let buffers = buffers.map(|(name, text)| (workspace.absolute(name), (**text).into()));
            let mut unsaved = self.state.snapshot.unsaved().clone();
            unsaved.extend(buffers);
            let check = runs::check_unsaved(scheduler, job, unsaved, &|_| {});
            let outcome = self
                .context
                .before_deadline("the dry run is still compiling", check);
            return Ok(Some(Arc::new(outcome.await?)));
        }
        let outcome = scheduler.join(job).await?.wait(call).await?;
        if outcome.is_running() {
            return Ok(None);
        }
        for (name, text) in &texts {
            let checked = outcome.state.source(name);
            ensure!(
                checked.is_some_and(|it| it.text == *text),
                "{name} was changed by someone else meanwhile"
            );
        }
        Ok(Some(outcome))
    }
}

/// The text of the doctest that holds a word.
fn example_around<'a>(word: &Word, draft: &'a Draft) -> Option<&'a str> {
    let bytes = word.occurrence.enclosure.clone()?;
    if word.medium() != Medium::Doctest {
        return None;
    }
    draft.sources[&word.file].text.get(bytes)
}

/// Filters that select a word's doctest, and few others.
fn doctest_filters(word: &Word, source: &SourceFile) -> Vec<String> {
    let file_name = word.file.rsplit('/').next().unwrap_or_default().to_owned();
    if !file_name.ends_with(".rs") {
        // An older rustdoc names the file that includes it.
        return vec![file_name, "lib.rs".to_owned()];
    }
    // A test's name ends in its first line, which rustdoc miscounts if anything interrupts the docs.
    let start = word.occurrence.enclosure.as_ref().map_or(0, |it| it.start);
    let line = source.line_at(start);
    let is_doc = |text: &&str| text.starts_with("///") || text.starts_with("//!");
    let above = (1..=line)
        .rev()
        .filter_map(|it| source.line(it))
        .map(str::trim_start);
    let mut interruption = above
        .skip_while(is_doc)
        .take_while(|it| !it.ends_with(['{', '}', ';']));
    if interruption.any(|it| is_doc(&it) || it.contains("doc") || it.starts_with("/*")) {
        return vec![file_name];
    }
    vec![format!("{})", line - 1), format!("{line})")]
}

/// Takes one step towards what the compiler wants, and returns whether any word has changed.
fn learn_from(
    outcome: &Outcome,
    draft: &mut Draft,
    version: &Version,
    trial: &mut Option<TwinTrial>,
) -> bool {
    let mut missing_old = marked_words(outcome, &draft.old, draft, version);
    missing_old.retain(|(it, _)| draft.words[*it].status == Status::Open);
    let mut missing_new = marked_words(outcome, &draft.new, draft, version);
    missing_new.retain(|(it, error)| draft.words[*it].is_renamed() && error.is_compile_error());
    // Under other flags, a renamed use may mean a twin that still has the old name.
    let under_flags = missing_new.iter().map(|(_, error)| error.extra_flags.len());
    let missing_under_flags: usize = under_flags.sum();

    if let Some(tried) = trial.take()
        && missing_under_flags >= tried.missing_before
    {
        draft.words[tried.word].status = Status::Rejected;
        return true;
    }
    if !missing_old.is_empty() {
        for (index, _) in missing_old {
            draft.words[index].status = Status::Inferred;
        }
        return true;
    }
    let is_candidate = |word: &Word| word.status == Status::Open && word.declaration().is_some();
    if missing_under_flags > 0
        && let Some(word) = draft.words.iter().position(is_candidate)
    {
        draft.words[word].status = Status::Inferred;
        *trial = Some(TwinTrial {
            word,
            missing_before: missing_under_flags,
        });
        return true;
    }
    missing_new.retain(|(it, _)| draft.words[*it].status == Status::Inferred);
    for (index, _) in &missing_new {
        draft.words[*index].status = Status::Rejected;
    }
    !missing_new.is_empty()
}

/// The words at which the compiler misses a name.
fn marked_words<'a>(
    outcome: &'a Outcome,
    name: &str,
    draft: &Draft,
    version: &Version,
) -> Vec<(usize, &'a Diagnostic)> {
    let mut sources: HashMap<&Text, SourceFile> = HashMap::new();
    let mut marked = Vec::new();
    for error in outcome.findings.diagnostics() {
        // A pattern that names no constant any more is a variable, which only this lint tells.
        let is_lost_pattern = error.code() == "non_snake_case"
            && error.message.starts_with("variable")
            && name.starts_with(char::is_uppercase);
        if (error.is_compile_error() || is_lost_pattern)
            && has_name(error, name)
            && let Some(file) = error.span.as_ref().map(|span| &span.file)
            && let Some(text) = version.texts.get(file)
        {
            let source = sources.entry(file);
            let source = source.or_insert_with(|| SourceFile::new(file.clone(), text.clone()));
            let offset = old_name_at(error, name, source).map(|bytes| bytes.start);
            let word = offset.and_then(|it| draft.find(file, version.original_offset(file, it)));
            marked.extend(word.map(|index| (index, error)));
        }
    }
    marked
}

fn compile_errors(outcome: &Outcome) -> impl Iterator<Item = &Diagnostic> {
    let all = outcome.findings.diagnostics();
    all.filter(|diagnostic| diagnostic.is_compile_error())
}

fn has_name(error: &Diagnostic, name: &str) -> bool {
    words(&error.headline()).any(|word| word == name)
}

/// Tells an error in the `checked` version by its code and by where it is in the `renamed` one.
fn error_key<'a>(
    error: &'a Diagnostic,
    checked: &Version,
    renamed: &Version,
) -> (&'a str, Option<(&'a Text, usize)>) {
    let place = error.span.as_ref().map(|span| {
        let offset = checked.original_offset(&span.file, span.bytes().start);
        (
            &span.file,
            renamed.bytes_now(&span.file, offset..offset).start,
        )
    });
    (error.code(), place)
}
