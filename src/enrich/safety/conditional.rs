//! Finds the code that a check may not have seen: what lies behind a `cfg`, what a macro may drop,
//! and doctests.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use crate::cfgs::{SourceCache, condition_at};
use crate::checkers::{DocLine, doctest_lines};
use crate::diagnostic::{FixAgreement, SourceFile};
use crate::syntax::cfg::Predicate;
use crate::syntax::{Declarations, Tokens, tokenize};
use crate::text::{is_word_char, words};
use crate::workspace::{Workspace, WorkspaceState, is_rust, manifest_dir};

/// Where a diagnostic was reported, which tells what other code was compiled along with it.
pub struct ReportedAt {
    pub file: PathBuf,
    pub offset: usize,
    pub agreement: FixAgreement,
}

/// The conditional code of a workspace. Each file is read once, and only when a fix calls for it.
pub struct ConditionalCode<'a> {
    pub sources: SourceCache,
    pub workspace: &'a Workspace,
    state: &'a WorkspaceState,
    regions: HashMap<PathBuf, Vec<Rc<Region>>>,
    whole_files: HashMap<PathBuf, Rc<Region>>,
    /// These two are by the package's directory.
    macros: HashMap<&'a Path, Rc<Macros>>,
    doctests: HashMap<&'a Path, Vec<DocLine>>,
    declarations: Option<Declarations>,
}

impl<'a> ConditionalCode<'a> {
    pub fn new(state: &'a WorkspaceState) -> ConditionalCode<'a> {
        ConditionalCode {
            sources: SourceCache::new(state.clone()),
            workspace: &state.workspace,
            state,
            regions: HashMap::new(),
            whole_files: HashMap::new(),
            macros: HashMap::new(),
            doctests: HashMap::new(),
            declarations: None,
        }
    }

    /// The regions that start within `bytes` of the diagnostic's own file, and that the compiler
    /// may not have seen when it reported that.
    pub fn unseen_within(&mut self, bytes: &Range<usize>, at: &ReportedAt) -> Vec<Rc<Region>> {
        let all = self.regions_of(&at.file);
        let later = &all[all.partition_point(|it| it.bytes.start < bytes.start)..];
        let mut within = later[..later.partition_point(|it| it.bytes.start < bytes.end)].to_vec();
        if !within.is_empty() {
            let known = self.condition_within_file(at);
            within.retain(|region| !is_implied(&region.condition, &known, at.agreement));
        }
        within
    }

    /// The same for other files of its package. One that is conditional as a whole is one region.
    pub fn unseen_in_files(
        &mut self,
        files: &BTreeSet<PathBuf>,
        at: &ReportedAt,
    ) -> Vec<Rc<Region>> {
        let known = self.condition_at(at);
        let is_seen = |condition: &Predicate| is_implied(condition, &known, at.agreement);
        let mut unseen = Vec::new();
        for file in files.iter().filter(|file| **file != at.file) {
            if is_seen(&self.condition_of_file(file)) {
                let regions = self.regions_of(file).iter();
                unseen.extend(regions.filter(|it| !is_seen(&it.condition)).cloned());
            } else {
                unseen.extend(self.whole_file(file));
            }
        }
        unseen
    }

    /// The condition under which the code at a diagnostic is compiled.
    pub fn condition_at(&mut self, at: &ReportedAt) -> Predicate {
        let of_file = self.condition_of_file(&at.file);
        Predicate::all([of_file, self.condition_within_file(at)])
    }

    fn condition_within_file(&mut self, at: &ReportedAt) -> Predicate {
        let gates = self.sources.gates(&at.file, self.package_dir(&at.file));
        condition_at(&gates, at.offset..at.offset)
    }

    fn condition_of_file(&mut self, file: &Path) -> Predicate {
        let Some(package) = self.workspace.member_containing(file) else {
            return Predicate::ALWAYS;
        };
        match self.sources.module_tree(package).get(file) {
            Some(module) => module.condition(),
            // No declaration that we can read leads to it, so nothing implies its condition.
            None => Predicate::Name(file.display().to_string()),
        }
    }

    /// The files of the modules below this one.
    pub fn descendants(&mut self, file: &Path) -> BTreeSet<PathBuf> {
        let mut found = BTreeSet::new();
        let Some(package) = self.workspace.member_containing(file) else {
            return found;
        };
        let tree = self.sources.module_tree(package);
        let mut pending: Vec<_> = tree.get(file).into_iter().collect();
        while let Some(module) = pending.pop() {
            for child in &module.children {
                if found.insert(child.clone()) {
                    pending.extend(tree.get(child));
                }
            }
        }
        // A macro may declare modules under names that it is given.
        if let Some(module) = tree.get(file) {
            let mut undeclared = self.rust_files(&module.dir);
            undeclared.retain(|it| !tree.contains_key(it));
            undeclared.retain(|it| self.workspace.member_containing(it) == Some(package));
            found.extend(undeclared);
        }
        found
    }

    /// The Rust files of the package that `file` belongs to.
    pub fn files_of_package(&self, file: &Path) -> BTreeSet<PathBuf> {
        let dir = self.package_dir(file);
        let mut files = self.rust_files(dir);
        files.retain(|other| self.package_dir(other) == dir);
        files
    }

    /// The lines of the doctests in the package that `file` belongs to.
    pub fn doctests(&mut self, file: &Path) -> &[DocLine] {
        let dir = self.package_dir(file);
        if !self.doctests.contains_key(dir) {
            let files = self.files_of_package(file);
            let mut lines = Vec::new();
            for source in files.iter().filter_map(|file| self.sources.text(file)) {
                lines.extend(doctest_lines(&source, self.workspace));
            }
            self.doctests.insert(dir, lines);
        }
        &self.doctests[dir]
    }

    /// What the workspace's Rust files declare.
    pub fn declarations(&mut self) -> &Declarations {
        self.declarations.get_or_insert_with(|| {
            let files = self.state.snapshot.sources().filter(|file| is_rust(file));
            Declarations::new(files.filter_map(|file| self.sources.text(file)))
        })
    }

    fn rust_files(&self, dir: &Path) -> BTreeSet<PathBuf> {
        let files = self.state.snapshot.sources_under(dir);
        files.filter(|it| is_rust(it)).map(Path::to_owned).collect()
    }

    fn package_dir(&self, file: &Path) -> &'a Path {
        let package = self.workspace.member_containing(file);
        package.map_or(self.workspace.root.as_path(), manifest_dir)
    }

