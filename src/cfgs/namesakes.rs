//! Tells the uses of a changed item from other things of its name. `uses.rs` finds all that is
//! worth compiling. A report names only what paths, imports and declared types bear out, and
//! counts what they leave open.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::sources::Module;
use super::uses::{ChangedModule, MAX_SEARCHED_NAMES, is_common_member, self_type_at};
use crate::diagnostic::{SourceFile, Touch};
use crate::syntax::{
    Form, Import, ItemKind, ItemRole, Mention, Namespace, Signature, Token, Tokens, imports_in,
    items, mentions, self_types, signatures, tokenize,
};
use crate::workspace::{Package, TargetKind, crate_name, manifest_dir};

/// How many changed items of one name a use is held against.
const MAX_CANDIDATES: usize = 16;
/// How many tokens before its use the declaration of a variable is looked for.
const MAX_LOOK_BEHIND: usize = 1_000;
/// How many tokens of a type or of a list of generic parameters are read.
const MAX_TYPE_TOKENS: usize = 200;

/// Whether a name means a changed item.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Meaning {
    Other,
    Unknown,
    Same,
}

impl Meaning {
    fn touch(self, name: &str) -> Option<Touch> {
        match self {
            Meaning::Other => None,
            Meaning::Unknown => Some(Touch::Doubtful),
            Meaning::Same => Some(Touch::Uses(name.to_owned())),
        }
    }
}

/// A file of a member that the change can reach.
pub struct MemberFile<'a> {
    pub path: &'a Path,
    pub package: &'a Package,
    pub module: &'a Module,
    pub source: Arc<SourceFile>,
}

/// The changed items, and all else in the members that has their names.
pub struct Resolver<'a> {
    files: &'a [MemberFile<'a>],
    modules: Vec<&'a ChangedModule<'a>>,
    changed: HashMap<&'a str, Vec<(&'a ChangedModule<'a>, &'a Signature<'a>)>>,
    /// The names of the changed items and of their owners.
    wanted: HashSet<&'a str>,
    module_names: HashSet<&'a str>,
    /// The name of each member's library, by the member's directory.
    libraries: HashMap<&'a Path, String>,
    declarations: OnceCell<Declarations<'a>>,
}

/// Where the wanted names are declared.
#[derive(Default)]
struct Declarations<'a> {
    /// The file of each definition, alias, and import from outside the members.
    free: HashMap<&'a str, Vec<&'a MemberFile<'a>>>,
    /// The types and traits that have a member of each name.
    owners: HashMap<&'a str, HashSet<&'a str>>,
    /// The definitions and imports in the old text of each changed file.
    old: HashMap<(&'a Path, &'a str), Vec<Mention<'a>>>,
}

/// A changed item that is no member, or the owner of a changed member.
struct FreeItem<'a> {
    name: &'a str,
    home: &'a ChangedModule<'a>,
    /// The directory that stands for its module. `None` if the changed file has only an `impl`.
    module: Option<PathBuf>,
    namespace: Option<Namespace>,
    is_import: bool,
    /// Whether nothing else in the members has its name.
    is_unique: bool,
}

