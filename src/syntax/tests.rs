//! What each view of a file's items gives for one fixture.

use std::collections::BTreeSet;
use std::path::Path;

use insta::assert_snapshot;

use super::definitions::definitions;
use super::library::{CrateOrigin, CrateSource, index_crate};
use super::signatures;

const FILE: &str = r#"
#![allow(unused)]
pub use std::{fmt::{self, Display as Show}, io::*};

/// A point.
#[derive(Clone, serde::Serialize)]
pub struct Point<T = u8> {
    pub x: HashMap<T, u8>,
    pub(crate) y: T,
}
pub struct Meters(pub f64);
pub enum Shape {
    Dot = 1,
    Line { length: u8 },
}
pub type Pair = (u8, u8);
pub const LIMIT: usize = if true { 1 } else { 2 };

impl<T: Copy> Point<T> {
    pub async fn shift(
        &mut self,
        (dx, dy): (T, T), // how far
    ) -> Option<T>
    where
        T: Default,
    {
        fn local() {}
        None
    }
}
impl Show for &Meters {
    fn fmt(&self) {}
}
pub trait Draw {
    type Output;
    fn draw(&self) -> Self::Output;
}

#[cfg(feature = "net")]
pub mod net {
    pub static mut PORT: u16 = 80;
    #[cfg(windows)]
    pub fn pipe() {}
}
macro_rules! getter {
    ($($name:ident),*) => { $(pub fn $name() -> u8 { 1 })* };
}
getter!(first, second);
other::wrap! {
    pub fn wrapped() {}
}
"#;

#[test]
fn definitions_describe_each_item_outside_macros() {
    let mut table = String::new();
    for it in definitions(FILE) {
        let cells = [
            it.title(),
            it.scope,
            it.visibility,
            it.signature,
            it.ty.unwrap_or_default(),
            it.implements.unwrap_or_default(),
            it.derives.join(" "),
        ];
        table += cells.join(" | ").trim_end_matches([' ', '|']);
        table += "\n";
    }
    assert_snapshot!(table, @"
    fmt |  | pub | use std::fmt
    Show |  | pub | use std::fmt::Display as Show
    Point |  | pub | struct Point<T = u8> |  |  | Clone serde Serialize
    Point::x |  | pub | x: HashMap<T, u8> | HashMap<T, u8>
    Point::y |  | pub(crate) | y: T | T
    Meters |  | pub | struct Meters(pub f64)
    Shape |  | pub | enum Shape
    Shape::Dot |  |  | Dot
    Shape::Line |  |  | Line
    Line::length |  |  | length: u8 | u8
    Pair |  | pub | type Pair = (u8, u8) | (u8, u8)
    LIMIT |  | pub | const LIMIT: usize | usize
    impl Point |  |  | impl<T: Copy> Point<T>
    Point::shift |  | pub | async fn shift(&mut self, (dx, dy): (T, T)) -> Option<T> where T: Default | Option<T>
    local | shift |  | fn local()
    impl Show for Meters |  |  | impl Show for &Meters
    Meters::fmt |  |  | fn fmt(&self) |  | Show
    Draw |  | pub | trait Draw
    Draw::Output |  |  | type Output
    Draw::draw |  |  | fn draw(&self) -> Self::Output | Self::Output
    net |  | pub | mod net
    PORT | net | pub | static mut PORT: u16 | u16
    pipe | net | pub | fn pipe()
    getter! |  |  | macro_rules! getter
    getter! |  |  | getter!
    wrap! |  |  | other::wrap!
    ");
}

#[test]
fn signatures_list_what_other_code_can_name() {
    let row = |it: &super::Signature| {
        let owner = it.owner.unwrap_or("-");
        format!("{owner} {} {:?} {:?}\n", it.name, it.visibility, it.role)
    };
    let table: String = signatures(FILE).iter().map(row).collect();
    assert_snapshot!(table, @"
    - fmt Public Import
    - Show Public Import
    - * Public Import
    - Point Public Plain
    Point x Public Plain
    Point y Restricted Plain
    - Meters Public Plain
    - Shape Public Plain
    Shape Dot Public Plain
    Shape Line Public Plain
    - Pair Public Plain
    - LIMIT Public Plain
    Point shift Public Plain
    - Meters Public Plain
    - Draw Public Plain
    Draw Output Public TraitMember
    Draw draw Public TraitMember
    - net Public Plain
    - PORT Public Plain
    - pipe Public Plain
    - getter Public Plain
    - wrapped Public Plain
    ");
}

#[test]
fn a_library_index_expands_macros_and_folds_in_the_target() {
    let index = index_crate(&CrateSource {
        root: Path::new("lib.rs"),
        read: &|_| Some(FILE.to_owned()),
        target_cfg: &BTreeSet::from(["unix".to_owned()]),
        out_dir: None,
        foreign_macro: &|_| None,
        origin: CrateOrigin::Dependency,
    });
    let mut table = String::new();
    for it in &index.items[1..] {
        let cells = [
            format!("{}: {:?} {}", it.line, it.kind, it.name),
            index.items[it.parent].name.clone(),
            it.signature.clone(),
            it.target.join("::"),
            it.condition
                .missing_features(&|_| Some(false))
                .unwrap()
                .join(" "),
            it.docs.clone(),
        ];
        table += cells.join(" | ").trim_end_matches([' ', '|']);
        table += "\n";
    }
    assert_snapshot!(table, @"
    3: Import fmt |  |  | std::fmt
    3: Import Show |  |  | std::fmt::Display
    3: Glob * |  |  | std::io
    7: Struct Point |  | struct Point<T = u8> |  |  | A point.
    8: Field x | Point | x: HashMap<T, u8>
    7: Impl Point |  | impl Clone for Point | Point
    7: Impl Point |  | impl Serialize for Point | Point
    11: Struct Meters |  | struct Meters(pub f64)
    12: Enum Shape |  | enum Shape
    13: Variant Dot | Shape | Dot
    14: Variant Line | Shape | Line { length: u8 }
    16: Alias Pair |  | type Pair = (u8, u8)
    17: Constant LIMIT |  | const LIMIT: usize
    19: Impl Point |  | impl<T: Copy> Point<T> | Point
    20: Function shift | Point | async fn shift(&mut self, (dx, dy): (T, T)) -> Option<T> where T: Default
    31: Impl Meters |  | impl Show for &Meters | Meters
    34: Trait Draw |  | trait Draw
    35: Alias Output | Draw | type Output
    36: Function draw | Draw | fn draw(&self) -> Self::Output
    40: Module net |  | mod net |  | net
    41: Constant PORT | net | static mut PORT: u16
    48: Function first |  | fn first() -> u8
    48: Function second |  | fn second() -> u8
    50: Function wrapped |  | fn wrapped()
    ");
}
