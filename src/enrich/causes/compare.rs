//! Lists how the items of the changed files differ from HEAD.
//!
//! Old and new items are paired in rounds, each by a looser key than the last. The round in which a
//! pair is found tells what happened to the item, and what is left was removed or added.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;

use super::changes::{ChangedFile, ChangedFiles, ItemChange, ItemRef, Version};
use super::word_set;
use crate::syntax::ItemKind::{
    self, Enum, Field, Function, Impl, Import, Macro, MacroCall, Module, Struct, Trait, Variant,
};
use crate::syntax::{Definition, lex};
use crate::text::{is_word_char, tokens};

/// How alike, from 0 to 1, two functions' bodies must be for one to be the other renamed.
const MIN_BODY_SIMILARITY: f64 = 0.7;
const MIN_BODY_SIMILARITY_WITH_LIKE_NAME: f64 = 0.4;
/// The same for the documentation of two items without a body.
const MIN_DOC_SIMILARITY: f64 = 0.5;

/// Lists the changes of types and traits, and then those of all other items.
pub fn item_changes(files: &ChangedFiles) -> Vec<ItemChange> {
    // After a syntax error, whole items seem to be gone.
    let sound: BTreeMap<_, _> = files.iter().filter(|(_, it)| !it.is_newly_broken).collect();
    let mut rest = Unpaired::default();
    for file in sound.values() {
        rest.before
            .extend(items_in(file, Version::Head, Version::Now));
        rest.now.extend(items_in(file, Version::Now, Version::Head));
    }
    let mut comparison = Comparison {
        files,
        old_names: rest.before.iter().map(|item| item.name.clone()).collect(),
        renamed_types: HashMap::new(),
    };
    // Types come first, since a member's identity holds its owner's name.
    let is_type = |it: &mut ItemRef| (it.kind.is_type() || it.kind == Trait) && it.owner.is_none();
    let mut changes = comparison.compare(Unpaired {
        before: rest.before.extract_if(.., is_type).collect(),
        now: rest.now.extract_if(.., is_type).collect(),
    });
    let renamed = changes.iter().filter_map(ItemChange::relocation);
    let names = renamed.map(|(before, now)| (before.name.clone(), now.name.clone()));
    comparison.renamed_types.extend(names);
    changes.extend(comparison.compare(rest));
    changes
}

/// The items of one version of a file, each with its anchor among the siblings in the `other` one.
fn items_in<'a>(file: &'a Arc<ChangedFile>, version: Version, other: Version) -> Vec<ItemRef> {
    let siblings = |it: &'a Definition| (broad_kind(it.kind), &it.owner, &it.scope);
    let others = file.version(other).definitions.iter();
    let in_other: HashSet<_> = others.map(|it| (siblings(it), &it.name)).collect();
    let mut anchors = HashMap::new();
    let mut items = Vec::new();
    for (index, definition) in file.version(version).definitions.iter().enumerate() {
        let anchor: &mut &str = anchors.entry(siblings(definition)).or_default();
        items.push(ItemRef {
            file: file.clone(),
            version,
            index,
            anchor: (*anchor).to_owned(),
        });
        if in_other.contains(&(siblings(definition), &definition.name)) {
            *anchor = &definition.name;
        }
    }
    items
}

/// The items that have found no partner yet.
#[derive(Default)]
struct Unpaired {
    before: Vec<ItemRef>,
    now: Vec<ItemRef>,
}

/// What a round does with a key that several items of one version have.
#[derive(Clone, Copy, PartialEq)]
enum Duplicates {
    PairInOrder,
    Skip,
}

