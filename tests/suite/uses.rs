//! `uses`, with the real rust-analyzer. Starting one is slow, so a test asks many questions.

use serde_json::{Value, json};

use crate::support::mcp::Mcp;
use crate::support::{Project, assert_has, assert_lacks, lock_file, manifest};

/// A word after `/*+TAG*/` is a sure use of the item with that tag, and one after `/*?TAG*/` is
/// unresolved.
const LIBRARY: &str = r#"pub mod shapes;
pub use shapes::/*+circle*/Circle as Round;
pub const LIMIT: u32 = 3;

pub fn price(n: u32) -> u32 { n }
pub struct Item { pub price: u32 }
pub struct Table { pub price: fn(u32) -> u32 }
pub fn table() -> Table { Table { /*?price*/price } }

pub fn variables(item: Item) -> u32 {
    let Item { /*+field*/price } = item;
    assert_eq!(price, /*+limit*/LIMIT);
    // rust-analyzer takes this one for the function.
    #[cfg(feature = "extra")]
    drop(/*?price*/price);
    Item { /*+field*/price }./*+field*/price
}

#[macro_export]
macro_rules! cost { ($price:expr) => { $crate::/*?price*/price($price) }; }
macro_rules! alias { ($name:ident) => { pub type $name = shapes::/*?circle*/Circle; }; }
alias!(Disc);
pub fn discs() { Disc::/*+new*/new(); Disc::/*+new*/new(); }

#[cfg(not(feature = "extra"))]
pub fn twin() {}
#[cfg(feature = "extra")]
pub fn /*+twin*/twin() { /*+circle*/Round::/*?new*/new()./*?area*/area(); Vec::/*?vec*/new(); }

pub enum Value { Bytes(u8), Text }
pub fn is_bytes(value: Value) -> bool { /*+twin*/twin(); matches!(value, Value::/*+bytes*/Bytes(_)) }

pub fn label() -> String { format!("{price} {LIMIT}", price = 1, LIMIT = /*+limit*/LIMIT) }

pub fn broken(x: Missing) { x./*?area*/area(); /*+price*/price(1, 2); Vec::<u8>::/*+vec*/new(); }
"#;

const SHAPES: &str = "pub trait Shape { fn area(&self) -> u8; }
pub struct Circle;
pub struct Land;
impl /*+circle*/Circle { pub fn new() -> Self { Self } }
impl Land { pub fn area(&self) {} }
impl Shape for /*+circle*/Circle { fn /*+area*/area(&self) -> u8 { Land.area(); 1 } }
impl Default for /*+circle*/Circle { fn default() -> Self { Self::/*+new*/new() } }
pub fn sum<T: Shape + Default>() -> u8 {
    let circle: /*+circle*/Circle = Default::/*+default*/default();
    T::/*?default*/default()./*+area*/area() + circle./*+area*/area() + u8::default()
}
";

const USER: &str = "use a::{/*+price*/price as fee, shapes::Shape};
pub fn f() -> u32 { a::/*+circle*/Round::/*+new*/new()./*+area*/area(); /*+price*/fee(a::/*+cost*/cost!(1)) }
pub fn g(fee: u32) -> u32 { fee }
";

const FILES: [(&str, &str); 5] = [
    (
        "a/src/bin/tool.rs",
        "\u{feff}fn help() {}\r\nfn main() { /* é😀 */ /*+help*/help(); }\r\n",
    ),
    ("a/src/lib.rs", LIBRARY),
    ("a/src/orphan.rs", "fn f() { crate::/*?price*/price(1); }\n"),
    ("a/src/shapes.rs", SHAPES),
    ("b/src/lib.rs", USER),
];

/// The locations after a marker, as the JSON lists them.
fn marked(marker: &str) -> Value {
    let mut files = serde_json::Map::new();
    for (file, text) in FILES {
        let mut locations = Vec::new();
        for (index, line) in text.lines().enumerate() {
            for (start, _) in line.match_indices(marker) {
                let column = line[..start + marker.len()].chars().count() + 1;
                locations.push(format!("{}:{column}", index + 1));
            }
        }
        if !locations.is_empty() {
            files.insert(file.to_owned(), json!(locations));
        }
    }
    files.into()
}

