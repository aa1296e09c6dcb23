//! `expand`, and the editor's rename fix, with the real rust-analyzer.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::lsp::{Lsp, at};
use crate::support::mcp::Mcp;
use crate::support::*;

const MACROS: &str = r#"
#[proc_macro_derive(Hello, attributes(hello))]
pub fn hello(_: TokenStream) -> TokenStream {
    "fn hello() -> u8 { 1 }".parse().unwrap()
}
#[proc_macro_attribute]
pub fn twin(_: TokenStream, item: TokenStream) -> TokenStream {
    format!("{item} fn twin() {{}}").parse().unwrap()
}
"#;

const USES_MACROS: &str = r#"macro_rules! square { ($e:expr) => { $e * $e }; }
macro_rules! getters { ($($name:ident),*) => { $(pub fn $name() -> u8 { square!(2) })* }; }
#[derive(Debug, pm::Hello)]
#[hello(loudly)]
pub struct Plain;
getters!(
    first,
    second
);
pub fn pair() -> (&'static str, u8, u8) { ("é𝄞", square!(1 + 2), square!(3)) }
#[pm::twin]
pub fn wrapped() -> u8 {
    square!(4)
}
#[cfg(windows)]
pub fn gated() -> u8 { square!(5) }
pub mod inner {
    #[cfg_attr(all(), derive(pm::Hello))]
    #[derive(Clone, Copy)]
    pub struct Conditional;
}
#[cfg(feature = "extra")]
mod extra;
pub fn broken() { missing!(); }
#[cfg(miri)]
macro_rules! mode { () => { "miri" }; }
#[cfg(not(miri))]
macro_rules! mode { () => { "plain" }; }
pub const MODE: &str = mode!();
"#;

fn project() -> Project {
    let project = Project::lib(&format!("\u{feff}{}", USES_MACROS.replace('\n', "\r\n")));
    let project = project.with_proc_macro(MACROS);
    project.replace(
        "Cargo.toml",
        "[workspace]",
        "[features]\nextra = []\n[workspace]",
    );
    project
        .with("src/extra.rs", "pub fn f() -> u8 { square!(6) }\n")
        .with("src/stray.rs", "pub fn f() -> u8 { square!(7) }\n")
}

fn expand(mcp: &mut Mcp, arguments: Value) -> String {
    let id = mcp.begin("expand", arguments);
    let (text, is_error) = mcp.text(id);
    assert_eq!(is_error, text.starts_with("error: "), "{text}");
    text
}

#[test]
fn each_kind_of_location_gets_its_expansion_or_the_reason() {
    let project = project();
    let mut mcp = Mcp::start(&project, &["--format", "text"]);
    let lines = [
        "3", "3:21", "4", "7", "10", "10:67", "11", "13", "16", "18", "19", "24", "29",
    ];
    let mut locations = lines.map(|it| format!("src/lib.rs:{it}")).to_vec();
    locations.extend(["src/extra.rs:1", "src/stray.rs:1"].map(String::from));
    let mut answers = String::new();
    for at in locations {
        answers += &format!("> {at}\n");
        answers += &expand(&mut mcp, json!({"at": at}));
        answers.push('\n');
    }
    insta::assert_snapshot!(answers, @r#"
    > src/lib.rs:3
    // derive(Debug) at src/lib.rs:3:10: it is built into the compiler, and rust-analyzer cannot expand it
    // derive(Hello) at src/lib.rs:3:21
    fn hello() -> u8 {
        1
    }
    > src/lib.rs:3:21
    // derive(Hello) at src/lib.rs:3:21
    fn hello() -> u8 {
        1
    }
    > src/lib.rs:4
    error: src/lib.rs:4 has no macro call, derive or attribute macro; the nearest lines with one are 3 (`derive(Debug)`), 6 (`getters!`), 10 (`square!`), 11 (`#[twin]`)
    > src/lib.rs:7
    // getters! at src/lib.rs:6:1
    pub fn first() -> u8 {
        2 * 2
    }
    pub fn second() -> u8 {
        2 * 2
    }
    > src/lib.rs:10
    // square! at src/lib.rs:10:50
    (1 + 2) * (1 + 2)
    // square! at src/lib.rs:10:66
    3 * 3
    > src/lib.rs:10:67
    // square! at src/lib.rs:10:66
    3 * 3
    > src/lib.rs:11
    // #[twin] at src/lib.rs:11:7
    pub fn wrapped() -> u8 {
        4 * 4
    }
    fn twin() {}
    > src/lib.rs:13
    // square! at src/lib.rs:13:5
    4 * 4
    > src/lib.rs:16
    // square! at src/lib.rs:16:24: it is behind `cfg(windows)`, and shown with the macros of the present features and target; if that is off, run `cargo diag expand` with a `--target` or features that meet it
    5 * 5
    > src/lib.rs:18
    // derive(Hello) at src/lib.rs:18:34
    fn hello() -> u8 {
        1
    }
    > src/lib.rs:19
    error: no expansion of `derive(Clone)`, `derive(Copy)` at src/lib.rs:19:14: it is built into the compiler, and rust-analyzer cannot expand it
    > src/lib.rs:24
    error: no expansion of `missing!` at src/lib.rs:24:19: rust-analyzer failed with "unresolved macro `missing!`"; `check` shows what the compiler says
    > src/lib.rs:29
    // mode! at src/lib.rs:29:24
    "plain"
    > src/extra.rs:1
    error: no expansion of `square!` at src/extra.rs:1:20: it is behind `cfg(feature = "extra")`, and rust-analyzer cannot expand it with the present features and target; if that is off, run `cargo diag expand` with `--features demo/extra`
    > src/stray.rs:1
    error: no expansion of `square!` at src/stray.rs:1:20: no target includes this file as a module
    "#);

    // A path may start from the directory, and an edit is seen.
    project.replace("src/lib.rs", "$e * $e", "$e + $e");
    let answer = expand(&mut mcp, json!({"at": "lib.rs:13", "path": "src"}));
    assert_eq!(answer, "// square! at src/lib.rs:13:5\n4 + 4");

    project.replace("pm/src/lib.rs", "format!", "no_such_macro!");
    for line in [3, 11] {
        let answer = expand(&mut mcp, json!({"at": format!("src/lib.rs:{line}")}));
        assert_has(answer, "did not build; `check` shows why");
    }
}

#[test]
fn the_command_line_takes_features_and_a_path_from_the_root() {
    let mut project = project();
    project.cwd = project.path("src");
    let answer = project.run(&["expand", "src/extra.rs:1", "--features", "extra"]);
    let expansion = json!({"name": "square!", "at": "src/extra.rs:1:20", "code": "6 * 6"});
    assert_eq!(answer.code, 0);
    assert_eq!(
        serde_json::from_str::<Value>(&answer.out).unwrap(),
        json!({"status": "ok", "expansions": [expansion]})
    );
}

#[test]
fn a_bad_location_is_refused_before_rust_analyzer_is_needed() {
    let project = project().with_env("CARGO_DIAG_ANALYZER", "no-such-program");
    for (at, reason) in [
        ("src/lib.rs", "is not FILE:LINE"),
        ("src/lib.rs:0", "has no line 0"),
        ("src/lib.rs:99", "has no line 99"),
        ("src/none.rs:1", "does not exist"),
        ("Cargo.toml:1", "cannot be read as a Rust file"),
        ("src/lib.rs:5", "the nearest lines with one are 3 (`derive"),
        ("src/lib.rs:3", "rust-analyzer does not run"),
    ] {
        assert_has(project.refusal(&["expand", at]), reason);
    }
    let outside = project.outside("other.rs");
    std::fs::write(&outside, "secret!();\n").unwrap();
    let at = format!("{}:1", outside.display());
    let answer = Mcp::start(&project, &[]).call("expand", json!({"at": at}));
    assert_has(&answer["message"], "outside the folders");
}

#[test]
fn a_call_that_runs_out_of_time_says_to_call_again() {
    let project = Project::lib("pub fn f() { todo!() }\n").with_gate();
    project.shut_gate();
    let mut mcp = Mcp::of(project.command(&["mcp", "--wait", "1"])).shake_hands();
    let answer = mcp.call("expand", json!({"at": "src/lib.rs:1"}));
    assert_has(&answer["message"], "call again");
    project.open_gate();
    eventually("it has loaded", || {
        let id = mcp.begin("expand", json!({"at": "src/lib.rs:1"}));
        mcp.text(id).0.contains("not yet implemented")
    });
}

const USER: &str = "b/src/lib.rs";
const IMPORTS_PRICE: &str = "\
use a::price;
pub struct Cart { pub price: u32 }
pub fn total(cart: &Cart) -> u32 {
    let price = price(1) + cart.price;
    price + 1
}
pub fn cart() -> Cart { Cart { price: price(2) } }
pub fn given(price: fn(u32) -> u32) -> u32 { price(3) }
pub fn all() -> Vec<u32> { [4].into_iter().map(price).collect() }
pub mod other {
    fn price() {}
    pub fn f() { price() }
}
#[cfg(test)]
mod tests {
    use super::*;
    #[test]
    fn free() { assert_eq!(price(0), 0); }
}
";

fn with_price_renamed(text: &str) -> String {
    let mut text = text.replace("a::price", "a::cost");
    for call in ["price(0)", "price(1)", "price(2)", "map(price)"] {
        text = text.replace(call, &call.replace("price", "cost"));
    }
    text
}

/// `price` is renamed to `cost` in its definition alone. An integration test and the member `c`
/// are behind `b`, which fails.
fn half_renamed() -> Project {
    let dependencies = "[dependencies]\na = { path = \"../a\" }\nb = { path = \"../b\" }\n";
    let project = Project::pair("pub fn price(n: u32) -> u32 { n }\n", IMPORTS_PRICE)
        .with(
            "b/tests/t.rs",
            "\u{feff}#[test]\r\nfn t() { ('é', a::price(5)); }\r\n",
        )
        .with("c/Cargo.toml", manifest("c", dependencies))
        .with(
            "c/src/lib.rs",
            "macro_rules! six { () => { a::price(6) }; }\npub fn f() -> u32 { six!() }\n",
        );
    project.replace("Cargo.toml", "\"b\"", "\"b\", \"c\"");
    let project = project.committed();
    project.replace("a/src/lib.rs", "price", "cost");
    project
}

fn start_editor(project: &Project, flags: &[&str], resolves: bool) -> Lsp {
    let actions = json!({"dataSupport": resolves, "resolveSupport": {"properties": ["edit"]}});
    let params = json!({"capabilities": {"textDocument": {"codeAction": actions}}});
    let mut lsp = Lsp::start_with(project, flags, params);
    lsp.open(USER, &project.read(USER));
    lsp.until(|lsp| json!(lsp.marks(USER)).to_string().contains("was renamed"));
    lsp
}

fn rename_action(lsp: &mut Lsp) -> Value {
    let actions = lsp.actions(USER, &json!({"start": at(0, 0), "end": at(3, 0)}));
    let is_rename = |it: &&Value| it["title"].to_string().contains("at all its uses");
    actions.iter().find(is_rename).unwrap().clone()
}

/// The files that an action edits, as they would be afterwards. `buffers` hide their files.
fn edited(action: &Value, project: &Project, buffers: &[(&str, &str)]) -> BTreeMap<String, String> {
    let mut texts = BTreeMap::new();
    for (uri, edits) in action["edit"]["changes"].as_object().unwrap() {
        let path = lsp_types::Url::parse(uri).unwrap().to_file_path().unwrap();
        let file = path.strip_prefix(&project.root).unwrap().to_str().unwrap();
        let buffer = buffers.iter().find(|(name, _)| *name == file);
        let text = buffer.map_or(project.read(file), |(_, text)| (*text).to_owned());
        let mut text: Vec<char> = text.trim_start_matches('\u{feff}').chars().collect();
        for edit in edits.as_array().unwrap().iter().rev() {
            let [start, end] = ["start", "end"].map(|end| {
                let number = |name: &str| edit["range"][end][name].as_u64().unwrap() as usize;
                let before = text.split_inclusive(|c| *c == '\n').take(number("line"));
                before.map(<[char]>::len).sum::<usize>() + number("character")
            });
            text.splice(start..end, edit["newText"].as_str().unwrap().chars());
        }
        texts.insert(file.to_owned(), text.into_iter().collect());
    }
    texts
}

#[test]
fn an_editors_rename_reaches_all_crates_and_unsaved_buffers_in_both_modes() {
    for (flags, resolves) in [(&[][..], false), (&["--analyzer"][..], true)] {
        let project = half_renamed();
        let mut lsp = start_editor(&project, flags, resolves);
        let definition = format!("// Unsaved.\n{}", project.read("a/src/lib.rs"));
        let user = format!("\n{IMPORTS_PRICE}pub fn unsaved() -> u32 {{ price(1) }}\n");
        lsp.open("a/src/lib.rs", &definition);
        lsp.edit(USER, json!({"text": user}));

        let mut action = rename_action(&mut lsp);
        assert_eq!(action["edit"].is_null(), resolves);
        if resolves {
            let id = lsp.send("codeAction/resolve", action.clone());
            lsp.notify("$/cancelRequest", json!({"id": id}));
            assert_eq!(lsp.response(id)["error"]["code"], -32800);
            action = lsp.request("codeAction/resolve", action)["result"].take();
        }
        let expected = [
            (USER, user.clone()),
            (
                "b/tests/t.rs",
                project.read("b/tests/t.rs").replace('\u{feff}', ""),
            ),
            ("c/src/lib.rs", project.read("c/src/lib.rs")),
        ];
        let expected = expected.map(|(file, text)| (file.to_owned(), with_price_renamed(&text)));
        assert_eq!(edited(&action, &project, &[(USER, &user)]), expected.into());
        assert_eq!(action["title"], "rename `price` to `cost` at all its uses");
        assert_eq!(lsp.shown(), [""; 0]);
        assert_eq!(project.read(USER), IMPORTS_PRICE);
    }
}

#[test]
fn an_editors_rename_names_what_it_leaves_and_refuses_a_capture() {
    let project = half_renamed();
    let mut lsp = start_editor(&project, &[], true);
    let example = "/// ```\n/// a::price(1);\n/// ```\npub fn g() {}\n";
    lsp.edit(USER, json!({"text": format!("{IMPORTS_PRICE}{example}")}));
    let action = rename_action(&mut lsp);
    let response = lsp.request("codeAction/resolve", action);
    assert!(response["result"]["edit"].is_object(), "{response}");
    assert_has(lsp.shown()[0], "b/src/lib.rs: `price` is left at 21:8");

    let capture = "pub fn g(cost: fn(u32) -> u32) -> u32 { cost(1) + price(1) }\n";
    lsp.edit(USER, json!({"text": format!("{IMPORTS_PRICE}{capture}")}));
    let action = rename_action(&mut lsp);
    let response = lsp.request("codeAction/resolve", action);
    assert_has(&response["error"]["message"], "the rename is refused");
}

#[test]
fn without_rust_analyzer_the_uses_of_an_import_follow_it() {
    let project = half_renamed().with_env("CARGO_DIAG_ANALYZER", "no-such-program");
    let other_words = r#"pub fn words() { print!("{price}{}", stringify!(price()), price = 1); }"#;
    let user = format!("{IMPORTS_PRICE}{other_words}\n");
    project.write(USER, &user);
    let mut lsp = start_editor(&project, &[], true);
    let action = rename_action(&mut lsp);
    let action = lsp.request("codeAction/resolve", action)["result"].take();
    let expected = [(USER.to_owned(), with_price_renamed(&user))];
    assert_eq!(edited(&action, &project, &[]), expected.into());
    assert_has(
        lsp.shown()[0],
        "only the code that the compiler has reached",
    );
}
