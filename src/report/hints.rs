//! Puts a run's hints and its unchecked entries into words.

use crate::diagnostic::{
    BUILT_EXAMPLE, BaselineGap, Blocked, CfgRemedy, DOCTESTS, ExtraMembers, GatedLine, Hint,
    MissingFeatures, TargetName, Touch, Unchecked, UncheckedCfg, UnverifiedFile,
};
use crate::json_report::UncheckedLists;
use crate::options::Frontend;
use crate::text::{clip, counted};

/// The most files that one entry of `unchecked.cfg` names.
const MAX_GATED_FILES: usize = 3;
const CONDITION_CHARS: usize = 160;
/// In the one line of the text formats, a condition is clipped sooner.
const BRIEF_CONDITION_CHARS: usize = 60;
/// That line takes no further entry that would bring it past this length.
const BRIEF_ENTRIES_BYTES: usize = 130;
/// Longer flags give way to `--cfgs touched`.
const MAX_FLAGS_BYTES: usize = 80;

pub fn hint_text(hint: &Hint, frontend: Frontend) -> String {
    match hint {
        Hint::StillRunning { activity } => still_running_text(activity),
        Hint::EarlyAnswer { targets_left: 0 } => "the check has not run to its end".into(),
        Hint::EarlyAnswer { targets_left } => {
            format!(
                "{} not checked yet, which `cargo diag` would do",
                counted(*targets_left, "target")
            )
        }
        Hint::EarlierResult { age_secs } => format!(
            "this is the result of the earlier call, which ended {age_secs} s \
             ago: call again for a new run"
        ),
        Hint::RunReplaced { file } => format!(
            "an earlier run was stopped and this one begun, because {file} changed during it"
        ),
        Hint::FileKeptChanging { file } => format!(
            "{file} kept changing during the check, so this may be about its \
             older text: check again"
        ),
        Hint::FileChangedDuringTests { file } => {
            format!("{file} changed during the run, which is about its older text")
        }
        Hint::AllCodeCountsAsChanged => "without git, all code counts as changed".into(),
        Hint::ImportHidesErrors => "an unresolved import hides the errors at its uses".into(),
        Hint::OnlyExtraMembersFailed { members, reason } => extra_members_text(members, reason),
        Hint::LockFileCopyFailed { error } => {
            format!("the code could not be checked with an updated copy of the lock file: {error}")
        }
        Hint::TestsAwaitLockFile => {
            "the tests are compiled, and run once Cargo.lock is up to date".into()
        }
        Hint::NoTestRan { is_filtered: true } => "no test matches the filter".into(),
        Hint::NoTestRan { is_filtered: false } => "no test ran".into(),
        Hint::FailedFirstIsSooner => format!(
            "{} answers sooner while a test still fails",
            frontend.option_name("failed_first")
        ),
        Hint::NextestSkipsDoctests => {
            "nextest runs no doctests: `--doc` without `--nextest` does".into()
        }
        Hint::NightlyFmtOptions { count } => format!(
            "rustfmt ignored {} that only a nightly one has",
            counted(*count, "option")
        ),
        Hint::UnconfirmedDependencies => {
            "`--with-metadata` failed, so a used dependency may be listed if its \
             library has another name"
                .into()
        }
        Hint::GitFailed { error } => format!("git failed, so old warnings are listed too: {error}"),
        Hint::BaselineIncomplete { revision, gap } => baseline_gap_text(revision, gap),
        Hint::AnalyzerFileLimit { asked, in_doubt } => {
            format!("rust-analyzer was asked about {asked} of {in_doubt} files")
        }
        Hint::AnalyzerLoading => {
            "rust-analyzer is still loading: call again for its findings".into()
        }
        Hint::InterruptedFix(file) => interrupted_fix_text(file, frontend),
        Hint::InterruptedFixUndone { files } => format!(
            "an interrupted fix was first undone in {}",
            files.join(", ")
        ),
        Hint::InterruptedFixNotUndone(file) => {
            format!("a fix was interrupted, and {}", file.describe_conflict())
        }
        Hint::FixOutOfTime { not_undone } => fix_out_of_time_text(not_undone),
        Hint::FixedBeforeResult => {
            "the fixes are written: for the result, call `test` or `ready` and not `fix`".to_owned()
        }
        Hint::NoAutomaticFix => format!(
            "no fix that passes the filters is `auto`: choose one by its id with {}",
            frontend.option_name("apply")
        ),
        Hint::SerializedNameChanged { old_name } => format!(
            "serde goes by the new name now; `#[serde(rename)]` keeps `{old_name}` in the data"
        ),
        Hint::SavedCountsAdded => {
            "what the saved reports only count is added up, so it may count twice".into()
        }
        Hint::AnalyzerFailed { error: text } | Hint::Saved(text) => text.clone(),
    }
}

