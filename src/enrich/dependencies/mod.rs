//! Tells what the standard library or a dependency really offers, for an error that guessed wrong.
//!
//! `questions.rs` reads what an error asks, without opening any dependency. `paths.rs`, `crates.rs`,
//! `members.rs` and `bounds.rs` answer, and search through `lookup.rs`. `near_names.rs` decides what
//! may be said in the place of a missing name. This file adds the answers to the findings, with the
//! edits of Cargo.toml that they call for.

mod bounds;
mod crates;
mod lookup;
mod members;
mod near_names;
mod paths;
mod questions;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use lookup::{Answer, ApiLookup, ExportCache, Replacement};
pub(super) use lookup::{dependencies_of, depends_on, packages_with_library};
pub(super) use questions::manifest_key;
use questions::{ErrorContext, Question, duplicated_crate, failing_member};

use super::definitions::OwnCode;
use super::editor::{Substitution, Successor, substitute};
use super::errors::{FailingCode, Known, hide_guesses};
use crate::api::{Catalog, ChangelogEntry, DependencyKind};
use crate::cfgs::SourceCache;
use crate::diagnostic::{Diagnostic, Edit, Findings, Note, NoteKind, Problem, SourceFile};
use crate::log::OrLog;
use crate::options::Job;
use crate::runs::Outcome;
use crate::syntax::ItemKind;
use crate::tasks::blocking;
use crate::text::clip;
pub use crate::workspace::manifest::edit::Addition;
use crate::workspace::manifest::edit::{self, IsActive};
use crate::workspace::manifest::{Manifest, section_name};
use crate::workspace::{MANIFEST, WorkspaceState};

/// A report lists no more than about so many problems, and a flood must stay fast.
const MAX_PROBLEMS: usize = 40;
/// Of a missing crate's uses in one problem, so many decide which sections need it.
const MAX_USES: usize = 100;

/// The questions of the problem with this index.
struct Query<'a> {
    problem: usize,
    context: ErrorContext<'a>,
    questions: Vec<Question<'a>>,
}

