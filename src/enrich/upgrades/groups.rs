//! Gathers the errors that follow from a changed dependency by the edit that repairs them.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::Upgrade;
use super::failing_file::FailingFiles;
use super::matching::{Link, Match, is_about_impl_member};
use crate::api::{ApiChange, Comparison};
use crate::diagnostic::{Diagnostic, Problem, Span};
use crate::syntax::ItemKind;
use crate::text::{is_listed, words};

/// In a flood, a problem's later errors follow its earlier ones.
const MAX_ERRORS_PER_PROBLEM: usize = 200;

/// The changes behind one error, in the upgrade with this index.
#[derive(Clone)]
pub struct Cause {
    upgrade: usize,
    /// Never empty.
    matches: Vec<Match>,
}

impl Cause {
    pub fn new(upgrade: usize, matches: Vec<Match>) -> Option<Cause> {
        matches.first()?;
        Some(Cause { upgrade, matches })
    }

    pub fn link(&self) -> Link {
        self.matches[0].link
    }

    fn is_same(&self, other: &Cause) -> bool {
        self.upgrade == other.upgrade
            && self.matches[0].change.key() == other.matches[0].change.key()
    }
}

/// The errors that one edit repairs, or one edit made alike at each of them.
pub struct Group {
    pub upgrade: usize,
    /// Never empty.
    pub changes: Vec<Rc<ApiChange>>,
    pub errors: Vec<(Diagnostic, Vec<Match>)>,
    /// The call of a changed macro, since each call needs an edit of its own.
    macro_call: Option<Span>,
}

impl Group {
    fn has(&self, change: &ApiChange) -> bool {
        self.changes.iter().any(|it| it.key() == change.key())
    }

    fn has_all_of(&self, other: &Group) -> bool {
        other.changes.iter().all(|it| self.has(it))
    }

    fn absorb(&mut self, other: Group) {
        for change in other.changes {
            if !self.has(&change) {
                self.changes.push(change);
            }
        }
        self.errors.extend(other.errors);
    }

    /// Whether its errors are about the members of an `impl`, whose repair is not that of a use.
    fn is_in_impl(&self) -> bool {
        is_about_impl_member(&self.errors[0].0)
    }

    /// Whether its errors need the same edit at a macro's call as another's: derives for the traits
    /// that are missing, or else whatever an error of one code needs.
    fn has_call_repair_of(&self, other: &Group) -> bool {
        const LACKS_TRAIT: &str = "E0204 E0277 E0369 E0382 E0507";
        let codes = [self, other].map(|it| it.errors[0].0.code());
        let is_alike = codes[0] == codes[1] || codes.iter().all(|it| is_listed(LACKS_TRAIT, it));
        self.macro_call == other.macro_call && (self.macro_call.is_none() || is_alike)
    }

    fn is_removal(&self) -> bool {
        let mut changes = self.changes.iter();
        changes.all(|it| matches!(**it, ApiChange::Removed { .. }))
    }
}

/// Moves each error of a problem that has a cause to the group of that cause.
pub fn take_explained_errors(
    problem: &mut Problem,
    find_cause: impl Fn(&Diagnostic) -> Option<Cause>,
    groups: &mut Vec<Group>,
) {
    let errors = std::mem::take(&mut problem.diagnostics);
    let examined = errors.iter().take(MAX_ERRORS_PER_PROBLEM);
    let mut causes: Vec<_> = examined.map(find_cause).collect();
    // The compiler says the same of all these errors, so weak evidence does not part them.
    let link = |cause: &Option<Cause>| cause.as_ref().map(Cause::link);
    if causes.iter().any(|it| link(it) > Some(Link::Part)) {
        for cause in causes.iter_mut().filter(|it| link(it) <= Some(Link::Part)) {
            *cause = None;
        }
    }
    let mut found = causes.iter().flatten();
    let mut common = found.next().cloned();
    if let Some(first) = &common
        && !found.all(|other| other.is_same(first))
    {
        common = None;
    }
    causes.resize(errors.len(), None);

    for (error, cause) in errors.into_iter().zip(causes) {
        let Some(Cause { upgrade, matches }) = cause.or_else(|| common.clone()) else {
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
            it.upgrade == upgrade
                && it.has_call_repair_of(&group)
                && it.is_in_impl() == group.is_in_impl()
                && it.changes.len() == group.changes.len()
                && it.has_all_of(&group)
        };
        match groups.iter_mut().find(is_same) {
            Some(earlier) => earlier.absorb(group),
            None => groups.push(group),
        }
    }
}

/// Joins each group to another one whose repair is its repair too.
pub fn join_by_repair(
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
                    && host.is_in_impl() == group.is_in_impl()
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
    // One import may miss several names. If all have a successor, one fix repairs their uses too.
    let is_replaced = |change: &Rc<ApiChange>| matches!(**change, ApiChange::Replaced { .. });
    (is_alike && code == host.errors[0].0.code())
        || (host.has_all_of(group) && host.changes.iter().all(is_replaced))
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
            && !group.has(change)
            && removed
                .all(|it| api.old.item(it).kind.is_type() && used().any(|word| word == it.name()))
    };
    group.is_removal() && host.changes.iter().any(took_them)
}