impl Unpaired {
    /// Takes out the pairs of an old and a new item that are both eligible and have the same key.
    fn pair_by<K: Hash + Eq>(
        &mut self,
        duplicates: Duplicates,
        is_eligible: impl Fn(&ItemRef) -> bool,
        key: impl Fn(&ItemRef) -> K,
    ) -> Vec<(ItemRef, ItemRef)> {
        let group = |items: &[ItemRef]| {
            let mut groups: HashMap<K, Vec<usize>> = HashMap::new();
            for (index, item) in items.iter().enumerate().filter(|(_, it)| is_eligible(it)) {
                groups.entry(key(item)).or_default().push(index);
            }
            groups
        };
        let new_groups = group(&self.now);
        let mut partners = HashMap::new();
        for (key, old) in group(&self.before) {
            if let Some(new) = new_groups.get(&key)
                && (duplicates == Duplicates::PairInOrder || (old.len() == 1 && new.len() == 1))
            {
                partners.extend(old.into_iter().zip(new));
            }
        }
        let mut now: Vec<Option<ItemRef>> = self.now.drain(..).map(Some).collect();
        let mut pairs = Vec::new();
        for (index, item) in std::mem::take(&mut self.before).into_iter().enumerate() {
            match partners.get(&index).and_then(|new| now[**new].take()) {
                Some(partner) => pairs.push((item, partner)),
                None => self.before.push(item),
            }
        }
        self.now.extend(now.into_iter().flatten());
        pairs
    }
}

struct Comparison<'a> {
    files: &'a ChangedFiles,
    /// Every name that the changed files define at HEAD.
    old_names: HashSet<String>,
    /// The new name of each type and trait that was renamed.
    renamed_types: HashMap<String, String>,
}

