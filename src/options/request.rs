//! A request as the engine takes it, whichever interface it came through.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::cargo_args::CargoArgs;
use super::report_options::View;

/// One caller's request: what to run, and what to show of the result.
pub struct Call<'a> {
    pub job: &'a Job,
    pub view: &'a View,
    /// When to stop waiting and answer `running`.
    pub deadline: Option<Instant>,
    /// Receives a short description of what the run is doing.
    pub on_progress: &'a (dyn Fn(&str) + Sync),
}

/// What to run, and where.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Job {
    /// The directory asked about, with symlinks resolved. Cargo runs here.
    pub dir: PathBuf,
    /// `None` leaves the choice to the workspace's settings.
    pub checker: Option<CheckerName>,
    pub args: CargoArgs,
    pub scope: Scope,
}

impl Job {
    pub fn new(dir: PathBuf, checker: Option<CheckerName>, args: CargoArgs) -> Job {
        Job {
            dir,
            checker,
            args,
            scope: Scope::default(),
        }
    }
}

/// What decides a job's steps, besides its checker and flags.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scope {
    /// Whether the steps of `ready` run in place of one checker.
    pub is_ready: bool,
    /// Whether the steps are adapted to finding fixes and verifying them.
    pub is_for_fixing: bool,
    /// Whether the tests run so that the fixes of their failures can be applied.
    pub is_for_test_fixes: bool,
    /// The git revision at which the change starts, unless that is HEAD.
    pub base: Option<String>,
    /// If given, these replace the steps that `--cfgs` would choose.
    pub cfg_steps: Option<Vec<CfgStep>>,
    /// If there are any, `--cfgs touched` compiles the code at these offsets in place of the change.
    pub to_cover: OffsetsByFile,
}

pub type OffsetsByFile = BTreeMap<PathBuf, BTreeSet<usize>>;

/// A step that `--cfgs` has added to a run.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CfgStep {
    /// The index of the planned step that it follows.
    pub step_number: usize,
    pub checker: CheckerName,
    pub args: CargoArgs,
    /// The flags that set it apart from the planned step, as a report shows them.
    pub extra_flags: String,
}

/// Which fixes to apply.
#[derive(Clone, Debug, Default)]
pub struct FixRequest {
    /// Whether to apply every `auto` fix that passes the filters.
    pub auto: bool,
    pub ids: Vec<String>,
    pub dry_run: bool,
}

/// A change to make throughout the workspace.
#[derive(Clone, Debug)]
pub enum Refactoring {
    Rename { name: String, new_name: String },
    Rewrite(Rewrite),
}

#[derive(Clone, Debug)]
pub struct Rewrite {
    pub pattern: String,
    pub template: String,
    /// The item to whose uses it is kept.
    pub of: Option<String>,
}

/// Names a checker. What each one does is known to `checkers` alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CheckerName {
    Check,
    Clippy,
    Doc,
    Build,
    Test,
    Fmt,
    Deny,
    Machete,
}

impl CheckerName {
    /// What settings may choose: the checkers that are cheap enough to run on every save.
    pub const CONFIGURABLE: &[CheckerName] = &[CheckerName::Check, CheckerName::Clippy];
    /// What a tool call may choose: all but the last, since tests have a tool of their own.
    pub const CALLABLE: &[CheckerName] = CheckerName::ALL.split_last().unwrap().1;
    pub const ALL: &[CheckerName] = &[
        CheckerName::Check,
        CheckerName::Clippy,
        CheckerName::Doc,
        CheckerName::Build,
        CheckerName::Fmt,
        CheckerName::Deny,
        CheckerName::Machete,
        CheckerName::Test,
    ];

    pub fn compiles(self) -> bool {
        !matches!(self, Self::Fmt | Self::Deny | Self::Machete)
    }

    pub fn name(self) -> &'static str {
        match self {
            CheckerName::Check => "check",
            CheckerName::Clippy => "clippy",
            CheckerName::Doc => "doc",
            CheckerName::Build => "build",
            CheckerName::Test => "test",
            CheckerName::Fmt => "fmt",
            CheckerName::Deny => "deny",
            CheckerName::Machete => "machete",
        }
    }

    /// Finds the checker of this name among `accepted`.
    pub fn parse(name: &str, accepted: &[CheckerName]) -> Result<CheckerName> {
        if let Some(checker) = accepted.iter().find(|checker| checker.name() == name) {
            return Ok(*checker);
        }
        let names = CheckerName::names(accepted).join(", ");
        bail!("`checker` cannot be `{name}`; accepted: {names}")
    }

    pub fn names(checkers: &[CheckerName]) -> Vec<&'static str> {
        checkers.iter().map(|checker| checker.name()).collect()
    }
}
