//! Reads cargo's configuration and profiles, for the few settings that `cargo metadata` does not report.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use toml_edit::{Document, Item, TableLike};

use super::files::{cargo_home, read_text};
use super::manifest::{entries, strings};
use super::{Package, paths};
use crate::options::CargoArgs;

/// Cargo refuses a cycle of includes, so this only has to end one.
const MAX_INCLUDE_DEPTH: usize = 8;

/// One file, or one `--config KEY=VALUE`.
#[derive(Debug)]
pub(super) struct Layer {
    pub root: Item,
    /// The directory that its paths are relative to.
    pub base: PathBuf,
}

impl Layer {
    fn get(&self, table: &str, key: &str) -> Option<&Item> {
        self.root.get(table)?.get(key)
    }
}

/// Cargo's configuration. Flags override the environment, which overrides files.
#[derive(Debug, Default)]
pub struct Config {
    /// In order of precedence.
    pub(super) layers: Vec<Layer>,
    /// How many of the first layers come from `--config`.
    flag_layers: usize,
    dir: PathBuf,
}

impl Config {
    /// Reads what a cargo started in `dir` would. What cannot be read is left for cargo to report.
    pub fn load(dir: &Path, args: &CargoArgs) -> Config {
        let mut config = Config::default();
        dir.clone_into(&mut config.dir);
        for value in args.passthrough.config.iter().rev() {
            if dir.join(value).is_file() {
                config.add_file(&paths::normalize(&dir.join(value)), 0);
            } else {
                config.add_text(value, dir, dir, 0);
            }
        }
        config.flag_layers = config.layers.len();
        let dirs = dir.ancestors().map(|dir| dir.join(".cargo"));
        for file in dirs
            .chain([cargo_home()])
            .filter_map(|dir| Config::file_in(&dir))
        {
            config.add_file(&file, 0);
        }
        config
    }

