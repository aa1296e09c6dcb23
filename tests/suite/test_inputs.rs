//! A failed test tells what was tried: its assertion, its input, and the other tests of its place.

use serde_json::json;

use crate::support::report::{column, record_in, records, totals};
use crate::support::*;

/// The input must not depend on a backtrace, nor be disturbed by one.
fn with_and_without_backtrace(source: &str) -> [Project; 2] {
    ["0", "1"].map(|value| Project::lib(source).with_env("RUST_BACKTRACE", value))
}

#[test]
fn the_whole_assertion_comes_with_the_lines_that_make_its_input() {
    let source = "#[test]\nfn t() {\n    let unrelated = 1;\n    assert_eq!(unrelated, 1);\n    \
        let text = \"a\n  b \n\";\n    assert!(\n        text.is_empty()\n    );\n}\n";
    for project in with_and_without_backtrace(source) {
        let text = project.text(&["test", "--lib"]);
        assert_has(
            &text,
            "\n5     let text = \"a\n6   b \n7 \";\n8 «assert!(\n9 text.is_empty()\n10 )»;",
        );
        assert_lacks(&text, "unrelated");
        let report = project.report(&["test", "--lib"]);
        assert_eq!(
            column(&report, "source"),
            ["«assert!(\ntext.is_empty()\n)»;"]
        );
        assert_eq!(
            records(&report)[0]["notes"],
            json!([{"text": "input", "at": "src/lib.rs:5", "source": "    let text = \"a\n  b \n\";"}])
        );
        assert_has(
            project.run(&["test", "--lib", "--format", "human"]).out,
            "let text",
        );
    }
}

#[test]
fn the_tests_of_one_place_are_one_record_and_the_shortest_come_whole() {
    let mut source =
        "#![cfg(test)]\nfn same(input: &str) {\n    assert_eq!(input.len(), 0);\n}\n".to_owned();
    for n in (1..=60).rev() {
        let word = "x".repeat(n);
        source += &format!(
            "#[test]\nfn case_{n}() {{\n    let input = \"{word}\";\n    same(input);\n}}\n"
        );
    }
    for project in with_and_without_backtrace(&source) {
        let text = project.text(&["test", "--lib"]);
        assert_eq!(text.matches("assert_eq!").count(), 1, "{text}");
        assert_has(&text, "×60 in case_1: ");
        assert_has(
            &text,
            "also in case_2:\n   left: 2\n  right: 0\n297 let input = \"xx\";",
        );
        assert_has(&text, "case_59, case_60 (");
        assert_has(&text, " tests not shown: see --only ");
        assert_lacks(&text, "left: 60");

        let report = project.report(&["test", "--lib"]);
        let id = records(&report)[0]["id"].as_str().unwrap();
        let unfolded = project.report(&["test", "--lib", "--only", id, "--no-limit"]);
        assert_has(record_in(&unfolded, "case_60"), &"x".repeat(60));
        let small = project.report(&["test", "--lib", "--max-bytes", "1000"]);
        assert_eq!(
            (totals(&small), column(&small, "in")),
            ([0, 60, 0], vec!["case_1"])
        );
    }
}

#[test]
fn a_table_shows_the_row_with_the_values_and_a_macro_the_argument_with_the_name() {
    let rows: String = (1..=30)
        .map(|n| format!("    (\"in{n}\", {}),\n", n * 100))
        .collect();
    let made: String = (1..=30).map(|n| format!("    made_{n}: {n},\n")).collect();
    let project = Project::lib(&format!(
        "#![cfg(test)]\nconst CASES: &[(&str, u32)] = &[\n{rows}];
fn number(text: &str) -> u32 {{ text[2..].replace(\"17\", \"0\").parse::<u32>().unwrap() * 100 }}
#[test]\nfn table() {{\n    for (text, wanted) in CASES {{\n        assert_eq!(number(text), *wanted);\n    }}\n}}
macro_rules! tests {{ ($($name:ident: $n:expr,)*) => {{ $(#[test] fn $name() {{ assert_ne!($n, 23); }})* }} }}
tests! {{\n{made}}}\n"
    ));
    let text = project.text(&["test", "--lib"]);
    assert_has(&text, "… 16 lines\n19 (\"in17\", 1700),\n… 13 lines\n");
    assert_has(&text, "made_23: 23,");
    assert_lacks(&text, "made_1:");
}

#[test]
fn a_doctest_fails_at_the_assertion_that_its_line_or_its_values_tell() {
    let docs = |lines: &str| lines.replace('|', "\n/// ");
    let source = docs(
        "|```|let (a, b) = (1, demo::one());|assert_eq!(a, b);|assert_eq!(a + 1, b);|assert_eq!(b, a);|```\
         |```|assert_eq!(demo::one(), 1);|assert_eq!(|    demo::one(),|    2|);|assert_eq!(demo::one(), 3);|```",
    ) + "\npub fn one() -> u8 { 1 }\n";
    let of_2024 = Project::lib(&source);
    of_2024.replace("Cargo.toml", "2021", "2024");
    for (project, first) in [
        (Project::lib(&source), "src/lib.rs:5:5"),
        (Project::lib(&source).on_oldest_rust(), "src/lib.rs:5:5"),
        // A merged doctest's line says nothing, and no value is written out.
        (of_2024, "src/lib.rs:2"),
    ] {
        let report = project.report(&["test", "--doc"]);
        assert_eq!(column(&report, "at"), [first, "src/lib.rs:10:5"]);
        assert_has(&records(&report)[0], "let (a, b) =");
    }
}
