//! Names a dependency that differs from HEAD as the cause of errors, and says what became of the
//! items that they use.
//!
//! `matching.rs` finds the changes of the API behind each error. This file makes one problem of the
//! errors that one edit repairs, with a fix where each successor is sure. `notes.rs` words them.

mod matching;
mod notes;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::rc::Rc;

use matching::{FailingFile, Link, Match, Matcher};

use super::causes::add_problem;
use super::definitions::OwnCode;
use super::editor::{Successor, old_name_at, without_overlaps};
use super::errors::{FailingCode, Known, hide_guesses};
use crate::api::{
    ApiChange, Catalog, Comparison, DependencyChange, Export, HeadManifests, LibraryVersion,
    Package,
};
use crate::diagnostic::{Diagnostic, Edit, Findings, Problem, Relevance, Span, Text, phrases};
use crate::log::OrLog;
use crate::options::Job;
use crate::runs::Outcome;
use crate::syntax::ItemKind;
use crate::tasks::blocking;
use crate::text::words;
use crate::workspace::manifest_dir;

/// In a flood, a problem's later errors follow its earlier ones.
const MAX_ERRORS_PER_PROBLEM: usize = 200;

type FailingFiles<'a> = HashMap<&'a Text, FailingFile<'a>>;

/// A changed dependency of one member.
struct Upgrade<'a> {
    change: &'a DependencyChange,
    member: &'a Package,
    package: &'a Package,
    catalog: &'a Catalog,
    /// `None` if the old version's source is not to be had.
    api: Option<Comparison<'a>>,
}

impl Upgrade<'_> {
    fn is_used_by(&self, error: &Diagnostic) -> bool {
        let mut origins = error.origins.iter();
        origins.any(|origin| origin.package == self.change.member)
    }
}

/// The errors that one edit repairs, or one edit made alike at each of them.
struct Group {
    upgrade: usize,
    /// Never empty. The first is the one that the others follow from.
    changes: Vec<Rc<ApiChange>>,
    errors: Vec<(Diagnostic, Vec<Match>)>,
    /// The call of a changed macro, since each call needs an edit of its own.
    macro_call: Option<Span>,
}

impl Group {
    fn has(&self, change: &ApiChange) -> bool {
        self.changes.iter().any(|it| it.key() == change.key())
    }

    fn absorb(&mut self, other: Group) {
        for change in other.changes {
            if !self.has(&change) {
                self.changes.push(change);
            }
        }
        self.errors.extend(other.errors);
    }

    fn is_removal(&self) -> bool {
        let mut changes = self.changes.iter();
        changes.all(|it| matches!(**it, ApiChange::Removed { .. }))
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
    // The settings in Cargo.toml may turn on features too.
    let mut job = job.clone();
    job.args = outcome.plan.compile_args();
    let (head, catalog) = tokio::join!(
        HeadManifests::read(workspace, &dirs),
        Catalog::open(workspace, &job)
    );
    let head = head.or_log("read the manifests at HEAD")?;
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
    });
    Some(())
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
    let find_matches = |error: &Diagnostic| -> Option<(usize, Vec<Match>)> {
        let file = file_of(error)?;
        let mut best: Option<(usize, Vec<Match>)> = None;
        for (index, upgrade) in upgrades.iter().enumerate() {
            if let Some(api) = &upgrade.api
                && upgrade.is_used_by(error)
            {
                let matches = Matcher::new(error, file, api, failing, own).matches();
                let link = |matches: &[Match]| matches.first().map(|it| it.link);
                if link(&matches) > best.as_ref().and_then(|(_, it)| link(it)) {
                    best = Some((index, matches));
                }
            }
        }
        best
    };

    let mut groups = Vec::new();
    for problem in findings.problems.iter_mut().filter(|it| is_open(it)) {
        take_explained_errors(problem, &find_matches, &mut groups);
    }
    findings.problems.retain(|it| !it.diagnostics.is_empty());
    for problem in findings.problems.iter_mut().filter(|it| is_open(it)) {
        let error = problem.lead();
        let mut concerned = upgrades.iter().filter(|it| {
            it.change.may_break(it.package) && matching::concerns(error, file_of(error), it)
        });
        problem
            .api_notes
            .extend(concerned.next().map(notes::heading));
    }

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
        let repair = repair(&group, api, &files);
        let notes = notes::describe(&group, upgrade, api);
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

