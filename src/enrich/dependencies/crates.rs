//! Answers about whole crates: one that is missing, renamed or there twice, and one whose macro
//! asks for a feature.

use std::collections::HashSet;
use std::ops::Range;

use super::lookup::{Answer, ApiLookup, depends_on, help, packages_with_library};
use super::questions::{ManifestEntry, manifest_key};
use super::{Addition, ManifestChange, describe_features};
use crate::api::{Catalog, Dependency, DependencyKind, Export, Package, PathLookup, git_fields};
use crate::diagnostic::{Diagnostic, Note, NoteKind, Span, phrases};
use crate::syntax::ItemKind;
use crate::text::{joined_list, word_ranges};
use crate::workspace::manifest::section_name;
use crate::workspace::{manifest_dir, paths};

/// How many of the packages are named that bring in an indirect dependency.
const MAX_NAMED_USERS: usize = 3;

/// Explains why the crate that a path starts with is not there for the failing code.
pub fn answer_crate(lookup: &ApiLookup, path: &[String]) -> Option<Answer> {
    use DependencyKind::{Development, Normal};
    let (name, rest) = path.split_first()?;
    let section = lookup.section;
    let serves_target = |kind| kind == section || (kind == Normal && section == Development);
    let entries = || lookup.context.manifest_entries(name);
    if let Some(entry) = entries().find(|entry| serves_target(entry.kind)) {
        return inactive_dependency(lookup, entry);
    }
    let Some(entry) = entries().next() else {
        return undeclared_crate(lookup, name, rest);
    };
    let key = manifest_key(entry).clone();
    let note = help(format!("`{key}` is only in [{}]", section_name(entry.kind)));
    let change = ManifestChange::Add {
        key,
        addition: Addition::From(entry.kind),
        section,
    };
    Some(Answer::overruling(note).with_change(Some(change)))
}

/// Explains a dependency that is in the right section, but optional or for another target triple.
fn inactive_dependency(lookup: &ApiLookup, entry: &ManifestEntry) -> Option<Answer> {
    let member = lookup.context.member;
    let key = manifest_key(entry);
    let text = if entry.optional {
        let turns_on = |value: &String| {
            let value = value.strip_prefix("dep:").unwrap_or(value);
            value.split('/').next() == Some(key)
        };
        let mut features = member.features.iter();
        let (feature, _) = features.find(|(_, values)| values.iter().any(turns_on))?;
        let feature = describe_features(std::slice::from_ref(feature), &member.name);
        format!("`{key}` is optional, and needs {feature}")
    } else {
        let target = entry.target.as_ref()?;
        format!("`{key}` is a dependency only for `{target}`")
    };
    Some(Answer::overruling(help(text)))
}

/// Whether the rest of a path is in this crate. If not, its first name is likelier to be a module
/// that was not imported.
fn crate_has_path(catalog: &Catalog, root: Export, rest: &[String]) -> bool {
    match catalog.lookup_path(root, rest) {
        PathLookup::Found(_) => true,
        PathLookup::Missing { within, .. } => catalog.item(within.def).kind != ItemKind::Module,
    }
}

/// Offers to add a crate that the workspace or its lock file has. Any other gets no fix, since a
/// slip in its name would fetch a stranger's code.
fn undeclared_crate(lookup: &ApiLookup, name: &str, rest: &[String]) -> Option<Answer> {
    let section = lookup.section;
    let add = |key, addition| ManifestChange::Add {
        key,
        addition,
        section,
    };
    let reexport = reexport_of(lookup, name, rest);
    let locked = locked_crate(lookup, name, rest);
    let package_name = locked.map(|index| lookup.catalog.packages[index].name.replace('-', "_"));
    let mut names = [name].into_iter().chain(package_name.as_deref());
    let mut text;
    let mut change = None;
    if locked.is_some_and(|index| would_be_cycle(lookup, index)) {
        text = format!("`{name}` depends on this package, so adding it would make a cycle");
    } else if let Some(key) = names.find_map(|it| lookup.context.workspace_key(it)) {
        text = format!("`{key}` is in [workspace.dependencies], but not in this package");
        change = Some(add(key, Addition::Inherited));
    } else {
        let index = locked?;
        let package = &lookup.catalog.packages[index];
        text = format!("`{}` is no direct dependency", package.name);
        if package.is_member {
            text += ", but a member of the workspace";
        } else if let Some(users) = who_brings(lookup, index) {
            text += &format!(", but comes with {users}");
        }
        change = dependency_value(lookup, package).map(|it| add(package.name.clone(), it));
    }
    if let Some(path) = reexport {
        text += &format!("; it is re-exported as `{path}`");
    }
    Some(Answer::overruling(help(text)).with_change(change))
}

