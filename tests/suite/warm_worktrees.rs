//! A new worktree takes built dependencies from another, and answers as a cold one does.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::support::lsp::Lsp;
use crate::support::mcp::Mcp;
use crate::support::report::column;
use crate::support::talk::Talk;
use crate::support::*;

const MACRO: &str = "use proc_macro::TokenStream;
#[proc_macro] pub fn seven(_: TokenStream) -> TokenStream { \"7\".parse().unwrap() }";
const GENERATES: &str = r#"fn main() {
    println!("cargo:rerun-if-env-changed=NUMBER");
    let number = std::env::var("NUMBER").unwrap_or("1".to_owned());
    let code = format!("pub const N: u32 = {number};");
    std::fs::write(std::env::var("OUT_DIR").unwrap() + "/n.rs", code).unwrap();
}"#;
const INCLUDES: &str = r#"include!(concat!(env!("OUT_DIR"), "/n.rs"));"#;
const COMPILES_C: &str = r#"fn main() {
    let out = std::env::var("OUT_DIR").unwrap();
    let script = format!("cc -fPIC -c two.c -o {out}/two.o && ar rcs {out}/libtwo.a {out}/two.o");
    assert!(std::process::Command::new("sh").args(["-c", &script]).status().unwrap().success());
    println!("cargo:rustc-link-search=native={out}\ncargo:rustc-link-lib=static=two");
}"#;
const USES_ALL: &str =
    "#[test] fn sum() { assert_eq!(seven::seven!() + made::N + unsafe { two_sys::two() }, 10); }
pub fn unused() { let n = 1; }\n";

/// A package's name, the rest of its manifest, and its files.
type Download<'a> = (&'a str, &'a str, &'a [(&'a str, &'a str)]);

const MADE: Download = (
    "made",
    "",
    &[("build.rs", GENERATES), ("src/lib.rs", INCLUDES)],
);
const SEVEN: Download = (
    "seven",
    "[lib]\nproc-macro = true\n",
    &[("src/lib.rs", MACRO)],
);
const PLAIN: Download = ("plain", "", &[("src/lib.rs", CLEAN)]);
const TWO_SYS: Download = (
    "two-sys",
    "links = \"two\"\n",
    &[
        ("build.rs", COMPILES_C),
        ("two.c", "unsigned two(void) { return 2; }\n"),
        ("src/lib.rs", "extern \"C\" { pub fn two() -> u32; }"),
    ],
);

fn depending_on(downloads: &[Download], source: &str) -> Project {
    let mut project = Project::lib(source);
    let mut table = "[dependencies]\n".to_owned();
    for (name, rest, files) in downloads {
        let url = project.publish(name, rest, files);
        table += &format!("{name} = {{ git = \"{url}\" }}\n");
    }
    project.with("Cargo.toml", manifest("demo", &table))
}

/// Adds a worktree beside the project, and makes it the place where commands run.
fn enter_new(project: &mut Project, name: &str) {
    project.sh(&format!("git worktree add -q --detach ../{name}"));
    project.cwd = project.outside(name);
}

/// Names the packages that the present worktree has taken. What it has built is newer than itself.
fn taken(project: &Project) -> Vec<String> {
    let find = "find target $BUILT -path '*fingerprint*' -name 'lib-*.json' ! -newer .git";
    let found = project.try_sh(find).out;
    let names = found
        .lines()
        .filter_map(|file| file.rsplit_once("/lib-")?.1.strip_suffix(".json"));
    names
        .collect::<BTreeSet<_>>()
        .into_iter()
        .map(str::to_owned)
        .collect()
}

fn verdicts(project: &Project) -> Vec<Value> {
    let verdict = |checker| {
        let report = project.report(&[checker]);
        json!([
            report["status"],
            column(&report, "id"),
            column(&report, "at"),
            report["tests"]["passed"]
        ])
    };
    ["check", "test"].map(verdict).into()
}

#[test]
fn a_seeded_worktree_answers_as_a_cold_one_while_the_other_builds_and_once_it_is_gone() {
    let mut project = depending_on(&[MADE, SEVEN, TWO_SYS, PLAIN], USES_ALL)
        .committed()
        .watching_rustc();
    enter_new(&mut project, "cold");
    let cold = verdicts(&project);
    assert_eq!(cold[1][3], 1, "{cold:?}");
    assert_eq!(taken(&project), [""; 0]);

    // The other worktree holds cargo's lock, and is in the middle of building `made` again.
    project.hold("made");
    let mut cargo = project.program("cargo");
    let cargo = cargo
        .args(["test", "--no-run"])
        .env("NUMBER", "5")
        .spawn()
        .unwrap();
    project.wait_until_held("made");
    enter_new(&mut project, "warm");
    let held = project.env.clone();
    let unheld = project.script("../unheld", "exec \"$@\"");
    project = project.with_env("RUSTC_WRAPPER", unheld);
    assert_eq!(verdicts(&project), cold);
    assert_eq!(taken(&project), ["plain", "seven"]);
    project.env = held;
    project.release("made");
    assert!(cargo.wait_with_output().unwrap().status.success());

    fs::remove_dir_all(project.outside("cold")).unwrap();
    project.sh("touch src/lib.rs");
    assert_eq!(verdicts(&project), cold);

    // A seeded worktree is a donor in turn.
    enter_new(&mut project, "third");
    project.report(&[]);
    fs::remove_dir_all(project.outside("warm")).unwrap();
    assert_eq!(verdicts(&project), cold);
    assert_eq!(taken(&project), ["made", "plain", "seven"]);
    project.sh("echo 'const _: u8 = made::N;' >> src/lib.rs");
    assert_eq!(project.report(&[])["diagnostics"][0]["code"], "E0308");
}

