//! Tells whether a step has compiled gated code. The step's output has its features and the `cfg`s
//! that cargo set, and rustc is asked for those of its target triples and the user's flags.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use tokio::sync::{Mutex, OnceCell};

use super::sources::Inclusion;
use super::touched::GatedCode;
use crate::checkers::{Configuration, PANIC_ABORT, PackageConfiguration, UnitCfgs};
use crate::diagnostic::{CfgRemedy, GatedLine, Touch, UncheckedCfg};
use crate::log::OrLog;
use crate::process;
use crate::syntax::cfg::Predicate;
use crate::workspace::{Config, Package, Target, WorkspaceState, manifest_dir};

/// Cargo decides these `cfg`s, whatever the target triple.
const SET_BY_CARGO: [&str; 6] = [
    "test",
    "debug_assertions",
    "clippy",
    "doc",
    "doctest",
    "proc_macro",
];
/// A flag for rustc with one of these may overrule cargo's features or its debug assertions.
const OVERRULING_FLAGS: [&str; 4] = ["feature=\"", "assertions", "opt-level", "-O"];

/// Whether some step was meant to check a target that has this code, and none has compiled it.
pub async fn is_uncovered(
    code: &GatedCode,
    member: &Package,
    configurations: &[&Configuration],
    triples: &TargetTriples,
) -> bool {
    let mut was_requested = false;
    for configuration in configurations {
        let Some(package) = configuration.packages.get(&code.package) else {
            continue;
        };
        for inclusion in &code.inclusions {
            if has_compiled(inclusion, member, configuration, triples).await {
                return false;
            }
            let target = &member.targets[inclusion.target];
            let mut names = inclusion.condition.names();
            // The package is reported as blocked, and nobody knows what its script would set.
            let is_unknown = package.awaits_script
                && names.any(|name| !SET_BY_CARGO.contains(&name) && !depends_on_triple(name));
            was_requested |=
                package.is_selected && !units(target, package).is_empty() && !is_unknown;
        }
    }
    was_requested
}

/// Whether a step has compiled the inclusion's target while its condition held.
pub async fn has_compiled(
    inclusion: &Inclusion,
    member: &Package,
    configuration: &Configuration,
    triples: &TargetTriples,
) -> bool {
    let Some(package) = configuration.packages.get(manifest_dir(member)) else {
        return false;
    };
    let target = &member.targets[inclusion.target];
    let condition = &inclusion.condition;
    for unit in units(target, package) {
        for triple_cfgs in &triples
            .cfgs_of_step(configuration, target, unit, condition)
            .await
        {
            let compilation = Compilation {
                package,
                triple_cfgs,
                unit,
                has_debug_assertions: unit.contains("debug_assertions"),
            };
            let mut feature_sets = package.feature_sets.iter();
            if feature_sets.any(|set| compilation.fulfils(condition, |name| set.contains(name))) {
                return true;
            }
        }
    }
    false
}

/// Lists a step's compilations of a target. There are none if it leaves the target out.
pub fn units<'a>(target: &Target, package: &'a PackageConfiguration) -> &'a [UnitCfgs] {
    let units = package.units.get(target.src_path.as_std_path());
    units.map_or(&[], Vec::as_slice)
}

/// All but the features that decides the `cfg`s of one run of rustc, real or planned.
pub struct Compilation<'a> {
    pub package: &'a PackageConfiguration,
    pub triple_cfgs: &'a CfgSet,
    pub unit: &'a UnitCfgs,
    /// A planned step may have another profile than `unit`.
    pub has_debug_assertions: bool,
}

impl Compilation<'_> {
    pub fn fulfils(&self, condition: &Predicate, has_feature: impl Fn(&str) -> bool) -> bool {
        condition.holds(&|atom| match atom {
            Predicate::Feature(name) => {
                has_feature(name) || self.has_name(&format!("feature=\"{name}\""))
            }
            Predicate::Name(name) => self.has_name(name),
            _ => false,
        })
    }

    fn has_name(&self, name: &str) -> bool {
        let printed = self.triple_cfgs;
        if name == "debug_assertions" {
            if printed.decides_debug_assertions {
                return printed.names.contains(name);
            }
            return self.has_debug_assertions;
        }
        if name.starts_with("panic=") {
            if self.unit.contains(PANIC_ABORT) && !printed.decides_panic {
                return name == PANIC_ABORT;
            }
            return printed.names.contains(name);
        }
        if let Some(triple) = named_triple(name) {
            return printed.triple == triple;
        }
        self.unit.contains(name)
            || printed.names.contains(name)
            || self.package.script_cfgs.iter().any(|it| it == name)
    }
}

// The entries of `unchecked.cfg`

