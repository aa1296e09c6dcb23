//! `rename`, and the rename fix of a report, with the real rust-analyzer.

use serde_json::{Value, json};

use crate::support::mcp::Mcp;
use crate::support::*;

fn rename(server: &mut Mcp, name: &str, new: &str) -> Value {
    server.call("fix", json!({"rename": name, "to": new}))
}

/// Each `@` stands for the name, and each `~` for a namesake that stays.
fn filled(template: &str, name: &str, namesake: &str) -> String {
    template.replace('@', name).replace('~', namesake)
}

const METHOD: &str = r#"//! See [`Shape::@`], [`@`] and [`~`](struct.Room.html#method.~).
//!
//! ```
//! use demo::Shape;
//! std::fs::write("ran", "").unwrap();
//! assert_eq!(demo::Dot.@(), 0);
//! ```
//!
//! [`@`]: trait.Shape.html#tymethod.@

pub trait Shape {
    fn @(&self) -> u8;
}

pub struct Dot;

impl Shape for Dot {
    fn @(&self) -> u8 {
        0
    }
}

pub struct Room;

impl Room {
    pub fn ~(&self) -> u8 {
        1
    }
}

macro_rules! measure {
    ($shape:expr) => {
        $shape.@()
    };
}

pub fn total() -> u8 {
    measure!(Dot) + Room.~()
}

#[cfg(feature = "extra")]
impl Shape for u8 {
    fn @(&self) -> u8 {
        Dot.@() + Room.~()
    }
}

#[cfg(no_such_flag)]
impl Shape for u16 {
    fn @(&self) -> u8 {
        0_u8.@()
    }
}
"#;

#[test]
fn a_method_is_renamed_in_impls_macros_gated_code_and_docs() {
    let original = filled(METHOD, "area", "area");
    let project = Project::lib(&original).with_features("extra = []");
    let mut server = Mcp::start(&project, &[]);

    let arguments = json!({"rename": "Shape::area", "to": "size", "dry_run": true});
    let preview = server.call("fix", arguments);
    assert_has(&preview["fixed"]["diff"], "+        $shape.size()");
    assert_has(&preview, "left at 6:26: a dry run compiles no doctests");
    assert_eq!(project.read("src/lib.rs"), original);

    let report = rename(&mut server, "Shape::area", "size");
    assert_eq!(project.read("src/lib.rs"), filled(METHOD, "size", "area"));
    assert_eq!(report["status"], "ok");
    assert_eq!(report["fixed"]["applied"], 12);
    assert!(!project.path("ran").exists());
}

const VALUES: &str = r#"pub const LIMIT: u8 = 1;

pub struct Point {
    pub kind: u8,
}

pub fn flip(Point { mut kind }: Point) -> Point {
    kind += LIMIT;
    println!("{LIMIT} LIMIT {kind}");
    Point { kind }
}

#[cfg(not(feature = "extra"))]
pub fn step() -> u8 {
    let step = 1;
    step
}

#[cfg(feature = "extra")]
pub fn step() -> u8 {
    match 2 {
        LIMIT => 0,
        _ => step(),
    }
}

#[cfg(feature = "extra")]
use fast as imp;
#[cfg(not(feature = "extra"))]
use slow as imp;

#[cfg(feature = "extra")]
mod fast {
    pub fn work() {}
}

#[cfg(not(feature = "extra"))]
mod slow {
    pub fn work() {}
}

pub fn run() {
    imp::work();
}

#[cfg(no_such_flag)]
fn never<T>(it: Missing<T>) -> u8 {
    it.kind
}
"#;

#[test]
fn fields_constants_and_twins_are_renamed_and_back_in_a_crlf_file_with_a_bom() {
    let original = format!("\u{feff}{}", VALUES.replace('\n', "\r\n"));
    let project = Project::lib(&original).with_features("extra = []");
    let mut server = Mcp::start(&project, &[]);
    let text = || project.read("src/lib.rs");

    let report = rename(&mut server, "Point::kind", "type");
    assert_has(text(), "pub r#type: u8,\r\n");
    assert_has(text(), "Point { r#type: mut kind }");
    assert_has(text(), "Point { r#type: kind }");
    assert_has(&report["fixed"]["skipped"], "`kind` is left at 48:8");
    rename(&mut server, "Point::type", "kind");
    assert_eq!(text(), original);

    rename(&mut server, "LIMIT", "MAX");
    assert_has(text(), "\"{MAX} LIMIT {kind}\"");
    assert_has(text(), "MAX => 0");
    rename(&mut server, "src/lib.rs:14:8", "pace");
    assert_eq!(text().matches("pace()").count(), 3);
    assert_has(text(), "let step = 1;\r\n    step\r\n");
    rename(&mut server, "slow::work", "toil");
    assert_lacks(text(), "work");
}

const CLASHES: &str = r#"pub mod file;

pub mod tools {
    pub fn globbed() {}
}
use tools::*;

pub fn first() -> u8 {
    globbed();
    1
}

pub fn second() -> u8 {
    let local = || 2;
    first() + local()
}

#[cfg(feature = "extra")]
pub fn gated() -> u8 {
    let hidden = || 2;
    first() + hidden()
}

/// ```
/// use demo::*;
/// let example = || 2;
/// assert_eq!(first(), 1);
/// ```
pub struct Bytes(Vec<u8>);

impl std::ops::Deref for Bytes {
    type Target = Vec<u8>;
    fn deref(&self) -> &Vec<u8> {
        &self.0
    }
}