impl<'a> Resolver<'a> {
    pub fn new(modules: Vec<&'a ChangedModule<'a>>, files: &'a [MemberFile<'a>]) -> Resolver<'a> {
        let mut changed: HashMap<_, Vec<_>> = HashMap::new();
        let mut wanted = HashSet::new();
        for &module in &modules {
            for signature in module.signatures() {
                let same_name = changed.entry(signature.name).or_default();
                same_name.push((module, signature));
                wanted.insert(signature.name);
                wanted.extend(signature.owner);
            }
        }
        let mut module_names = HashSet::new();
        let mut libraries = HashMap::new();
        for file in files {
            module_names.extend(file.module.dir.file_name().and_then(|it| it.to_str()));
            let library = libraries.entry(manifest_dir(file.package));
            library.or_insert_with(|| library_name(file.package));
        }
        Resolver {
            files,
            modules,
            changed,
            wanted,
            module_names,
            libraries,
            declarations: OnceCell::new(),
        }
    }

    /// Judges what `find_uses` has found in a file. A namesake gives `None`.
    pub fn judge(&self, file: &'a MemberFile<'a>, uses: &[(usize, &str)]) -> Vec<Option<Touch>> {
        if uses.is_empty() {
            return Vec::new();
        }
        let scope = FileScope::new(self, file);
        let judge = |&(offset, name): &(usize, &str)| scope.judge(offset, name);
        uses.iter().map(judge).collect()
    }

    fn declarations(&self) -> &Declarations<'a> {
        self.declarations.get_or_init(|| {
            let mut found = Declarations::default();
            for file in self.files {
                let is_named = |name: &&str| file.source.text.contains(name);
                if self.wanted.len() > MAX_SEARCHED_NAMES || self.wanted.iter().any(is_named) {
                    self.add_declarations(file, &mut found);
                }
            }
            for module in &self.modules {
                for mention in mentions(module.old, |name| self.wanted.contains(name)) {
                    if is_declaration(&mention) {
                        let key = (module.file, mention.name);
                        found.old.entry(key).or_default().push(mention);
                    }
                }
            }
            found
        })
    }

    fn add_declarations(&self, file: &'a MemberFile<'a>, found: &mut Declarations<'a>) {
        let text = &file.source.text;
        let mut add_free = |name: &str| {
            if let Some(name) = self.wanted.get(name) {
                found.free.entry(name).or_default().push(file);
            }
        };
        let tokens = tokenize(text);
        let items = items(&tokens);
        for item in &items {
            let parent = item.nesting.parent.map(|index| items[index].kind);
            if let Some(name) = item.name
                && item.kind != ItemKind::MacroCall
                && parent.is_none_or(|kind| kind == ItemKind::Module)
            {
                add_free(name.name());
            }
        }
        for Import { name, path } in imports_in(text) {
            if self.wanted.contains(name.as_str())
                && (path.last() != Some(&name) || !self.is_own_root(&path[0], file.package))
            {
                add_free(&name);
            }
        }
        for Signature { name, owner, .. } in signatures(text) {
            if self.wanted.contains(name) {
                found.owners.entry(name).or_default().extend(owner);
            }
        }
    }

    /// Whether a path that starts with this segment stays within the members.
    fn is_own_root(&self, root: &str, package: &Package) -> bool {
        if matches!(root, "crate" | "self" | "super") || self.member_named(root, package).is_some()
        {
            return true;
        }
        let mut dependencies = package.dependencies.iter();
        self.module_names.contains(root)
            && !matches!(root, "std" | "core" | "alloc")
            && !dependencies
                .any(|it| it.rename.as_ref().unwrap_or(&it.name).replace('-', "_") == root)
    }

    /// Returns the directory of the member whose library has this name in a package's code.
    fn member_named<'p>(&self, name: &str, package: &'p Package) -> Option<&'p Path> {
        if self.libraries.get(manifest_dir(package))? == name {
            return Some(manifest_dir(package));
        }
        for dependency in &package.dependencies {
            if let Some(dir) = &dependency.path
                && let Some(library) = self.libraries.get(dir.as_std_path())
                && dependency
                    .rename
                    .as_ref()
                    .unwrap_or(library)
                    .replace('-', "_")
                    == name
            {
                return Some(dir.as_std_path());
            }
        }
        None
    }

    /// Describes what `name` meant in a changed file. Returns `None` if that had several meanings.
    fn free_item(&self, name: &'a str, home: &'a ChangedModule<'a>) -> Option<FreeItem<'a>> {
        let declarations = self.declarations();
        let files = declarations.free.get(name).map_or(&[][..], Vec::as_slice);
        let mut item = FreeItem {
            name,
            home,
            module: None,
            namespace: None,
            is_import: false,
            is_unique: files.len() == 1,
        };
        let declaration = match declarations.old.get(&(home.file, name)).map(Vec::as_slice) {
            None => return Some(item),
            Some([only]) => only,
            Some(_) => return None,
        };
        let is_changed_import = |it: &Signature| it.name == name && it.role == ItemRole::Import;
        if declaration.form == Form::Item {
            item.is_unique = files.iter().all(|file| file.path == home.file) && files.len() <= 1;
        } else if home.signatures().any(is_changed_import) {
            item.is_import = true;
            item.is_unique = false;
        } else {
            // The file imports a type in order to write an `impl` for it.
            return Some(item);
        }
        item.module = Some(home.dir.join(declaration.modules.join("/")));
        item.namespace = declaration.namespace;
        Some(item)
    }
}

