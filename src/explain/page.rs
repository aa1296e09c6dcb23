//! Describes a package or an item on a [`Page`], which fits a number of bytes and counts what it
//! leaves out.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};

use super::lookup::{Hit, distinct_by, is_direct_dependency, users};
use super::own;
use crate::api::{Catalog, DependencyKind, Export, ItemId, Receiver, STD_CRATES};
use crate::syntax::{ItemKind, Namespace};
use crate::text::counted;

const MAX_OTHER_VERSIONS: usize = 3;
/// Room for a list's title and for the count of what it leaves out.
const LIST_FRAME_BYTES: usize = 60;
/// Room for ending a code block that is cut, and for the count of the lines that are left out.
const CUT_FRAME_BYTES: usize = 60;
/// When the lines of text do not all fit, the lists keep one part in so many of the room.
const LIST_SHARE: usize = 5;

// Packages

/// Describes a package's version, features, users and items, and mentions the `other_versions` that
/// `name` means too.
pub fn for_package(
    catalog: &Catalog,
    name: &str,
    index: usize,
    other_versions: &[usize],
    is_full: bool,
) -> Page {
    let package = &catalog.packages[index];
    let mut page = Page::default();
    let role = if package.is_member { ", a member" } else { "" };
    page.line(format!("{} {}{role}", package.name, package.version));
    if let Some(description) = &package.description {
        page.line(description.split_whitespace().collect::<Vec<_>>().join(" "));
    }
    page.line(format!("Source: {}", package.dir.display()));
    if !package.is_member && !is_direct_dependency(catalog, index) {
        let chain = dependency_chain(catalog, index);
        page.line(format!("It is no direct dependency: {chain}"));
    }
    for &other in other_versions.iter().take(MAX_OTHER_VERSIONS) {
        let version = &catalog.packages[other].version;
        let chain = dependency_chain(catalog, other);
        page.line(format!("Also locked: `{name}@{version}`, through {chain}"));
    }

    let features = package.features.keys().filter(|it| !it.starts_with('_'));
    let (on, off): (Vec<_>, Vec<_>) =
        features.partition(|it| package.enabled_features.contains(*it));
    page.list("Features on", on);
    page.list("Features off", off);
    let mut users: Vec<_> = users(catalog, index).collect();
    users.sort_by_key(|(user, _)| !user.is_member);
    let users = users.into_iter().map(|(user, used)| {
        if used.has_kind(DependencyKind::Normal) {
            user.name.clone()
        } else if used.has_kind(DependencyKind::Build) {
            format!("{} (build)", user.name)
        } else {
            format!("{} (dev)", user.name)
        }
    });
    page.list("Used by", users);
    if let Some((library, _)) = &package.library {
        add_module_items(&mut page, catalog, &Export::root(index, library));
        if is_full {
            page.long_text(catalog.whole_docs(ItemId::root(index)));
        }
    }
    page
}

/// Writes a shortest chain of dependencies from a member to a package, as `a → b → c`.
fn dependency_chain(catalog: &Catalog, goal: usize) -> String {
    let packages = &catalog.packages;
    let mut reached_from: Vec<Option<usize>> = vec![None; packages.len()];
    let members = (0..packages.len()).filter(|index| packages[*index].is_member);
    let mut pending: VecDeque<usize> = members.collect();
    while let Some(user) = pending.pop_front() {
        for used in &packages[user].dependencies {
            if !packages[used.package].is_member && reached_from[used.package].is_none() {
                reached_from[used.package] = Some(user);
                pending.push_back(used.package);
            }
        }
    }
    let backwards = std::iter::successors(Some(goal), |index| reached_from[*index]);
    let mut chain: Vec<&str> = backwards.map(|index| &*packages[index].name).collect();
    chain.reverse();
    chain.join(" → ")
}

// Items

/// Describes the first hit, and lists the paths of the others. One path may be that of several
/// items, such as a module and a function, and then each is described.
pub fn for_item(catalog: &Catalog, hits: &[Hit], is_full: bool) -> Page {
    let mut page = Page::default();
    let paths = distinct_by(hits.iter().map(Hit::path), |path| *path);
    page.list("Others of this name", paths.into_iter().skip(1));
    // Of a dependency's versions of an item the likeliest will do, but each own one has its source.
    let identity = |hit: &&Hit| match hit {
        Hit::Item(export) if own::is_own(catalog, export.def) => (None, Some(export.def)),
        Hit::Item(export) => (Some(namespace(catalog.item(export.def).kind)), None),
        Hit::Primitive(_) => (Some(Namespace::Type), None),
    };
    let same_path = hits.iter().filter(|hit| hit.path() == hits[0].path());
    for (position, hit) in distinct_by(same_path, identity).into_iter().enumerate() {
        if position > 0 {
            page.line("");
        }
        match hit {
            Hit::Item(export) => add_declaration(&mut page, catalog, export, is_full),
            Hit::Primitive(name) => {
                page.line(format!("`{name}` is a primitive type."));
                if is_full && let Some(def) = primitive_docs(catalog, name) {
                    page.long_text(catalog.whole_docs(def));
                }
            }
        }
        if let Some(receiver) = hit.receiver(catalog) {
            add_members(&mut page, catalog, hit, &receiver);
        } else if let Hit::Item(export) = hit {
            add_module_items(&mut page, catalog, export);
        }
    }
    page
}