fn still_running_text(activity: &str) -> String {
    let activity = if activity.is_empty() {
        "starting cargo"
    } else {
        activity
    };
    format!("still {activity}: call again with the same arguments to keep waiting")
}

fn baseline_gap_text(revision: &str, gap: &BaselineGap) -> String {
    match gap {
        BaselineGap::DoesNotBuild { first_error } => format!(
            "the baseline {revision} does not build ({first_error}), so what \
             that hid there counts as new"
        ),
        BaselineGap::NotChecked { error } => {
            format!("the baseline {revision} could not be checked, so all counts as new: {error}")
        }
    }
}

fn interrupted_fix_text(
    UnverifiedFile { file, original }: &UnverifiedFile,
    frontend: Frontend,
) -> String {
    let fix = match frontend {
        Frontend::Cli => "`cargo diag --fix`",
        Frontend::Mcp => "the tool `fix`",
    };
    format!(
        "an interrupted fix left an unverified edit in {file}: {fix} first \
         restores it, from {original}"
    )
}

fn fix_out_of_time_text(not_undone: &[UnverifiedFile]) -> String {
    let conflicts: Vec<String> = not_undone
        .iter()
        .map(UnverifiedFile::describe_conflict)
        .collect();
    let fate = if conflicts.is_empty() {
        "the fixes not yet verified were undone"
    } else {
        &conflicts.join("; ")
    };
    format!("time ran out and {fate}, so raise the server's --wait or run `cargo diag --fix`")
}

fn extra_members_text(members: &[String], reason: &ExtraMembers) -> String {
    const MAX_NAMES: usize = 3;
    const EXCLUDE: &str =
        "leave it out with `--exclude NAME`, or with `exclude` under [workspace.metadata.diag]";
    let mut names: Vec<String> = members
        .iter()
        .take(MAX_NAMES)
        .map(|name| format!("`{name}`"))
        .collect();
    if members.len() > MAX_NAMES {
        names.push("…".to_owned());
    }
    let advice = match reason {
        ExtraMembers::UnderForeignConfig(config) => format!(
            "under {config}, which is not its own: check this folder's members alone with `-p`"
        ),
        ExtraMembers::NotDefaultMembers => format!("which is not in `default-members`: {EXCLUDE}"),
        ExtraMembers::WithoutOwnConfig(config) => format!(
            "and its {config} does not apply here: check it from its folder with `-p`, or {EXCLUDE}"
        ),
    };
    format!("only {} failed, {advice}", names.join(", "))
}

/// Words the lists of `unchecked`, with at most `max` entries in each.
pub fn unchecked_lists(unchecked: &Unchecked, max: usize) -> UncheckedLists {
    let mut blocked = unchecked.saved.blocked.clone();
    blocked.extend(unchecked.blocked.iter().map(blocked_text));
    let mut features = unchecked.saved.features.clone();
    features.extend(unchecked.features.iter().map(features_text));
    let mut tests = unchecked.saved.tests.clone();
    let targets = Vec::from_iter(&unchecked.tests);
    tests.extend(
        targets
            .chunk_by(|a, b| a.package == b.package)
            .map(untested_text),
    );
    let cfg = unchecked.cfg.iter().map(cfg_text);
    let mut lists = UncheckedLists {
        blocked: blocked.into_iter().collect(),
        features: features.into_iter().collect(),
        tests: tests.into_iter().collect(),
        files: unchecked.files.clone(),
        cfg: cfg.chain(unchecked.saved.cfg.iter().cloned()).collect(),
        more: 0,
    };
    for list in [
        &mut lists.blocked,
        &mut lists.features,
        &mut lists.tests,
        &mut lists.files,
        &mut lists.cfg,
    ] {
        lists.more += list.len().saturating_sub(max);
        list.truncate(max);
    }
    lists
}

/// Words the test targets of one package. Many of one kind are counted.
fn untested_text(targets: &[&TargetName]) -> String {
    const MAX_NAMED: usize = 4;
    let mut parts = Vec::new();
    for of_kind in targets.chunk_by(|a, b| a.kind == b.kind) {
        match of_kind[0].kind.replace(BUILT_EXAMPLE, "example") {
            kind if kind == "lib" || kind == DOCTESTS => parts.push(kind),
            kind if of_kind.len() > MAX_NAMED => {
                parts.push(counted(of_kind.len(), &format!("{kind} target")));
            }
            kind => parts.extend(of_kind.iter().map(|it| format!("{kind}:{}", it.name))),
        }
    }
    format!("{} ({})", targets[0].package, parts.join(", "))
}

