//! Fewer test targets, or some first: a test's name, `--failed-first` and `--affected`.

use serde_json::{Value, json};

use crate::support::mcp::Mcp;
use crate::support::report::{column, totals};
use crate::support::*;

const LIB: &str = "/// ```\n/// assert_eq!(demo::one(), 1);\n/// ```\npub fn one() -> u8 { 1 }
#[macro_export] macro_rules! made { () => { #[test] fn from_macro() {} } }
#[test] fn unit() {}\n";

fn package() -> Project {
    Project::lib(LIB)
        .with(
            "tests/a.rs",
            "mod inner { #[test] fn alpha() { assert_eq!(demo::one(), 1); } }",
        )
        .with("tests/b.rs", "demo::made!();\n#[test] fn beta() {}")
        .with("examples/e.rs", "fn main() {}")
}

fn untested(report: &Value) -> String {
    let names = report["unchecked"]["tests"]
        .as_array()
        .into_iter()
        .flatten();
    names
        .filter_map(Value::as_str)
        .collect::<Vec<_>>()
        .join("; ")
}

/// Runs a name, and checks that it finds as many tests as plain cargo does.
fn by_name(project: &Project, name: &str) -> Value {
    let report = project.report(&["test", name]);
    let plain = project.try_sh(&format!(
        "cargo test --workspace --no-fail-fast -- '{name}'"
    ));
    let is_result = |line: &&str| line.starts_with("test ") && line.contains(" ... ");
    let count = plain.out.lines().filter(is_result).count();
    assert_eq!(
        totals(&report).iter().sum::<u64>(),
        count as u64,
        "{name}: {report}"
    );
    report
}

#[test]
fn a_name_builds_only_the_targets_that_have_it() {
    let project = package();
    assert_eq!(untested(&by_name(&project, "alpha")), "demo (example:e)");
    project.report(&["test"]);
    project.replace("src/lib.rs", "{ 1 }", "{\n2\n}");
    for (name, left_out) in [
        ("ner::al", "demo (example:e, doctests, lib, test:b)"),
        ("from_macro", "demo (example:e, doctests, lib, test:a)"),
        ("one", "demo (example:e, lib, test:a, test:b)"),
        ("lib.rs", "demo (example:e, lib, test:a, test:b)"),
        ("a", "demo (example:e, doctests, lib)"),
        ("nowhere", ""),
    ] {
        assert_eq!(untested(&by_name(&project, name)), left_out, "{name}");
    }
    assert_has(
        project.text(&["test", "beta"]),
        "\ntests not run: demo (example:e, doctests, lib, test:a)",
    );
    let skipping = project.report(&["test", "--", "--skip", "alpha"]);
    assert_eq!(
        (untested(&skipping), totals(&skipping)),
        (String::new(), [3, 1, 0])
    );
    let nextest = project.report(&["test", "--nextest", "beta"]);
    assert_eq!(
        (untested(&nextest), totals(&nextest)),
        ("demo (example:e, lib, test:a)".into(), [1, 0, 0])
    );
    assert_eq!(
        project.report(&["test", "--nextest", "nowhere"])["status"],
        "failed"
    );
}

#[test]
fn whatever_can_add_a_test_outdates_the_lists() {
    let project = package()
        .with("build.rs", "fn main() {}")
        .with("tests/c.rs", "#[cfg(scripted)] #[test] fn alpha() {}\n#[cfg(feature = \"f\")] #[test] fn alpha_f() {}")
        .with_features("default = []\nf = []");
    for (file, old, new) in [
        ("tests/b.rs", "fn beta", "fn alpha_beta"),
        (
            "src/lib.rs",
            "fn from_macro() {}",
            "fn from_macro() {} #[test] fn alpha_made() {}",
        ),
        (
            "src/lib.rs",
            "#[test] fn unit",
            "/// ```\n/// ```\npub fn alphabet() {}\n#[test] fn unit",
        ),
        (
            "build.rs",
            "{}",
            "{ println!(\"cargo::rustc-cfg=scripted\") }",
        ),
        ("Cargo.toml", "default = []", "default = [\"f\"]"),
    ] {
        project.report(&["test"]);
        let before = totals(&project.report(&["test", "alpha"]))[0];
        project.replace(file, old, new);
        assert_eq!(totals(&by_name(&project, "alpha"))[0], before + 1, "{file}");
    }
    project.write("tests/new.rs", "#[test] fn alpha() {}");
    assert_has(untested(&by_name(&project, "alpha")), "lib");
}