/// Finds the path by which a direct dependency re-exports the whole crate `name`.
fn reexport_of(lookup: &ApiLookup, name: &str, rest: &[String]) -> Option<String> {
    let catalog = lookup.catalog;
    lookup.dependencies.iter().find_map(|dependency| {
        let indirect = &catalog.packages[dependency.package].dependencies;
        let is_there =
            lookup.section != DependencyKind::Normal || dependency.has_kind(lookup.section);
        if !is_there || indirect.iter().all(|it| it.name != name) {
            return None;
        }
        let exports = lookup.exports(dependency.package, &dependency.name);
        let crates = exports.iter().filter(|it| it.def.is_root());
        let mut usable = crates.filter(|it| it.name() == name && catalog.is_usable(it));
        let export = usable.find(|it| crate_has_path(catalog, (*it).clone(), rest))?;
        Some(export.path.clone())
    })
}

/// Finds the locked package or the member whose library is `name` and has the rest of the path.
fn locked_crate(lookup: &ApiLookup, name: &str, rest: &[String]) -> Option<usize> {
    let packages = &lookup.catalog.packages;
    let direct = || lookup.dependencies.iter().map(|it| &packages[it.package]);
    let versions = packages_with_library(lookup.catalog, name).filter(|index| {
        !packages[*index].is_std()
            && packages[*index].id != lookup.context.member.id.repr
            && crate_has_path(lookup.catalog, Export::root(*index, name), rest)
    });
    // Of several versions, the right one has the types that the direct dependencies use.
    versions.max_by_key(|index| {
        let is_used = direct().any(|user| depends_on(user, *index));
        (packages[*index].is_member, is_used)
    })
}

/// Whether cargo would refuse this package as a dependency of the failing one.
fn would_be_cycle(lookup: &ApiLookup, package: usize) -> bool {
    let mut packages = lookup.catalog.packages.iter();
    let own = packages.position(|it| it.id == lookup.context.member.id.repr);
    lookup.section != DependencyKind::Development
        && own.is_some_and(|own| is_built_with(lookup.catalog, package, own))
}

/// Whether `user` needs `package` to build, directly or not.
fn is_built_with(catalog: &Catalog, user: usize, package: usize) -> bool {
    let mut seen = HashSet::new();
    let mut pending = vec![user];
    while let Some(index) = pending.pop() {
        for used in &catalog.packages[index].dependencies {
            let is_built =
                used.has_kind(DependencyKind::Normal) || used.has_kind(DependencyKind::Build);
            if is_built && !seen.contains(&used.package) {
                seen.insert(used.package);
                pending.push(used.package);
            }
        }
    }
    seen.contains(&package)
}

/// Names the direct dependencies that bring a package in, or else the others that use it.
fn who_brings(lookup: &ApiLookup, package: usize) -> Option<String> {
    let packages = &lookup.catalog.packages;
    let mut users: Vec<usize> = lookup.dependencies.iter().map(|it| it.package).collect();
    users.retain(|user| is_built_with(lookup.catalog, *user, package));
    users.sort_by_key(|user| !depends_on(&packages[*user], package));
    if users.is_empty() {
        users.extend((0..packages.len()).filter(|user| depends_on(&packages[*user], package)));
    }
    if users.is_empty() {
        return None;
    }
    let names = users.iter().map(|user| &packages[*user].name);
    Some(joined_list(names, MAX_NAMED_USERS))
}

/// What a manifest says to depend on this package. `None` for one from another registry than
/// crates.io, since only cargo's configuration has that registry's name.
fn dependency_value(lookup: &ApiLookup, package: &Package) -> Option<Addition> {
    let Some(source) = &package.source else {
        let path = paths::relative(&package.dir, manifest_dir(lookup.context.member));
        return Some(Addition::Fields(vec![("path".to_owned(), path)]));
    };
    if package.is_from_crates_io {
        let version = package.version.split('+').next()?;
        return Some(Addition::Version(version.to_owned()));
    }
    Some(Addition::Fields(git_fields(source.strip_prefix("git+")?)))
}

