//! Marks in Cargo.toml and Cargo.lock: where they stand, and when they go.

use serde_json::{Value, json};

use crate::support::lsp::{Lsp, at};
use crate::support::*;

const LIB: &str = "src/lib.rs";
const TOML: &str = "Cargo.toml";

#[test]
fn a_refused_entry_is_reported_on_its_line() {
    let project = Project::lib(CLEAN);
    for (wrong, line) in [
        ("edition = \"2022\"", 4),
        ("resolver = \"9\"", 4),
        ("license.workspace = true", 4),
        ("links = \"z\"", 4),
        ("default-run = \"nope\"", 4),
        ("edition = \"2024\"\nrust-version = \"1.60\"", 5),
        ("[features]\nok = []\nbad = [\"nope\"]", 6),
        ("[profile.dev]\nopt-level = 1\npanic = \"maybe\"", 6),
        ("[dependencies]\nempty = {}", 5),
    ] {
        let start = "[package]\nname = \"demo\"\nversion = \"0.1.0\"";
        project.write(TOML, format!("{start}\n{wrong}\n"));
        let report = project.report(&[]);
        let place = report["diagnostics"][0]["at"].as_str().unwrap();
        assert_eq!(
            place.split(':').nth(1),
            Some(&*line.to_string()),
            "{report}"
        );
    }
}

#[test]
fn a_mark_goes_with_its_repair_before_the_save_and_with_no_other_edit() {
    let right = manifest("demo", "");
    for wrong in [
        right.replace("2021", "2022"),
        right.replace("\"2021\"", "\"2021"),
        format!("{right}[dependencies]\nx = {{ path = \"nope\" }}\n"),
    ] {
        let project = Project::lib(CLEAN).with(TOML, &wrong);
        let mut lsp = Lsp::start(&project, &[]);
        lsp.open(TOML, &wrong);
        let line = wrong.lines().count() - 1;
        assert_eq!(
            lsp.wait_for_marks(TOML, 1)[0]["range"]["start"]["line"],
            line
        );
        lsp.edit(TOML, json!({"text": format!("# note\n{wrong}")}));
        lsp.until(|lsp| lsp.marks(TOML)[0]["range"]["start"]["line"] == line + 1);
        lsp.edit(TOML, json!({"text": right}));
        lsp.wait_for_marks(TOML, 0);
    }
}

#[test]
fn an_outdated_lock_file_hides_no_mark_and_its_own_goes_with_its_fix() {
    let project = Project::pair("", BROKEN).with("b/Cargo.toml", manifest("b", ""));
    project.exec("cargo generate-lockfile --offline");
    project.write(
        "b/Cargo.toml",
        manifest("b", "[dependencies]\na = { path = \"../a\" }\n"),
    );
    let mut lsp = Lsp::start(&project, &[]);
    lsp.open("Cargo.lock", &project.read("Cargo.lock"));
    assert_eq!(lsp.wait_for_marks("b/src/lib.rs", 1)[0]["code"], "E0308");
    lsp.wait_for_marks("Cargo.lock", 1);
    let everywhere = json!({"start": at(0, 0), "end": at(99, 0)});
    let action = lsp.actions("Cargo.lock", &everywhere).remove(0);
    assert_has(&action["title"], "update Cargo.lock");
    assert_lacks(&action["title"], "dependencies = [");
    assert_has(&action["edit"]["changes"], "dependencies = [");
    lsp.apply("Cargo.lock", &action);
    lsp.wait_for_marks("Cargo.lock", 0);
}

#[test]
fn refused_settings_of_the_editor_are_marked_until_they_are_mended() {
    let project = Project::lib(CLEAN);
    let mut lsp = Lsp::start(&project, &[]);
    let mut configure = |args, marks| {
        lsp.configuration = json!({"cargo-diag": {"args": args}});
        lsp.notify(
            "workspace/didChangeConfiguration",
            json!({"settings": null}),
        );
        lsp.wait_for_marks(TOML, marks)
    };
    let mark = configure(json!(["--target-dir", "x"]), 1).remove(0);
    assert_eq!(mark["source"], "cargo-diag");
    assert_has(&mark["message"], "the settings are ignored");
    assert_has(&mark["message"], "--target-dir");
    configure(json!([]), 0);

    let params = json!({"initializationOptions": {"checker": "clipy"}});
    let mut lsp = Lsp::start_with(&project, &[], params);
    lsp.until(|lsp| lsp.checks_done() > 0);
    assert_has(&lsp.marks(TOML)[0]["message"], "clipy");
}

#[test]
fn a_wrong_setting_is_marked_and_says_that_nothing_was_checked() {
    let project = Project::lib(BROKEN);
    let mut lsp = Lsp::start(&project, &[]);
    lsp.until(|lsp| lsp.checks_done() > 0);
    lsp.wait_for_marks(LIB, 1);
    for wrong in [
        "checker = \"clipy\"",
        "cheker = \"clippy\"",
        "args = [\"--nope\"]",
        "exclude = [\"other\"]",
    ] {
        project.write(
            TOML,
            manifest("demo", &format!("[package.metadata.diag]\n\n{wrong}\n")),
        );
        let mark = lsp.wait_for_marks(TOML, 1).remove(0);
        assert_eq!(
            (&mark["range"]["start"], &mark["source"]),
            (&at(6, 0), &json!("cargo-diag")),
            "{wrong}"
        );
        assert!(
            mark["message"]
                .as_str()
                .unwrap()
                .starts_with("nothing was checked: ")
        );
        project.write(TOML, manifest("demo", ""));
        lsp.wait_for_marks(TOML, 0);
        lsp.wait_for_marks(LIB, 1);
    }
    let log: Vec<&Value> = lsp
        .sent("window/logMessage")
        .map(|params| &params["message"])
        .collect();
    assert_has(log[0], "cargo check");
    assert_has(log[0], "failed, 1 error, 0 warnings");
}

#[test]
fn a_wrong_dependency_is_marked_on_its_line() {
    for wrong in [
        "a = { path = \"../nope\" }",
        "other = { package = \"a\", path = \"../nope\" }",
        "x = { path = \"../a\" }",
        "a.workspace = true",
        "a = \"x.y\"",
        "[dependencies.a]\npath = \"nope\"",
    ] {
        let project = Project::pair("", "").with(
            "b/Cargo.toml",
            manifest("b", &format!("[dependencies]\n{wrong}\n")),
        );
        assert_eq!(
            Lsp::start(&project, &[]).wait_for_marks("b/Cargo.toml", 1)[0]["range"]["start"],
            at(5, 0),
            "{wrong}"
        );
    }
    // The way to it leads through the first member.
    let project = Project::pair("", "").with(
        "a/Cargo.toml",
        manifest("a", "[dependencies]\nc = { path = \"../nope\" }\n"),
    );
    project.replace(TOML, "\"a\", \"b\"", "\"b\"");
    assert_eq!(
        project.report(&[])["diagnostics"][0]["at"],
        "a/Cargo.toml:6"
    );
}
