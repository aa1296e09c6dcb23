//! A dependency that differs from HEAD is a cause, and a record says what became of its item.

use crate::support::report::records;
use crate::support::*;

const FEATURES: &str = "[features]\ndefault = [\"files\"]\nfiles = []\n";

/// A committed library whose dependency `dep` has since gone from 1.0.0 to 2.0.0.
fn upgraded(code: &str, old: &str, new: &str, changelog: &str) -> Project {
    let mut project = Project::lib(code);
    let url = project.publish("dep", "", &[("src/lib.rs", "")]);
    for (version, source) in [("1.0.0", old), ("2.0.0", new)] {
        let text = manifest("dep", FEATURES).replace("0.1.0", version);
        project.write("../dep/Cargo.toml", text);
        project.write("../dep/src/lib.rs", source);
        project.write("../dep/CHANGELOG.md", changelog);
        project.sh(&format!(
            "cd ../dep && git add -A && {COMMIT} && git tag v{version}"
        ));
    }
    let entry = format!("[dependencies]\ndep = {{ git = \"{url}\", tag = \"v1.0.0\" }}\n");
    let project = with_committed_lock(project.with("Cargo.toml", manifest("demo", &entry)));
    project.replace("Cargo.toml", "v1.0.0", "v2.0.0");
    project.exec("cargo fetch");
    project
}

fn with_committed_lock(project: Project) -> Project {
    project.exec("cargo fetch");
    project.write(".gitignore", "target\n");
    project.sh(&format!("git init -q . && git add -A && {COMMIT}"));
    project
}

fn apply_every_fix(project: &Project) -> serde_json::Value {
    let report = project.report(&[]);
    let mut args = Vec::new();
    for record in records(&report).iter().filter(|it| it["level"] == "error") {
        let fix = &record["fixes"][0];
        assert!(fix["auto"].is_null(), "{fix}");
        args.extend(["--apply", fix["id"].as_str().expect("a fix")]);
    }
    project.report(&args)
}

