//! A failed test's record holds its cause, and nobody else's output.

use std::path::Path;

use serde_json::json;

use crate::support::mcp::Mcp;
use crate::support::report::{record_in, records, totals};
use crate::support::*;

fn child(says: &str) -> String {
    format!(
        "std::process::Command::new(\"sh\").args([\"-c\", \"echo {says} >&2\"]).status().unwrap();"
    )
}

#[test]
fn each_assertion_library_gives_its_cause_with_either_runner() {
    let project = Project::empty()
        .with_env(
            "CARGO_TARGET_DIR",
            Path::new(env!("CARGO_TARGET_TMPDIR")).join("assertions"),
        )
        .with_env("INSTA_UPDATE", "no")
        .with_env("RUST_BACKTRACE", "0");
    project.sh(&format!(
        "cp -r '{}/fixtures/assertions/.' .",
        env!("CARGO_MANIFEST_DIR")
    ));
    for command in [&["test"][..], &["test", "--nextest"]] {
        let report = project.report(command);
        assert_eq!(totals(&report), [2, 8, 0]);
        for (test, at, words) in [
            (
                "plain",
                "src/lib.rs:12:5",
                &["1119, 1120, 1121", "1119, 7654321, 1121"][..],
            ),
            (
                "pretty",
                "src/lib.rs:17:5",
                &["<    1120,\\n>    7654321,", "lines cut]"],
            ),
            ("snapshot", "src/lib.rs:22:5", &["-OLD", "+NEW"]),
            (
                "chain",
                "src/lib.rs:30:4",
                &["loading the settings", "reading the port", "invalid digit"],
            ),
            ("cases::case_2", "src/lib.rs:39:5", &["left: 2"]),
            (
                "property",
                "src/lib.rs:45:9",
                &["too big: 100", "minimal failing input: number = 100"],
            ),
            ("refuses \"x\"", "tests/mimic.rs", &["the reason"]),
            ("panics", "tests/mimic.rs:7:34", &["in a trial"]),
        ] {
            let record = record_in(&report, test);
            assert_eq!(record["at"], at);
            for word in words {
                assert_has(record, word);
            }
            assert!(record.to_string().len() < 800, "{record}");
        }
        assert_lacks(&report, "\\u001b");
        assert_has(&report["hint"], "output is cut: --full has all");
    }
}

#[test]
fn a_long_output_keeps_what_looks_like_the_failure_and_full_keeps_all() {
    let steps = "for n in 0..300 { if n == 77 { println!(\"step {n}: got 4, not 3\") } else { println!(\"step {n}: fine\") } }";
    let project = Project::lib(&format!("#[test] fn long() {{ {steps} panic!(\"no\") }}"))
        .with("Cargo.toml", manifest("demo", "[[test]]\nname = \"own\"\nharness = false\n"))
        .with(
            "tests/own.rs",
            format!("fn main() {{ println!(\"\\x1b[31mFAILED\\x1b[0m: early\"); {steps} std::process::exit(1) }}"),
        );
    let report = project.report(&["test"]);
    for record in records(&report) {
        assert_has(record, "step 77: got 4, not 3");
        assert_lacks(record, "step 150:");
    }
    assert_has(&report, "output: FAILED: early");

    let mut mcp = Mcp::start(&project, &[]);
    let id = &record_in(&report, "long")["id"];
    let whole = mcp.poll("test", json!({"only": [id], "full": true}));
    (0..300).for_each(|n| assert_has(&whole, &format!("step {n}:")));
    let fitted = mcp.poll(
        "test",
        json!({"only": [id], "full": true, "max_bytes": 2000}),
    );
    assert!(
        (1_500..=2_000).contains(&fitted.to_string().len()),
        "{fitted}"
    );
    assert_has(fitted, "step 77:");
}

