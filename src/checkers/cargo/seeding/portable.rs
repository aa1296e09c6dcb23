//! Decides whether a unit of the donor's would be the same if it were built here: its sources are
//! downloaded, and nothing that it made leads back to the donor.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use memchr::memmem;

use super::Donor;
use super::units::{BuiltUnit, name_of};
use crate::checkers::cargo::freshness::{UnitKind, entries, has_extension, parse_makefile};
use crate::workspace::{Stamp, cargo_home, is_rust, locked_packages, paths, read_text};

/// The packages that a lock file takes from a registry or from git.
pub struct Downloads {
    /// For each name, the directories that may hold its sources.
    dirs: HashMap<String, Vec<PathBuf>>,
}

impl Downloads {
    pub fn new(lock_file: &str) -> Option<Downloads> {
        let home = paths::normalize(&cargo_home());
        let registries: Vec<PathBuf> = entries(&home.join("registry").join("src")).collect();
        let mut dirs: HashMap<String, Vec<PathBuf>> = HashMap::new();
        let mut local = HashSet::new();
        for package in locked_packages(lock_file)? {
            let Some(source) = package.source else {
                local.insert(package.name);
                continue;
            };
            let unpacked = format!("{}-{}", package.name, package.version);
            let own = dirs.entry(package.name).or_default();
            if source.starts_with("git+") {
                own.push(home.join("git").join("checkouts"));
            } else {
                own.extend(registries.iter().map(|registry| registry.join(&unpacked)));
            }
        }
        dirs.retain(|name, _| !local.contains(name));
        Some(Downloads { dirs })
    }

    pub fn has(&self, package: &str) -> bool {
        self.dirs.contains_key(package)
    }

    /// Whether a file lies where cargo unpacks the package. A vendored copy does not.
    fn holds(&self, package: &str, file: &Path) -> bool {
        let mut dirs = self.dirs.get(package).into_iter().flatten();
        dirs.any(|dir| file.starts_with(dir))
    }
}

pub struct Portability<'a> {
    donor: &'a Donor,
    downloads: &'a Downloads,
    /// The ways in which a file may name the donor's directories.
    old_names: Vec<String>,
}

impl<'a> Portability<'a> {
    pub fn new(donor: &'a Donor, downloads: &'a Downloads) -> Portability<'a> {
        let mut dirs = vec![donor.worktree.clone(), donor.build_dir.clone()];
        dirs.extend(paths::real(&donor.build_dir));
        let mut old_names: Vec<String> = dirs.iter().flat_map(|dir| spellings(dir)).collect();
        old_names.sort();
        old_names.dedup_by(|longer, shorter| longer.starts_with(&*shorter));
        Portability {
            donor,
            downloads,
            old_names,
        }
    }

    /// Fails with the reason if the unit must be built here.
    pub fn check(&self, unit: &BuiltUnit) -> Result<()> {
        // These hold the flags, the variables and the watched paths.
        for file in entries(&unit.dir.fingerprints) {
            ensure_lacks(&file, &self.old_names)?;
        }
        if unit.kind == UnitKind::ScriptRun {
            self.check_run(unit)
        } else {
            self.check_compilation(unit)
        }
    }

    fn check_run(&self, unit: &BuiltUnit) -> Result<()> {
        // Its script is among its dependencies, and that one's sources are checked.
        ensure!(unit.has_script, "it has no script");
        let root_output = unit
            .find("root-output")
            .context("it has no `root-output`")?;
        let out_dir = unit.find("out").context("it has no OUT_DIR")?;
        // In a build directory that was moved, the files may name a place that we do not know.
        let ran_in = paths::normalize(Path::new(&fs::read_to_string(root_output)?));
        ensure!(ran_in == *out_dir, "it ran in another directory");

        let printed = ["output", "stdout"].map(|name| root_output.with_file_name(name));
        let printed = printed.iter().find_map(|file| read_text(file));
        let printed = printed.context("its output is missing")?;
        let mut instructions = printed.lines().filter(|it| it.trim().starts_with("cargo:"));
        let names_donor = instructions.any(|line| self.names_donor(line));
        ensure!(!names_donor, "it gives cargo a path in the other worktree");

        for path in unit.contents.iter().filter(|it| it.starts_with(out_dir)) {
            // A directory is newer if it lost a file, as while the donor is being deleted.
            let stamp = Stamp::read(path).context("a generated file is gone")?;
            let is_as_left = stamp.modified <= unit.finished.changed;
            ensure!(is_as_left, "{} has changed since", path.display());
            if path.is_file() {
                ensure_lacks(path, &self.old_names)?;
            }
        }
        Ok(())
    }

    fn check_compilation(&self, unit: &BuiltUnit) -> Result<()> {
        let makefile = fs::read_to_string(unit.makefile().context("it has no list of inputs")?)?;
        let sources = parse_makefile(&makefile).map(|file| paths::normalize(Path::new(&file)));
        let sources: Vec<PathBuf> = sources.collect();
        let is_downloaded = |file: &PathBuf| self.downloads.holds(&unit.dir.package, file);
        let is_generated = |file: &PathBuf| file.starts_with(&self.donor.build_dir);
        ensure!(
            sources.iter().any(is_downloaded)
                && sources
                    .iter()
                    .all(|it| is_downloaded(it) || is_generated(it)),
            "it is not built from the locked download alone"
        );
        let variables = makefile.lines();
        let mut variables = variables.filter_map(|line| line.strip_prefix("# env-dep:"));
        ensure!(
            !variables.any(|it| !it.starts_with("OUT_DIR=") && self.names_donor(it)),
            "it reads a variable that names the other worktree"
        );

        if sources.iter().any(is_generated) {
            // Its products name the generated files as their sources, so they can tell us nothing.
            for file in sources.iter().filter(|file| is_rust(file)) {
                let text = fs::read_to_string(file)?;
                ensure!(!keeps_out_dir(&text), "it keeps the path of its OUT_DIR");
            }
        } else if unit.has_script {
            let profile = unit.dir.fingerprints.ancestors().skip(1);
            let mut scripts = profile.map(|dir| dir.join("build"));
            let scripts = scripts.find(|dir| dir.is_dir()).context("it has no run")?;
            let out_dirs = spellings(&scripts.join(&unit.dir.package));
            // In the newer layout a product lies there itself, which only the makefile says.
            let products = unit.contents.iter().filter(|it| !has_extension(it, "d"));
            for product in products.filter(|it| it.is_file()) {
                ensure_lacks(product, &out_dirs)?;
            }
        }
        // There, a program finds a shared library by the path at which that was linked.
        if cfg!(target_os = "macos") {
            for library in unit.contents.iter().filter(|it| has_extension(it, "dylib")) {
                let is_macro = contains(&fs::read(library)?, "__rustc_proc_macro_decls_");
                ensure!(is_macro, "{} is a shared library", name_of(library));
            }
        }
        Ok(())
    }

    fn names_donor(&self, text: &str) -> bool {
        self.old_names.iter().any(|name| text.contains(name))
    }
}

