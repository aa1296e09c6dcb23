//! Holds the program to all that the first release offered. Nothing here may be changed or removed.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::lsp::Lsp;
use crate::support::mcp::Mcp;
use crate::support::report::{assert_valid, column};
use crate::support::*;

const SCHEMA: &str = include_str!("../../fixtures/first-release/report.schema.json");
const SAVED_REPORT: &str = include_str!("../../fixtures/first-release/report.json");

const BUDGET_FLAGS: &[&str] = &["--max-diagnostics 3", "--max-bytes 2000", "--no-limit"];
const REPORT_FLAGS: &[&str] = &[
    "--format human",
    "--format json",
    "--format github",
    "--format sarif",
    "--only error",
    "--file src",
    "--since HEAD",
    "--full",
    "--explain",
    "--analyzer",
    "--deny-warnings",
    "--fix",
    "--apply 12345",
    "--dry-run",
    "--from a.json b.json",
];
/// These reach cargo as they are.
const CARGO_FLAGS: &[&str] = &[
    "--workspace",
    "--exclude x",
    "-p demo",
    "--lib",
    "--bins",
    "--bin x",
    "--tests",
    "--test x",
    "--examples",
    "--example x",
    "--benches",
    "--bench x",
    "--all-targets",
    "--features x",
    "--all-features",
    "--no-default-features",
    "--release",
    "--profile dev",
    "--target x",
    "--jobs=1",
    "--offline",
    "--locked",
    "--frozen",
    "--manifest-path=Cargo.toml",
    "--target-dir=out",
];
const OTHER_CARGO_FLAGS: &[&str] = &[
    "--all",
    "--package demo",
    "-F x",
    "-r",
    "-j 1",
    "--no-locked",
    "--doc",
];

/// Each tool's arguments with their types.
const TOOLS: &[(&str, &str)] = &[
    (
        "check",
        "path:string checker:string args:array only:array files:array since:string full:boolean explain:boolean \
         analyzer:boolean max_diagnostics:integer max_bytes:integer",
    ),
    (
        "fix",
        "path:string checker:string args:array only:array files:array apply:array dry_run:boolean",
    ),
    ("test", "path:string args:array max_diagnostics:integer"),
    ("explain", "code:string path:string"),
    ("workspace", "path:string"),
];

#[test]
fn every_subcommand_takes_its_flags() {
    let of_checks = [BUDGET_FLAGS, REPORT_FLAGS, CARGO_FLAGS, OTHER_CARGO_FLAGS].concat();
    let of_mcp = [
        "--workspace .",
        "--disable-tool fix",
        "--analyzer",
        "--watch",
        "--wait 1.5",
        "--http x",
        "--no-locked",
    ];
    let mut subcommands = vec![
        ("explain E0308", vec!["--format json"]),
        (
            "workspace",
            vec![
                "--manifest-path Cargo.toml",
                "--max-bytes 2000",
                "--format json",
            ],
        ),
        ("mcp", [BUDGET_FLAGS, &of_mcp].concat()),
        ("lsp", vec!["--analyzer", "--max-diagnostics 3", "--stdio"]),
        ("hook", vec![""]),
    ];
    for checker in [
        "",
        "diag",
        "check",
        "clippy",
        "doc",
        "build",
        "test",
        "test one two",
    ] {
        subcommands.push((checker, of_checks.clone()));
    }
    let project = Project::empty();
    for (subcommand, flags) in subcommands {
        for flag in flags {
            // Help comes only once the words before it have been accepted.
            let answer = project.run(&[words(subcommand), words(flag), vec!["--help"]].concat());
            assert!(
                answer.out.contains("Usage:"),
                "{subcommand} {flag}: {}{}",
                answer.out,
                answer.err
            );
        }
    }
}

