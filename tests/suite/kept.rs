//! What one process leaves for the next: failures, and what `cargo metadata` said.

use serde_json::{Value, json};

use crate::support::lsp::Lsp;
use crate::support::mcp::Mcp;
use crate::support::talk::Talk;
use crate::support::*;

const LIB: &str = "src/lib.rs";
const CALLS_A_MACRO: &str = "pm::made!();\npub fn g() -> u32 { f() }\n";

#[track_caller]
fn assert_status(project: &Project, status: &str) {
    let report = project.report(&[]);
    assert_eq!(report["status"], status, "{report}");
}

#[test]
fn asking_again_about_a_failure_compiles_nothing_and_says_the_same() {
    let project = Project::lib(&format!("{CLEAN}pub fn g() -> u32 {{ f() }}\n")).watching_rustc().committed();
    assert_status(&project, "ok");
    project.replace(LIB, "fn f", "fn h");
    let first = project.report(&[]);
    assert_has(&first, "was renamed");
    let compilations = project.compilations_of("demo");
    project.exec("git add -A");
    assert_eq!(project.report(&[]), first);
    assert_eq!(project.report(&["--only", first["diagnostics"][0]["id"].as_str().unwrap(), "--full"])["errors"], 1);
    assert_eq!(Mcp::start(&project, &[]).check(), first);
    assert_has(project.sh("cd src && ANOTHER=variable $DIAG --format text; true").out, "E0425");
    assert_eq!(project.compilations_of("demo"), compilations);

    assert_eq!(project.report(&["test"])["errors"], 1);
    assert_eq!(project.report(&["test", "--full"])["errors"], 1);
    assert_eq!(project.compilations_of("demo"), compilations + 1);
}

#[test]
fn hook_server_and_editor_compile_one_breaking_edit_once() {
    let project = Project::pair(CLEAN, "pub fn g() -> u32 { a::f() }\n").watching_rustc().committed();
    let talk = Talk::new(&project, "one");
    talk.start("startup");
    let (mut mcp, mut lsp) = (Mcp::start(&project, &[]), Lsp::start(&project, &[]));
    lsp.open("a/src/lib.rs", CLEAN);
    lsp.until(|lsp| lsp.checks_done() > 0 && !lsp.is_checking());
    let compilations = project.compilations_of("a");

    project.hold("a");
    lsp.save("a/src/lib.rs", BROKEN);
    let call = mcp.begin("check", json!({}));
    std::thread::scope(|scope| {
        let told = scope.spawn(|| talk.edited("a/src/lib.rs"));
        project.wait_until_held("a");
        project.release("a");
        assert_has(told.join().unwrap(), "E0308");
    });
    assert_eq!(mcp.finish(call)["errors"], 1);
    lsp.wait_for_marks("a/src/lib.rs", 1);
    assert_eq!(project.compilations_of("a"), compilations + 1);
}

#[test]
fn a_failure_ends_with_a_change_to_an_ignored_or_outside_file_that_was_read() {
    let source =
        "#[path = \"../made/m.rs\"] pub mod m;\npub fn g() -> u32 { include!(\"../made/value\") + dep::f() }\n";
    let project = Project::lib(source)
        .with("Cargo.toml", manifest("demo", "[dependencies]\ndep = { path = \"../dep\" }\n"))
        .with("../dep/Cargo.toml", manifest("dep", ""))
        .with("../dep/src/lib.rs", CLEAN)
        .with("made/m.rs", CLEAN)
        .with("made/value", "1")
        .committed()
        .with(".gitignore", "target\nmade\nexamples\n");
    for (file, bad, good) in [
        ("made/m.rs", "fn (", CLEAN),
        ("made/m.rs", BROKEN, CLEAN),
        ("made/value", "true", "1"),
        ("../dep/src/lib.rs", "pub fn f() {}", CLEAN),
        ("examples/new/main.rs", BROKEN, "fn main() {}"),
    ] {
        project.move_in(file, bad);
        assert_status(&project, "failed");
        assert_status(&project, "failed");
        project.move_in(file, good);
        assert_status(&project, "ok");
    }
}

