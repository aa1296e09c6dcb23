//! Walks a library's modules and macro calls, and indexes what they declare.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use typed_arena::Arena;

use super::attributes::{Attributes, tokenize_with_docs, unset_custom_cfg};
use super::docs::doc_lines;
use super::headers::{
    blanket_bounds, generics, path, signature, type_arguments, type_path, without_unstable_syntax,
};
use super::macro_table::{Definition, MacroTable, TextualScope, without_shadowed};
use super::{ApiItem, CrateOrigin, CrateSource, Gap, GapCause, Index, macros};
use crate::syntax::cfg::{Branch, Predicate, cfg_if_branches, cfg_select_branches};
use crate::syntax::items::{Import, Item, ItemKind, Visibility, inner_attributes, outer_items};
use crate::syntax::tokens::{Token, Tokens, unquote};
use crate::text::LineStarts;
use crate::workspace::paths;

/// Of modules and macro calls within each other. This is rustc's default limit for macros.
const MAX_NESTING: usize = 128;
const MAX_ITEMS: usize = 300_000;
const MAX_TEXT_BYTES: usize = 48 << 20;
/// A file may serve a few modules, but one that includes itself must end.
pub(super) const MAX_READS_OF_A_FILE: usize = 9;
/// Macros may take so many steps for each byte that was read.
const FUEL_PER_BYTE: usize = 16;
const TOKENS_COPIED_PER_STEP: usize = 8;
/// The standard library's macros that declare no more than the items which they are given.
const TRANSPARENT_MACROS: [&str; 5] = [
    "assert",
    "compile_error",
    "global_asm",
    "panic",
    "thread_local",
];

/// Indexes a crate for one target triple.
pub fn index_crate(source: &CrateSource) -> Index {
    walk_crate(source, None).0
}

/// Returns all documentation of the item at a position of the crate's index. The index has only its
/// start, so this walks the crate again.
pub fn whole_docs(source: &CrateSource, position: usize) -> String {
    walk_crate(source, Some(position)).1.join("\n")
}

fn walk_crate(source: &CrateSource, documented: Option<usize>) -> (Index, Vec<String>) {
    let texts = Arena::new();
    let mut indexer = Indexer {
        source,
        texts: &texts,
        index: Index::default(),
        files: Vec::new(),
        macros: MacroTable::default(),
        foreign_macros: HashMap::new(),
        pass: Pass::Modules,
        deferred_calls: Vec::new(),
        fuel: 0,
        bytes_read: 0,
        times_read: HashMap::new(),
        documented,
        docs: Vec::new(),
    };
    indexer.index.items.push(ApiItem {
        is_public: true,
        line: 1,
        ..ApiItem::default()
    });
    let dir: Rc<Path> = source.root.parent().unwrap_or(source.root).into();
    let scope = Scope {
        parent: 0,
        condition: Predicate::ALWAYS,
        path_base: dir.clone(),
        dir,
        nesting: 0,
        is_local: false,
    };
    if let Some(tokens) = indexer.read_file(source.root) {
        indexer.add_module_body(&tokens, false, &scope);
    }
    for pass in [Pass::MacrosWithPaths, Pass::ForeignMacros] {
        indexer.pass = pass;
        for call in std::mem::take(&mut indexer.deferred_calls) {
            indexer.macros.scope = call.macros;
            indexer.expand_call(&call.path, &call.input, call.scope);
        }
    }
    (indexer.index, indexer.docs)
}

/// Where the items at hand belong.
#[derive(Clone)]
struct Scope {
    parent: usize,
    /// That of the macro calls around the items, within their parent.
    condition: Predicate,
    /// Where the files of child modules are.
    dir: Rc<Path>,
    /// What `#[path]` and `include!` start from.
    path_base: Rc<Path>,
    nesting: usize,
    /// Whether it is the block of `const _: () = { … };`. Only its `impl`s hold outside it.
    is_local: bool,
}

impl Scope {
    /// The scope within a macro call, a block or a branch that has this condition.
    fn under(&self, condition: Predicate) -> Scope {
        let mut inner = self.clone();
        inner.condition = inner.condition.and(condition);
        inner.nesting += 1;
        inner
    }

