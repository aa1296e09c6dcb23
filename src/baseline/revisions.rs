//! Gets the baseline of a git revision: from the cache, from a check of a clean working tree, or
//! from a check in the mirror.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use serde::{Deserialize, Serialize};
use tokio::task::AbortHandle;

use super::compare::compare;
use super::entry::{BaselineEntry, EntryBuilder};
use crate::checkers::{Plan, needs_a_build};
use crate::diagnostic::{BaselineGap, Diagnostic, Filter, Hint, Level, Reporter};
use crate::log::OrLog;
use crate::options::{Call, CheckerName, Job};
use crate::runs::{self, Outcome, Scheduler};
use crate::tasks::{blocking, catch_panic, lock};
use crate::workspace::git::{self, Revision};
use crate::workspace::{
    CacheEntry, CacheKind, MANIFEST, MemoTopic, Mirror, MirrorPaths, Overlay, OverlayContent,
    Workspace, WorkspaceState, build_env_hash, hash_of, is_source, overlay_for_revision, read_text,
};

/// How often the mirror is filled again because the working tree changed meanwhile.
const MAX_FILLS: usize = 3;

/// A run's outcome after the comparison with its baseline.
pub struct ComparedOutcome {
    pub outcome: Arc<Outcome>,
    pub filter: Filter,
    /// The baseline that the filter goes by.
    pub baseline: Option<Arc<Baseline>>,
}

/// Finds baselines, and lets the calls of one process share a check in the mirror.
pub struct Baselines {
    scheduler: Arc<Scheduler>,
    mirror_checks: Mutex<HashMap<CacheEntry, Weak<MirrorCheck>>>,
}

/// A check of a revision that is under way. It is stopped when nobody holds this.
struct MirrorCheck {
    baseline: Shared<BoxFuture<'static, Arc<Baseline>>>,
    task: AbortHandle,
}

impl Drop for MirrorCheck {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Baselines {
    pub fn new(scheduler: Arc<Scheduler>) -> Arc<Baselines> {
        Arc::new(Baselines {
            scheduler,
            mirror_checks: Mutex::default(),
        })
    }

    /// Marks in the filter which of the outcome's diagnostics its baseline revision had. A call
    /// without a baseline only caches the diagnostics of a clean working tree, as those of HEAD.
    pub async fn compare(
        self: &Arc<Self>,
        mut outcome: Arc<Outcome>,
        mut filter: Filter,
        call: &Call<'_>,
        asked: Instant,
    ) -> ComparedOutcome {
        if outcome.is_running() {
            filter.baseline = None;
        }
        let Some(against) = filter.baseline.clone() else {
            self.cache_if_clean(&outcome, call.job).await;
            return ComparedOutcome {
                outcome,
                filter,
                baseline: None,
            };
        };
        let activity = format!("checking the baseline {}", against.revision);
        let started = Instant::now();
        let mut baseline = match &against.tree {
            Some(tree) => self.for_tree(tree, &outcome, call, &activity, asked).await,
            // There is no commit yet, so all is new.
            None => Some(Arc::default()),
        };
        if let Some(baseline) = &mut baseline {
            *baseline = within_checkout(baseline.clone(), &outcome.state.workspace).await;
            blocking(|| baseline.apply(&outcome, &mut filter));
        } else {
            filter.baseline = None;
            outcome = Arc::new(outcome.out_of_time(outcome.state.clone(), &activity));
        }
        tracing::info!("{activity} took {:.1?}", started.elapsed());
        ComparedOutcome {
            outcome,
            filter,
            baseline,
        }
    }

    /// The baseline of a git tree, if it can be had without compiling anything.
    pub async fn without_compiling(
        &self,
        tree: &str,
        outcome: &Outcome,
        job: &Job,
    ) -> Option<Arc<Baseline>> {
        let entry = blocking(|| cache_entry(tree, outcome));
        let baseline = self.cached_or_current(&entry, tree, outcome, job).await?;
        Some(within_checkout(baseline.into(), &outcome.state.workspace).await)
    }

    /// Gets a baseline from the cache, or from `outcome` if the working tree is that git tree.
    async fn cached_or_current(
        &self,
        entry: &CacheEntry,
        tree: &str,
        outcome: &Outcome,
        job: &Job,
    ) -> Option<Baseline> {
        if let Some(baseline) = blocking(|| entry.load()) {
            return Some(baseline);
        }
        if !is_reproducible(outcome) || !self.is_check_of_tree(tree, outcome, job).await {
            return None;
        }
        let baseline = blocking(|| Baseline::new(outcome));
        blocking(|| entry.store(&baseline));
        Some(baseline)
    }