    /// Reads these files, for a question that does not depend on their order.
    pub fn from_files<'a>(files: impl Iterator<Item = &'a Path>) -> Config {
        let mut config = Config::default();
        for file in files {
            config.add_file(file, 0);
        }
        config
    }

    /// Returns the file that cargo reads in a `.cargo` directory. It prefers the older name.
    pub fn file_in(dir: &Path) -> Option<PathBuf> {
        let files = ["config", "config.toml"].map(|name| dir.join(name));
        files.into_iter().find(|file| file.is_file())
    }

    fn add_file(&mut self, file: &Path, depth: usize) {
        let dir = file.parent().unwrap_or(file);
        if let Some(text) = read_text(file) {
            self.add_text(&text, dir, dir.parent().unwrap_or(dir), depth);
        }
    }

    /// Adds a layer, and the files that it includes from `dir`.
    fn add_text(&mut self, text: &str, dir: &Path, base: &Path, depth: usize) {
        let Ok(document) = Document::parse(text) else {
            return;
        };
        let root = Item::Table(document.into_table());
        let included = root.get("include").map(included_files).unwrap_or_default();
        let base = base.to_owned();
        self.layers.push(Layer { root, base });
        if depth < MAX_INCLUDE_DEPTH {
            for file in included.iter().rev() {
                self.add_file(&paths::normalize(&dir.join(file)), depth + 1);
            }
        }
    }

    /// Whether a setting has a value anywhere.
    pub fn has(&self, table: &str, key: &str) -> bool {
        let is_set = |layer: &Layer| layer.get(table, key).is_some();
        variable(table, key).is_some() || self.layers.iter().any(is_set)
    }

    /// Returns the value of a setting that is a path.
    pub fn path(&self, table: &str, key: &str) -> Option<PathBuf> {
        let in_layer = |layer: &Layer| Some(layer.base.join(layer.get(table, key)?.as_str()?));
        let (flags, files) = self.layers.split_at(self.flag_layers);
        let path = flags
            .iter()
            .find_map(in_layer)
            .or_else(|| Some(self.dir.join(variable(table, key)?)))
            .or_else(|| files.iter().find_map(in_layer))?;
        Some(paths::normalize(&path))
    }

    /// Returns the first value of a setting, by the keys that lead to it, as text.
    fn text(&self, keys: &[&str]) -> Option<String> {
        let in_layer = |layer: &Layer| text_at(&layer.root, keys);
        let (flags, files) = self.layers.split_at(self.flag_layers);
        flags
            .iter()
            .find_map(in_layer)
            .or_else(|| variable(keys[0], &keys[1..].join("."))?.into_string().ok())
            .or_else(|| files.iter().find_map(in_layer))
    }

    /// Lists the triples of `build.target`.
    pub fn target_triples(&self) -> Vec<String> {
        let mut triples = Vec::from_iter(self.text(&["build", "target"]));
        if triples.is_empty() {
            triples = self.list(&["build", "target"]);
        }
        if let [only] = &mut triples[..]
            && Path::new(only).extension().is_some_and(|it| it == "json")
            && let Some(file) = self.path("build", "target")
        {
            *only = file.to_string_lossy().into_owned();
        }
        triples
    }

    /// Returns a setting that is a list, or words in a string. Cargo joins the lists of all layers
    /// and the environment's, while a string hides those below it.
    fn list(&self, keys: &[&str]) -> Vec<String> {
        let mut list = Vec::new();
        for item in self
            .layers
            .iter()
            .rev()
            .filter_map(|it| item_at(&it.root, keys))
        {
            match item.as_str() {
                Some(text) => list = words(text),
                None => list.extend(strings(Some(item)).map(str::to_owned)),
            }
        }
        if let Some(value) = variable(keys[0], &keys[1..].join(".")) {
            list.extend(words(&value.to_string_lossy()));
        }
        list
    }

    /// Returns the user's flags for the compiler, from the first source that has any. `key` is
    /// `rustflags` or `rustdocflags`, and `holds` judges the name of a table such as `cfg(unix)`.
    pub fn compiler_flags(
        &self,
        key: &str,
        triple: &str,
        holds: impl Fn(&str) -> bool,
    ) -> Vec<String> {
        let name = key.to_uppercase();
        if let Ok(encoded) = std::env::var(format!("CARGO_ENCODED_{name}")) {
            return encoded
                .split_terminator('\x1f')
                .map(str::to_owned)
                .collect();
        }
        if let Ok(text) = std::env::var(name) {
            return words(&text);
        }
        let mut flags = self.list(&["target", triple, key]);
        for table in self.target_tables() {
            if table.starts_with("cfg(") && holds(table) {
                flags.extend(self.list(&["target", table, key]));
            }
        }
        if flags.is_empty() {
            flags = self.list(&["build", key]);
        }
        flags
    }

    /// Whether the flags for the compiler may depend on the name of the target triple.
    pub fn has_flags_by_triple(&self) -> bool {
        self.target_tables()
            .iter()
            .any(|it| !it.starts_with("cfg("))
            || flag_variables().any(|(name, _)| name.starts_with("CARGO_TARGET_"))
    }

    /// Whether a flag for the compiler, for whichever triple, has one of these texts.
    pub fn any_flag_contains(&self, texts: &[&str]) -> bool {
        let mut flags: Vec<String> = flag_variables().map(|(_, value)| value).collect();
        for key in ["rustflags", "rustdocflags"] {
            flags.extend(self.list(&["build", key]));
            for table in self.target_tables() {
                flags.extend(self.list(&["target", table, key]));
            }
        }
        flags
            .iter()
            .any(|flag| texts.iter().any(|text| flag.contains(text)))
    }

    /// Lists the names of the tables under `[target]`, in the order in which cargo applies them.
    fn target_tables(&self) -> BTreeSet<&str> {
        let tables = self
            .layers
            .iter()
            .flat_map(|it| entries(it.root.get("target")));
        tables.map(|(key, _)| key.get()).collect()
    }

    /// Whether a value of `[env]` is a path that starts at the configuration's directory.
    pub fn has_relative_variable(&self) -> bool {
        let mut variables = self
            .layers
            .iter()
            .flat_map(|it| entries(it.root.get("env")));
        variables.any(|(_, it)| it.get("relative").and_then(Item::as_bool) == Some(true))
    }

    /// Whether another program runs in rustc's place for all packages.
    pub fn has_compiler_wrapper(&self) -> bool {
        let is_in_environment = std::env::var_os("RUSTC_WRAPPER").is_some_and(|it| !it.is_empty());
        is_in_environment || self.has("build", "rustc-wrapper")
    }

    /// Whether `build.warnings` is `deny` anywhere. Only cargo knows if its version heeds that.
    pub fn may_deny_warnings(&self) -> bool {
        let denies = |layer: &Layer| strings(layer.get("build", "warnings")).eq(["deny"]);
        variable("build", "warnings").is_some_and(|value| value == "deny")
            || self.layers.iter().any(denies)
    }

    /// Whether a target triple gets its standard library from `--sysroot` or `build-std`, and so
    /// needs none in the toolchain.
    pub fn provides_std_for(&self, triple: &str) -> bool {
        let has_sysroot =
            |table: &Item| strings(table.get("rustflags")).any(|flag| flag.contains("--sysroot"));
        let provides = |layer: &Layer| {
            let own_table = layer.get("target", triple);
            let is_named = own_table.is_some()
                || strings(layer.get("build", "target")).any(|name| name == triple);
            let is_for_all = layer.get("unstable", "build-std").is_some()
                || layer.root.get("build").is_some_and(has_sysroot)
                || cfg_tables(layer).any(has_sysroot);
            own_table.is_some_and(has_sysroot) || (is_named && is_for_all)
        };
        let flags = variable("target", &format!("{triple}.rustflags")).unwrap_or_default();
        flags.to_string_lossy().contains("--sysroot") || self.layers.iter().any(provides)
    }
}

