//! The tiny projects of `fixtures/cases.json`, each a way in which cargo surprises.

use base64::Engine;
use serde_json::{Value, json};

use crate::support::Project;
use crate::support::lsp::Lsp;
use crate::support::report::{places, records};

fn cases() -> Vec<Value> {
    serde_json::from_str(include_str!("../../fixtures/cases.json")).unwrap()
}

fn pairs(object: &Value) -> impl Iterator<Item = (&String, &str)> {
    object.as_object().into_iter().flatten().map(|(key, value)| (key, value.as_str().unwrap()))
}

fn lay_out(case: &Value) -> (Project, Vec<&str>) {
    println!("case {}", case["name"]);
    let mut project = Project::empty();
    pairs(&case["files"]).for_each(|(file, text)| project.write(file, text));
    pairs(&case["files_base64"])
        .for_each(|(file, text)| project.write(file, base64::prelude::BASE64_STANDARD.decode(text).unwrap()));
    project.cwd = project.path(case["cwd"].as_str().unwrap_or_default());
    let flags = case["cargo_args"].as_array().into_iter().flatten();
    (project, std::iter::once(&case["checker"]).chain(flags).map(|word| word.as_str().unwrap()).collect())
}

fn is_match(record: &Value, must: &Value) -> bool {
    let is_placed = |at: &str| places(record).iter().any(|place| format!("{place}:").starts_with(&format!("{at}:")));
    record["level"] == must["level"]
        && (must["code"].is_null() || must["code"] == record["code"])
        && must["at"].as_str().is_none_or(is_placed)
        && record.to_string().replace(['«', '»'], "").contains(must["says"].as_str().unwrap())
}

#[test]
fn each_case_has_its_verdict_places_and_counts() {
    for case in cases() {
        let (project, args) = lay_out(&case);
        let report = project.report(&args);
        assert_eq!(report["status"] == "ok", case["compiles"], "{report}");
        assert_eq!(
            report["errors"].as_u64().unwrap() + report["warnings"].as_u64().unwrap(),
            case["distinct"],
            "{report}"
        );
        for must in case["must"].as_array().unwrap() {
            assert!(records(&report).iter().any(|record| is_match(record, must)), "no {must} in {report}");
        }
        for (reason, name) in pairs(&case["unchecked"]) {
            assert!(
                report["unchecked"][reason].to_string().split(|c: char| !c.is_alphanumeric()).any(|word| word == name),
                "{report}"
            );
        }
    }
}

#[test]
fn each_case_ends_up_as_it_should_after_a_fix() {
    for case in cases().iter().filter(|case| case["fixed"].is_object()) {
        let (project, args) = lay_out(case);
        project.report(&[&args[..], &["--fix"]].concat());
        pairs(&case["fixed"]).for_each(|(file, text)| assert_eq!(project.read(file), text));
    }
}

#[test]
fn each_case_lands_on_its_utf16_position() {
    for case in cases().iter().filter(|case| case["utf16"].is_object()) {
        let (project, _) = lay_out(case);
        let (wanted, mut lsp) = (&case["utf16"], Lsp::start(&project, &[]));
        let file = project.cwd.join(wanted["file"].as_str().unwrap());
        let marks = lsp.wait_for_marks(file.to_str().unwrap(), case["distinct"].as_u64().unwrap() as usize);
        assert_eq!(marks[0]["range"]["start"], json!({"line": wanted["line"], "character": wanted["character"]}));
    }
}
