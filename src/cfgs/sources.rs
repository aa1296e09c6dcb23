//! The members' files, with the conditions under which each file, and each part of one, is
//! compiled.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::diagnostic::SourceFile;
use crate::syntax::cfg::{self, Guard, Predicate};
use crate::syntax::module_files;
use crate::workspace::{Package, WorkspaceState, is_rust, manifest_dir, paths};

/// A file may be a module several times, and through `#[path]` endlessly often.
const MAX_INCLUSIONS_PER_TARGET: usize = 8;

/// A part of a file that is compiled only under a condition.
pub struct Gate {
    pub bytes: Range<usize>,
    /// Its own, without those of the gates around it.
    pub condition: Predicate,
    /// Whether it is a `cfg_attr`.
    pub is_attribute: bool,
    /// For a conditional `derive`, the bytes of the type.
    pub derived_from: Option<Range<usize>>,
    /// The index of the nearest earlier gate that has not ended where this one starts.
    outer: Option<usize>,
}

/// A target that some code is part of, and the condition under which it is.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Inclusion {
    /// An index into the package's targets.
    pub target: usize,
    pub condition: Predicate,
}

impl Inclusion {
    pub fn new(target: usize, condition: Predicate) -> Inclusion {
        Inclusion { target, condition }
    }

    /// Returns the inclusion of a part of the code that has an `inner` condition of its own.
    pub fn narrowed(&self, inner: &Predicate) -> Inclusion {
        let condition = Predicate::all([self.condition.clone(), inner.clone()]);
        Inclusion::new(self.target, condition)
    }

    pub fn is_unconditional(&self) -> bool {
        self.condition == Predicate::ALWAYS
    }
}

/// A file's position among the modules of a package.
#[derive(Default)]
pub struct Module {
    pub inclusions: Vec<Inclusion>,
    /// Its path below the crate, in the first of the inclusions.
    pub names: Vec<String>,
    /// The directory of the modules below it.
    pub dir: PathBuf,
    /// The files that it declares as modules or includes.
    pub children: BTreeSet<PathBuf>,
}

impl Module {
    /// The condition under which some target compiles the file.
    pub fn condition(&self) -> Predicate {
        Predicate::any(self.inclusions.iter().map(|it| it.condition.clone()))
    }
}

/// All files of a package's targets.
pub type ModuleTree = BTreeMap<PathBuf, Module>;

/// Caches the text and the gates of each file, and each package's module tree. A file is read only
/// when it is asked for.
pub struct SourceCache {
    pub state: WorkspaceState,
    texts: HashMap<PathBuf, Option<Arc<SourceFile>>>,
    gates: HashMap<PathBuf, Arc<Vec<Gate>>>,
    /// By the package's directory.
    trees: HashMap<PathBuf, Arc<ModuleTree>>,
    /// By the arguments of [`SourceCache::macro_condition`].
    macro_conditions: HashMap<(PathBuf, String, Option<Predicate>), Option<Predicate>>,
}

impl SourceCache {
    pub fn new(state: WorkspaceState) -> SourceCache {
        SourceCache {
            state,
            texts: HashMap::new(),
            gates: HashMap::new(),
            trees: HashMap::new(),
            macro_conditions: HashMap::new(),
        }
    }

    pub fn text(&mut self, file: &Path) -> Option<Arc<SourceFile>> {
        let cached = self.texts.entry(file.to_owned()).or_insert_with(|| {
            let text = self.state.snapshot.text(file)?;
            Some(SourceFile::new(self.state.workspace.relative(file), text).into())
        });
        cached.clone()
    }

    /// Puts a text in the place of a file that has not been asked for yet.
    pub fn set_text(&mut self, file: &Path, text: String) {
        let source = SourceFile::new(self.state.workspace.relative(file), text);
        self.texts.insert(file.to_owned(), Some(source.into()));
    }

    /// Lists a file's gates in the order of their starts. Macros that put a `cfg` on their
    /// arguments count if they are defined under `package_dir`.
    pub fn gates(&mut self, file: &Path, package_dir: &Path) -> Arc<Vec<Gate>> {
        if let Some(gates) = self.gates.get(file) {
            return gates.clone();
        }
        let regions = self.text(file).map(|source| cfg::regions(&source.text));
        let mut gates = Vec::new();
        for region in regions.unwrap_or_default() {
            let condition = match region.guard {
                Guard::Cfg(condition) => condition,
                Guard::Macro { name, argument } => self
                    .macro_condition(package_dir, name, argument)
                    .unwrap_or(Predicate::ALWAYS),
            };
            if condition != Predicate::ALWAYS {
                gates.push(Gate {
                    bytes: region.bytes,
                    condition,
                    is_attribute: region.is_attribute,
                    derived_from: region.derived_from,
                    outer: None,
                });
            }
        }
        nest(&mut gates);
        let gates = Arc::new(gates);
        self.gates.insert(file.to_owned(), gates.clone());
        gates
    }

    /// Returns the condition under which some bytes of a file are compiled, with that of the file
    /// itself. `None` if no target of the package includes the file.
    pub fn whole_condition(
        &mut self,
        package: &Package,
        file: &Path,
        bytes: Range<usize>,
    ) -> Option<Predicate> {
        let of_file = self.module_tree(package).get(file)?.condition();
        let gates = self.gates(file, manifest_dir(package));
        Some(Predicate::all([of_file, condition_at(&gates, bytes)]))
    }