fn ask(server: &mut Mcp, arguments: Value) -> String {
    let id = server.begin("uses", arguments);
    server.text(id).0
}

fn uses(server: &mut Mcp, name: &str) -> Value {
    serde_json::from_str(&ask(server, json!({"name": name}))).unwrap()
}

fn start(project: &Project, flags: &[&str]) -> Mcp {
    Mcp::start(project, &[&["--wait", "600"], flags].concat())
}

#[test]
fn every_word_of_a_name_is_accounted_for() {
    let mut project =
        Project::pair("", "").with("a/Cargo.toml", manifest("a", "[features]\nextra = []\n"));
    for (file, text) in FILES {
        project = project.with(file, text);
    }
    project.sh("cargo generate-lockfile --offline");
    let mut server = start(&project, &[]);
    for (name, path, tag) in [
        ("a::price", "a::price", "price"),
        ("b/src/lib.rs:1:19", "a::price", "price"),
        ("Item::price", "a::Item::price", "field"),
        ("LIMIT", "a::LIMIT", "limit"),
        ("cost!", "a::cost", "cost"),
        ("twin", "a::twin", "twin"),
        ("Value::Bytes", "a::Value::Bytes", "bytes"),
        ("Circle", "a::shapes::Circle", "circle"),
        ("a::Round::new", "a::shapes::Circle::new", "new"),
        ("Shape::area", "a::shapes::Shape::area", "area"),
        ("Circle::area", "a::shapes::Shape::area", "area"),
        ("Circle::default", "a::shapes::Circle::default", "default"),
        ("help", "tool::help", "help"),
        ("Vec::new", "std::vec::Vec::new", "vec"),
    ] {
        let answer = uses(&mut server, name);
        assert_eq!(answer["name"], path, "{name}: {answer}");
        assert_eq!(answer["uses"], marked(&format!("/*+{tag}*/")), "{name}");
        let unresolved = answer.get("unresolved").cloned().unwrap_or(json!({}));
        assert_eq!(unresolved, marked(&format!("/*?{tag}*/")), "{name}");
    }
    for (name, message) in [
        ("area", "between 2 items"),
        (
            "price",
            "a::price() at a/src/lib.rs:5:8, a::Item::price at a/src/lib.rs:6:23",
        ),
        ("prise", "near ones: a::price"),
        ("Circle::nwe", "near ones: a::shapes::Circle::new"),
        ("a/src/lib.rs:999:1", "has no line 999"),
        ("a/src/lib.rs:4:1", "no name of an item"),
        ("a/src/lib.rs:5", "is no name"),
        ("", "is no name"),
    ] {
        assert_has(&uses(&mut server, name)["message"], message);
    }

    project.replace("b/src/lib.rs", "{ fee }", "{ a::LIMIT }");
    assert_eq!(uses(&mut server, "LIMIT")["count"], 3);
}

