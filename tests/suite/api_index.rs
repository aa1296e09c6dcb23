//! Holds the API index to rustdoc's listing of the standard library and of popular crates.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use cargo_diag::harness::ApiIndex;
use serde_json::Value;

use crate::support::*;

/// rustdoc shows these on every target, and the index only on their own.
const OTHER_TARGETS: [&str; 4] = ["darwin", "wasi", "wasip2", "windows"];
/// The headings under which a page lists an item's own members.
const MEMBER_SECTIONS: [&str; 5] = [
    "implementations",
    "variants",
    "fields",
    "required-",
    "provided-",
];
const MEMBER_KINDS: [&str; 6] = [
    "method",
    "tymethod",
    "associatedconstant",
    "associatedtype",
    "variant",
    "structfield",
];
const UNSTABLE: &str = "class=\"stab unstable\"";
/// rustc's codes for a path that is absent, private or unstable.
const REJECTIONS: [&str; 8] = [
    "E0425", "E0432", "E0433", "E0576", "E0599", "E0603", "E0624", "E0658",
];

/// An item that has a page.
struct Listed {
    path: String,
    members: BTreeSet<String>,
}

/// Lists the stable items of a module's directory, and of those below it.
fn listed_in(dir: &Path, module: &str) -> Vec<Listed> {
    let mut listed = Vec::new();
    for entry in dir.read_dir().unwrap() {
        let entry = entry.unwrap().path();
        let file = entry.file_name().unwrap().to_str().unwrap();
        let (path, page) = match file.split('.').collect::<Vec<_>>()[..] {
            [name] if module == "std::os" && OTHER_TARGETS.contains(&name) => continue,
            [name] => (format!("{module}::{name}"), entry.join("index.html")),
            ["keyword" | "attribute", ..] => continue,
            ["primitive", name, "html"] => (name.to_owned(), entry.clone()),
            [_, name, "html"] => (format!("{module}::{name}"), entry.clone()),
            _ => continue,
        };
        let Some(members) = stable_members(&fs::read_to_string(page).unwrap_or_default()) else {
            continue;
        };
        if entry.is_dir() {
            listed.extend(listed_in(&entry, &path));
        }
        // Such primitives as `tuple` have no name in code, and no members.
        if path.contains("::") || !members.is_empty() {
            listed.push(Listed { path, members });
        }
    }
    listed
}

/// Lists the stable members on a page. `None` for an unstable item, and for a redirection.
fn stable_members(page: &str) -> Option<BTreeSet<String>> {
    let (_, content) = page.split_once("id=\"main-content\"")?;
    let mut sections = content.split("<h2 id=\"");
    let head = sections.next()?.split("top-doc").next()?;
    if head.contains(UNSTABLE) {
        return None;
    }
    let mut members = BTreeSet::new();
    for section in sections.filter(|it| MEMBER_SECTIONS.iter().any(|title| it.starts_with(title))) {
        for element in section.split(" id=\"").filter(|it| !it.contains(UNSTABLE)) {
            // A repeated id ends in `-1` and so on.
            let id = element.split(['"', '-']).next()?;
            if let [kind, name] = id.split('.').collect::<Vec<_>>()[..]
                && MEMBER_KINDS.contains(&kind)
                && !name.starts_with(char::is_numeric)
            {
                members.insert(name.to_owned());
            }
        }
    }
    Some(members)
}

/// Runs a subcommand of cargo's in `dir`, with its build directory in there too.
fn cargo(dir: &Path, subcommand: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(dir);
    cargo.args([subcommand, "--target-dir=target"]);
    cargo
}

/// Makes the lines the library in `dir`, and returns those that name something which rustc does not
/// have or allow.
fn rejected_by_rustc(dir: &Path, lines: &[String]) -> BTreeSet<String> {
    fs::write(dir.join("src/lib.rs"), lines.join("\n")).unwrap();
    let mut check = cargo(dir, "check");
    let output = check.arg("--message-format=json").output().unwrap();
    let mut rejected = BTreeSet::new();
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        let message = &serde_json::from_str::<Value>(line).unwrap()["message"];
        if REJECTIONS
            .iter()
            .any(|code| message["code"]["code"] == *code)
        {
            for span in message["spans"].as_array().unwrap() {
                if span["is_primary"] == true {
                    rejected
                        .insert(lines[span["line_start"].as_u64().unwrap() as usize - 1].clone());
                }
            }
        }
    }
    rejected
}

fn open_index(dir: &Path) -> ApiIndex {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(ApiIndex::open(dir)).unwrap()
}

/// How the index of one crate differs from the truth.
struct Comparison {
    listed: usize,
    missing: Vec<String>,
    offered: usize,
    invented: BTreeSet<String>,
}

impl Comparison {
    /// Whether it has 99% of what is listed, and under 0.5% of what it offers does not exist.
    fn is_close(&self) -> bool {
        self.missing.len() * 100 <= self.listed && self.invented.len() * 200 < self.offered
    }
}

