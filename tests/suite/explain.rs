//! `explain`, for items and packages.

use crate::dependencies::project;
use crate::support::*;

#[test]
fn an_item_has_its_signature_paragraph_members_feature_and_source() {
    let project = project("");
    project.report(&[]);
    let explain = |name| project.run(&["explain", name]).out;
    let method = explain("Client::seeded");
    for part in [
        "fn seeded() -> Client",
        "Makes a client with a seed from the system.",
        "src/lib.rs:6",
    ] {
        assert_has(&method, part);
    }
    let client = explain("dep::Client");
    assert_has(&client, "- `fn upload(&self)` (needs files)");
    assert_has(&client, "Display (needs printing)");
    assert_lacks(&client, "secret");
    assert_has(
        explain("dep::Client::upload"),
        "It comes with feature `files` of dep, which is off.",
    );
    assert_has(
        project.refusal(&["explain", "dep::Client::from_entropy"]),
        "near ones: dep::Client::seeded",
    );
}

#[test]
fn a_package_has_its_version_features_and_users() {
    let project = project("");
    project.replace("Cargo.toml", " } #", ", features = [\"full\"] } #");
    project.report(&[]);
    let dep = project.run(&["explain", "dep"]).out;
    for part in [
        "dep 0.1.0",
        "Features on: files, full",
        "Features off: printing",
        "Used by: demo",
    ] {
        assert_has(&dep, part);
    }
    assert_has(
        project.run(&["explain", "hidden"]).out,
        "demo → dep → hidden",
    );
}

#[test]
fn std_needs_no_project_and_fits_the_budget() {
    let project = Project::empty();
    assert_has(
        project.run(&["explain", "Vec<T>::retain"]).out,
        "F: FnMut(&T) -> bool",
    );
    let vec = project.run(&["explain", "Vec", "--max-bytes", "1000"]).out;
    assert!(vec.len() <= 1_001 && vec.contains(" more"), "{vec}");
}

#[test]
fn a_lint_wins_over_a_package_of_its_name() {
    let project = Project::lib(CLEAN).with(
        "Cargo.toml",
        manifest("dead_code", "[dependencies]\na.path = \"a\"\n"),
    );
    let project = project
        .with("a/Cargo.toml", manifest("a", ""))
        .with("a/src/lib.rs", "");
    project.report(&[]);
    assert_has(project.run(&["explain", "dead_code"]).out, "unused");
}

#[test]
fn the_workspaces_own_items_are_found_after_those_of_std() {
    let project = Project::lib(
        "pub struct Vec;\npub struct Shelf;\nimpl Shelf { pub fn count(&self) -> u8 { 0 } }\n",
    );
    project.report(&[]);
    for name in ["Shelf::count", "crate::Shelf::count", "demo::Shelf::count"] {
        assert_has(project.run(&["explain", name]).out, "fn count(&self) -> u8");
    }
    assert_has(project.run(&["explain", "Vec"]).out, "`std::vec::Vec`");
}

/// A project with the downloaded crate `dep`, after a check.
fn with_checked_dep(source: &str) -> Project {
    let project = Project::lib(CLEAN).with_dep("", source);
    assert_eq!(project.report(&[])["status"], "ok");
    project
}

