//! Doctests: their compile errors, their places, and rustdoc's many runs.

use serde_json::json;

use crate::support::report::{column, record_in, records, totals};
use crate::support::*;

const MISTYPED: &str = "/// Adds.\n///\n/// ```\n/// # use demo::add;\n/// let a = 1;\n///     let s: String = add(a);\n/// ```\npub fn add(a: u8) -> u8 { a }\n";

#[test]
fn a_compile_error_is_a_record_like_any_other_in_each_edition_and_on_the_oldest_rust() {
    let of_2024 = Project::lib(MISTYPED);
    of_2024.replace("Cargo.toml", "2021", "2024");
    for project in [
        Project::lib(MISTYPED),
        of_2024,
        Project::lib(MISTYPED).on_oldest_rust(),
    ] {
        let report = project.report(&["test", "--doc"]);
        let record = record_in(&report, "src/lib.rs - add (line 3)");
        assert_eq!(totals(&report), [0, 1, 0]);
        assert_eq!(
            ["code", "at", "label", "source"].map(|field| &record[field]),
            [
                "E0308",
                "src/lib.rs:6:25",
                "expected `String`, found `u8`",
                "///     let s: String = «add(a)»;"
            ]
        );
        assert_has(&record["notes"], ".to_string()");
    }
}

#[test]
fn labels_and_notes_keep_their_places() {
    let project = Project::lib(
        "/// ```\n/// let v = vec![1];\n/// let w = v;\n/// drop(v);\n/// ```\n///\n/// ```\n/// demo::one(1,\n///     2);\n/// ```\npub fn one(_: u8) {}\n",
    );
    let report = project.report(&["test", "--doc"]);
    assert_eq!(
        (column(&report, "code"), column(&report, "at")),
        (
            vec!["E0382", "E0061"],
            vec!["src/lib.rs:4:10", "src/lib.rs:8:5"]
        )
    );
    assert_has(
        &records(&report)[0],
        &json!({"text": "value moved here", "at": "src/lib.rs:3:13", "source": "/// let w = «v»;"})
            .to_string(),
    );
    assert_has(
        &records(&report)[1],
        "\"text\":\"function defined here\",\"at\":\"src/lib.rs:11:8\"",
    );
}

#[test]
fn a_span_of_several_lines_is_marked_whole() {
    let project =
        Project::lib("/// ```\n/// let n: u8 = Some(\n///     1);\n/// ```\npub fn f() {}\n");
    assert_eq!(
        column(&project.report(&["test", "--doc"]), "source"),
        ["/// let n: u8 = «Some(\n///     1)»;"]
    );
}

#[test]
fn a_failure_in_an_included_file_is_placed_there() {
    let readme = "# demo\n\n```rust\nassert_eq!(1 + 2, 4);\n```\n\n```\nlet n: u8 = \"\";\n```\n\n```\nvec![1][3];\n```\n";
    let source = "#![doc = include_str!(\"../README.md\")]\npub fn a() {}\n/// ```\n/// panic!(\"own\");\n/// ```\npub fn b() {}\n";
    for edition in ["2021", "2024"] {
        let project = Project::lib(source).with("README.md", readme);
        project.replace("Cargo.toml", "2021", edition);
        let report = project.report(&["test", "--doc"]);
        assert_eq!(
            column(&report, "at"),
            [
                "README.md:4:1",
                "README.md:8:13",
                "README.md:12:8",
                "src/lib.rs:4:5"
            ]
        );
    }
}

#[test]
fn a_panic_in_the_library_is_placed_there_and_not_in_the_doctest() {
    let project = Project::lib(
        "/// ```\n/// demo::need(None);\n/// ```\npub fn need(value: Option<u8>) { value.unwrap(); }\n",
    );
    assert_eq!(
        column(&project.report(&["test", "--doc"]), "at"),
        ["src/lib.rs:4:40"]
    );
}

#[test]
fn every_merged_run_of_every_library_counts() {
    let docs = |attribute: &str, number: u8| {
        format!(
            "pub mod m{number} {{\n{attribute}\n/// ```\n/// assert_eq!(0, {number});\n/// ```\npub fn f() {{}}\n}}\n"
        )
    };
    let source = [
        docs("", 0),
        docs("#![doc(test(attr(allow(unused))))]", 1),
        docs("#![doc(test(attr(allow(dead_code))))]", 2),
        "/// ```compile_fail\n/// nope\n/// ```\npub fn g() {}\n".to_owned(),
    ];
    let project = Project::pair(&source.concat(), &docs("", 3));
    project.replace("a/Cargo.toml", "2021", "2024");
    let report = project.report(&["test", "--doc"]);
    assert_eq!((totals(&report), records(&report).len()), ([2, 3, 0], 3));
}

#[test]
fn rustdocs_own_error_is_a_record() {
    let project = Project::lib(
        "#[cfg(doctest)]\n#[doc = include_str!(\"../MISSING.md\")]\npub struct Readme;\n",
    );
    let report = project.report(&["test"]);
    assert!(
        column(&report, "at")
            .iter()
            .all(|at| *at == "src/lib.rs:2:9")
    );
    assert_has(&report["diagnostics"], "couldn't read `src/../MISSING.md`");
}
