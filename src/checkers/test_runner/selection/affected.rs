//! Follows the files that differ from a git revision to the test targets that they can reach.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::TargetSet;
use super::index::TestIndex;
use crate::checkers::cargo::UnitRole;
use crate::diagnostic::{BUILT_EXAMPLE, TargetName};
use crate::log::OrLog;
use crate::tasks::blocking;
use crate::workspace::{
    Package, Target, TargetKind, WorkspaceState, git, is_rust, is_source, manifest_dir, read_text,
};

/// Returns those of `all` that the change since `revision`, or else since HEAD, can reach.
pub async fn targets(
    all: &TargetSet,
    revision: Option<&str>,
    index: &TestIndex<'_>,
    state: &WorkspaceState,
) -> TargetSet {
    let reached = match changed_files(revision.unwrap_or("HEAD"), state).await {
        Some(files) => blocking(|| Reach::new(all, index, state).follow(&files)),
        None => None,
    };
    reached.unwrap_or_else(|| all.clone())
}

/// Returns `None` if git cannot tell.
async fn changed_files(revision: &str, state: &WorkspaceState) -> Option<Vec<PathBuf>> {
    let workspace = &state.workspace;
    let repo = workspace.git_root.as_ref()?;
    let found = git::find_revision(repo, revision).await;
    let git::Revision::Known(Some(tree)) = found.or_log("find the revision")? else {
        return None;
    };
    let lists = tokio::try_join!(git::changed_files(repo, &tree), git::untracked(repo));
    let (mut files, untracked) = lists.or_log("list the changed files")?;
    // A lock file that is never committed has nothing to differ from.
    files.extend(
        untracked
            .into_iter()
            .filter(|file| file != workspace.lock_file()),
    );
    files.retain(|file| !workspace.is_build_output(file));
    Some(files)
}

struct Reach<'a> {
    all: &'a TargetSet,
    index: &'a TestIndex<'a>,
    state: &'a WorkspaceState,
    /// The packages that have changed for those that depend on them.
    changed: HashSet<&'a str>,
    /// The packages whose targets are all reached.
    whole: HashSet<&'a str>,
    targets: TargetSet,
}

impl<'a> Reach<'a> {
    fn new(all: &'a TargetSet, index: &'a TestIndex<'a>, state: &'a WorkspaceState) -> Self {
        Reach {
            all,
            index,
            state,
            changed: HashSet::new(),
            whole: HashSet::new(),
            targets: TargetSet::new(),
        }
    }

    /// Returns `None` if the files can reach everything.
    fn follow(mut self, files: &[PathBuf]) -> Option<TargetSet> {
        let members = &self.state.workspace.members;
        let mut touched = HashSet::new();
        for file in files {
            let owner = self.owner(file)?;
            touched.insert(manifest_dir(owner));
            self.add_file(file, owner);
        }
        for member in members {
            if !self.changed.contains(&**member.name) && self.points_into(member, &touched) {
                self.changed.insert(&member.name);
            }
        }
        let changed = self.with_dependents();
        for member in members {
            let mut used = member.dependencies.iter();
            if changed.contains(&**member.name) || used.any(|it| changed.contains(&it.name)) {
                self.whole.insert(&member.name);
            }
        }
        let is_whole = |target: &&TargetName| self.whole.contains(&*target.package);
        self.targets
            .extend(self.all.iter().filter(is_whole).cloned());

        let has_binary = |member: &Package| member.targets.iter().any(Target::is_bin);
        let has_new_program = self.targets.iter().any(|it| it.kind == BUILT_EXAMPLE)
            || members
                .iter()
                .any(|it| self.whole.contains(&**it.name) && has_binary(it));
        if has_new_program {
            let others = self.all - &self.targets;
            let callers = others
                .into_iter()
                .filter(|it| self.index.may_run_programs(it));
            self.targets.extend(callers);
        }
        if self.index.needs_other_programs(&self.targets, self.all) {
            return None;
        }
        Some(self.targets)
    }

