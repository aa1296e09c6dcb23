//! Finds the items whose signatures have changed, and where a file may use them. Without types,
//! this goes by names and by visibility.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::sources::{Inclusion, Module};
use crate::syntax::{
    ItemRole, Signature, Token, Tokens, Visibility, lex, self_types, signatures, tokenize,
};
use crate::text::is_listed;
use crate::workspace::{Package, TargetKind, manifest_dir, paths};

/// Past so many changed names, looking for each in a file costs more than reading its tokens.
pub const MAX_SEARCHED_NAMES: usize = 50;
/// How many tokens before a name the bracket of a macro call is looked for.
const MAX_BRACKET_DISTANCE: usize = 64;
/// So many types have these that a call says nothing, unless its file names the changed type.
const COMMON_MEMBERS: &str = "add as_bytes as_mut as_ptr as_ref as_slice as_str build clear clone \
    close cmp contains count default end eq extend find finish first flush fmt from get get_mut \
    hash id index inner insert into into_iter is_empty iter iter_mut join keys kind last len lock \
    map max min name new next open parse path pop push read remove send set size split start take \
    to_string value values with_capacity write";

/// A Rust file that has changed.
pub struct ChangedModule<'a> {
    pub file: &'a Path,
    /// Its text before the change.
    pub old: &'a str,
    pub package_dir: &'a Path,
    items: Vec<ChangedItem<'a>>,
    /// The directory of the modules that see its private items.
    pub dir: PathBuf,
    /// The directory of its crate's root file.
    pub root_dir: PathBuf,
    /// The package's targets that it is part of. Empty for a file that is gone.
    targets: Vec<usize>,
    /// Whether other crates can see its public items.
    pub is_exported: bool,
}

impl<'a> ChangedModule<'a> {
    /// `module` is `None` for a file that is gone from the module tree.
    pub fn new(
        file: &'a Path,
        old: &'a str,
        new: &str,
        package: &'a Package,
        module: Option<&Module>,
    ) -> ChangedModule<'a> {
        let inclusions = module.iter().flat_map(|module| &module.inclusions);
        let targets: Vec<usize> = inclusions.map(|inclusion| inclusion.target).collect();
        let is_library =
            |it: &usize| TargetKind::from_target(&package.targets[*it]) == TargetKind::Lib;
        let target = package.targets.get(targets.first().copied().unwrap_or(0));
        let root = target.map_or(file, |it| it.src_path.as_std_path());
        ChangedModule {
            file,
            old,
            root_dir: paths::normalize(root).with_file_name(""),
            package_dir: manifest_dir(package),
            items: changed_items(old, new),
            dir: module.map_or_else(|| file.with_extension(""), |it| it.dir.clone()),
            is_exported: targets.is_empty() || targets.iter().any(is_library),
            targets,
        }
    }

    /// Lists the old signatures of its changed items.
    pub fn signatures(&self) -> impl Iterator<Item = &Signature<'a>> {
        self.items.iter().map(|item| &item.signature)
    }

    /// Whether a module of the package in `package_dir` is in one crate with this one.
    pub fn shares_crate(&self, package_dir: &Path, module: &Module) -> bool {
        let mut targets = module.inclusions.iter().map(|it| it.target);
        package_dir == self.package_dir
            && (self.targets.is_empty() || targets.any(|it| self.targets.contains(&it)))
    }

    pub fn has_public_change(&self) -> bool {
        let mut items = self.items.iter();
        items.any(|item| item.signature.visibility == Visibility::Public)
    }

    /// Lists the scopes in which one of its items can be used.
    fn scopes(&self, item: &ChangedItem) -> Vec<Scope<'_>> {
        let mut targets: Vec<Option<usize>> = self.targets.iter().copied().map(Some).collect();
        if targets.is_empty() {
            targets.push(None);
        }
        let crates = targets.into_iter().map(|target| (self.package_dir, target));
        match item.signature.visibility {
            Visibility::Private if item.is_implicit_import => vec![Scope::File(self.file)],
            Visibility::Private => {
                let below = crates.map(|it| Scope::Below(it, &self.dir));
                below.chain([Scope::File(self.file)]).collect()
            }
            Visibility::Public if self.is_exported => vec![Scope::Workspace],
            _ => crates.map(Scope::Crate).collect(),
        }
    }
}

