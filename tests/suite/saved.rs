//! `--from`.

use serde_json::json;

use crate::support::report::{column, verified};
use crate::support::*;

const FINISHED: &str = "{\"reason\":\"build-finished\",\"success\":true}\n";

#[test]
fn streams_merge_without_cargo_or_sources() {
    let project = Project::lib(&format!("{UNUSED_MUT}#[cfg(test)]\nfn g() -> u8 {{ true }}\n"));
    project.try_sh(
        "cargo check --message-format=json > ../lib.json; cargo check --tests --message-format=json > ../tests.json",
    );
    project.try_sh("rustc --error-format=json --emit=metadata --test src/lib.rs 2> ../bare.json; rm -r ./*");
    let project = project.with_env("PATH", "/nonexistent");
    assert_eq!(project.report(&["--from", "../lib.json"])["status"], "ok");
    let report = project.report(&["--from", "../lib.json", "--from", "../tests.json", "../bare.json"]);
    assert_eq!(
        (column(&report, "source"), &report["ran"]),
        (vec!["fn g() -> u8 { «true» }", "let «mut n» = 1;"], &json!(null))
    );
    assert_eq!(project.report(&["--from", "../bare.json"]), report);
    assert_eq!(verified(&Project::feed(project.command(&["--from", "-"]), &project.read("../tests.json")).out), report);
    assert_eq!(
        column(&project.report(&["--from", "../tests.json", "--file", "src", "--only", "error"]), "code"),
        ["E0308"]
    );
}

#[test]
fn a_stream_that_is_cut_off_or_failed_is_never_ok() {
    let project = Project::lib(UNUSED_MUT);
    let whole = project.exec("cargo check --message-format=json").out;
    let failed = whole.replace("\"success\":true", "\"success\":false");
    for (stream, words) in [
        (&whole[..whole.len() - FINISHED.len()], "cut off"),
        (&whole[..whole.len() - 5], "cut off"),
        (&whole[..100], "cut off"),
        (&format!("{whole}{}", &whole[..12]), "cut off"),
        (&failed, "ends in failure"),
        (&format!("{failed}{whole}"), "ends in failure"),
        ("", "holds no JSON"),
        ("error: no matching package named `gone` found\n", "no matching package"),
    ] {
        project.write("../whole.json", &whole);
        project.write("../part.json", stream);
        let report = project.report(&["--from", "../part.json", "../whole.json"]);
        assert_eq!(report["status"], "failed", "{stream}");
        assert_has(&report["diagnostics"], words);
    }
    assert_has(project.refusal(&["--from", "Cargo.toml"]), "not the output of");
    assert_has(project.refusal(&["--from", "gone.json"]), "gone.json");
    assert_has(project.refusal(&["--from", "-", "--fix"]), "--fix");
}

#[test]
fn what_a_newer_toolchain_may_send_loses_no_diagnostic() {
    let project = Project::lib(UNUSED_MUT);
    let whole = project.exec("cargo check --message-format=json").out;
    for (old, new) in [
        ("\"level\":\"warning\"", "\"level\":\"advisory\",\"novel\":[1]"),
        ("MachineApplicable", "Certain"),
        ("\"edition\":\"2021\"", "\"edition\":\"2030\""),
        ("compiler-message", "linter-message"),
        ("\"line_start\":2", "\"line_start\":{\"new\":2}"),
        ("{\"reason\":\"build-finished", "{\"reason\":\"news\",\"message\":5}\n{\"reason\":\"build-finished"),
        ("\n", "\r\n"),
    ] {
        assert_has(&whole, old);
        project.write("../new.json", format!("\u{feff}{}", whole.replace(old, new)));
        assert_eq!(
            column(&project.report(&["--from", "../new.json"]), "message"),
            ["variable does not need to be mutable"],
            "{new}"
        );
    }
}
