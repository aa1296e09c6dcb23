//! Tells what became of an item between two versions of a library.
//!
//! A successor is named only on evidence from the two versions themselves: the same name in another
//! place, a doc alias, the changelog or a deprecation note, or the same documentation, members or
//! definition under a name that is new. Where that is not conclusive, there are only leads.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use super::catalog::{Export, ItemId};
use super::changelog::{Changelog, ChangelogEntry, names_in};
use super::library_version::LibraryVersion;
use crate::syntax::ItemKind;
use crate::syntax::library::{ApiItem, signature_shape};
use crate::text::words;

/// Unrelated types share a few names, such as `new` and `len`.
const MIN_SHARED_MEMBERS: usize = 4;

/// How an item differs between the versions.
#[derive(Debug)]
pub enum ApiChange {
    /// It has its old place, and another signature.
    Edited { before: Export, now: Export },
    /// It needs a feature that is off now.
    Disabled { before: Export, now: Export },
    /// It has another name, path or trait.
    Replaced { before: Export, now: Export },
    /// It is not in its place, and has no sure successor.
    Removed { before: Export, leads: Vec<Lead> },
    /// It is a new member of a type or trait that is not new.
    Added { now: Export },
}

impl ApiChange {
    pub fn before(&self) -> Option<&Export> {
        match self {
            Self::Edited { before, .. }
            | Self::Disabled { before, .. }
            | Self::Replaced { before, .. }
            | Self::Removed { before, .. } => Some(before),
            Self::Added { .. } => None,
        }
    }

    pub fn now(&self) -> Option<&Export> {
        match self {
            Self::Edited { now, .. }
            | Self::Disabled { now, .. }
            | Self::Replaced { now, .. }
            | Self::Added { now } => Some(now),
            Self::Removed { .. } => None,
        }
    }

    /// What tells it from the other changes of its library, whichever path led to it.
    pub fn key(&self) -> [Option<ItemId>; 2] {
        [self.before(), self.now()].map(|side| side.map(|it| it.def))
    }
}

/// An item of the new version that has to do with a removed one.
#[derive(Debug)]
pub struct Lead {
    pub item: Export,
    pub evidence: Evidence,
}

#[derive(Debug)]
pub enum Evidence {
    SameName,
    /// The changelog or the deprecation note names it.
    Named,
    /// It is new, and has most of the removed one's members.
    SharesMembers,
    /// It stands in the signature of this item, where the removed one stood.
    InSignatureOf(Export),
}

/// What became of each item under each of its paths.
type ChangeCache = HashMap<(ItemId, String), Option<Rc<ApiChange>>>;

pub struct Comparison<'a> {
    pub old: LibraryVersion<'a>,
    pub new: LibraryVersion<'a>,
    changelog: OnceCell<Changelog>,
    changes: RefCell<ChangeCache>,
}

