//! Names a dependency that differs from HEAD as the cause of errors, and says what became of the
//! items that they use.
//!
//! `matching.rs` finds the changes of the API behind each error, with the paths that
//! `failing_file.rs` resolves. `groups.rs` gathers the errors that one edit repairs, and `notes.rs`
//! words their changes. This file makes a problem of each group, with a fix for the successors that
//! are sure.

mod failing_file;
mod groups;
mod matching;
mod notes;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;

use failing_file::{FailingFile, FailingFiles};
use groups::{Cause, Group, join_by_repair, take_explained_errors};
use matching::Matcher;

use super::causes::add_problem;
use super::definitions::OwnCode;
use super::editor::{Substitution, Successor, substitute};
use super::errors::{FailingCode, Known, hide_guesses};
use crate::api::{
    ApiChange, Catalog, Comparison, DependencyChange, Export, HeadManifests, LibraryVersion,
    Package,
};
use crate::diagnostic::{Diagnostic, Edit, Findings, Problem, Relevance, phrases};
use crate::log::OrLog;
use crate::options::Job;
use crate::runs::Outcome;
use crate::syntax::ItemKind;
use crate::tasks::blocking;
use crate::workspace::manifest_dir;

/// How many changed dependencies are named at an error whose cause is not known.
const MAX_NAMED: usize = 3;

/// A changed dependency of one member.
struct Upgrade<'a> {
    change: &'a DependencyChange,
    member: &'a Package,
    package: &'a Package,
    catalog: &'a Catalog,
    /// `None` if the old version's source is not to be had.
    api: Option<Comparison<'a>>,
}

impl<'a> Upgrade<'a> {
    /// `old` is a catalog with the index of the old package in it.
    fn new(
        change: &'a DependencyChange,
        catalog: &'a Catalog,
        old: Option<(&'a Catalog, usize)>,
    ) -> Option<Upgrade<'a>> {
        let now = &change.now;
        let version =
            |catalog, package| LibraryVersion::new(catalog, Export::root(package, &now.name));
        let compare =
            |(old, root)| Comparison::new(version(old, root), version(catalog, now.package));
        Some(Upgrade {
            change,
            member: catalog.packages.iter().find(|it| it.id == change.member)?,
            package: &catalog.packages[now.package],
            catalog,
            api: old.map(compare),
        })
    }

    fn is_used_by(&self, error: &Diagnostic) -> bool {
        let mut origins = error.origins.iter();
        origins.any(|origin| origin.package == self.change.member)
    }
}

/// Regroups the errors that a changed dependency explains, among those without a known cause.
pub async fn add_causes(
    findings: &mut Findings,
    failing: &FailingCode,
    own: &OwnCode<'_>,
    outcome: &Outcome,
    job: &Job,
) -> Option<()> {
    let workspace = &outcome.state.workspace;
    let unexplained = findings.problems.iter().filter(|it| is_open(it));
    let origins = unexplained
        .flat_map(|it| &it.diagnostics)
        .flat_map(|it| &it.origins);
    let ids: BTreeSet<&str> = origins.map(|origin| &*origin.package).collect();
    let members = workspace.members.iter();
    let members = members.filter(|it| ids.contains(&*it.id.repr) && !it.dependencies.is_empty());
    let dirs: Vec<&Path> = members.map(manifest_dir).collect();
    if !outcome.has_uncommitted_manifest || dirs.is_empty() {
        return None;
    }
    let head = HeadManifests::read(workspace, &dirs).await;
    let head = head.or_log("read the manifests at HEAD")?;
    if !blocking(|| head.may_differ(workspace)) {
        return None;
    }
    // The settings in Cargo.toml may turn on features too.
    let mut job = job.clone();
    job.args = outcome.plan.compile_args();
    let catalog = Catalog::open(workspace, &job).await;
    let catalog = catalog.or_log("look up the dependencies")?;
    let changes = blocking(|| head.changes(workspace, &catalog.packages));
    if changes.is_empty() {
        return None;
    }
    let triple = catalog.triple().to_owned();
    let previous = head.packages(&changes, &triple, workspace, &job).await;
    blocking(|| {
        let previous = previous.map(|it| (catalog.with_packages(it.packages, workspace), it.roots));
        let upgrade = |(index, change): (usize, _)| {
            let old = previous.as_ref();
            let old = old.and_then(|(catalog, roots)| Some((catalog, roots[index]?)));
            Upgrade::new(change, &catalog, old)
        };
        let upgrades: Vec<Upgrade> = changes.iter().enumerate().filter_map(upgrade).collect();
        explain(findings, &upgrades, failing, own);
        name_versions(findings, &upgrades, failing, outcome);
    });
    Some(())
}

