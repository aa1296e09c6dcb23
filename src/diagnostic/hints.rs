//! What a report says besides its diagnostics: hints, and what the run has left unchecked.
//! These are data. `report/` puts them into words.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// A remark about the run as a whole. Files are named from the workspace root.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Hint {
    /// The call's time ran out. `activity` is empty before cargo has said anything.
    StillRunning {
        activity: String,
    },
    /// The hook answered before the run's end.
    EarlyAnswer {
        targets_left: usize,
    },
    /// The result is that of a test run which an earlier call gave up waiting for.
    EarlierResult {
        age_secs: u64,
    },
    /// A test run was stopped for this one, because a file changed.
    RunReplaced {
        file: String,
    },
    FileKeptChanging {
        file: String,
    },
    FileChangedDuringTests {
        file: String,
    },
    /// `--cfgs touched` was used outside git.
    AllCodeCountsAsChanged,
    ImportHidesErrors,
    /// All errors are in members that plain cargo would not check here, or not in this way.
    OnlyExtraMembersFailed {
        members: Vec<String>,
        reason: ExtraMembers,
    },
    LockFileCopyFailed {
        error: String,
    },
    TestsAwaitLockFile,
    NoTestRan {
        is_filtered: bool,
    },
    NextestSkipsDoctests,
    /// A slow run has failed in only some of its targets.
    FailedFirstIsSooner,
    /// Stable rustfmt met options that only the nightly has.
    NightlyFmtOptions {
        count: usize,
    },
    /// `cargo machete --with-metadata` failed.
    UnconfirmedDependencies,
    GitFailed {
        error: String,
    },
    BaselineIncomplete {
        revision: String,
        gap: BaselineGap,
    },
    AnalyzerFileLimit {
        asked: usize,
        in_doubt: usize,
    },
    AnalyzerFailed {
        error: String,
    },
    AnalyzerLoading,
    /// A killed fix has left its edit, which the next fix will undo.
    InterruptedFix(UnverifiedFile),
    InterruptedFixUndone {
        files: Vec<String>,
    },
    /// Someone else has written the file since a killed fix did.
    InterruptedFixNotUndone(UnverifiedFile),
    /// The fixes that were not yet verified were undone, except in these files.
    FixOutOfTime {
        not_undone: Vec<UnverifiedFile>,
    },
    /// The fixes are verified, and the run after them has not ended.
    FixedBeforeResult,
    NoAutomaticFix,
    /// A renamed field or variant belongs to a type that serde reads or writes.
    SerializedNameChanged {
        old_name: String,
    },
    /// Several saved reports had counts of diagnostics that they did not list.
    SavedCountsAdded,
    /// A saved report holds its hints as text only.
    Saved(String),
}

/// Why members are checked by us and not by plain cargo, or in another way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ExtraMembers {
    /// This cargo configuration, of the current directory, was applied to them.
    UnderForeignConfig(String),
    NotDefaultMembers,
    /// This cargo configuration, their own, was not applied.
    WithoutOwnConfig(String),
}

/// Why a baseline may lack diagnostics that its revision has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum BaselineGap {
    DoesNotBuild { first_error: String },
    NotChecked { error: String },
}

/// A file that may hold a fix which no check has verified.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnverifiedFile {
    pub file: String,
    /// The copy of its text from before the fix.
    pub original: String,
}

impl UnverifiedFile {
    /// Says why the fix could not be undone. A skipped fix gives this as its reason too.
    pub fn describe_conflict(&self) -> String {
        let UnverifiedFile { file, original } = self;
        format!(
            "{file} was changed meanwhile and may still hold the unverified fix; its text before that is in {original}"
        )
    }
}

