//! A rename or a move is one fix for all its places.

use crate::support::report::records;
use crate::support::*;

const MODEL: &str = "pub struct Item {\n    pub name: String,\n}\nimpl Item {\n    pub fn cost(&self) -> u32 {\n        7\n    }\n}\n\
    pub enum Size {\n    Small,\n    Large,\n}\n";
const USER: &str = "pub mod model;
pub mod other;
use model::{Item, Size};
pub fn make(name: String) -> Item { Item { name } }
pub fn open(Item { name }: Item) -> String { name }
pub fn total(item: &Item) -> u32 { item.cost() + Item::cost(item) }
pub fn rank(size: Size) -> u8 { match size { Size::Small => 0, Size::Large => 1 } }
";
const OTHER: &str = "use crate::model::{self, Size};\n\
    pub fn both(item: &model::Item, _: Size) -> usize { item.name.len() + item.cost() as usize }\n";

fn project() -> Project {
    Project::lib(USER)
        .with("src/model.rs", MODEL)
        .with("src/other.rs", OTHER)
        .committed()
}

#[test]
fn one_fix_finishes_a_rename_and_keeps_it() {
    for (old, new) in [
        ("cost", "price"),
        ("name", "title"),
        ("Large", "Big"),
        ("Item", "Article"),
    ] {
        let (project, renamed) = (project(), MODEL.replace(old, new));
        project.write("src/model.rs", &renamed);
        let report = project.report(&["--only", "error"]);
        assert!(
            records(&report).len() == 1 && records(&report)[0]["fixes"][0]["auto"].is_null(),
            "{report}"
        );
        assert_eq!(project.apply_first_fix()["status"], "ok", "{old}");
        assert_eq!(project.read("src/model.rs"), renamed);
    }
}

#[test]
fn one_fix_finishes_a_move() {
    let project = project();
    let (items, size) = MODEL.split_at(MODEL.find("pub enum").unwrap());
    project.write("src/model.rs", format!("{items}pub mod sizes;\n"));
    project.write("src/model/sizes.rs", size);
    assert_eq!(project.apply_first_fix()["status"], "ok");
    assert_has(project.read("src/other.rs"), "sizes::Size");
}

#[test]
fn the_fix_reaches_a_member_that_was_blocked() {
    let project = Project::pair(
        "pub fn old() -> u8 { 41 + 1 }\npub fn own() -> u8 { old() }\n",
        "pub fn f() -> u8 { a::old() }\n",
    );
    let project = project.committed();
    project.replace("a/src/lib.rs", "fn old", "fn fresh");
    assert_eq!(project.apply_first_fix()["status"], "ok");
    assert_has(project.read("b/src/lib.rs"), "a::fresh()");
}

/// Commits the files, and then makes one edit in `src/m.rs`.
fn after_edit(lib: &str, module: &str, old: &str, new: &str) -> Project {
    let project = Project::lib(&format!("pub mod m;\n{lib}"))
        .with("src/m.rs", module)
        .committed();
    project.exec("cargo check --tests");
    project.replace("src/m.rs", old, new);
    project
}

#[track_caller]
fn assert_withheld(project: &Project, reason: &str) {
    let report = project.report(&["--only", "error"]);
    assert_has(&report, "no fix is offered");
    assert_has(&report, reason);
    assert!(
        records(&report)
            .iter()
            .all(|record| record["fixes"].is_null()),
        "{report}"
    );
}

#[test]
fn a_rename_is_withheld_where_the_new_name_means_something_else() {
    let module = "pub fn valid(n: u8) -> bool { n < 10 }\n";
    for (new, lib) in [
        (
            "check",
            "use m::*;\npub fn check(n: u8) -> bool { n > 100 }\npub fn f() -> bool { valid(1) }",
        ),
        (
            "check",
            "use m::valid;\npub fn f(check: fn(u8) -> bool) -> bool { valid(1) && check(2) }",
        ),
        (
            "check",
            "use m::valid;\npub fn f() -> bool { let check = |_| true; valid(1) && check(2) }",
        ),
        (
            "drop",
            "use m::valid;\npub fn f() -> bool { drop(1); valid(1) }",
        ),
        (
            "check",
            "mod other { pub fn check(_: u8) -> bool { true } }
            use m::valid;
            pub fn f() -> bool { use other::*; valid(1) && check(2) }",
        ),
        (
            "identity",
            "use m::valid;\nuse std::convert::*;\npub fn f() -> bool { identity(1); valid(1) }",
        ),
        (
            "check",
            "pub mod facade { pub use crate::m::*; pub fn check(_: u8) -> bool { true } }
            pub fn f() -> bool { facade::valid(1) }",
        ),
    ] {
        assert_withheld(
            &after_edit(lib, module, "valid", new),
            "may already mean something else",
        );
    }
}

