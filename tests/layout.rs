//! Holds `src/` to the map in docs/architecture.md.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ra_ap_syntax::ast::{self, AstNode, HasName};
use ra_ap_syntax::{Edition, SourceFile};

/// Each may use only those before it.
const LAYERS: &[&str] = &[
    "text",
    "log",
    "tasks",
    "file_lock",
    "options",
    "diagnostic",
    "json_report",
    "process",
    "workspace",
    "syntax",
    "checkers",
    "cfgs",
    "runs",
    "baseline",
    "session",
    "analyzer",
    "api",
    "enrich",
    "explain",
    "fix",
    "refactor",
    "report",
    "engine",
    "cli",
    "hook",
    "mcp",
    "lsp",
    "harness",
    "program",
    "testing",
];
const INTERFACES: &[&str] = &["cli", "hook", "mcp", "lsp"];

type Module = Vec<String>;

fn sources(dir: &Path) -> Vec<PathBuf> {
    let entries = dir.read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| {
            if path.is_dir() {
                sources(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

fn modules() -> BTreeMap<Module, String> {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let module = |file: &Path| -> Module {
        let way = file.strip_prefix(&src).unwrap().with_extension("");
        way.iter()
            .map(|name| name.to_str().unwrap().to_owned())
            .filter(|name| name != "mod")
            .collect()
    };
    let files = sources(&src)
        .into_iter()
        .filter(|file| !file.ends_with("src/lib.rs") && !file.ends_with("src/main.rs"));
    files
        .map(|file| (module(&file), std::fs::read_to_string(file).unwrap()))
        .collect()
}

/// Every path from `crate` or `super` in a module, made absolute. Inline test modules may use anything.
fn used_paths(module: &Module, text: &str) -> Vec<Module> {
    let root = SourceFile::parse(text, Edition::Edition2024).syntax_node();
    let mut used = Vec::new();
    for path in root
        .descendants()
        .filter_map(ast::Path::cast)
        .filter(|path| path.parent_path().is_none())
    {
        if path
            .syntax()
            .ancestors()
            .filter_map(ast::Module::cast)
            .any(|inline| inline.name().is_some())
        {
            continue;
        }
        let outer = path
            .syntax()
            .ancestors()
            .skip(2)
            .filter_map(ast::UseTree::cast)
            .filter_map(|tree| tree.path());
        let mut parts: Vec<String> = std::iter::once(path.clone())
            .chain(outer)
            .map(|path| path.to_string())
            .collect();
        parts.reverse();
        let whole = parts.join("::");
        let names = whole.split("::").skip(1).map(str::to_owned);
        match whole.split("::").next() {
            Some("crate") => used.push(names.collect()),
            Some("super") => used.push(
                module[..module.len() - 1]
                    .iter()
                    .cloned()
                    .chain(names)
                    .collect(),
            ),
            _ => {}
        }
    }
    used
}

#[test]
fn each_folder_uses_only_those_below_it() {
    let layer = |name: &str| {
        LAYERS
            .iter()
            .position(|layer| *layer == name)
            .unwrap_or_else(|| panic!("{name} has no layer"))
    };
    for (module, text) in modules() {
        for used in used_paths(&module, &text)
            .iter()
            .filter(|used| !used.is_empty() && used[0] != module[0])
        {
            assert!(
                layer(&used[0]) < layer(&module[0]),
                "{module:?} uses {used:?}"
            );
            assert!(
                !(INTERFACES.contains(&&*module[0]) && INTERFACES.contains(&&*used[0])),
                "{module:?} uses {used:?}"
            );
        }
    }
}

#[test]
fn each_module_says_what_its_job_is() {
    for (module, text) in modules() {
        assert!(text.starts_with("//! "), "{module:?}");
    }
}

#[test]
fn one_module_decides_how_a_path_is_spelled() {
    let asks_the_system =
        |text: &str| text.contains("canonicalize(") || text.contains("env::current_dir(");
    let deciders: Vec<Module> = modules()
        .into_iter()
        .filter(|(_, text)| asks_the_system(text))
        .map(|(module, _)| module)
        .collect();
    assert_eq!(deciders, [["workspace", "paths"]]);
}