    /// Caches the outcome as the baseline of HEAD if the working tree is clean, which saves a later
    /// check in the mirror.
    async fn cache_if_clean(&self, outcome: &Outcome, job: &Job) {
        let Some(repo) = &outcome.state.workspace.git_root else {
            return;
        };
        if !outcome.uncommitted.is_empty() || !is_reproducible(outcome) {
            return;
        }
        let store = async {
            if let Some(Revision::Known(Some(tree))) =
                git::find_revision(repo, "HEAD").await.or_log("find HEAD")
            {
                let entry = blocking(|| cache_entry(&tree, outcome));
                if !entry.exists() {
                    self.cached_or_current(&entry, &tree, outcome, job).await;
                }
            }
        };
        outcome
            .memo
            .get_or_compute(MemoTopic::IsHead, (), store)
            .await;
    }

    /// Whether the files that were checked are those of `tree`, as far as a build can tell.
    async fn is_check_of_tree(&self, tree: &str, outcome: &Outcome, job: &Job) -> bool {
        let WorkspaceState {
            workspace,
            snapshot,
        } = &outcome.state;
        let cannot_matter = |(path, in_tree): (&PathBuf, &OverlayContent)| {
            let is_outside = !path.starts_with(&workspace.root)
                && !path.ancestors().any(|dir| snapshot.dirs.contains(dir))
                && snapshot.files_under(path).next().is_none();
            let is_untracked_data =
                *in_tree == OverlayContent::Absent && !snapshot.files_under(path).any(is_source);
            (is_outside || is_untracked_data) && !outcome.passed_files.contains(path)
        };
        let differences = differences(tree, workspace)
            .await
            .or_log("compare with a revision");
        differences.is_some_and(|all| all.iter().all(cannot_matter))
            && self.scheduler.is_unchanged(job, &outcome.state)
    }

    /// Gets a baseline in any way. Past the call's deadline it returns `None`, and the check in the
    /// mirror goes on for a while.
    async fn for_tree(
        self: &Arc<Self>,
        tree: &str,
        outcome: &Outcome,
        call: &Call<'_>,
        activity: &str,
        asked: Instant,
    ) -> Option<Arc<Baseline>> {
        let entry = blocking(|| cache_entry(tree, outcome));
        if let Some(baseline) = self
            .cached_or_current(&entry, tree, outcome, call.job)
            .await
        {
            return Some(baseline.into());
        }
        (call.on_progress)(activity);
        let check = self.join_mirror_check(
            entry,
            tree.to_owned(),
            outcome.pinned_plan(),
            must_link(outcome),
            call.job.clone(),
        );
        let Some(deadline) = call.deadline else {
            return Some(check.baseline.clone().await);
        };
        let baseline = tokio::time::timeout_at(deadline, check.baseline.clone()).await;
        if baseline.is_err() {
            let expiry = runs::keep_alive_time(asked.elapsed());
            tokio::spawn(async move {
                tokio::time::sleep(expiry).await;
                drop(check);
            });
        }
        baseline.ok()
    }

    fn join_mirror_check(
        self: &Arc<Self>,
        entry: CacheEntry,
        tree: String,
        plan: Plan,
        must_link: bool,
        job: Job,
    ) -> Arc<MirrorCheck> {
        let mut checks = lock(&self.mirror_checks);
        checks.retain(|_, check| check.strong_count() > 0);
        if let Some(check) = checks.get(&entry).and_then(Weak::upgrade) {
            return check;
        }
        let key = entry.clone();
        let baselines = self.clone();
        let task = tokio::spawn(async move {
            catch_panic(baselines.check_in_mirror(&entry, &tree, &plan, must_link, &job)).await
        });
        let abort = task.abort_handle();
        let baseline = task.map(|ended| {
            let baseline = ended.unwrap_or_else(|error| Err(anyhow!(error)));
            Arc::new(baseline.unwrap_or_else(|error| Baseline {
                gap: Some(BaselineGap::NotChecked {
                    error: format!("{error:#}"),
                }),
                ..Baseline::default()
            }))
        });
        let check = Arc::new(MirrorCheck {
            baseline: baseline.boxed().shared(),
            task: abort,
        });
        checks.insert(key, Arc::downgrade(&check));
        check
    }