/// An item that is gone, or has another signature now.
struct ChangedItem<'a> {
    signature: Signature<'a>,
    /// Whether it is an import that the file never named again: a glob, or perhaps a trait whose
    /// methods it calls.
    is_implicit_import: bool,
}

fn changed_items<'a>(old: &'a str, new: &str) -> Vec<ChangedItem<'a>> {
    let current: HashSet<Signature> = signatures(new).into_iter().collect();
    let mut gone = signatures(old);
    gone.retain(|signature| !current.contains(signature));
    let mut mentions: HashMap<&str, usize> = HashMap::new();
    if gone.iter().any(|item| item.role == ItemRole::Import) {
        for token in lex(old) {
            *mentions.entry(token.name()).or_default() += 1;
        }
    }
    let may_be_trait =
        |name: &str| name.starts_with(char::is_uppercase) && mentions.get(name) == Some(&1);
    let changed = |signature: Signature<'a>| ChangedItem {
        is_implicit_import: signature.role == ItemRole::Import
            && (matches!(signature.name, "*" | "_") || may_be_trait(signature.name)),
        signature,
    };
    gone.into_iter().map(changed).collect()
}

/// The files that can use an item.
#[derive(PartialEq, Eq, Hash)]
enum Scope<'a> {
    File(&'a Path),
    /// The files of one crate that lie under a directory.
    Below(Crate<'a>, &'a Path),
    Crate(Crate<'a>),
    Workspace,
}

/// The directory of a package, and one of its targets or any.
type Crate<'a> = (&'a Path, Option<usize>);

/// The changed items of all files. A file lies in only a few scopes, however many have changed.
pub struct NamesByScope<'a>(HashMap<Scope<'a>, ChangedNames<'a>>);

impl<'a> NamesByScope<'a> {
    pub fn new(modules: impl Iterator<Item = &'a ChangedModule<'a>>) -> NamesByScope<'a> {
        let mut by_scope: HashMap<Scope, ChangedNames> = HashMap::new();
        let items = modules.flat_map(|it| it.items.iter().map(move |item| (it, item)));
        for (rank, (module, item)) in items.enumerate() {
            for scope in module.scopes(item) {
                by_scope.entry(scope).or_default().add(item, rank);
            }
        }
        NamesByScope(by_scope)
    }

    /// Lists the changed names of each scope that a file lies in.
    pub fn visible_in<'b>(
        &'b self,
        file: &'b Path,
        package_dir: &'b Path,
        inclusions: &[Inclusion],
    ) -> Vec<&'b ChangedNames<'b>> {
        let mut scopes = vec![Scope::File(file), Scope::Workspace];
        for target in inclusions.iter().map(|it| Some(it.target)).chain([None]) {
            let own_crate = (package_dir, target);
            scopes.push(Scope::Crate(own_crate));
            scopes.extend(file.ancestors().map(|dir| Scope::Below(own_crate, dir)));
        }
        scopes.iter().filter_map(|it| self.0.get(it)).collect()
    }
}

/// The changed items of one scope, by name, so that a file is not compared with each of them.
#[derive(Default)]
pub struct ChangedNames<'a> {
    by_name: HashMap<&'a str, Namesakes<'a>>,
    /// The rank and the name of the first import that is used without being named.
    implicit_import: Option<(usize, &'a str)>,
}

/// The changed items that have one name.
#[derive(Default)]
struct Namesakes<'a> {
    /// Whether one is no member of a type or a trait.
    has_free_item: bool,
    /// The types and traits that have such a member.
    owners: HashSet<&'a str>,
    /// The traits among those.
    traits: HashSet<&'a str>,
}

impl<'a> ChangedNames<'a> {
    /// Adds an item. Its `rank` orders it among those of all scopes, and must rise with each call.
    fn add(&mut self, item: &ChangedItem<'a>, rank: usize) {
        let Signature { name, owner, .. } = item.signature;
        if item.is_implicit_import {
            self.implicit_import.get_or_insert((rank, name));
        }
        if matches!(name, "*" | "_") {
            return;
        }
        let namesakes = self.by_name.entry(name).or_default();
        namesakes.has_free_item |= owner.is_none();
        namesakes.owners.extend(owner);
        if item.signature.role == ItemRole::TraitMember {
            namesakes.traits.extend(owner);
        }
    }