/// The settings of a profile that decide `cfg`s.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Profile {
    pub has_debug_assertions: bool,
    pub is_optimized: bool,
    pub aborts_on_panic: bool,
}

/// A profile and those that it inherits from. Cargo's configuration overrides the root manifest.
pub struct Profiles<'a> {
    config: &'a Config,
    manifest: Item,
    /// The chosen profile comes first, and `dev` or `release` last.
    names: Vec<String>,
}

impl<'a> Profiles<'a> {
    pub fn new(config: &'a Config, manifest: &Path, name: &str) -> Profiles<'a> {
        Profiles::from_text(config, &read_text(manifest).unwrap_or_default(), name)
    }

    fn from_text(config: &'a Config, manifest: &str, name: &str) -> Profiles<'a> {
        let document = Document::parse(manifest);
        let mut profiles = Profiles {
            config,
            manifest: document.map_or(Item::None, |it| Item::Table(it.into_table())),
            names: Vec::new(),
        };
        let mut next = Some(name.to_owned());
        while let Some(name) = next.filter(|name| !profiles.names.contains(name)) {
            next = match (profiles.own_setting(&name, &["inherits"]), name.as_str()) {
                (None, "test") => Some("dev".to_owned()),
                (None, "bench") => Some("release".to_owned()),
                (parent, _) => parent,
            };
            profiles.names.push(name);
        }
        profiles
    }

    pub fn base(&self) -> Profile {
        let is_release = self.names.last().is_some_and(|name| name == "release");
        let assertions = self.setting(&["debug-assertions"]);
        Profile {
            has_debug_assertions: assertions.map_or(!is_release, |it| it == "true"),
            is_optimized: self
                .setting(&["opt-level"])
                .map_or(is_release, |it| it != "0"),
            aborts_on_panic: self.setting(&["panic"]).is_some_and(|it| it == "abort"),
        }
    }

    /// Whether local packages are sure to be compiled incrementally. Newer versions of cargo turn
    /// that off in CI.
    pub fn is_incremental(&self) -> bool {
        if let Some(value) = std::env::var_os("CARGO_INCREMENTAL") {
            return value == "1";
        }
        let is_dev = self.names.last().is_some_and(|name| name == "dev");
        let for_all = self.config.text(&["build", "incremental"]);
        let setting = for_all.or_else(|| self.setting(&["incremental"]));
        std::env::var_os("CI").is_none() && setting.map_or(is_dev, |it| it == "true")
    }

    /// Applies the overrides for one member, and for its build script those for all scripts.
    pub fn for_member(&self, member: &Package, is_script: bool) -> Profile {
        let name = member.name.as_str();
        let specs = [
            name.to_owned(),
            format!("{name}@{}", member.version),
            format!("{name}:{}", member.version),
        ];
        let for_spec = |spec: &String| self.setting(&["package", spec, "debug-assertions"]);
        let mut assertions = specs.iter().find_map(for_spec);
        if is_script && assertions.is_none() {
            assertions = self.setting(&["build-override", "debug-assertions"]);
        }
        let mut profile = self.base();
        if let Some(value) = assertions {
            profile.has_debug_assertions = value == "true";
        }
        profile
    }

    fn setting(&self, keys: &[&str]) -> Option<String> {
        self.names.iter().find_map(|it| self.own_setting(it, keys))
    }

    fn own_setting(&self, profile: &str, keys: &[&str]) -> Option<String> {
        let keys = [&["profile", profile], keys].concat();
        let configured = self.config.text(&keys);
        configured.or_else(|| text_at(&self.manifest, &keys))
    }
}

fn item_at<'a>(root: &'a Item, keys: &[&str]) -> Option<&'a Item> {
    keys.iter().try_fold(root, |item, key| item.get(key))
}

/// Reads a string, a number or a boolean as an environment variable would spell it.
fn text_at(root: &Item, keys: &[&str]) -> Option<String> {
    let item = item_at(root, keys)?;
    (item.as_str().map(str::to_owned))
        .or_else(|| Some(item.as_bool()?.to_string()))
        .or_else(|| Some(item.as_integer()?.to_string()))
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

/// Lists the environment variables that hold flags for the compiler, with their values.
fn flag_variables() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(name, _)| name.ends_with("RUSTFLAGS") || name.ends_with("RUSTDOCFLAGS"))
}