#[test]
fn building_a_taken_unit_again_changes_nothing_in_the_other_worktree() {
    let test = "#[test] fn n() { assert_eq!(made::N + seven::seven!(), 8); }";
    let mut project = depending_on(&[MADE, SEVEN], test).committed();
    verdicts(&project);
    let listing = "cd ../p; find target -type f -printf '%p %T@ ' -exec cksum {} ';' | sort";
    let before = project.sh(listing).out;
    enter_new(&mut project, "new");
    verdicts(&project);
    assert_eq!(taken(&project), ["made", "seven"]);
    assert_has(
        project.sh("find target -name 'libmade*.rlib' -links 2").out,
        "libmade",
    );

    project.sh("find target -path '*fingerprint*' -name 'dep-*' -delete");
    let project = project.with_env("NUMBER", "2");
    assert_eq!(verdicts(&project)[1][0], "failed");
    assert_eq!(taken(&project), [""; 0]);
    assert_eq!(project.sh(listing).out, before);
}

#[test]
fn an_error_in_a_generated_macro_is_at_its_call_in_a_cold_worktree_and_a_seeded_one() {
    let exports = GENERATES.replace(
        "pub const",
        "#[macro_export] macro_rules! m {{ () => {{ 1 + true }} }} pub const",
    );
    let download: Download = (
        "exports",
        "",
        &[("build.rs", &exports), ("src/lib.rs", INCLUDES)],
    );
    let mut project = depending_on(&[download], "pub fn f() { exports::m!(); }").committed();
    let locations = |project: &Project| json!(column(&project.report(&[]), "at"));
    assert_eq!(locations(&project), json!(["src/lib.rs:1:14"]));
    enter_new(&mut project, "new");
    assert_eq!(locations(&project), json!(["src/lib.rs:1:14"]));
    assert_eq!(taken(&project), ["exports"]);
    fs::remove_dir_all(project.path("target")).unwrap();
    assert_eq!(locations(&project), json!(["src/lib.rs:1:14"]));
}

#[test]
fn what_leads_back_to_the_other_worktree_is_built_anew() {
    let writes_path = r#"fn main() { let out = std::env::var("OUT_DIR").unwrap();
        std::fs::write(format!("{out}/n.rs"), format!("pub const DIR: &str = {out:?};")).unwrap(); }"#;
    let passes_path =
        r#"fn main() { println!("cargo:rustc-env=DIR={}", std::env::var("OUT_DIR").unwrap()); }"#;
    let keeps = r#"pub const DIR: &str = env!("OUT_DIR");"#;
    let both = format!("{INCLUDES}\n{keeps}");
    let downloads: [Download; 5] = [
        (
            "written",
            "",
            &[("build.rs", writes_path), ("src/lib.rs", INCLUDES)],
        ),
        (
            "passed",
            "",
            &[
                ("build.rs", passes_path),
                ("src/lib.rs", &keeps.replace("OUT_DIR", "DIR")),
            ],
        ),
        (
            "kept",
            "",
            &[("build.rs", GENERATES), ("src/lib.rs", keeps)],
        ),
        (
            "both",
            "",
            &[("build.rs", GENERATES), ("src/lib.rs", &both)],
        ),
        MADE,
    ];
    let test = r#"#[test] fn here() { for dir in [written::DIR, passed::DIR, kept::DIR, both::DIR] {
        assert!(dir.starts_with(env!("CARGO_MANIFEST_DIR")), "{dir}"); } }"#;
    let mut project = depending_on(&downloads, test).committed();
    let cold = verdicts(&project);
    assert_eq!(cold[1][0], "ok");
    enter_new(&mut project, "new");
    assert_eq!(verdicts(&project), cold);
    assert_eq!(taken(&project), ["made"]);
}