impl<'a> Query<'a> {
    fn new(problem: usize, error: &'a Diagnostic, own: &'a OwnCode<'a>) -> Option<Query<'a>> {
        let context = ErrorContext::new(error, own)?;
        Some(Query {
            problem,
            questions: context.questions(),
            context,
        })
    }

    /// Lists the names of the crates that the failing code lacks.
    fn missing_crates(&self) -> impl Iterator<Item = &String> {
        self.questions.iter().filter_map(|question| match question {
            Question::Crate(path) => path.first(),
            _ => None,
        })
    }
}

/// All that the answers add to the problem with this index.
#[derive(Default)]
struct Reply {
    problem: usize,
    notes: Vec<Note>,
    /// The help and the edits of each fix.
    repairs: Vec<(String, Vec<Edit>)>,
    overrules_rustc: bool,
    /// What is proven to stand for each missing name.
    substitutions: Vec<Substitution>,
}

/// Adds notes and manifest fixes to the problems that have no known cause. The dependencies are
/// opened only if an error has a question.
pub(super) async fn add_api_notes(
    findings: &mut Findings,
    failing: &FailingCode,
    own: &OwnCode<'_>,
    outcome: &Outcome,
    job: &Job,
) {
    let started = Instant::now();
    let mut queries = blocking(|| queries(&findings.problems, own));
    let mut replies = Vec::new();
    // No dependency need be opened to refute that advice.
    for query in queries.extract_if(.., |query| query.questions.is_empty()) {
        replies.push(Reply {
            problem: query.problem,
            overrules_rustc: blocking(|| query.context.is_advised_to_add_own_code()),
            ..Reply::default()
        });
    }
    let may_misspell = findings
        .diagnostics()
        .any(|it| may_name_renamed_crate(it, own.state));
    let mut catalog = None;
    if !queries.is_empty() || may_misspell {
        catalog = open_catalog(&queries, outcome, job).await;
    }
    if let Some(catalog) = &catalog {
        replies.extend(blocking(|| reply_to_all(&queries, catalog)));
    }
    for reply in replies {
        add_reply(findings, reply, failing);
    }
    let Some(catalog) = catalog else {
        return;
    };
    for error in findings
        .problems
        .iter_mut()
        .flat_map(|it| &mut it.diagnostics)
    {
        if may_name_renamed_crate(error, own.state)
            && let Some(member) = failing_member(error, own.state)
        {
            let dependencies = dependencies_of(member, &catalog).as_slice();
            crates::respell_renamed_crates(error, dependencies, &catalog);
        }
    }
    fold_by_repair(&mut findings.problems);
    let elapsed = started.elapsed();
    tracing::info!("the look-ups in dependencies took {elapsed:.0?}");
}

async fn open_catalog(queries: &[Query<'_>], outcome: &Outcome, job: &Job) -> Option<Catalog> {
    // The settings in Cargo.toml may turn on features too.
    let mut job = job.clone();
    job.args = outcome.plan.compile_args();
    let workspace = &outcome.state.workspace;
    let catalog = if queries
        .iter()
        .any(|it| it.missing_crates().next().is_some())
    {
        Catalog::open_with_members(workspace, &job).await
    } else {
        Catalog::open(workspace, &job).await
    };
    catalog.or_log("look up the dependencies")
}

/// Whether rustc has a fix with a path for this error, in a package that renames a dependency.
fn may_name_renamed_crate(error: &Diagnostic, state: &WorkspaceState) -> bool {
    let mut edits = error.suggestions.iter().flat_map(|it| &it.edits);
    error.is_compile_error()
        && edits.any(|edit| edit.new.contains("::"))
        && failing_member(error, state)
            .is_some_and(|member| member.dependencies.iter().any(|it| it.rename.is_some()))
}

fn add_reply(findings: &mut Findings, mut reply: Reply, failing: &FailingCode) {
    let errors = findings.problems[reply.problem].diagnostics.iter();
    let pairs = errors.flat_map(|error| reply.substitutions.iter().map(move |it| (error, it)));
    if let Some(repair) = blocking(|| substitute(pairs, failing)) {
        reply.repairs.push(repair);
        reply.overrules_rustc = true;
    }
    for (help, edits) in reply.repairs {
        let repairs = &findings.problems[reply.problem].repairs;
        if repairs.iter().all(|repair| repair.edits != edits) {
            findings.add_repair(reply.problem, help, edits);
        }
    }
    let problem = &mut findings.problems[reply.problem];
    for note in reply.notes {
        if !problem.api_notes.contains(&note) {
            problem.api_notes.push(note);
        }
    }
    for error in &mut problem.diagnostics {
        if reply.overrules_rustc {
            hide_guesses(error, Known::RealApi);
        }
    }
}

/// Reads the questions of each problem's first error. A missing crate gets a query for each
/// package and section that needs it.
fn queries<'a>(problems: &'a [Problem], own: &'a OwnCode<'a>) -> Vec<Query<'a>> {
    let unexplained = (0..problems.len()).filter(|index| {
        let problem = &problems[*index];
        !problem.follows_edit || duplicated_crate(problem.lead()).is_some()
    });
    let leads = unexplained.filter_map(|index| Query::new(index, problems[index].lead(), own));
    let mut sources = SourceCache::new(own.state.clone());
    let mut queries: Vec<Query> = Vec::new();
    for lead in leads.take(MAX_PROBLEMS) {
        if lead.missing_crates().next().is_none() {
            queries.push(lead);
            continue;
        }
        let index = lead.problem;
        let others = problems[index].diagnostics.iter().take(MAX_USES).skip(1);
        let others = others.filter_map(|error| Query::new(index, error, own));
        for mut query in std::iter::once(lead).chain(others) {
            let context = &mut query.context;
            if context.section == DependencyKind::Normal && context.is_test_code(&mut sources) {
                context.section = DependencyKind::Development;
            }
            let key = |it: &Query<'a>| (it.problem, &it.context.member.id, it.context.section);
            if queries.iter().all(|other| key(other) != key(&query)) {
                queries.push(query);
            }
        }
    }
    // Tests can use what the package's other code needs anyway.
    for index in 0..queries.len() {
        let query = &queries[index];
        let is_needed_anyway = |other: &Query| {
            other.context.section == DependencyKind::Normal
                && other.context.member.id == query.context.member.id
                && other
                    .missing_crates()
                    .any(|name| query.missing_crates().any(|it| it == name))
        };
        if query.context.section == DependencyKind::Development
            && queries.iter().any(is_needed_anyway)
        {
            queries[index].context.section = DependencyKind::Normal;
        }
    }
    queries
}

/// Answers each query. A panic costs only the notes of one problem.
fn reply_to_all(queries: &[Query], catalog: &Catalog) -> Vec<Reply> {
    let exports = ExportCache::default();
    let mut replies = Vec::new();
    for query in queries {
        let work = || reply(query, &ApiLookup::new(catalog, &query.context, &exports));
        let result = catch_unwind(AssertUnwindSafe(work)).map_err(|_| "it panicked");
        replies.extend(result.or_log("look up an error"));
    }
    replies
}

fn reply(query: &Query, lookup: &ApiLookup) -> Reply {
    let questions = query.questions.iter();
    let answers = questions.filter_map(|it| Some((it, answer(lookup, it)?)));
    let (answered, answers): (Vec<_>, Vec<_>) = answers.unzip();
    let mut reply = Reply {
        problem: query.problem,
        overrules_rustc: query.context.is_advised_to_add_own_code(),
        ..Reply::default()
    };
    // rustc's guess may be for the one import of several that we know nothing of.
    if answers.len() == query.questions.len() {
        reply.overrules_rustc |= answers.iter().all(|answer| answer.overrules_rustc);
    }
    let mut changes = Vec::new();
    if answers
        .iter()
        .all(|it| it.change.is_none() && it.replacement.is_none())
    {
        changes.extend(lookup.enabling_feature_named_by_rustc());
    }
    let mut list = None;
    for (question, answer) in answered.into_iter().zip(answers) {
        list = list.or(answer.list);
        changes.extend(answer.change);
        if let Some(new) = answer.replacement {
            let mut text = format!(
                "use {}",
                near_names::title(&new.path, new.import.as_deref())
            );
            if query.questions.len() > 1 && !new.path.ends_with(&new.old_name) {
                text += &format!(" for `{}`", new.old_name);
            }
            reply.notes.push(lookup.quoting(text, new.def));
            reply
                .substitutions
                .extend(substitution(new, question, lookup));
        }
        reply.notes.extend(answer.notes);
    }
    reply.notes.extend(list);
    reply
        .repairs
        .extend(changes.iter().filter_map(|it| repair(it, lookup)));
    reply
}