#[test]
fn uncaptured_output_goes_to_a_test_only_if_no_other_can_have_printed_it() {
    let source = format!(
        "static BOTH: std::sync::Barrier = std::sync::Barrier::new(2);
         fn meet() {{ if std::env::var(\"RUST_TEST_THREADS\").unwrap() == \"2\" {{ BOTH.wait(); }} }}
         #[test] fn a() {{ meet(); {} meet(); panic!(\"a\") }}\n#[test] fn b() {{ meet(); {} meet(); panic!(\"b\") }}",
        child("first child"),
        child("second child")
    );
    let project =
        Project::lib(&format!("#![cfg(test)]\n{source}")).with_env("RUST_TEST_THREADS", "1");
    let report = project.report(&["test", "--lib"]);
    assert_eq!(
        record_in(&report, "a")["notes"],
        json!([{"text": "uncaptured output: first child"}])
    );
    assert_eq!(
        record_in(&report, "b")["notes"],
        json!([{"text": "uncaptured output: second child"}])
    );

    let report = project
        .with_env("RUST_TEST_THREADS", "2")
        .report(&["test", "--lib"]);
    assert_lacks(&report["diagnostics"], "output");
    let output = &report["tests"]["output"][0];
    assert_eq!(
        (&output["at"], output.get("in")),
        (&json!("src/lib.rs"), None)
    );
    for words in ["first child", "second child"] {
        assert_has(output, words);
    }
}

#[test]
fn a_flood_or_a_false_heading_gives_no_test_anothers_panic() {
    let project = Project::lib(
        "#[test] fn a() { println!(\"---- z stdout ----\"); panic!(\"cause of a\") }
         #[test] fn z() { print!(\"{}\", \"some words of no interest to anyone\\n\".repeat(400_000)); panic!(\"cause of z\") }",
    );
    let report = project
        .with_env("RUST_TEST_THREADS", "1")
        .report(&["test", "--lib"]);
    assert_eq!(
        [
            &record_in(&report, "a")["message"],
            &record_in(&report, "z")["message"]
        ],
        ["cause of a", "cause of z"]
    );
    assert_has(record_in(&report, "z"), "bytes past the size limit are cut");
}

#[test]
fn a_backtrace_gives_the_calls_and_places_a_dependencys_panic() {
    let project = Project::lib("").with_dep("", "pub fn refuse() {\n    panic!(\"not that\")\n}\n").with(
        "src/lib.rs",
        "pub fn need(value: Option<u8>) -> u8 { value.unwrap() }\n#[test]\nfn calls() {\n    need(Some(1));\n    need(None);\n}\n\
         #[test]\nfn outside() {\n    dep::refuse();\n}\n",
    );
    let mut project = project;
    for style in ["1", "full"] {
        project = project.with_env("RUST_BACKTRACE", style);
        let report = project.report(&["test", "--lib"]);
        let call = json!({"text": "called in `demo::calls`", "at": "src/lib.rs:5:5", "source": "«need»(None);"});
        assert_eq!(record_in(&report, "calls")["notes"], json!([call]));
        assert_eq!(record_in(&report, "outside")["at"], "src/lib.rs:9:5");
        assert_has(&record_in(&report, "outside")["notes"], "src/lib.rs:2");
    }
    assert_has(
        project.report(&["test", "--lib", "--full", "--no-limit"]),
        "dep::refuse",
    );
}

#[test]
fn what_passing_tests_print_is_shown_when_asked_and_within_the_budget() {
    let many: String = (0..60)
        .map(|n| {
            format!("#[test] fn many_{n}() {{ println!(\"{{}}\", \"word {n} \".repeat(90)) }}\n")
        })
        .collect();
    let project = Project::lib(&format!(
        "#[test] fn one_fails() {{ println!(\"before\"); assert_eq!(1, 2) }}\n#[test] fn one_passes() {{ println!(\"hello\") }}\n{many}"
    ));
    assert_lacks(project.report(&["test", "one"]), "hello");
    for flag in ["--nocapture", "--show-output"] {
        let report = project.report(&["test", "--lib", "one", "--", flag]);
        assert_eq!(
            report["tests"]["output"],
            json!([{"in": "one_passes", "at": "src/lib.rs", "text": "hello"}])
        );
        assert_has(&record_in(&report, "one_fails")["message"], "left: 1");
        assert_eq!(
            record_in(&report, "one_fails")["notes"],
            json!([{"text": "output: before"}])
        );
    }
    let report = project.report(&["test", "--lib", "--", "--show-output"]);
    assert!(report.to_string().len() <= 10_000);
    let shown = report["tests"]["output"].as_array().unwrap().len();
    assert_has(
        &report["hint"],
        &format!("{} outputs not shown", 61 - shown),
    );
    assert_has(record_in(&report, "one_fails"), "left: 1");
}

#[test]
fn a_configuration_that_turns_the_capture_off_loses_no_message() {
    for value in ["\"1\"", "{ value = \"1\", force = true }"] {
        let project = Project::lib(
            "#[test] fn a() { assert_eq!(1, 2) }\n#[test] fn b() { assert_eq!(3, 4) }\n",
        )
        .with(
            ".cargo/config.toml",
            format!("[env]\nRUST_TEST_NOCAPTURE = {value}\n"),
        );
        let report = project.report(&["test", "--lib"]);
        assert_has(&record_in(&report, "a")["message"], "left: 1");
        assert_has(&record_in(&report, "b")["message"], "left: 3");
    }
}

#[test]
fn a_panic_stays_with_its_test_although_another_thread_tears_a_line() {
    let [a, b] = ["a", "b"].map(|test| {
        format!(
            "\nthread '{test}' (7) panicked at tests/own.rs:1:{}:\nof {test}\n",
            test.as_bytes()[0]
        )
    });
    let end = "test b ... FAILED\n\nfailures:\n\nfailures:\n    a\n    b\n\n\
        test result: FAILED. 0 passed; 2 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s\n";
    let project = Project::lib("").with(
        "Cargo.toml",
        manifest("demo", "[[test]]\nname = \"own\"\nharness = false\n"),
    );
    // libtest prints these only when two threads meet by chance.
    for torn in [
        format!("{a}test a ... {b}FAILED\n"),
        format!("{a}test a ... {b}FAILED\nstack backtrace:\n   0: demo::b\n"),
        format!("{a}{b}stack backtrace:\n   0: demo::test a ... bFAILED\n\n"),
    ] {
        let printed = format!("\nrunning 2 tests\n{torn}{end}");
        project.write(
            "tests/own.rs",
            format!("fn main() {{ print!({printed:?}); std::process::exit(101) }}\n"),
        );
        let report = project.report(&["test", "--test", "own"]);
        assert_eq!(
            ["a", "b"].map(|test| record_in(&report, test)["message"].clone()),
            ["of a", "of b"],
            "{torn}"
        );
    }
}
