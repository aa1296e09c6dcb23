//! One record for one repair, and the compiler's wrong guesses that a report does not pass on.

use serde_json::Value;

use crate::support::report::{column, places, records};
use crate::support::*;

/// Lists each record's code and lines.
fn folded(report: &Value) -> Vec<String> {
    let describe = |record: &Value| {
        let places = places(record);
        let lines: Vec<&str> = places
            .iter()
            .filter_map(|it| it.split(':').nth(1))
            .collect();
        let code = record["code"].as_str().unwrap_or("error");
        format!("{code} {}", lines.join(" "))
    };
    records(report).iter().map(describe).collect()
}

#[test]
fn a_dependencys_missing_item_is_one_record_and_gets_no_namesake() {
    let source = "\
use dep::error::ErrorKind;
use dep::error;
pub enum Error {
    Parse(dep::Parse),
}
pub fn a(_: dep::error::ErrorKind) {
    let _ = dep::error::ErrorKind::Eof;
    let _ = error::Ordering::Less;
    let _ = std::Rc::new(1);
}
pub mod inner {
    use dep::{Error, HashMap};
}
";
    let project = Project::lib(source).with_dep("", "pub mod error {}\n");
    let report = project.report(&["--only", "error"]);
    assert_eq!(
        folded(&report),
        ["E0432 1 6 7", "E0425 4", "E0433 8", "E0433 9", "E0432 12"]
    );
    let text = project.text(&["--only", "error"]);
    for namesake in ["std::io", "std::cmp", "crate::Error", "std::collections"] {
        assert_lacks(&text, namesake);
    }
    assert_has(&text, "std::rc::Rc");
}

#[test]
fn what_a_dependency_imports_privately_is_no_automatic_fix() {
    let project = Project::lib("pub use dep::Error;\n");
    let text = project.with_dep("", "use std::fmt::Error;\n").text(&[]);
    assert_has(&text, "import `Error` directly");
    assert_lacks(&text, "(auto)");
    assert_lacks(&text, "std::io");
}

#[test]
fn an_error_joins_the_one_that_left_its_type_unknown() {
    let project = Project::lib(
        "\
fn show(_: &str) {}
pub fn early() {
    if let Some(text) = load() {
        show(&text);
    }
}
fn load() -> Maybe<String> {
    todo!()
}
pub fn real(text: &str) {
    let _copy = *text;
}
fn print(_: impl std::fmt::Display) {}
pub fn uncalled() {
    print(load);
}
",
    );
    let report = project.report(&[]);
    assert_eq!(folded(&report), ["E0425 7 3", "E0277 11", "E0277 15"]);
    assert_eq!(report["errors"], 4);
    assert_eq!(records(&project.report(&["--full"])).len(), 4);
    assert_has(
        project.text(&[]),
        "the E0277 at src/lib.rs:3:12 depends on a type left unknown by src/lib.rs:7:14",
    );
}

#[test]
fn one_pattern_in_matches_of_two_types_is_two_repairs() {
    let project = Project::lib(
        "\
pub enum Tag { Link { kind: u8, url: String }, Rule }
pub enum TagEnd { Link, Rule }
pub enum Event { Start(Tag), End(TagEnd) }
pub fn show(event: Event) {
    use Tag::*;
    match event {
        Event::Start(Link(1, ..)) => {}
        Event::End(Link(1, ..)) => {}
        Event::End(Rule) => {}
        _ => {}
    }
}
",
    );
    assert_eq!(folded(&project.report(&[])), ["E0532 7", "E0308 9 8"]);
    let text = project.text(&[]);
    assert_has(&text, "Event::Start(Link { kind: 1, .. })");
    assert_lacks(&text, "Event::End(Link {");
    assert_lacks(&text, "(auto)");
}

#[test]
fn alternatives_for_a_missing_field_are_left_to_the_reader() {
    let project = Project::lib(
        "\
pub struct Point { pub x: u8, pub y: u8 }
pub fn x(point: Point) -> u8 {
    let Point {
        x,
    } = point;
    x
}
",
    );
    assert_lacks(project.text(&[]), "(auto)");
    project.apply_first_fix();
    assert_has(project.read("src/lib.rs"), "x,\n        y,\n    } = point;");
}

#[test]
fn a_closure_that_is_not_general_enough_is_one_record() {
    let project = Project::lib(
        "\
fn each(f: impl Fn(&str) -> usize) -> usize {
    f(\"a\")
}
pub fn run() -> usize {
    let count = |_word| 1;
    each(count)
}
",
    );
    assert_eq!(column(&project.report(&[]), "at"), ["src/lib.rs:6:5"]);
}

#[test]
fn a_module_that_is_compiled_twice_is_blamed_on_its_second_declaration() {
    let library = "\
pub mod money;
pub fn total() -> money::Cents {
    money::Cents(1)
}
";
    let binary = "\
mod money;
fn show(_: money::Cents) {}
fn main() {
    show(demo::total());
    let _: Option<money::Cents> = Some(demo::total());
    pay(demo::total());
}
fn pay(_: impl money::Amount) {}
";
    let module = "\
pub struct Cents(pub u32);
pub trait Amount {}
impl Amount for Cents {}
";
    let project = Project::lib(library)
        .with("src/money.rs", module)
        .with("src/main.rs", binary);
    assert_eq!(folded(&project.report(&[])), ["E0308 4 5 6"]);
    let text = project.text(&[]);
    assert_has(
        &text,
        "«mod money»; ← this compiles the module a second time",
    );
    assert_lacks(&text, "cargo tree");
    assert_lacks(&text, "versions");
}

#[test]
fn a_changed_result_is_the_cause_on_either_side_of_a_comparison() {
    let project = Project::lib(
        "\
pub fn lookup() -> Option<usize> { Some(1) }
pub fn compare() -> bool {
    assert_eq!(lookup(), Some(1));
    lookup() == None
}
",
    )
    .committed();
    project.replace(
        "src/lib.rs",
        "Option<usize> { Some",
        "Result<usize, ()> { Ok",
    );
    assert_eq!(folded(&project.report(&[])), ["E0308 3 4"]);
    assert_has(project.text(&[]), "was `fn lookup() -> Option<usize>`");
}

#[test]
fn becoming_async_does_not_explain_another_future_in_the_body() {
    let spawn = "\
fn spawn(_: impl std::future::Future + Send) {}
async fn sweep() {
    let shared = std::rc::Rc::new(1);
    async {}.await;
    drop(shared);
}
";
    let project = Project::lib(&format!("{spawn}pub fn run() {{}}\n")).committed();
    project.replace(
        "src/lib.rs",
        "fn run() {}",
        "async fn run() { spawn(sweep()) }",
    );
    let text = project.text(&[]);
    assert_has(&text, "cannot be sent");
    assert_lacks(&text, "since HEAD");
}

#[test]
fn a_deprecation_beside_an_error_names_the_replacement() {
    let source = "\
#[deprecated(note = \"use `fresh`\")]
pub fn stale() {}
pub fn user() {
    stale();
}
";
    let project = Project::lib(source).committed();
    project.write("src/lib.rs", format!("{source}{BROKEN}"));
    assert_has(
        project.text(&[]),
        "warning deprecated src/lib.rs:4:5: use of deprecated function `stale`: use `fresh`",
    );
}