#[test]
fn a_patched_package_and_what_is_built_on_it_are_not_taken() {
    let mut project = depending_on(&[PLAIN, SEVEN], "pub use upper::g;");
    let plain = project
        .read("Cargo.toml")
        .split('"')
        .find(|it| it.ends_with("/plain"))
        .unwrap()
        .to_owned();
    let upper = project.publish(
        "upper",
        &format!("[dependencies]\nplain = {{ git = \"{plain}\" }}\n"),
        &[("src/lib.rs", "pub fn g() -> u32 { plain::f() }")],
    );
    let rest = format!(
        "upper = {{ git = \"{upper}\" }}\n[patch.\"{plain}\"]\nplain = {{ path = \"local\" }}\n"
    );
    project.write("Cargo.toml", project.read("Cargo.toml") + &rest);
    let mut project = project
        .with("local/Cargo.toml", manifest("plain", ""))
        .with("local/src/lib.rs", CLEAN)
        .committed();
    assert_eq!(project.report(&[])["status"], "ok");
    enter_new(&mut project, "new");
    project.move_in("../new/local/src/lib.rs", "");
    assert_has(project.report(&[]), "E0425");
    assert_eq!(taken(&project), ["seven"]);
}

#[test]
fn vendored_sources_are_not_taken() {
    let project = depending_on(&[PLAIN], "pub use plain::f;");
    project.sh("mkdir .cargo; cargo vendor > config; mv config .cargo/config.toml");
    let mut project = project.committed();

    assert_eq!(project.report(&[])["status"], "ok");
    enter_new(&mut project, "new");
    project.write(
        &format!("../new/{}", lock_file()),
        project.read(lock_file()),
    );
    project.move_in("../new/vendor/plain/src/lib.rs", "");
    project.write(
        "../new/vendor/plain/.cargo-checksum.json",
        r#"{"files":{},"package":null}"#,
    );
    assert_has(project.report(&[]), "E0432");
}

#[test]
fn a_damaged_or_unknown_build_directory_gives_only_what_is_whole() {
    let mut project = depending_on(&[MADE, PLAIN], "pub use made::N;").committed();
    project.report(&[]);
    // As in the middle of `cargo clean`.
    project.sh("sleep 0.05; find target -name n.rs -delete");
    enter_new(&mut project, "new");
    // What a killed seeding has gathered.
    project.write("../new/target/cargo-diag/seeding/debug/deps/half", "");
    assert_eq!(project.report(&[])["status"], "ok");
    assert_eq!(taken(&project), ["plain"]);
    assert!(!project.path("../new/target/cargo-diag/seeding").exists());

    project.sh("for file in $(find ../{p,new}/target -name 'lib-*.json'); do echo '{\"deps\":[[1]]}' > $file; done");
    enter_new(&mut project, "third");
    assert_eq!(project.report(&[])["status"], "ok");
    assert_eq!(taken(&project), [""; 0]);
}

#[test]
fn profiles_triples_and_build_directories_elsewhere_are_seeded() {
    let mut project = depending_on(&[MADE, SEVEN], "pub use made::N;").committed();
    let host = project.sh("rustc --print host-tuple").out;
    let flags = ["--release", "--target", host.trim()];
    let template = project.outside("built/{workspace-path-hash}");
    project = project.with_env("CARGO_BUILD_BUILD_DIR", template);
    project.report(&flags);
    let first = project.sh("ls -d ../built/*/*").out;
    enter_new(&mut project, "new");
    assert_eq!(project.report(&flags)["status"], "ok");
    let own = project.sh("ls -d ../built/*/*").out.replace(&first, "");
    let project = project.with_env("BUILT", own);
    assert_eq!(taken(&project), ["made", "seven"]);
}

#[test]
fn the_setting_and_a_relative_variable_keep_a_worktree_cold() {
    let mut project = depending_on(&[PLAIN], CLEAN).committed();
    project.report(&[]);
    for (name, change) in [
        (
            "a",
            "printf '[package.metadata.diag]\nreuse-worktrees = false' >> Cargo.toml",
        ),
        (
            "b",
            "mkdir .cargo; echo 'env.HERE = { value = \"\", relative = true }' > .cargo/config.toml",
        ),
    ] {
        enter_new(&mut project, name);
        project.sh(change);
        assert_eq!(project.report(&[])["status"], "ok");
        assert_eq!(taken(&project), [""; 0]);
    }
    project.sh("printf '[package.metadata.diag]\nreuse-worktrees = 0' >> Cargo.toml");
    assert_has(project.refusal(&[]), "must be true or false");
}

#[test]
fn the_servers_and_the_hook_seed_too() {
    let mut project = depending_on(&[PLAIN], UNUSED_MUT).committed();
    project.report(&[]);
    for interface in ["mcp", "lsp", "hook"] {
        enter_new(&mut project, interface);
        project.root = project.cwd.clone();
        match interface {
            "mcp" => assert_eq!(Mcp::start(&project, &[]).check()["status"], "ok"),
            "lsp" => {
                let mut editor = Lsp::start(&project, &[]);
                editor.open("src/lib.rs", UNUSED_MUT);
                editor.wait_for_marks("src/lib.rs", 1);
            }
            _ => assert_has(
                Talk::new(&project, "one").write("src/lib.rs", BROKEN),
                "E0308",
            ),
        }
        assert_eq!(taken(&project), ["plain"], "{interface}");
    }
}
