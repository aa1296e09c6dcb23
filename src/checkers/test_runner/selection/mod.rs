//! Runs fewer test targets than the flags select, or some before the others: for a test's name,
//! `--affected` and `--failed-first`. The step is replaced by *stages*, each one cargo command.
//!
//! `index` remembers what earlier runs have shown of each target, `affected` follows a change to
//! the targets that it can reach, and `flags` asks cargo for a set of targets. No result of a test
//! is ever kept. A target is left out only if it cannot matter, and the report names it.

mod affected;
mod flags;
mod index;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use flags::requested_targets;
pub use index::{TestIndex, Witnessed};

use self::flags::Commands;
use crate::checkers::interface::{Condition, Stage, Step};
use crate::diagnostic::TargetName;
use crate::options::{CargoArgs, trailing};
use crate::tasks::blocking;
use crate::workspace::WorkspaceState;

pub type TargetSet = BTreeSet<TargetName>;

/// Returns the stages that replace a step, or `None` if it runs as it is. There are none if no
/// target is affected.
pub async fn stages(step: &Step, state: &WorkspaceState) -> Option<Vec<Step>> {
    let args = &step.args;
    let testing = &args.testing;
    // Each share of a partition must count the same tests.
    let names = if testing.nextest_flags.is_partial() {
        None
    } else {
        trailing::test_names(&args.trailing)
    };
    let is_asked = names.is_some() || testing.affected || testing.failed_first;
    if !is_asked || args.passthrough.no_run || state.workspace.manifest_error.is_some() {
        return None;
    }
    let all = requested_targets(args, &state.workspace);
    let index = blocking(|| TestIndex::load(step, args, state));
    let mut affected = all.clone();
    if testing.affected {
        affected = affected::targets(&all, testing.since.as_deref(), &index, state).await;
    }
    let mut wanted = affected.clone();
    if let Some(names) = &names {
        blocking(|| wanted.retain(|target| index.may_have_test(target, names)));
        if wanted.is_empty() || blocking(|| index.needs_other_programs(&wanted, &all)) {
            wanted.clone_from(&affected);
        }
    }
    let mut first = TargetSet::new();
    if testing.failed_first {
        first = &wanted & &blocking(|| index.failed());
        if first == wanted || blocking(|| index.needs_other_programs(&first, &all)) {
            first.clear();
        }
    }
    if wanted == all && first.is_empty() {
        return None;
    }

    let commands = Commands {
        step,
        all: &all,
        state,
    };
    let mut stages = Stages {
        step,
        state,
        steps: Vec::new(),
        covered: TargetSet::new(),
    };
    stages.add(commands.for_targets(&first).await?, Condition::Passed);
    let rest = &wanted - &stages.covered;
    stages.add(commands.for_targets(&rest).await?, Condition::Passed);
    if wanted != affected {
        // A name that matches nothing may be that of a test that we do not know of.
        stages.covered.clear();
        stages.add(commands.for_targets(&affected).await?, Condition::NoTestRan);
    }
    Some(stages.steps)
}

struct Stages<'a> {
    step: &'a Step,
    state: &'a WorkspaceState,
    steps: Vec<Step>,
    /// The targets that the stages so far run.
    covered: TargetSet,
}

impl Stages<'_> {
    /// Adds a group of commands. They run if `condition` holds for the groups before.
    fn add(&mut self, commands: Vec<CargoArgs>, condition: Condition) {
        let group = self.steps.len();
        for mut args in commands {
            if args.testing.nextest && args != self.step.args {
                args.testing.nextest_flags.allow_no_tests();
            }
            let own = requested_targets(&args, &self.state.workspace);
            let mut step = self.step.clone();
            step.args = args;
            step.role.stage = Some(Arc::new(Stage {
                whole: self.step.args.clone(),
                condition,
                group,
                repeated: &own & &self.covered,
            }));
            self.covered.extend(own);
            self.steps.push(step);
        }
    }
}
