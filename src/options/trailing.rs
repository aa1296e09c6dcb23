//! The arguments after `--`: lint flags for clippy, and names and flags for a test harness.

use anyhow::{Result, bail, ensure};

/// The flags of clippy, rustfmt and cargo-machete that any caller may pass.
const HARMLESS_TOOL_FLAGS: &[&str] = &[
    "--no-deps",
    "--check",
    "--with-metadata",
    "--no-ignore",
    "--skip-target-dir",
];
/// Each takes a lint's name, but for the last, which takes a level.
const LINT_FLAGS: &[&str] = &[
    "-A",
    "-W",
    "-D",
    "-F",
    "--allow",
    "--warn",
    "--deny",
    "--forbid",
    "--force-warn",
    "--cap-lints",
];
/// Libtest's flags that can neither write a file nor unlock more flags.
const HARMLESS_TEST_FLAGS: &[&str] = &[
    "--exact",
    "--skip",
    "--ignored",
    "--include-ignored",
    "--test",
    "--bench",
    "--test-threads",
    "--nocapture",
    "--no-capture",
    "--show-output",
    "--quiet",
    "-q",
    "--color",
];
/// These change the output that we read.
const REFUSED_TEST_FLAGS: &[&str] = &["--format", "--list", "--help", "-h"];

/// Splits `--flag=value` into its name and its value.
pub(super) fn split_flag(arg: &str) -> (&str, Option<&str>) {
    match arg.split_once('=') {
        Some((name, value)) => (name, Some(value)),
        None => (arg, None),
    }
}

fn flag_name(arg: &str) -> &str {
    split_flag(arg).0
}

/// If `arg` is a lint flag, returns the value that is joined to it, as in `-Dwarnings` or
/// `--deny=warnings`. That is empty if the value is the next argument.
fn joined_lint(arg: &str) -> Option<&str> {
    let mut short_flags = LINT_FLAGS.iter().filter(|flag| flag.len() == 2);
    match split_flag(arg) {
        (name, value) if name.len() > 2 && LINT_FLAGS.contains(&name) => value.or(Some("")),
        _ => short_flags.find_map(|flag| arg.strip_prefix(flag)),
    }
}

/// Accepts only flags that set the level of a lint, and clippy's `--no-deps`.
pub fn validate_lint_flags(args: &[String]) -> Result<()> {
    let mut args = args.iter().filter(|arg| *arg != "--no-deps");
    while let Some(arg) = args.next() {
        let lint = match joined_lint(arg) {
            Some("") => args.next().map_or("", String::as_str),
            Some(lint) => lint,
            None => bail!(
                "`{arg}` is refused; after `--`, clippy takes {} with a lint",
                LINT_FLAGS.join(", ")
            ),
        };
        ensure!(is_lint(lint), "`{arg}` needs a lint's name, not `{lint}`");
    }
    Ok(())
}

fn is_lint(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | ':');
    name != "help"
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(is_allowed)
}

/// Refuses the flags that would make the tests' output unreadable. Unknown flags pass, since the
/// project's own harness may take any.
pub(super) fn validate_test_flags(args: &[String]) -> Result<()> {
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        ensure!(
            !REFUSED_TEST_FLAGS.contains(&flag_name(arg)),
            "`{arg}` is refused, since it changes what tests print"
        );
        if arg == "--skip" {
            let has_name = args.next().is_some_and(|name| !name.starts_with('-'));
            ensure!(has_name, "`--skip` needs a test's name");
        }
    }
    Ok(())
}

/// Refuses every flag that is not known to be harmless. Tool calls and settings are held to this.
pub(super) fn confine(args: &[String]) -> Result<()> {
    for arg in args.iter().filter(|arg| arg.starts_with('-')) {
        let is_known = joined_lint(arg).is_some()
            || HARMLESS_TOOL_FLAGS.contains(&arg.as_str())
            || HARMLESS_TEST_FLAGS.contains(&flag_name(arg));
        ensure!(
            is_known,
            "`{arg}` is refused; after `--` come lint flags, or test names and libtest's stable \
             flags"
        );
    }
    Ok(())
}

/// Drops the flags that only style libtest's output, which we read in its default style.
pub fn without_styling(args: Vec<String>) -> Vec<String> {
    let mut remaining = Vec::new();
    let mut args = args.into_iter();
    while let Some(arg) = args.next() {
        if arg == "--color" {
            args.next();
        } else if !matches!(flag_name(&arg), "--color" | "--quiet" | "-q") {
            remaining.push(arg);
        }
    }
    remaining
}

pub fn turns_capture_off(arg: &str) -> bool {
    matches!(arg, "--nocapture" | "--no-capture")
}

/// Whether this flag asks to see what passing tests print.
pub fn asks_for_output(arg: &str) -> bool {
    turns_capture_off(arg) || arg == "--show-output"
}

/// Returns the names that select tests. Returns `None` if there are none, or if an unknown flag may
/// have one as its value.
pub fn test_names(args: &[String]) -> Option<Vec<&str>> {
    let mut names = Vec::new();
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        if matches!(&**arg, "--skip" | "--test-threads") {
            args.next();
        } else if !arg.starts_with('-') {
            names.push(arg.as_str());
        } else if !HARMLESS_TEST_FLAGS.contains(&flag_name(arg)) {
            return None;
        }
    }
    Some(names).filter(|names| !names.is_empty())
}

/// Whether they leave out no test that runs without them.
pub fn selects_all(args: &[String]) -> bool {
    let threads = test_threads(args);
    args.iter().all(|arg| {
        asks_for_output(arg)
            || matches!(flag_name(arg), "--test-threads" | "--include-ignored")
            || Some(arg.as_str()) == threads
    })
}

/// Returns the value of `--test-threads`.
pub fn test_threads(args: &[String]) -> Option<&str> {
    let index = args
        .iter()
        .position(|arg| flag_name(arg) == "--test-threads")?;
    let next = args.get(index + 1).map(String::as_str);
    split_flag(&args[index]).1.or(next)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(args: &str) -> Vec<String> {
        args.split(' ').map(str::to_owned).collect()
    }

    #[test]
    fn each_lint_flag_needs_a_lint() {
        for (args, is_valid) in [
            ("-D warnings -Wclippy::pedantic --no-deps", true),
            ("--deny=unused --cap-lints warn", true),
            ("-D", false),
            ("-D=unused", false),
            ("-W help", false),
            ("--deny --emit=asm", false),
            ("--cfg test", false),
        ] {
            let result = validate_lint_flags(&split(args));
            assert_eq!(result.is_ok(), is_valid, "{args}");
        }
    }

    #[test]
    fn libtest_flags_are_read_in_both_spellings() {
        assert_eq!(test_threads(&split("a --test-threads 2")), Some("2"));
        assert_eq!(test_threads(&split("--test-threads=3 a")), Some("3"));
        let styled = split("--color always a -q --color=never --exact");
        assert_eq!(without_styling(styled), ["a", "--exact"]);
    }
}