#[test]
fn a_proc_macro_a_harness_and_a_program_that_a_test_runs_are_never_missed() {
    let maker = "#[proc_macro] pub fn make(_: proc_macro::TokenStream) -> proc_macro::TokenStream { \"#[test] fn old() {}\".parse().unwrap() }";
    let project = Project::lib("#[test] fn wanted() {}")
        .with("Cargo.toml", manifest("demo", "[dependencies]\nmaker.path = \"maker\"\n[[test]]\nname = \"own\"\nharness = false\n[workspace]\n"))
        .with("maker/Cargo.toml", manifest("maker", "[lib]\nproc-macro = true\n"))
        .with("maker/src/lib.rs", maker)
        .with("tests/made.rs", "maker::make!();")
        .with("tests/own.rs", "fn main() { std::fs::write(\"../ran\", \"\").unwrap() }");
    project.report(&["test"]);
    project.sh("rm ../ran");
    assert_has(untested(&project.report(&["test", "wanted"])), "test:made");
    assert!(project.outside("ran").exists());
    project.replace("maker/src/lib.rs", "fn old", "fn wanted");
    assert_eq!(totals(&by_name(&project, "wanted")), [2, 0, 0]);

    let project = package().with(
        "tests/runs.rs",
        "#[test] fn runs() { let dir = std::env::current_exe().unwrap().join(\"../../examples/e\");
         let path: std::path::PathBuf = dir.ancestors().nth(6).unwrap().join(\"examples/e\");
         assert!(std::process::Command::new(path).status().unwrap().success()); }",
    );
    assert_eq!(project.report(&["test"])["status"], "ok");
    project.write("examples/e.rs", "fn main() { panic!() }");
    assert_eq!(totals(&project.report(&["test", "runs"])), [0, 1, 0]);
}

#[test]
fn failed_first_stops_at_a_failure_and_else_runs_the_rest_once() {
    let project = package().with(
        "tests/b.rs",
        "#[test] fn beta() { assert!(std::fs::create_dir(\"../ran\").is_ok()) }",
    );
    project.replace("tests/a.rs", ", 1)", ", 2)");
    assert_eq!(
        totals(&project.report(&["test", "--failed-first"])),
        [3, 1, 0]
    );
    project.sh("rmdir ../ran");
    let mut mcp = Mcp::start(&project, &[]);
    let report = mcp.poll("test", json!({"failed_first": true}));
    assert_eq!(
        (totals(&report), &report["status"]),
        ([0, 1, 0], &json!("failed"))
    );
    assert_eq!(untested(&report), "demo (example:e, doctests, lib, test:b)");

    project.replace("tests/a.rs", ", 2)", ", 1)");
    let report = project.report(&["test", "--failed-first"]);
    assert_eq!(
        (totals(&report), untested(&report)),
        ([4, 0, 0], String::new())
    );

    // Now `beta` fails. Once it passes, the broken example is found.
    assert_eq!(totals(&project.report(&["test"])), [3, 1, 0]);
    project.sh("rmdir ../ran");
    project.write("examples/e.rs", "fn main() { missing }");
    assert_eq!(
        column(&project.report(&["test", "--failed-first"]), "code"),
        ["E0425"]
    );
}