#[test]
fn the_text_gives_lines_and_reasons_and_keeps_to_the_budget() {
    let library = r#"#![doc = include_str!("../README.md")]
pub mod many;
/// The limit is [`LIMIT`].
/// ```
/// assert_eq!(demo::LIMIT, 3);
/// ```
pub const LIMIT: u32 = 3;
pub fn show() -> String { format!("LIMIT is {LIMIT}") }
#[cfg(any())]
#[check(max = "LIMIT")]
pub fn off() { let _ = crate::many::LIMIT; }
"#;
    let many = format!(
        "pub fn f(_: u8) {{}}\npub fn g() {{\n{}    Some(1).map(f);\n}}\n",
        "    f(1);\n".repeat(300)
    );
    let project = Project::lib(library)
        .with("README.md", "No LIMIT here.\n```rust\ndemo::LIMIT;\n```\n")
        .with("src/many.rs", many);
    let root = project.root.to_str().unwrap();
    let mut server = start(&project, &["--format", "text", "--workspace", root]);
    insta::assert_snapshot!(ask(&mut server, json!({"name": "LIMIT"})), @r#"
    LIMIT: 2 uses, 4 unresolved
    src/lib.rs:7:11: pub const LIMIT: u32
    uses:
      src/lib.rs:3:20: /// The limit is [`LIMIT`].
      src/lib.rs:8:46: pub fn show() -> String { format!("LIMIT is {LIMIT}") }
    unresolved, behind cfg(any()):
      src/lib.rs:11:37: pub fn off() { let _ = crate::many::LIMIT; }
    unresolved, in a doctest:
      README.md:3:7: demo::LIMIT;
      src/lib.rs:5:22: /// assert_eq!(demo::LIMIT, 3);
    unresolved, in an attribute's string:
      src/lib.rs:10:16: #[check(max = "LIMIT")]
    "#);

    let whole = ask(&mut server, json!({"name": "many::f"}));
    assert_has(&whole, "  300 like: f(1);\n    src/many.rs 3:5 4:5 ");
    assert_has(&whole, "  src/many.rs:303:17: Some(1).map(f);");
    let cut = ask(&mut server, json!({"name": "many::f", "max_bytes": 1000}));
    assert!(cut.len() <= 1000, "{cut}");
    assert_has(&cut, "many::f: 301 uses\n");
    assert_has(&cut, " more\nhint: Raise max_bytes");

    project.write("../elsewhere.rs", "fn secret() {}");
    let refused = ask(&mut server, json!({"name": "../elsewhere.rs:1:4"}));
    assert_has(&refused, "outside the folders");

    let answer = project.run(&["uses", "many::f", "--max-bytes", "1000"]).out;
    assert!(answer.trim_end().len() <= 1000, "{answer}");
    let answer: Value = serde_json::from_str(&answer).unwrap();
    let shown = answer["uses"]["src/many.rs"].as_array().unwrap().len();
    assert_eq!(answer["count"], 301);
    assert_eq!(answer["more"], 301 - shown);
}

#[test]
fn an_unhealthy_analyzer_is_named_and_gives_no_empty_list() {
    let project = Project::lib("pub fn unused() {}\npub fn used() { used() }\n")
        .with("build.rs", "fn main() { panic!() }");
    project.sh("cargo generate-lockfile --offline");
    let mut server = start(&project, &[]);
    assert_has(
        &uses(&mut server, "unused")["message"],
        "repair what `check` shows",
    );
    let answer = uses(&mut server, "used");
    assert_eq!(answer["count"], 1);
    assert_has(&answer["hint"], "build scripts");

    project.write("build.rs", "fn main() {}");
    let answer = uses(&mut server, "unused");
    assert_eq!(answer["count"], 0);
    assert_lacks(answer, "hint");
}

#[test]
fn a_stale_lock_file_is_left_as_it_is() {
    let project = Project::pair("pub fn f() {}\n", "pub fn g() { a::f() }\n")
        .with("b/build.rs", "fn main() {}");
    project.sh("cargo generate-lockfile --offline");
    project.replace("a/Cargo.toml", "0.1.0", "0.2.0");
    let before = project.read(lock_file());
    let answer = project.run(&["uses", "a::f"]).out;
    assert_has(answer, "rust-analyzer has not loaded all of the workspace");
    assert_eq!(project.read(lock_file()), before);
}

#[test]
fn a_missing_or_loading_analyzer_is_an_error_with_a_remedy() {
    let project = Project::lib("pub fn f() {}\n").with_gate();
    project.shut_gate();
    let mut server = Mcp::start(&project, &["--wait", "1"]);
    assert_has(
        &uses(&mut server, "f")["message"],
        "still loading the workspace, and goes on; call again",
    );
    project.open_gate();

    let project = Project::lib("pub fn f() {}\n").with_env("CARGO_DIAG_ANALYZER", "/nonexistent");
    assert_has(
        project.refusal(&["uses", "f"]),
        "does not run from CARGO_DIAG_ANALYZER",
    );
}
