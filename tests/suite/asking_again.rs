//! Asking again compiles again, and nothing that one process leaves for the next decides an answer alone.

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
fn only_a_question_about_one_of_its_records_is_answered_from_the_last_failure() {
    let project = Project::lib(&format!("{CLEAN}pub fn g() -> u32 {{ f() }}\n"))
        .watching_rustc()
        .committed();
    assert_status(&project, "ok");
    project.replace(LIB, "fn f", "fn h");
    let first = project.report(&[]);
    assert_has(&first, "was renamed");
    let id = first["diagnostics"][0]["id"].as_str().unwrap();
    let compilations = project.compilations_of("demo");
    assert_eq!(
        project.report(&["--only", id])["diagnostics"],
        first["diagnostics"]
    );
    assert_eq!(project.report(&["--only", id, "--full"])["errors"], 1);
    let mut mcp = Mcp::start(&project, &[]);
    let call = mcp.begin("check", json!({"only": [id]}));
    assert_eq!(mcp.finish(call)["diagnostics"], first["diagnostics"]);
    assert_eq!(project.compilations_of("demo"), compilations);

    for (count, args) in (1..).zip([
        &[][..],
        &["--full"],
        &["--only", "E0425"],
        &["--only", "12345"],
    ]) {
        assert_eq!(project.report(args)["errors"], 1);
        assert_eq!(
            project.compilations_of("demo"),
            compilations + count,
            "{args:?}"
        );
    }
    project.replace(LIB, "fn h", "fn f");
    assert_eq!(project.report(&["--only", id])["status"], "ok");
}

#[test]
fn a_failure_is_stored_beside_cargos_own_warnings_and_not_beside_a_scripts() {
    let project = Project::pair(BROKEN, "").watching_rustc();
    project.write(
        "b/Cargo.toml",
        project.read("b/Cargo.toml") + "[profile.dev]\nopt-level = 1\n",
    );
    let compiles_for_its_record = || {
        let report = project.report(&[]);
        let compilations = project.compilations_of("a");
        assert!(report["warnings"].as_u64() > Some(0), "{report}");
        project.report(&["--only", report["diagnostics"][0]["id"].as_str().unwrap()]);
        project.compilations_of("a") > compilations
    };
    assert!(!compiles_for_its_record());
    project.write(
        "a/build.rs",
        r#"fn main() { println!("cargo:warning=a secret") }"#,
    );
    assert!(compiles_for_its_record());
}

#[test]
fn a_failure_that_was_found_ahead_is_served_once() {
    let project = Project::lib(CLEAN).watching_rustc();
    let mut mcp = Mcp::start(&project, &["--watch"]);
    mcp.check();
    let compilations = project.compilations_of("demo");
    project.write(LIB, BROKEN);
    eventually("the failure is found", || {
        project
            .path("target/cargo-diag/failures")
            .read_dir()
            .is_ok_and(|mut all| all.next().is_some())
    });
    for count in [1, 2] {
        assert_eq!(mcp.check()["errors"], 1);
        assert_eq!(project.compilations_of("demo"), compilations + count);
    }
}

#[test]
fn a_failure_ends_with_its_cause_in_the_target_directory() {
    let project = Project::pair(CLEAN, "pub fn g() -> u32 { a::f() }\n");
    let mut mcp = Mcp::start(&project, &[]);
    assert_eq!(mcp.check()["status"], "ok");
    project.sh(
        "find target -name 'liba-*.rmeta' -exec truncate -s 0 {} +; echo '// edit' >> b/src/lib.rs",
    );
    assert_eq!(mcp.check()["status"], "failed");
    project.exec("cargo clean -q -p a");
    assert_eq!(mcp.check()["status"], "ok");
}

#[test]
fn a_run_under_way_is_not_shared_with_a_process_that_has_other_variables() {
    let project = Project::lib("pub const URL: &str = env!(\"DEMO_URL\");\n").watching_rustc();
    project.exec("cargo generate-lockfile --offline");
    project.hold("demo");
    let without = project.command(&[]).spawn().unwrap();
    project.wait_until_held("demo");
    let mut with = project.command(&[]);
    let with = with.env("DEMO_URL", "x").spawn().unwrap();
    project.release("demo");
    assert_eq!(
        [without, with].map(|child| child.wait_with_output().unwrap().status.code()),
        [Some(1), Some(0)]
    );
}