    fn whole_file(&mut self, file: &Path) -> Option<Rc<Region>> {
        if !self.whole_files.contains_key(file) {
            let source = self.sources.text(file)?;
            let macros = self.macros_for(file);
            let all = 0..source.text.len();
            let region = Region::new(&source, all, RegionKind::Code, Predicate::ALWAYS, &macros);
            self.whole_files.insert(file.to_owned(), region);
        }
        self.whole_files.get(file).cloned()
    }

    /// The regions of a file, in the order of their starts.
    fn regions_of(&mut self, file: &Path) -> &[Rc<Region>] {
        if !self.regions.contains_key(file) {
            let regions = self.find_regions(file).unwrap_or_default();
            self.regions.insert(file.to_owned(), regions);
        }
        &self.regions[file]
    }

    fn find_regions(&mut self, file: &Path) -> Option<Vec<Rc<Region>>> {
        let source = self.sources.text(file)?;
        let macros = self.macros_for(file);
        let gates = self.sources.gates(file, self.package_dir(file));
        let region = |bytes: Range<usize>, kind, own_condition| {
            let around = condition_at(&gates, bytes.start..bytes.start);
            let condition = Predicate::all([own_condition, around]);
            Region::new(&source, bytes, kind, condition, &macros)
        };
        let mut regions = Vec::new();
        for gate in gates.iter() {
            let kind = if gate.is_attribute {
                RegionKind::Attribute
            } else {
                RegionKind::Code
            };
            regions.push(region(gate.bytes.clone(), kind, gate.condition.clone()));
        }
        if macros.conditional.iter().any(|it| source.text.contains(it)) {
            let tokens = tokenize(&source.text);
            for index in (0..tokens.len()).filter(|index| tokens.text(index + 1) == "!") {
                if macros.conditional.contains(tokens.text(index)) {
                    let bytes = tokens[index..tokens.after(index + 2)].bytes();
                    // Each call has a condition of its own, so that none implies another.
                    let condition = Predicate::Name(index.to_string());
                    regions.push(region(bytes, RegionKind::MacroCall, condition));
                }
            }
        }
        regions.sort_by_key(|region| region.bytes.start);
        Some(regions)
    }

    /// The macros of the file's package, and of the local packages that it depends on.
    fn macros_for(&mut self, file: &Path) -> Rc<Macros> {
        let dir = self.package_dir(file);
        if let Some(macros) = self.macros.get(dir) {
            return macros.clone();
        }
        let mut files = self.files_of_package(file);
        if let Some(member) = self.workspace.member_in(dir) {
            for path in member.dependencies.iter().flat_map(|it| &it.path) {
                files.extend(self.rust_files(path.as_std_path()));
            }
        }
        let mut macros = Macros::default();
        for file in files {
            if let Some(source) = self.sources.text(&file)
                && source.text.contains("macro_rules")
            {
                let gates = self.sources.gates(&file, dir);
                let is_gated = |offset| condition_at(&gates, offset..offset) != Predicate::ALWAYS;
                macros.add_file(&source.text, is_gated);
            }
        }
        macros.add_conditional_callers();
        self.macros.entry(dir).or_insert(macros.into()).clone()
    }
}