    /// Finds the member that a file belongs to. A manifest or a setting can change any member's
    /// features, and data above a member may be anyone's, so those have none.
    fn owner(&self, file: &Path) -> Option<&'a Package> {
        let workspace = &self.state.workspace;
        let owner = workspace.member_containing(file)?;
        let dir = manifest_dir(owner);
        let mut others = workspace
            .members
            .iter()
            .map(manifest_dir)
            .filter(|it| *it != dir);
        let is_shared = !is_rust(file) && (is_source(file) || others.any(|it| it.starts_with(dir)));
        if is_shared || workspace.is_foreign(file) {
            return None;
        }
        Some(owner)
    }

    /// Adds the targets that read a file. A target that cargo has not built as it is now may read
    /// any file of its package.
    fn add_file(&mut self, file: &Path, owner: &'a Package) {
        let mut is_read = false;
        for member in &self.state.workspace.members {
            let mut may_read = |files: Option<&[PathBuf]>| {
                let is_listed =
                    files.is_some_and(|files| files.iter().any(|it| file.starts_with(it)));
                is_read |= is_listed;
                is_listed || (files.is_none() && member.id == owner.id)
            };
            for target in &member.targets {
                let files = |role| self.index.files_of_unit(target, role);
                let (files, reached) = match TargetKind::from_target(target) {
                    TargetKind::BuildScript => (files(UnitRole::Script), &mut self.changed),
                    // Nothing may need the plain build. That with the tests reads the same files.
                    TargetKind::Lib => (
                        files(UnitRole::Plain).or(files(UnitRole::Tests)),
                        &mut self.changed,
                    ),
                    TargetKind::Bin => (
                        files(UnitRole::Plain).or(files(UnitRole::Tests)),
                        &mut self.whole,
                    ),
                    _ => continue,
                };
                if may_read(files) {
                    reached.insert(&member.name);
                }
            }
            for target in self.all.iter().filter(|it| *member.name == it.package) {
                if may_read(self.index.files_of(target)) {
                    self.targets.insert(target.clone());
                }
            }
        }
        // Any test may read it while it runs.
        if !is_read || !is_rust(file) {
            self.changed.insert(&owner.name);
        }
    }

    /// Whether a member's code has a relative path into one of these other directories.
    fn points_into(&self, member: &Package, dirs: &HashSet<&Path>) -> bool {
        let own = manifest_dir(member);
        let others = dirs.iter().filter(|dir| **dir != own);
        let mut paths = Vec::new();
        for dir in others {
            // The part below what both have in common. A package around this one has none.
            let common = dir
                .ancestors()
                .find(|it| own.starts_with(it))
                .unwrap_or(dir);
            let first = dir
                .strip_prefix(common)
                .ok()
                .and_then(|rest| rest.iter().next());
            paths.push(match first {
                Some(name) if common == own => format!("\"{}/", name.display()),
                Some(name) => format!("../{}", name.display()),
                None => "../../".to_owned(),
            });
        }
        let mut files = self
            .state
            .snapshot
            .sources_under(own)
            .filter(|file| is_rust(file));
        let has_path = |text: String| paths.iter().any(|path| text.contains(path));
        !paths.is_empty() && files.any(|file| read_text(file).is_some_and(has_path))
    }

    /// Names the changed packages and all that are built on them. The way may lead through a
    /// downloaded package whose dependency is patched to a member.
    fn with_dependents(&self) -> HashSet<String> {
        let workspace = &self.state.workspace;
        let mut others = workspace.locked_packages().unwrap_or_default();
        others.retain(|other| {
            other.source.is_some() || workspace.members.iter().all(|it| *it.name != other.name)
        });
        let mut names = self.changed.clone();
        loop {
            names = workspace.with_dependents(names);
            let count = names.len();
            for other in &others {
                if other.dependency_names().any(|name| names.contains(name)) {
                    names.insert(&other.name);
                }
            }
            if names.len() == count {
                return names.into_iter().map(str::to_owned).collect();
            }
        }
    }
}
