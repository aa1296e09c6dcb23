//! What the command line says about itself: the help, shell completions, and the nearest command
//! to a mistyped one.

use anyhow::anyhow;
use clap::builder::StyledStr;
use clap::{Arg, Command, CommandFactory};
use clap_complete::Shell;

use super::args::Cli;

/// What a command's `--help` has, besides its description and its positional arguments.
struct Page {
    command: &'static str,
    /// The long names of the flags that most users need. `None` for a command with few flags.
    flags: Option<&'static str>,
    /// Arguments after the command's name.
    examples: &'static [&'static str],
}

const COMPILER_FLAGS: Option<&str> = Some(
    "format full deny-warnings only file since baseline fix apply dry-run max-diagnostics no-limit \
     package features target cfgs",
);
const TOOL_FLAGS: Option<&str> = Some("format full only file fix dry-run max-diagnostics no-limit");
const LOOKUP_FLAGS: Option<&str> = Some("format max-bytes no-limit features target");
const REFACTORING_FLAGS: Option<&str> = Some("of format dry-run no-limit features target");

/// Every command, under its heading in the program's help.
const GROUPS: [(&str, &[Page]); 4] = [
    (
        "Check",
        &[
            Page {
                command: "check",
                flags: COMPILER_FLAGS,
                examples: &["--format text", "-p parser --all-features", "--apply 739e9"],
            },
            Page {
                command: "clippy",
                flags: COMPILER_FLAGS,
                examples: &["--fix", "--baseline main -- -W clippy::pedantic"],
            },
            Page {
                command: "doc",
                flags: COMPILER_FLAGS,
                examples: &["--document-private-items"],
            },
            Page {
                command: "build",
                flags: COMPILER_FLAGS,
                examples: &["--release"],
            },
            Page {
                command: "test",
                flags: Some(
                    "format full apply max-diagnostics no-limit package features test doc timeout \
                     failed-first affected nextest",
                ),
                examples: &["parses_dates", "--failed-first", "--affected --since main"],
            },
            Page {
                command: "fmt",
                flags: TOOL_FLAGS,
                examples: &["--fix"],
            },
            Page {
                command: "deny",
                flags: Some("format full only max-diagnostics no-limit features target"),
                examples: &["-- bans licenses"],
            },
            Page {
                command: "machete",
                flags: Some("format full apply dry-run max-diagnostics no-limit"),
                examples: &["--format text"],
            },
            Page {
                command: "ready",
                flags: COMPILER_FLAGS,
                examples: &["--baseline main --deny-warnings"],
            },
        ],
    ),
    (
        "Change code",
        &[
            Page {
                command: "rename",
                flags: REFACTORING_FLAGS,
                examples: &["Span::new between", "src/span.rs:12:8 between --dry-run"],
            },
            Page {
                command: "rewrite",
                flags: REFACTORING_FLAGS,
                examples: &["'Span::new($a, $b)' 'Span::new($b, $a)' --dry-run"],
            },
        ],
    ),
    (
        "Look up",
        &[
            Page {
                command: "uses",
                flags: LOOKUP_FLAGS,
                examples: &["Span::new"],
            },
            Page {
                command: "expand",
                flags: LOOKUP_FLAGS,
                examples: &["src/lib.rs:12"],
            },
            Page {
                command: "explain",
                flags: None,
                examples: &["E0502", "Vec::retain --full"],
            },
            Page {
                command: "workspace",
                flags: None,
                examples: &["--manifest-path tools/Cargo.toml"],
            },
        ],
    ),
    (
        "Connect agents, editors and shells",
        &[
            Page {
                command: "mcp",
                flags: None,
                examples: &["--format text"],
            },
            Page {
                command: "hook",
                flags: None,
                examples: &["--format text < event.json"],
            },
            Page {
                command: "lsp",
                flags: None,
                examples: &["--analyzer"],
            },
            Page {
                command: "completions",
                flags: None,
                examples: &["bash > ~/.local/share/bash-completion/completions/cargo-diag"],
            },
        ],
    ),
];

/// The headings of the flags that only a test run takes.
const TEST_HEADINGS: [&str; 2] = ["Test flags", "With --nextest"];
/// How alike a word and a command's name must be for a suggestion. Clap uses the same for flags.
const MIN_SIMILARITY: f64 = 0.7;

fn pages() -> impl Iterator<Item = &'static Page> {
    GROUPS.iter().flat_map(|(_, pages)| *pages)
}

pub fn is_command(word: &str) -> bool {
    pages().any(|page| page.command == word)
}

/// Returns the parser with the flags of all its subcommands, which it otherwise adds on demand.
fn whole_parser() -> Command {
    let mut parser = Cli::command();
    parser.build();
    parser
}

/// Renders the help of the command `name`, or of the program if there is no such command. Only the
/// `complete` help lists every flag.
pub fn render(name: &str, is_complete: bool) -> StyledStr {
    let parser = whole_parser();
    let page = pages().find(|page| page.command == name);
    match page.zip(parser.find_subcommand(name)) {
        Some((page, command)) => render_command(page, command.clone(), is_complete),
        None => render_program(parser),
    }
}