#[test]
fn a_slow_failure_names_the_flag_that_answers_sooner() {
    let project = package().with(
        "tests/b.rs",
        "#[test] fn beta() { std::thread::sleep(std::time::Duration::from_secs(5)); panic!() }",
    );
    assert_has(
        &project.report(&["test"])["hint"],
        "--failed-first answers sooner",
    );
}

/// `top` uses `base` and `leaf`, and turns on a feature of `base`. `tool` has `leaf` for its tests.
fn workspace() -> Project {
    let mut project = Project::empty().with(
        "Cargo.toml",
        "[workspace]\nresolver = \"2\"\nmembers = [\"base\", \"leaf\", \"tool\", \"top\", \"user\"]\n",
    );
    for (name, rest) in [
        ("base", "[features]\nwide = []"),
        ("leaf", "[dependencies]\nbase.path = \"../base\""),
        ("tool", "[dev-dependencies]\nleaf.path = \"../leaf\""),
        (
            "top",
            "[dependencies]\nleaf.path = \"../leaf\"\nbase = { path = \"../base\", features = [\"wide\"] }",
        ),
        ("user", "[dependencies]\ntool.path = \"../tool\""),
    ] {
        let source = format!(
            "pub const IS_WIDE: bool = cfg!(feature = \"wide\");\n#[test] fn in_{name}() {{}}\n"
        );
        project = project
            .with(&format!("{name}/Cargo.toml"), manifest(name, rest))
            .with(
                &format!("{name}/src/lib.rs"),
                format!("#![allow(unexpected_cfgs)]\n{source}"),
            );
    }
    project
        .with(
            "leaf/tests/wide.rs",
            "#[test] fn is_wide() { assert!(base::IS_WIDE) }\n",
        )
        .with("leaf/data.txt", "")
        .with("README.md", "")
        .committed()
}

#[test]
fn fewer_packages_keep_the_features_of_the_workspace() {
    let project = workspace();
    project.report(&["test"]);
    let report = by_name(&project, "is_wide");
    assert_eq!(report["status"], "ok");
    assert_has(&report["ran"], "-p leaf -p top --test wide");
    assert_has(&by_name(&project, "in_leaf")["ran"], "--lib -p leaf -p top");
}

#[test]
fn affected_follows_dependencies_and_what_each_target_read() {
    let project = workspace();
    let packages_left_out = |flags: &[&str]| {
        let report = project.report(&[&["test", "--affected"], flags].concat());
        assert_eq!(report["status"], "ok", "{report}");
        untested(&report).replace(" (doctests, lib)", "")
    };
    project.report(&["test"]);
    assert_eq!(
        packages_left_out(&[]),
        "base; leaf (doctests, lib, test:wide); tool; top; user"
    );
    for (file, left_out) in [
        ("leaf/src/lib.rs", "base; user"),
        ("leaf/data.txt", "base; user"),
        ("leaf/new.rs", "base; user"),
        ("leaf/tests/wide.rs", "base; leaf; tool; top; user"),
        (
            "user/src/lib.rs",
            "base; leaf (doctests, lib, test:wide); tool; top",
        ),
        ("base/src/lib.rs", "user"),
        ("README.md", ""),
        ("user/Cargo.toml", ""),
    ] {
        project.sh(&format!("echo >> {file}"));
        assert_eq!(packages_left_out(&[]), left_out, "{file}");
        project.sh("git checkout -q . && git clean -fq");
    }

    project.write(
        "user/tests/reads.rs",
        "#[test] fn reads() { std::fs::read(\"../leaf/data.txt\").unwrap(); }",
    );
    project
        .sh("git add . && git commit -qm reads && echo >> leaf/data.txt && git commit -qam data");
    assert_eq!(packages_left_out(&["--since", "HEAD~"]), "base");
    let report =
        Mcp::start(&project, &[]).poll("test", json!({"affected": true, "since": "HEAD~"}));
    assert_eq!(untested(&report), "base (doctests, lib)");
    assert_has(
        project.refusal(&["check", "--affected"]),
        "accepted by test only",
    );
}