impl Comparison<'_> {
    fn compare(&self, mut rest: Unpaired) -> Vec<ItemChange> {
        use Duplicates::{PairInOrder, Skip};
        let name = |it: &ItemRef| self.with_new_names(&it.name);
        let signature = |it: &ItemRef| self.with_new_names(&it.signature);
        let by_signature = |it: &ItemRef| (self.location(it), name(it), signature(it));
        let by_family = |it: &ItemRef| (self.family(it), name(it));

        // Signatures tell twins apart, such as two impls of `From` or items under different `cfg`s.
        let mut same = rest.pair_by(PairInOrder, |_| true, by_signature);
        same.extend(rest.pair_by(PairInOrder, |_| true, |it| (self.location(it), name(it))));
        same.extend(rest.pair_by(PairInOrder, is_attached_to_type, by_family));
        let mut moved = rest.pair_by(Skip, can_move, by_family);
        same.extend(moved.iter().cloned());
        let renamed = self.pair_renamed(&mut rest);
        // What is both moved and renamed is known only by its body, which must be large enough.
        let is_substantial = |it: &ItemRef| {
            can_move(it)
                && !matches!(it.kind, Field | Variant | Module)
                && it.range.len() > 2 * it.signature.len()
        };
        let by_content = |it: &ItemRef| (self.family(it), self.content(it));
        moved.extend(rest.pair_by(Skip, is_substantial, by_content));

        let mut changes = Vec::new();
        for (before, now) in same {
            self.add_edits(before, now, &mut changes);
        }
        for (before, now) in moved {
            if before.path() != now.path() || !before.is_in_crate_of(&now) {
                changes.push(ItemChange::Moved { before, now });
            }
        }
        for (before, now) in renamed {
            changes.push(ItemChange::Renamed { before, now });
        }
        for before in rest.before {
            changes.push(ItemChange::Removed { before });
        }
        for now in rest.now {
            let owner = now.owner.as_ref();
            if owner.is_some_and(|owner| self.old_names.contains(owner)) {
                changes.push(ItemChange::Added { now });
            }
        }
        changes
    }

    /// Takes out the items that have another name in the same location.
    fn pair_renamed(&self, rest: &mut Unpaired) -> Vec<(ItemRef, ItemRef)> {
        use Duplicates::Skip;
        let by_content = |it: &ItemRef| (self.location(it), self.content(it));
        // Anchors tell members with the same content apart, such as two fields of one type.
        let by_anchor = |it: &ItemRef| (by_content(it), it.anchor.clone());
        let mut renamed = rest.pair_by(Skip, can_be_renamed, by_anchor);
        let has_content = |it: &ItemRef| can_be_renamed(it) && !matches!(it.kind, Field | Variant);
        renamed.extend(rest.pair_by(Skip, has_content, by_content));
        // These were also edited within, and there is nothing else to confuse them with.
        let by_shape = |it: &ItemRef| (self.location(it), self.shape(it), it.anchor.clone());
        renamed.extend(rest.pair_by(Skip, |it| !self.shape(it).is_empty(), by_shape));

        let is_other = |(before, now): &mut (ItemRef, ItemRef)| {
            !is_same_item(before, now) || self.calls_another_namesake(before, now)
        };
        for (before, now) in renamed.extract_if(.., is_other) {
            rest.before.push(before);
            rest.now.push(now);
        }
        renamed
    }

    /// Whether each function passes its work on to another of its own name, and that one was not
    /// renamed along. `is_dir` with `self.ty.is_dir()` is not `is_file` with `self.ty.is_file()`.
    fn calls_another_namesake(&self, before: &ItemRef, now: &ItemRef) -> bool {
        let calls_namesake = |function: &ItemRef| {
            let tokens: Vec<&str> = body(function).collect();
            tokens.windows(4).any(|it| {
                !matches!(it[0], "self" | "Self")
                    && matches!(it[1], "." | "::")
                    && it[2] == function.name
                    && it[3] == "("
            })
        };
        let definitions = self.files.values().flat_map(|it| it.now.definitions.iter());
        before.kind == Function
            && calls_namesake(before)
            && calls_namesake(now)
            && definitions.filter(|it| it.name == now.name).count() == 1
    }

    /// Adds what differs between the two versions of one item.
    fn add_edits(&self, before: ItemRef, now: ItemRef, changes: &mut Vec<ItemChange>) {
        for lost in before.derives.iter().filter(|it| !now.derives.contains(it)) {
            changes.push(ItemChange::LostDerive {
                now: now.clone(),
                derived: lost.clone(),
            });
        }
        let old_conditions = before.conditions();
        if let Some(condition) = now
            .conditions()
            .into_iter()
            .find(|it| !old_conditions.contains(it))
        {
            changes.push(ItemChange::Gated {
                before: before.clone(),
                now: now.clone(),
                condition: condition.to_owned(),
            });
        }
        if before.visibility != now.visibility
            || self.with_new_names(&before.signature) != self.with_new_names(&now.signature)
            || (before.kind == Macro && before.content != now.content)
        {
            changes.push(ItemChange::Edited { before, now });
        }
    }

    /// A key for an item's kind, its owner, and the trait that it helps to implement.
    fn family(&self, item: &ItemRef) -> String {
        let kind = broad_kind(item.kind);
        self.with_new_names(&format!("{kind:?} {:?} {:?}", item.owner, item.implements))
    }

    /// A key that an item shares with its siblings: its file, its scope and its family.
    fn location(&self, item: &ItemRef) -> String {
        format!("{} {} {}", item.file.name(), item.scope, self.family(item))
    }

    /// A key for all of an item but its name. That of a module, which may be in a file of its own,
    /// lists the names in it.
    fn content(&self, item: &ItemRef) -> String {
        if item.kind != Module {
            return item.content.to_string();
        }
        let path = item.path();
        let own_file = self.files.values().find(|file| {
            file.module.crate_dir == item.file.module.crate_dir
                && file.module.segments.join("::") == path
        });
        let inner: Vec<&Definition> = match own_file {
            Some(file) => file.version(item.version).definitions.iter().collect(),
            None => item.inner().collect(),
        };
        let declared = inner.iter().filter(|it| it.kind != Import);
        declared.map(|it| format!("{},", it.name)).collect()
    }

    /// A key that survives both a rename and an edit of the body: a function's parameters and
    /// result, or the members of a type or trait. It is empty if there is nothing to go by.
    fn shape(&self, item: &ItemRef) -> String {
        let has_parameters = || item.inputs.matches(is_word_char).count() > "fn".len();
        match item.kind {
            Function if item.ty.is_some() || has_parameters() => {
                self.with_new_names(&format!("{} {:?}", item.inputs, item.ty))
            }
            Struct | Enum | Trait => {
                let is_member = |it: &&Definition| it.owner.as_ref() == Some(&item.name);
                let members = item.inner().filter(is_member);
                members.map(|it| format!("{},", it.name)).collect()
            }
            _ => String::new(),
        }
    }

    /// Puts in the new names of renamed types. A half-done rename leaves old ones in both versions.
    fn with_new_names(&self, text: &str) -> String {
        let new_name = |word| self.renamed_types.get(word).map_or(word, String::as_str);
        tokens(text).map(new_name).collect::<Vec<_>>().join(" ")
    }
}