    /// Finds a macro's definition, and the condition that it puts on the code that it is given.
    fn macro_condition(
        &mut self,
        package_dir: &Path,
        name: String,
        argument: Option<Predicate>,
    ) -> Option<Predicate> {
        let key = (package_dir.to_owned(), name, argument);
        if let Some(condition) = self.macro_conditions.get(&key) {
            return condition.clone();
        }
        let (_, name, argument) = &key;
        let definition = format!("macro_rules! {name}");
        let definition = memchr::memmem::Finder::new(&definition);
        let snapshot = self.state.snapshot.clone();
        let files = snapshot.files_under(package_dir).filter(|it| is_rust(it));
        let condition = files
            .filter_map(|file| self.text(file))
            .filter(|source| definition.find(source.text.as_bytes()).is_some())
            .find_map(|source| cfg::condition_of_macro(&source.text, name, argument.as_ref()));
        self.macro_conditions.insert(key, condition.clone());
        condition
    }

    /// Follows the `mod` declarations from the root of each of a package's targets.
    pub fn module_tree(&mut self, package: &Package) -> Arc<ModuleTree> {
        if let Some(tree) = self.trees.get(manifest_dir(package)) {
            return tree.clone();
        }
        let mut tree = ModuleTree::new();
        for target in 0..package.targets.len() {
            self.add_target(&mut tree, package, target);
        }
        let tree = Arc::new(tree);
        self.trees
            .insert(manifest_dir(package).to_owned(), tree.clone());
        tree
    }

    fn add_target(&mut self, tree: &mut ModuleTree, package: &Package, target: usize) {
        let required = package.targets[target].required_features.iter();
        let own = required.filter(|name| package.features.contains_key(*name));
        let condition = Predicate::all(own.cloned().map(Predicate::Feature));
        let inclusion = Inclusion::new(target, condition);
        let root = paths::normalize(package.targets[target].src_path.as_std_path());
        let mut pending = vec![(root.with_file_name(""), root, Vec::new(), inclusion)];
        while let Some((dir, file, names, inclusion)) = pending.pop() {
            let Some(source) = self.text(&file) else {
                continue;
            };
            let module = tree.entry(file.clone()).or_default();
            let in_target = module
                .inclusions
                .iter()
                .rev()
                .take_while(|it| it.target == target);
            if in_target.count() == MAX_INCLUSIONS_PER_TARGET
                || module.inclusions.contains(&inclusion)
            {
                continue;
            }
            for child in module_files(&source.text, &file, &dir) {
                let mut candidates = child.candidates.iter().map(|path| paths::normalize(path));
                let Some(path) = candidates.find(|path| self.text(path).is_some()) else {
                    continue;
                };
                let gates = self.gates(&file, manifest_dir(package));
                let declared_if = condition_at(&gates, child.declared_at..child.declared_at);
                let inner = inclusion.narrowed(&Predicate::all([declared_if, child.chosen_if]));
                module.children.insert(path.clone());
                let names = [&names[..], &child.names].concat();
                pending.push((paths::normalize(&child.dir), path, names, inner));
            }
            if module.inclusions.is_empty() {
                module.names = names;
            }
            module.inclusions.push(inclusion);
            module.dir = dir;
        }
    }
}

/// Returns the condition of all gates that hold both ends of a range.
pub fn condition_at(gates: &[Gate], bytes: Range<usize>) -> Predicate {
    let started = gates.partition_point(|gate| gate.bytes.start <= bytes.start);
    let mut around: Vec<&Gate> = outwards(gates, started).map(|it| &gates[it]).collect();
    around.retain(|gate| bytes.end < gate.bytes.end);
    Predicate::all(around.iter().rev().map(|gate| gate.condition.clone()))
}

/// Sorts the gates by their starts, and links each to the one around it.
fn nest(gates: &mut [Gate]) {
    gates.sort_by_key(|gate| gate.bytes.start);
    for index in 1..gates.len() {
        let start = gates[index].bytes.start;
        let outer = outwards(gates, index).find(|it| start < gates[*it].bytes.end);
        gates[index].outer = outer;
    }
}

/// Lists the last of the first `count` gates, and then those around it.
fn outwards(gates: &[Gate], count: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(count.checked_sub(1), |index| gates[*index].outer)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Asking each earlier gate about each offset would take minutes.
    #[test]
    fn an_offset_is_held_only_against_the_gates_around_it() {
        const COUNT: usize = 200_000;
        let gate = |bytes, name: &str| Gate {
            bytes,
            condition: Predicate::Name(name.to_owned()),
            is_attribute: false,
            derived_from: None,
            outer: None,
        };
        let mut gates = vec![gate(0..2 * COUNT, "outer")];
        gates.extend((0..COUNT).map(|it| gate(2 * it..2 * it + 1, "inner")));
        nest(&mut gates);
        assert_eq!(condition_at(&gates, 8..8).to_string(), "all(outer, inner)");
        for offset in (1..2 * COUNT).step_by(2) {
            assert_eq!(condition_at(&gates, offset..offset), gates[0].condition);
        }
    }
}
