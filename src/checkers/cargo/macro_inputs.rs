//! What a build's proc macros may read besides their input. A macro cannot tell cargo, so its code is searched.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use cargo_metadata::DependencyKind;
use ignore::WalkBuilder;
use serde::{Deserialize, Serialize};
use toml_edit::{Document, Item};

use super::freshness::Unit;
use super::messages::{Artifacts, Library};
use crate::syntax::scan;
use crate::workspace::{Cache, Workspace, hash_of, is_rust, read_text};

/// Code without these words has hardly a way to look beyond its input.
const WAYS_OUT: &[&str] = &["fs", "env", "net", "process", "File", "Path", "PathBuf"];
const SOCKETS: &[&str] = &["TcpStream", "UnixStream", "UdpSocket"];
const MAX_CACHED: usize = 1_000;

/// What the code of a downloaded library does.
#[derive(Default, Serialize, Deserialize)]
struct Access {
    opens_files: bool,
    opens_sockets: bool,
    variables: BTreeSet<String>,
}

/// The variables that the macros read. `None` if one of them may read what we cannot watch, such as a database.
pub fn variables_of_macros(artifacts: &Artifacts, units: &[Unit], workspace: &Workspace) -> Option<BTreeSet<String>> {
    let mut variables = BTreeSet::new();
    if artifacts.proc_macros.is_empty() {
        return Some(variables);
    }
    let linked = linked_packages(artifacts, workspace)?;
    let cache = Cache::new(&workspace.build_dir, "macros", Some(MAX_CACHED));
    for library in artifacts.libraries.iter().filter(|library| linked.contains(&library.package)) {
        if library.is_local {
            if has_way_out(library, units) {
                return None;
            }
            continue;
        }
        let access = Access::cached(&library.root, &cache);
        // Many common libraries can open files, and the macros that link them seldom use that.
        if access.opens_sockets || (access.opens_files && artifacts.proc_macros.contains(&library.root)) {
            return None;
        }
        variables.extend(access.variables);
    }
    Some(variables)
}

/// The macros' packages, and all that these depend on.
fn linked_packages(artifacts: &Artifacts, workspace: &Workspace) -> Option<BTreeSet<String>> {
    let mut dependencies = locked_dependencies(&read_text(workspace.lock_file())?)?;
    // For a member, the lock file also has what only its tests use.
    for member in &workspace.packages {
        let is_linked = |name: &String| {
            let mut kinds =
                member.dependencies.iter().filter(|used| used.name == *name).map(|used| used.kind).peekable();
            kinds.peek().is_none() || kinds.any(|kind| kind == DependencyKind::Normal)
        };
        dependencies.entry(member.name.to_string()).or_default().retain(is_linked);
    }
    let macros = artifacts.libraries.iter().filter(|library| artifacts.proc_macros.contains(&library.root));
    let mut due: Vec<String> = macros.map(|library| library.package.clone()).collect();
    let mut linked = BTreeSet::new();
    while let Some(package) = due.pop() {
        due.extend(dependencies.remove(&package).unwrap_or_default());
        linked.insert(package);
    }
    Some(linked)
}

/// By name, so all versions of a package are one.
fn locked_dependencies(lock_file: &str) -> Option<HashMap<String, Vec<String>>> {
    let document = Document::parse(lock_file).ok()?;
    let mut dependencies = HashMap::<String, Vec<String>>::new();
    for package in document.get("package")?.as_array_of_tables()? {
        let specs = package.get("dependencies").and_then(Item::as_array).into_iter().flatten();
        let names = specs.filter_map(|spec| spec.as_str()?.split(' ').next()).map(str::to_owned);
        dependencies.entry(package.get("name")?.as_str()?.to_owned()).or_default().extend(names);
    }
    Some(dependencies)
}

fn has_way_out(library: &Library, units: &[Unit]) -> bool {
    let file_lists = units.iter().filter_map(|unit| unit.inputs.as_deref());
    let files = file_lists.filter(|files| files.contains(&library.root)).flatten();
    files.filter_map(|file| read_text(file)).any(|text| scan(&text).any(|token| WAYS_OUT.contains(&token.text)))
}

impl Access {
    /// A downloaded package never changes.
    fn cached(root: &Path, cache: &Cache) -> Access {
        let key = hash_of(root);
        let name = format!("{key:016x}");
        if let Some(access) = cache.load(&name, key) {
            return access;
        }
        let mut access = Access::default();
        let entries = WalkBuilder::new(root.parent().unwrap_or(root)).standard_filters(false).build().flatten();
        for text in entries.filter(|entry| is_rust(entry.path())).filter_map(|entry| read_text(entry.path())) {
            access.add(&text);
        }
        cache.store(&name, key, &access);
        access
    }

    fn add(&mut self, code: &str) {
        let mut recent = [""; 3];
        for token in scan(code) {
            recent = [recent[1], recent[2], token.text];
            match recent {
                [_, "fs" | "File", "::"] => self.opens_files = true,
                [_, _, name] if SOCKETS.contains(&name) => self.opens_sockets = true,
                // Cargo sets those of its own.
                ["var" | "var_os", "(", name] if name.starts_with('"') && !name.starts_with("\"CARGO") => {
                    self.variables.insert(name.trim_matches('"').to_owned());
                }
                _ => {}
            }
        }
    }
}