/// What a run says nothing about.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Unchecked {
    pub blocked: BTreeSet<Blocked>,
    pub features: BTreeSet<MissingFeatures>,
    /// The test targets that were left out on purpose.
    pub tests: BTreeSet<TargetName>,
    /// Changed files that nothing compiled, or that kept changing.
    pub files: Vec<String>,
    pub cfg: Vec<UncheckedCfg>,
    /// Whether `--cfgs touched` can be added to the same call.
    pub offers_cfgs: bool,
    pub saved: SavedUnchecked,
}

/// The entries of saved reports, which hold them as text only.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SavedUnchecked {
    pub blocked: BTreeSet<String>,
    pub features: BTreeSet<String>,
    pub tests: BTreeSet<String>,
    pub cfg: BTreeSet<String>,
    /// Those of [`Unchecked::files`] that an entry of `cfg` names.
    pub gated_files: Vec<String>,
}

/// Packages, targets or tests that a run did not get to. Most lie behind a failure.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Blocked {
    Package(String),
    /// Some targets of a package, each as its kind (such as `bin`) and name, sorted by kind.
    Targets {
        package: String,
        targets: Vec<(String, String)>,
        has_unit_tests: bool,
    },
    /// The `tests` or `examples` of a package that cannot have std.
    NeedStd {
        package: String,
        kind: String,
    },
    /// A package that cargo calls fresh in a build layout that the audit does not know.
    Unaudited(String),
    /// Tests that were not run, of the test binary with this root file. `None` is all of them.
    Tests {
        root: String,
        count: Option<usize>,
    },
    /// So many tests were not run, of any binaries.
    SomeTests(usize),
    /// The doctests of this library.
    Doctests(String),
    /// Blocked only in a step that `--cfgs` added with these flags.
    Under {
        blocked: Box<Blocked>,
        flags: String,
    },
}

impl Blocked {
    pub fn under(self, flags: &str) -> Blocked {
        Blocked::Under {
            blocked: Box::new(self),
            flags: flags.to_owned(),
        }
    }
}

/// The kinds of [`TargetName`] for a library's doctests, and for an example that a test run only
/// builds.
pub const DOCTESTS: &str = "doctests";
pub const BUILT_EXAMPLE: &str = "built example";

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TargetName {
    pub package: String,
    /// Such as `bin` or `example`.
    pub kind: String,
    pub name: String,
}

/// A target that was skipped because these of its `required-features` are off.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct MissingFeatures {
    pub target: TargetName,
    pub features: Vec<String>,
}

/// Changed code, and uses of changed items, behind one `cfg` condition that was off.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UncheckedCfg {
    /// As it is written in Rust, such as `feature = "a"`.
    pub condition: String,
    /// One line for each file. Lines that have changed themselves come first.
    pub lines: Vec<GatedLine>,
    /// The number of all lines behind the condition, listed or not.
    pub line_count: usize,
    /// The number of other lines, which have a changed item's name and may mean something else.
    pub doubtful_count: usize,
    pub remedy: CfgRemedy,
    /// Flags of cargo's that check all entries which have a remedy, if one set does.
    pub flags: Option<String>,
}

/// What would check the code behind a condition, from the least change to the call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum CfgRemedy {
    /// `--cfgs touched`.
    CfgsOption,
    /// `--cfgs touched`, in a check without the caller's target flags.
    DefaultTargets,
    /// No flag of cargo's fulfils the condition, or `--cfgs` has tried already.
    #[default]
    None,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GatedLine {
    pub file: String,
    pub line: u32,
    pub touch: Touch,
}

/// How a change touches a line, from the most certain.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Touch {
    Edited,
    /// It uses the changed item of this name.
    Uses(String),
    /// Only types could tell whether it uses this item, and the members have no other of its name.
    MayUse(String),
    /// It has the name of a changed item, which may as well mean something else there.
    Doubtful,
}

impl Touch {
    /// Orders by certainty alone.
    pub fn rank(&self) -> u8 {
        match self {
            Touch::Edited => 0,
            Touch::Uses(_) => 1,
            Touch::MayUse(_) => 2,
            Touch::Doubtful => 3,
        }
    }
}