/// Makes one kind of all types, since a struct that becomes an enum is still the same item.
fn broad_kind(kind: ItemKind) -> ItemKind {
    if kind.is_type() { Struct } else { kind }
}

/// Whether code finds the item through a type, wherever it stands.
fn is_attached_to_type(item: &ItemRef) -> bool {
    item.owner.is_some() || item.kind == Impl
}

fn can_be_renamed(item: &ItemRef) -> bool {
    !matches!(item.kind, Import | Impl | MacroCall)
}

fn can_move(item: &ItemRef) -> bool {
    can_be_renamed(item) && !is_attached_to_type(item)
}

/// Whether more than a like signature says that two items with different names are one.
fn is_same_item(before: &ItemRef, now: &ItemRef) -> bool {
    let old_name = name_parts(&before.name);
    let new_name = name_parts(&now.name);
    let has_like_name = old_name.is_subset(&new_name) || new_name.is_subset(&old_name);
    // A getter has its old name in its body, which `content` leaves out.
    if before.kind == Function && before.content != now.content && !body(before).eq(body(now)) {
        let shared = similarity(&body_words(before, now), &body_words(now, before));
        return shared >= MIN_BODY_SIMILARITY
            || (has_like_name && shared >= MIN_BODY_SIMILARITY_WITH_LIKE_NAME);
    }
    // An item without a body has only its location and its documentation to show.
    let has_body =
        !matches!(before.kind, Field | Variant) && before.header_end + 1 < before.range.end;
    let old_docs = documentation_words(before);
    let new_docs = documentation_words(now);
    has_body
        || has_like_name
        || old_docs.is_empty()
        || new_docs.is_empty()
        || similarity(&old_docs, &new_docs) >= MIN_DOC_SIMILARITY
}

/// The words of a name in lower case: `full` and `path` for both `full_path` and `FullPath`.
fn name_parts(name: &str) -> HashSet<String> {
    let mut snake = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && snake.ends_with(char::is_lowercase) {
            snake.push('_');
        }
        snake.push(letter);
    }
    let parts = snake.split('_').filter(|part| !part.is_empty());
    parts.map(str::to_lowercase).collect()
}

/// The tokens of a function's body.
fn body(function: &ItemRef) -> impl Iterator<Item = &str> {
    lex(&function.file_text()[function.header_end..function.range.end]).map(|token| token.text)
}

/// The names and literals in a function's body, except its signature's and the other one's name.
fn body_words<'a>(function: &'a ItemRef, other: &ItemRef) -> HashSet<&'a str> {
    let in_signature = word_set(&function.signature);
    let words = body(function).filter(|it| it.contains(is_word_char) && *it != other.name);
    words.filter(|word| !in_signature.contains(word)).collect()
}

fn documentation_words(item: &ItemRef) -> HashSet<&str> {
    let lines = item.file_text()[item.range.start..item.name_range.start].lines();
    let documentation = lines.filter_map(|line| line.trim_start().strip_prefix("///"));
    documentation.flat_map(word_set).collect()
}

/// How alike two sets of words are, from 0 for nothing in common to 1 for the same words.
fn similarity(a: &HashSet<&str>, b: &HashSet<&str>) -> f64 {
    (2 * a.intersection(b).count()) as f64 / (a.len() + b.len()).max(1) as f64
}