    /// Tests quickly whether a text is worth searching. It may say yes wrongly.
    pub fn may_be_used_in(&self, text: &str) -> bool {
        self.implicit_import.is_some()
            || self.by_name.len() > MAX_SEARCHED_NAMES
            || self.by_name.keys().any(|name| text.contains(name))
    }
}

/// Lists the offset of each use of a changed item, and the name of what it uses.
pub fn find_uses<'a>(text: &'a str, scopes: &[&ChangedNames<'a>]) -> Vec<(usize, &'a str)> {
    if scopes.is_empty() {
        return Vec::new();
    }
    let implicit_import = scopes.iter().filter_map(|it| it.implicit_import).min();
    let tokens = tokenize(text);
    let mut finder = UseFinder {
        tokens: &tokens,
        names: tokens.iter().map(Token::name).collect(),
        impls: self_types(&tokens),
        named_owners: HashMap::new(),
    };
    let mut uses = Vec::new();
    for (index, token) in tokens.iter().enumerate().filter(|(_, it)| it.is_name()) {
        let name = match token.name() {
            "Self" => finder.self_type(index).unwrap_or_default(),
            name => name,
        };
        let mut is_used = false;
        for (scope, names) in scopes.iter().enumerate() {
            if let Some(namesakes) = names.by_name.get(name) {
                is_used |= finder.may_mean(index, scope, name, namesakes);
            }
        }
        let is_member = matches!(tokens.text_before(index, 1), "." | "::");
        if is_used {
            uses.push((token.start, name));
        } else if let Some((_, import)) = implicit_import
            && (import == "*" || (is_member && tokens.text(index + 1) == "("))
        {
            uses.push((token.start, import));
        }
    }
    uses
}

/// Tells from the tokens around a name whether it may mean a changed item.
struct UseFinder<'t, 'a> {
    tokens: &'t [Token<'a>],
    names: HashSet<&'a str>,
    /// The bytes of each `impl`, and what `Self` means there.
    impls: Vec<(Range<usize>, &'a str)>,
    /// Caches by scope and name whether the file names one of the members' owners, and one of
    /// their traits.
    named_owners: HashMap<(usize, &'a str), (bool, bool)>,
}

impl<'a> UseFinder<'_, 'a> {
    /// Whether the token at `index` may mean one of the `namesakes` that `name` has in `scope`.
    fn may_mean(
        &mut self,
        index: usize,
        scope: usize,
        name: &'a str,
        namesakes: &Namesakes,
    ) -> bool {
        let previous = self.tokens.text_before(index, 1);
        let qualifier = self.tokens.text_before(index, 2);
        let is_after_dot = previous == "." && qualifier != ".";
        if namesakes.has_free_item && !is_after_dot {
            return true;
        }
        let Namesakes { owners, traits, .. } = namesakes;
        let names_any = |owners| !self.names.is_disjoint(owners);
        let cached = self.named_owners.entry((scope, name));
        let (names_owner, names_trait) =
            *cached.or_insert_with(|| (names_any(owners), names_any(traits)));
        let is_rare = !is_common_member(name);
        let is_in_owner = self.self_type(index).is_some_and(|ty| owners.contains(ty));
        match (qualifier, previous) {
            _ if is_after_dot => names_owner || (is_rare && !owners.is_empty()),
            // Any type may have the trait.
            (_, "::") if names_trait || (is_rare && !traits.is_empty()) => true,
            ("Self", "::") | (_, "fn" | "const" | "type") => is_in_owner,
            (">", "::") => names_owner,
            (_, "::") => owners.contains(qualifier),
            // A macro may put the two names together.
            _ => is_rare && names_owner && self.is_macro_argument(index),
        }
    }

    fn is_macro_argument(&self, index: usize) -> bool {
        let before = |distance| self.tokens.text_before(index, distance);
        let opener = (1..MAX_BRACKET_DISTANCE).find(|it| matches!(before(*it), "(" | "[" | "{"));
        opener.is_some_and(|distance| before(distance + 1) == "!")
    }

    /// Returns what `Self` means at a token.
    fn self_type(&self, index: usize) -> Option<&'a str> {
        self_type_at(&self.impls, self.tokens[index].start)
    }
}

