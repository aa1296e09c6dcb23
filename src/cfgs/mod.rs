//! Finds the changed code that a run has not compiled because of a `cfg`, and plans the extra steps
//! that would compile it.
//!
//! 1. **Which code does the change touch?** `touched.rs` compares the files with a git revision.
//!    Edited lines count, and so do the uses of changed items, which `uses.rs` finds and
//!    `namesakes.rs` confirms. `sources.rs` gives each line the condition under which it is
//!    compiled.
//! 2. **Which of it has no step compiled?** `coverage.rs` evaluates those conditions for the
//!    features, target triples and profile of each finished step. The rest is `unchecked.cfg`,
//!    for which `flags.rs` looks for one set of cargo's flags.
//! 3. **Which step comes next?** For `--cfgs`, `steps.rs` adds one step at a time to the *plain*
//!    step that the user asked for, with flags from `solver.rs`. Then question 2 is asked again,
//!    since only cargo knows which features a step really had.

mod coverage;
mod flags;
mod namesakes;
mod solver;
mod sources;
mod steps;
#[cfg(test)]
mod tests;
mod touched;
mod uses;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use coverage::TargetTriples;
pub use sources::{SourceCache, condition_at};
pub use steps::ExtraSteps;
use tokio::sync::OnceCell;
pub use touched::offsets_for_fuzzing;
use touched::{ChangedFile, GatedCode, TouchedCode};

use crate::checkers::{Configuration, Plan, Step, StepOutput};
use crate::diagnostic::{CfgRemedy, UncheckedCfg};
use crate::log::OrLog;
use crate::options::Cfgs;
use crate::tasks::{blocking, lock};
use crate::workspace::{GitStatus, Memo, MemoTopic, WorkspaceState, hash_of};

/// Touched code that no step has compiled, by its index in [`TouchedCode::gated`].
type UncoveredCode<'a> = BTreeMap<usize, &'a GatedCode>;

/// What one run knows about the change and the target triples. Each part is worked out once, when
/// it is first needed.
pub struct CfgPlanner {
    state: WorkspaceState,
    sources: Arc<Mutex<SourceCache>>,
    triples: TargetTriples,
    /// The revision at which the change starts, if that is not HEAD.
    base: Option<String>,
    /// Whether the plan has `--cfgs touched`.
    must_cover_change: bool,
    /// Whether the plan has `--cfgs`, or the steps that it chose earlier.
    has_tried_cfgs: bool,
    /// The plan's step, if it has just one.
    only_step: Option<Step>,
    git_status: OnceCell<GitStatus>,
    touched: OnceCell<TouchedCode>,
}

impl CfgPlanner {
    pub fn new(state: &WorkspaceState, plan: &Plan) -> CfgPlanner {
        let mut planner = CfgPlanner::without_change(state, plan);
        if plan.to_cover.is_empty() && plan.steps.iter().any(|step| step.checker.compiles()) {
            planner.touched = OnceCell::new();
        }
        planner
    }

    /// Returns a planner for which only the plan's `to_cover` counts as touched, such as for a past
    /// revision.
    pub fn without_change(state: &WorkspaceState, plan: &Plan) -> CfgPlanner {
        let mut steps = plan.steps.iter();
        let mut sources = SourceCache::new(state.clone());
        let mut touched = TouchedCode::default();
        if !plan.to_cover.is_empty() {
            touched = blocking(|| TouchedCode::at_offsets(&plan.to_cover, &mut sources));
        }
        CfgPlanner {
            state: state.clone(),
            sources: Arc::new(Mutex::new(sources)),
            triples: TargetTriples::new(state.clone(), plan.steps[0].dir.clone()),
            base: plan.base.clone(),
            must_cover_change: steps.any(|step| step.args.cfgs == Some(Cfgs::Touched)),
            has_tried_cfgs: plan
                .steps
                .iter()
                .any(|it| it.args.cfgs.is_some() || it.role.is_cfg_step),
            only_step: match &plan.steps[..] {
                [step] => Some(step.clone()),
                _ => None,
            },
            git_status: OnceCell::new(),
            touched: OnceCell::from(touched),
        }
    }

    /// Finds the touched code ahead of time, and asks rustc about its target triples. This is worth
    /// running beside the first step.
    pub async fn prepare(&self) {
        self.git_status().await;
        let gated = self.touched().await.gated.iter();
        let inclusions = gated.flat_map(|code| &code.inclusions);
        let mut parts = inclusions.flat_map(|it| it.condition.conjuncts());
        if let Some(part) = parts.find(|it| it.names().any(coverage::depends_on_triple)) {
            self.triples.prefetch(part).await;
        }
    }