#[test]
fn cargo_flags_reach_cargo() {
    let project = Project::lib(CLEAN);
    let flags: Vec<&str> = CARGO_FLAGS.iter().flat_map(|flag| words(flag)).collect();
    let ran = project.report(&flags)["ran"].to_string();
    for flag in CARGO_FLAGS {
        assert_has(&ran, flag);
    }
    let lints = "-- -A dead_code -Wclippy::pedantic -D unused -F unsafe_code";
    assert_has(
        &project.report(&[vec!["clippy"], words(lints)].concat())["ran"],
        lints,
    );
    let filters = "-- one --exact --skip two --skip=three --include-ignored";
    assert_has(
        &project.report(&[vec!["test", "--lib"], words(filters)].concat())["ran"],
        filters,
    );
}

#[test]
fn exit_codes_keep_their_meaning() {
    let project = Project::lib(UNUSED_MUT);
    assert_eq!(project.run(&[]).code, 0);
    assert_eq!(project.run(&["--deny-warnings"]).code, 1);
    assert_eq!(project.run(&["explain", "E0308"]).code, 0);
    assert_eq!(project.run(&["explain", "E9999"]).code, 2);
    assert_eq!(project.run(&["--no-such-flag"]).code, 2);
    assert_eq!(project.run(&["hook", "--no-such-flag"]).code, 0);
    project.write("src/lib.rs", BROKEN);
    assert_eq!(project.run(&[]).code, 1);
    assert_eq!(Project::empty().run(&[]).code, 2);
}

#[test]
fn every_tool_takes_its_arguments() {
    let project = Project::lib(CLEAN).committed();
    let mut mcp = Mcp::start(&project, &[]);
    let listed = mcp.request("tools/list", json!({}))["result"]["tools"].take();
    let values = json!({
        "path": "src", "checker": "build", "args": ["--lib"], "only": ["error"], "files": ["src"], "since": "HEAD",
        "full": true, "explain": true, "analyzer": false, "max_diagnostics": 3, "max_bytes": 2000, "apply": [],
        "dry_run": true, "code": "E0308",
    });
    for (tool, arguments) in TOOLS {
        let schema = &listed
            .as_array()
            .unwrap()
            .iter()
            .find(|listed| listed["name"] == *tool)
            .unwrap()["inputSchema"];
        assert_eq!(
            schema["required"],
            if *tool == "explain" {
                json!(["code"])
            } else {
                Value::Null
            }
        );
        let mut given = json!({});
        for (name, ty) in words(arguments)
            .iter()
            .map(|argument| argument.split_once(':').unwrap())
        {
            assert_eq!(schema["properties"][name]["type"], ty, "{tool} {name}");
            given[name] = values[name].clone();
        }
        let call = mcp.begin(tool, given);
        let (text, is_error) = mcp.text(call);
        assert!(!is_error, "{tool}: {text}");
    }
    let overview = project.run(&["workspace"]).out;
    assert_has(
        overview,
        r#""packages":[{"name":"demo","dir":".","targets":["lib"]"#,
    );
}

#[test]
fn settings_in_the_manifest_and_in_the_editor_apply() {
    let source =
        "pub fn f(v: &[u8]) -> bool { v.len() == 0 }\npub fn g(v: &[u8]) -> bool { v.len() < 1 }\n";
    for table in ["package.metadata.diag", "workspace.metadata.diag"] {
        let settings = format!(
            "[{table}]\nchecker = \"clippy\"\nargs = [\"--lib\", \"--\", \"-D\", \"warnings\"]\n"
        );
        let report = Project::lib(source)
            .with("Cargo.toml", manifest("demo", &settings))
            .report(&[]);
        assert_eq!(
            (&report["status"], column(&report, "code")[0]),
            (&json!("failed"), "clippy::len_zero")
        );
    }
    let project = Project::lib(source);
    let settings =
        json!({"checker": "clippy", "args": ["--", "-D", "warnings"], "maxDiagnostics": 1});
    let mut lsp = Lsp::start_with(&project, &[], json!({"initializationOptions": settings}));
    lsp.until(|lsp| lsp.checks_done() > 0);
    let marks = lsp.wait_for_marks("src/lib.rs", 1);
    assert_eq!(
        [&marks[0]["code"], &marks[0]["severity"]],
        [&json!("clippy::len_zero"), &json!(1)]
    );
}

