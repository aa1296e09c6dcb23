//! Works out which name or member an error misses. The compiler gives one missing thing another
//! code and other words for each way in which it is used, and one change repairs them all.

use super::model::Diagnostic;
use super::phrases;
use super::span::Span;
use crate::text::{is_listed, is_word_char, last_segment, quoted};

/// Types of std that never pass a method call on to their type arguments.
const CONTAINERS: &str =
    "Vec VecDeque LinkedList BinaryHeap HashMap HashSet BTreeMap BTreeSet Option Result";

/// Returns a key that the errors about one missing name or member share, whatever their codes.
pub fn missing_key(error: &Diagnostic) -> Option<String> {
    match error.code() {
        "E0599" if phrases::is_missing_member(&error.message) => method_key(error),
        "E0026" | "E0560" | "E0609" | "E0615" => field_key(error),
        _ => name_key(error),
    }
}

/// Lists the paths that an error cannot resolve, as they are written, up to the missing name.
pub fn missing_paths(error: &Diagnostic) -> Vec<Vec<&str>> {
    match error.code() {
        "E0432" => {
            let imports = phrases::unresolved_imports(&error.message);
            imports.into_iter().map(segments).collect()
        }
        "E0405" | "E0412" | "E0422" | "E0425" | "E0433" | "E0531" => {
            Vec::from_iter(unresolved_path(error))
        }
        _ => Vec::new(),
    }
}

fn unresolved_path(error: &Diagnostic) -> Option<Vec<&str>> {
    let (name, module) = phrases::missing_name(&error.message)?;
    let mut path = segments(module);
    // An E0433 names only the last segment of the module.
    let written = segments(error.span.as_ref().map_or("", qualifier));
    if !path.is_empty() && written.ends_with(&path) {
        path = written;
    }
    path.push(name);
    Some(path)
}

/// Returns the path of the item that an E0603 calls private, as far as it is written on its line.
pub fn private_path(error: &Diagnostic) -> Option<Vec<&str>> {
    if error.code() != "E0603" {
        return None;
    }
    let span = error.span.as_ref()?;
    let mut path = segments(qualifier(span));
    path.push(span.covered_text());
    Some(path)
}

/// Returns a qualified path that leads to an item of the wrong kind, such as a module that is called.
pub fn misused_path(error: &Diagnostic) -> Option<Vec<&str>> {
    if !matches!(
        error.code(),
        "E0404" | "E0423" | "E0532" | "E0573" | "E0574"
    ) {
        return None;
    }
    let path = segments(error.span.as_ref()?.covered_text());
    if path.len() < 2 {
        return None;
    }
    Some(path)
}

/// Returns the part of a path that stands before the span, such as `a::b::`.
fn qualifier(span: &Span) -> &str {
    let before = span.split_line().map_or("", |(before, _, _)| before);
    let start = before.trim_end_matches(|c| is_word_char(c) || c == ':');
    let path = &before[start.len()..];
    // The colon of `field:a::b` is no part of the path.
    let lone_colon = path.replace("::", "  ").rfind(':');
    &path[lone_colon.map_or(0, |colon| colon + 1)..]
}

fn segments(path: &str) -> Vec<&str> {
    path.split("::").filter(|it| !it.is_empty()).collect()
}

fn name_key(error: &Diagnostic) -> Option<String> {
    let paths = missing_paths(error);
    let [path] = &paths[..] else {
        return None;
    };
    let file = error.span.as_ref().map_or("", |span| &span.file);
    let scope = match path[..] {
        // Without a module, a type and a value of one name may well be two things.
        [name] if name.starts_with(char::is_uppercase) && phrases::wants_type(&error.message) => "",
        [] | [_] => return None,
        // Such a path means another module in each inline module, so it is folded no further.
        ["self" | "super", ..] => &format!("{file}\0{}", error.message),
        ["crate", ..] => file
            .rsplit_once("src/")
            .map_or(file, |(package, _)| package),
        _ => "",
    };
    Some(format!("name\0{scope}\0{}", path.join(" ")))
}

fn field_key(error: &Diagnostic) -> Option<String> {
    let quotes: Vec<&str> = quoted(&error.message).collect();
    let (("E0609" | "E0615", [name, ty]) | ("E0026" | "E0560", [ty, name])) =
        (error.code(), &quotes[..])
    else {
        return None;
    };
    // Where a method has the name, a call is all that is missing.
    let kind = match error.code() {
        "E0615" => "call",
        _ => "field",
    };
    Some(format!("{kind}\0{name}\0{}", without_references(ty)))
}

fn method_key(error: &Diagnostic) -> Option<String> {
    let mut quotes = quoted(&error.message);
    let name = quotes.next()?;
    // Where no inherent impl or `Deref` depends on them, the message has `Option<T>` for any type
    // arguments, and only the label has the real ones.
    let mut receiver = without_references(quotes.next()?);
    let mut label = error.useful_label().map_or("", |label| label);
    let full_receiver = phrases::full_receiver(label);
    if full_receiver.is_some() {
        label = "";
    }
    let mut notes = error.notes.iter();
    let base = receiver.split('<').next().unwrap_or(receiver);
    let base_name = last_segment(base);
    if notes.any(|note| phrases::finds_member_elsewhere(&note.text)) {
        // Some type has the method, so each set of type arguments needs its own repair.
        receiver = full_receiver.map_or(receiver, without_references);
    } else if is_listed(CONTAINERS, base_name) {
        receiver = base_name;
    }
    Some(format!("method\0{name}\0{receiver}\0{label}"))
}