/// Returns what `Self` means at an offset, given a file's [`self_types`].
pub fn self_type_at<'a>(impls: &[(Range<usize>, &'a str)], offset: usize) -> Option<&'a str> {
    let started = impls.partition_point(|(it, _)| it.start <= offset);
    let around = impls[..started].last();
    Some(around.filter(|(bytes, _)| bytes.contains(&offset))?.1)
}

pub fn is_common_member(name: &str) -> bool {
    is_listed(COMMON_MEMBERS, name)
}

/// For tests and the fuzzer: lists the offsets in `user` that use what has changed from `old` to
/// `new`, whatever its visibility.
pub fn uses_of_change(old: &str, new: &str, user: &str) -> Vec<usize> {
    let mut names = ChangedNames::default();
    for (rank, item) in changed_items(old, new).iter().enumerate() {
        names.add(item, rank);
    }
    let uses = find_uses(user, &[&names]);
    uses.iter().map(|(offset, _)| *offset).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::cfg::Predicate;

    #[test]
    fn a_use_is_told_from_a_namesake() {
        let old = "
            impl S { fn len(&self) {} fn load(&self) {} }
            trait T { fn draw(); fn new(); }
            fn f() {}";
        for (user, count) in [
            ("f(); a::f; x.f()", 2),
            ("x.load(); S::load; Other::load; load", 2),
            ("forward!(S, load); call(S, load)", 1),
            ("x.len()", 0),
            ("let x: S; x.len()", 1),
            (
                "impl S { fn g() { Self::load } } impl U { fn g() { Self::load } }",
                1,
            ),
            ("Any::draw(); Any::new()", 1),
        ] {
            assert_eq!(
                uses_of_change(old, "impl S {}", user).len(),
                count,
                "{user}"
            );
        }
    }

    #[test]
    fn an_import_that_was_never_named_may_be_a_trait() {
        let user = "out.flush(); other()";
        assert_eq!(uses_of_change("use std::io::Write;", "", user), [4]);
        let named = "fn f(_: File) {}";
        assert!(uses_of_change(&format!("use std::fs::File; {named}"), named, user).is_empty());
    }

    /// A module of the library, whose items have changed from `old` to nothing.
    fn emptied<'a>(file: &'a Path, old: &'a str) -> ChangedModule<'a> {
        ChangedModule {
            file,
            old,
            package_dir: Path::new(""),
            items: changed_items(old, ""),
            dir: file.with_extension(""),
            root_dir: PathBuf::new(),
            targets: vec![0],
            is_exported: true,
        }
    }

    fn used(changed: &NamesByScope, file: &Path, target: usize, text: &str) -> String {
        let inclusions = [Inclusion::new(target, Predicate::ALWAYS)];
        let found = find_uses(text, &changed.visible_in(file, Path::new(""), &inclusions));
        let names: Vec<&str> = found.iter().map(|(_, name)| *name).collect();
        names.join(" ")
    }

    #[test]
    fn a_changed_item_counts_only_where_it_is_visible() {
        let old = "use a::Trait; fn private() {} pub(crate) fn shared() {} pub fn public() {}";
        let module = emptied(Path::new("src/a.rs"), old);
        let changed = NamesByScope::new([&module].into_iter());
        for (file, target, expected) in [
            ("src/a.rs", 0, "private shared public Trait"),
            ("src/a/b.rs", 0, "private shared public"),
            ("src/c.rs", 0, "shared public"),
            ("tests/d.rs", 1, "public"),
        ] {
            let text = "private(); shared(); public(); x.method()";
            assert_eq!(
                used(&changed, Path::new(file), target, text),
                expected,
                "{file}"
            );
        }
    }

    /// Comparing each file with the items of all would take minutes.
    #[test]
    fn thousands_of_changed_files_share_one_index() {
        let file = |it| {
            (
                format!("m{it}.rs").into(),
                format!("impl S{it} {{ pub fn new() {{}} }}"),
            )
        };
        let files: Vec<(PathBuf, String)> = (0..20_000).map(file).collect();
        let modules: Vec<_> = files.iter().map(|(file, old)| emptied(file, old)).collect();
        let changed = NamesByScope::new(modules.iter());
        for (number, (file, _)) in files.iter().enumerate() {
            let text = format!("S{number}::new(); Vec::new()");
            assert_eq!(used(&changed, file, 0, &text), "new");
        }
    }
}