pub trait Weigh {
    fn weight(&self) -> usize {
        0
    }
}

impl Weigh for Bytes {}
impl Weigh for Vec<u8> {}

impl Bytes {
    pub fn size(&self) -> usize {
        self.len() + self.weight() + self.0.weight()
    }
}

#[no_mangle]
pub extern "C" fn exported() {}
"#;

#[test]
fn a_rename_that_would_change_or_break_something_is_refused() {
    let project = Project::lib(CLASHES)
        .with("src/stray.rs", "fn lost() {}\n")
        .with(
            "src/file.rs",
            "impl crate::Bytes {\n    pub fn far(&self) {}\n}\n",
        )
        .with_features("extra = []");
    let mut server = Mcp::start(&project, &[]);
    for (name, new, reason) in [
        ("first", "1st", "no identifier"),
        ("first", "first", "has that name already"),
        ("first", "second", "taken at src/lib.rs:13:8"),
        ("first", "local", "would mean the one at src/lib.rs:14:9"),
        ("first", "hidden", "would mean the one at src/lib.rs:20:9"),
        ("first", "example", "src/lib.rs:26:9 may capture"),
        ("first", "globbed", "src/lib.rs:9:5 would no longer mean"),
        (
            "Bytes::size",
            "len",
            "src/lib.rs:49:14 would no longer mean",
        ),
        (
            "Bytes::size",
            "weight",
            "src/lib.rs:49:27 would no longer mean",
        ),
        ("Weigh::weight", "capacity", "would mean another item"),
        ("Bytes::size", "far", "would not compile"),
        ("src/lib.rs:33:8", "get", "a dependency's trait"),
        ("src/lib.rs:49:14", "length", "defined in a dependency"),
        ("file", "page", "would have to move"),
        ("src/stray.rs:1:4", "found", "no target includes"),
        ("exported", "shared", "the linker"),
    ] {
        let report = rename(&mut server, name, new);
        assert_eq!(report["status"], "error", "{name} to {new}: {report}");
        assert_has(&report["message"], reason);
        assert_eq!(project.read("src/lib.rs"), CLASHES);
    }
}

#[test]
fn a_capture_that_no_error_would_show_is_refused() {
    let code = r#"pub struct Bag(Vec<u8>);
impl std::ops::Deref for Bag {
    type Target = Vec<u8>;
    fn deref(&self) -> &Vec<u8> { &self.0 }
}
impl Bag {
    pub fn size(&self) -> usize { 99 }
    pub fn go(&self) -> usize { 1 }
}
pub trait Walk { fn go(&self) -> usize { 7 } }
impl Walk for Bag {}
macro_rules! both { ($bag:expr) => { $bag.len() + $bag.go() }; }
pub fn f(bag: Bag, value: u8) -> String { format!("{value} {other} {}", both!(bag), other = 2) }
"#;
    let project = Project::lib(code);
    let mut server = Mcp::start(&project, &[]);
    for (name, new, reason) in [
        ("Bag::size", "len", "may come to mean the item"),
        ("src/lib.rs:8:12", "run", "would then mean a trait's"),
        ("src/lib.rs:13:20", "other", "would mean a named argument"),
    ] {
        assert_has(&rename(&mut server, name, new)["message"], reason);
        assert_eq!(project.read("src/lib.rs"), code);
    }
}

#[test]
fn filters_make_no_partial_rename_and_a_formatted_file_stays_so() {
    let project = Project::pair(
        "pub fn aa() {}\npub fn bb() {}\n",
        "pub use a::{aa, bb};\n\npub fn f() {\n    aa();\n}\n",
    );
    let report = project.report(&["rename", "a::aa", "zz", "-p", "a", "--file", "a/src/lib.rs"]);
    assert_eq!(report["status"], "ok");
    assert_eq!(
        project.read("b/src/lib.rs"),
        "pub use a::{bb, zz};\n\npub fn f() {\n    zz();\n}\n"
    );
}

const BEGUN: &str = r#"/// ```
/// demo::~();
/// ```
pub fn @() -> u8 {
    41 + 1
}

pub fn plain() -> u8 {
    ^()
}

#[cfg(feature = "extra")]
pub fn gated() -> u8 {
    ~()
}
"#;

/// A project in which `cost` has become `price` in its definition alone.
fn begun_rename() -> Project {
    let project = Project::lib(&filled(BEGUN, "cost", "cost").replace('^', "cost"));
    let project = project.with_features("extra = []").committed();
    project.replace("src/lib.rs", "fn cost", "fn price");
    project
}

#[test]
fn the_fix_of_a_report_reaches_gated_code_and_doctests() {
    let project = begun_rename();
    let report = project.apply_first_fix();
    assert_eq!(
        report["fixed"],
        json!({"applied": 1, "files": ["src/lib.rs"]})
    );
    let expected = filled(BEGUN, "price", "price").replace('^', "price");
    assert_eq!(project.read("src/lib.rs"), expected);
}

#[test]
fn without_rust_analyzer_the_fix_says_what_it_left() {
    let project = begun_rename().with_env("CARGO_DIAG_ANALYZER", "/no/such/program");
    let report = project.apply_first_fix();
    let expected = filled(BEGUN, "price", "cost").replace('^', "price");
    assert_eq!(project.read("src/lib.rs"), expected);
    assert_has(&report["fixed"]["skipped"], "`cost` is left at 2:11");
    assert_has(&report["fixed"]["skipped"], "`cost` is left at 14:5");
}