/// Names the version of each copy of a crate that an error involves, and who brings it.
pub fn answer_copies(lookup: &ApiLookup, name: &str) -> Option<Answer> {
    let catalog = lookup.catalog;
    let notes = &lookup.context.error.notes;
    let notes_in = |package: usize| {
        let is_in_package = move |span: &Span| catalog.package_at(&span.file) == Some(package);
        notes
            .iter()
            .filter(move |note| note.span.as_ref().is_some_and(is_in_package))
    };
    let mut copies: Vec<usize> = packages_with_library(catalog, name).collect();
    let is_pointed_at = |package: &usize| notes_in(*package).next().is_some();
    if copies.iter().copied().filter(is_pointed_at).count() > 1 {
        copies.retain(is_pointed_at);
    }
    if copies.len() < 2 {
        return None;
    }
    let mut answer = Answer::new(Vec::new(), true);
    for &index in &copies {
        let package = &catalog.packages[index];
        let mut text = format!("{} {}", package.name, package.version);
        let is_twin = |it: &usize| *it != index && catalog.packages[*it].version == package.version;
        if copies.iter().any(is_twin) && !package.is_from_crates_io {
            let dir = paths::relative(&package.dir, &lookup.context.own.state.workspace.root);
            text += &format!(" from {}", package.source.as_ref().unwrap_or(&dir));
        }
        if let Some(role) = notes_in(index).find_map(|note| phrases::role_of_copy(&note.text)) {
            text += &format!(", which has {role},");
        }
        let is_direct = lookup.dependencies.iter().any(|it| it.package == index);
        if package.id == lookup.context.member.id.repr {
            text += " is this package";
        } else if is_direct {
            text += " is a direct dependency";
        } else {
            text += &format!(" comes with {}", who_brings(lookup, index)?);
        }
        answer.notes.push(Note::plain(NoteKind::Note, text));
    }
    Some(answer)
}

/// Turns on the feature that a dependency's macro asks for in its own error.
pub fn answer_macro_feature(lookup: &ApiLookup, krate: &str, words: &[&str]) -> Option<Answer> {
    let index = lookup.crate_root(krate)?.def.package;
    let package = &lookup.catalog.packages[index];
    let off = words.iter().filter(|word| {
        package.features.contains_key(**word) && !package.enabled_features.contains(**word)
    });
    let change = lookup.enabling(&off.map(|word| (index, (*word).to_owned())).collect())?;
    // Several features may be alternatives that exclude each other.
    if !matches!(&change, ManifestChange::Features { features, .. } if features.len() == 1) {
        return None;
    }
    Some(Answer::new(Vec::new(), false).with_change(Some(change)))
}

/// Makes rustc's fixes name a renamed dependency as the manifest does. rustc writes the library's
/// own name, which does not resolve.
pub fn respell_renamed_crates(
    error: &mut Diagnostic,
    dependencies: &[Dependency],
    catalog: &Catalog,
) {
    let library_of = |it: &Dependency| Some(&*catalog.packages[it.package].library.as_ref()?.0);
    for dependency in dependencies {
        let Some(library) = library_of(dependency) else {
            continue;
        };
        let is_ambiguous = dependencies.iter().any(|other| {
            other.name == library
                || (other.name != dependency.name && library_of(other) == Some(library))
        });
        if is_ambiguous {
            continue;
        }
        for edit in error.suggestions.iter_mut().flat_map(|it| &mut it.edits) {
            if word_ranges(&edit.old, library).next().is_none() {
                edit.new = with_crate_name(&edit.new, library, &dependency.name).into();
            }
        }
    }
}

/// Replaces `old` with `new` wherever it starts a path.
fn with_crate_name(code: &str, old: &str, new: &str) -> String {
    let mut result = String::new();
    let mut copied = 0;
    for Range { start, end } in word_ranges(code, old) {
        if code[end..].starts_with("::") && !code[..start].ends_with("::") {
            result.extend([&code[copied..start], new]);
            copied = end;
        }
    }
    result + &code[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crate_is_renamed_only_at_the_start_of_a_path() {
        assert_eq!(
            with_crate_name("<geo::A as geo::geo::B>::f(geo, my_geo::C)", "geo", "g"),
            "<g::A as g::geo::B>::f(geo, my_geo::C)"
        );
    }
}