/// Whether code under `condition` was compiled together with code under `known`.
fn is_implied(condition: &Predicate, known: &Predicate, agreement: FixAgreement) -> bool {
    condition.conjuncts().iter().all(|part| {
        let is_test = matches!(part, Predicate::Name(name) if name == "test");
        known.conjuncts().contains(part) || (is_test && agreement == FixAgreement::WithTests)
    })
}

#[derive(Clone, Copy, PartialEq)]
pub enum RegionKind {
    /// Items, statements or a whole file behind a `cfg`.
    Code,
    /// A `cfg_attr`.
    Attribute,
    /// A call of a macro whose expansion depends on a `cfg`.
    MacroCall,
}

/// A part of a file that is compiled, or compiled as it is, only under some condition.
pub struct Region {
    pub source: Arc<SourceFile>,
    pub kind: RegionKind,
    bytes: Range<usize>,
    /// This leaves out the condition of the file itself.
    condition: Predicate,
    macros: Rc<Macros>,
    words: OnceCell<HashSet<String>>,
}

impl Region {
    fn new(
        source: &Arc<SourceFile>,
        bytes: Range<usize>,
        kind: RegionKind,
        condition: Predicate,
        macros: &Rc<Macros>,
    ) -> Rc<Region> {
        Rc::new(Region {
            source: source.clone(),
            kind,
            bytes: bytes.start..bytes.end.min(source.text.len()),
            condition,
            macros: macros.clone(),
            words: OnceCell::new(),
        })
    }

    pub fn text(&self) -> &str {
        &self.source.text[self.bytes.clone()]
    }

    /// Whether it has one of these words. Strings count, since a format may name a variable, and so
    /// do the macros that it calls.
    pub fn has_any_word(&self, wanted: &[impl AsRef<str>]) -> bool {
        let expand = || self.macros.words_after_expansion(self.text());
        let has = |word: &str| self.words.get_or_init(expand).contains(word);
        wanted.iter().any(|word| has(word.as_ref()))
    }

    /// The objection to a fix that this region may not survive.
    pub fn objection(&self) -> String {
        let line = self.source.line_at(self.bytes.start);
        let location = format!("{}:{line}", self.source.name);
        if self.kind == RegionKind::MacroCall {
            format!("the macro at {location} may need the present code under another `cfg`")
        } else {
            format!("the conditional code at {location} may need what it changes")
        }
    }
}

/// The `macro_rules!` that a package can call.
#[derive(Default)]
struct Macros {
    /// By name, the text of all its definitions.
    bodies: HashMap<String, String>,
    /// Those that may drop their arguments under one `cfg`, and use them under another.
    conditional: HashSet<String>,
}

impl Macros {
    /// Adds the macros that a file defines. `is_gated` tells whether an offset is behind a `cfg`.
    fn add_file(&mut self, text: &str, is_gated: impl Fn(usize) -> bool) {
        let tokens = tokenize(text);
        for index in (0..tokens.len()).filter(|it| tokens.are_at(*it, &["macro_rules", "!"])) {
            let name = tokens.text(index + 2);
            let bytes = tokens[index..tokens.after(index + 3)].bytes();
            let body = &text[bytes.clone()];
            // A second definition is most often that for another `cfg`.
            if self.bodies.contains_key(name) || is_gated(bytes.start) || body.contains("#[cfg") {
                self.conditional.insert(name.to_owned());
            }
            *self.bodies.entry(name.to_owned()).or_default() += body;
        }
    }

    /// Counts each macro as conditional that calls a conditional one.
    fn add_conditional_callers(&mut self) {
        let mut callers: HashMap<&str, Vec<&str>> = HashMap::new();
        for (name, body) in &self.bodies {
            for called in called_macros(body) {
                callers.entry(called).or_default().push(name);
            }
        }
        let mut pending: Vec<String> = self.conditional.iter().cloned().collect();
        while let Some(name) = pending.pop() {
            for caller in callers.remove(name.as_str()).unwrap_or_default() {
                if self.conditional.insert(caller.to_owned()) {
                    pending.push(caller.to_owned());
                }
            }
        }
    }

    /// The words of a text and of all macros that it calls, directly or not.
    fn words_after_expansion(&self, text: &str) -> HashSet<String> {
        let mut found = HashSet::new();
        let mut expanded = HashSet::new();
        let mut pending = vec![text];
        while let Some(text) = pending.pop() {
            found.extend(words(text));
            for name in called_macros(text) {
                if expanded.insert(name) {
                    pending.extend(self.bodies.get(name).map(String::as_str));
                }
            }
        }
        found.into_iter().map(str::to_owned).collect()
    }
}

/// The word before each `!`.
fn called_macros(text: &str) -> impl Iterator<Item = &str> {
    let bangs = text.match_indices('!');
    bangs.filter_map(|(end, _)| text[..end].rsplit(|c| !is_word_char(c)).next())
}