/// The way to each field that a schema describes, such as `diagnostics.fixes.id`.
fn described_fields(schema: &Value, root: &Value, way: &str, fields: &mut BTreeSet<String>) {
    if let Some(reference) = schema["$ref"].as_str() {
        described_fields(root.pointer(&reference[1..]).unwrap(), root, way, fields);
    }
    for inner in schema["oneOf"]
        .as_array()
        .into_iter()
        .flatten()
        .chain(schema.get("items"))
    {
        described_fields(inner, root, way, fields);
    }
    for (name, inner) in schema["properties"].as_object().into_iter().flatten() {
        fields.insert(format!("{way}{name}"));
        described_fields(inner, root, &format!("{way}{name}."), fields);
    }
}

fn has_field(value: &Value, way: &str) -> bool {
    match (value, way.split_once('.')) {
        (Value::Array(items), _) => items.iter().any(|item| has_field(item, way)),
        (_, Some((name, rest))) => has_field(&value[name], rest),
        (_, None) => !value[way].is_null(),
    }
}

/// Reports that between them have a use for every field.
fn reports_of_every_kind() -> Vec<Value> {
    let calls: String = (0..300)
        .map(|n| format!("pub fn f{n}() {{ two(1); }}\n"))
        .collect();
    let broken = format!("fn two(_: u8, _: u8) {{}}\n{calls}pub fn g() -> u8 {{ true }}\n");
    let gated: String = (0..12)
        .map(|n| format!("[[example]]\nname = \"e{n}\"\nrequired-features = [\"x\"]\n"))
        .collect();
    let mut pair = Project::pair(
        &format!("{broken}{UNUSED_MUT}"),
        "pub fn g() -> u32 { false }\n",
    )
    .with(
        "a/Cargo.toml",
        manifest("a", &format!("[features]\nx = []\n{gated}")),
    );
    for n in 0..12 {
        pair.write(&format!("a/examples/e{n}.rs"), "fn main() {}\n");
    }
    pair = pair.committed().with("a/src/loose.rs", "");
    pair.cwd = pair.path("a");
    let mut reports = vec![
        pair.report(&["--no-such-flag"]),
        pair.report(&["--explain", "--analyzer", "--no-limit"]),
        pair.report(&["--max-bytes", "1000"]),
        pair.report(&["--max-bytes", "2500", "--only", "E0061"]),
        pair.report(&["--full", "--max-diagnostics", "2"]),
    ];

    let modules: String = (0..40)
        .map(|n| format!("pub mod module_with_a_long_name_{n};\n"))
        .collect();
    let failing = "#[test] fn one() { panic!(\"1\") }\n#[test] fn two() { panic!(\"2\") }\n";
    let fixable = Project::lib(&format!("{modules}{failing}"));
    for n in 0..40 {
        fixable.write(&format!("src/module_with_a_long_name_{n}.rs"), UNUSED_MUT);
    }
    fixable.sh("chmod a-w src/module_with_a_long_name_0.rs");
    reports.push(fixable.report(&["--fix", "--dry-run"]));
    reports.push(fixable.report(&["--fix", "--dry-run", "--max-bytes", "1000"]));
    reports.push(fixable.report(&["test", "--lib", "--max-diagnostics", "1"]));
    reports
}

#[test]
fn reports_still_have_every_field_with_its_type() {
    let (schema, reports): (Value, _) = (
        serde_json::from_str(SCHEMA).unwrap(),
        reports_of_every_kind(),
    );
    for report in &reports {
        assert_valid(report, schema.clone());
    }
    let mut fields = BTreeSet::new();
    described_fields(&schema, &schema, "", &mut fields);
    assert!(fields.contains("diagnostics.fixes.edits.span.start.byte"));
    fields.retain(|field| !reports.iter().any(|report| has_field(report, field)));
    assert_eq!(fields, BTreeSet::new());
}

#[test]
fn a_report_saved_by_the_first_release_fits_todays_schema() {
    assert_eq!(
        column(&report::verified(SAVED_REPORT), "code"),
        ["E0061", "unused_mut"]
    );
}