/// Returns the shortest of the code's conditions, without the parts that held.
pub async fn unmet_condition(
    code: &GatedCode,
    member: &Package,
    configurations: &[&Configuration],
    triples: &TargetTriples,
) -> Option<Predicate> {
    let mut conditions = Vec::new();
    for Inclusion { target, condition } in &code.inclusions {
        let has_target = |configuration: &&&Configuration| {
            let package = configuration.packages.get(&code.package);
            package.is_some_and(|it| !units(&member.targets[*target], it).is_empty())
        };
        let Some(configuration) = configurations.iter().find(has_target) else {
            continue;
        };
        let mut unmet = Vec::new();
        for part in condition.conjuncts() {
            let inclusion = Inclusion::new(*target, part.clone());
            if !has_compiled(&inclusion, member, configuration, triples).await {
                unmet.push(inclusion.condition);
            }
        }
        unmet.sort();
        if unmet.is_empty() {
            // Each part has held, but in another compilation.
            unmet.push(condition.clone());
        }
        conditions.push(Predicate::all(unmet));
    }
    conditions.into_iter().min_by_key(|it| it.to_string().len())
}

/// Says what would make an unmet condition hold. `--cfgs` varies the features, the target triple and
/// the profile, but keeps to the user's targets.
pub fn remedy(unmet: &Predicate, member: &Package) -> CfgRemedy {
    let for_part = |part: &Predicate| {
        if part
            .features()
            .any(|name| member.features.contains_key(name))
            || part
                .names()
                .any(|it| it == "debug_assertions" || depends_on_triple(it))
        {
            CfgRemedy::CfgsOption
        } else if part.names().any(|name| name == "test") {
            CfgRemedy::DefaultTargets
        } else {
            CfgRemedy::None
        }
    };
    let remedies = unmet.conjuncts().iter().map(for_part);
    remedies.max().unwrap_or_default()
}

/// Sums up the code behind one condition, with one line for each file. Lines that have changed
/// themselves come before those that use a changed item, and doubtful ones are only counted.
pub fn unchecked_entry(condition: String, remedy: CfgRemedy, gated: &[&GatedCode]) -> UncheckedCfg {
    let mut by_file: BTreeMap<&str, BTreeMap<u32, &Touch>> = BTreeMap::new();
    for code in gated {
        let lines = by_file.entry(&code.file).or_default();
        lines.extend(code.lines.iter().map(|(line, touch)| (*line, touch)));
    }
    let mut lines = Vec::new();
    let mut doubtful_count = 0;
    for (&file, in_file) in &mut by_file {
        let count = in_file.len();
        in_file.retain(|_, touch| **touch != Touch::Doubtful);
        doubtful_count += count - in_file.len();
        if let Some((&line, &touch)) = in_file.iter().min_by_key(|(_, touch)| touch.rank()) {
            lines.push(GatedLine {
                file: file.to_owned(),
                line,
                touch: touch.clone(),
            });
        }
    }
    lines.sort_by_key(|line| line.touch.rank());
    UncheckedCfg {
        condition,
        lines,
        line_count: by_file.values().map(BTreeMap::len).sum(),
        doubtful_count,
        remedy,
        flags: None,
    }
}

// Target triples

/// Triples that between them satisfy most conditions, the most widely used first.
const WELL_KNOWN: &[&str] = &[
    "x86_64-unknown-linux-gnu",
    "x86_64-pc-windows-msvc",
    "aarch64-apple-darwin",
    "x86_64-pc-windows-gnu",
    "aarch64-unknown-linux-gnu",
    "i686-unknown-linux-gnu",
    "x86_64-unknown-linux-musl",
    "armv7-unknown-linux-gnueabihf",
    "s390x-unknown-linux-gnu",
    "wasm32-unknown-unknown",
    "wasm32-wasip1",
    "thumbv7em-none-eabihf",
    "thumbv6m-none-eabi",
];
/// How many other triples are tried because their name contains a value of the condition.
const MAX_MATCHING_TRIPLES: usize = 4;

/// What rustc sets for a target triple, given the user's flags.
#[derive(Clone, Default)]
pub struct CfgSet {
    /// The lines of `rustc --print cfg`.
    pub names: Arc<BTreeSet<String>>,
    /// It may be empty for the host, unless the condition at hand names a triple.
    triple: String,
    /// Whether the flags overrule the profile in this, since cargo passes them last.
    decides_debug_assertions: bool,
    decides_panic: bool,
}

/// Asks rustc which `cfg`s hold for a target triple and which triples can be checked here, and
/// caches the answers.
pub struct TargetTriples {
    state: WorkspaceState,
    /// Where rustc runs, which selects the toolchain.
    dir: PathBuf,
    cfgs_by_flags: Mutex<HashMap<Vec<String>, Arc<BTreeSet<String>>>>,
    has_overruling_flags: OnceLock<bool>,
    host: OnceCell<String>,
    installed: OnceCell<Vec<String>>,
    all: OnceCell<String>,
}

