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
    Project::lib(USER).with("src/model.rs", MODEL).with("src/other.rs", OTHER).committed()
}

#[test]
fn one_fix_finishes_a_rename_and_keeps_it() {
    for (old, new) in [("cost", "price"), ("name", "title"), ("Large", "Big"), ("Item", "Article")] {
        let (project, renamed) = (project(), MODEL.replace(old, new));
        project.write("src/model.rs", &renamed);
        let report = project.report(&["--only", "error"]);
        assert!(records(&report).len() == 1 && records(&report)[0]["fixes"][0]["auto"].is_null(), "{report}");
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