#[test]
fn a_rename_is_withheld_where_the_receiver_has_the_new_name_too() {
    let module = "pub struct Inner { pub count: u8 }
        impl Inner { pub fn size(&self) -> u8 { 1 } }
        pub trait Weigh { fn weight(&self) -> usize { 7 } }
        impl Weigh for Vec<u8> {}\n";
    let outer = "pub struct Outer { pub total: u8, inner: m::Inner }
        impl Outer { pub fn length(&self) -> u8 { 2 } }
        impl std::ops::Deref for Outer { type Target = m::Inner; fn deref(&self) -> &m::Inner { &self.inner } }\n";
    for (old, new, user) in [
        (
            "size",
            "length",
            "pub fn f(outer: Outer) -> u8 { outer.size() }",
        ),
        (
            "count",
            "total",
            "pub fn f(outer: Outer) -> u8 { outer.count }",
        ),
        (
            "size",
            "clone",
            "pub fn f(inner: std::rc::Rc<m::Inner>) { inner.size(); }",
        ),
        (
            "weight",
            "len",
            "use m::Weigh;\npub fn f(bytes: Vec<u8>) -> usize { bytes.weight() }",
        ),
    ] {
        assert_withheld(
            &after_edit(&format!("{outer}{user}"), module, old, new),
            "may have",
        );
    }
}

#[test]
fn a_rename_is_withheld_where_a_pattern_would_match_anything() {
    let module = "pub const LIMIT: u8 = 3;\npub struct Marker;\npub enum Size { Small, Large }\n";
    for (old, new, lib) in [
        (
            "LIMIT",
            "MOST",
            "use m::LIMIT;\npub fn f(n: u8) -> u8 { match n { LIMIT => 1, _ => 0 } }",
        ),
        (
            "LIMIT",
            "MOST",
            "use m::*;\npub fn f(n: u8) -> bool { matches!(n, LIMIT) }\npub const N: u8 = m::LIMIT;",
        ),
        (
            "Small",
            "Tiny",
            "use m::Size::{self, Small};\npub fn f(s: Size) -> u8 { match s { Small => 1, _ => 0 } }",
        ),
        (
            "LIMIT",
            "MOST",
            "use m::LIMIT;\npub mod child { use super::*; pub fn f(n: u8) -> bool { if let LIMIT = n { true } else { false } } }",
        ),
    ] {
        assert_withheld(&after_edit(lib, module, old, new), "would match anything");
    }
}

#[test]
fn a_rename_is_withheld_where_the_old_name_would_fall_to_a_namesake() {
    let module = "pub fn drop(_: u8) {}\npub fn identity(n: u8) -> u8 { n + 1 }\npub fn pick() -> u8 { 2 }\npub enum Error {}\n";
    for (old, lib) in [
        ("drop", "use m::drop;\npub fn f() { drop(1) }"),
        (
            "identity",
            "use m::identity;\nuse std::convert::*;\npub fn f() -> u8 { identity(1) }",
        ),
        (
            "Error",
            "use m::Error;\nuse std::fmt::*;\npub fn f(_: Error) {}",
        ),
        (
            "pick",
            "mod other { pub fn pick() -> u8 { 3 } }\nuse m::pick;\nuse other::*;\npub fn f() -> u8 { pick() }",
        ),
    ] {
        assert_withheld(
            &after_edit(lib, module, old, "fresh"),
            "here, without an error",
        );
    }
}

#[test]
fn a_namesake_is_left_alone_and_withholds_nothing_from_another_scope() {
    let lib = "use m::Text;
use std::fmt::*;
pub enum Kind { Text, Image }
pub mod other { pub struct Label; }
pub fn name(kind: Kind) -> u8 {
    use Kind::*;
    match kind { Text => 1, Image => 2 }
}
pub fn size(text: Text, _: &dyn Debug) -> u8 { text.n }
";
    let project = after_edit(lib, "pub struct Text { pub n: u8 }\n", "Text", "Label");
    assert_eq!(project.apply_first_fix()["status"], "ok");
    let renamed = lib
        .replace("m::Text", "m::Label")
        .replace(": Text", ": Label");
    assert_eq!(project.read("src/lib.rs"), format!("pub mod m;\n{renamed}"));
}

