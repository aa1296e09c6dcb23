//! Adds further steps to one plain step, one at a time and up to a limit.

use std::collections::{BTreeSet, VecDeque};

use super::choice::Choice;
use super::explorer::Explorer;
use super::solver::{Solver, bans_of};
use super::touched::Attempts;
use super::{each, refusals};
use crate::checkers::{Configuration, Step, StepOutput, selected};
use crate::options::Cfgs;
use crate::tasks::{blocking, lock};
use crate::text::counted;
use crate::workspace::{Package, dir_of};

const MAX_TOUCHED_RUNS: usize = 16;
const MAX_EACH_RUNS: usize = 64;

#[derive(Default)]
pub struct Search {
    attempts: Attempts,
    /// The steps that do not depend on how others went. `None` until the sites have had their turn.
    queue: Option<VecDeque<Step>>,
    is_cut: bool,
}

/// A step that has ended.
type Done<'a> = (&'a Step, &'a StepOutput);

impl Search {
    /// `done` are the plain step and those that were added to it.
    pub async fn next_step(&mut self, done: &[Done<'_>], explorer: &Explorer) -> Option<Step> {
        let plain = *done.iter().find(|(step, output)| step.args.cfgs.is_some() && output.configuration.is_some())?;
        let cfgs = plain.0.args.cfgs.filter(|_| !self.is_cut)?;
        let mut step = self.choose(cfgs, plain, done, explorer).await?;
        let runs = done.iter().filter(|(step, _)| step.role.is_further && step.role.skipped.is_none()).count();
        let most = if cfgs == Cfgs::Each { MAX_EACH_RUNS } else { MAX_TOUCHED_RUNS };
        if runs == most && step.role.skipped.is_none() {
            let rest = self.queue.as_ref().map_or("any more".to_owned(), |queue| counted(queue.len(), "more step"));
            step.role.skipped =
                Some(format!("the limit of {most} further runs cuts this and {rest}; choose packages with `-p`"));
            self.is_cut = true;
        }
        Some(step)
    }

    async fn choose(&mut self, cfgs: Cfgs, plain: Done<'_>, done: &[Done<'_>], explorer: &Explorer) -> Option<Step> {
        let configurations: Vec<&Configuration> =
            done.iter().filter_map(|(_, output)| output.configuration.as_ref()).collect();
        if cfgs == Cfgs::Touched && self.queue.is_none() {
            let (open, workspace) = (explorer.open_sites(&configurations).await, &explorer.state.workspace);
            for member in selected(&plain.0.args, workspace).collect::<Vec<_>>() {
                let own: Vec<_> = open.iter().filter(|(_, site)| site.package == dir_of(member)).copied().collect();
                if !own.is_empty()
                    && let Some(solver) = solver(member, plain, explorer).await
                    && let Some(step) = self.attempts.next_step(&own, &solver, workspace).await
                {
                    return Some(step);
                }
            }
        }
        if self.queue.is_none() {
            self.queue = Some(fixed_steps(cfgs, plain, &configurations, explorer).await);
        }
        self.queue.as_mut()?.pop_front()
    }

    /// Why a further step's failure says nothing about the code, if so.
    pub async fn refusal(&mut self, step: &Step, output: &StepOutput, explorer: &Explorer) -> Option<String> {
        if !step.role.is_further || output.exit_code == 0 {
            return None;
        }
        let has_changed_script = explorer.survey().await.has_changed_build_script;
        let refusal =
            blocking(|| refusals::of(step, &output.diagnostics, has_changed_script, &mut lock(&explorer.sources)))?;
        if !refusal.is_about_features {
            self.attempts.give_up_last();
        }
        Some(refusal.reason)
    }
}

/// All of `each`, or for `touched`, each changed package without its default features.
async fn fixed_steps(
    cfgs: Cfgs,
    plain: Done<'_>,
    configurations: &[&Configuration],
    explorer: &Explorer,
) -> VecDeque<Step> {
    let (workspace, changed) = (&explorer.state.workspace, &explorer.survey().await.packages);
    let mut members: Vec<&Package> =
        selected(&plain.0.args, workspace).filter(|member| !member.features.is_empty()).collect();
    members.retain(|member| cfgs == Cfgs::Each || changed.contains(dir_of(member)));
    // If the limit cuts some, it should be those that have not changed.
    members.sort_by_key(|member| !changed.contains(dir_of(member)));
    let mut steps = VecDeque::new();
    for member in members {
        let Some(solver) = solver(member, plain, explorer).await else { continue };
        if cfgs == Cfgs::Each {
            steps.extend(each::steps(&solver, workspace).await);
            continue;
        }
        let alike = configurations.iter().filter(|other| other.platforms == solver.configuration.platforms);
        let compiled = alike.filter_map(|configuration| configuration.packages.get(dir_of(member)));
        let mut seen: BTreeSet<_> = compiled.flat_map(|package| package.feature_sets.clone()).collect();
        steps.extend(each::unless_seen(Choice::bare(), &solver, &mut seen, workspace).await);
    }
    steps
}

async fn solver<'a>(member: &'a Package, (plain, output): Done<'a>, explorer: &'a Explorer) -> Option<Solver<'a>> {
    let configuration = output.configuration.as_ref()?;
    let package = configuration.packages.get(dir_of(member))?;
    explorer.survey().await;
    let bans = blocking(|| bans_of(member, &mut lock(&explorer.sources)));
    let mut solver = Solver { member, plain, configuration, package, platforms: &explorer.platforms, bans };
    if output.exit_code == 0 {
        solver.drop_disproved_bans().await;
    }
    Some(solver)
}