    /// The scope within the item that has this index.
    fn inside(&self, parent: usize) -> Scope {
        Scope {
            parent,
            condition: Predicate::ALWAYS,
            nesting: self.nesting + 1,
            is_local: false,
            ..self.clone()
        }
    }
}

/// What an item's entry gets from its surroundings and its attributes.
struct Context<'t> {
    parent: usize,
    is_public: bool,
    /// As written, such as `pub(crate)`.
    visibility: &'t [Token<'t>],
    /// With the condition of its scope.
    attributes: Attributes<'t>,
}

/// A macro with a path may be defined after its call, and even by another call.
#[derive(Clone, Copy, PartialEq)]
enum Pass {
    /// Only the macros in textual scope are expanded.
    Modules,
    MacrosWithPaths,
    /// A macro that is still unknown is another crate's.
    ForeignMacros,
}

/// A macro call that waits for the next pass.
struct DeferredCall<'a> {
    path: Vec<Token<'a>>,
    input: Vec<Token<'a>>,
    scope: Scope,
    macros: TextualScope,
}

struct Indexer<'a> {
    source: &'a CrateSource<'a>,
    /// Holds the files, since the tokens of a macro outlive the walk of its file.
    texts: &'a Arena<String>,
    index: Index,
    /// The offset and the lines of each of `index.files`. Offsets run on from one file to the next,
    /// so the start of a token tells its file too.
    files: Vec<(usize, LineStarts)>,
    macros: MacroTable<'a>,
    /// The rules at each path in a dependency that was asked for.
    foreign_macros: HashMap<Vec<&'a str>, Option<Vec<Token<'a>>>>,
    pass: Pass,
    deferred_calls: Vec<DeferredCall<'a>>,
    fuel: usize,
    bytes_read: usize,
    times_read: HashMap<String, usize>,
    /// The position of the item whose whole documentation is wanted, and the lines of that.
    documented: Option<usize>,
    docs: Vec<String>,
}