fn is_open(problem: &Problem) -> bool {
    problem.causes.is_empty() && problem.lead().is_compile_error()
}

fn explain(findings: &mut Findings, upgrades: &[Upgrade], failing: &FailingCode, own: &OwnCode) {
    let files = failing.files.iter();
    let files: FailingFiles = files
        .map(|(name, file)| (name, FailingFile::new(file)))
        .collect();
    let file_of = |error: &Diagnostic| files.get(&error.span.as_ref()?.file);
    let find_cause = |error: &Diagnostic| {
        let file = file_of(error)?;
        let causes = upgrades.iter().enumerate().filter_map(|(index, upgrade)| {
            let api = upgrade.api.as_ref()?;
            if !upgrade.is_used_by(error) {
                return None;
            }
            Cause::new(
                index,
                Matcher::new(error, file, api, failing, own).matches(),
            )
        });
        causes.min_by_key(|cause| Reverse(cause.link()))
    };

    let mut groups = Vec::new();
    for problem in findings.problems.iter_mut().filter(|it| is_open(it)) {
        take_explained_errors(problem, find_cause, &mut groups);
    }
    findings.problems.retain(|it| !it.diagnostics.is_empty());

    let is_blamed = |name: &str| {
        groups
            .iter()
            .any(|it| upgrades[it.upgrade].package.name == name)
    };
    let mut others: Vec<&Upgrade> = upgrades.iter().collect();
    others.retain(|it| it.change.may_break(it.package) && !is_blamed(&it.package.name));
    let others = notes::other_upgrades(&others);

    for group in join_by_repair(groups, upgrades, &files) {
        let upgrade = &upgrades[group.upgrade];
        let Some(api) = &upgrade.api else { continue };
        let repair = repair(&group, api, &files, failing);
        let notes = notes::describe(&group, upgrade, api, &files);
        // A missing feature is left to the look-up that knows how to turn it on.
        let lacks_feature = matches!(*group.changes[0], ApiChange::Disabled { .. });
        let mut errors = Vec::new();
        for (mut error, matches) in group.errors {
            for found in matches {
                hide_what_is_refuted(&mut error, &found.change, api);
            }
            errors.push(error);
        }
        let index = add_problem(findings, notes[0].clone(), errors);
        let problem = &mut findings.problems[index];
        problem.causes = vec![notes::heading(upgrade)];
        problem.causes.extend(others.clone());
        problem.causes.extend(notes);
        problem.follows_edit = !lacks_feature;
        if let Some((help, edits)) = repair {
            findings.add_repair(index, help, edits);
        }
    }
    findings.problems.sort_by(|a, b| a.lead().cmp(b.lead()));
}

/// Says which dependency has changed, for errors that no change of its API explains. That is worth
/// saying only if their own file is as it was, or the old API is unknown.
fn name_versions(
    findings: &mut Findings,
    upgrades: &[Upgrade],
    failing: &FailingCode,
    outcome: &Outcome,
) {
    let breaking = || upgrades.iter().filter(|it| it.change.may_break(it.package));
    for problem in findings.problems.iter_mut().filter(|it| is_open(it)) {
        let error = problem.lead();
        let name = error.span.as_ref().map_or("", |span| &span.file);
        let file = failing.files.get(name).map(FailingFile::new);
        let is_edited = outcome
            .uncommitted
            .contains(&outcome.state.workspace.absolute(name));
        let mut concerned: Vec<&Upgrade> = breaking().collect();
        concerned.retain(|it| {
            (!is_edited || it.api.is_none()) && matching::concerns(error, file.as_ref(), it)
        });
        // Then the manifests are all that has changed.
        if concerned.is_empty() && outcome.uncommitted.is_empty() {
            concerned.extend(breaking().filter(|it| it.is_used_by(error)));
        }
        concerned.truncate(MAX_NAMED);
        problem
            .api_notes
            .extend(concerned.into_iter().map(notes::heading));
    }
}

