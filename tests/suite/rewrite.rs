//! `rewrite`, on the command line and through MCP. The matcher's own tests lie beside it.

use serde_json::{Value, json};

use crate::support::mcp::Mcp;
use crate::support::{Project, assert_has, assert_lacks};

const PAIR: &str = "pub fn pair(a: u8, b: u8) -> (u8, u8) {\n    (a, b)\n}\n";
const SWAP: [&str; 3] = ["rewrite", "pair($a, $b)", "pair($b, $a)"];

fn skipped(report: &Value) -> Vec<String> {
    let entries = report["fixed"]["skipped"].as_array().into_iter().flatten();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    entries
        .map(|it| format!("{}: {}", text(&it["id"]), text(&it["reason"])))
        .collect()
}

#[test]
fn every_match_is_rewritten_or_named() {
    let lib = r#"#![doc = include_str!("../README.md")]
pub mod windows;

/// Not pair(0, 1).
///
/// ```
/// demo::pair(2, 3);
/// ```
#[cfg(any())]
pub fn gated() {
    assert_eq!(pair(4, 5), (4, 5), "pair(0, 1)");
}

#[macro_export]
macro_rules! twice {
    ($a:expr) => {
        pair($a, 0)
    };
}
"#;
    let windows = "\u{feff}pub fn f() {\r\n    crate::pair(6, 7);\r\n}\r\n";
    let deep = format!(
        "fn f() {{ pair({}1{}, 2); }}",
        "(".repeat(200_000),
        ")".repeat(200_000)
    );
    let project = Project::lib(&format!("{lib}\n{PAIR}"))
        .with("src/deep.rs", &deep)
        .with("src/windows.rs", windows)
        .with(
            "README.md",
            "pair(0, 1)\n\n```rust\ndemo::pair(8, 9);\n```\n",
        );

    let preview = project.report(&[&SWAP[..], &["--dry-run"]].concat());
    assert_has(&preview["fixed"]["diff"], "+/// demo::pair(3, 2);");
    assert_eq!(project.read("src/windows.rs"), windows);

    let report = project.report(&SWAP);
    assert_eq!(report["status"], "ok");
    assert_eq!(report["fixed"]["applied"], 4);
    let swapped = lib
        .replace("(2, 3)", "(3, 2)")
        .replace("pair(4, 5)", "pair(5, 4)");
    assert_eq!(project.read("src/lib.rs"), format!("{swapped}\n{PAIR}"));
    assert_eq!(
        project.read("src/windows.rs"),
        windows.replace("6, 7", "7, 6")
    );
    assert_eq!(
        project.read("README.md"),
        "pair(0, 1)\n\n```rust\ndemo::pair(9, 8);\n```\n"
    );
    let left = skipped(&report);
    assert_eq!(left.len(), 2, "{left:?}");
    assert_has(&left[0], "src/deep.rs: not searched");
    assert_has(&left[1], "src/lib.rs: line 17 is left");
}

#[test]
fn only_a_file_that_was_formatted_is_formatted() {
    let body = "pub fn f() {\r\n  crate::pair(1, 2);\r\n}\r\n";
    let untidy = "pub fn f( ) { crate::pair(1, 2); }\n";
    let project = Project::lib(&format!("pub mod neat;\npub mod untidy;\n{PAIR}"))
        .with("rustfmt.toml", "tab_spaces = 2\nmax_width = 30\n")
        .with("src/neat.rs", body)
        .with("src/other.rs", body)
        .with("src/untidy.rs", untidy);
    let files = ["--file", "src/neat.rs", "--file", "src/untidy.rs"];
    project.report(
        &[
            &["rewrite", "pair($a, $b)", "pair($a + 100, $b + 100)"],
            &files[..],
        ]
        .concat(),
    );
    assert_eq!(
        project.read("src/neat.rs"),
        "pub fn f() {\r\n  crate::pair(\r\n    1 + 100,\r\n    2 + 100,\r\n  );\r\n}\r\n"
    );
    assert_eq!(
        project.read("src/untidy.rs"),
        untidy.replace("1, 2", "1 + 100, 2 + 100")
    );
    assert_eq!(project.read("src/other.rs"), body);
}