impl<'a> Comparison<'a> {
    pub fn new(old: LibraryVersion<'a>, new: LibraryVersion<'a>) -> Comparison<'a> {
        Comparison {
            old,
            new,
            changelog: OnceCell::new(),
            changes: RefCell::default(),
        }
    }

    /// Tells what became of an item of the old version. `None` if it is as it was.
    pub fn change_of(&self, before: &Export) -> Option<Rc<ApiChange>> {
        let key = (before.def, before.path.clone());
        if let Some(known) = self.changes.borrow().get(&key) {
            return known.clone();
        }
        let change = self.find_change(before.clone()).map(Rc::new);
        self.changes.borrow_mut().insert(key, change.clone());
        change
    }

    /// Lists what a type or trait of the old version is now. Each `cfg` may have its own.
    pub fn counterparts(&self, owner: &Export) -> Vec<Export> {
        if let Some(ApiChange::Replaced { now, .. }) = self.change_of(owner).as_deref() {
            return vec![now.clone()];
        }
        let mut found = self.new.at_path(&owner.path);
        found.retain(|it| self.new.item(it).kind.has_members());
        found
    }

    /// Whether the old version has nothing of its sort at the path of this item.
    pub fn is_new(&self, now: &Export) -> bool {
        let namesakes = self.old.at_path(&now.path);
        let mut items = namesakes.iter().map(|it| self.old.item(it));
        !items.any(|it| is_same_sort(it, self.new.item(now)))
    }

    /// Finds the changelog's entry about an item of the old version.
    pub fn changelog_entry(&self, before: &Export) -> Option<&ChangelogEntry> {
        let name = self.name_in_changelog(before);
        self.changelog().entry_about(before.parent_path(), name)
    }

    fn changelog(&self) -> &Changelog {
        let new = self.new.package();
        let read = || Changelog::read(&new.dir).between(&self.old.package().version, &new.version);
        self.changelog.get_or_init(read)
    }

    /// An item that was renamed twice may be in the changelog only under its name in between. That
    /// name is in neither version, and adds one word to the old one.
    fn name_in_changelog<'b>(&'b self, before: &'b Export) -> &'b str {
        let name = before.name();
        if self.changelog().names().any(|it| it == name) || !name.starts_with(char::is_uppercase) {
            return name;
        }
        let mut between = self.changelog().names().filter(|it| {
            let prefix = it.strip_suffix(name).unwrap_or_default();
            prefix.matches(char::is_uppercase).count() == 1
                && self.old.named(it).is_empty()
                && self.new.named(it).is_empty()
        });
        between.next().unwrap_or(name)
    }

    fn find_change(&self, before: Export) -> Option<ApiChange> {
        let item = self.old.item(&before);
        let owner = self.old.owner(&before);
        let in_place = match &owner {
            Some(owner) => {
                let owners = self.counterparts(owner);
                let members = owners.iter().flat_map(|it| self.new.members(it));
                members.filter(|it| it.name() == before.name()).collect()
            }
            None => self.new.at_path(&before.path),
        };
        // Nothing can be said of an import that the index could not follow.
        let is_unknown = |it: &ApiItem| matches!(it.kind, ItemKind::Import | ItemKind::ExternCrate);
        if is_unknown(item) || in_place.iter().any(|it| is_unknown(self.new.item(it))) {
            return None;
        }
        let (mut same_sort, other_sort): (Vec<_>, Vec<_>) = in_place
            .into_iter()
            .partition(|it| is_same_sort(item, self.new.item(it)));
        same_sort.sort_by_key(|it| !self.new.is_enabled(it));
        let Some(now) = same_sort.first().cloned() else {
            // A field may have become a method, or a struct a trait.
            if let Some(now) = other_sort.into_iter().find(|it| self.is_new(it)) {
                return Some(ApiChange::Edited { before, now });
            }
            return Some(self.find_successor(before, owner.as_ref()));
        };
        if self.old.is_enabled(&before) && !self.new.is_enabled(&now) {
            return Some(ApiChange::Disabled { before, now });
        }
        if same_sort.iter().any(|it| self.has_same_shape(&before, it)) {
            return None;
        }
        Some(ApiChange::Edited { before, now })
    }

    fn find_successor(&self, before: Export, owner: Option<&Export>) -> ApiChange {
        let old_item = self.old.item(&before);
        let new_owners = owner.map(|it| self.counterparts(it)).unwrap_or_default();
        let is_within_reach = |now: &Export| match (owner, self.new.owner(now)) {
            (None, None) => true,
            (Some(_), Some(now)) => {
                new_owners.iter().any(|it| it.def == now.def)
                    || self.new.item(&now).kind == ItemKind::Trait
            }
            _ => false,
        };
        let search = |is_wanted: &dyn Fn(&str, &ApiItem) -> bool| {
            let found = self.new.search(|name, item| {
                !item.is_deprecated && is_same_sort(old_item, item) && is_wanted(name, item)
            });
            found
                .into_iter()
                .filter(is_within_reach)
                .collect::<Vec<_>>()
        };
        let name = before.name();
        let named = self.names_in_notes(&before);

        let moved = || {
            let mut namesakes = search(&|own, _| own == name);
            namesakes.retain(|it| self.is_moved_to(&before, it));
            namesakes
        };
        let respelled = || {
            let letters = |name: &str| name.replace('_', "").to_lowercase();
            let mut found = search(&|own, _| own != name && letters(own) == letters(name));
            found.retain(|it| it.parent_path() == before.parent_path() && self.is_new(it));
            found
        };
        let aliased = || search(&|_, item| item.aliases.iter().any(|it| it == name));
        let announced = || search(&|own, _| named.iter().any(|it| it == own));
        let renamed = || {
            let mut candidates = search(&|_, item| {
                item.summary() == old_item.summary() || old_item.kind.has_members()
            });
            candidates.retain(|it| self.is_renamed_to(&before, it) && self.is_new(it));
            candidates
        };
        let only_member = || match (owner, &new_owners[..]) {
            (Some(old), [new]) if old.name() != new.name() && self.old.members(old).len() == 1 => {
                let mut members = self.new.members(new);
                members.retain(|it| self.has_same_shape(&before, it));
                members
            }
            _ => Vec::new(),
        };
        let rules: [&dyn Fn() -> Vec<Export>; 6] = [
            &moved,
            &respelled,
            &aliased,
            &announced,
            &renamed,
            &only_member,
        ];
        if let Some(now) = rules.iter().find_map(|rule| self.only_fit(&before, rule())) {
            let now = self.beside(&before, now);
            return ApiChange::Replaced { before, now };
        }
        let leads = self.leads(&before, owner.is_some(), &named);
        ApiChange::Removed { before, leads }
    }

    /// The names that the item's deprecation note and the changelog put in its place.
    fn names_in_notes(&self, before: &Export) -> Vec<String> {
        let mut names = names_in(&self.old.item(before).deprecation_note);
        let name = self.name_in_changelog(before);
        names.extend(self.changelog().successors(before.parent_path(), name));
        names.retain(|it| it != before.name());
        names
    }

    /// Whether a namesake is the item itself in another place.
    fn is_moved_to(&self, before: &Export, now: &Export) -> bool {
        if !self.is_new(now) {
            let namesakes = self.old.at_path(&now.path);
            return namesakes.iter().any(|it| it.def == before.def);
        }
        if !self.old.item(before).kind.has_members() {
            return self.has_same_summary(before, now) || self.has_same_shape(before, now);
        }
        let is_further_out = before.path.starts_with(&format!("{}::", now.parent_path()));
        is_further_out || self.has_same_summary(before, now) || self.has_same_content(before, now)
    }

    /// Whether an item is the same but for its name.
    fn is_renamed_to(&self, before: &Export, now: &Export) -> bool {
        let item = self.old.item(before);
        if item.kind.has_members() {
            return self.has_same_summary(before, now) || self.has_same_content(before, now);
        }
        let has_summary = |_: &str, other: &ApiItem| other.summary() == item.summary();
        self.has_same_summary(before, now)
            && self.has_same_shape(before, now)
            && self.old.search(has_summary).len() == 1
    }

    fn has_same_summary(&self, before: &Export, now: &Export) -> bool {
        let summary = self.old.item(before).summary();
        !summary.is_empty() && summary == self.new.item(now).summary()
    }

    /// Whether an alias stands for the same type, or any other item has the same names in it.
    fn has_same_content(&self, before: &Export, now: &Export) -> bool {
        let kind = self.old.item(before).kind;
        if kind == ItemKind::Alias {
            return self.has_same_shape(before, now);
        }
        // Many types have nothing but `new`.
        let enough = if kind == ItemKind::Trait { 1 } else { 2 };
        let names = self.old.inner_names(before);
        kind == self.new.item(now).kind
            && names.len() >= enough
            && names == self.new.inner_names(now)
    }

    fn has_same_shape(&self, before: &Export, now: &Export) -> bool {
        self.old_shape(before) == self.new_shape(now)
    }

    pub fn old_shape(&self, before: &Export) -> Vec<String> {
        shape(&self.old, before)
    }

    pub fn new_shape(&self, now: &Export) -> Vec<String> {
        shape(&self.new, now)
    }

    /// The one candidate that code can use as it used the old item, if there is only one.
    fn only_fit(&self, before: &Export, mut candidates: Vec<Export>) -> Option<Export> {
        if candidates.len() > 1 {
            candidates.retain(|it| self.has_same_shape(before, it));
        }
        let [now] = <[Export; 1]>::try_from(candidates).ok()?;
        let old_item = self.old.item(before);
        let new_item = self.new.item(&now);
        let fits = match old_item.kind {
            ItemKind::Function => {
                old_item.parameter_count() == new_item.parameter_count()
                    && old_item.takes_self() == new_item.takes_self()
            }
            ItemKind::Constant | ItemKind::Field => self.has_same_shape(before, &now),
            ItemKind::Struct | ItemKind::Enum => {
                let members = self.old.inner_names(before);
                members.is_empty() || !members.is_disjoint(&self.new.inner_names(&now))
            }
            ItemKind::Module => {
                let items = self.old.inner_names(before);
                2 * items.intersection(&self.new.inner_names(&now)).count() > items.len()
            }
            _ => true,
        };
        if fits { Some(now) } else { None }
    }

    /// Returns a successor under a path beside the old one, if it has such a path.
    fn beside(&self, before: &Export, now: Export) -> Export {
        let path = format!("{}::{}", before.parent_path(), now.name());
        let mut found = self.new.at_path(&path).into_iter();
        found.find(|it| it.def == now.def).unwrap_or(now)
    }

    fn leads(&self, before: &Export, is_member: bool, named: &[String]) -> Vec<Lead> {
        let item = self.old.item(before);
        let mut leads: Vec<Lead> = Vec::new();
        let mut add = |item: Export, evidence| {
            if !self.new.item(&item).is_deprecated && leads.iter().all(|it| it.item.def != item.def)
            {
                leads.push(Lead { item, evidence });
            }
        };
        let namesakes = |name: &str| {
            let mut found = self.new.named(name);
            found.retain(|it| is_same_sort(item, self.new.item(it)));
            if is_member {
                // Old types have their own members, and many share a name.
                let may_take_it =
                    |it: Export| self.new.item(&it).kind == ItemKind::Trait || self.is_new(&it);
                found.retain(|it| self.new.owner(it).is_none_or(may_take_it));
            } else if item.kind.is_type() {
                found.retain(|it| self.new.owner(it).is_none());
            }
            found
        };
        for now in named.iter().flat_map(|name| namesakes(name)) {
            add(now, Evidence::Named);
        }
        for now in namesakes(before.name()) {
            if self.is_new(&now) {
                add(now, Evidence::SameName);
            }
        }
        if item.kind.has_members() && item.kind != ItemKind::Module && !is_member {
            if let Some(heir) = self.heir(before) {
                add(heir, Evidence::SharesMembers);
            }
            for (now, user) in self.substitutes(before) {
                add(now, Evidence::InSignatureOf(user));
            }
        }
        if leads.is_empty() && !is_member {
            // A function may have become a constant, or a trait a type.
            let mut others = self
                .new
                .search(|name, _| name.eq_ignore_ascii_case(before.name()));
            others.retain(|it| {
                let other = self.new.item(it);
                other.kind != ItemKind::Module
                    && !other.is_deprecated
                    && self.new.owner(it).is_none()
                    && self.is_new(it)
            });
            let lead = |item| Lead {
                item,
                evidence: Evidence::SameName,
            };
            leads.extend(others.into_iter().map(lead));
        }
        leads
    }

    /// Finds the new type or trait that has the most of an old one's members, if that is over half
    /// of them and of its own.
    pub fn heir(&self, before: &Export) -> Option<Export> {
        let item = self.old.item(before);
        let names = self.old.inner_names(before);
        if names.len() < MIN_SHARED_MEMBERS && item.kind != ItemKind::Trait {
            return None;
        }
        let candidates = self.new.search(|_, other| is_same_sort(item, other));
        let new_ones = candidates.into_iter().filter(|it| self.is_new(it));
        let scored = new_ones.filter_map(|it| {
            let own = self.new.inner_names(&it);
            let shared = own.intersection(&names).count();
            let is_enough = 2 * shared > names.len() && 2 * shared >= own.len();
            if is_enough { Some((shared, it)) } else { None }
        });
        Some(scored.max_by_key(|(shared, _)| *shared)?.1)
    }

    /// Lists each new type that is the only one to have come into a signature which had the removed
    /// type, with the item of that signature.
    fn substitutes(&self, removed: &Export) -> Vec<(Export, Export)> {
        let mentions = |item: &ApiItem| words(&item.signature).any(|it| it == removed.name());
        let mut substitutes = Vec::new();
        // Types and traits are left out, so that this never asks about the removed one itself.
        let users = self
            .old
            .search(|_, it| !it.kind.has_members() && mentions(it));
        for before in users {
            let mut in_place = self.new.at_path(&before.path).into_iter();
            let Some(user) = in_place.find(|it| !mentions(self.new.item(it))) else {
                continue;
            };
            if self.old.item(&before).parameter_count() != self.new.item(&user).parameter_count() {
                continue;
            }
            let old_shape = self.old_shape(&before);
            let added = self.new_shape(&user).into_iter();
            let added = added.filter(|it| !old_shape.contains(it));
            let mut types: Vec<Export> = added.flat_map(|it| self.new.named(&it)).collect();
            types.retain(|it| is_same_sort(self.old.item(removed), self.new.item(it)));
            if let Ok([only]) = <[Export; 1]>::try_from(types) {
                substitutes.push((only, user));
            }
        }
        substitutes
    }
}

/// What a user of an item depends on: a macro's rules, or else the signature without its names.
fn shape(version: &LibraryVersion, export: &Export) -> Vec<String> {
    let item = version.item(export);
    if item.kind == ItemKind::Macro {
        return item.rules.split_whitespace().map(str::to_owned).collect();
    }
    let owner = version.catalog.item(version.catalog.parent(export.def));
    let is_type = owner.kind == ItemKind::Impl || owner.kind.is_type();
    signature_shape(item, if is_type { &owner.name } else { "" })
}

/// Whether code can use two items in the same way, as far as their kinds tell.
fn is_same_sort(a: &ApiItem, b: &ApiItem) -> bool {
    a.kind == b.kind || (a.kind.is_type() && b.kind.is_type())
}
