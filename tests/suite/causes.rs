//! Notes that point at what an error is about, and at how it differs from HEAD.

use serde_json::Value;

use crate::support::report::records;
use crate::support::*;

const MODEL: &str = "#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    pub name: String,
    pub price: u32,
}
pub enum Size {
    Small,
    Large,
}
pub trait Shape {
    fn area(&self) -> u32;
}
impl Item {
    pub fn cost(&self, count: u32) -> u32 { self.price * count }
}
pub fn tax(cents: u32) -> u32 { cents / 5 }
pub const LIMIT: u32 = 3;
pub struct Spare { pub level: u8 }
pub fn unrelated(a: u8) -> u8 { a }
pub enum Other { One }
";

const USER: &str = "pub mod model;
use model::{Item, Shape, Size};
use std::collections::HashMap;
pub fn make() -> Item { Item { name: String::new(), price: 1 } }
pub fn total(item: &Item) -> u32 { let cents = item.cost(2); cents }
pub fn taxed() -> u32 { let due = model::tax(model::LIMIT); due }
pub fn show(item: &Item) -> String { format!(\"{item:?} {}\", item.name) }
pub fn same(a: Item, b: Item) -> bool { a.clone() == b }
pub fn rank(size: Size) -> u8 { match size { Size::Small => 0, Size::Large => 1 } }
pub fn table() -> HashMap<u8, u8> { todo!() }
impl Shape for Item { fn area(&self) -> u32 { 0 } }
";

fn notes(report: &Value) -> Vec<String> {
    let notes = records(report)
        .iter()
        .flat_map(|record| record["notes"].as_array().into_iter().flatten());
    notes
        .map(|note| {
            format!(
                "{} @ {}",
                note["text"].as_str().unwrap(),
                note["at"].as_str().unwrap_or_default()
            )
        })
        .collect()
}

#[test]
fn each_kind_of_change_is_named_once_and_unrelated_edits_are_not() {
    let project = Project::lib(USER).with("src/model.rs", MODEL).committed();
    let unrelated = MODEL
        .replace("level: u8", "grade: u16")
        .replace("unrelated(a: u8) -> u8", "unrelated(a: u32) -> u32")
        .replace("One }", "One, Two }");
    for (old, new, note) in [
        (
            "fn cost",
            "fn charge",
            "`Item::cost` was renamed to `charge` since HEAD @ src/model.rs:14:12",
        ),
        (
            "pub name:",
            "pub title:",
            "`Item::name` was renamed to `title` since HEAD @ src/model.rs:3:9",
        ),
        (
            "    Large,",
            "    Big,",
            "`Size::Large` was renamed to `Big` since HEAD @ src/model.rs:8:5",
        ),
        (
            "enum Size",
            "enum Scale",
            "`Size` was renamed to `Scale` since HEAD @ src/model.rs:6:10",
        ),
        (
            "LIMIT",
            "MAXIMUM",
            "`LIMIT` was renamed to `MAXIMUM` since HEAD @ src/model.rs:17:11",
        ),
        (
            "pub fn tax(cents: u32) -> u32 { cents / 5 }",
            "",
            "removed since HEAD: `fn tax(cents: u32) -> u32` @ src/model.rs:16",
        ),
        (
            "    pub name: String,\n",
            "\n",
            "removed since HEAD: `name: String` @ src/model.rs:3",
        ),
        (
            "count: u32) -> u32 { self.price * count",
            "count: u32) -> u64 { 1",
            "changed since HEAD, was `fn cost(&self, count: u32) -> u32` @ src/model.rs:14:12",
        ),
        (
            "tax(cents: u32)",
            "tax(cents: u32, _: u8)",
            "changed since HEAD, was `fn tax(cents: u32) -> u32` @ src/model.rs:16:8",
        ),
        (
            "name: String",
            "name: Box<str>",
            "changed since HEAD, was `name: String` @ src/model.rs:3:9",
        ),
        (
            "area(&self)",
            "area(&self, by: u8)",
            "changed since HEAD, was `fn area(&self) -> u32` @ src/model.rs:11:8",
        ),
        ("pub name:", "name:", "was `pub` at HEAD @ src/model.rs:3:5"),
        (
            "pub fn tax",
            "fn tax",
            "was `pub` at HEAD @ src/model.rs:16:4",
        ),
        (
            "price: u32,",
            "price: u32, pub stock: u8,",
            "`Item::stock` is new since HEAD @ src/model.rs:4:25",
        ),
        (
            "Large,",
            "Large, Huge,",
            "`Size::Huge` is new since HEAD @ src/model.rs:8:12",
        ),
        (
            "-> u32;",
            "-> u32; fn sides();",
            "`Shape::sides` is new since HEAD @ src/model.rs:11:31",
        ),
        (
            "    Large,",
            "    Large(u8),",
            "changed since HEAD, was `Large` @ src/model.rs:8:5",
        ),
        (
            "pub fn tax",
            "pub unsafe fn tax",
            "changed since HEAD, was `fn tax(cents: u32) -> u32` @ src/model.rs:16:15",
        ),
        (
            "pub fn tax",
            "pub async fn tax",
            "changed since HEAD, was `fn tax(cents: u32) -> u32` @ src/model.rs:16:14",
        ),
        (
            "cost(&self",
            "cost(&mut self",
            "changed since HEAD, was `fn cost(&self, count: u32) -> u32` @ src/model.rs:14:12",
        ),
        (
            "Debug, ",
            "",
            "`Item` derived `Debug` at HEAD @ src/model.rs:2:12",
        ),
        (
            ", PartialEq",
            "",
            "`Item` derived `PartialEq` at HEAD @ src/model.rs:2:12",
        ),
    ] {
        project.write("src/model.rs", unrelated.replacen(old, new, 1));
        let report = project.report(&["--lib", "--only", "error"]);
        let about_head: Vec<String> = notes(&report)
            .into_iter()
            .filter(|note| note.contains("HEAD"))
            .collect();
        assert_eq!(about_head, [note], "{report}");
    }
    project.write("src/model.rs", unrelated);
    project.replace("src/lib.rs", "use std::collections::HashMap;\n", "");
    assert_has(
        notes(&project.report(&[])).join("\n"),
        "removed since HEAD: `use std::collections::HashMap`",
    );
}

#[test]
fn without_git_definitions_and_near_names_are_offered() {
    let project = Project::lib("").with(
        "src/model.rs",
        MODEL
            .replace("fn cost", "fn total_cost")
            .replace("pub price", "price"),
    );
    for (body, note) in [
        ("item.price", "the field is defined here @ src/model.rs:4:5"),
        ("item.weight", "`Item` is defined here @ src/model.rs:2:12"),
        ("item.cost()", "`Item` has a near name @ src/model.rs:14:12"),
        (
            "let due = model::unrelated(1); due",
            "the type comes from `unrelated` @ src/model.rs:19:8",
        ),
    ] {
        project.write(
            "src/lib.rs",
            format!("pub mod model;\npub fn f(item: model::Item) -> u32 {{\n{body}\n}}\n"),
        );
        assert_has(notes(&project.report(&["--lib"])).join("\n"), note);
    }
}

#[test]
fn an_ambiguous_name_or_a_mere_namesake_gets_no_note() {
    let twins = "pub mod a { pub struct Item; }\npub mod b { pub struct Item; }\npub struct Bag;\nimpl Bag { pub fn len(&self) -> u8 { 0 } }\n";
    let project = Project::lib(twins)
        .with("src/other.rs", "pub fn helper() {}\npub struct Duration;\n")
        .committed();
    project.write("src/other.rs", "pub fn helper(_: u8) {}\n");
    let uses = "pub fn f(item: a::Item) { item.gone() }\npub fn g(v: Vec<u8>) -> bool { v.len() }\npub fn h() { let helper = |x: u8| x; let _: bool = helper(1); }\n";
    project.write(
        "src/lib.rs",
        format!(
            "{}{uses}pub fn i(_: Duration) {{}}\n",
            twins.replace("-> u8", "-> u16")
        ),
    );
    let said = notes(&project.report(&[])).join("\n");
    for words in ["HEAD", "`Item` is defined here", "comes from"] {
        assert_lacks(&said, words);
    }
}

#[test]
fn an_editor_gets_the_cause_too() {
    let project = Project::lib(USER).with("src/model.rs", MODEL).committed();
    project.replace("src/model.rs", "fn cost", "fn charge");
    let mut lsp = lsp::Lsp::start(&project, &[]);
    lsp.until(|lsp| lsp.checks_done() > 0);
    let related = &lsp.marks("src/lib.rs")[0]["relatedInformation"][0];
    assert_has(&related["message"], "renamed to `charge`");
    assert_eq!(related["location"]["uri"], lsp.uri("src/model.rs"));
}

#[test]
fn arguments_go_to_the_parameters_that_they_had() {
    let lib = |parameters: &str| {
        format!(
            "pub struct S;\nimpl S {{\n    pub fn enough(&self, {parameters}) {{}}\n}}\n\
            pub fn f(v: &[u8]) {{ S.enough(v.len(), 2, \"a\") }}\n"
        )
    };
    let project = Project::lib(&lib("actual: usize, wanted: usize, unit: &str")).committed();
    for (parameters, call) in [
        (
            "_on: bool, actual: usize, wanted: usize, unit: &str",
            "enough(/* bool */, v.len(), 2, \"a\")",
        ),
        (
            "least: usize, actual: usize, wanted: usize, unit: &str",
            "enough(/* usize */, v.len(), 2, \"a\")",
        ),
        ("wanted: usize, unit: &str", "enough(2, \"a\")"),
        ("actual: usize, name: &str", "enough(v.len(), \"a\")"),
        (
            "unit: &str, wanted: usize, actual: usize",
            "enough(\"a\", 2, v.len())",
        ),
        (
            "unit: &str, actual: usize, wanted: usize",
            "enough(\"a\", v.len(), 2)",
        ),
    ] {
        project.write("src/lib.rs", lib(parameters));
        let report = project.report(&["--only", "error"]);
        assert_eq!(
            records(&report)[0]["fixes"].as_array().map(Vec::len),
            Some(1),
            "{report}"
        );
        assert_has(project.text(&["--only", "error"]), call);
    }
}

#[test]
fn a_fix_of_a_path_in_a_string_keeps_the_string() {
    let derive = r#"use proc_macro::TokenTree;
        #[proc_macro]
        pub fn call(input: TokenStream) -> TokenStream {
            let literal = input.into_iter().next().unwrap();
            let path: TokenStream = literal.to_string().trim_matches('"').parse().unwrap();
            let respan = |mut token: TokenTree| { token.set_span(literal.span()); token };
            path.into_iter().map(respan).chain("()".parse::<TokenStream>().unwrap()).collect()
        }"#;
    for path in ["length", "m::length"] {
        let lib = format!(
            "pub mod m {{ pub fn length() {{}} }}\npub fn length() {{}}\npub fn f() {{ pm::call!(\"{path}\") }}\n"
        );
        let project = Project::lib(&lib.replace("length\"", "lenght\"")).with_proc_macro(derive);
        assert_eq!(project.apply_first_fix()["status"], "ok");
        assert_eq!(project.read("src/lib.rs"), lib);
    }
}

#[test]
fn a_return_type_that_is_not_in_scope_is_rolled_back() {
    let lib = "pub mod a {\n    pub struct Unit;\n}\npub fn f() {\n    a::Unit\n}\npub fn g() {\n    a::Unit\n}\n";
    let project = Project::lib(lib);
    let report = project.report(&[]);
    let mut fixes = records(&report)[0]["fixes"].as_array().unwrap().iter();
    let fix = fixes
        .find(|fix| fix["help"] == "try adding a return type")
        .unwrap();
    let report = project.report(&["--apply", fix["id"].as_str().unwrap()]);
    assert_has(
        &report["fixed"]["skipped"][0]["reason"],
        "cannot find type `Unit`",
    );
    assert_eq!(project.read("src/lib.rs"), lib);
}

#[test]
fn an_item_that_has_gone_behind_a_cfg_is_the_cause() {
    let code = "pub struct Set;
impl Set {
    pub fn empty() -> Set { Set }
    pub fn is_empty(&self) -> bool { true }
}
pub fn f() -> Set { Set::empty() }
";
    let project = Project::lib(code).committed();
    project.replace(
        "src/lib.rs",
        "pub fn empty",
        "#[cfg(test)]\n    pub fn empty",
    );
    let text = project.text(&["--lib"]);
    assert_has(
        &text,
        "«empty»() -> Set { Set } ← is behind `cfg(test)` since HEAD",
    );
    assert_lacks(&text, "is_empty");
}