/// Compares the index of a crate with its pages under `docs`. The project in `dir` can use the
/// crate, and its library is overwritten.
fn compare(index: &ApiIndex, krate: &str, docs: &Path, dir: &Path) -> Comparison {
    let listed = listed_in(&docs.join(krate), krate);
    let mut in_rustdoc = BTreeSet::new();
    let mut missing = Vec::new();
    for Listed { path, members } in &listed {
        let found = index.members(path);
        in_rustdoc.insert(path.clone());
        if found.is_none() {
            missing.push(path.clone());
        }
        for name in members {
            in_rustdoc.insert(format!("{path}::{name}"));
            if found.iter().flatten().all(|member| member.name != *name) {
                missing.push(format!("{path}::{name}"));
            }
        }
    }
    println!(
        "{krate}: of {} listed, these are missing: {missing:#?}",
        in_rustdoc.len()
    );

    // rustdoc has no entry for a re-export or for the member of an alias, so rustc judges those.
    // A failed import would keep it from looking at members, so they go in a file of their own.
    let mut imports = vec!["use std::absent as _;".to_owned()];
    let mut functions = vec!["fn f() { let _ = u8::absent; }".to_owned()];
    let mut paths = BTreeSet::from_iter(index.paths_under(krate));
    paths.extend(
        listed
            .into_iter()
            .map(|it| it.path)
            .filter(|it| !it.contains("::")),
    );
    let mut offered = paths.len();
    for path in paths {
        if !in_rustdoc.contains(&path) {
            imports.push(format!("use {path} as _;"));
        }
        let ty = match &*path {
            "slice" => "<[u8]>",
            "array" => "<[u8; 1]>",
            "pointer" => "<*mut u8>",
            other => other,
        };
        for member in index.members(&path).unwrap_or_default() {
            let name = member.name;
            offered += 1;
            if !in_rustdoc.contains(&format!("{path}::{name}")) {
                let usage = if member.is_field {
                    format!("|it: {ty}| it.{name}")
                } else if member.is_behind_reference {
                    format!("<<{ty} as std::ops::Deref>::Target>::{name}")
                } else {
                    format!("{ty}::{name}")
                };
                functions.push(format!("fn f{offered}() {{ let _ = {usage}; }}"));
            }
        }
    }
    let mut invented = BTreeSet::new();
    for lines in [imports, functions] {
        invented.extend(rejected_by_rustc(dir, &lines));
        let is_judged = invented.remove(&lines[0]);
        assert!(is_judged, "rustc let `{}` pass", lines[0]);
    }
    println!("{krate}: of {offered} offered, these do not exist: {invented:#?}");
    Comparison {
        listed: in_rustdoc.len(),
        missing,
        offered,
        invented,
    }
}

#[test]
fn the_index_of_std_has_what_rustdoc_lists_and_nothing_that_rustc_rejects() {
    let project = Project::lib("");
    let sysroot = project.exec("rustc --print sysroot").out;
    let docs = Path::new(sysroot.trim()).join("share/doc/rust/html");
    let found = compare(&open_index(&project.root), "std", &docs, &project.root);
    assert!(found.listed > 5_000, "the pages were not understood");
    assert!(found.is_close());
}

#[test]
#[ignore = "downloads and documents 15 crates; run it with `benches/api-index`"]
fn the_same_holds_for_popular_crates() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/popular");
    // The directory stays, so that a second run builds nothing.
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("popular");
    fs::create_dir_all(dir.join("src")).unwrap();
    for file in ["Cargo.toml", "Cargo.lock", "src/lib.rs"] {
        fs::copy(fixture.join(file), dir.join(file)).unwrap();
    }
    let manifest = fs::read_to_string(dir.join("Cargo.toml")).unwrap();
    let (_, dependencies) = manifest.split_once("[dependencies]").unwrap();
    let mut crates = Vec::new();
    let mut doc = cargo(&dir, "doc");
    for line in dependencies.trim().lines() {
        let name = line.split(' ').next().unwrap();
        let version = line.split('"').nth(1).unwrap();
        doc.arg(format!("--package={name}@{version}"));
        crates.push((name, version));
    }
    let documented = doc.args(["--locked", "--no-deps"]).status().unwrap();
    assert!(documented.success());
    // A check records what the build scripts say.
    let mut check = Command::new(env!("CARGO_BIN_EXE_cargo-diag"));
    let checked = check.current_dir(&dir).output().unwrap();
    assert!(checked.status.success());

    let index = open_index(&dir);
    let mut table = String::from("| crate | listed | missing | offered | rejected |\n");
    table += "|---|---|---|---|---|\n";
    let mut are_close = true;
    for (name, version) in crates {
        let found = compare(&index, name, &dir.join("target/doc"), &dir);
        assert!(found.listed > 50, "{name}'s pages were not understood");
        are_close &= found.is_close();
        table += &format!(
            "| {name} {version} | {} | {} | {} | {} |\n",
            found.listed,
            found.missing.len(),
            found.offered,
            found.invented.len()
        );
    }
    println!("{table}");
    assert!(are_close);
}