fn library_name(package: &Package) -> String {
    let mut targets = package.targets.iter();
    let library = targets.find(|it| TargetKind::from_target(it) == TargetKind::Lib);
    library.map_or(String::new(), crate_name)
}

/// Whether a mention gives a name its meaning in a module. An inline module's `use super::name`
/// only passes one on.
fn is_declaration(mention: &Mention) -> bool {
    let is_passed_on = !mention.modules.is_empty() && mention.qualifier == ["super"];
    match mention.form {
        Form::Item | Form::Alias => !is_in_function(mention),
        Form::Import { is_aliased } => !is_aliased && !is_passed_on && !is_in_function(mention),
        _ => false,
    }
}

/// Whether a mention is in the body of a function, and not only in its header.
fn is_in_function(mention: &Mention) -> bool {
    mention.function.is_some() && mention.blocks.last() > mention.function.as_ref()
}

/// What the names of one file mean. A declaration anywhere in it counts for all of it, except that
/// a variable counts only in its function.
struct FileScope<'r, 'a> {
    resolver: &'r Resolver<'a>,
    file: &'a MemberFile<'a>,
    tokens: Vec<Token<'a>>,
    /// In source order.
    mentions: Vec<Mention<'a>>,
    /// The indices in `mentions` of each name's definitions and imports. Globs are under `*`.
    bindings: HashMap<&'a str, Vec<usize>>,
    /// Each variable with the `fn` token of its function.
    variables: HashSet<(&'a str, Option<usize>)>,
    generics: HashSet<&'a str>,
    imports: HashMap<String, Vec<String>>,
    inline_modules: HashSet<&'a str>,
    /// The bytes of each attribute, in order.
    attributes: Vec<Range<usize>>,
    impls: Vec<(Range<usize>, &'a str)>,
}

impl<'r, 'a> FileScope<'r, 'a> {
    fn new(resolver: &'r Resolver<'a>, file: &'a MemberFile<'a>) -> FileScope<'r, 'a> {
        let text = &file.source.text;
        let tokens = tokenize(text);
        let imports = imports_in(text).into_iter();
        let mut scope = FileScope {
            resolver,
            file,
            mentions: mentions(text, |name| resolver.wanted.contains(name)),
            bindings: HashMap::new(),
            variables: HashSet::new(),
            generics: HashSet::new(),
            imports: imports.map(|it| (it.name, it.path)).collect(),
            inline_modules: HashSet::new(),
            attributes: Vec::new(),
            impls: self_types(&tokens),
            tokens,
        };
        for (index, mention) in scope.mentions.iter().enumerate() {
            match mention.form {
                Form::Item | Form::Alias | Form::Import { is_aliased: false } => {
                    scope.bindings.entry(mention.name).or_default().push(index);
                }
                Form::Pattern | Form::Label if !is_capitalized(mention.name) => {
                    scope.variables.insert((mention.name, mention.function));
                }
                _ => {}
            }
        }
        let tokens = &scope.tokens[..];
        for (index, token) in tokens.iter().enumerate() {
            let previous = tokens.text_before(index, 1);
            match token.text {
                "[" if previous == "#" => scope.attributes.push(tokens.tree(index).bytes()),
                "<" => scope.generics.extend(generic_parameters(tokens, index)),
                name if previous == "mod" => _ = scope.inline_modules.insert(name),
                _ => {}
            }
        }
        scope
    }

    fn judge(&self, offset: usize, name: &str) -> Option<Touch> {
        let index = self.tokens.partition_point(|token| token.start < offset);
        let written = self.tokens.get(index)?.name();
        let started = self.attributes.partition_point(|it| it.start <= offset);
        if self.attributes[..started]
            .last()
            .is_some_and(|it| it.contains(&offset))
        {
            return None;
        }
        let is_self = written == "Self" && self_type_at(&self.impls, offset) == Some(name);
        if written != name && !is_self {
            // A glob or a trait is used without being named.
            return Some(Touch::MayUse(name.to_owned()));
        }
        let candidates = self.resolver.changed.get(name)?;
        let changed = candidates.iter().take(MAX_CANDIDATES);
        let touches = changed.filter_map(|&(home, signature)| match signature.owner {
            Some(owner) => self.judge_member(index, owner, home, signature),
            None => self.meaning(index, signature.name, home).touch(name),
        });
        let touch = touches.min();
        if touch.is_none() && candidates.len() > MAX_CANDIDATES {
            return Some(Touch::Doubtful);
        }
        touch
    }

    fn judge_member(
        &self,
        index: usize,
        owner: &'a str,
        home: &'a ChangedModule<'a>,
        member: &Signature,
    ) -> Option<Touch> {
        let name = member.name;
        let type_index = match self.tokens.text_before(index, 1) {
            "::" => index.checked_sub(2),
            "." => self.receiver_type(index.checked_sub(2)?),
            "fn" | "const" | "type" => return None,
            _ => None,
        };
        if let Some(type_index) = type_index {
            let meaning = self.meaning(type_index, owner, home);
            if meaning != Meaning::Other {
                return meaning.touch(name);
            }
            // Any type may have a trait, and one with parameters may be a pointer to the owner.
            let is_other_type =
                self.tokens.is_name(type_index) && self.tokens.text(type_index + 1) != "<";
            if is_other_type && member.role != ItemRole::TraitMember {
                return None;
            }
        }
        let owners = self.resolver.declarations().owners.get(name);
        if is_common_member(name) || owners.into_iter().flatten().any(|it| *it != owner) {
            return Some(Touch::Doubtful);
        }
        Some(Touch::MayUse(name.to_owned()))
    }

    /// Finds the token that names the type of the variable at `index`, if its declaration has one.
    /// For `self`, that is the variable itself.
    fn receiver_type(&self, index: usize) -> Option<usize> {
        let tokens = &self.tokens[..];
        let variable = tokens.text(index);
        if !tokens.is_name(index) || matches!(tokens.text_before(index, 1), "." | "::") {
            return None;
        }
        if variable == "self" {
            return Some(index);
        }
        let earlier = (0..index).rev().take(MAX_LOOK_BEHIND);
        for at in earlier.take_while(|at| tokens.text(*at) != "fn") {
            let previous = tokens.text_before(at, 1);
            if tokens.text(at) != variable || previous == "." {
                continue;
            }
            match tokens.text(at + 1) {
                ":" => return declared_type(tokens, at + 2),
                "=" if matches!(previous, "let" | "mut") => return built_type(tokens, at + 2),
                "." => {}
                // It may be a pattern that declares the variable anew.
                _ => return None,
            }
        }
        None
    }

    /// Tells whether the token at `index` means what `name` meant in a changed file.
    fn meaning(&self, index: usize, name: &'a str, home: &'a ChangedModule<'a>) -> Meaning {
        let token = self.tokens[index];
        let is_self = matches!(token.text, "Self" | "self");
        let mut written = Some(token.name());
        if is_self {
            written = self_type_at(&self.impls, token.start);
        }
        if written != Some(name) {
            return Meaning::Other;
        }
        let Some(item) = self.resolver.free_item(name, home) else {
            return Meaning::Unknown;
        };
        if is_self {
            return self.meaning_in_scope(&item);
        }
        let by_end = |mention: &Mention| mention.bytes.end;
        let Ok(found) = self.mentions.binary_search_by_key(&token.end(), by_end) else {
            return Meaning::Other;
        };
        let mention = &self.mentions[found];
        let is_import = matches!(mention.form, Form::Import { .. });
        let is_other_namespace = match (mention.namespace, item.namespace) {
            (Some(used), Some(declared)) => used != declared,
            (None, Some(Namespace::Macro)) => !is_import,
            (Some(Namespace::Macro), None) => !item.is_import,
            _ => false,
        };
        // As in `Iterator<Item = u8>`.
        let is_associated = matches!(self.tokens.text_before(index, 1), "<" | ",")
            && self.tokens.text(index + 1) == "="
            && self.tokens.text(index + 2) != "=";
        if is_other_namespace || is_associated {
            return Meaning::Other;
        }
        let has_variable = self.variables.contains(&(name, mention.function));
        match mention.form {
            Form::Import { .. } => self.meaning_of_path(mention, &item),
            Form::Path | Form::Pattern if !mention.qualifier.is_empty() => {
                self.meaning_of_path(mention, &item)
            }
            Form::Path | Form::Pattern if !has_variable => self.meaning_in_scope(&item),
            // As in `let config = config();`.
            Form::Path if self.tokens.text(index + 1) == "(" => {
                self.meaning_in_scope(&item).min(Meaning::Unknown)
            }
            _ => Meaning::Other,
        }
    }

    /// Tells what the item's bare name means in this file.
    fn meaning_in_scope(&self, item: &FreeItem) -> Meaning {
        let bindings = |name| {
            let indices = self.bindings.get(name).into_iter().flatten();
            indices.take(MAX_CANDIDATES).map(|it| &self.mentions[*it])
        };
        if self.generics.contains(item.name) {
            return Meaning::Other;
        }
        let is_home = item.module.is_some() && self.file.path == item.home.file;
        let is_defined_here = item.is_unique || (is_home && !item.is_import);
        let of_binding = |binding: &Mention| match binding.form {
            Form::Item if is_defined_here && !is_in_function(binding) => Meaning::Same,
            Form::Item => Meaning::Other,
            _ if is_home && item.is_import && is_declaration(binding) => Meaning::Same,
            Form::Import { .. } => self.meaning_of_path(binding, item),
            _ => Meaning::Other,
        };
        if is_home || self.bindings.contains_key(item.name) {
            let agreed = |a, b| if a == b { a } else { Meaning::Unknown };
            let meanings = bindings(item.name).map(of_binding);
            return meanings.reduce(agreed).unwrap_or(Meaning::Same);
        }
        // A macro needs no import.
        let unimported = match item.namespace {
            Some(Namespace::Macro) if item.is_unique => Meaning::Same,
            Some(Namespace::Macro) => Meaning::Unknown,
            _ => Meaning::Other,
        };
        let through_globs = bindings("*").map(|glob| self.meaning_of_path(glob, item));
        through_globs.fold(unimported, Meaning::max)
    }

    /// Tells where the path before a mention leads. It means the item if it ends in the item's
    /// module, or else in a module of the members while the name is unique among them.
    fn meaning_of_path(&self, mention: &Mention, item: &FreeItem) -> Meaning {
        let mut path: Vec<&str> = mention.qualifier.clone();
        if let Some(imported) = path.first().and_then(|root| self.imports.get(*root)) {
            path.splice(..1, imported.iter().map(String::as_str));
        }
        // In the 2015 edition, `use name` starts at the crate's root.
        let root = path.first().copied().unwrap_or("crate");
        let is_module = |it: &&str| it.starts_with(|c: char| c.is_lowercase() || c == '_');
        let is_own = self.resolver.is_own_root(root, self.file.package)
            || self.inline_modules.contains(root);
        if !is_own || !path.iter().all(is_module) {
            return Meaning::Other;
        }
        if item.is_unique {
            return Meaning::Same;
        }
        let home = item.home;
        let member = self.resolver.member_named(root, self.file.package);
        let mut rest = path.get(1..).unwrap_or_default();
        let mut dir = home.root_dir.clone();
        let is_in_home_crate = match member {
            Some(member) => member == home.package_dir && home.is_exported,
            None => home.shares_crate(manifest_dir(self.file.package), self.file.module),
        };
        if !is_in_home_crate && !home.is_exported {
            return Meaning::Other;
        }
        if !is_in_home_crate {
            // Another crate may pass the item on.
            return Meaning::Unknown;
        }
        if member.is_none() && root != "crate" {
            dir = self.file.module.dir.join(mention.modules.join("/"));
            rest = &path;
        }
        for segment in rest {
            match *segment {
                "self" => {}
                "super" => _ = dir.pop(),
                name => dir.push(name),
            }
        }
        if item.module.as_ref() == Some(&dir) {
            return Meaning::Same;
        }
        // A module passes the item on only if it has nothing else of that name.
        let declared = self.resolver.declarations().free.get(item.name);
        let mut files = declared.into_iter().flatten();
        if item.module.is_some() && files.any(|it| it.module.dir == dir && it.path != home.file) {
            return Meaning::Other;
        }
        Meaning::Unknown
    }
}

fn is_capitalized(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}

/// Lists the parameters that the `<` at `index` declares, if it follows an item's name or `impl`.
fn generic_parameters<'a>(tokens: &[Token<'a>], index: usize) -> Vec<&'a str> {
    let keyword = tokens.text_before(index, 2);
    if tokens.text_before(index, 1) != "impl"
        && !matches!(keyword, "fn" | "struct" | "enum" | "trait" | "type")
    {
        return Vec::new();
    }
    let rest = &tokens[index + 1..tokens.len().min(index + MAX_TYPE_TOKENS)];
    let parameters = rest.split_before(&[">"]).0.split_list(",").into_iter();
    parameters
        .map(|it| it.text(usize::from(it.text(0) == "const")))
        .collect()
}