impl TargetTriples {
    pub fn new(state: WorkspaceState, dir: PathBuf) -> TargetTriples {
        TargetTriples {
            state,
            dir,
            cfgs_by_flags: Mutex::default(),
            has_overruling_flags: OnceLock::new(),
            host: OnceCell::new(),
            installed: OnceCell::new(),
            all: OnceCell::new(),
        }
    }

    /// Returns the `cfg`s of each triple for which a step compiles `target`. If `condition` does
    /// not depend on them, rustc is not asked, and there is one empty set.
    pub async fn cfgs_of_step(
        &self,
        configuration: &Configuration,
        target: &Target,
        unit: &UnitCfgs,
        condition: &Predicate,
    ) -> Vec<CfgSet> {
        if condition.names().all(|name| SET_BY_CARGO.contains(&name))
            && !*self
                .has_overruling_flags
                .get_or_init(|| configuration.config.any_flag_contains(&OVERRULING_FLAGS))
        {
            return vec![CfgSet::default()];
        }
        let mut sets = Vec::new();
        if configuration.target_triples.is_empty() {
            sets.push(self.cfgs(None, configuration, unit).await);
        } else if is_for_host(target) {
            sets.push(CfgSet {
                names: self.printed_cfgs(Vec::new(), None).await,
                ..CfgSet::default()
            });
        } else {
            for triple in &configuration.target_triples {
                let triple = Some(triple.as_str()).filter(|it| *it != "host-tuple");
                sets.push(self.cfgs(triple, configuration, unit).await);
            }
        }
        if condition.names().any(|name| named_triple(name).is_some()) {
            for set in sets.iter_mut().filter(|set| set.triple.is_empty()) {
                self.host().await.clone_into(&mut set.triple);
            }
        }
        sets
    }

    /// Returns the `cfg`s of a triple, or else the host's, with the flags that cargo passes for it.
    pub async fn cfgs(
        &self,
        triple: Option<&str>,
        configuration: &Configuration,
        unit: &UnitCfgs,
    ) -> CfgSet {
        let config = &configuration.config;
        let key = if unit.contains("doc") {
            "rustdocflags"
        } else {
            "rustflags"
        };
        let name = match triple {
            Some(triple) => triple
                .rsplit(['/', '\\'])
                .next()
                .unwrap_or(triple)
                .trim_end_matches(".json"),
            None if config.has_flags_by_triple() => self.host().await,
            None => "",
        };
        // Like cargo, this asks once without the `[target.'cfg(…)']` tables, to learn which apply.
        let first = self
            .printed_cfgs(config.compiler_flags(key, name, |_| false), triple)
            .await;
        let is_set = |atom: &Predicate| matches!(atom, Predicate::Name(it) if first.contains(it));
        let holds = |table: &str| Predicate::from_text(table).is_some_and(|it| it.holds(&is_set));
        let flags = config.compiler_flags(key, name, holds);

        let has_option = |option| {
            let mut options = flags
                .iter()
                .map(|it| it.trim_start_matches("-C").trim_start_matches("--codegen="));
            options.any(|it| it.replace('_', "-").starts_with(option))
        };
        // Cargo states the debug assertions only if they do not follow from the optimization.
        let profile = configuration.profile;
        let follows_optimization = profile.is_optimized != profile.has_debug_assertions;
        CfgSet {
            decides_debug_assertions: has_option("debug-assertions")
                || (follows_optimization && (has_option("opt-level") || has_option("-O"))),
            decides_panic: has_option("panic="),
            names: self.printed_cfgs(flags, triple).await,
            triple: name.to_owned(),
        }
    }

    /// Asks rustc ahead of time what a search for a triple that fulfils `condition` will most
    /// likely ask. The user's flags are not known yet, and features count as on.
    pub async fn prefetch(&self, condition: &Predicate) {
        let names: Vec<&str> = condition.names().collect();
        let holds_with = |printed: &BTreeSet<String>| {
            condition.holds(&|atom| match atom {
                Predicate::Name(name) => printed.contains(name),
                _ => true,
            })
        };
        if holds_with(&*self.printed_cfgs(Vec::new(), None).await) {
            return;
        }
        for triple in self.candidates(&names).await {
            if holds_with(&*self.printed_cfgs(Vec::new(), Some(triple)).await) {
                return;
            }
        }
    }

    async fn host(&self) -> &str {
        let ask = || async {
            let version = self.rustc_output(vec!["-vV".to_owned()]).await;
            let host = version.lines().find_map(|line| line.strip_prefix("host: "));
            host.unwrap_or_default().to_owned()
        };
        self.host.get_or_init(ask).await
    }