#[test]
fn a_refusal_writes_nothing_and_a_compile_error_is_the_answer() {
    let lib = format!("{PAIR}pub mod z;\npub fn f(a: u8) {{\n    pair(a, a);\n}}\n");
    let project = Project::lib(&lib).with("src/z.rs", "pub fn g() {\n    crate::pair(1, !2);\n}\n");
    let deep = "(".repeat(3_900);
    for (pattern, template, expected) in [
        ("pair($a, $b)", "x.$b", "would not parse at src/z.rs:2"),
        ("pair($a, $b)", "pair($c)", "the template has `$c`"),
        (
            "pairs($a, $b)",
            "f($a)",
            "nearest code:\nsrc/lib.rs:6: pair(a, a);",
        ),
        ("$x", "f($x)", "needs `--only` or `--of`"),
        (&deep, "f()", "the pattern"),
    ] {
        assert_has(project.refusal(&["rewrite", pattern, template]), expected);
    }
    assert_has(
        project.refusal(&[&SWAP[..], &["--only", "E0618"]].concat()),
        "no record for `E0618`",
    );

    let path = project.path("src/z.rs");
    let writable = path.metadata().unwrap().permissions();
    let mut read_only = writable.clone();
    read_only.set_readonly(true);
    std::fs::set_permissions(&path, read_only).unwrap();
    let shorten = ["rewrite", "pair($a, $b)", "pair($a)"];
    assert_has(project.refusal(&shorten), "src/z.rs is read-only");
    assert_eq!(project.read("src/lib.rs"), lib);

    std::fs::set_permissions(&path, writable).unwrap();
    let report = project.report(&shorten);
    assert_eq!(report["fixed"]["applied"], 2);
    assert_eq!(report["diagnostics"][0]["code"], "E0061");
}

#[test]
fn a_record_of_many_calls_says_how_to_rewrite_them() {
    let lib = format!(
        "pub struct Parser;
        impl Parser {{ pub fn parse(self, _: u8) {{}} }}
        pub fn make(_: u8) -> Parser {{ Parser }}
        pub fn f(i: u8) {{\n{}}}",
        "make(i)(i);\n".repeat(6)
    );
    let project = Project::lib(&lib).counting_cargo();
    let id = project.report(&[])["diagnostics"][0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    let answer = Mcp::start(&project, &[]).call("check", json!({}));
    let request = json!({"rewrite": "$f(i)", "to": "…", "only": [id]});
    let notes = answer["diagnostics"][0]["notes"].as_array().unwrap();
    assert!(
        notes.contains(&json!({"text": format!("to change all 6: fix {request}")})),
        "{answer}"
    );
    assert_has(
        project.text(&[]),
        &format!("cargo diag rewrite '$f(i)' '…' --only {id}"),
    );

    let checks = project.checks_run();
    let report = project.report(&["rewrite", "$f(i)", "$f.parse(i)", "--only", &id]);
    assert_eq!(report["status"], "ok");
    assert_eq!(
        project.read("src/lib.rs"),
        lib.replace(")(i)", ").parse(i)")
    );
    assert_eq!(project.checks_run(), checks + 1);

    project.write("src/lib.rs", lib.replacen("make(i)(i);", "", 1));
    assert_lacks(project.text(&[]), "rewrite");
}

#[test]
fn of_keeps_it_to_one_item() {
    let lib = "pub struct A;
pub struct B;
impl A {
    pub fn flip(&self, _: bool) {}
}
impl B {
    pub fn flip(&self) {}
}
pub fn f(a: &A, b: &B) {
    a.flip();
    b.flip();
    assert_eq!(a.flip(), b.flip());
    let _ = A::flip;
}
#[cfg(any())]
pub fn g(unknown: Unknown) {
    unknown.flip();
}
";
    let project = Project::lib(lib);
    let report = project.report(&["rewrite", "$x.flip()", "$x.flip(true)", "--of", "A::flip"]);
    assert_eq!(report["status"], "ok");
    assert_eq!(
        project.read("src/lib.rs"),
        lib.replace("a.flip()", "a.flip(true)")
    );
    assert_eq!(
        skipped(&report),
        [
            "src/lib.rs: line 17 is left: it matches, but rust-analyzer cannot tell whose use it is",
            "src/lib.rs: line 13 is left: the pattern does not match there",
        ]
    );
}