#[test]
fn a_rename_goes_through_a_long_chain_of_members() {
    let names = ["a", "b", "c", "d", "e", "f"];
    let mut project = Project::empty().with(
        "Cargo.toml",
        format!("[workspace]\nresolver = \"2\"\nmembers = {names:?}\n"),
    );
    project = project
        .with("a/Cargo.toml", manifest("a", ""))
        .with("a/src/lib.rs", "pub struct Old(pub u8);\n");
    for pair in names.windows(2) {
        let (used, name) = (pair[0], pair[1]);
        let dependencies = format!("[dependencies]\n{used}.path = \"../{used}\"\n");
        project.write(&format!("{name}/Cargo.toml"), manifest(name, &dependencies));
        project.write(
            &format!("{name}/src/lib.rs"),
            format!("pub use {used}::Old;\npub fn f(_: Old) {{}}\n"),
        );
    }
    let project = project.committed();
    project.replace("a/src/lib.rs", "Old", "New");
    let report = project.apply_first_fix();
    assert_eq!(report["status"], "ok", "{report}");
    assert_eq!(
        project.read("f/src/lib.rs"),
        "pub use e::New;\npub fn f(_: New) {}\n"
    );
}

#[test]
fn a_like_signature_alone_makes_no_rename() {
    let module =
        "pub fn hash(text: &str) -> String { text.bytes().map(|b| (b ^ 5) as char).collect() }\n";
    let lib = "pub fn store(text: &str) -> String { m::hash(text) }\n";
    let project = after_edit(
        lib,
        module,
        module,
        "pub fn greet(text: &str) -> String { format!(\"hello {text}\") }\n",
    );
    assert_has(project.text(&[]), "removed since HEAD");
    project.write(
        "src/m.rs",
        module.replace("hash", "scramble").replace('5', "6"),
    );
    assert_has(project.text(&[]), "`hash` was renamed to `scramble`");
}

#[test]
fn a_similar_name_in_an_import_is_withheld_like_a_rename() {
    let project =
        Project::lib("use dep::LIMIT;\npub fn f(n: u8) -> u8 { match n { LIMIT => 1, _ => 0 } }\n");
    let project = project.with_dep("", "pub const LIMITS: u8 = 3;\n");
    assert_withheld(&project, "would match anything");
    project.write(
        "src/lib.rs",
        "use dep::LIMIT;\npub fn f() -> u8 { LIMIT }\n",
    );
    assert_has(project.text(&[]), "a similar name exists");
}

#[test]
fn a_move_is_withheld_where_a_pattern_would_match_anything() {
    let module =
        "pub const LIMIT: u8 = 3;\npub fn f(n: u8) -> u8 { match n { LIMIT => 1, _ => 0 } }\n";
    let project = after_edit(
        "pub const N: u8 = m::LIMIT;\n",
        module,
        "pub const LIMIT: u8 = 3;",
        "",
    );
    project.replace(
        "src/lib.rs",
        "pub mod m;",
        "pub mod m;\npub mod limits { pub const LIMIT: u8 = 3; }",
    );
    assert_withheld(&project, "would match anything");
}

#[test]
fn a_new_import_goes_above_the_comments_of_the_next_item() {
    let far = "pub fn far(x: u32) -> u32 { x + 1 }\n";
    for first in [
        "// Why.\n/// Docs.\n#[doc(inline)]\npub use std::collections::HashMap;\n",
        "// Why.\n\n/// Docs.\n\npub struct S;\n",
    ] {
        let described = first.trim_start_matches("// Why.\n\n");
        let module = format!("//! The module.\n{first}{far}pub fn z() {{ far(1); }}\n");
        let project = after_edit("", &module, far, "");
        project.write("src/lib.rs", format!("pub mod m;\n{far}"));
        assert_eq!(project.apply_first_fix()["status"], "ok");
        assert_has(
            project.read("src/m.rs"),
            &format!("use crate::far;\n{described}"),
        );

        project.write(
            "src/m.rs",
            format!("//! The module.\n{first}pub fn z(_: BTreeSet<u8>) {{}}\n"),
        );
        assert_eq!(project.apply_first_fix()["status"], "ok");
        assert_has(project.read("src/m.rs"), described);
    }
}