#[test]
fn raw_names_shared_paths_and_aliases_are_found() {
    let project = with_checked_dep(
        "pub mod r#async { pub fn r#match() {} pub fn r#plain() {} }
        pub mod serve { pub fn serve(port: u16) {} pub struct Server; }
        pub use serve::serve;
        pub struct Cell<T>(T);
        pub type Flag = Cell<bool>;
        impl Flag { pub fn toggle(&self) {} }
        impl Cell<u8> { pub fn add(&self) {} }
        impl<T> Cell<T> { pub fn r#move(&self) {} }
        use Cell as Renamed;
        impl<T> Renamed<T> { pub fn clear(&self) {} }
        mod both { pub fn globbed() {} }
        mod detour { pub use crate::both::*; }
        use detour::*;
        pub use both::*;
        mod system { pub mod net { pub mod tcp { pub const _PORT: u16 = 1; } } }
        use system::*;
        pub use tcp::*;
        use net::*;
        #[doc(hidden)] pub fn __made() {}
        #[doc(inline)] pub use __made as made;
        macro_rules! two { ($shown:ty [$real:ty]) => { pub fn typed(_: $real) {} } }
        two!(impl Clone + '_ [u8]);
        pub type Text = &'static [char];",
    );
    for (name, part) in [
        ("dep::r#async::r#match", "fn r#match()"),
        ("dep::async::match", "fn r#match()"),
        ("r#match", "fn r#match()"),
        ("dep::r#async::plain", "fn r#plain()"),
        ("dep::serve", "fn serve(port: u16)"),
        ("dep::serve", "Items: serve, Server"),
        ("dep::Flag::toggle", "fn toggle(&self)"),
        ("dep::Flag::r#move", "fn r#move(&self)"),
        ("dep::Cell::toggle", "// in impl Flag"),
        ("dep::Cell::clear", "fn clear(&self)"),
        ("dep::globbed", "fn globbed()"),
        ("dep::_PORT", "const _PORT: u16"),
        ("dep::made", "fn __made()"),
        ("dep::typed", "fn typed(_: u8)"),
        ("dep::Text::first", "fn first(&self)"),
    ] {
        assert_has(project.run(&["explain", name]).out, part);
    }
    project.refusal(&["explain", "dep::Text::trim_ascii"]);
    assert_has(
        project.refusal(&["explain", "dep::Flag::add"]),
        "is not an error code",
    );
}

#[test]
fn a_name_is_denied_only_where_the_index_sees_everything() {
    let project = with_checked_dep(
        "#![allow(unexpected_cfgs)]
        pub mod whole { #[doc(hidden)] pub fn secret() {} }
        pub mod partial { #[cfg(by_flag)] pub fn extra() {} }
        pub mod facade { pub use crate::partial::*; }
        pub struct Client;",
    );
    let gap =
        "The index of dep may be incomplete: `cfg(by_flag)` at src/lib.rs:3 was taken to be off";
    for name in [
        "dep::partial::extra",
        "dep::facade::extra",
        "dep::Client::extra",
        "Extra",
    ] {
        let message = project.refusal(&["explain", name]);
        assert_has(&message, &format!("`{name}` was not found"));
        assert_has(&message, gap);
    }
    for (name, part) in [
        ("dep::whole::extra", "is not an error code"),
        ("dep::whole::secret", "hidden from the documentation"),
        ("Vec::extra", "is not an error code"),
    ] {
        assert_has(project.refusal(&["explain", name]), part);
    }
}

#[test]
fn a_dependency_has_what_the_macros_of_its_own_dependencies_declare() {
    let flags = "
        #[macro_export]
        macro_rules! flags {
            (struct $name:ident: $($flag:ident)*) => {
                pub struct $name(u8);
                const _: () = { $crate::constants!($name $($flag)*); };
            };
        }
        #[macro_export]
        macro_rules! constants {
            ($name:ident $($flag:ident)*) => {
                impl $name { $(
                    /// One flag.
                    pub const $flag: $name = $name(0);
                )* }
            };
        }";
    let mut project = Project::lib(CLEAN);
    let url = project.publish("flags", "", &[("src/lib.rs", flags)]);
    let project = project.with_dep(
        &format!("[dependencies]\nflags.git = \"{url}\"\n"),
        "use flags::flags;\nflags!(struct Mode: READ WRITE);\n",
    );
    assert_eq!(project.report(&[])["status"], "ok");
    let page = project.run(&["explain", "dep::Mode::WRITE"]).out;
    for part in ["const WRITE: Mode", "One flag.", "src/lib.rs:2"] {
        assert_has(&page, part);
    }
    assert_has(
        project.refusal(&["explain", "dep::Mode::RUN"]),
        "is not an error code",
    );
}

/// A library with private parts, a binary, a test and an example.
fn with_all_targets() -> Project {
    let library = "
mod store {
    /// Holds things.
    pub(crate) struct Shelf { depth: u8 }
    impl Shelf {
        /// Counts.
        ///
        /// Slowly.
        fn tally(&self) -> u8 {
            self.depth + 1
        }
    }
    impl From<u8> for Shelf { fn from(depth: u8) -> Shelf { Shelf { depth } } }
    impl From<()> for Shelf { fn from((): ()) -> Shelf { Shelf { depth: 0 } } }
    fn set_up() {}
    impl Shelf { fn set_up() {} }
}
pub use store::*;
macro_rules! constant { ($name:ident) => { const $name: u8 = 1; } }
constant!(MADE);
macro_rules! demo { () => {} }
#[cfg(any())]
fn nowhere() {}
#[cfg(test)]
mod tests { #[test] fn counts_well() {} }
";
    let project = Project::lib(library)
        .with("src/main.rs", "fn main() {}\nfn set_up() {}\nstruct Vec;")
        .with("tests/end-to-end.rs", "fn set_up() {}")
        .with("examples/tour.rs", "fn main() {}\nenum Stop { Harbour }");
    assert_eq!(project.report(&[])["status"], "ok");
    project
}

#[test]
fn private_items_are_found_in_every_target() {
    let project = with_all_targets();
    for (name, part) in [
        ("Shelf", "pub(crate) struct Shelf"),
        ("Shelf", "- `fn tally(&self) -> u8`"),
        ("store::Shelf::depth", "depth: u8"),
        ("tally", "`demo::store::Shelf::tally`"),
        ("Shelf::from", "// in impl From<u8> for Shelf"),
        ("Shelf::from", "// in impl From<()> for Shelf"),
        ("constant!", "macro_rules! constant"),
        ("demo!", "macro_rules! demo"),
        ("nowhere", "only compiled under `cfg(any())`"),
        ("counts_well", "only compiled under `cfg(test)`"),
        ("Harbour", "`tour::Stop::Harbour`"),
        (
            "set_up",
            "this name: demo::set_up, end_to_end::set_up, demo::store::Shelf::set_up",
        ),
        ("demo::set_up", "src/main.rs:2"),
        ("end_to_end::set_up", "tests/end-to-end.rs:1"),
        ("Vec", "this name: demo::Vec"),
    ] {
        assert_has(project.run(&["explain", name]).out, part);
    }
    assert_has(
        project.refusal(&["explain", "Shelf::tallly"]),
        "near ones: demo::store::Shelf::tally",
    );
    project.replace("src/main.rs", "struct Vec;", "mod late;");
    project.refusal(&["explain", "written_later"]);
    project.write("src/late.rs", "fn written_later() {}");
    assert_has(project.run(&["explain", "written_later"]).out, "late.rs:1");
}

#[test]
fn full_gives_the_source_of_an_own_item() {
    let project = with_all_targets();
    let source = "```rust
// in impl Shelf
        /// Counts.
        ///
        /// Slowly.
        fn tally(&self) -> u8 {
            self.depth + 1
        }
```";
    let full = |name| project.run(&["explain", name, "--full"]).out;
    assert_has(full("Shelf::tally"), source);
    assert_has(full("MADE"), "```rust\nconstant!(MADE);\n```");
    assert_lacks(project.run(&["explain", "Shelf::tally"]).out, "depth + 1");
}

#[test]
fn full_gives_the_whole_documentation_of_any_other_within_the_budget() {
    let project = with_checked_dep(
        "//! The crate.
        /// Opens.
        ///
        /// # Examples
        /// ```
        /// dep::open();
        /// ```
        pub fn open() { let _body = 1; }",
    );
    let full = |name| project.run(&["explain", name, "--full"]).out;
    let open = full("dep::open");
    assert_has(&open, "Opens.\n\n# Examples\n```\ndep::open();\n```");
    assert_lacks(&open, "_body");
    assert_has(full("dep"), "The crate.");
    assert_has(full("u32::checked_add"), "(u32::MAX - 2).checked_add(1)");
    let vec = project.run(&["explain", "Vec", "--full", "--max-bytes", "2000"]);
    assert!(vec.out.len() <= 2_001, "{}", vec.out);
    assert_has(&vec.out, " more lines\n");
    assert_has(&vec.out, "Members:");
}