    async fn check_in_mirror(
        &self,
        entry: &CacheEntry,
        tree: &str,
        plan: &Plan,
        must_link: bool,
        job: &Job,
    ) -> Result<Baseline> {
        let workspace = self.scheduler.states.current(job).await?.workspace;
        let mut mirror = Mirror::open(&workspace).await?;
        // Another process may have made it while we waited for the mirror.
        if let Some(baseline) = blocking(|| entry.load()) {
            return Ok(baseline);
        }
        let mut checks = plan.clone();
        if !must_link {
            checks = blocking(|| checks.without_linking(&workspace));
        }
        for _ in 0..MAX_FILLS {
            let state = self.scheduler.states.current(job).await?;
            mirror.fill(&workspace, job, differences(tree, &state.workspace).await?)?;
            if !self.scheduler.is_unchanged(job, &state) {
                continue;
            }
            let outcome = runs::check_mirror(&checks, &mirror, &workspace).await?;
            let beyond = checks.targets_beyond(plan, &outcome.state.workspace);
            let original = Some((&mirror.paths, &*workspace));
            let baseline = blocking(|| Baseline::with_surplus(&outcome, original, &beyond));
            if is_reproducible(&outcome) {
                blocking(|| entry.store(&baseline));
            }
            return Ok(baseline);
        }
        bail!("the files keep changing")
    }
}

/// The diagnostics of a revision, without failed tests.
#[derive(Default, Serialize, Deserialize)]
pub struct Baseline {
    pub entries: Vec<BaselineEntry>,
    /// Those from targets that the revision's check has compiled in more ways than the call does.
    /// They can be known, but their absence proves nothing.
    surplus: Vec<BaselineEntry>,
    /// Why the entries may be incomplete: the revision does not build, or could not be checked.
    gap: Option<BaselineGap>,
}

impl Baseline {
    /// Makes a baseline of an outcome's diagnostics.
    pub fn new(outcome: &Outcome) -> Baseline {
        Baseline::with_surplus(outcome, None, &BTreeSet::new())
    }

    /// Sets the diagnostics apart that only the targets with these root files have. For an
    /// outcome from the mirror, `original` has the mirror's paths and the real workspace.
    fn with_surplus(
        outcome: &Outcome,
        original: Option<(&MirrorPaths, &Workspace)>,
        targets: &BTreeSet<PathBuf>,
    ) -> Baseline {
        let mut builder = EntryBuilder::new(&outcome.state, original);
        let mut baseline = Baseline::default();
        for found in outcome
            .findings
            .diagnostics()
            .filter(|found| found.test.is_none())
        {
            let origins = &found.origins;
            if !origins.is_empty() && origins.iter().all(|it| targets.contains(&it.target)) {
                baseline.surplus.push(builder.entry(found));
            } else {
                baseline.entries.push(builder.entry(found));
            }
            if found.level == Level::Error
                && found.reporter != Reporter::Tool
                && baseline.gap.is_none()
            {
                let line = found.message.lines().next().unwrap_or_default();
                let first_error = original
                    .map_or(line.into(), |(paths, _)| paths.with_real_paths(line))
                    .into_owned();
                baseline.gap = Some(BaselineGap::DoesNotBuild { first_error });
            }
        }
        baseline
    }

