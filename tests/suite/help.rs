//! The help, the answer to a mistyped command, and completions in a real shell.

use crate::support::*;

#[test]
fn the_help_is_short_and_the_help_command_has_every_flag() {
    let project = Project::empty();
    let help = |line: &str| {
        let answer = project.run(&words(line));
        assert_eq!(answer.code, 0, "{line}: {}", answer.err);
        answer.out
    };
    let program = help("--help");
    assert_has(&program, "Change code:\n  rename ");
    assert_eq!(help("diag help"), program);
    let short = help("test --lib -h");
    assert_has(&short, "--failed-first");
    assert_lacks(&short, "--partition");
    assert_has(help("help test"), "--partition");
    assert_lacks(help("help check"), "--partition");
    assert_eq!(
        help("--version"),
        format!("cargo-diag {}\n", env!("CARGO_PKG_VERSION"))
    );
}

#[test]
fn a_mistyped_command_gets_the_nearest() {
    let project = Project::empty();
    for (line, expected) in [
        ("chek", "`chek` is not a command; the nearest is `check`"),
        ("diag tets --lib", "the nearest is `test`"),
        ("help clipy", "the nearest is `clippy`"),
        ("--lib completion", "the nearest is `completions`"),
        ("fix", "`--fix` is a flag"),
        ("--lib clippy", "the command `clippy` goes first"),
        ("xyz", "the commands are check, clippy, "),
        ("check chek", "`chek` is refused"),
    ] {
        let answer = project.run(&words(line));
        assert_eq!(answer.code, 2, "{line}");
        assert_has(answer.out, expected);
    }
}

#[test]
fn bash_completes_commands_flags_and_values() {
    let project = Project::empty();
    let script = project.run(&["completions", "bash"]).out;
    let project = project.with("script.bash", script).with(
        "complete.bash",
        r#"source script.bash
read -r _ _ function _ < <(complete -p cargo-diag | sed 's/ -o [a-z]*//g')
COMP_WORDS=(cargo-diag "$@")
COMP_CWORD=$#
"$function" cargo-diag "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
echo "${COMPREPLY[@]}"
"#,
    );
    for (typed, offered) in [
        ("re", "rename rewrite ready"),
        ("int", ""),
        ("test --fail", "--failed-first --fail-fast"),
        ("clippy --format s", "sarif"),
    ] {
        let answer = project.try_sh(&format!("bash complete.bash {typed}")).out;
        let (mut found, mut offered) = (words(answer.trim()), words(offered));
        found.sort_unstable();
        offered.sort_unstable();
        assert_eq!(found, offered, "{typed}");
    }
    for shell in ["elvish", "fish", "powershell", "zsh"] {
        assert_has(project.run(&["completions", shell]).out, "failed-first");
    }
}
