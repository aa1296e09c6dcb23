//! Tells which type an alias stands for, and which `impl`s are for a type.

use std::collections::BTreeSet;

use super::catalog::{Catalog, ItemId};
use super::resolve;
use crate::syntax::ItemKind;
use crate::text::is_word_char;

/// Of aliases that stand for each other.
const MAX_ALIASES: usize = 8;
const PRIMITIVES: &str =
    "slice array pointer str bool char f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize";

/// A type whose members can be looked up.
#[derive(Clone, Debug, PartialEq)]
pub enum Receiver {
    /// A type, or a trait that stands for any type which has it.
    Declared(ItemId),
    /// A generic type with the arguments that an alias gives it, as `NonZeroU8` does.
    Instance {
        ty: ItemId,
        alias: ItemId,
    },
    Primitive(String),
}

impl Receiver {
    /// Returns the type that an item stands for, looking through aliases.
    pub(super) fn from_item(catalog: &Catalog, mut def: ItemId) -> Receiver {
        let mut last_alias = None;
        for _ in 0..MAX_ALIASES {
            let item = catalog.item(def);
            if item.kind != ItemKind::Alias {
                break;
            }
            if let Some(primitive) = primitive_at(&item.target) {
                return primitive;
            }
            let mut targets = resolve::follow(catalog, def);
            targets.retain(|it| catalog.item(it.def).kind.is_type());
            let Some(target) = targets
                .iter()
                .min_by_key(|it| !catalog.is_enabled(&[it.def]))
            else {
                break;
            };
            last_alias = Some(def);
            def = target.def;
        }
        match last_alias {
            Some(alias) if !catalog.item(alias).arguments.is_empty() => {
                Receiver::Instance { ty: def, alias }
            }
            _ => Receiver::Declared(def),
        }
    }

    /// Returns the same type with any generic arguments.
    pub(super) fn without_arguments(&self) -> Receiver {
        match self {
            Receiver::Instance { ty, .. } => Receiver::Declared(*ty),
            other => other.clone(),
        }
    }

    /// Returns the primitive type of this name, if there is one.
    pub fn primitive(name: &str) -> Option<Receiver> {
        let name = PRIMITIVES.split(' ').find(|known| *known == name)?;
        Some(Receiver::Primitive(name.to_owned()))
    }
}

/// Lists the `impl`s in these packages that are for this very type.
pub fn impls_for_type(
    catalog: &Catalog,
    receiver: &Receiver,
    packages: &BTreeSet<usize>,
) -> Vec<ItemId> {
    let names = names_of(catalog, receiver, packages);
    let impls = packages.iter().flat_map(|package| catalog.impls(*package));
    let named = impls.filter(|(_, item)| names.contains(&&*item.name));
    let defs = named.map(|(def, _)| def);
    defs.filter(|def| is_impl_for(catalog, *def, receiver))
        .collect()
}

/// Lists the types that the header of an `impl` may name.
pub fn types_of_impl(catalog: &Catalog, implementation: ItemId) -> impl Iterator<Item = ItemId> {
    let found = resolve::path(
        catalog,
        implementation,
        &catalog.item(implementation).target,
    );
    let defs = found.into_iter().map(|binding| binding.def);
    defs.filter(|def| catalog.item(*def).kind.is_type())
}

/// Whether the item `def` has a member of its [`Receiver`]. An alias for `[char]` lacks those of
/// `[u8]`, though both are slices.
pub fn has_member(catalog: &Catalog, def: ItemId, member: ItemId) -> bool {
    let around = catalog.parent(member);
    let target = &catalog.item(def).target;
    primitive_at(target).is_none()
        || catalog.item(around).target != *target
        || may_share_arguments(catalog, def, around)
}

/// Lists the names under which these packages may write an `impl` for a type.
fn names_of<'a>(
    catalog: &'a Catalog,
    receiver: &'a Receiver,
    packages: &BTreeSet<usize>,
) -> Vec<&'a str> {
    let mut names: Vec<&str> = match receiver {
        Receiver::Declared(ty) | Receiver::Instance { ty, .. } => vec![&catalog.item(*ty).name],
        Receiver::Primitive(name) => vec![name],
    };
    for _ in 0..MAX_ALIASES {
        let known = names.len();
        for (_, rename) in packages
            .iter()
            .flat_map(|package| catalog.renames(*package))
        {
            let is_of_type = rename
                .target
                .last()
                .is_some_and(|it| names.contains(&&**it));
            if is_of_type && !names.contains(&&*rename.name) {
                names.push(&rename.name);
            }
        }
        if names.len() == known {
            break;
        }
    }
    names
}

fn is_impl_for(catalog: &Catalog, implementation: ItemId, receiver: &Receiver) -> bool {
    let target = &catalog.item(implementation).target;
    if let Some(primitive) = primitive_at(target) {
        return primitive == *receiver;
    }
    resolve::path(catalog, implementation, target)
        .iter()
        .any(|found| {
            let written = catalog.receiver(found.def);
            let with_arguments = match written {
                Receiver::Instance { alias, .. } => alias,
                _ => implementation,
            };
            written.without_arguments() == receiver.without_arguments()
                && match receiver {
                    Receiver::Instance { alias, .. } => {
                        may_share_arguments(catalog, *alias, with_arguments)
                    }
                    _ => true,
                }
        })
}

/// Whether the types that two aliases or `impl`s name may have the same generic arguments.
fn may_share_arguments(catalog: &Catalog, a: ItemId, b: ItemId) -> bool {
    let mut pairs = catalog
        .item(a)
        .arguments
        .iter()
        .zip(&catalog.item(b).arguments);
    pairs.all(|(of_a, of_b)| {
        match (
            argument_type(catalog, a, of_a),
            argument_type(catalog, b, of_b),
        ) {
            (Some(of_a), Some(of_b)) => of_a == of_b,
            _ => true,
        }
    })
}

/// Finds the type of a generic argument of the item `at`. `None` if it may be any.
fn argument_type(catalog: &Catalog, at: ItemId, path: &[String]) -> Option<Receiver> {
    if let [sign] = path
        && !sign.starts_with(is_word_char)
    {
        return Some(Receiver::Primitive(sign.clone()));
    }
    if let Some(primitive) = primitive_at(path) {
        return Some(primitive);
    }
    let found = resolve::path(catalog, at, path);
    let ty = found
        .iter()
        .find(|it| catalog.item(it.def).kind.is_type())?;
    match catalog.receiver(ty.def).without_arguments() {
        Receiver::Declared(def) if catalog.item(def).kind == ItemKind::Alias => None,
        known => Some(known),
    }
}

/// Returns the primitive type that a path names. `str::Chars` is none.
fn primitive_at(path: &[String]) -> Option<Receiver> {
    match path {
        [name] => Receiver::primitive(name),
        _ => None,
    }
}
