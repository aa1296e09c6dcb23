//! Words how a dependency differs from HEAD, and what became of its items.

use std::collections::BTreeMap;

use cargo_metadata::semver::Version;

use super::failing_file::FailingFiles;
use super::matching::{Match, missed_on, result_name};
use super::{Group, Upgrade};
use crate::api::{ApiChange, Comparison, Evidence, Export, Lead, commit_of};
use crate::diagnostic::{Diagnostic, Note, NoteKind, Span};
use crate::enrich::dependencies::changelog_note;
use crate::syntax::ItemKind;
use crate::syntax::library::ApiItem;
use crate::text::{counted, quoted_list, words};

/// Once a record's notes have so many bytes, its other changed signatures are only named.
const MAX_BYTES: usize = 700;
const MAX_USES: usize = 6;
/// Of the listed functions, so many have their signatures.
const MAX_SIGNATURES: usize = 3;
const MAX_LEADS: usize = 3;
const MAX_LISTED: usize = 8;
const MAX_VARIANTS: usize = 40;
const COMMIT_CHARS: usize = 8;

fn note(text: String) -> Note {
    Note::plain(NoteKind::Note, text)
}

/// Says how the dependency differs from HEAD, such as "nom 7.1.3 → 8.0.0 since HEAD".
pub fn heading(upgrade: &Upgrade) -> Note {
    let Upgrade {
        change,
        package,
        member,
        ..
    } = upgrade;
    let old = &change.old_declaration;
    let new = &change.declaration;
    let mut features: Vec<String> = Vec::new();
    if old.has_default_features && !new.has_default_features {
        features.push("without its default features".to_owned());
    }
    let lost: Vec<&str> = old
        .features
        .difference(&new.features)
        .map(String::as_str)
        .collect();
    if !lost.is_empty() {
        let plural = if lost.len() > 1 { "s" } else { "" };
        features.push(format!("without feature{plural} `{}`", lost.join("`, `")));
    }
    let features = features.join(" and ");
    if !change.has_other_source {
        let how = if features.is_empty() {
            "with more features"
        } else {
            &features
        };
        return note(format!("{} is {how} since HEAD", package.name));
    }

    let mut text = format!("{} since HEAD", versions(upgrade));
    if !features.is_empty() {
        text += &format!(", and {features}");
    }
    let version = |text: &Option<String>| Version::parse(text.as_deref()?).ok();
    if let (Some(needed), Some(promised)) = (
        version(&package.rust_version),
        version(&member.rust_version),
    ) && needed > promised
    {
        let [needed, promised] = [needed, promised].map(|it| format!("{}.{}", it.major, it.minor));
        let name = &member.name;
        text +=
            &format!("; it needs Rust {needed}, and the `rust-version` of {name} is {promised}");
    }
    note(text)
}

/// Names other dependencies that may break code, although no error is known to come from them.
pub fn other_upgrades(upgrades: &[&Upgrade]) -> Option<Note> {
    let mut all: Vec<String> = upgrades.iter().map(|it| versions(it)).collect();
    all.sort();
    all.dedup();
    let unlisted = all.split_off(all.len().min(MAX_LEADS)).len();
    all.first()?;
    if unlisted > 0 {
        all.push(format!("and {unlisted} more"));
    }
    Some(note(format!("also since HEAD: {}", all.join(", "))))
}

fn versions(upgrade: &Upgrade) -> String {
    let Upgrade {
        change, package, ..
    } = upgrade;
    let old_name = &change.old_declaration.package;
    let old = release(&change.old_version, change.old_commit());
    let new = release(
        &package.version,
        package.source.as_deref().and_then(commit_of),
    );
    if *old_name == package.name {
        format!("{old_name} {old} → {new}")
    } else {
        format!("{old_name} {old} → {} {new}", package.name)
    }
}

fn release(version: &str, commit: Option<&str>) -> String {
    match commit {
        Some(commit) => format!(
            "{version} ({})",
            commit.get(..COMMIT_CHARS).unwrap_or(commit)
        ),
        None => version.to_owned(),
    }
}