/// Finds the last segment of the type that starts at `index`, behind any references.
fn declared_type(tokens: &[Token], mut index: usize) -> Option<usize> {
    let is_prefix = |it: &str| matches!(it, "&" | "mut" | "dyn" | "impl") || it.starts_with('\'');
    while is_prefix(tokens.text(index)) {
        index += 1;
    }
    while tokens.text(index + 1) == "::" {
        index += 2;
    }
    // A field's value in a struct's literal follows a colon too.
    if !is_capitalized(tokens.text(index)) || tokens.text(index + 1) == "(" {
        return None;
    }
    Some(index)
}

/// Finds the type in a whole value such as `Type { … }` or `Type::new(…)` that starts at `index`.
fn built_type(tokens: &[Token], mut index: usize) -> Option<usize> {
    while tokens.text(index + 1) == "::" && !is_capitalized(tokens.text(index)) {
        index += 2;
    }
    let is_constructor = tokens.text(index + 1) == "::"
        && matches!(tokens.text(index + 2), "new" | "default")
        && !matches!(tokens.text(index), "Box" | "Rc" | "Arc");
    let bracket = if is_constructor { index + 3 } else { index + 1 };
    let is_whole =
        matches!(tokens.text(bracket), "(" | "{") && tokens.text(tokens.after(bracket)) == ";";
    if !is_whole || !is_capitalized(tokens.text(index)) {
        return None;
    }
    Some(index)
}