/// Tells how to write a replacement into the code. `None` if an import cannot name it.
fn substitution(new: Replacement, question: &Question, lookup: &ApiLookup) -> Option<Substitution> {
    let catalog = lookup.catalog;
    let item = catalog.item(new.def);
    let mut old_parent = String::new();
    if let Question::Path(path) = question {
        old_parent = path[..path.iter().rposition(|it| *it == new.old_name)?].join("::");
    }
    let is_associated = matches!(
        catalog.item(catalog.parent(new.def)).kind,
        ItemKind::Impl | ItemKind::Trait
    );
    let title = format!("`{}` for `{}`", new.path, new.old_name);
    let successor = match question {
        Question::Member { .. } => Successor::Member {
            name: new.path,
            is_field: item.kind == ItemKind::Field,
            import: new.import,
        },
        _ if is_associated && lookup.context.error.code() == "E0432" => return None,
        _ => Successor::Item { path: new.path },
    };
    Some(Substitution {
        old_name: new.old_name,
        old_parent,
        successor,
        title,
    })
}

fn answer(lookup: &ApiLookup, question: &Question) -> Option<Answer> {
    match question {
        Question::Path(path) => paths::answer_path(lookup, path),
        Question::Name(name) => paths::answer_name(lookup, name),
        Question::Crate(path) => crates::answer_crate(lookup, path),
        Question::Copies(name) => crates::answer_copies(lookup, name),
        Question::MacroFeature(krate, words) => crates::answer_macro_feature(lookup, krate, words),
        Question::Member { kind, name, ty } => members::answer_member(lookup, *kind, name, ty),
        Question::Callee(name) => bounds::answer_callee(lookup, name),
        Question::Bounds(bounds) => bounds::answer_bounds(lookup, bounds),
    }
}

/// Makes one problem of all that the same edit of a manifest repairs.
fn fold_by_repair(problems: &mut Vec<Problem>) {
    for problem in std::mem::take(problems) {
        if !problem.follows_edit
            && !problem.repairs.is_empty()
            && let Some(earlier) = problems.iter_mut().find(|it| it.repairs == problem.repairs)
        {
            earlier.diagnostics.extend(problem.diagnostics);
            earlier.diagnostics.sort();
        } else {
            problems.push(problem);
        }
    }
}

/// A change to the dependency `key` of a manifest. The failing target uses `section`.
#[derive(Clone, Debug)]
pub enum ManifestChange {
    Features {
        key: String,
        features: Vec<String>,
        section: DependencyKind,
    },
    Add {
        key: String,
        addition: Addition,
        section: DependencyKind,
    },
}

/// The help and the edits that make a change in the failing member's manifest.
fn repair(change: &ManifestChange, lookup: &ApiLookup) -> Option<(String, Vec<Edit>)> {
    let state = lookup.context.own.state;
    let path = lookup.context.member.manifest_path.as_std_path();
    let file = state.workspace.relative(path);
    let is_active = |target: &str| lookup.catalog.matches_target(target);
    let edits = manifest_edits(change, &state.source(&file)?, &is_active)?;
    let mut help = match change {
        ManifestChange::Features { key, features, .. } => {
            format!("turn on {}", describe_features(features, key))
        }
        ManifestChange::Add { key, section, .. } => {
            format!("put `{key}` in [{}]", section_name(*section))
        }
    };
    if file != MANIFEST {
        help += &format!(" in {file}");
    }
    Some((help, edits))
}

/// Returns the edits that make a change, or `None` if there is nothing to do or no safe way.
pub fn manifest_edits(
    change: &ManifestChange,
    source: &SourceFile,
    is_active: IsActive,
) -> Option<Vec<Edit>> {
    let manifest = Manifest::from_source(source)?;
    match change {
        ManifestChange::Features {
            key,
            features,
            section,
        } => edit::add_features(&manifest, key, features, *section, is_active),
        ManifestChange::Add {
            key,
            addition: what,
            section,
        } => edit::add_dependency(&manifest, key, what, *section, is_active),
    }
}

/// Words such as "feature `derive` of serde".
fn describe_features(features: &[String], package: &str) -> String {
    let plural = if features.len() > 1 { "s" } else { "" };
    format!("feature{plural} `{}` of {package}", features.join("`, `"))
}

/// Quotes a changelog's entry.
pub(super) fn changelog_note(entry: &ChangelogEntry, catalog: &Catalog) -> Note {
    const MAX_CHARS: usize = 240;
    let span = catalog.span_in(&entry.file, entry.line);
    Note::new(NoteKind::Note, clip(&entry.text, MAX_CHARS), Some(span))
}