/// The `[target.'cfg(…)']` tables of one file.
fn cfg_tables(layer: &Layer) -> impl Iterator<Item = &Item> {
    let targets = layer.root.get("target").and_then(Item::as_table_like);
    let tables = targets.into_iter().flat_map(TableLike::iter);
    tables
        .filter(|(name, _)| name.starts_with("cfg("))
        .map(|(_, table)| table)
}

/// Reads the environment variable for a setting.
fn variable(table: &str, key: &str) -> Option<OsString> {
    let name = format!("CARGO_{table}_{key}").to_uppercase();
    std::env::var_os(name.replace(['-', '.'], "_"))
}

/// Reads `include`, which is a path, or a list of paths and of tables with a `path`.
fn included_files(include: &Item) -> Vec<String> {
    let listed = (0_usize..).map_while(|index| include.get(index));
    let files = listed
        .chain([include])
        .filter_map(|item| item.as_str().or_else(|| item.get("path")?.as_str()));
    files.map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config(text: &str) -> Config {
        let mut config = Config::default();
        config.add_text(text, Path::new(""), Path::new(""), 0);
        config
    }

    #[test]
    fn the_flags_of_matching_targets_hide_those_of_the_build() {
        let config = config(
            r#"
            build.demoflags = "--cfg all"
            target.one.demoflags = ["--cfg", "one"]
            target.'cfg(unix)'.demoflags = ["--cfg=unix_like"]
            "#,
        );
        for (triple, is_unix, expected) in [
            ("one", true, "--cfg one --cfg=unix_like"),
            ("two", true, "--cfg=unix_like"),
            ("two", false, "--cfg all"),
        ] {
            let flags = config.compiler_flags("demoflags", triple, |_| is_unix);
            assert_eq!(flags.join(" "), expected);
        }
    }

    #[test]
    fn a_profile_inherits_and_the_configuration_overrides_it() {
        let manifest = r#"
            profile.release.panic = "abort"
            profile.small = { inherits = "release", debug-assertions = false }
            profile.circle.inherits = "circle"
        "#;
        let config = config("profile.small = { debug-assertions = true, opt-level = 0 }");
        let profile = |name| Profiles::from_text(&config, manifest, name).base();
        let expected = Profile {
            has_debug_assertions: true,
            is_optimized: false,
            aborts_on_panic: true,
        };
        assert_eq!(profile("small"), expected);
        assert!(profile("bench").aborts_on_panic);
        assert!(!profile("circle").aborts_on_panic);
    }

    #[test]
    fn only_the_setting_itself_denies_warnings() {
        for (text, expected) in [
            (r#"build.warnings = "deny""#, true),
            (r#"build.warnings = "warn""#, false),
            (r#"# build.warnings = "deny""#, false),
            (r#"build.rustflags = ["--deny", "warnings"]"#, false),
        ] {
            assert_eq!(config(text).may_deny_warnings(), expected, "{text}");
        }
    }

    #[test]
    fn a_standard_library_counts_for_the_triples_that_get_it() {
        let sysroot = r#"
            [target.one]
            rustflags = ["--sysroot", "/elsewhere"]
            [target.two]
            linker = "cc"
        "#;
        let build_std = r#"
            build.target = "one"
            unstable.build-std = ["core"]
        "#;
        for text in [sysroot, build_std] {
            assert!(config(text).provides_std_for("one"), "{text}");
            assert!(!config(text).provides_std_for("two"), "{text}");
        }
    }

    #[test]
    fn a_path_comes_from_a_flag_or_else_the_nearest_file_and_its_includes() {
        let top = tempfile::tempdir().unwrap();
        let inner = top.path().join("inner");
        for (file, text) in [
            (".cargo/config.toml", "demo.path = 'outer'"),
            ("inner/.cargo/config.toml", "include = ['more.toml']"),
            ("inner/.cargo/more.toml", "demo.path = 'included'"),
        ] {
            let file = top.path().join(file);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, text).unwrap();
        }
        let path = |dir: &Path, args: &CargoArgs| Config::load(dir, args).path("demo", "path");
        let mut args = CargoArgs::default();
        assert_eq!(path(top.path(), &args), Some(top.path().join("outer")));
        assert_eq!(path(&inner, &args), Some(inner.join("included")));
        args.passthrough
            .config
            .push("demo.path = 'flag'".to_owned());
        assert_eq!(path(&inner, &args), Some(inner.join("flag")));
    }
}