#[test]
fn a_sure_successor_is_one_record_with_a_fix_for_all_its_places() {
    let code = "\
use dep::{Kept, Outcome, combine::rest};
use dep::{Shout, Dice, distributions::Letters};

pub fn f(kept: Kept, dice: impl Dice) -> Outcome<dep::Located> {
    let _ = (kept.size, dep::Color::RGB, dice.gen_range(6), dep::wait(1), \"a\".shout());
    rest();
    let _ = Letters;
    Ok(dep::Located::new())
}
";
    let old = "
pub type Outcome<T> = Result<T, String>;
pub struct Located;
impl Located { pub fn new() -> Self { Self } }
pub struct Kept {
    /// How many bytes it has.
    pub size: usize,
}
pub enum Color { RGB, Gray }
pub mod distributions {
    /// All letters.
    pub struct Letters;
}
pub mod combine {
    /// Takes what is left.
    pub fn rest() {}
}
#[deprecated(note = \"use `sleep`\")]
pub fn wait(_: u8) {}
pub trait Shout { fn shout(&self) {} }
impl Shout for str {}
pub trait Dice { fn gen_range(&self, _: u8) {} }
";
    let new = "
pub type Verdict<T> = Result<T, String>;
#[doc(alias = \"Located\")]
pub struct Locating;
impl Locating { pub fn new() -> Self { Self } }
pub struct Kept {
    /// How many bytes it has.
    pub length: usize,
}
pub enum Color { Rgb, Gray }
pub mod distr {
    /// All letters.
    pub struct Letters;
}
pub mod combine {}
pub mod token {
    /// Takes what is left.
    pub fn rest() {}
}
pub fn sleep(_: u8) {}
pub trait ToShout { fn shout(&self) {} }
impl ToShout for str {}
pub trait Dice {}
pub trait DiceExt { fn random_range(&self, _: u8) {} fn random_bool(&self) {} }
impl<T: Dice> DiceExt for T {}
";
    let changelog = "## 2.0.0\n- Rename `Dice::gen_range` to `random_range`, `gen_bool` to `random_bool`\n\
        ## 1.0.0\n- Rename `Located` to `Kept`\n";
    let project = upgraded(code, old, new, changelog);
    let text = project.text(&[]);
    assert_eq!(text.matches("since HEAD").count(), 1, "{text}");
    for part in [
        "dep 1.0.0 (",
        "`dep::Outcome` is now `dep::Verdict`",
        "`dep::combine::rest` is now `dep::token::rest`",
        "`dep::Shout` is now `dep::ToShout`",
        "`dep::Located` is now `dep::Locating`",
    ] {
        assert_has(&text, part);
    }
    assert_lacks(&text, "Rename `Located`");
    // The unresolved imports hide some of the errors.
    let mut report = apply_every_fix(&project);
    if report["status"] != "ok" {
        report = apply_every_fix(&project);
    }
    assert_eq!(report["status"], "ok", "{report}");
    let repaired = project.read("src/lib.rs");
    for part in [
        "-> Verdict<dep::Locating>",
        "use dep::DiceExt;",
        "(kept.length, dep::Color::Rgb, dice.random_range(6), dep::sleep(1), \"a\".shout())",
    ] {
        assert_has(&repaired, part);
    }
}

#[test]
fn an_import_keeps_its_old_name_where_renaming_it_could_change_other_code() {
    let code = "\
pub use dep::Exported;
use dep::LIMIT;

const MAX: u8 = 1;

pub fn f(n: u8) -> bool {
    matches!(n, LIMIT) || n == MAX
}
";
    let old = "pub struct Exported;\npub const LIMIT: u8 = 9;\n";
    let new = "#[doc(alias = \"Exported\")]\npub struct Shared;\n\
        #[doc(alias = \"LIMIT\")]\npub const MAX: u8 = 9;\n";
    let project = upgraded(code, old, new, "");
    assert_eq!(apply_every_fix(&project)["status"], "ok");
    let expected = code
        .replace("dep::Exported", "dep::Shared as Exported")
        .replace("dep::LIMIT", "dep::MAX as LIMIT");
    assert_eq!(project.read("src/lib.rs"), expected);
}

#[test]
fn without_a_sure_successor_there_are_facts_and_no_fix() {
    let code = "\
pub fn f(list: dep::List) -> usize {
    dep::encode(b\"a\", dep::STANDARD);
    let _: dep::ErrorKind;
    list.nested.len()
}
";
    let old = "
pub struct Config;
pub const STANDARD: Config = Config;
pub fn encode(_: &[u8], _: Config) {}
pub enum ErrorKind { Eof }
pub struct List { pub nested: Vec<u8> }
";
    let new = "
pub mod alphabet { pub const STANDARD: &str = \"\"; }
pub trait Engine { fn encode(&self, _: &[u8]) {} }
pub struct List { pub tokens: String }
impl List { pub fn parse_args(&self) {} pub fn empty() {} }
";
    let project = upgraded(code, old, new, "");
    let report = project.report(&[]);
    assert_eq!(records(&report).len(), 3, "{report}");
    assert_lacks(&report, "\"fixes\"");
    let text = project.text(&[]);
    for part in [
        "`dep::encode` was `fn encode(_: &[u8], _: Config)` in 1.0.0",
        "`dep::Engine::encode` is new, and has that name",
        "`dep::ErrorKind` existed in 1.0.0",
        "new in `List`: `tokens: String`, `fn parse_args(&self)`\n",
    ] {
        assert_has(&text, part);
    }
    assert_lacks(&text, "std::io");
}

#[test]
fn a_changed_signature_is_shown_in_both_versions_and_its_errors_are_one_record() {
    let code = "\
use dep::{many, map};

pub fn a(i: &str) -> Option<u8> { map(1_u8)(i) }
pub fn b(i: &str) -> Option<char> { map('b')(i) }
pub fn c(i: &str) -> Option<bool> { many(true)(i) }
pub fn unrelated() -> u8 { dep::count(\"\"); \"text\" }
";
    let old = "
pub fn map<O: Copy>(o: O) -> impl Fn(&str) -> Option<O> { move |_| Some(o) }
pub fn many<O: Copy>(o: O) -> impl Fn(&str) -> Option<O> { move |_| Some(o) }
pub fn count(_: &str) -> u8 { 0 }
";
    let new = "
pub trait Parser<O> {
    fn parse(&self, _: &str) -> Option<O> { None }
    fn name(&self) -> String { String::new() }
}
impl<O> Parser<O> for () {}
pub fn map<O: Copy>(_: O) -> impl Parser<O> {}
pub fn many<O: Copy>(_: O) -> impl Parser<O> {}
pub fn count(_: &str) -> usize { 0 }
";
    let project = upgraded(code, old, new, "");
    let report = project.report(&[]);
    let [calls, unrelated] = records(&report) else {
        panic!("{report}");
    };
    assert_eq!(calls["count"], 3);
    assert_has(
        calls,
        "was `fn map<O: Copy>(o: O) -> impl Fn(&str) -> Option<O>` in 1.0.0",
    );
    assert_has(
        calls,
        "`dep::Parser::parse` returns the `Option` that the call did",
    );
    assert_lacks(unrelated, "1.0.0");
}

#[test]
fn a_lost_impl_a_new_variant_and_a_changed_macro_are_causes() {
    let code = "\
dep::flags! { Mask }
#[derive(Debug, Clone)]
pub struct Event(Mask);
pub fn f(shape: dep::Shape) -> String {
    match shape { dep::Shape::Dot => {} }
    format!(\"{}\", dep::Id)
}
";
    let old = "
#[macro_export]
macro_rules! flags { ($name:ident) => { #[derive(Debug, Clone)] pub struct $name; }; }
pub enum Shape { Dot }
pub struct Id;
impl std::fmt::Display for Id {
    fn fmt(&self, _: &mut std::fmt::Formatter) -> std::fmt::Result { Ok(()) }
}
";
    let new = "
#[macro_export]
macro_rules! flags { ($name:ident) => { pub struct $name; }; }
pub enum Shape { Dot, Line(u8) }
pub struct Id;
";
    let project = upgraded(code, old, new, "");
    let text = project.text(&[]);
    assert_has(&text, "`flags!` had other rules in 1.0.0");
    assert_has(&text, "`impl std::fmt::Display for Id` existed in 1.0.0");
    assert_eq!(records(&project.report(&[])).len(), 2, "{text}");
    project.replace("src/lib.rs", "format!(\"{}\", dep::Id)", "String::new()");
    assert_has(project.text(&[]), "Line(u8) ← `Shape::Line` is new");
}

#[test]
fn a_feature_that_was_turned_off_is_a_cause_and_has_its_fix() {
    let dep = "#[cfg(feature = \"files\")]\npub fn open() {}\n";
    let project = Project::lib("pub fn f() {\n    dep::open();\n}\n").with_dep(FEATURES, dep);
    let project = with_committed_lock(project);
    project.replace("Cargo.toml", " }", ", default-features = false }");
    assert_has(
        project.text(&[]),
        "dep is without its default features since HEAD",
    );
    assert_eq!(project.apply_first_fix()["status"], "ok");
}

#[test]
fn a_registrys_package_is_compared_whether_or_not_the_lock_file_is_committed_or_current() {
    let project = || {
        let code = "use heck::SnakeCase;\n\npub fn f() -> String {\n    \"A\".to_snake_case()\n}\n";
        Project::lib(code).with(
            "Cargo.toml",
            manifest("demo", "[dependencies]\nheck = \"0.3\"\n"),
        )
    };
    for (project, heading) in [
        (
            with_committed_lock(project()),
            "heck 0.3.3 → 0.4.1 since HEAD",
        ),
        (project().committed(), "heck 0.3 → 0.4.1 since HEAD"),
    ] {
        project.replace("Cargo.toml", "0.3", "0.4");
        let text = project.text(&[]);
        assert_has(&text, heading);
        assert_has(&text, "`heck::SnakeCase` is now `heck::ToSnakeCase`");
        assert_lacks(&text, "E0599 src/lib.rs:4:9 in");
    }
}

#[test]
fn without_the_old_source_the_versions_are_still_named() {
    let project = upgraded("pub use dep::Old;\n", "pub struct Old;\n", "", "");
    project.sh("rm -rf ../dep ../home/git/db");
    project.sh("for dir in ../home/git/checkouts/*/*; do if grep -q 1.0.0 $dir/Cargo.toml; then rm -rf $dir; fi; done");
    project.sh("cp -r ../home/git/checkouts/*/* ../local");
    project.write(
        "Cargo.toml",
        manifest("demo", "[dependencies]\ndep.path = \"../local\"\n"),
    );
    let text = project.text(&["--no-locked"]);
    assert_has(&text, ") → 2.0.0 since HEAD");
    assert_lacks(&text, "existed");
}

#[test]
fn what_an_import_cannot_repair_has_no_fix_and_hidden_uses_are_shown() {
    let code = "\
use dep::{Error, Source, le};

pub struct Zeros;
impl Source for Zeros {
    fn fill(&self) {}
}
pub fn f() -> Option<Error> {
    le::read_u32();
    None
}
";
    let old = "pub struct Error;\npub trait Source { fn fill(&self); }\npub mod le { pub fn read_u32() {} }\n";
    let new = "pub trait Source {}\npub trait Fill { fn fill(&self); }\npub mod utils { pub fn words() {} }\n";
    let text = upgraded(code, old, new, "- Replaced `le` with `utils`\n").text(&[]);
    assert_has(&text, "`Source::fill` is now `dep::Fill::fill`");
    assert_has(&text, "`dep::utils` is named in its place");
    assert_has(&text, "Option<«Error»> { ← uses `Error`");
    assert_lacks(&text, "\nfix ");
}

#[test]
fn an_import_of_several_removed_items_does_not_join_their_other_uses() {
    let code = "use dep::{Pool, Set};\npub fn f(_: dep::Pool) {}\npub fn g(_: dep::Set) {}\n";
    let project = upgraded(code, "pub struct Pool;\npub struct Set;\n", "", "");
    assert_eq!(records(&project.report(&["--only", "error"])).len(), 3);
}