    async fn printed_cfgs(
        &self,
        flags: Vec<String>,
        triple: Option<&str>,
    ) -> Arc<BTreeSet<String>> {
        let mut flags = flags_for_cfgs(flags);
        flags.extend(triple.map(|triple| format!("--target={triple}")));
        flags.push("--print=cfg".to_owned());
        let mut cache = self.cfgs_by_flags.lock().await;
        if !cache.contains_key(&flags) {
            let printed = self.rustc_output(flags.clone()).await;
            let cfgs = printed.lines().map(str::to_owned).collect();
            cache.insert(flags.clone(), Arc::new(cfgs));
        }
        cache[&flags].clone()
    }

    /// Lists the triples to try for a condition with these `cfg` names, the best first.
    pub async fn candidates(&self, names: &[&str]) -> Vec<&str> {
        let mut candidates: Vec<&str> = self.installed().await.iter().map(|it| &**it).collect();
        candidates.extend(WELL_KNOWN);
        // Code for "not unix" is likelier to be meant for Windows than for no system at all.
        let without_system = ["wasm", "-none", "-uefi"];
        candidates.sort_by_key(|triple| without_system.iter().any(|part| triple.contains(part)));
        for triple in names.iter().filter_map(|name| named_triple(name)) {
            candidates.splice(0..0, self.all().await.into_iter().find(|it| *it == triple));
        }
        for value in names.iter().filter_map(|name| name.split('"').nth(1)) {
            let mut matching = self.all().await;
            matching.retain(|triple| triple.contains(value));
            matching.sort_by_key(|it| {
                (
                    !it.starts_with("x86_64"),
                    !it.contains("linux-gnu"),
                    it.len(),
                )
            });
            candidates.extend(matching.iter().take(MAX_MATCHING_TRIPLES));
        }
        candidates
    }

    /// Lists the triples that have a standard library, in the toolchain or through cargo's
    /// configuration. The well-known ones come first.
    pub async fn installed(&self) -> &[String] {
        let find = || async {
            let sysroot = self.rustc_output(vec!["--print=sysroot".to_owned()]).await;
            let libraries = Path::new(sysroot.trim_end()).join("lib/rustlib");
            let config = Config::from_files(self.state.snapshot.cargo_config_files());
            let mut triples = self.all().await;
            triples.retain(|it| {
                libraries.join(it).join("lib").is_dir() || config.provides_std_for(it)
            });
            let rank = |triple: &&str| WELL_KNOWN.iter().position(|known| known == triple);
            triples.sort_by_key(|triple| rank(triple).unwrap_or(usize::MAX));
            triples.into_iter().map(str::to_owned).collect()
        };
        self.installed.get_or_init(find).await
    }

    async fn all(&self) -> Vec<&str> {
        let list = || self.rustc_output(vec!["--print=target-list".to_owned()]);
        self.all.get_or_init(list).await.lines().collect()
    }

    async fn rustc_output(&self, args: Vec<String>) -> String {
        let output = process::rustc_output(&self.dir, args).await;
        output
            .or_log("ask rustc about a platform")
            .unwrap_or_default()
    }
}

/// Whether the target is compiled for the host, whatever `--target` says.
pub fn is_for_host(target: &Target) -> bool {
    target.is_custom_build() || target.is_proc_macro()
}

/// Whether another target triple may give this `cfg` name another value.
pub fn depends_on_triple(name: &str) -> bool {
    matches!(name, "unix" | "windows")
        || (name.starts_with("target_") && !name.starts_with("target_feature"))
        || named_triple(name).is_some()
}

/// Returns the condition of a manifest's `[target.NAME]`. No `cfg` names a whole triple, so one is
/// made up: `target = "TRIPLE"`.
pub fn target_table_condition(name: &str) -> Predicate {
    Predicate::from_text(name).unwrap_or_else(|| Predicate::Name(format!("target=\"{name}\"")))
}

/// Returns the triple of a name that [`target_table_condition`] has made up.
fn named_triple(name: &str) -> Option<&str> {
    name.strip_prefix("target=\"")?.strip_suffix('"')
}

/// Keeps the flags that can set a `cfg`, since rustc refuses those that only rustdoc knows.
fn flags_for_cfgs(flags: Vec<String>) -> Vec<String> {
    const OPTIONS: [&str; 4] = ["--cfg", "--codegen", "-C", "-Z"];
    let mut kept = Vec::new();
    let mut flags = flags.into_iter();
    while let Some(flag) = flags.next() {
        if OPTIONS.contains(&flag.as_str()) {
            kept.push(flag);
            kept.extend(flags.next());
        } else if flag == "-O" || OPTIONS.iter().any(|option| flag.starts_with(option)) {
            kept.push(flag);
        }
    }
    kept
}