    pub async fn git_status(&self) -> &GitStatus {
        let ask_git = || GitStatus::query(&self.state.workspace);
        self.git_status.get_or_init(ask_git).await
    }

    /// Lists the Rust files and manifests that differ from HEAD.
    pub async fn uncommitted(&self) -> &BTreeSet<PathBuf> {
        &self.git_status().await.files
    }

    /// Makes the entries of `unchecked.cfg`, for the touched code that none of the steps compiled.
    pub async fn unchecked_cfgs(&self, outputs: &[StepOutput]) -> Vec<UncheckedCfg> {
        if self.touched().await.gated.is_empty() {
            return Vec::new();
        }
        let configurations = outputs.iter().filter_map(|it| it.configuration.as_deref());
        let configurations: Vec<&Configuration> = blocking(|| configurations.collect());
        let mut by_condition: BTreeMap<String, (CfgRemedy, Vec<&GatedCode>)> = BTreeMap::new();
        for code in self.uncovered(&configurations).await.into_values() {
            if !code.lines.is_empty()
                && let Some(member) = self.state.workspace.member_in(&code.package)
                && let Some(unmet) =
                    coverage::unmet_condition(code, member, &configurations, &self.triples).await
            {
                let (remedy, gated) = by_condition.entry(unmet.to_string()).or_default();
                if !self.has_tried_cfgs {
                    *remedy = coverage::remedy(&unmet, member);
                }
                gated.push(code);
            }
        }
        let mut flags = None;
        if let (Some(step), [configuration]) = (&self.only_step, &configurations[..]) {
            let with_remedy = by_condition.values().filter(|it| it.0 != CfgRemedy::None);
            let gated: Vec<&GatedCode> = with_remedy.flat_map(|it| &it.1).copied().collect();
            flags = flags::flags_to_add(&gated, step, configuration, self).await;
        }
        let mut entries = Vec::new();
        for (condition, (remedy, gated)) in by_condition {
            let mut entry = coverage::unchecked_entry(condition, remedy, &gated);
            entry.flags.clone_from(&flags);
            entries.push(entry);
        }
        entries.sort_by_key(|entry| entry.lines.is_empty());
        entries
    }

    async fn uncovered(&self, configurations: &[&Configuration]) -> UncoveredCode<'_> {
        let mut uncovered = UncoveredCode::new();
        for (index, code) in self.touched().await.gated.iter().enumerate() {
            if let Some(member) = self.state.workspace.member_in(&code.package)
                && coverage::is_uncovered(code, member, configurations, &self.triples).await
            {
                uncovered.insert(index, code);
            }
        }
        uncovered
    }

    /// Returns the touched code. Where git cannot tell what has changed, that is all code if a step
    /// is to cover the change, and else none.
    async fn touched(&self) -> &TouchedCode {
        let find = || async {
            let mut touched = None;
            if self.state.workspace.git_root.is_some() {
                touched = self.touched_by_diff().await.or_log("survey the change");
            }
            if touched.is_none() && self.must_cover_change {
                let files = touched::all_files(&self.state);
                touched = self.touched_in(files).await.or_log("survey all files");
            }
            touched.unwrap_or_default()
        };
        self.touched.get_or_init(find).await
    }

    async fn touched_by_diff(&self) -> Result<TouchedCode> {
        let GitStatus {
            files,
            heads_hash: heads,
            ..
        } = self.git_status().await;
        let find = async {
            let changed = touched::changed_files(self.base.as_deref(), files, &self.state).await?;
            self.touched_in(changed).await
        };
        // A branch that is named as the base may move unseen, so that result is not cached.
        if self.base.is_some() || files.is_empty() {
            return find.await;
        }
        let memo = Memo::new(&self.state, hash_of(&self.state.workspace.root), *heads);
        memo.get_or_try(MemoTopic::TouchedCode, files, find).await
    }

    /// Reads the files on a thread of its own, so that cargo's output is read meanwhile.
    async fn touched_in(&self, files: Vec<ChangedFile>) -> Result<TouchedCode> {
        let sources = self.sources.clone();
        let find = move || TouchedCode::find(&files, &mut lock(&sources));
        Ok(tokio::task::spawn_blocking(find).await?)
    }
}