fn blocked_text(blocked: &Blocked) -> String {
    match blocked {
        Blocked::Package(name)
        | Blocked::Tests {
            root: name,
            count: None,
        } => name.clone(),
        Blocked::Targets {
            package,
            targets,
            has_unit_tests,
        } => {
            let mut parts = Vec::new();
            for of_kind in targets.chunk_by(|a, b| a.0 == b.0) {
                parts.push(match of_kind {
                    [(kind, _)] if kind == "lib" => kind.clone(),
                    [(kind, name)] => format!("{kind}:{name}"),
                    _ => counted(of_kind.len(), &of_kind[0].0),
                });
            }
            if *has_unit_tests {
                parts.push("unit tests".to_owned());
            }
            format!("{package} ({})", parts.join(", "))
        }
        Blocked::NeedStd { package, kind } => format!("{package} ({kind}, which need std)"),
        Blocked::Unaudited(package) => format!(
            "{package} (cargo calls it fresh, in a build layout that cargo-diag does not know)"
        ),
        Blocked::Tests {
            root,
            count: Some(count),
        } => format!("{} of {root}", counted(*count, "test")),
        Blocked::SomeTests(count) => counted(*count, "test"),
        Blocked::Doctests(library) => format!("the doctests of {library}"),
        Blocked::Under { blocked, flags } => format!("{} under {flags}", blocked_text(blocked)),
    }
}

fn features_text(MissingFeatures { target, features }: &MissingFeatures) -> String {
    let TargetName {
        package,
        kind,
        name,
    } = target;
    format!("{package} {kind}:{name} (needs {})", features.join(", "))
}

/// `unchecked.cfg` as the text formats have it.
#[derive(Default)]
pub struct CfgSummary {
    /// The first entries in brief, the number of the others, and what would check them.
    pub line: String,
    /// What would check them, for the `hint` of the formats that do not have the line.
    pub hint: String,
    /// The files that the line names or counts.
    pub files: Vec<String>,
    /// How many of the entries that it counts are in `unchecked.more` too.
    pub unlisted: usize,
}

impl CfgSummary {
    /// Names at most `max` entries. With `is_full` they are neither shortened nor cut to one line.
    pub fn new(unchecked: &Unchecked, max: usize, is_full: bool, frontend: Frontend) -> CfgSummary {
        let mut entries: Vec<&UncheckedCfg> = unchecked.cfg.iter().collect();
        entries.sort_by_key(|it| {
            (
                it.lines.is_empty(),
                it.lines.first().map(|line| line.touch.rank()),
                it.remedy,
                it.condition.len(),
            )
        });
        let word = if is_full { cfg_text } else { brief_cfg_text };
        let texts = entries.iter().copied().map(word);
        let mut parts = Vec::new();
        let mut bytes = 0;
        for text in texts.chain(unchecked.saved.cfg.iter().cloned()).take(max) {
            bytes += text.len();
            if !is_full && !parts.is_empty() && bytes > BRIEF_ENTRIES_BYTES {
                break;
            }
            parts.push(text);
        }
        let total = entries.len() + unchecked.saved.cfg.len();
        if total > parts.len() {
            let noun = if parts.is_empty() {
                "condition"
            } else {
                "more condition"
            };
            parts.push(counted(total - parts.len(), noun));
        }

        let mut hint = String::new();
        if let Some(flags) = cfg_remedy(unchecked, frontend) {
            let is_partial = entries.iter().any(|it| it.remedy == CfgRemedy::None);
            let some = if is_partial { "some of " } else { "" };
            parts.push(format!("{flags} checks {some}that"));
            hint = format!("{flags} checks behind {some}those cfgs");
        }
        let lines = entries.iter().flat_map(|it| &it.lines);
        let files = lines
            .map(|line| &line.file)
            .chain(&unchecked.saved.gated_files);
        CfgSummary {
            line: parts.join("; "),
            hint,
            files: files.cloned().collect(),
            unlisted: total.saturating_sub(max),
        }
    }
}

/// Words the flags, the option or the call that would check all entries that any can.
fn cfg_remedy(unchecked: &Unchecked, frontend: Frontend) -> Option<String> {
    let remedies = unchecked.cfg.iter().map(|it| it.remedy);
    let remedy = remedies.filter(|it| *it != CfgRemedy::None).max()?;
    if let Some(flags) = unchecked.cfg.iter().find_map(|it| it.flags.as_ref())
        && flags.len() <= MAX_FLAGS_BYTES
    {
        return Some(flags.clone());
    }
    let option = frontend.option_with_value("cfgs", "touched");
    Some(match frontend {
        _ if unchecked.offers_cfgs && remedy == CfgRemedy::CfgsOption => option,
        Frontend::Cli => format!("`cargo diag {option}`"),
        Frontend::Mcp => format!("`check` with only {option}"),
    })
}