/// Returns `T` for `&'a mut &T`.
fn without_references(mut ty: &str) -> &str {
    while let Some(mut rest) = ty.strip_prefix('&') {
        if rest.starts_with('\'') {
            rest = rest.split_once(' ').map_or(rest, |(_, rest)| rest);
        }
        ty = rest.trim_start_matches("mut ");
    }
    ty
}

#[cfg(test)]
mod tests {
    use crate::diagnostic::{Diagnostic, Note, NoteKind, SourceFile, fold};
    use crate::testing::{diagnostic, diagnostics, locations};

    /// Lists the lines of each problem.
    fn folded(errors: Vec<Diagnostic>) -> Vec<String> {
        let problems = fold(errors).into_iter();
        let all = problems.map(|problem| locations(&problem.diagnostics));
        all.map(|it| it.replace("a.rs:", "").replace(":1", ""))
            .collect()
    }

    #[test]
    fn a_name_is_one_problem_for_each_module_that_lacks_it() {
        let errors = diagnostics(
            "
            error E0432 a.rs:2:1 unresolved import `dep::Gone`
            error E0425 a.rs:3:1 cannot find type `Gone` in crate `dep`
            error E0433 a.rs:4:1 cannot find `Gone` in `dep`
            error E0433 a.rs:5:1 failed to resolve: could not find `Gone` in `dep`
            error E0412 a.rs:6:1 cannot find type `Gone` in module `dep::inner`
            error E0432 a.rs:7:1 unresolved imports `dep::Gone`, `dep::Lost`
            error E0425 a.rs:8:1 cannot find type `Gone` in the crate root
            error E0432 a.rs:9:1 unresolved import `crate::Gone`
            error E0432 a.rs:20:1 unresolved import `super::Gone`
            error E0433 a.rs:21:1 cannot find `Gone` in `super`
            ",
        );
        assert_eq!(folded(errors), ["2 3 4 5", "6", "7", "8 9", "20", "21"]);
    }

    #[test]
    fn a_name_without_a_module_is_folded_across_codes_only_as_a_type() {
        let errors = diagnostics(
            "
            error E0425 a.rs:2:1 cannot find type `Text` in this scope
            error E0433 a.rs:3:1 failed to resolve: use of undeclared type `Text`
            error E0422 a.rs:4:1 cannot find struct, variant or union type `Text` in this scope
            error E0531 a.rs:5:1 cannot find tuple struct or tuple variant `Text` in this scope
            error E0425 a.rs:6:1 cannot find value `text` in this scope
            error E0433 a.rs:7:1 cannot find module or crate `text` in this scope
            ",
        );
        assert_eq!(folded(errors), ["2 3 4", "5", "6", "7"]);
    }

    #[test]
    fn modules_of_one_name_are_told_apart_by_the_written_path() {
        let text = "a::error::Kind::new();\nb::error::Kind::new();\nS{x:a::error::Kind::X};";
        let source = SourceFile::new("a.rs", text.to_owned());
        let error_at = |(start, name): (usize, &str)| Diagnostic {
            span: source.span(start..start + name.len()),
            ..diagnostic("error E0433 a.rs:1:1 cannot find `Kind` in `error`")
        };
        let problems = fold(text.match_indices("Kind").map(error_at).collect());
        assert_eq!(problems.len(), 2);
        assert_eq!(locations(&problems[0].diagnostics), "a.rs:1:11 a.rs:3:15");
    }

    #[test]
    fn a_member_is_one_problem_unless_the_type_arguments_may_matter() {
        let mut errors = diagnostics(
            "
            error E0609 a.rs:2:1 no field `nested` on type `&MetaList`
            error E0560 a.rs:3:1 struct `MetaList` has no field named `nested`
            error E0609 a.rs:4:1 no field `nested` on type `MetaPath`
            error E0599 a.rs:5:1 no method named `size` found for struct `Vec<A>`
            error E0599 a.rs:6:1 no method named `size` found for reference `&Vec<B>`
            error E0599 a.rs:7:1 no method named `size` found for struct `Box<A>`
            error E0599 a.rs:8:1 no method named `size` found for struct `Box<B>`
            ",
        );
        assert_eq!(folded(errors.clone()), ["2 3", "4", "5 6", "7", "8"]);
        for error in &mut errors {
            let text = "`Size` defines an item `size`, perhaps you need to implement it";
            error.notes.push(Note::plain(NoteKind::Note, text));
        }
        assert_eq!(folded(errors), ["2 3", "4", "5", "6", "7", "8"]);
    }

    #[test]
    fn the_id_stays_while_the_uses_are_repaired() {
        let mut errors = diagnostics(
            "
            error E0432 a.rs:2:1 unresolved import `dep::Gone`
            error E0433 b.rs:4:1 cannot find `Gone` in `dep`
            ",
        );
        let id = fold(errors.clone()).remove(0).id;
        errors.remove(0);
        assert_eq!(fold(errors)[0].id, id);
    }
}