/// Moves each error of a problem that has a cause to the group of that cause.
fn take_explained_errors(
    problem: &mut Problem,
    find_matches: &dyn Fn(&Diagnostic) -> Option<(usize, Vec<Match>)>,
    groups: &mut Vec<Group>,
) {
    let errors = std::mem::take(&mut problem.diagnostics);
    let examined = errors.iter().take(MAX_ERRORS_PER_PROBLEM);
    let mut causes: Vec<_> = examined.map(find_matches).collect();
    // The compiler says the same of all these errors, so weak evidence does not part them.
    let link = |cause: &Option<(usize, Vec<Match>)>| Some(cause.as_ref()?.1[0].link);
    if causes.iter().any(|it| link(it) > Some(Link::Part)) {
        for cause in causes.iter_mut().filter(|it| link(it) <= Some(Link::Part)) {
            *cause = None;
        }
    }
    let mut found = causes.iter().flatten();
    let mut common = found.next().cloned();
    if let Some((_, first)) = &common
        && found.any(|(_, other)| other[0].change.key() != first[0].change.key())
    {
        common = None;
    }
    causes.resize(errors.len(), None);

    for (error, cause) in errors.into_iter().zip(causes) {
        let Some((upgrade, matches)) = cause.or_else(|| common.clone()) else {
            problem.diagnostics.push(error);
            continue;
        };
        let group = Group {
            upgrade,
            changes: matches.iter().map(|it| it.change.clone()).collect(),
            macro_call: matches[0].macro_call.clone(),
            errors: vec![(error, matches)],
        };
        let is_same = |it: &&mut Group| {
            it.upgrade == upgrade && it.macro_call == group.macro_call && it.has(&group.changes[0])
        };
        match groups.iter_mut().find(is_same) {
            Some(earlier) => earlier.absorb(group),
            None => groups.push(group),
        }
    }
}

/// Joins each group to another one whose repair is its repair too.
fn join_by_repair(
    mut groups: Vec<Group>,
    upgrades: &[Upgrade],
    files: &FailingFiles,
) -> Vec<Group> {
    let rules = [is_argument_of, is_same_edit, was_taken_by];
    for rule in rules {
        let mut index = 0;
        while let Some(group) = groups.get(index) {
            let api = upgrades[group.upgrade].api.as_ref();
            let takes_it = |(other, host): &(usize, &Group)| {
                *other != index
                    && host.upgrade == group.upgrade
                    && [group, host].iter().all(|it| it.macro_call.is_none())
                    && api.is_some_and(|api| rule(group, host, api, files))
            };
            let Some((host, _)) = groups.iter().enumerate().find(takes_it) else {
                index += 1;
                continue;
            };
            let group = groups.remove(index);
            groups[if host > index { host - 1 } else { host }].absorb(group);
        }
    }
    for group in &mut groups {
        group.errors.sort_by(|(a, _), (b, _)| a.cmp(b));
        let errors = &group.errors;
        let used = || errors.iter().flat_map(|(_, matches)| matches);
        let first_use =
            |change: &Rc<ApiChange>| used().position(|it| it.change.key() == change.key());
        group.changes.sort_by_cached_key(first_use);
    }
    groups
}

/// Whether removed items stand only in calls of a removed function, which are to be rewritten.
fn is_argument_of(group: &Group, host: &Group, _: &Comparison, files: &FailingFiles) -> bool {
    let is_argument = |span: &Span| {
        let callees = host
            .errors
            .iter()
            .filter_map(|(error, _)| error.span.as_ref());
        let mut in_file = callees.filter(|callee| callee.file == span.file);
        files.get(&span.file).is_some_and(|file| {
            in_file.any(|callee| file.arguments_after(callee).contains(&span.bytes().start))
        })
    };
    let mut spans = group.errors.iter().map(|(error, _)| error.span.as_ref());
    group.is_removal() && host.is_removal() && spans.all(|span| span.is_some_and(is_argument))
}