/// Finds the empty module on which `core` documents a primitive type.
fn primitive_docs(catalog: &Catalog, name: &str) -> Option<ItemId> {
    let core = STD_CRATES.iter().position(|it| *it == "core")?;
    let mut children = catalog.children(ItemId::root(core));
    let (def, _) = children.find(|(_, it)| it.name.strip_prefix("prim_") == Some(name))?;
    Some(def)
}

/// Items may share a path if their namespaces differ.
fn namespace(kind: ItemKind) -> Namespace {
    match kind {
        ItemKind::Macro => Namespace::Macro,
        ItemKind::Function | ItemKind::Constant => Namespace::Value,
        _ => Namespace::Type,
    }
}

/// Adds an item's package, signature, summary, features and location. With `is_full`, the whole
/// documentation takes the place of the summary, or an own item's source that of both.
fn add_declaration(page: &mut Page, catalog: &Catalog, export: &Export, is_full: bool) {
    let mut source = None;
    if is_full && own::is_own(catalog, export.def) {
        source = own::source(catalog, export.def);
    }
    let item = catalog.item(export.def);
    let owner = catalog.item(catalog.parent(export.def));
    let package = &catalog.packages[export.def.package];
    let mut title = format!("`{}`", export.path);
    if owner.kind == ItemKind::Trait {
        title += &format!(", of the trait `{}`", owner.name);
    }
    page.line(format!("{title}, in {} {}", package.name, package.version).trim_end());
    if source.is_none() && !item.signature.is_empty() {
        page.line("```rust");
        if owner.kind == ItemKind::Impl {
            page.line(format!("// in {}", owner.signature));
        }
        page.line(format!("{}\n```", item.signature));
    }
    if !is_full && !item.summary().is_empty() {
        page.line(item.summary());
    }
    if item.is_deprecated {
        page.line("It is deprecated.");
    }
    add_features(page, catalog, export);
    let file = catalog.file_on_disk(export.def);
    page.line(format!("Source: {}:{}", file.display(), item.line));
    if let Some(source) = source {
        let mut fence = "```".to_owned();
        while source.lines().any(|it| it.trim_start().starts_with(&fence)) {
            fence.push('`');
        }
        let mut context = String::new();
        if owner.kind == ItemKind::Impl {
            context = format!("// in {}\n", owner.signature);
        }
        page.long_text(format!("{fence}rust\n{context}{source}\n{fence}"));
    } else if is_full {
        page.long_text(catalog.whole_docs(export.def));
    }
}

/// Adds the features that an item lacks, or else those that it needs and has.
fn add_features(page: &mut Page, catalog: &Catalog, export: &Export) {
    let gates = export.gates();
    let Some(missing) = catalog.missing_features(&gates) else {
        page.line(match unset_cfgs(catalog, &gates) {
            Some(cfgs) => format!("It is only compiled under {cfgs}."),
            None => "It does not exist on this platform, or with these features.".to_owned(),
        });
        return;
    };
    let state = if missing.is_empty() { "on" } else { "off" };
    // The crate that the path starts with may pass features on to a crate behind it.
    let front = gates[0].package;
    let features = if missing.is_empty() {
        Vec::from_iter(catalog.required_features(&gates).unwrap_or_default())
    } else if let Some(names) = catalog.enabling_features(front, &missing) {
        names.into_iter().map(|name| (front, name)).collect()
    } else {
        Vec::from_iter(missing)
    };
    for (package, name) in features {
        let feature = format!("feature `{name}` of {}", catalog.packages[package].name);
        page.line(format!("It comes with {feature}, which is {state}."));
    }
}

/// Words the conditions, other than features, that keep an own item out of a plain build.
fn unset_cfgs(catalog: &Catalog, gates: &[ItemId]) -> Option<String> {
    let mut cfgs = BTreeSet::new();
    for mut def in gates.iter().copied() {
        while !def.is_root() {
            let names = catalog.item(def).condition.names();
            cfgs.extend(names.map(|name| format!("`cfg({name})`")));
            def = catalog.parent(def);
        }
    }
    cfgs.into_iter().reduce(|all, next| all + " and " + &next)
}

