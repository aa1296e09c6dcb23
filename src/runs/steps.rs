//! One pass through a plan's steps, in the workspace or in its mirror.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::cfgs::{CfgPlanner, ExtraSteps};
use crate::checkers::{
    Attempt, NotInstalled, Plan, Step, StepContext, StepOutput, Substitute, blocking_failure,
};
use crate::options::CheckerName;
use crate::process;

/// Each round discards all stale units that it meets, so more than a few means that another cargo
/// is fighting over them.
pub const MAX_STALE_ROUNDS: usize = 8;

/// How one pass through a plan's steps has ended. `Finished` does not say that the code passed.
pub enum Pass<T> {
    Finished(T),
    Restart(Restart),
}

/// Why the steps have to run again from the first.
pub enum Restart {
    /// Cargo describes the workspace differently from our cache.
    OutdatedMetadata,
    /// Cargo answered from results for other sources, which have been discarded.
    StaleUnits,
    FileChanged(PathBuf),
}

/// The steps that have run, with their outputs.
pub struct FinishedSteps {
    /// The plan as it turned out: steps may have been replaced, and `--cfgs` adds some.
    pub plan: Plan,
    /// One for each step.
    pub outputs: Vec<StepOutput>,
}

impl FinishedSteps {
    pub fn iter(&self) -> impl Iterator<Item = (&Step, &StepOutput)> {
        self.plan.steps.iter().zip(&self.outputs)
    }

    /// Whether the next step is the first that must not run twice, as tests must not.
    fn is_last_chance_to_restart(&self, next: &Step) -> bool {
        !self.outputs.is_empty()
            && !next.is_repeatable()
            && self.iter().all(|(step, _)| step.is_repeatable())
    }

    /// Whether the next step is a stage of the tests that those before it have made needless.
    fn is_needless_stage(&self, next: &Step) -> bool {
        let siblings = self
            .iter()
            .filter(|(step, _)| step.role.step_number == next.role.step_number);
        let earlier: Vec<_> = siblings.map(|(_, output)| output).collect();
        next.role
            .stage
            .as_ref()
            .is_some_and(|stage| !stage.is_due(&earlier))
    }

    /// Removes a stage, and the later ones of its step.
    fn drop_stages_from(&mut self, index: usize) {
        let number = self.plan.steps[index].role.step_number;
        let later = self.plan.steps[index..].iter();
        let count = later
            .take_while(|step| step.role.step_number == number)
            .count();
        self.plan.steps.drain(index..index + count);
    }

    /// Says why the next step must not run, if so. Fails if an interrupt would leave only steps
    /// that succeeded.
    fn reason_to_skip(&self, next: &Step, context: &StepContext) -> Result<Option<String>> {
        const INTERRUPTED: &str = "the run was interrupted";
        let mut reason = next.role.skip_reason.clone();
        if process::is_interrupted() {
            // The steps that are left out must not make a pass.
            ensure!(
                self.outputs.iter().any(|output| output.exit_code != 0),
                INTERRUPTED
            );
            reason.get_or_insert(INTERRUPTED.to_owned());
        }
        Ok(reason.or_else(|| blocking_failure(next, self.iter(), &context.state.workspace)))
    }

    /// Records the next step's output, and adds the step that `--cfgs` wants after it, if any.
    async fn record(
        &mut self,
        mut output: StepOutput,
        extras: &mut ExtraSteps,
        cfgs: &CfgPlanner,
        context: &StepContext<'_>,
    ) {
        let index = self.outputs.len();
        let step = &self.plan.steps[index];
        // Siblings come from one planned step: they replace it, or repeat it with other flags.
        let is_sibling = |other: &Step| other.role.step_number == step.role.step_number;
        let plain = self
            .plan
            .steps
            .iter()
            .find(|other| is_sibling(other))
            .unwrap_or(step);
        if let Some(reason) = extras.excuse_failure(step, plain, &output, &context.state.workspace)
        {
            output = StepOutput::skipped(reason);
        }
        if !step.role.extra_flags.is_empty() {
            for diagnostic in &mut output.diagnostics {
                diagnostic
                    .extra_flags
                    .insert(step.role.extra_flags.as_str().into());
            }
        }
        self.outputs.push(output);

        if self.plan.steps.get(index + 1).is_some_and(is_sibling) {
            return;
        }
        let siblings: Vec<_> = self.iter().filter(|(other, _)| is_sibling(other)).collect();
        if let Some(mut extra) = extras.next_step(&siblings, cfgs).await {
            if let (Some(mirror), Some(manifest)) = (context.mirror, &mut extra.args.manifest_path)
            {
                *manifest = mirror.copy_of(manifest);
            }
            self.plan.steps.insert(index + 1, extra);
        }
    }
}

/// Runs each step in turn. Just before the first step that cannot be repeated, `changed_file` is
/// asked whether to start over instead.
pub async fn run_steps(
    plan: &Plan,
    cfgs: &CfgPlanner,
    context: &StepContext<'_>,
    changed_file: &(dyn Fn() -> Option<PathBuf> + Sync),
) -> Result<Pass<FinishedSteps>> {
    let mut done = FinishedSteps {
        plan: plan.clone(),
        outputs: Vec::new(),
    };
    // `--cfgs` adds extra steps to each planned step separately. The key is its step number.
    let mut extras_by_step: HashMap<usize, ExtraSteps> = HashMap::new();
    let mut stale_rounds = 0;
    context.progress.set_earlier(Vec::new());
    while let Some(step) = done.plan.steps.get(done.outputs.len()) {
        let index = done.outputs.len();
        if done.is_needless_stage(step) {
            done.drop_stages_from(index);
            continue;
        }
        if done.is_last_chance_to_restart(step)
            && let Some(file) = changed_file()
        {
            return Ok(Pass::Restart(Restart::FileChanged(file)));
        }
        let attempt = match done.reason_to_skip(step, context)? {
            Some(reason) => Attempt::Finished(StepOutput::skipped(reason).into()),
            None => run_step(step, &StepContext { index, ..*context }).await?,
        };
        match attempt {
            Attempt::Finished(output) => {
                let extras = extras_by_step.entry(step.role.step_number).or_default();
                done.record(*output, extras, cfgs, context).await;
                stale_rounds = 0;
                if done.outputs.len() < done.plan.steps.len() {
                    let found = done.outputs.iter().flat_map(|output| &output.diagnostics);
                    context.progress.clear();
                    context.progress.set_earlier(found.cloned().collect());
                }
            }
            // Only this step runs again, since those before it have passed their own audit.
            Attempt::Stale if index > 0 && stale_rounds < MAX_STALE_ROUNDS => stale_rounds += 1,
            Attempt::Stale => return Ok(Pass::Restart(Restart::StaleUnits)),
            Attempt::Replaced(substitute) => done.plan.substitute(index, substitute),
        }
    }
    Ok(Pass::Finished(done))
}

/// Runs one step. If the user did not ask for it by name and its program is missing, it is skipped,
/// and a plain check stands in for clippy.
async fn run_step(step: &Step, context: &StepContext<'_>) -> Result<Attempt> {
    let missing = match step.run(context).await {
        Err(error) if step.role.is_optional && error.is::<NotInstalled>() => error,
        attempt => return attempt,
    };
    let mut skipped = step.clone();
    skipped.role.skip_reason = Some(missing.to_string());
    let mut steps = vec![skipped];
    if step.checker == CheckerName::Clippy {
        steps.push(step.to_check(&context.state.workspace)?);
    }
    Ok(Attempt::Replaced(Substitute {
        steps,
        left_out: Vec::new(),
    }))
}