    /// Marks in the filter the outcome's diagnostics that this has too, and hides the warnings
    /// among them.
    pub fn apply(&self, outcome: &Outcome, filter: &mut Filter) {
        let Some(against) = &mut filter.baseline else {
            return;
        };
        let old: Vec<_> = self.entries.iter().chain(&self.surplus).collect();
        let comparison = compare(&old, outcome);
        let resolved = comparison.resolved.iter();
        against.resolved = resolved.filter(|it| **it < self.entries.len()).count();
        let hidden = filter.hidden.insert(HashSet::new());
        let paired = outcome.findings.diagnostics().zip(&comparison.earlier);
        for (found, _) in paired.filter(|(_, earlier)| earlier.is_some()) {
            let key = found.key();
            filter.known.insert(key);
            if found.level == Level::Warning {
                hidden.insert(key);
            }
        }
        if let Some(gap) = self.gap.clone() {
            filter.hint = Some(Hint::BaselineIncomplete {
                revision: against.revision.clone(),
                gap,
            });
        }
    }
}

/// Whether the revision must be built, to tell if it has what only a build finds.
fn must_link(outcome: &Outcome) -> bool {
    let links = |checker| matches!(checker, CheckerName::Build | CheckerName::Test);
    outcome.plan.steps.iter().any(|step| links(step.checker))
        && outcome.findings.diagnostics().any(needs_a_build)
}

/// Whether a whole check of the same files would give the same diagnostics again. Cargo's own
/// errors, and those without a location, may come from the machine.
fn is_reproducible(outcome: &Outcome) -> bool {
    let may_be_transient = |error: &Diagnostic| {
        error.level == Level::Error && (error.reporter == Reporter::Cargo || error.span.is_none())
    };
    outcome.is_settled()
        && !outcome.is_running()
        && !outcome.is_early_answer()
        && !outcome.skips_test_targets()
        && !outcome.findings.diagnostics().any(may_be_transient)
}

/// Drops the entries in files that a sparse checkout leaves out, which are neither resolved nor
/// moved.
async fn within_checkout(baseline: Arc<Baseline>, workspace: &Workspace) -> Arc<Baseline> {
    let files: BTreeSet<&str> = baseline
        .entries
        .iter()
        .map(|entry| &*entry.keys[0].file)
        .collect();
    if blocking(|| files.iter().all(|file| workspace.absolute(file).exists())) {
        return baseline;
    }
    let left_out = git::sparse_excluded_files(&workspace.root)
        .await
        .or_log("list what is not checked out")
        .unwrap_or_default();
    let mut entries = baseline.entries.clone();
    entries.retain(|entry| {
        let file = workspace.absolute(&entry.keys[0].file);
        // The file of an absent member may have another name by now.
        let is_in_absent_member = file
            .ancestors()
            .any(|dir| left_out.contains(&dir.join(MANIFEST)));
        !left_out.contains(&file) && !is_in_absent_member
    });
    Arc::new(Baseline {
        entries,
        surplus: baseline.surplus.clone(),
        gap: baseline.gap.clone(),
    })
}

/// What `tree` has in place of each path at which the working tree differs from it.
async fn differences(tree: &str, workspace: &Workspace) -> Result<Overlay> {
    let repo = workspace
        .git_root
        .as_ref()
        .context("there is no git repository")?;
    let mut overlay = overlay_for_revision(repo, tree, &workspace.root).await?;
    overlay.retain(|path, _| !workspace.is_build_output(path));
    Ok(overlay)
}

/// The cache entry for the diagnostics that the outcome's plan would give at a git tree.
fn cache_entry(tree: &str, outcome: &Outcome) -> CacheEntry {
    let WorkspaceState {
        workspace,
        snapshot,
    } = &outcome.state;
    let plan = outcome.pinned_plan();
    // A run of the doctests alone compiles less than `--no-run` does.
    let is_doc_only: Vec<bool> = plan.steps.iter().map(|it| it.args.targets.doc).collect();
    let mut steps = plan.only_compiling().steps;
    for step in &mut steps {
        step.dir.clear();
        step.args.manifest_path = None;
        step.args.jobs = None;
        step.args.offline = false;
    }
    let repo = workspace.git_root.as_ref().unwrap_or(&workspace.root);
    let outside_git = snapshot.sources().filter(|file| !file.starts_with(repo));
    let unversioned: Vec<_> = outside_git
        .chain(snapshot.cargo_config_files())
        .map(|file| snapshot.file_hash(file))
        .collect();
    let root = git::path_in_repository(&workspace.root);
    let key = hash_of((
        tree,
        root,
        steps,
        is_doc_only,
        must_link(outcome),
        build_env_hash(),
        unversioned,
        compiler_versions(workspace),
    ));
    workspace.store().entry(CacheKind::Baselines, key)
}

/// The answers to `rustc -vV` that cargo has cached during the run. Asking rustc again would take
/// longer than all else here.
fn compiler_versions(workspace: &Workspace) -> BTreeSet<String> {
    let cached = read_text(&workspace.build_dir.join(".rustc_info.json")).unwrap_or_default();
    let answers = cached.split("\"stdout\":\"rustc ").skip(1);
    answers
        .filter_map(|answer| Some(answer.split('"').next()?.to_owned()))
        .collect()
}