fn add_module_items(page: &mut Page, catalog: &Catalog, module: &Export) {
    let mut items = Vec::new();
    for export in catalog.exports_in(module, None) {
        if !export.is_hidden
            && let Some(caveat) = caveat(catalog, &export.gates())
        {
            let mut name = export.name().to_owned();
            if !export.def.is_root() && catalog.item(export.def).kind == ItemKind::Macro {
                name.push('!');
            }
            items.push((name, caveat));
        }
    }
    let items = distinct_by(items, |(name, _)| name.clone()).into_iter();
    page.list("Items", items.map(|(name, caveat)| name + &caveat));
}

/// Adds a type's own members and its traits, or a trait's members and its implementors.
fn add_members(page: &mut Page, catalog: &Catalog, hit: &Hit, receiver: &Receiver) {
    let mut own = Vec::new();
    let mut behind_deref = Vec::new();
    let mut seen = HashSet::new();
    for member in hit.members(catalog, &[]) {
        let item = catalog.item(member.def);
        let is_other_trait = |(declared, _)| *receiver != Receiver::Declared(declared);
        if member.of_trait.is_some_and(is_other_trait) || seen.contains(&item.name) {
            continue;
        }
        let Some(caveat) = caveat(catalog, &member.gates()) else {
            continue;
        };
        seen.insert(&item.name);
        let name = format!("{}{caveat}", item.name);
        if member.is_behind_deref {
            behind_deref.push(name);
        } else {
            let detail = Some(format!("`{}`{caveat}", item.signature));
            own.push(ListEntry { name, detail });
        }
    }
    page.detailed_list("Members", own);
    match receiver {
        Receiver::Declared(def) if catalog.item(*def).kind == ItemKind::Trait => {
            page.list("Implemented for", implementors(catalog, *def));
        }
        _ => page.list("Traits", traits(catalog, receiver)),
    }
    page.list("Through `Deref`", behind_deref);
}

fn traits(catalog: &Catalog, receiver: &Receiver) -> impl Iterator<Item = String> {
    let mut caveats: BTreeMap<String, String> = BTreeMap::new();
    for implementation in catalog.impls_for(receiver, &[]) {
        let declared = catalog.trait_of(implementation);
        // Of several `impl`s of one trait, the one that needs least speaks for all.
        if declared.is_none_or(|def| catalog.item(def).is_offered())
            && let Some(name) = catalog.item(implementation).of_trait.last()
            && let Some(caveat) = caveat(catalog, &[implementation])
            && caveats.get(name).is_none_or(|known| caveat < *known)
        {
            caveats.insert(name.clone(), caveat);
        }
    }
    caveats.into_iter().map(|(name, caveat)| name + &caveat)
}

/// Lists the public types for which a trait's own package implements it, and its blanket `impl`s.
fn implementors(catalog: &Catalog, declared: ItemId) -> BTreeSet<String> {
    let mut types = BTreeSet::new();
    for (def, item) in catalog.impls(declared.package) {
        if item.of_trait.last() == Some(&catalog.item(declared).name)
            && let Some(caveat) = caveat(catalog, &[def])
        {
            if item.name.is_empty() {
                types.insert(format!("`{}`{caveat}", item.signature));
            } else if catalog.is_for_public_type(def) {
                types.insert(format!("{}{caveat}", item.name));
            }
        }
    }
    types
}

/// Words what speaks against using an item, which may be nothing. `None` for a dependency's item
/// that no feature makes exist.
fn caveat(catalog: &Catalog, gates: &[ItemId]) -> Option<String> {
    let Some(missing) = catalog.missing_features(gates) else {
        return Some(format!(" (under {})", unset_cfgs(catalog, gates)?));
    };
    let names: Vec<&str> = missing.iter().map(|(_, name)| name.as_str()).collect();
    let is_deprecated = |def: &ItemId| !def.is_root() && catalog.item(*def).is_deprecated;
    Some(if gates.iter().any(is_deprecated) {
        " (deprecated)".to_owned()
    } else if names.is_empty() {
        String::new()
    } else {
        format!(" (needs {})", names.join(" + "))
    })
}

// Layout

/// Lines of text, and after them titled lists. What comes earlier gets the room first.
#[derive(Default)]
pub struct Page {
    lines: Vec<String>,
    lists: Vec<(&'static str, Vec<ListEntry>)>,
}

struct ListEntry {
    name: String,
    /// Such as a signature. It is shown in place of the name while there is room.
    detail: Option<String>,
}

impl Page {
    fn line(&mut self, line: impl Into<String>) {
        self.lines.push(line.into());
    }

    /// Adds documentation or source after a blank line, if there is any.
    fn long_text(&mut self, text: impl AsRef<str>) {
        let text = text.as_ref().trim_matches('\n');
        if !text.is_empty() {
            self.line(format!("\n{text}"));
        }
    }