#[cfg(test)]
mod tests {
    use super::super::sources::Inclusion;
    use super::super::tests::library;
    use super::super::uses::{NamesByScope, find_uses};
    use super::*;
    use crate::syntax::cfg::Predicate;

    const OLD: &str = "
        pub enum Value { A }
        pub fn parse() {}
        pub struct Store { pub depth: u8 }
        impl Store { pub fn load(&self) {} }";
    const NEW: &str = "
        pub enum Value { A, B }
        pub fn parse(_: u8) {}
        pub struct Store { pub depth: u8 }
        impl Store { pub fn load(&self, _: u8) {} }";

    /// The strongest claim about the module `user`, once `model` has changed from `OLD` to `NEW`.
    fn claim(user: &str, other: &str) -> String {
        let package = library("");
        let texts = [("model", NEW), ("user", user), ("other", other)];
        let modules = texts.map(|(name, _)| Module {
            inclusions: vec![Inclusion::new(0, Predicate::ALWAYS)],
            dir: Path::new("demo/src").join(name),
            ..Module::default()
        });
        let paths = modules.each_ref().map(|it| it.dir.with_extension("rs"));
        let files = [0, 1, 2].map(|index| MemberFile {
            path: &paths[index],
            package: &package,
            module: &modules[index],
            source: SourceFile::new(texts[index].0, texts[index].1.to_owned()).into(),
        });
        let changed = ChangedModule::new(&paths[0], OLD, NEW, &package, Some(&modules[0]));
        let names = NamesByScope::new([&changed].into_iter());
        let visible = names.visible_in(&paths[1], manifest_dir(&package), &modules[1].inclusions);
        let uses = find_uses(user, &visible);
        assert!(!uses.is_empty(), "nothing to judge in {user}");
        let touches = Resolver::new(vec![&changed], &files).judge(&files[1], &uses);
        match touches.into_iter().flatten().min() {
            Some(Touch::Uses(name)) => format!("uses {name}"),
            Some(Touch::MayUse(name)) => format!("may use {name}"),
            Some(Touch::Doubtful) => "doubtful".to_owned(),
            _ => String::new(),
        }
    }