#[test]
fn a_getter_that_was_named_after_its_field_is_renamed() {
    let module =
        "pub struct Entry { path: u8 }\nimpl Entry { pub fn path(&self) -> u8 { self.path } }\n";
    let project = after_edit(
        "pub fn f(entry: m::Entry) -> u8 { entry.path() }",
        module,
        "fn path",
        "fn location",
    );
    assert_eq!(project.apply_first_fix()["status"], "ok");
}

#[test]
fn a_rename_is_withheld_where_a_field_would_fall_to_the_target_of_a_deref() {
    let module = "pub struct Inner { pub count: u8 }
        pub struct Outer { pub inner: Inner, pub count: u8, }
        impl std::ops::Deref for Outer { type Target = Inner; fn deref(&self) -> &Inner { &self.inner } }\n";
    let lib = "pub fn f(inner: m::Inner) -> u8 { m::Outer { inner, count: 1 }.count }";
    assert_withheld(
        &after_edit(lib, module, "count: u8,", "total: u8,"),
        "may have this `count`",
    );
}

#[test]
fn a_rename_is_withheld_where_a_generic_parameter_has_the_new_name() {
    let lib = "use m::Id;\npub fn f<Key>(_: Key) -> usize { size_of::<Id>() }";
    assert_withheld(
        &after_edit(lib, "pub struct Id(pub u8);\n", "Id", "Key"),
        "may already mean something else",
    );
}

#[test]
fn no_fix_follows_a_function_that_does_something_else_or_has_a_twin() {
    let delegate = "pub struct Entry(std::fs::FileType);
impl Entry {
    fn is_dir(&self) -> bool { self.0.is_dir() }
}
pub fn f(entry: Entry) -> bool { entry.is_dir() }
";
    let twins = "#[cfg(any())]
fn size() -> u8 { 1 }
#[cfg(all())]
fn size() -> u8 { 2 }
pub fn f() -> u8 { size() }
";
    for (code, old, new, note) in [
        (
            delegate,
            "is_dir(&self) -> bool { self.0.is_dir",
            "is_file(&self) -> bool { self.0.is_file",
            "removed since HEAD",
        ),
        (
            twins,
            "size() -> u8 { 2",
            "length() -> u8 { 2",
            "its twin is still named `size`",
        ),
    ] {
        let project = Project::lib(code).committed();
        project.replace("src/lib.rs", old, new);
        let text = project.text(&[]);
        assert_has(&text, note);
        assert_lacks(&text, "at all its uses");
    }
}

#[test]
fn nothing_else_is_offered_in_the_place_of_a_removed_item() {
    let by_hand = "impl PartialEq for Id { fn eq(&self, _: &Id) -> bool { true } }\n";
    let less = "fn matches_less() {}\n";
    let code = format!(
        "pub struct Id(u8);\n{by_hand}{less}pub fn matches_req() {{}}\n\
         pub fn f(a: Id, b: Id) -> bool {{ matches_less(); a == b }}\n"
    );
    for removed in [by_hand, less] {
        let project = Project::lib(&code).committed();
        project.replace("src/lib.rs", removed, "");
        let text = project.text(&[]);
        assert_has(&text, "removed since HEAD");
        assert_lacks(&text, "\nfix ");
    }
}

#[test]
fn members_that_cannot_be_paired_are_named_as_removed_and_new() {
    let code =
        "pub enum Unit { Nanosecond, Microsecond }\npub fn f() -> Unit { Unit::Nanosecond }\n";
    let project = Project::lib(code).committed();
    project.replace("src/lib.rs", "Nanosecond, Microsecond", "Nanos, Micros");
    assert_has(
        project.text(&[]),
        "new in `Unit` since HEAD: `Nanos`, `Micros`",
    );
}

#[test]
fn a_rename_leaves_another_types_missing_method_of_that_name() {
    let code = "use std::collections::{self, VecDeque};
pub struct Walk { stack: Vec<u8> }
impl Walk {
    fn pop(&mut self) { self.stack.pop(); }
    pub fn next(&mut self) { self.pop(); }
    pub fn skip(&mut self, _: collections::HashSet<VecDeque<u8>>) { self.stack.pop(); }
}
";
    let project = Project::lib(code).committed();
    project.replace(
        "src/lib.rs",
        "fn pop(&mut self) { self.stack.pop(); }",
        "fn pop_dir(&mut self) { self.stack.pop(); }",
    );
    project.replace("src/lib.rs", "stack: Vec<u8>", "stack: VecDeque<u8>");
    let text = project.text(&[]);
    assert_has(&text, "self.pop_dir();");
    assert_lacks(&text, "stack.pop_dir()");
}
