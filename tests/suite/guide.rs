//! Follows docs/guide.md: makes its edits, runs its commands, and compares their output.

use std::path::Path;

use crate::support::*;

#[test]
fn each_command_of_the_guide_prints_what_the_guide_shows() {
    let program = Path::new(env!("CARGO_BIN_EXE_cargo-diag"));
    let path = std::env::var("PATH").unwrap();
    let project = Project::empty()
        .with_env(
            "PATH",
            format!("{}:{path}", program.parent().unwrap().display()),
        )
        .with(
            "../gitconfig",
            "[user]\nname = test\nemail = test@example.invalid\n",
        );
    let config = project.outside("gitconfig");
    let mut project = project.with_env("GIT_CONFIG_GLOBAL", config);
    project.sh(&format!(
        "mkdir fixtures && cp -r '{}/fixtures/guide' fixtures",
        env!("CARGO_MANIFEST_DIR")
    ));

    let mut commands = 0;
    for (language, block) in code_blocks(include_str!("../../docs/guide.md")) {
        match language {
            "sh" => {
                let directory = project.sh(&format!("set -e\n{block}pwd")).out;
                project.root = directory.trim_end().into();
                project.cwd = project.root.clone();
            }
            "diff" => {
                let [file, old, new] = block.lines().collect::<Vec<_>>()[..] else {
                    panic!("not an edit of one line: {block}");
                };
                project.replace(&file["--- ".len()..], &old[1..], &new[1..]);
            }
            "console" => {
                for exchange in format!("\n{block}").split("\n$ ").skip(1) {
                    let (command, shown) = exchange.split_once('\n').unwrap();
                    // Our own cargo has set it, and a report would name it as the user's choice.
                    let answer = project.try_sh(&format!("unset RUSTUP_TOOLCHAIN; {command}"));
                    assert_eq!(answer.out.trim_end(), shown.trim_end(), "{command}");
                    assert_eq!(answer.code != 0, shown.starts_with("failed"), "{command}");
                    commands += 1;
                }
            }
            _ => panic!("a block of `{language}` is not tested"),
        }
    }
    assert!(commands > 10, "only {commands} commands were found");
}