/// Hides what the compiler guesses of a missing name or of arguments, and its copy of a signature
/// that our note has.
fn hide_what_is_refuted(error: &mut Diagnostic, change: &ApiChange, api: &Comparison) {
    match change {
        ApiChange::Replaced { .. } => hide_guesses(error, Known::NewName),
        ApiChange::Removed { before, .. } => {
            // That a trait provides the method is no guess.
            let is_proven = error
                .fixes()
                .any(|it| phrases::offers_trait_import(&it.help));
            if !is_proven && api.old.item(before).kind != ItemKind::Impl {
                hide_guesses(error, Known::NewName);
            }
        }
        ApiChange::Edited { before, now } => {
            let item = api.new.item(now);
            if item.kind == ItemKind::Macro {
                return;
            }
            if error.code() == "E0061"
                && api.old.item(before).parameter_count() != item.parameter_count()
            {
                hide_guesses(error, Known::ArgumentOrder);
            }
            let header = api.new.catalog.span(now.def);
            for note in &mut error.notes {
                if note.relevance == Relevance::Useful && matching::points_into(note, &header) {
                    note.relevance = Relevance::Minor;
                }
            }
        }
        ApiChange::Disabled { .. } | ApiChange::Added { .. } => {}
    }
}

/// The help and the edits that put the sure successors in the place of the old items.
fn repair(
    group: &Group,
    api: &Comparison,
    files: &FailingFiles,
    failing: &FailingCode,
) -> Option<(String, Vec<Edit>)> {
    let mut substitutions = Vec::new();
    for (error, matches) in &group.errors {
        for found in matches {
            if let ApiChange::Replaced { before, now } = &*found.change
                && api.new.is_enabled(now)
                && let Some(file) = error.span.as_ref().and_then(|it| files.get(&it.file))
                && let Some(successor) = successor(error, before, now, api, file)
            {
                let title = format!(
                    "`{}` for `{}`",
                    api.new.short_path(now),
                    api.old.short_path(before)
                );
                let substitution = Substitution {
                    old_name: before.name().to_owned(),
                    old_parent: before.parent_path().to_owned(),
                    successor,
                    title,
                };
                substitutions.push((error, substitution));
            }
        }
    }
    substitute(
        substitutions.iter().map(|(error, it)| (*error, it)),
        failing,
    )
}

fn successor(
    error: &Diagnostic,
    before: &Export,
    now: &Export,
    api: &Comparison,
    file: &FailingFile,
) -> Option<Successor> {
    let Some(owner) = api.new.owner(now) else {
        let path = now.path.clone();
        return Some(Successor::Item { path });
    };
    let old_owner = api.old.owner(before)?;
    let has_same_owner = api
        .counterparts(&old_owner)
        .iter()
        .any(|it| it.def == owner.def);
    // A member that another trait has taken over needs an `impl` of that one.
    if !has_same_owner && matching::is_about_impl_member(error) {
        return None;
    }
    // The repair of the old trait's import brings in its successor.
    let is_in_scope =
        file.imports(&owner, &api.new) || (has_same_owner && file.imports(&old_owner, &api.old));
    let mut import = None;
    if api.new.item(&owner).kind == ItemKind::Trait
        && !is_in_scope
        && !matching::is_about_impl_member(error)
    {
        import = Some(owner.path);
    }
    Some(Successor::Member {
        name: now.name().to_owned(),
        is_field: api.new.item(now).kind == ItemKind::Field,
        import,
    })
}