/// Spells a path as it is, with `/`, and as in a string literal.
fn spellings(path: &Path) -> Vec<String> {
    let plain = path.to_string_lossy();
    let mut all = vec![
        plain.to_string(),
        paths::slashed(path),
        plain.escape_debug().to_string(),
        plain.escape_default().to_string(),
    ];
    all.sort();
    all.dedup();
    all
}

fn ensure_lacks(file: &Path, names: &[String]) -> Result<()> {
    let bytes = fs::read(file)?;
    let is_named = names.iter().any(|name| contains(&bytes, name));
    ensure!(!is_named, "{} names the other worktree", name_of(file));
    Ok(())
}

fn contains(bytes: &[u8], text: &str) -> bool {
    memmem::find(bytes, text.as_bytes()).is_some()
}

/// Whether code names `OUT_DIR` for anything but including a file from it.
fn keeps_out_dir(source: &str) -> bool {
    const INCLUDES: [&str; 3] = ["include", "include_str", "include_bytes"];
    if !source.contains("OUT_DIR") {
        return false;
    }
    let lines = source.lines().filter(|it| !it.trim().starts_with("//"));
    let code: String = lines.flat_map(str::split_whitespace).collect();
    let code = code.replace("::core::", "").replace("::std::", "");
    let mut uses = code.match_indices("\"OUT_DIR\"").map(|(at, _)| &code[..at]);
    uses.any(|before| {
        let outer = before.strip_suffix("!(concat!(env!(");
        !outer.is_some_and(|outer| INCLUDES.iter().any(|name| outer.ends_with(name)))
    })
}

#[cfg(test)]
mod tests {
    use super::keeps_out_dir;

    #[test]
    fn only_including_a_file_leaves_no_path_behind() {
        for (source, keeps) in [
            (r#"include!(concat!(env!("OUT_DIR"), "/a.rs"));"#, false),
            (
                "include_str!(concat!(\n  env!(\"OUT_DIR\"), \"/a\"))",
                false,
            ),
            (r#"/// Pass env!("OUT_DIR")."#, false),
            (r#"const A: &str = concat!(env!("OUT_DIR"), "/a");"#, true),
            (r#"const A: Option<&str> = option_env!("OUT_DIR");"#, true),
        ] {
            assert_eq!(keeps_out_dir(source), keeps, "{source}");
        }
    }
}