/// Says what became of each of a group's items. The result is never empty.
pub fn describe(
    group: &Group,
    upgrade: &Upgrade,
    api: &Comparison,
    files: &FailingFiles,
) -> Vec<Note> {
    let old = api.old.package();
    let when = if upgrade.change.has_other_source && old.version != upgrade.package.version {
        format!("in {}", old.version)
    } else {
        "at HEAD".to_owned()
    };
    let writer = NoteWriter { api, when };
    let mut notes: Vec<Note> = Vec::new();
    let mut unshown = Vec::new();
    for change in &group.changes {
        let bytes = |it: &Note| it.text.len() + it.quote.as_ref().map_or(0, |it| it.len());
        if let ApiChange::Edited { now, .. } = &**change
            && notes.iter().map(bytes).sum::<usize>() > MAX_BYTES
        {
            unshown.push(now.name());
            continue;
        }
        let mut own = writer.notes(change);
        if let Some(before) = change.before()
            && api.old.item(before).kind != ItemKind::Impl
            && !matches!(**change, ApiChange::Disabled { .. })
            && let Some(entry) = api.changelog_entry(before)
            && (!matches!(**change, ApiChange::Edited { .. }) || entry.starts_with(before.name()))
        {
            own.push(changelog_note(entry, api.new.catalog));
        }
        own.retain(|it| !notes.contains(it));
        notes.extend(own);
    }
    if !unshown.is_empty() {
        notes.push(note(format!("also changed: `{}`", unshown.join("`, `"))));
    }
    for change in &group.changes {
        let is_of_it = |found: &Match| found.change.key() == change.key();
        let mut errors = group
            .errors
            .iter()
            .filter(|(_, all)| all.iter().any(is_of_it));
        let options = errors.find_map(|(error, _)| writer.options(error, change));
        if let Some(options) = options.filter(|it| !notes.contains(it)) {
            notes.push(options);
        }
    }
    notes.extend(hidden_uses(group, files));
    notes
}

/// Points at the uses of removed items whose import has failed, since the compiler says nothing of
/// those.
fn hidden_uses(group: &Group, files: &FailingFiles) -> Vec<Note> {
    let mut uses: BTreeMap<Span, &str> = BTreeMap::new();
    for (error, matches) in &group.errors {
        let file = error.span.as_ref().and_then(|span| files.get(&span.file));
        for found in matches {
            if let (Some(file), ApiChange::Removed { before, .. }) = (file, &*found.change)
                && matches!(error.code(), "E0432" | "E0603")
            {
                let bytes = file.editor().uses_of(before.name()).into_iter().flatten();
                let spans = bytes.filter_map(|it| file.parsed.source.span(it));
                uses.extend(spans.map(|span| (span, before.name())));
            }
        }
    }
    let unlisted = uses.len().saturating_sub(MAX_USES);
    let listed = uses.into_iter().take(MAX_USES);
    let at_use = |(span, name)| Note::new(NoteKind::Note, format!("uses `{name}`"), Some(span));
    let mut notes: Vec<Note> = listed.map(at_use).collect();
    if unlisted > 0 {
        notes.push(note(format!("and {}", counted(unlisted, "more use"))));
    }
    notes
}

struct NoteWriter<'a> {
    api: &'a Comparison<'a>,
    /// Words such as "in 7.1.3".
    when: String,
}