#[test]
fn a_failure_holds_only_for_the_variables_that_the_build_has_read() {
    let script = "fn main() { println!(\"cargo:rerun-if-env-changed=WAY\");
        if std::env::var(\"WAY\").is_ok() { println!(\"cargo:rustc-cfg=good\") } }";
    let by_cfg = "#![allow(unexpected_cfgs)]\n#[cfg(not(good))] pub fn f() -> u8 { true }\n";
    let length = "pub const N: usize = if option_env!(\"WAY\").is_some() { 1 } else { 0 };\n";
    let downloaded = || {
        let mut project = Project::lib("pub use dep::f;\n");
        let files = [(LIB, "#[cfg(good)] pub fn f() {}"), ("build.rs", script)];
        let url = project.publish("dep", "", &files);
        project.with("Cargo.toml", manifest("demo", &format!("[dependencies]\ndep = {{ git = \"{url}\" }}\n")))
    };
    for (project, name, value) in [
        (Project::lib(by_cfg), "RUSTFLAGS", "--cfg good"),
        (Project::lib(by_cfg).with("build.rs", script), "WAY", "1"),
        (Project::lib("pub const A: &str = env!(\"WAY\");\n"), "WAY", "1"),
        (Project::lib(&format!("{length}pub const A: [u8; N] = [1];\n")), "WAY", "1"),
        (Project::pair(length, "pub const A: [u8; a::N] = [1];\n"), "WAY", "1"),
        (downloaded(), "WAY", "1"),
    ] {
        assert_status(&project, "failed");
        assert_status(&project.with_env(name, value), "ok");
    }
}

#[test]
fn a_failure_that_a_proc_macro_may_have_caused_is_never_kept() {
    let reading = "use proc_macro::TokenStream;
        #[proc_macro] pub fn made(_: TokenStream) -> TokenStream {
            std::fs::read_to_string(std::env::var(\"SCRATCH\").unwrap() + \"/schema\").unwrap().parse().unwrap() }";
    let own = Project::lib(CALLS_A_MACRO).with_proc_macro("").with("pm/src/lib.rs", reading);
    let mut downloaded = Project::lib(CALLS_A_MACRO);
    let url = downloaded.publish("pm", "[lib]\nproc-macro = true\n", &[(LIB, reading)]);
    downloaded.write("Cargo.toml", manifest("demo", &format!("[dependencies]\npm = {{ git = \"{url}\" }}\n")));
    let refusal = format!("compile_error!(\"no such table\"); {CLEAN}");
    for (project, bad) in
        [(&own, "fn f() {}"), (&downloaded, "fn f() {}"), (&downloaded, BROKEN), (&downloaded, &refusal)]
    {
        project.write("../schema", bad);
        project.write(LIB, CALLS_A_MACRO);
        assert_status(project, "failed");
        project.write("../schema", CLEAN);
        assert_status(project, "ok");
    }
}

const ASKS_A_LIBRARY: &str = "use proc_macro::TokenStream;
    #[proc_macro] pub fn made(_: TokenStream) -> TokenStream { core_of_pm::code().parse().unwrap() }";

/// The downloaded macro writes what a downloaded library gives it.
fn with_macro_library(library: &str) -> Project {
    let mut project = Project::lib(CALLS_A_MACRO);
    let url = project.publish("core_of_pm", "", &[(LIB, library)]);
    let rest = format!("[lib]\nproc-macro = true\n[dependencies]\ncore_of_pm = {{ git = \"{url}\" }}\n");
    let url = project.publish("pm", &rest, &[(LIB, ASKS_A_LIBRARY)]);
    project.with("Cargo.toml", manifest("demo", &format!("[dependencies]\npm = {{ git = \"{url}\" }}\n")))
}

#[test]
fn a_failure_is_not_kept_if_a_macro_links_a_library_that_asks_a_server() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let project = with_macro_library(&format!(
        "pub fn code() -> &'static str {{
            std::net::TcpStream::connect(\"{}\").unwrap(); \"fn f() {{}}\" }}",
        server.local_addr().unwrap()
    ));
    let project = project.watching_rustc();
    assert_eq!(project.report(&[])["diagnostics"][0]["code"], "E0308");
    assert_status(&project, "failed");
    assert_eq!(project.compilations_of("demo"), 2);
}

#[test]
fn a_failure_beside_a_downloaded_macro_is_kept_for_the_variables_that_it_reads() {
    let project = with_macro_library(&format!(
        "// No TcpStream here.
        pub fn code() -> &'static str {{ if std::env::var(\"WAY\").is_ok() {{ {CLEAN:?} }} else {{ \"fn f() {{}}\" }} }}"
    ));
    let project = project.watching_rustc();
    assert_status(&project, "failed");
    assert_status(&project, "failed");
    assert_eq!(project.compilations_of("demo"), 1);
    assert_status(&project.with_env("WAY", "1"), "ok");
}

#[test]
fn a_local_library_that_reads_a_file_counts_if_a_macro_links_it() {
    let reading = "pub fn code() -> String {
        std::fs::read_to_string(std::env::var(\"SCRATCH\").unwrap() + \"/schema\").unwrap() }";
    let with_library = |table: &str| {
        let rest = format!("[lib]\nproc-macro = true\n[{table}]\ncore_of_pm.path = \"../core\"\n");
        Project::lib(CALLS_A_MACRO)
            .with_proc_macro(
                "#[proc_macro] pub fn made(_: TokenStream) -> TokenStream { \"fn f() {}\".parse().unwrap() }",
            )
            .with("pm/Cargo.toml", manifest("pm", &rest))
            .with("core/Cargo.toml", manifest("core_of_pm", ""))
            .with("core/src/lib.rs", reading)
    };
    let linked = with_library("dependencies").with("pm/src/lib.rs", ASKS_A_LIBRARY).with("../schema", "fn f() {}");
    assert_status(&linked, "failed");
    linked.write("../schema", CLEAN);
    assert_status(&linked, "ok");

    let for_tests = with_library("dev-dependencies").watching_rustc();
    assert_status(&for_tests, "failed");
    assert_status(&for_tests, "failed");
    assert_eq!(for_tests.compilations_of("demo"), 1);
}

#[test]
fn a_folder_that_a_script_watches_is_covered_although_git_ignores_it() {
    let script = "fn main() { println!(\"cargo:rerun-if-changed=data\");
        std::fs::copy(\"data/deep/in\", std::env::var(\"OUT_DIR\").unwrap() + \"/made.rs\").unwrap(); }";
    let project = Project::lib("include!(concat!(env!(\"OUT_DIR\"), \"/made.rs\"));\n").with("build.rs", script);
    let project = project.committed().with(".gitignore", "target\ndata\n").with("data/deep/in", CLEAN);
    for (text, status) in [(CLEAN, "ok"), (BROKEN, "failed"), (CLEAN, "ok")] {
        project.move_in("data/deep/in", text);
        assert_status(&project, status);
        assert_status(&project, status);
    }
}

#[test]
fn with_a_script_that_names_no_file_a_failure_is_kept_until_any_file_of_the_package_changes() {
    let script =
        "fn main() { std::fs::copy(\".hidden/in\", std::env::var(\"OUT_DIR\").unwrap() + \"/made.rs\").unwrap(); }";
    let project = Project::lib("include!(concat!(env!(\"OUT_DIR\"), \"/made.rs\"));\npub fn g() -> u32 { f() }\n");
    let project = project.with("build.rs", script).with(".hidden/in", "fn f() {}").watching_rustc().committed();
    assert_status(&project, "failed");
    assert_status(&project, "failed");
    assert_eq!(project.compilations_of("demo"), 1);
    project.write(".hidden/in", CLEAN);
    assert_status(&project, "ok");
}

#[test]
fn ignored_files_may_change_and_a_failure_stays_kept() {
    let project = Project::lib(BROKEN).watching_rustc().with(".gitignore", "target\ndata\n*.log\n");
    let project = project.with("data/0", "").with("docs/run.log", "");
    assert_status(&project, "failed");
    project.write("data/1", "");
    project.write("docs/run.log", "more");
    assert_status(&project, "failed");
    assert_eq!(project.compilations_of("demo"), 1);
    project.exec("touch src/lib.rs");
    assert_status(&project, "failed");
    assert_eq!(project.compilations_of("demo"), 2);
}

#[test]
fn cargo_is_asked_for_the_members_only_when_they_may_have_changed() {
    let in_config = Project::pair("", "").with(".cargo/config.toml", "build.target-dir = \"../out\"\n");
    for project in [Project::pair("", ""), Project::pair("", "").with_env("CARGO_TARGET_DIR", "../out"), in_config] {
        let project = project.counting_cargo();
        project.replace("Cargo.toml", "\"b\"", "\"b\", \"more/*\"");
        project.write("more/c/Cargo.toml", manifest("c", ""));
        project.write("more/c/src/lib.rs", "");
        let asked = || project.read("../calls").matches("metadata").count();
        assert_status(&project, "ok");
        assert_status(&project, "ok");
        let before = asked();
        project.write("a/src/lib.rs", BROKEN);
        assert_status(&project, "failed");
        assert_eq!(asked(), before);

        project.move_in("b/examples/new.rs", "fn main() {}");
        project.move_in("more/d/Cargo.toml", &manifest("d", "[dependencies]\na.path = \"../../a\"\n"));
        project.move_in("more/d/src/lib.rs", "");
        assert_eq!(project.report(&["--no-locked"])["unchecked"]["blocked"], json!(["b", "d"]));
    }
}

#[test]
fn a_damaged_cache_is_rebuilt() {
    let project = Project::lib(BROKEN);
    project.report(&[]);
    let first: Value = project.report(&[]);
    for damage in ["truncate -s 9", "truncate -s 99999", "truncate -s 0"] {
        project.sh(&format!("find target/cargo-diag -type f -exec {damage} {{}} +"));
        assert_eq!(project.report(&[]), first);
    }
}