    #[test]
    fn a_path_or_an_import_bears_out_a_use() {
        let rival = "pub struct Value; pub fn parse() {}";
        for (user, other, expected) in [
            ("fn f(_: crate::model::Value) {}", rival, "uses Value"),
            ("fn f(_: crate::other::Value) {}", rival, ""),
            ("fn f(_: crate::Value) {}", "", "uses Value"),
            ("fn f(_: crate::Value) {}", rival, "doubtful"),
            (
                "fn f(_: crate::Value) {}",
                "pub use json::Value;",
                "doubtful",
            ),
            (
                "use super::model; fn f() { model::parse() }",
                rival,
                "uses parse",
            ),
            (
                "use crate::model::*; fn f() { parse() }",
                rival,
                "uses parse",
            ),
            ("use crate::other::*; fn f() { parse() }", rival, ""),
            (
                "mod m { use super::super::model::{Value}; }",
                rival,
                "uses Value",
            ),
            ("use json::Value; fn f(_: Value) {}", "", ""),
            (
                "use crate::model::*; fn f() { let parse = parse(); }",
                "",
                "doubtful",
            ),
            ("use json::*; fn f(_: Value) {}", "", ""),
            ("use json as model; fn f(_: model::Value) {}", "", ""),
            ("struct Value; impl Value { fn f(_: Self) {} }", "", ""),
        ] {
            assert_eq!(claim(user, other), expected, "{user} beside {other}");
        }
    }