impl NoteWriter<'_> {
    fn notes(&self, change: &ApiChange) -> Vec<Note> {
        let Self { api, when } = self;
        let old_signature = |before: &Export| &api.old.item(before).signature;
        let text = match change {
            ApiChange::Removed { before, leads } => return self.removal(before, leads),
            ApiChange::Edited { now, .. } if api.new.item(now).kind == ItemKind::Macro => {
                return vec![note(format!("`{}!` had other rules {when}", now.name()))];
            }
            ApiChange::Disabled { before, .. } => {
                let item = api.old.item(before);
                let subject = if item.kind == ItemKind::Impl {
                    &item.signature
                } else {
                    &before.path
                };
                return vec![note(format!("`{subject}` was enabled {when}"))];
            }
            ApiChange::Edited { before, .. } => {
                let was = format!("was `{}` {when}", old_signature(before));
                match api.old.owner(before) {
                    Some(_) => format!("`{}` {was}", api.old.short_path(before)),
                    None => was,
                }
            }
            ApiChange::Added { now } => format!("`{}` is new", api.new.short_path(now)),
            ApiChange::Replaced { before, now } => {
                let owner = api.new.owner(now);
                let new = match owner {
                    Some(it) if api.new.item(&it).kind != ItemKind::Trait => {
                        api.new.short_path(now)
                    }
                    _ => now.path.clone(),
                };
                let mut text = format!("`{}` is now `{new}`", api.old.short_path(before));
                text += &self.missing_features(now);
                if api.old_shape(before) == api.new_shape(now) {
                    return vec![note(text)];
                }
                format!("{text}, and was `{}` {when}", old_signature(before))
            }
        };
        Vec::from_iter(change.now().map(|now| self.quoting(text, now)))
    }

    /// A note at an item of the new version, with its signature.
    fn quoting(&self, text: String, now: &Export) -> Note {
        let new = &self.api.new;
        let mut note = Note::new(NoteKind::Note, text, Some(new.catalog.span(now.def)));
        let signature = &new.item(now).signature;
        if !signature.is_empty() {
            note.quote = Some(signature.as_str().into());
        }
        note
    }

    fn missing_features(&self, now: &Export) -> String {
        let missing = self.api.new.catalog.missing_features(&now.gates());
        let names: Vec<String> = missing.into_iter().flatten().map(|(_, it)| it).collect();
        if names.is_empty() {
            return String::new();
        }
        format!(" (needs feature `{}`)", names.join("`, `"))
    }

    fn removal(&self, before: &Export, leads: &[Lead]) -> Vec<Note> {
        let Self { api, when } = self;
        let item = api.old.item(before);
        let path = api.old.short_path(before);
        let mut text = match item.kind {
            ItemKind::Impl => return vec![note(format!("`{}` existed {when}", item.signature))],
            ItemKind::Function
            | ItemKind::Field
            | ItemKind::Constant
            | ItemKind::Alias
            | ItemKind::Variant
                if item.signature != item.name =>
            {
                format!("`{path}` was `{}` {when}", item.signature)
            }
            _ => format!("`{path}` existed {when}"),
        };
        if !item.deprecation_note.is_empty() {
            let words: Vec<&str> = item
                .deprecation_note
                .split_whitespace()
                .filter(|it| *it != "\\")
                .collect();
            text += &format!(", deprecated: {}", words.join(" "));
        }
        let mut notes = vec![note(text)];
        for Lead { item, evidence } in leads.iter().take(MAX_LEADS) {
            let path = &item.path;
            let text = match evidence {
                Evidence::SameName => format!("`{path}` is new, and has that name"),
                Evidence::SharesMembers => format!("`{path}` is new, and has most of its members"),
                Evidence::Named => format!("`{path}` is named in its place"),
                Evidence::InSignatureOf(user) => {
                    format!(
                        "`{path}` stands in its place in `{}`",
                        api.new.short_path(user)
                    )
                }
            };
            notes.push(self.quoting(text + &self.missing_features(item), item));
        }
        let others = leads.iter().skip(MAX_LEADS).map(|it| it.item.path.clone());
        if let Some(others) = quoted_list(others.collect(), MAX_LEADS) {
            notes.push(note(format!("likewise {others}")));
        }
        notes
    }

    /// Lists what the new version offers for an error, where there is no sure successor.
    fn options(&self, error: &Diagnostic, change: &ApiChange) -> Option<Note> {
        let api = self.api;
        match change {
            ApiChange::Edited { before, now } if api.new.item(now).kind.is_type() => {
                let heir = api.heir(before)?;
                let text = format!("`{}` is new, and has most of its old members", heir.path);
                Some(self.quoting(text, &heir))
            }
            ApiChange::Edited { before, now } => self.members_at_hand(error, before, now),
            ApiChange::Removed { before, leads } => match api.old.owner(before) {
                Some(owner) => self.new_members(error, before, &owner),
                None if leads.is_empty() => self.new_siblings(before),
                None => None,
            },
            _ => None,
        }
    }

    /// Lists the new items of a module that are the same kind of thing as one that it has lost.
    fn new_siblings(&self, before: &Export) -> Option<Note> {
        let api = self.api;
        let old_kind = api.old.item(before).kind;
        let module = api.new.at_path(before.parent_path());
        let mut siblings = api.new.catalog.exports_in(module.first()?, None);
        siblings.retain(|it| {
            let kind = api.new.item(it).kind;
            (kind == old_kind || (kind.is_type() && old_kind.is_type()))
                && last_word(it.name()) == last_word(before.name())
                && api.new.catalog.is_usable(it)
                && api.is_new(it)
        });
        let paths = by_likeness(siblings, before).into_iter().map(|it| it.path);
        Some(note(format!(
            "new beside it: {}",
            quoted_list(paths.collect(), MAX_LISTED)?
        )))
    }

    /// Lists the new members of the type that has lost one, as far as they are used in the same
    /// way. If a trait had it, that is the type at the error.
    fn new_members(&self, error: &Diagnostic, before: &Export, old_owner: &Export) -> Option<Note> {
        let api = self.api;
        let old_item = api.old.item(before);
        let mut old_owner = old_owner.clone();
        if let Some(name) = missed_on(error)
            && api.old.item(&old_owner).kind == ItemKind::Trait
            && let [receiver] = &api.old.named(name)[..]
        {
            old_owner = receiver.clone();
        }
        let owner = api.counterparts(&old_owner).into_iter().next()?;
        let known = api.old.members(&old_owner);
        let mut members = self.usable_members(&owner);
        members.retain(|now| {
            let item = api.new.item(now);
            let is_known =
                |it: &Export| it.name() == now.name() && api.old.item(it).kind == item.kind;
            let needs_value = |it: &ApiItem| it.kind == ItemKind::Field || it.takes_self();
            !known.iter().any(is_known) && needs_value(item) == needs_value(old_item)
        });
        let entries = quoted_list(
            self.member_entries(by_likeness(members, before)),
            MAX_LISTED,
        )?;
        Some(note(format!("new in `{}`: {entries}", owner.name())))
    }

    fn usable_members(&self, owner: &Export) -> Vec<Export> {
        let mut members = self.api.new.members(owner);
        members.retain(|it| self.api.new.catalog.is_usable(it));
        members
    }

    /// Writes fields and variants with their types, and then the other members, the first in full.
    fn member_entries(&self, mut members: Vec<Export>) -> Vec<String> {
        let new = &self.api.new;
        let is_data =
            |it: &Export| matches!(new.item(it).kind, ItemKind::Field | ItemKind::Variant);
        members.sort_by_key(|it| !is_data(it));
        let first_function = members.iter().take_while(|it| is_data(it)).count();
        let entry = |(index, member): (usize, &Export)| match new.item(member).kind {
            _ if index < first_function + MAX_SIGNATURES => new.item(member).signature.clone(),
            ItemKind::Function => format!("{}()", member.name()),
            _ => member.name().to_owned(),
        };
        members.iter().enumerate().map(entry).collect()
    }

    /// Lists what can be done with the type that a changed item gives now, for an error that calls
    /// that type, misses a member of it, or matches it against the old one's variants.
    fn members_at_hand(&self, error: &Diagnostic, before: &Export, now: &Export) -> Option<Note> {
        let api = self.api;
        let old_shape = api.old_shape(before);
        let find_type = |name: &str| {
            let mut found = api.new.named(name);
            found.retain(|it| api.new.item(it).kind.has_members());
            found.into_iter().next()
        };
        if error.code() == "E0618" {
            return self.ways_to_call(
                &find_type(result_name(&api.new.item(now).signature)?)?,
                &old_shape,
            );
        }
        let missed_on = missed_on(error);
        let headline = error.headline();
        let new_shape = api.new_shape(now);
        let mut added = new_shape.iter().filter(|it| !old_shape.contains(it));
        let owner = added.find_map(|name| {
            let owner = find_type(name)?;
            let is_at_hand = match missed_on {
                Some(ty) => ty == name,
                None => {
                    api.new.item(&owner).kind == ItemKind::Enum
                        && words(&headline).any(|it| it == name)
                }
            };
            if is_at_hand { Some(owner) } else { None }
        })?;
        let mut members = self.usable_members(&owner);
        if missed_on.is_none() {
            members.retain(|it| api.new.item(it).kind == ItemKind::Variant);
        }
        // Patterns need every variant.
        let max = if missed_on.is_none() {
            MAX_VARIANTS
        } else {
            MAX_LISTED
        };
        let listed = quoted_list(self.member_entries(members), max)?;
        Some(note(format!("`{}` has {listed}", owner.path)))
    }

    /// Names the methods of a type that return what the closure in an old signature did.
    fn ways_to_call(&self, owner: &Export, old_shape: &[String]) -> Option<Note> {
        let api = self.api;
        let old_signature = old_shape.join(" ");
        let (_, result) = old_signature.split_once("-> impl Fn")?;
        let result = result_name(result)?;
        let mut methods = self.usable_members(owner);
        methods.retain(|it| {
            let item = api.new.item(it);
            item.takes_self() && result_name(&item.signature) == Some(result)
        });
        let first = methods.first()?;
        let mut text = format!("`{}` returns the `{result}` that the call did", first.path);
        let others = methods[1..].iter().map(|it| it.name().to_owned());
        if let Some(others) = quoted_list(others.collect(), MAX_LISTED) {
            text += &format!("; so does {others}");
        }
        if api.new.item(owner).kind == ItemKind::Trait {
            text += "; its trait must be imported";
        }
        Some(self.quoting(text, first))
    }
}

/// Puts the items first whose names are most like that of the old one.
fn by_likeness(mut items: Vec<Export>, before: &Export) -> Vec<Export> {
    let likeness = |it: &Export| strsim::sorensen_dice(it.name(), before.name());
    items.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
    items
}

/// The word that says what kind of thing a name stands for, such as `Error` or `_stream`.
fn last_word(name: &str) -> &str {
    let is_start = |c: char| c == '_' || (c.is_uppercase() && name.contains(char::is_lowercase));
    name[name.rfind(is_start).unwrap_or(0)..].trim_start_matches('_')
}