impl<'a> Indexer<'a> {
    fn read_file(&mut self, path: &Path) -> Option<Vec<Token<'a>>> {
        let path = paths::normalize(path);
        let name = paths::slashed(&path);
        let is_exhausted = self.bytes_read > MAX_TEXT_BYTES
            || self.times_read.get(&name) == Some(&MAX_READS_OF_A_FILE);
        let is_generated = self.source.out_dir.is_some_and(|dir| path.starts_with(dir));
        let is_outside = path.starts_with("..") || (path.is_absolute() && !is_generated);
        if is_outside || is_exhausted {
            return None;
        }
        let text = self.texts.alloc((self.source.read)(&name)?);
        let offset = self.bytes_read;
        *self.times_read.entry(name.clone()).or_default() += 1;
        self.bytes_read += text.len();
        self.fuel += text.len() * FUEL_PER_BYTE;
        self.index.files.push(name);
        self.files.push((offset, LineStarts::new(text)));
        Some(tokenize_with_docs(text, offset))
    }

    fn add_module_body(&mut self, tokens: &[Token<'a>], has_macro_use: bool, scope: &Scope) {
        let inner = Attributes::parse(inner_attributes(tokens), self.source);
        self.collect_docs(scope.parent, &inner);
        let module = &mut self.index.items[scope.parent];
        if module.docs.is_empty() {
            module.docs = inner.prose();
        }
        let is_hidden = inner.is_hidden || inner.is_unstable;
        module.is_hidden =
            scope.parent != 0 && (is_hidden || (module.is_hidden && !inner.is_stable));
        module.is_deprecated |= inner.is_deprecated;
        module.condition = module.condition.clone().and(inner.condition);
        let outer_macros = self.macros.scope;
        if module.condition != Predicate::NEVER {
            self.add_items(tokens, scope);
        } else if let Some(name) = inner.unset_cfg {
            self.add_gap(GapCause::Cfg(name), tokens[0], scope);
        }
        if !has_macro_use && !inner.has_macro_use {
            self.macros.scope = outer_macros;
        }
    }

    fn add_items(&mut self, tokens: &[Token<'a>], scope: &Scope) {
        if scope.condition == Predicate::NEVER {
            return;
        }
        for item in outer_items(tokens) {
            if scope.nesting >= MAX_NESTING || self.index.items.len() >= MAX_ITEMS {
                return self.add_gap(GapCause::Limit, item.tokens[0], scope);
            }
            let is_visible =
                !scope.is_local || matches!(item.kind, ItemKind::Impl | ItemKind::MacroCall);
            if is_visible && let Some(context) = self.context(&item, scope) {
                self.add_item(&item, context, scope);
            }
        }
    }

    /// Reads an item's attributes, and notes the gaps that they cause. Returns `None` if the item
    /// is configured out.
    fn context<'t>(&mut self, item: &Item<'t, 'a>, scope: &Scope) -> Option<Context<'t>> {
        let mut attributes = Attributes::parse(item.attributes, self.source);
        attributes.condition = scope.condition.clone().and(attributes.condition);
        let is_in_trait = self.index.items[scope.parent].kind == ItemKind::Trait;
        // A private import is no path of its target.
        let is_private_import = item.visibility == Visibility::Private
            && matches!(item.kind, ItemKind::Import | ItemKind::ExternCrate);
        let is_public = is_in_trait
            || item.visibility == Visibility::Public
            || (self.is_own() && !is_private_import);
        let start = *item.header.first().unwrap_or(&item.tokens[0]);
        if attributes.condition == Predicate::NEVER {
            let holds_items = matches!(
                item.kind,
                ItemKind::Module | ItemKind::Impl | ItemKind::MacroCall | ItemKind::ExternBlock
            );
            if let Some(name) = attributes.unset_cfg
                && (is_public || holds_items || attributes.is_exported_macro)
            {
                self.add_gap(GapCause::Cfg(name), start, scope);
            }
            return None;
        }
        if let Some(name) = attributes.proc_macro
            && (is_public || item.kind == ItemKind::Impl)
        {
            self.add_gap(GapCause::ProcMacro(name.to_owned()), start, scope);
        }
        Some(Context {
            parent: scope.parent,
            is_public,
            visibility: item.visibility_tokens(),
            attributes,
        })
    }

    fn is_own(&self) -> bool {
        self.source.origin == CrateOrigin::Own
    }

    /// Keeps the documentation in these attributes, if `position` is that of the wanted item.
    fn collect_docs(&mut self, position: usize, attributes: &Attributes) {
        if self.documented != Some(position) {
            return;
        }
        let read_beside = |token: Token, name: &str| {
            let file = Path::new(&self.index.files[self.file_and_line(token).0]);
            let path = paths::normalize(&file.with_file_name(name));
            if path.starts_with("..") || path.has_root() {
                return None;
            }
            (self.source.read)(&paths::slashed(&path))
        };
        let lines = doc_lines(attributes.tokens, self.source.target_cfg, &read_beside);
        self.docs.extend(lines);
    }

    fn add_gap(&mut self, cause: GapCause, at: Token, scope: &Scope) {
        // The attributes and `cfg`s of the standard library are all the compiler's own.
        let is_known = self.source.origin == CrateOrigin::Std
            && matches!(cause, GapCause::ProcMacro(_) | GapCause::Cfg(_));
        if !is_known && self.index.gaps.len() < MAX_ITEMS {
            let (file, line) = self.file_and_line(at);
            self.index.gaps.push(Gap {
                cause,
                parent: scope.parent,
                file,
                line,
            });
        }
    }

    fn file_and_line(&self, token: Token) -> (usize, u32) {
        let file = self.files.partition_point(|(it, _)| *it <= token.start) - 1;
        let (offset, lines) = &self.files[file];
        (file, lines.line_at(token.start - offset) as u32 + 1)
    }

    fn add_item(&mut self, item: &Item<'_, 'a>, context: Context, scope: &Scope) {
        let body = item.body.unwrap_or_default();
        let Some(name) = item.name else {
            match item.kind {
                ItemKind::Import => self.add_imports(item, &context),
                ItemKind::Impl => self.add_impl(item, &context, scope),
                ItemKind::ExternBlock => {
                    self.add_items(body, &scope.under(context.attributes.condition));
                }
                _ => {}
            }
            return;
        };
        match item.kind {
            ItemKind::Module => {
                for (path, condition) in context.attributes.module_paths() {
                    let entry = self.push(item.kind, name, item.header, &context);
                    entry.condition = entry.condition.clone().and(condition);
                    self.add_module(item, name, path, &context, scope);
                }
            }
            ItemKind::Struct | ItemKind::Enum => self.add_type(item, name, &context),
            ItemKind::Trait => {
                self.push(item.kind, name, item.header, &context);
                self.add_items(body, &scope.inside(self.index.items.len() - 1));
            }
            ItemKind::Alias => {
                let (declared, value) = item.header.split_before(&["="]);
                let value = value.get(1..).unwrap_or_default();
                let entry = self.push(item.kind, name, item.header, &context);
                entry.target = type_path(value);
                entry.arguments = type_arguments(value, generics(declared));
            }
            ItemKind::ExternCrate => {
                if context.attributes.has_macro_use {
                    self.macros.add_used_crate(item.header.text(2));
                }
                let entry = self.push(item.kind, name, item.header, &context);
                entry.target = vec![item.header.text(2).to_owned()];
            }
            ItemKind::MacroCall => {
                let path: Vec<Token> = item.header.iter().copied().filter(Token::is_name).collect();
                self.expand_call(&path, body, scope.under(context.attributes.condition));
            }
            ItemKind::Macro => self.define_macro(item, name, context),
            ItemKind::Constant if name.text == "_" => {
                let mut block = scope.under(context.attributes.condition);
                block.is_local = true;
                self.add_items(item.after_header().inside(1), &block);
            }
            ItemKind::Function if context.attributes.macro_kind.is_some() => {
                let entry = self.push(ItemKind::Macro, name, &[], &context);
                entry.macro_kind = context.attributes.macro_kind.unwrap_or_default();
                if let Some(derive) = context.attributes.derive_name {
                    derive.clone_into(&mut entry.name);
                    entry.signature = format!("#[derive({derive})]");
                }
            }
            _ if !context.is_public => {}
            _ => _ = self.push(item.kind, name, item.header, &context),
        }
    }

    /// Adds an entry that has the name and the location of a token.
    fn push(
        &mut self,
        kind: ItemKind,
        name: Token,
        header: &[Token],
        context: &Context,
    ) -> &mut ApiItem {
        use ItemKind::{Field, Glob, Impl, Import, Variant};
        let attributes = &context.attributes;
        self.collect_docs(self.index.items.len(), attributes);
        let (file, line) = self.file_and_line(name);
        let is_import = matches!(kind, Import | Glob);
        let mut entry = ApiItem {
            kind,
            name: name.text.to_owned(),
            parent: context.parent,
            is_public: context.is_public,
            is_hidden: attributes.is_hidden || (attributes.is_unstable && !is_import),
            is_unstable_import: attributes.is_unstable && is_import,
            // The standard library inlines unstable items too.
            is_inlined: attributes.is_inlined && self.source.origin != CrateOrigin::Std,
            is_deprecated: attributes.is_deprecated,
            deprecation_note: attributes.deprecation_note.to_owned(),
            condition: attributes.condition.clone(),
            signature: signature(header),
            aliases: attributes.aliases.clone(),
            file,
            line,
            ..ApiItem::default()
        };
        if context.is_public {
            entry.docs = attributes.prose();
        }
        if self.source.origin == CrateOrigin::Std {
            let inherits_stability = is_import || matches!(kind, Field | Variant | Impl);
            entry.is_hidden |= !inherits_stability && !attributes.is_stable;
            entry.signature = without_unstable_syntax(&entry.signature);
        }
        if self.is_own() {
            entry.is_private = context.visibility.is_empty() && kind != Variant;
            if !context.visibility.is_empty() && !header.is_empty() {
                entry.signature = format!("{} {}", signature(context.visibility), entry.signature);
            }
        }
        self.index.items.push_mut(entry)
    }

    /// Fills the module that is the last entry. `path` is that of its `#[path]`.
    fn add_module(
        &mut self,
        item: &Item<'_, 'a>,
        name: Token,
        path: Option<&str>,
        context: &Context,
        scope: &Scope,
    ) {
        let mut inner = scope.inside(self.index.items.len() - 1);
        let has_macro_use = context.attributes.has_macro_use;
        let own_dir = scope.dir.join(name.name());
        let chosen = path.map(|it| scope.path_base.join(it));
        if let Some(body) = item.body {
            inner.dir = chosen.unwrap_or(own_dir).into();
            inner.path_base = inner.dir.clone();
            return self.add_module_body(body, has_macro_use, &inner);
        }
        let candidates: &[PathBuf] = match &chosen {
            Some(file) => std::slice::from_ref(file),
            None => &[own_dir.with_extension("rs"), own_dir.join("mod.rs")],
        };
        for file in candidates {
            if let Some(tokens) = self.read_file(file) {
                inner.path_base = file.parent().unwrap_or(file).into();
                inner.dir = chosen
                    .as_ref()
                    .map_or(own_dir.into(), |_| inner.path_base.clone());
                return self.add_module_body(&tokens, has_macro_use, &inner);
            }
        }
        self.add_gap(GapCause::File, name, &inner);
    }

    /// Adds a struct or an enum, with its public fields, its variants and its derived traits.
    fn add_type(&mut self, item: &Item, name: Token, context: &Context) {
        // The fields of a tuple struct are shown only if all are public.
        let (head, rest) = item.header.split_before(&["(", "where"]);
        let is_public = |field: &&[Token]| field.text(0) == "pub" && field.text(1) != "(";
        let mut length = head.len();
        if rest.text(0) == "(" && rest.inside(0).split_list(",").iter().all(is_public) {
            length += rest.after(0);
        }
        self.push(item.kind, name, &item.header[..length], context);
        let parent = self.index.items.len() - 1;
        for member in item.members() {
            if member.kind == ItemKind::Variant
                || member.visibility == Visibility::Public
                || self.is_own()
            {
                let context = Context {
                    parent,
                    is_public: true,
                    visibility: member.visibility_tokens(),
                    attributes: Attributes::parse(member.attributes, self.source),
                };
                let (header, _) = member.declaration().split_before(&["="]);
                self.push(member.kind, member.header[0], header, &context);
            }
        }
        let plain = Context {
            parent: context.parent,
            is_public: false,
            visibility: &[],
            attributes: Attributes::default(),
        };
        for (derived, when) in &context.attributes.derives {
            let of_trait = path(derived);
            let Some(trait_name) = of_trait.last() else {
                continue;
            };
            let entry = self.push(ItemKind::Impl, name, &[], &plain);
            entry.condition = context.attributes.condition.clone().and(when.clone());
            entry.signature = format!("impl {trait_name} for {}", name.text);
            entry.target = vec![name.text.to_owned()];
            entry.of_trait = of_trait;
        }
    }

    fn add_imports(&mut self, item: &Item<'_, 'a>, context: &Context) {
        for leaf in item.use_leaves() {
            let path = leaf.segments.iter().map(Token::name).collect();
            self.macros
                .add_import(context.parent, leaf.name.name(), path, &mut self.fuel);
            let import = Import::from(leaf);
            let kind = if import.name == "*" {
                ItemKind::Glob
            } else {
                ItemKind::Import
            };
            let entry = self.push(kind, item.header[0], &[], context);
            entry.name = import.name;
            entry.target = import.path;
        }
    }

    /// Adds an `impl`, unless it gives nothing to any type that has a name.
    fn add_impl(&mut self, item: &Item<'_, 'a>, context: &Context, scope: &Scope) {
        let Some(header) = item.impl_header() else {
            return;
        };
        let of_trait = header.of_trait.map(path).unwrap_or_default();
        let target = type_path(header.self_type);
        let bounds = target
            .first()
            .and_then(|name| blanket_bounds(&header, name));
        let is_negative = header.of_trait.is_some() && of_trait.is_empty();
        // One for `&T` only hands on what `T` has.
        if target.is_empty() || is_negative || (bounds.is_some() && header.self_type.len() > 1) {
            return;
        }
        // The trait says what members there are. Only the target of a `Deref` adds any, but an own
        // crate's have a source to show.
        let has_members = self.is_own() || of_trait.last().is_none_or(|name| name == "Deref");
        let entry = self.push(
            ItemKind::Impl,
            item.unqualified_header()[0],
            item.header,
            context,
        );
        entry.of_trait = of_trait;
        entry.arguments = type_arguments(header.self_type, header.generics);
        match bounds {
            Some(bounds) => entry.bounds = bounds,
            None => entry.target = target,
        }
        entry.name = entry.target.last().cloned().unwrap_or_default();
        if has_members && let Some(body) = item.body {
            self.add_items(body, &scope.inside(self.index.items.len() - 1));
        }
    }

    // Macros

    fn define_macro(&mut self, item: &Item<'_, 'a>, name: Token<'a>, mut context: Context) {
        let is_macro_rules = item.unqualified_header().text(0) == "macro_rules";
        let definition = Definition {
            rules: match item.unqualified_header() {
                // `macro name(pattern) { body }` has one rule.
                [_, _, pattern @ ..] if pattern.text(0) == "(" => {
                    let arrow = [name.with_punctuation("=>")];
                    [pattern, &arrow, item.after_header()].concat().into()
                }
                _ => item.body.unwrap_or_default().into(),
            },
            condition: self.whole_condition(context.parent, &context.attributes.condition),
        };
        if context.attributes.is_exported_macro {
            context.parent = 0;
            context.is_public = true;
            context.attributes.condition = definition.condition.clone();
        }
        if context.is_public {
            let header = if is_macro_rules { item.header } else { &[] };
            let is_std = self.source.origin == CrateOrigin::Std;
            let entry = self.push(ItemKind::Macro, name, header, &context);
            if !is_std {
                entry.rules = macros::rules_as_text(&definition.rules);
            }
        }
        if context.attributes.is_built_in_macro {
            return;
        }
        if is_macro_rules {
            self.macros.add_to_scope(name.name(), definition.clone());
        }
        if context.attributes.is_exported_macro || !is_macro_rules {
            self.macros
                .add_to_module(context.parent, name.name(), definition);
        }
    }

    /// Joins a condition with those of `parent` and of all around that.
    fn whole_condition(&self, mut parent: usize, own: &Predicate) -> Predicate {
        let mut whole = own.clone();
        while parent != 0 {
            whole = whole.and(self.index.items[parent].condition.clone());
            parent = self.index.items[parent].parent;
        }
        whole
    }

    fn expand_call(&mut self, path: &[Token<'a>], input: &[Token<'a>], scope: Scope) {
        let Some(&name) = path.last() else { return };
        let definitions = self.find_macro(path, &scope);
        if !definitions.is_empty() {
            let given = self.whole_condition(scope.parent, &scope.condition);
            for Definition { rules, condition } in without_shadowed(definitions, &given) {
                match macros::expand(&rules, input, &mut self.fuel) {
                    Some(output) => self.add_items(&output, &scope.under(condition)),
                    None => self.add_gap(GapCause::Macro(name.text.to_owned()), name, &scope),
                }
            }
            return;
        }
        match name.text {
            "include" => match self
                .included_path(input, &scope)
                .and_then(|it| self.read_file(&it))
            {
                Some(tokens) => self.add_items(&tokens, &scope),
                None => self.add_gap(GapCause::File, name, &scope),
            },
            "cfg_if" => self.add_branches(cfg_if_branches(input), name, &scope),
            "cfg_select" => self.add_branches(cfg_select_branches(input), name, &scope),
            _ if self.pass != Pass::ForeignMacros => self.deferred_calls.push(DeferredCall {
                path: path.to_vec(),
                input: input.to_vec(),
                scope,
                macros: self.macros.scope,
            }),
            known if TRANSPARENT_MACROS.contains(&known) => self.add_items(input, &scope),
            _ => self.expand_foreign_call(path, name, input, &scope),
        }
    }

    fn expand_foreign_call(
        &mut self,
        path: &[Token<'a>],
        name: Token,
        input: &[Token<'a>],
        scope: &Scope,
    ) {
        let first_item = self.index.items.len();
        let first_gap = self.index.gaps.len();
        let path: Vec<&str> = path.iter().map(Token::name).collect();
        let mut paths = self.macros.foreign_paths(&path).into_iter();
        let rules = paths.find_map(|path| self.foreign_rules(path, name));
        match rules.and_then(|rules| macros::expand(&rules, input, &mut self.fuel)) {
            Some(output) => self.add_items(&output, scope),
            None => self.add_gap(GapCause::Macro(name.text.to_owned()), name, scope),
        }
        let is_unexpanded = |gap: &Gap| matches!(gap.cause, GapCause::Macro(_) | GapCause::Limit);
        if !self.index.gaps[first_gap..].iter().any(is_unexpanded) {
            return;
        }
        // A macro that is given whole items most often declares them.
        let new_items = self.index.items[first_item..].iter();
        let declared: HashSet<String> = new_items.map(|item| item.name.clone()).collect();
        for item in outer_items(input) {
            if item.name.is_none_or(|name| !declared.contains(name.text)) {
                self.add_items(item.tokens, scope);
            }
        }
    }

    /// Returns the rules of a dependency's macro, located at its `call`.
    fn foreign_rules(&mut self, path: Vec<&'a str>, call: Token) -> Option<Vec<Token<'a>>> {
        let known = self.foreign_macros.entry(path).or_insert_with_key(|path| {
            let found = (self.source.foreign_macro)(path)?;
            let krate = self.texts.alloc(found.krate);
            let text = self.texts.alloc(found.rules);
            self.fuel += text.len() * FUEL_PER_BYTE;
            self.macros.add_used_crate(krate);
            Some(macros::foreign_rules(text, krate))
        });
        self.fuel = self
            .fuel
            .checked_sub(known.as_ref()?.len() / TOKENS_COPIED_PER_STEP)?;
        let mut rules = known.clone()?;
        for token in &mut rules {
            token.start = call.start;
        }
        Some(rules)
    }

    /// Lists the definitions that a call may mean, as far as this pass knows them.
    fn find_macro(&mut self, path: &[Token<'a>], scope: &Scope) -> Vec<Definition<'a>> {
        let mut found = Vec::new();
        if let [name] = path {
            found = self.macros.in_scope(name.name(), &mut self.fuel);
        }
        if found.is_empty() && self.pass != Pass::Modules {
            let items = &self.index.items;
            let mut module = scope.parent;
            while items[module].kind != ItemKind::Module {
                module = items[module].parent;
            }
            let path: Vec<&str> = path.iter().map(Token::name).collect();
            found = self.macros.at_path(module, &path, items);
        }
        found
    }

    /// Reads the argument of `include!`: a literal, or `concat!(env!("OUT_DIR"), "/file.rs")`.
    fn included_path(&self, input: &[Token], scope: &Scope) -> Option<PathBuf> {
        if input.text(0) != "concat" {
            return Some(scope.path_base.join(unquote(input.text(0))?));
        }
        let parts = input.inside(2).split_list(",");
        let (first, rest) = parts.split_first()?;
        if !first.are_at(0, &["env", "!", "(", "\"OUT_DIR\""]) {
            return None;
        }
        let file: Option<String> = rest.iter().map(|part| unquote(part.text(0))).collect();
        Some(self.source.out_dir?.join(file?.trim_start_matches('/')))
    }

    fn add_branches(&mut self, branches: Vec<Branch<'_, 'a>>, call: Token, scope: &Scope) {
        let target_cfg = self.source.target_cfg;
        for branch in branches {
            let condition = self.source.reduce(&branch.condition);
            if condition != Predicate::NEVER {
                self.add_items(branch.body, &scope.under(condition));
            } else if let Some(name) = unset_custom_cfg(&branch.condition, target_cfg) {
                self.add_gap(GapCause::Cfg(name), call, scope);
            }
        }
    }
}