#[test]
fn hook_server_and_editor_compile_one_breaking_edit_once() {
    let project = Project::pair(CLEAN, "pub fn g() -> u32 { a::f() }\n")
        .watching_rustc()
        .committed();
    let talk = Talk::new(&project, "one");
    talk.start("startup");
    let (mut mcp, mut lsp) = (Mcp::start(&project, &[]), Lsp::start(&project, &[]));
    lsp.open("a/src/lib.rs", CLEAN);
    lsp.until(|lsp| lsp.checks_done() > 0 && !lsp.is_checking());
    let compilations = project.compilations_of("a");

    // The editor goes first, since a hook that has its answer may stop a run of its own.
    project.hold("a");
    lsp.save("a/src/lib.rs", BROKEN);
    project.wait_until_held("a");
    let call = mcp.begin("check", json!({}));
    std::thread::scope(|scope| {
        let told = scope.spawn(|| talk.edited("a/src/lib.rs"));
        project.wait_until_asked_by(3);
        project.release("a");
        assert_has(told.join().unwrap(), "E0308");
    });
    assert_eq!(mcp.finish(call)["errors"], 1);
    lsp.wait_for_marks("a/src/lib.rs", 1);
    assert_eq!(project.compilations_of("a"), compilations + 1);
}

#[test]
fn a_failure_ends_with_a_change_to_an_ignored_or_outside_file_that_was_read() {
    let source = "#[path = \"../made/m.rs\"] pub mod m;\npub fn g() -> u32 { include!(\"../made/value\") + dep::f() }\n";
    let project = Project::lib(source)
        .with(
            "Cargo.toml",
            manifest("demo", "[dependencies]\ndep = { path = \"../dep\" }\n"),
        )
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
fn a_failure_ends_with_a_change_to_a_variable() {
    let script = "fn main() { println!(\"cargo:rerun-if-env-changed=WAY\");
        if std::env::var(\"WAY\").is_ok() { println!(\"cargo:rustc-cfg=good\") } }";
    let by_cfg = "#![allow(unexpected_cfgs)]\n#[cfg(not(good))] pub fn f() -> u8 { true }\n";
    let length = "pub const N: usize = if option_env!(\"WAY\").is_some() { 1 } else { 0 };\n";
    let downloaded = || {
        let mut project = Project::lib("pub use dep::f;\n");
        let files = [(LIB, "#[cfg(good)] pub fn f() {}"), ("build.rs", script)];
        let url = project.publish("dep", "", &files);
        project.with(
            "Cargo.toml",
            manifest(
                "demo",
                &format!("[dependencies]\ndep = {{ git = \"{url}\" }}\n"),
            ),
        )
    };
    for (project, name, value) in [
        (Project::lib(by_cfg), "RUSTFLAGS", "--cfg good"),
        (Project::lib(by_cfg).with("build.rs", script), "WAY", "1"),
        (
            Project::lib("pub const A: &str = env!(\"WAY\");\n"),
            "WAY",
            "1",
        ),
        (
            Project::lib(&format!("{length}pub const A: [u8; N] = [1];\n")),
            "WAY",
            "1",
        ),
        (
            Project::pair(length, "pub const A: [u8; a::N] = [1];\n"),
            "WAY",
            "1",
        ),
        (downloaded(), "WAY", "1"),
        (
            Project::lib("include!(concat!(\"m\", env!(\"WAY\"), \".rs\"));\n")
                .with("src/m1.rs", CLEAN),
            "WAY",
            "1",
        ),
    ] {
        assert_status(&project, "failed");
        assert_status(&project.with_env(name, value), "ok");
    }
}

#[test]
fn a_failure_ends_with_a_change_to_what_a_proc_macro_reads() {
    let reading = "use proc_macro::TokenStream;
        #[proc_macro] pub fn made(_: TokenStream) -> TokenStream {
            std::fs::read_to_string(std::env::var(\"SCRATCH\").unwrap() + \"/schema\").unwrap().parse().unwrap() }";
    let own = Project::lib(CALLS_A_MACRO)
        .with_proc_macro("")
        .with("pm/src/lib.rs", reading);
    let mut downloaded = Project::lib(CALLS_A_MACRO);
    let url = downloaded.publish("pm", "[lib]\nproc-macro = true\n", &[(LIB, reading)]);
    downloaded.write(
        "Cargo.toml",
        manifest(
            "demo",
            &format!("[dependencies]\npm = {{ git = \"{url}\" }}\n"),
        ),
    );
    let refusal = format!("compile_error!(\"no such table\"); {CLEAN}");
    for (project, bad) in [
        (&own, "fn f() {}"),
        (&downloaded, "fn f() {}"),
        (&downloaded, BROKEN),
        (&downloaded, &refusal),
    ] {
        project.write("../schema", bad);
        project.write(LIB, CALLS_A_MACRO);
        assert_status(project, "failed");
        project.write("../schema", CLEAN);
        assert_status(project, "ok");
    }
}

#[test]
fn a_folder_that_a_script_watches_is_covered_although_git_ignores_it() {
    let script = "fn main() { println!(\"cargo:rerun-if-changed=data\");
        std::fs::copy(\"data/deep/in\", std::env::var(\"OUT_DIR\").unwrap() + \"/made.rs\").unwrap(); }";
    let project = Project::lib("include!(concat!(env!(\"OUT_DIR\"), \"/made.rs\"));\n")
        .with("build.rs", script);
    let project = project
        .committed()
        .with(".gitignore", "target\ndata\n")
        .with("data/deep/in", CLEAN);
    for (text, status) in [(CLEAN, "ok"), (BROKEN, "failed"), (CLEAN, "ok")] {
        project.move_in("data/deep/in", text);
        assert_status(&project, status);
        assert_status(&project, status);
    }
}

#[test]
fn a_member_that_no_file_shows_to_be_new_is_checked() {
    for checker in ["check", "fmt"] {
        let project = Project::empty()
            .with(
                "Cargo.toml",
                "[workspace]\nmembers = [\"crates/*\"]\nresolver = \"2\"\n",
            )
            .with("crates/a/Cargo.toml", manifest("a", ""))
            .with("crates/a/src/main.rs", "fn main() {}\n")
            .with("ext/b/Cargo.toml", manifest("b", "[lib]\ntest = false\n"))
            .with("ext/b/src/lib.rs", "pub fn  b() -> u8 { true }\n");
        // The second check finds the files at rest, and so caches the metadata.
        assert_status(&project, "ok");
        assert_status(&project, "ok");
        project.sh("ln -s ../ext/b crates/b");
        let args: &[&str] = if checker == "fmt" {
            &["fmt", "-p", "b"]
        } else {
            &["--no-locked"]
        };
        assert_eq!(project.report(args)["status"], "failed", "{checker}");
    }
}

#[test]
fn a_moved_head_is_noticed_wherever_git_keeps_it() {
    let project = Project::lib("")
        .with_features("x = []")
        .with(".gitignore", "target\nCargo.lock\n");
    // Without a reflog, no file at a fixed path changes with HEAD. The same goes for the reftable format.
    project.sh(&format!(
        "git init -q . && git config core.logAllRefUpdates false && git add -A && {COMMIT}"
    ));
    project.write(LIB, "#[cfg(feature = \"x\")]\npub fn t() -> u8 { true }\n");
    project.sh(&format!("git add -A && {COMMIT}"));
    for _ in 0..2 {
        assert_eq!(project.report(&["--cfgs", "touched"])["status"], "ok");
    }
    project.exec("git reset -q --soft HEAD~1");
    assert_eq!(project.report(&["--cfgs", "touched"])["status"], "failed");
}

#[test]
fn a_damaged_cache_is_rebuilt() {
    let project = Project::lib(BROKEN);
    project.report(&[]);
    let first: Value = project.report(&[]);
    for damage in ["truncate -s 9", "truncate -s 99999", "truncate -s 0"] {
        project.sh(&format!(
            "find target/cargo-diag -type f -exec {damage} {{}} +"
        ));
        assert_eq!(project.report(&[]), first);
    }
}