fn render_program(parser: Command) -> StyledStr {
    let styles = parser.get_styles();
    let (header, literal) = (styles.get_header(), styles.get_literal());
    let mut text = String::new();
    for (heading, pages) in GROUPS {
        text += &format!("{header}{heading}:{header:#}\n");
        for Page { command, .. } in pages {
            let about = parser.find_subcommand(command).and_then(Command::get_about);
            let about = about.cloned().unwrap_or_default();
            text += &format!("  {literal}{command:12}{literal:#} {about}\n");
        }
        text += "\n";
    }
    text += &examples(&parser, "", &["", "clippy --fix", "test --failed-first"]);
    text += "\nWithout a command it runs `check`, or `clippy` if Cargo.toml says so, and takes their flags.\n\
        The exit code is 0 if the check passes, 1 if it fails, and 2 if it could not run.\n\
        `cargo diag COMMAND --help` describes a command, and `cargo diag --version` prints the version.";
    parser
        .override_usage("cargo diag [COMMAND] [OPTIONS]")
        .help_template("{about}\n\n{usage-heading} {usage}{after-help}")
        .after_help(text)
        .render_help()
}

fn render_command(page: &Page, command: Command, is_complete: bool) -> StyledStr {
    let name = page.command;
    let runs_tests = matches!(name, "test" | "ready");
    let is_shown = |arg: &Arg| match (page.flags, arg.get_long()) {
        (_, Some("help")) => false,
        (None, _) => true,
        _ if is_complete => {
            let heading = arg.get_help_heading().unwrap_or_default();
            runs_tests || !TEST_HEADINGS.contains(&heading)
        }
        (Some(flags), Some(long)) => flags.split(' ').any(|flag| flag == long),
        (Some(_), None) if arg.is_last_set() => matches!(name, "clippy" | "test" | "deny"),
        (Some(_), None) => arg.is_positional(),
    };
    let mut footer = examples(&command, name, page.examples);
    if page.flags.is_some() && !is_complete {
        footer += &format!("\n`cargo diag help {name}` lists every flag, cargo's included.");
    }
    command
        .mut_args(|arg| if is_shown(&arg) { arg } else { arg.hide(true) })
        .after_help(footer)
        .render_help()
}

fn examples(command: &Command, name: &str, examples: &[&str]) -> String {
    let header = command.get_styles().get_header();
    let mut text = format!("{header}Examples:{header:#}\n");
    for example in examples {
        let words = format!("{name} {example}");
        text += format!("  cargo diag {}", words.trim()).trim_end();
        text += "\n";
    }
    text
}

/// Returns a script that completes `cargo-diag` in `shell`.
pub fn completions(shell: Shell) -> String {
    let parser = Cli::command();
    // The generators would offer hidden subcommands too.
    let public = parser.get_subcommands().filter(|it| !it.is_hide_set());
    let mut command = Command::new("cargo-diag")
        .version(env!("CARGO_PKG_VERSION"))
        .args(parser.get_arguments())
        .subcommands(public.cloned());
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "cargo-diag", &mut script);
    // clap_complete's script for bash spells a hyphenated program in two ways, and so never
    // reaches a subcommand's flags.
    String::from_utf8_lossy(&script).replace("cargo__subcmd__diag", "cargo__diag")
}

/// Returns the error for a `word` that clap could take neither as a command nor as a flag's value.
pub fn unknown_command(word: &str) -> anyhow::Error {
    if is_command(word) {
        return anyhow!("the command `{word}` goes first, before any flag");
    }
    let is_flag = |arg: &Arg| arg.get_long() == Some(word) && !arg.is_hide_set();
    if Cli::command().get_arguments().any(is_flag) {
        return anyhow!("`{word}` is not a command, but `--{word}` is a flag");
    }
    let names: Vec<&str> = pages().map(|page| page.command).collect();
    let similarity = |name: &str| strsim::jaro(&word.to_lowercase(), name);
    let nearest = names
        .iter()
        .min_by(|a, b| similarity(b).total_cmp(&similarity(a)));
    match nearest {
        Some(name) if similarity(name) > MIN_SIMILARITY => {
            anyhow!("`{word}` is not a command; the nearest is `{name}`")
        }
        _ => anyhow!(
            "`{word}` is not a command; the commands are {}",
            names.join(", ")
        ),
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[test]
    fn every_command_has_a_short_help_with_examples_that_parse() {
        let parser = whole_parser();
        for command in parser.get_subcommands() {
            let name = command.get_name();
            assert!(
                is_command(name) || command.is_hide_set() || name == "help",
                "{name}"
            );
        }
        for page in pages() {
            let help = render(page.command, false).to_string();
            assert!(help.lines().count() <= 42, "{help}");
            assert!(help.contains("Examples:\n  cargo diag "), "{help}");
            for example in page.examples {
                let mut words = vec!["cargo-diag", page.command];
                let without_redirection = example.split(['<', '>']).next().unwrap();
                for (index, part) in without_redirection.split('\'').enumerate() {
                    match index % 2 {
                        0 => words.extend(part.split_whitespace()),
                        _ => words.push(part),
                    }
                }
                assert!(Cli::try_parse_from(&words).is_ok(), "{words:?}");
            }
        }
    }

    #[test]
    fn each_flag_of_a_short_help_exists() {
        let help: String = pages()
            .map(|page| render(page.command, false).to_string())
            .collect();
        for flag in pages()
            .filter_map(|page| page.flags)
            .flat_map(str::split_whitespace)
        {
            assert!(help.contains(&format!(" --{flag} ")), "{flag}");
        }
    }
}
