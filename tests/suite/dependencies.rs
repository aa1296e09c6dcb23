//! What a dependency really offers, for an error that guessed wrong, and the fixes of a manifest.

use crate::support::report::records;
use crate::support::*;

const FEATURES: &str = "[features]\nfiles = []\nprinting = []\nfull = [\"files\"]\n";
const DEP: &str = r#"
macro_rules! with_files { ($($item:item)*) => { $(#[cfg(feature = "files")] $item)* }; }
pub struct Client;
impl Client {
    /// Makes a client with a seed from the system.
    pub fn seeded() -> Client { Client }
    /// Whether this is a prerelease.
    pub fn is_early(&self) -> bool { true }
    #[doc(alias = "hangup")]
    pub fn close(&self) {}
    fn secret_token(&self) {}
    #[doc(hidden)]
    pub fn secret_tokens(&self) { self.secret_token() }
    with_files! { pub fn upload(&self) {} }
}
#[cfg(feature = "printing")]
impl std::fmt::Display for Client {
    fn fmt(&self, _: &mut std::fmt::Formatter) -> std::fmt::Result { Ok(()) }
}
pub trait Shout { fn shout(&self) {} }
impl<T: AsRef<str>> Shout for T {}
pub use inner as reexported;
"#;

/// `dep` pulls in `inner`, which it re-exports, and `hidden`, which it does not.
pub fn project(body: &str) -> Project {
    let mut project = Project::lib(&format!(
        "pub fn f(client: dep::Client) {{\n    let _ = &client;\n    {body}\n}}\n"
    ));
    let inner = project.publish("inner", "", &[("src/lib.rs", "pub struct Code;\n")]);
    let hidden = project.publish("hidden", "", &[("src/lib.rs", "pub struct Key;\n")]);
    let rest =
        format!("{FEATURES}[dependencies]\ninner.git = \"{inner}\"\nhidden.git = \"{hidden}\"\n");
    let changelog = "## 0.1.0\n- Renamed `Client::from_entropy` to `Client::seeded`.\n- Renamed `older` to `gone_too`.\n";
    let dep = project.publish(
        "dep",
        &rest,
        &[("src/lib.rs", DEP), ("CHANGELOG.md", changelog)],
    );
    project.with(
        "Cargo.toml",
        manifest(
            "demo",
            &format!("[dependencies]\ndep = {{ git = \"{dep}\" }} # ours\n"),
        ),
    )
}

fn with_body(project: &Project, body: &str) -> String {
    project.write(
        "src/lib.rs",
        format!("pub fn f(client: dep::Client) {{\n    let _ = &client;\n    {body}\n}}\n"),
    );
    project.text(&[])
}

#[test]
fn a_missing_member_gets_the_proven_one_or_the_facts_and_the_real_ones() {
    let project = project("");
    for (body, answer) in [
        (
            "dep::Client::from_entropy();",
            "fn seeded() -> Client ← use `seeded`",
        ),
        (
            "dep::Client::from_entropy(1);",
            "← the changelog names `seeded` with `from_entropy`",
        ),
        ("client.hangup();", "← use `close`"),
        ("client.early();", "is_early"),
        ("\"a\".shout();", "dep::Shout"),
        (
            "client.is_prerelease();",
            "help: its methods include is_early, close\n",
        ),
        ("Some(1).map_err(drop);", "ok_or_else"),
    ] {
        assert_has(with_body(&project, body), answer);
    }
}

#[test]
fn nothing_private_hidden_or_gone_is_put_forward() {
    let project = project("");
    assert_lacks(with_body(&project, "client.token_secret();"), "secret_t");
    assert_lacks(with_body(&project, "dep::older();"), "use `");
}

#[test]
fn a_namesake_must_fit_the_use_and_be_the_only_one() {
    let dep = "
        pub mod engine {
            pub trait Config {}
            pub const STANDARD: u8 = 0;
            pub fn start(_: u8) {}
        }
        pub mod alphabet {
            pub const STANDARD: char = 'a';
        }
        pub mod settings {
            pub struct Config;
            impl Config {
                pub fn new() -> Config { Config }
            }
        }
    ";
    let project = Project::lib("").with_dep("", dep);
    let report = |source: &str| {
        project.write("src/lib.rs", source);
        project.text(&[])
    };
    let moved = report("use dep::old::Config;\npub fn f() { Config::new(); }\n");
    assert_has(&moved, "← use `dep::settings::Config`");
    assert_lacks(&moved, "engine::Config");

    let twice = report("pub use dep::old::STANDARD;\n");
    assert_has(&twice, "`dep::engine::STANDARD` has the same name");
    assert_has(&twice, "`dep::alphabet::STANDARD` has the same name");
    assert_lacks(&twice, "← use");

    let other_arity = report("use dep::old::start;\npub fn f() { start(); }\n");
    assert_has(other_arity, "`dep::engine::start` has the same name");
}

#[test]
fn the_compilers_idle_guesses_give_way_to_the_real_names() {
    let project = project("");
    for (body, guess) in [
        ("let _: dep::ErrorKind;", "std::io"),
        ("let _: dep::ErrorKind;", "if you import"),
        ("use dep::ErrorKind;", "std::io"),
        ("use dep::{Client, ErrorKind};", "std::io"),
        ("enum Own { Failure(dep::Failure) }", "variant's enum"),
        ("client.is_nearby();", "similar name"),
    ] {
        let report = with_body(&project, body);
        assert_has(&report, " include ");
        assert_lacks(&report, guess);
    }
    let several = with_body(&project, "use dep::{Server, ClientPool};");
    assert_eq!(several.matches(" include ").count(), 1, "{several}");
    assert_has(with_body(&project, "client.is_earli();"), "similar name");
}

#[test]
fn an_item_of_the_wrong_kind_gets_no_namesake_from_another_crate() {
    let project = Project::lib("").with_dep("", "pub mod channel {}\npub struct Read;\n");
    for source in [
        "pub fn f() { dep::channel(); }",
        "pub fn f(_: impl dep::Read) {}",
    ] {
        project.write("src/lib.rs", source);
        assert_has(project.text(&["--full"]), "use std::");
        assert_lacks(project.text(&[]), "import");
    }
}

#[test]
fn a_list_is_called_whole_only_if_the_index_has_no_gap() {
    let source = "pub fn f() { let _ = dep::Color::Purple; }\n";
    let whole = "pub enum Color { Red, Tan }\n";
    let project = Project::lib(source).with_dep("", whole);
    assert_has(project.text(&[]), "its variants are Red, Tan");

    let with_gap = format!("{whole}#[cfg(set_by_flag)]\npub fn hidden() {{}}\n");
    let project = Project::lib(source).with_dep("", &with_gap);
    assert_has(project.text(&[]), "its variants include Red, Tan");
}

#[test]
fn a_missing_attribute_gets_no_macro_of_another_kind() {
    let dep = "
        pub trait Parser {}
        #[macro_export]
        macro_rules! arg { () => {} }
    ";
    let source = "
        use dep::Parser;
        #[derive(Parser)]
        pub struct Cli {
            #[arg(long)]
            pub a: u8,
        }
    ";
    let report = Project::lib(source).with_dep("", dep).text(&[]);
    assert_has(&report, "cannot find attribute `arg`");
    assert_lacks(&report, "dep::arg");
}

#[test]
fn a_feature_that_a_macro_asks_for_or_reads_a_path_into_has_a_fix() {
    let macros = r#"
        use proc_macro::{TokenStream, TokenTree};
        /// Calls the function that a string names, with the string's span.
        #[proc_macro]
        pub fn call(input: TokenStream) -> TokenStream {
            let literal = input.into_iter().next().unwrap();
            let code: TokenStream = format!("{}()", literal.to_string().trim_matches('"')).parse().unwrap();
            let respan = |mut token: TokenTree| { token.set_span(literal.span()); token };
            code.into_iter().map(respan).collect()
        }
    "#;
    let dep = r#"
        pub use macros::call;
        #[cfg(feature = "threads")]
        pub mod pool { pub fn start() {} }
        #[cfg(feature = "threads")]
        #[macro_export]
        macro_rules! run { () => {} }
        #[cfg(not(feature = "threads"))]
        #[macro_export]
        macro_rules! run { () => { compile_error!("the `threads` feature is disabled") } }
    "#;
    let mut project = Project::lib("");
    let url = project.publish(
        "macros",
        "[lib]\nproc-macro = true\n",
        &[("src/lib.rs", macros)],
    );
    let rest = format!("[features]\nthreads = []\n[dependencies]\nmacros.git = \"{url}\"\n");
    let project = project.with_dep(&rest, dep);
    let before = project.read("Cargo.toml");
    for body in ["dep::run!();", "dep::call!(\"dep::pool::start\");"] {
        project.write("Cargo.toml", &before);
        project.write("src/lib.rs", format!("pub fn f() {{ {body} }}\n"));
        assert_has(project.text(&[]), "turn on feature `threads` of dep");
        assert_eq!(project.apply_first_fix()["status"], "ok", "{body}");
    }
}

#[test]
fn a_missing_crate_goes_into_the_table_of_the_code_that_needs_it() {
    const USE: &str = "pub fn _key() { let _ = hidden::Key; }\n";
    let inline = format!("#[cfg(test)]\nmod tests {{\n{USE}}}\n");
    let both = format!("{inline}{USE}");
    let script = format!("fn main() {{}}\n{USE}");
    let project = project("").with("src/checks.rs", USE);
    for (file, source, table) in [
        ("src/lib.rs", &*inline, "[dev-dependencies]"),
        (
            "src/lib.rs",
            "#[cfg(test)]\nmod checks;\n",
            "[dev-dependencies]",
        ),
        ("src/lib.rs", &both, "[dependencies]"),
        ("src/lib.rs", "extern crate hidden;\n", "[dependencies]"),
        ("build.rs", &script, "[build-dependencies]"),
    ] {
        project.write(file, source);
        let report = project.text(&[]);
        assert_has(&report, &format!("put `hidden` in {table}"));
        assert_eq!(report.matches("put `hidden`").count(), 1, "{report}");
    }
}

#[test]
fn a_crate_of_the_workspace_is_added_unless_that_makes_a_cycle() {
    let project = Project::pair("pub fn f() { b::g() }\n", "pub fn g() {}\n");
    let report = project.text(&[]);
    assert_has(&report, "would make a cycle");
    assert_lacks(&report, "put `b`");

    project.write("b/Cargo.toml", manifest("b", ""));
    project.exec("cargo generate-lockfile");
    assert_eq!(project.apply_first_fix()["status"], "ok");
    assert_has(project.read("a/Cargo.toml"), "b = { path = \"../b\" }");

    project.write("../extra/Cargo.toml", manifest("extra", ""));
    project.write("../extra/src/lib.rs", "pub fn h() {}\n");
    let shared = "[workspace.dependencies]\nextra.path = \"../extra\"\n";
    project.write("Cargo.toml", project.read("Cargo.toml") + shared);
    project.write("b/src/lib.rs", "pub fn g() { extra::h() }\n");
    assert_eq!(project.apply_first_fix()["status"], "ok");
    assert_has(project.read("b/Cargo.toml"), "extra = { workspace = true }");
}

#[test]
fn an_unknown_crate_keeps_the_compilers_help_and_a_module_does_not() {
    let project = Project::lib("pub fn f() -> anyhow::Result<()> { Ok(()) }\n");
    let report = project.text(&[]);
    assert_has(&report, "cargo add anyhow");
    assert_lacks(&report, "\nfix ");

    project.write(
        "src/lib.rs",
        "mod a { pub mod hir {} }\npub fn f() { hir::lower(); mpsc::open(); }\n",
    );
    assert_lacks(project.text(&[]), "cargo add");
}

#[test]
fn an_import_names_a_renamed_dependency_as_the_manifest_does() {
    let shapes = "
        pub struct Square;
        pub trait Area { fn area(&self) {} }
        impl Area for Square {}
    ";
    let project = Project::pair(shapes, "pub fn f() { shapes::Square.area() }\n");
    project.replace("b/Cargo.toml", "a = {", "shapes = { package = \"a\",");
    assert_eq!(project.apply_first_fix()["status"], "ok");
    assert_has(project.read("b/src/lib.rs"), "use shapes::Area;");
}

#[test]
fn two_copies_of_a_crate_are_named_with_who_brings_each() {
    let mut project = Project::lib("pub fn f() -> dep::Gen { inner::make() }\n");
    let mut publish = |dir: &str, version: &str| {
        let manifest = manifest("dep", "").replace("0.1.0", version);
        let files = [
            ("Cargo.toml", &*manifest),
            ("src/lib.rs", "pub struct Gen;\n"),
        ];
        format!(
            "[dependencies]\ndep.git = \"{}\"\n",
            project.publish(dir, "", &files)
        )
    };
    let old = publish("old", "0.8.0");
    let new = publish("new", "0.10.0");
    let project = project
        .with(
            "Cargo.toml",
            manifest("demo", &format!("{old}inner.path = \"inner\"\n")),
        )
        .with("inner/Cargo.toml", manifest("inner", &new))
        .with(
            "inner/src/lib.rs",
            "pub fn make() -> dep::Gen { dep::Gen }\n",
        );
    let report = project.text(&[]);
    assert_has(
        &report,
        "dep 0.8.0, which has the expected type, is a direct dependency",
    );
    assert_has(
        &report,
        "dep 0.10.0, which has the found type, comes with inner",
    );
    assert_lacks(&report, "cargo tree");
}

#[test]
fn a_path_dependency_in_a_directory_named_registry_is_no_download() {
    let project = Project::lib("")
        .with(
            "Cargo.toml",
            manifest("demo", "[dependencies]\ndep.path = \"../registry\"\n"),
        )
        .with("../registry/Cargo.toml", manifest("dep", ""))
        .with("../registry/src/lib.rs", BROKEN);
    assert_eq!(records(&project.report(&[]))[0]["in"], "f");
}

#[test]
fn a_feature_is_named_and_its_fix_keeps_the_manifests_form() {
    for (body, feature) in [
        ("client.upload();", "files"),
        ("println!(\"{client}\");", "printing"),
    ] {
        let project = project(body);
        let before = project.read("Cargo.toml");
        assert_has(
            project.text(&[]),
            &format!("needs feature `{feature}` of dep"),
        );
        assert_eq!(project.report(&["--fix"])["fixed"]["applied"], 0);
        assert_eq!(project.apply_first_fix()["status"], "ok");
        assert_eq!(
            project.read("Cargo.toml"),
            before.replace(" } #", &format!(", features = [\"{feature}\"] }} #"))
        );
    }
}

#[test]
fn a_transitive_crate_is_added_with_the_lock_file() {
    let project = project("let _ = hidden::Key; let _: hidden::Key;");
    assert_has(
        project.text(&[]),
        "`hidden` is no direct dependency, but comes with dep",
    );
    let before = project.read("Cargo.lock");
    let report = project.apply_first_fix();
    assert_eq!(
        report["fixed"]["files"],
        serde_json::json!(["Cargo.lock", "Cargo.toml"]),
        "{report}"
    );
    assert_ne!(project.read("Cargo.lock"), before);
    project.exec("cargo check --locked");
}

#[test]
fn a_fix_that_may_not_update_the_lock_file_is_undone() {
    let project = project("let _ = hidden::Key;");
    let report = project.report(&[]);
    let before = [project.read("Cargo.toml"), project.read("Cargo.lock")];
    let fixed = project.report(&[
        "--locked",
        "--apply",
        records(&report)[0]["fixes"][0]["id"].as_str().unwrap(),
    ]);
    assert_has(
        &fixed["fixed"]["skipped"][0]["reason"],
        "Cargo.lock cannot be updated",
    );
    assert_eq!(
        [project.read("Cargo.toml"), project.read("Cargo.lock")],
        before
    );
}

#[test]
fn a_dev_dependency_is_called_one_and_moved() {
    let project = project("");
    project.replace("Cargo.toml", "[dependencies]", "[dev-dependencies]");
    assert_has(project.text(&[]), "`dep` is only in [dev-dependencies]");
    assert_eq!(project.apply_first_fix()["status"], "ok");
    assert_eq!(project.read("Cargo.toml").matches("dep = ").count(), 1);
}

#[test]
fn look_ups_run_only_when_needed_and_a_broken_cache_is_rebuilt() {
    let project = project("let _: u8 = \"text\";");
    project.text(&[]);
    assert!(!project.path("target/cargo-diag/api").exists());
    let first = with_body(&project, "client.is_prerelease();");
    project.sh("for file in target/cargo-diag/api/*; do echo junk > $file; done");
    assert_eq!(project.text(&[]), first);
}

#[test]
fn a_moved_dependency_takes_its_comments_along_and_leaves_the_others() {
    let project = Project::lib("pub fn f() { dep::f() }\n");
    for name in ["dep", "early", "late"] {
        project.write(&format!("{name}/Cargo.toml"), manifest(name, ""));
        project.write(&format!("{name}/src/lib.rs"), "pub fn f() {}\n");
    }
    let dep = "# Pinned,\n# for a reason.\ndep = { path = \"dep\" } # see the advisory\n";
    let (early, late) = (
        "# Of early.\nearly.path = \"early\"\n",
        "# Of late.\nlate.path = \"late\"\n",
    );
    let sections = |normal: &str, dev: &str| {
        manifest(
            "demo",
            &format!(
                "# Shipped.\n[dependencies]\n{normal}{early}\n# For tests.\n[dev-dependencies]\n{dev}{late}"
            ),
        )
    };
    project.write("Cargo.toml", sections("", dep));
    assert_eq!(project.apply_first_fix()["status"], "ok");
    assert_eq!(project.read("Cargo.toml"), sections(dep, ""));
}

#[test]
fn a_dependency_has_the_cfgs_and_the_files_of_its_build_script() {
    let script = r#"fn main() {
        println!("cargo::rustc-check-cfg=cfg(has_net)");
        println!("cargo::rustc-cfg=has_net");
        let file = format!("{}/made.rs", std::env::var("OUT_DIR").unwrap());
        std::fs::write(file, "pub fn generated() {}").unwrap();
    }"#;
    let library = r#"
        #[cfg(has_net)]
        pub fn open_socket() {}
        #[cfg(not(has_net))]
        pub fn open_socket_stub() {}
        include!(concat!(env!("OUT_DIR"), "/made.rs"));
    "#;
    let mut project = Project::lib("pub fn f() { dep::socket_open() }\n");
    let url = project.publish("dep", "", &[("build.rs", script), ("src/lib.rs", library)]);
    let dependencies = format!("[dependencies]\ndep.git = \"{url}\"\n");
    let project = project.with("Cargo.toml", manifest("demo", &dependencies));
    let report = project.text(&[]);
    assert_has(&report, "fn open_socket()");
    assert_lacks(&report, "stub");
    assert_has(
        project.run(&["explain", "dep::generated"]).out,
        "fn generated()",
    );
}

#[test]
fn a_proven_replacement_is_a_fix_and_a_move_to_another_crate_is_quoted() {
    let code = "\
use dep::distributions::Letters;

pub fn f(client: dep::Client) -> Letters {
    client.hangup();
    dep::Client::from_entropy().hangup();
    Letters
}
";
    let dep = "
pub mod distr { pub struct Letters; }
pub struct Client;
impl Client {
    pub fn seeded() -> Client { Client }
    #[doc(alias = \"hangup\")]
    pub fn close(&self) {}
}
";
    let changelog = "- Renamed `Client::from_entropy` to `seeded`.\n- Move `Host` to `dep-extra`\n";
    let mut project = Project::lib(code);
    let url = project.publish(
        "dep",
        "",
        &[("src/lib.rs", dep), ("CHANGELOG.md", changelog)],
    );
    project.write(
        "Cargo.toml",
        manifest("demo", &format!("[dependencies]\ndep.git = \"{url}\"\n")),
    );
    assert_lacks(project.report(&[]), "\"auto\"");
    // Each of these hides an error: the import, and the call of `from_entropy`.
    let statuses = [(); 4].map(|()| project.apply_first_fix()["status"].clone());
    assert_eq!(statuses[3], "ok");
    let expected = code
        .replace("distributions", "distr")
        .replace("hangup", "close")
        .replace("from_entropy", "seeded");
    assert_eq!(project.read("src/lib.rs"), expected);

    project.write("src/lib.rs", "pub fn f(_: dep::Host) {}\n");
    assert_has(project.text(&[]), "Move `Host` to `dep-extra`");
}

#[test]
fn a_guess_of_rustcs_needs_evidence_and_a_list_has_only_real_members() {
    let project = Project::lib("");
    let report = |body: &str| {
        project.write(
            "src/lib.rs",
            format!("pub fn f(v: &mut Vec<u8>, d: std::time::Duration) {{ {body} }}\n"),
        );
        project.text(&[])
    };
    assert_lacks(report("v.push_front(1);"), "v.push_mut(1)");
    assert_has(report("v.length();"), "v.len()");
    assert_lacks(report("d.as_minutes();"), "into_iter");
    assert_lacks(report("std::fs::remove(\"a\");"), "OccupiedEntry");
}

#[test]
fn a_blanket_impl_with_a_bound_on_an_associated_type_adds_no_members() {
    let dep = "pub trait Dice { fn roll_once(&self) {} }\n\
        impl<T: std::ops::Deref> Dice for T where T::Target: Dice {}\n";
    let code = "use dep::Dice;\npub fn f(v: Vec<u8>) {\n    v.roll();\n}\n";
    assert_lacks(Project::lib(code).with_dep("", dep).text(&[]), "roll_once");
}

#[test]
fn a_trait_is_not_mistaken_for_a_private_namesake_in_std() {
    let dep = "pub trait ByteSlice {\n    #[cfg(feature = \"files\")]\n    fn save(&self) {}\n}\nimpl ByteSlice for [u8] {}\n";
    let code = "use dep::ByteSlice;\npub fn f(bytes: &[u8]) {\n    bytes.save();\n}\n";
    let project = Project::lib(code).with_dep(FEATURES, dep);
    assert_has(project.text(&[]), "`save` needs feature `files` of dep");
}
