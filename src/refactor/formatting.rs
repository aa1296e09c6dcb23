//! Keeps a file that was formatted so after a refactoring, and leaves any other as it is.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, stream};

use crate::fix::NewTexts;
use crate::log::OrLog;
use crate::process;
use crate::tasks::cores;
use crate::text::{bom_length, with_line_endings_at, without_bom};
use crate::workspace::{Workspace, WorkspaceState, is_rust};

/// Deep nesting can take rustfmt exponential time.
const TIME_LIMIT: Duration = Duration::from_secs(20);

/// Formats each new text whose old one rustfmt would not change. No file is written.
///
/// The old texts are read through `state`, so call this while the files still have them. A text
/// stays as it is if rustfmt is missing or fails.
pub async fn keep_formatted(texts: &mut NewTexts, state: &WorkspaceState) {
    let mut jobs = Vec::new();
    for (name, text) in texts {
        if let Some(old) = state.source(name) {
            jobs.push(async move {
                keep_file_formatted(name, &old.text, text, &state.workspace).await;
            });
        }
    }
    stream::iter(jobs).buffer_unordered(cores()).count().await;
}

/// Formats `new` if `old` was formatted. `name` is the file as spans name it.
pub async fn keep_file_formatted(name: &str, old: &str, new: &mut String, workspace: &Workspace) {
    let path = workspace.absolute(name);
    if !is_rust(&path) {
        return;
    }
    let format = async |text: &str| {
        let formatted = rustfmt(text, &path, workspace).await;
        formatted.or_log(format_args!("format {name}"))
    };
    // Most edits leave the layout right, and then one run is enough.
    if let Some(formatted) = format(new).await
        && formatted != *new
        && !is_unformatted_before_edit(old, new, &formatted)
        && format(old).await.is_some_and(|it| it == old)
    {
        *new = formatted;
    }
}

/// Whether rustfmt has changed a top-level item that lies before the first edit. It would then
/// change the old text too, which saves asking it.
fn is_unformatted_before_edit(old: &str, new: &str, formatted: &str) -> bool {
    let shared_lines = |other: &str| {
        let pairs = new.lines().zip(other.lines());
        pairs.take_while(|(ours, theirs)| ours == theirs).count()
    };
    let unedited = new.lines().take(shared_lines(old));
    let between: Vec<&str> = unedited.skip(shared_lines(formatted)).collect();
    between.windows(2).any(|lines| lines == ["}", ""])
}

/// Formats a text as `cargo fmt` would at `path`, but keeps its line endings and byte order mark.
///
/// The text goes through stdin, where rustfmt follows no `mod` into other files, and looks for its
/// settings from the working directory upwards.
async fn rustfmt(text: &str, path: &Path, workspace: &Workspace) -> Result<String> {
    let member = workspace.member_containing(path);
    let edition = member.context("it is in no member")?.edition;
    let program = std::env::var_os("RUSTFMT").unwrap_or("rustfmt".into());
    let mut command = process::command(program, path.parent().unwrap_or(&workspace.root));
    command.args(["--edition", edition.as_str()]);
    let running = process::output_with_stdin(&mut command, without_bom(text).as_bytes());
    let output = tokio::time::timeout(TIME_LIMIT, running).await??;
    ensure!(output.status.success(), "it ended with {}", output.status);
    let formatted = String::from_utf8(output.stdout)?.replace("\r\n", "\n");
    let bom = &text[..bom_length(text)];
    Ok(format!(
        "{bom}{}",
        with_line_endings_at(&formatted, text, 0)
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_in_an_earlier_item_proves_that_a_file_was_not_formatted() {
        let formatted = "fn a() {\n    1\n}\n\nfn b() {\n    g(2)\n}\n";
        for (new, expected) in [
            (formatted.replace("    1", "1"), true),
            (formatted.replace("b()", "b( )"), false),
        ] {
            let old = new.replace("g(2)", "f(2)");
            assert_eq!(
                is_unformatted_before_edit(&old, &new, formatted),
                expected,
                "{new}"
            );
        }
    }
}
