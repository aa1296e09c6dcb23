//! What the index finds in small libraries, and what it admits to missing.

use std::collections::BTreeSet;
use std::path::Path;

use super::indexer::MAX_READS_OF_A_FILE;
use super::*;

fn index_of(read: &dyn Fn(&str) -> Option<String>) -> Index {
    index_crate(&CrateSource {
        root: Path::new("lib.rs"),
        read,
        target_cfg: &BTreeSet::from(["unix".to_owned()]),
        out_dir: None,
        foreign_macro: &|_| None,
        origin: CrateOrigin::Dependency,
    })
}

fn index_of_root(text: &str) -> Index {
    index_of(&|path| match path {
        "lib.rs" => Some(text.to_owned()),
        _ => None,
    })
}

/// The functions that exist without any feature, sorted, each with the name of its parent.
fn functions(text: &str) -> String {
    let index = index_of_root(text);
    assert!(index.gaps.is_empty(), "{:?}", index.gaps);
    let mut names = Vec::new();
    for item in &index.items {
        if item.kind == ItemKind::Function && item.condition.holds(&|_| false) {
            names.push(format!("{}::{}", index.items[item.parent].name, item.name));
        }
    }
    names.sort();
    names.join(" ")
}

#[test]
fn a_macro_is_in_scope_to_the_end_of_its_module_unless_that_has_macro_use() {
    let text = r#"
        macro_rules! make { () => { pub fn outer() {} } }
        mod a { macro_rules! make { () => { pub fn local() {} } } make!(); }
        mod b { make!(); }
        #[macro_use] mod c { macro_rules! make { () => { pub fn used() {} } } }
        mod d { make!(); }
        mod e { #![macro_use] macro_rules! make { () => { pub fn inner() {} } } }
        #[cfg(feature = "off")] #[macro_use]
        mod f { macro_rules! make { () => { pub fn gated() {} } } }
        mod g { make!(); }
    "#;
    assert_eq!(functions(text), "a::local b::outer d::used g::inner");
}

#[test]
fn a_macro_with_a_path_may_be_defined_after_its_call() {
    let text = "
        mod by_path { crate::a::make!(); }
        mod by_import { use crate::b::make; make!(); }
        mod by_rename { use crate::b::other as renamed; renamed!(); }
        mod by_export { crate::exported!(); }
        mod by_item { modern!(new); macro modern($name:ident) { pub fn $name() {} } }
        mod a { macro_rules! make { () => { pub fn a() {} } } pub(crate) use make; }
        mod b {
            macro_rules! make { () => { pub fn b() {} } }
            pub(crate) use {make, make as other};
            #[macro_export] macro_rules! exported { () => { pub fn root() {} } }
        }
    ";
    assert_eq!(
        functions(text),
        "by_export::root by_import::b by_item::new by_path::a by_rename::b"
    );
}

#[test]
fn fragments_end_where_rustc_ends_them() {
    let text = "
        macro_rules! types { ($($t:ty)*) => { $(impl $t { pub fn f() {} })* } }
        types!(A B<u8, u8> dyn C [u8] *const D);
        macro_rules! operator { ($op:tt $name:ident) => { pub fn $name() {} } }
        operator!(<<= shift);
        macro_rules! documented { ($(#[doc = $d:literal])* $name:ident) => { pub fn $name() {} } }
        documented! {
            /// Text.
            text
        }
        const _: () = { impl E { pub fn f() {} } pub fn local() {} };
    ";
    assert_eq!(
        functions(text),
        "::shift ::text A::f B::f C::f E::f pointer::f slice::f"
    );
}

#[test]
fn the_features_choose_among_the_files_of_a_module() {
    let root = r#"
        #[cfg_attr(feature = "std", path = "full.rs")]
        #[cfg_attr(not(feature = "std"), path = "bare.rs")]
        pub mod shim;
    "#;
    let index = index_of(&|path| match path {
        "lib.rs" => Some(root.to_owned()),
        _ => Some(format!("pub fn {}() {{}}", path.trim_end_matches(".rs"))),
    });
    let functions = index
        .items
        .iter()
        .filter(|it| it.kind == ItemKind::Function);
    let row = |it: &ApiItem| format!("{}: {}", it.name, index.items[it.parent].condition);
    assert_eq!(
        functions.map(row).collect::<Vec<_>>(),
        [r#"full: feature = "std""#, r#"bare: not(feature = "std")"#]
    );
}

#[test]
fn what_cannot_be_seen_is_a_gap() {
    let name = str::to_owned;
    for (text, cause) in [
        ("other::make!(A);", Some(GapCause::Macro(name("make")))),
        (
            "macro_rules! m { (a) => {} } m!(b);",
            Some(GapCause::Macro(name("m"))),
        ),
        (
            "macro_rules! m { () => { m!(); } } m!();",
            Some(GapCause::Limit),
        ),
        ("pub mod absent;", Some(GapCause::File)),
        (
            r#"include!(concat!(env!("OUT_DIR"), "/a.rs"));"#,
            Some(GapCause::File),
        ),
        (
            "#[derive(Clone, a::Builder)] pub struct A;",
            Some(GapCause::ProcMacro(name("Builder"))),
        ),
        (
            "#[delegate] impl A {}",
            Some(GapCause::ProcMacro(name("delegate"))),
        ),
        (
            "#[cfg(all(unix, has_net))] pub fn f() {}",
            Some(GapCause::Cfg(name("has_net"))),
        ),
        (
            "cfg_if! { if #[cfg(has_net)] { pub fn f() {} } }",
            Some(GapCause::Cfg(name("has_net"))),
        ),
        ("#[cfg(all(windows, has_net))] pub fn f() {}", None),
        ("#[cfg(test)] mod tests;", None),
        ("#[::core::prelude::v1::derive(Clone)] pub struct A;", None),
        ("#[derive(Clone)] #[repr(C)] pub struct A;", None),
    ] {
        let padded = format!("{text}{}", " ".repeat(100));
        let causes: Vec<_> = index_of_root(&padded)
            .gaps
            .into_iter()
            .map(|it| it.cause)
            .collect();
        assert_eq!(causes, Vec::from_iter(cause), "{text}");
    }
}

#[test]
fn a_file_that_includes_itself_ends() {
    let index = index_of(&|_| Some(r#"include!("lib.rs"); include!("lib.rs");"#.to_owned()));
    assert_eq!(index.files.len(), MAX_READS_OF_A_FILE);
}

#[test]
fn each_of_many_files_is_read() {
    let root: String = (0..5_000).map(|it| format!("pub mod m{it};")).collect();
    let index = index_of(&|path| match path {
        "lib.rs" => Some(root.clone()),
        _ => Some("pub fn f() {}".to_owned()),
    });
    let functions = index.items.iter().filter(|item| item.name == "f");
    assert_eq!(functions.count(), 5_000);
}

#[test]
fn deep_nesting_overflows_no_stack() {
    for (start, part, end) in [
        ("macro_rules! m { (", "$(", "} m!(a);"),
        ("macro_rules! m { ($($a:tt)*) => {", "$($a", "}} m!(a);"),
        ("#[", "cfg_attr(a, ", "] pub fn f() {}"),
        ("#[cfg(", "not(", ")] pub fn f() {}"),
    ] {
        let text = [start, &part.repeat(20_000), &")*".repeat(20_000), end].concat();
        assert!(index_of(&|_| Some(text.clone())).items.len() <= 2, "{part}");
    }
}