/// Whether both need one edit made alike. Results that were closures are all called in one new way,
/// and the variants of an enum that have changed their form are all matched in one.
fn is_same_edit(group: &Group, host: &Group, api: &Comparison, _: &FailingFiles) -> bool {
    let all_changes = || group.changes.iter().chain(&host.changes);
    let are_edited = |kind| {
        all_changes().all(
            |it| matches!(&**it, ApiChange::Edited { now, .. } if api.new.item(now).kind == kind),
        )
    };
    let parents: BTreeSet<&str> = all_changes()
        .filter_map(|it| Some(it.now()?.parent_path()))
        .collect();
    let code = group.errors[0].0.code();
    let is_alike = match code {
        "E0618" => are_edited(ItemKind::Function),
        "E0532" | "E0533" | "E0769" => are_edited(ItemKind::Variant) && parents.len() == 1,
        _ => false,
    };
    (is_alike && code == host.errors[0].0.code()) || group.changes.iter().all(|it| host.has(it))
}

/// Whether types that are gone without a successor were in the old signature of a changed item.
/// They were there to serve it, and go with its repair.
fn was_taken_by(group: &Group, host: &Group, api: &Comparison, _: &FailingFiles) -> bool {
    let took_them = |change: &Rc<ApiChange>| {
        let Some(before) = change.before() else {
            return false;
        };
        let mut parts = api.old.members(before);
        parts.retain(|it| matches!(api.old.item(it).kind, ItemKind::Variant | ItemKind::Field));
        parts.push(before.clone());
        let used = || {
            parts
                .iter()
                .flat_map(|it| words(&api.old.item(it).signature))
        };
        let mut removed = group.changes.iter().filter_map(|it| it.before());
        !matches!(**change, ApiChange::Replaced { .. })
            && removed
                .all(|it| api.old.item(it).kind.is_type() && used().any(|word| word == it.name()))
    };
    group.is_removal() && host.changes.iter().any(took_them)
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
fn repair(group: &Group, api: &Comparison, files: &FailingFiles) -> Option<(String, Vec<Edit>)> {
    let mut edits = Vec::new();
    let mut pairs: Vec<String> = Vec::new();
    for (error, matches) in &group.errors {
        let Some(file) = error.span.as_ref().and_then(|it| files.get(&it.file)) else {
            continue;
        };
        for found in matches {
            if let ApiChange::Replaced { before, now } = &*found.change
                && api.new.is_enabled(now)
                && let Some(name) = old_name_at(error, before.name(), &file.parsed.source)
                && let Some(successor) = successor(before, now, api, file)
                && let Some(found) = file.editor().follow(name, before.parent_path(), &successor)
            {
                edits.extend(found);
                let pair = match successor {
                    Successor::Item { .. } => format!("`{}` for `{}`", now.path, before.path),
                    Successor::Member { .. } => {
                        let [old, new] = [(&api.old, before), (&api.new, now)]
                            .map(|(version, it)| version.short_path(it));
                        format!("`{new}` for `{old}`")
                    }
                };
                if !pairs.contains(&pair) {
                    pairs.push(pair);
                }
            }
        }
    }
    if edits.is_empty() {
        return None;
    }
    let help = match &pairs[..] {
        [only] => format!("use {only}"),
        [first, others @ ..] => format!("use {first}, and {} more", others.len()),
        [] => return None,
    };
    Some((help, without_overlaps(edits)))
}

fn successor(
    before: &Export,
    now: &Export,
    api: &Comparison,
    file: &FailingFile,
) -> Option<Successor> {
    let Some(owner) = api.new.owner(now) else {
        let path = now.path.clone();
        return Some(Successor::Item { path });
    };
    let mut import = None;
    if api.new.item(&owner).kind == ItemKind::Trait && !file.imports(&owner, &api.new) {
        // The repair of the old trait's import brings in its successor.
        let old_owner = api.old.owner(before)?;
        let follows = api
            .counterparts(&old_owner)
            .iter()
            .any(|it| it.def == owner.def);
        if !follows || !file.imports(&old_owner, &api.old) {
            import = Some(owner.path);
        }
    }
    Some(Successor::Member {
        name: now.name().to_owned(),
        is_field: api.new.item(now).kind == ItemKind::Field,
        import,
    })
}
