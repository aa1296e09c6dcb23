//! An outdated Cargo.lock stops cargo before it compiles. In the mirror it may update a copy, and go on.

use std::collections::BTreeSet;

use anyhow::Result;
use similar::{DiffTag, TextDiff};

use super::steps::run_in_mirror;
use crate::checkers::{Plan, StepContext, StepOutput};
use crate::diagnostic::{Diagnostic, Edit, Safety, SourceFile, Suggestion, Worth};
use crate::tasks::blocking;
use crate::workspace::{LOCK_FILE, Mirror, Overlay};

const MAX_NAMED: usize = 5;

/// The outputs as they are, unless they tell of nothing but the lock file.
pub async fn look_past(mut outputs: Vec<StepOutput>, plan: &mut Plan, context: &StepContext<'_>) -> Vec<StepOutput> {
    let Some(first) = outputs.first_mut() else { return outputs };
    let Some(record) = first.diagnostics.iter().find(|diagnostic| diagnostic.is_stale_lock()) else { return outputs };
    match check_in_mirror(record.clone(), first.exit_code, plan, context).await {
        Ok(outputs) => outputs,
        Err(error) => {
            first.hints.push(format!("the code could not be checked with an updated copy of the lock file: {error:#}"));
            outputs
        }
    }
}

async fn check_in_mirror(
    mut record: Diagnostic,
    exit_code: i32,
    plan: &mut Plan,
    context: &StepContext<'_>,
) -> Result<Vec<StepOutput>> {
    let workspace = &context.state.workspace;
    context.live.announce("copying the sources, to check them with an updated lock file");
    let mirror = Mirror::open(workspace).await?;
    mirror.fill(workspace, Overlay::new()).await?;
    let mut mirrored = plan.clone().in_mirror(&mirror, workspace)?;
    let mut outputs = run_in_mirror(&mut mirrored, &mirror, context).await?;
    plan.left_out = mirrored.left_out;

    if let Some(old) = context.state.source(LOCK_FILE) {
        let new = blocking(|| mirror.keep_resolution(workspace))?;
        if let Some(update) = blocking(|| update(&old, &new)) {
            // The fix is the shorter way.
            record.notes.iter_mut().for_each(|note| note.worth = Worth::Minor);
            record.suggestions.push(update);
        }
    }
    let first = &mut outputs[0];
    (first.exit_code, first.is_volatile) = (exit_code, true);
    first.diagnostics.insert(first.diagnostics.partition_point(|other| *other < record), record);
    if !plan.is_repeatable() {
        first.hints.push("the tests are compiled, and run once Cargo.lock is up to date".to_owned());
    }
    Ok(outputs)
}

fn update(old: &SourceFile, new: &str) -> Option<Suggestion> {
    let (before, after) = (old.text.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
    let diff = TextDiff::from_lines(&before, &after);
    let start_of = |line: usize| old.line_bytes(line as u32 + 1).map_or(old.text.len(), |bytes| bytes.start);
    let lines = |text: &str, range: std::ops::Range<usize>| -> String {
        text.split_inclusive('\n').skip(range.start).take(range.len()).collect()
    };
    let mut edits = Vec::new();
    for change in diff.ops().iter().filter(|change| change.tag() != DiffTag::Equal) {
        let span = old.span(start_of(change.old_range().start)..start_of(change.old_range().end))?;
        edits.push(Edit {
            span,
            old: lines(&before, change.old_range()).into(),
            new: lines(&after, change.new_range()).into(),
        });
    }
    let (had, has) = (packages(&before), packages(&after));
    let mut help = format!("update {LOCK_FILE}");
    for (verb, names) in [("adds", &has - &had), ("removes", &had - &has)] {
        let named: Vec<&str> = names.iter().take(MAX_NAMED).map(String::as_str).collect();
        let more =
            if names.len() > MAX_NAMED { format!(" and {} more", names.len() - MAX_NAMED) } else { String::new() };
        help.extend((!names.is_empty()).then(|| format!("; {verb} {}{more}", named.join(", "))));
    }
    (!edits.is_empty()).then(|| Suggestion {
        help: help.into(),
        safety: Safety::MachineApplicable,
        edits,
        worth: Worth::Useful,
    })
}

/// Each as `name version`.
fn packages(lock_file: &str) -> BTreeSet<String> {
    let value = |line: &str, key: &str| Some(line.strip_prefix(key)?.trim_matches('"').to_owned());
    let lines: Vec<&str> = lock_file.lines().collect();
    let named = lines.windows(2).filter_map(|pair| value(pair[0], "name = ").zip(value(pair[1], "version = ")));
    named.map(|(name, version)| format!("{name} {version}")).collect()
}