    #[test]
    fn a_namesake_is_no_use_even_where_the_item_is_in_scope() {
        for user in [
            "fn f<V: Visitor>(_: V::Value) {}",
            "fn f(_: <u8 as Visitor>::Value) {}",
            "fn f(_: impl Visitor<Value = u8>) {}",
            "impl Visitor for u8 { type Value = u8; fn parse() -> Self::Value {} }",
            "fn f<Value>(_: Value) {}",
            "enum Kind { Value } fn f() { Kind::Value; }",
            "fn f(parse: u8) { g(parse) }",
            "struct S { parse: u8 }",
            "fn f() { str::parse(a); parse!(); }",
            "#[derive(Value)] struct S;",
        ] {
            assert_eq!(
                claim(&format!("use crate::model::*; {user}"), ""),
                "",
                "{user}"
            );
        }
    }

    #[test]
    fn a_member_is_used_if_its_owner_is_known() {
        let rival = "pub struct Cache { pub load: u8 }";
        for (user, other, expected) in [
            ("fn f() { Store::load(a) }", rival, "uses load"),
            ("fn f(a: &mut Store) { a.load() }", rival, "uses load"),
            (
                "fn f() { let a = Store::new(); a.load() }",
                rival,
                "uses load",
            ),
            (
                "impl Store { fn f(&self) { self.load() } }",
                rival,
                "uses load",
            ),
            ("impl Other { fn f(&self) { self.load() } }", "", ""),
            ("fn f(a: &AtomicU8) { a.load() }", "", ""),
            (
                "fn f(a: Store) { for a in all { a.load() } }",
                rival,
                "doubtful",
            ),
            ("fn f() { open().load() }", "", "may use load"),
            ("fn f() { open().load() }", rival, "doubtful"),
            ("struct Store; fn f() { Store::load() }", "", ""),
        ] {
            let user = format!("use crate::model::*; {user}");
            assert_eq!(claim(&user, other), expected, "{user} beside {other}");
        }
    }
}