    fn list(&mut self, title: &'static str, names: impl IntoIterator<Item = impl Into<String>>) {
        let names = names.into_iter().map(Into::into);
        let entries = names.map(|name| ListEntry { name, detail: None });
        self.detailed_list(title, entries.collect());
    }

    fn detailed_list(&mut self, title: &'static str, entries: Vec<ListEntry>) {
        if !entries.is_empty() {
            self.lists.push((title, entries));
        }
    }

    /// Writes the page in at most `max_bytes`. Every name gets its room before any detail does.
    pub fn render(&self, max_bytes: usize) -> String {
        let mut room = max_bytes.saturating_sub(self.lists.len() * LIST_FRAME_BYTES);
        let name_bytes = |entry: &ListEntry| entry.name.len() + ", ".len();
        let entries = self.lists.iter().flat_map(|(_, entries)| entries);
        let for_lists = entries
            .map(name_bytes)
            .sum::<usize>()
            .min(room / LIST_SHARE);
        let mut text = first_lines(&self.lines.join("\n"), room - for_lists);
        room = room.saturating_sub(text.len());

        let mut shown_counts = vec![0; self.lists.len()];
        for ((_, entries), shown) in self.lists.iter().zip(&mut shown_counts) {
            while *shown < entries.len() && name_bytes(&entries[*shown]) <= room {
                room -= name_bytes(&entries[*shown]);
                *shown += 1;
            }
        }
        for ((title, entries), shown) in self.lists.iter().zip(shown_counts) {
            text += &format!("\n\n{title}:");
            let mut names = Vec::new();
            for entry in &entries[..shown] {
                match entry.detail.as_ref().map(|detail| format!("\n- {detail}")) {
                    Some(line) if names.is_empty() && line.len() <= room + name_bytes(entry) => {
                        room -= line.len().saturating_sub(name_bytes(entry));
                        text += &line;
                    }
                    _ => names.push(entry.name.clone()),
                }
            }
            if shown < entries.len() {
                names.push(format!("and {} more", entries.len() - shown));
            }
            if !names.is_empty() {
                text += if text.ends_with(':') { " " } else { "\n- " };
                text += &names.join(", ");
            }
        }
        text
    }
}

/// Cuts Markdown to `max_bytes` at the end of a line, ends an open code block, and counts the lines
/// that are left out. Only a line that would take over half of the room is cut itself.
fn first_lines(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let room = max_bytes.saturating_sub(CUT_FRAME_BYTES);
    let fitting = &text[..text.floor_char_boundary(room)];
    let mut kept = match fitting.rfind('\n') {
        Some(end) if end >= room / 2 => fitting[..end].to_owned(),
        _ => format!("{fitting}…"),
    };
    let left_out = text.split('\n').count() - kept.split('\n').count();
    let mut open_fence = 0;
    for line in kept.lines() {
        let fence = line
            .trim_start()
            .bytes()
            .take_while(|it| *it == b'`')
            .count();
        if fence >= open_fence.max(3) {
            open_fence = if open_fence == 0 { fence } else { 0 };
        }
    }
    if open_fence > 0 {
        kept += &format!("\n{}", "`".repeat(open_fence.min(CUT_FRAME_BYTES / 4)));
    }
    if left_out > 0 {
        kept += &format!("\n… and {}", counted(left_out, "more line"));
    }
    kept
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    /// An entry named `N`, whose detail is that name and so many more bytes.
    fn entry(detail_len: Option<usize>) -> ListEntry {
        ListEntry {
            name: "N".into(),
            detail: detail_len.map(|len| format!("N{}", "d".repeat(len))),
        }
    }

    #[test]
    fn a_cut_ends_its_code_block_and_counts_the_rest() {
        let text = format!("Text.\n```rust\n{}```", "call();\n".repeat(20));
        insta::assert_snapshot!(first_lines(&text, 95), @r"
        Text.
        ```rust
        call();
        call();
        ```
        … and 19 more lines
        ");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_page_fits_and_names_or_counts_every_entry(
            head in "[a-zé ]{0,1500}",
            lists in vec(vec(prop::option::of(0..90usize), 1..120), 0..4),
            max_bytes in 1000..4000usize,
        ) {
            let mut page = Page::default();
            page.line(head);
            for list in &lists {
                page.detailed_list("list", list.iter().copied().map(entry).collect());
            }
            let text = page.render(max_bytes);
            prop_assert!(text.len() <= max_bytes);
            let numbers = text.split([' ', '\n']).filter_map(|word| word.parse::<usize>().ok());
            let total: usize = lists.iter().map(Vec::len).sum();
            prop_assert_eq!(text.matches('N').count() + numbers.sum::<usize>(), total);
        }
    }
}
