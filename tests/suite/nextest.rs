//! `cargo diag test --nextest`, with the real cargo-nextest.

use serde_json::json;

use crate::support::mcp::Mcp;
use crate::support::report::{column, record_in, totals};
use crate::support::*;

const TESTS: &str = "#[test] fn passes() { println!(\"hello\") }\n#[test] #[ignore] fn slow() {}
#[test] fn compares() { println!(\"context\"); assert_eq!(1, 2); }
#[test] fn returns() -> Result<(), String> { Err(\"bad\".into()) }
#[test] #[should_panic] fn calm() {}
#[test] #[should_panic(expected = \"x\")] fn other() { panic!(\"y\") }\n";

#[test]
fn it_gives_the_records_that_cargo_gives_and_says_that_no_doctest_ran() {
    let project = Project::lib(TESTS).with(
        "src/main.rs",
        "fn main() {}\n#[test] fn compares() { panic!(\"in the binary\") }\n",
    );
    let (plain, report) = (
        project.report(&["test"]),
        project.report(&["test", "--nextest"]),
    );
    assert_eq!(
        (&report["diagnostics"], totals(&report)),
        (&plain["diagnostics"], [1, 5, 1])
    );
    assert_has(&report["hint"], "nextest runs no doctests");
    assert_has(&report["ran"], "cargo nextest run");

    let report = project.report(&["test", "--nextest", "passes", "--", "--nocapture"]);
    assert_eq!(
        report["tests"]["output"],
        json!([{"in": "passes", "at": "src/lib.rs", "text": "hello"}])
    );
    project.write("src/lib.rs", BROKEN);
    assert_eq!(
        column(&project.report(&["test", "--nextest"]), "code"),
        ["E0308"]
    );
}

#[test]
fn filters_and_partitions_choose_the_tests_before_or_after_the_dashes() {
    let project = Project::lib(TESTS);
    assert_eq!(
        column(
            &project.report(&["test", "--nextest", "-E", "test(returns)"]),
            "in"
        ),
        ["returns"]
    );
    let share =
        |share: &str| totals(&project.report(&["test", "--nextest", "--", "--partition", share]));
    let (first, second) = (share("count:1/2"), share("count:2/2"));
    assert_eq!([first[0] + second[0], first[1] + second[1]], [1, 4]);
    assert!(first[1] > 0 && second[1] > 0);
    let report = Mcp::start(&project, &[]).poll(
        "test",
        json!({"args": ["--nextest", "--", "-E", "test(calm)"]}),
    );
    assert_eq!(column(&report, "in"), ["calm"]);
}

#[test]
fn a_test_that_passes_when_tried_again_is_a_warning_and_a_crash_keeps_its_output() {
    let project = Project::lib(
        "#[test] fn flaky() { if std::fs::create_dir(\"../tried\").is_ok() { panic!(\"at first\") } }
         #[test] fn dies() { eprintln!(\"last words\"); std::process::abort() }",
    );
    let report = project.report(&["test", "--nextest", "--retries", "1"]);
    assert_eq!(totals(&report), [1, 1, 0]);
    let flaky = record_in(&report, "flaky");
    assert_eq!(
        [&flaky["level"], &flaky["message"]],
        ["warning", "the test passed only on try 2, after: at first"]
    );
    assert_has(&record_in(&report, "dies")["message"], "SIGABRT");
    assert_has(record_in(&report, "dies"), "last words");
}