/// Such as ``windows at src/a.rs:4 (uses `open`), src/b.rs:1 and 2 more lines``.
pub fn cfg_text(cfg: &UncheckedCfg) -> String {
    cfg_text_within(cfg, CONDITION_CHARS, MAX_GATED_FILES)
}

pub fn brief_cfg_text(cfg: &UncheckedCfg) -> String {
    cfg_text_within(cfg, BRIEF_CONDITION_CHARS, 1)
}

fn cfg_text_within(cfg: &UncheckedCfg, condition_chars: usize, max_files: usize) -> String {
    let mut locations = Vec::new();
    for GatedLine { file, line, touch } in cfg.lines.iter().take(max_files) {
        locations.push(match touch {
            Touch::Edited | Touch::Doubtful => format!("{file}:{line}"),
            Touch::Uses(name) => format!("{file}:{line} (uses `{name}`)"),
            Touch::MayUse(name) => format!("{file}:{line} (may use `{name}`)"),
        });
    }
    let condition = clip(&cfg.condition, condition_chars);
    let doubtful = counted(cfg.doubtful_count, "line") + " with a changed item's name";
    if locations.is_empty() {
        return format!("{condition} at {doubtful}");
    }
    let mut text = format!("{condition} at {}", locations.join(", "));
    if cfg.line_count > locations.len() {
        let more = counted(cfg.line_count - locations.len(), "more line");
        text += &format!(" and {more}");
    }
    if cfg.doubtful_count > 0 {
        text += &format!(", and {doubtful}");
    }
    text
}

#[cfg(test)]
mod tests {
    use insta::assert_snapshot;

    use super::*;

    fn entry(condition: &str, touch: &Touch, remedy: CfgRemedy) -> UncheckedCfg {
        let line = |file: &str| GatedLine {
            file: file.to_owned(),
            line: 4,
            touch: touch.clone(),
        };
        UncheckedCfg {
            condition: condition.to_owned(),
            lines: vec![line("src/a.rs"), line("src/b.rs")],
            line_count: 3,
            doubtful_count: 0,
            remedy,
            flags: None,
        }
    }

    #[test]
    fn the_line_names_edits_first_and_counts_the_rest() {
        let uses = Touch::Uses("open".to_owned());
        let mut unchecked = Unchecked {
            cfg: vec![
                entry("feature = \"a\"", &uses, CfgRemedy::CfgsOption),
                entry("feature = \"b\"", &uses, CfgRemedy::CfgsOption),
                entry("windows", &Touch::Edited, CfgRemedy::CfgsOption),
            ],
            offers_cfgs: true,
            ..Unchecked::default()
        };
        let line =
            |unchecked: &Unchecked, max| CfgSummary::new(unchecked, max, false, Frontend::Cli).line;
        assert_snapshot!(line(&unchecked, 10), @r#"windows at src/a.rs:4 and 2 more lines; feature = "a" at src/a.rs:4 (uses `open`) and 2 more lines; 1 more condition; --cfgs touched checks that"#);
        unchecked.cfg.push(entry("miri", &uses, CfgRemedy::None));
        assert_snapshot!(line(&unchecked, 0), @"4 conditions; --cfgs touched checks some of that");
        unchecked.cfg = vec![entry("test", &Touch::Edited, CfgRemedy::DefaultTargets)];
        assert_snapshot!(line(&unchecked, 10), @"test at src/a.rs:4 and 2 more lines; `cargo diag --cfgs touched` checks that");
        unchecked.cfg[0].remedy = CfgRemedy::None;
        assert_snapshot!(line(&unchecked, 10), @"test at src/a.rs:4 and 2 more lines");
    }

    #[test]
    fn doubtful_lines_are_counted_last_and_short_flags_are_named() {
        let mut edited = entry("windows", &Touch::Edited, CfgRemedy::CfgsOption);
        edited.doubtful_count = 1;
        edited.flags = Some("--target w".to_owned());
        let doubtful = UncheckedCfg {
            condition: "a".to_owned(),
            lines: Vec::new(),
            line_count: 0,
            doubtful_count: 2,
            ..edited.clone()
        };
        let mut unchecked = Unchecked {
            cfg: vec![doubtful, edited],
            offers_cfgs: true,
            ..Unchecked::default()
        };
        let summary = CfgSummary::new(&unchecked, 10, false, Frontend::Cli);
        assert_snapshot!(summary.line, @"windows at src/a.rs:4 and 2 more lines, and 1 line with a changed item's name; a at 2 lines with a changed item's name; --target w checks that");
        unchecked.cfg[0].flags = Some("long,".repeat(20));
        let summary = CfgSummary::new(&unchecked, 10, false, Frontend::Cli);
        assert_snapshot!(summary.hint, @"--cfgs touched checks behind those cfgs");
    }
}