#[test]
fn what_cannot_run_is_an_error_that_names_the_cause() {
    let project = Project::lib(TESTS);
    for (args, words) in [
        (&["test", "--nextest", "-E", "test("][..], "filterset"),
        (&["test", "--nextest", "--doc"], "nextest runs no doctests"),
        (&["test", "--nextest", "--", "--retries"], "lacks its value"),
        (
            &["test", "--retries", "2"],
            "`--retries` needs `test --nextest`",
        ),
        (&["test", "--timeout", "0"], "seconds above 0"),
        (&["check", "--timeout", "5"], "accepted by test only"),
    ] {
        assert_has(project.refusal(args), words);
    }
    let refusal = Mcp::start(&project, &[]).call(
        "test",
        json!({"args": ["--nextest", "--", "--config-file", "x"]}),
    );
    assert_has(refusal, "command line only");

    let bin = format!("{}/bin", project.exec("rustc --print sysroot").out.trim());
    let home = project.outside("home");
    let bare = project
        .with_env("PATH", format!("{bin}:/usr/bin:/bin"))
        .with_env("CARGO_HOME", home)
        .with_env("CARGO", "");
    assert_has(
        bare.refusal(&["test", "--nextest"]),
        "cargo install cargo-nextest --locked",
    );
}

#[test]
fn variables_for_its_display_change_no_report() {
    let project = Project::lib(TESTS);
    let plain = project.report(&["test", "--nextest"]);
    let project = project
        .with_env("NEXTEST_HIDE_PROGRESS_BAR", "1")
        .with_env("NEXTEST_VERBOSE", "true")
        .with_env("NEXTEST_LOG", "debug")
        .with_env("NEXTEST_MESSAGE_FORMAT_VERSION", "0.9")
        .with_env("NEXTEST_NO_OUTPUT_INDENT", "1")
        .with_env("NEXTEST_STATUS_LEVEL", "none");
    assert_eq!(
        project.report(&["test", "--nextest"])["diagnostics"],
        plain["diagnostics"]
    );
}

#[test]
fn its_own_reasons_for_failing_are_named() {
    let project = Project::lib(
        "#[test] fn leaks() { std::process::Command::new(\"sleep\").arg(\"3\").spawn().unwrap(); }
         #[test] fn flaky() { if std::fs::create_dir(\"../tried\").is_ok() { panic!(\"at first\") } }
         #[test] fn slow() { println!(\"waiting\"); std::thread::sleep(std::time::Duration::from_secs(60)) }
         #[test] fn slow_later() {}",
    )
    .with("seed.sh", "echo 'error: the database is down' >&2; exit 3")
    .with(
        ".config/nextest.toml",
        r#"experimental = ["setup-scripts"]
        [scripts.setup]
        fine = { command = "echo hello" }
        seed = { command = "sh seed.sh" }
        captured = { command = "sh seed.sh", capture-stderr = true }
        [profile]
        fine.scripts = [{ filter = "all()", setup = "fine" }]
        seed.scripts = [{ filter = "all()", setup = ["fine", "seed"] }]
        captured.scripts = [{ filter = "all()", setup = "captured" }]
        leak = { leak-timeout = { period = "100ms", result = "fail" } }
        flaky = { retries = 1, flaky-result = "fail" }
        global = { global-timeout = "3s", test-threads = 1 }"#,
    );
    let (down, code) = (
        "output: error: the database is down",
        "failed with exit code 3",
    );
    for (profile, test, counts, words) in [
        (
            "seed",
            "flaky",
            [1, 0],
            &["setup script `seed`", code, down, "\"1 test\""][..],
        ),
        (
            "captured",
            "flaky",
            [1, 0],
            &["setup script `captured`", code, down],
        ),
        (
            "fine",
            "leaks",
            [0, 1],
            &["the test passed, but a process that it started outlived it"],
        ),
        (
            "leak",
            "leaks",
            [1, 0],
            &["the test leaked, which nextest is set to fail"],
        ),
        (
            "flaky",
            "flaky",
            [1, 0],
            &["passed only on try 2, which nextest is set to fail as flaky, after: at first"],
        ),
        (
            "global",
            "slow",
            [1, 0],
            &[
                "still running at nextest's `global-timeout`",
                "waiting",
                "\"1 test\"",
            ],
        ),
    ] {
        let report = project.report(&["test", "--nextest", "-P", profile, test]);
        assert_eq!([&report["errors"], &report["warnings"]], counts, "{report}");
        for word in words {
            assert_has(&report, word);
        }
    }
}
