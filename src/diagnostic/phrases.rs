//! Every rule that depends on rustc's English. When a new compiler rewords a message, look here.

use super::model::Diagnostic;
use crate::text::{is_listed, quoted, unqualified, words};

/// Starts of the panics that std words, which say nothing of their cause.
const STOCK_PANICS: &[&str] = &[
    "assertion",
    "called `Option::unwrap()`",
    "explicit panic",
    "attempt to ",
    "index out of bounds",
    "internal error: entered unreachable code",
];

/// Starts of notes that never help with a repair.
const BOILERPLATE: &[&str] = &[
    "for further information visit ",
    "for more information",
    "see issue #",
    "see <https://",
    "see the Cargo Book",
    "see https://doc.rust-lang.org/nightly/rustc/check-cfg",
    "to override `-",
    "this error originates in ",
    "this warning originates in ",
    "the full name for the type has been written to ",
    "the full type name has been written to ",
    "consider using `--verbose`",
    "ensure that all possible cases are being handled",
    "in this macro invocation",
    "in this derive macro expansion",
    "in this procedural macro expansion",
    "in this attribute macro expansion",
    "arguments to this ",
    "this compiler was built on ",
    "items from traits can only be used if the trait is in scope",
];

/// Helps that send an obedient reader the wrong way.
const MISLEADING: &[&str] = &[
    "if you wanted to use a crate named ",
    "you might be missing a crate named ",
    "a builtin type with a similar name exists",
    "you might be missing a type parameter",
];

/// Words that a label can add to its message without saying more.
const FILLER: &str = "a an and are associated be because call cannot could crate does doesn field fields find for \
    found function have here implement implementation implemented in is it item macro method missing module no not \
    of or pattern patterns scope t the this to trait type undeclared unknown unlinked unresolved use variant";

/// Modules of the standard library that rustc takes for missing crates.
const NOT_CRATES: &str = "std core alloc any array atomic borrow cell cmp collections convert env error ffi fmt fs \
    future hash io iter marker mem mpsc net ops os panic path pin process ptr rc slice string sync task thread vec";

fn starts_with_any(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}

// Whole messages.

pub fn is_stock_panic(message: &str) -> bool {
    STOCK_PANICS.iter().any(|start| message.starts_with(start))
}

/// Whether a write failed for lack of space. The linker and LLVM give no error number.
pub fn says_disk_is_full(text: &str) -> bool {
    text.contains("No space left on device")
        || text.contains("quota exceeded")
        || text.contains("not enough space on the disk")
}

/// Whether the system has refused cargo or the compiler. A missing path is the project's fault.
pub fn says_system_refuses(text: &str) -> bool {
    let is_missing = text.contains("(os error 2)") || text.contains("(os error 3)");
    text.starts_with("failed to create directory") || (text.contains("(os error ") && !is_missing)
}

/// Whether it is a count with which bare rustc ends. Cargo drops those itself.
pub fn is_summary(message: &str) -> bool {
    message.starts_with("aborting due to")
        || message.ends_with(" warning emitted")
        || message.ends_with(" warnings emitted")
}

pub fn is_linker_failure(message: &str) -> bool {
    message.starts_with("linking with ")
}

/// Reads the generic function that a failed constant was evaluated for, from a separate message.
pub fn instantiated_function(message: &str) -> Option<&str> {
    message.strip_prefix("the above error was encountered while instantiating ")
}

/// Whether a message that has no code is from the parser.
pub fn is_syntax_error(message: &str) -> bool {
    message.starts_with("expected ") || message.contains("delimiter")
}

/// Reads the package and its unit, such as `lib test`, from cargo's last line about a failure.
pub fn failed_unit(line: &str) -> Option<(&str, &str)> {
    let (package, rest) = line
        .strip_prefix("error: could not compile `")?
        .split_once("` (")?;
    Some((package, rest.split_once(')')?.0))
}

/// Whether a crate cannot have std or the test harness, or has a runtime that clashes with them.
pub fn is_about_runtime(message: &str) -> bool {
    const STARTS: &[&str] = &[
        "can't find crate for `test`",
        "can't find crate for `std`",
        "`#[panic_handler]` function required",
        "found duplicate lang item",
        "duplicate lang item",
        "unwinding panics are not supported",
        "language item required, but not found",
    ];
    starts_with_any(message, STARTS)
}

/// Whether the standard library of the target triple is not installed.
pub fn lacks_target_triple(note: &str) -> bool {
    note.ends_with("target may not be installed")
}

pub fn lacks_std(message: &str) -> bool {
    message.starts_with("can't find crate for `std`")
}

/// Whether an E0599 is about a member that is missing, and not one whose bounds do not hold.
pub fn is_missing_member(message: &str) -> bool {
    message.starts_with("no ")
}

/// Whether it is one of the lifetime errors that have no code.
pub fn is_about_lifetime(message: &str) -> bool {
    message == "lifetime may not live long enough"
        || message.contains("captured variable cannot escape")
}

pub fn is_missing_macro(message: &str) -> bool {
    message.starts_with("cannot find macro")
}

pub fn is_missing_value(message: &str) -> bool {
    message.starts_with("cannot find value")
}

/// Reads a name that cannot be found, and the module that was searched. That is empty for a name
/// without a path.
pub fn missing_name(message: &str) -> Option<(&str, &str)> {
    let message = message.trim_start_matches("failed to resolve: ");
    let starts = ["cannot find ", "could not find ", "use of undeclared type "];
    if !starts_with_any(message, &starts) {
        return None;
    }
    let mut quotes = quoted(message);
    let name = quotes.next()?;
    if message.ends_with(" in the crate root") {
        return Some((name, "crate"));
    }
    Some((name, quotes.next().unwrap_or_default()))
}

/// Whether the name that cannot be found stands where a type or a trait must.
pub fn wants_type(message: &str) -> bool {
    message.contains(" type `") || message.starts_with("cannot find trait `")
}

pub fn is_about_size(message: &str) -> bool {
    message.starts_with("the size for values of type ")
}

/// Whether it prints a type that an earlier error has left unknown.
pub fn has_error_type(text: &str) -> bool {
    text.contains("{type error}")
}

/// Whether a closure is not generic over a lifetime. The compiler says so once for each `Fn` trait.
pub fn is_closure_too_specific(message: &str) -> bool {
    message.ends_with("` is not general enough")
        && matches!(quoted(message).next(), Some("Fn" | "FnMut" | "FnOnce"))
}

/// Whether a message is about what this trait of std provides, without naming the trait.
pub fn implies_trait(message: &str, name: &str) -> bool {
    let signs: &[&str] = match name {
        "PartialEq" => &["`==`", "`!=`", "can't compare"],
        "PartialOrd" => &["`<`", "`>`", "`<=`", "`>=`"],
        "Clone" => &["named `clone`"],
        "Default" => &["named `default`"],
        "Display" => &["named `to_string`"],
        "Iterator" | "IntoIterator" => &["is not an iterator"],
        "Deref" => &["cannot be dereferenced"],
        "Index" => &["cannot index into"],
        "Add" | "AddAssign" => &["cannot add", "`+=`"],
        "Sub" | "SubAssign" => &["cannot subtract", "`-=`"],
        "Mul" | "MulAssign" => &["cannot multiply", "`*=`"],
        "Div" | "DivAssign" => &["cannot divide", "`/=`"],
        "Neg" | "Not" => &["cannot apply unary operator"],
        _ => &[],
    };
    signs.iter().any(|sign| message.contains(sign))
}

// Labels.

/// Whether `text` has no word of substance that `other` lacks.
pub fn restates(text: &str, other: &str) -> bool {
    if text.contains("cannot be formatted using") || text.contains("cannot be formatted with") {
        return true;
    }
    let other = unqualified(other);
    let known = || FILLER.split(' ').chain(words(&other));
    words(&unqualified(text)).all(|word| known().any(|known| known == word))
}

/// Whether it blames a private field, as rustc does after a method of the same name is renamed.
pub fn is_misleading_label(label: &str) -> bool {
    label == "private field, not a method"
}

/// Whether it is the label inside a note on a bound, which only repeats that note.
pub fn is_bound_label(label: &str) -> bool {
    label.starts_with("required by")
}

/// Whether it gives the argument's number, so that its code needs no quoting.
pub fn counts_arguments(label: &str) -> bool {
    label.starts_with("argument #")
}

/// Whether it shows where a delimiter may be missing. The primary span is only the file's end.
pub fn is_delimiter_clue(label: &str) -> bool {
    label.contains("might not be properly closed") || label.contains("different indentation")
}

pub fn is_unclosed_delimiter(label: &str) -> bool {
    label == "unclosed delimiter"
}

pub fn is_about_delimiters(message: &str) -> bool {
    message.contains("unclosed delimiter") || message.contains("closing delimiter")
}

/// Whether it says which argument is missing or wrong, going by their types.
pub fn guesses_argument(label: &str) -> bool {
    let is_about_type = label.starts_with("expected ") && label.contains("found ");
    is_about_type
        || label.contains("argument #")
        || label.starts_with("unexpected argument")
        || label.ends_with(" missing")
}

pub fn blames_arguments(label: &str) -> bool {
    label.starts_with("arguments to this ")
}

/// Whether it is about the result of an `async` function, which rustc names in plain words.
pub fn mentions_future(label: &str) -> bool {
    label.contains("future")
}

/// Splits a comparison of types into what comes before and after "found".
pub fn expected_and_found(text: &str) -> Option<(&str, &str)> {
    text.split_once("found ")
}

pub fn points_at_matched_value(label: &str) -> bool {
    label.starts_with("this expression has type ")
}

// Notes.

/// Whether it says that the message has `...` for parts of a long type.
pub fn says_type_is_abbreviated(note: &str) -> bool {
    note.starts_with("the full ") && note.contains(" has been written to ")
}

/// Whether it says that some other type or some trait has the missing member.
pub fn finds_member_elsewhere(note: &str) -> bool {
    finds_member_within(note)
        || note.contains(" was found for")
        || note.contains("perhaps you need to implement ")
}

/// Reads the trait that a type has, and the one of the same name that it lacks.
pub fn twin_traits(note: &str) -> Option<(&str, &str)> {
    let mut quotes = quoted(note.split_once(" implements similarly named ")?.1);
    Some((quotes.next()?, quotes.next()?))
}

/// Whether it is a part of the explanation of two types or traits with one name.
pub fn is_about_twin_types(note: &str) -> bool {
    const PARTS: &[&str] = &[
        "multiple different versions of crate ",
        "two different versions of crate ",
        "` is defined in crate `",
        "` is defined in the current crate",
        "use `cargo tree` ",
    ];
    const LABELS: &[&str] = &["this is the found ", "this is the trait that was imported"];
    PARTS.iter().any(|part| note.contains(part)) || starts_with_any(note, LABELS)
}

pub fn is_boilerplate(note: &str) -> bool {
    starts_with_any(note, BOILERPLATE)
        || (note.contains(" redundant requirement") && note.ends_with(" hidden"))
}

/// Whether it is one step of the chain from an unmet bound to the item that requires it.
pub fn is_bound_chain_link(note: &str) -> bool {
    note.starts_with("required for `") || note.starts_with("required because ")
}

/// Reads the type that contains the one which fails a bound.
pub fn containing_type(note: &str) -> Option<&str> {
    quoted(note.strip_prefix("required because it appears within the type ")?).next()
}

/// Whether it names the item that requires an unmet bound.
pub fn names_requirer(note: &str) -> bool {
    requirer(note).is_some()
}

/// Reads the item that requires an unmet bound.
pub fn requirer(note: &str) -> Option<&str> {
    note.strip_prefix("required by a bound in `")?
        .split('`')
        .next()
}

/// Whether it points at the item that requires an unmet bound, or at a call of it.
pub fn points_at_requirer(label: &str) -> bool {
    label == "required by a bound introduced by this call"
        || label.starts_with("required by a bound in this ")
}

/// Whether it only points at what made the compiler expect a type.
pub fn points_at_expectation(label: &str) -> bool {
    label == "expected due to this"
}

pub fn says_type_is_foreign(label: &str) -> bool {
    label.ends_with("defined in another crate")
}

pub fn is_about_lint_level(note: &str) -> bool {
    const LEVELS: &[&str] = &["`#[warn(", "`#[deny(", "`#[forbid(", "`-W ", "`-D ", "`-F "];
    let is_attribute = starts_with_any(note, LEVELS);
    (is_attribute && (note.ends_with("on by default") || note.contains(" implied by ")))
        || note == "the lint level is defined here"
        || note.starts_with("requested on the command line with ")
}

pub fn blames_command_line(note: &str) -> bool {
    note.contains("implied by `-D") || note.starts_with("requested on")
}

pub fn compares_types(note: &str) -> bool {
    note.trim_start().starts_with("expected ") && note.contains("found ")
}

pub fn matched_type(note: &str) -> Option<&str> {
    quoted(note.strip_prefix("the matched value is of type ")?).next()
}

pub fn advises_derive(note: &str) -> bool {
    note.starts_with("add `#[derive(")
}

/// Whether it says nothing without its location.
pub fn only_points(note: &str) -> bool {
    note.ends_with("here")
}

pub fn is_definition(note: &str) -> bool {
    note.ends_with("defined here")
}

// Helps.

pub fn is_misleading_help(help: &str) -> bool {
    starts_with_any(help, MISLEADING)
}

pub fn names_a_possible_crate(help: &str) -> bool {
    let name = quoted(help).next();
    name.is_some_and(|name| !is_listed(NOT_CRATES, name))
}

pub fn offers_import(help: &str) -> bool {
    help.contains("import")
}

/// Whether it offers to import an item with the very name that is missing.
pub fn offers_exact_import(help: &str) -> bool {
    help.starts_with("consider importing")
}

/// Whether it offers an item from elsewhere that has the name of the missing one.
pub fn offers_namesake(help: &str) -> bool {
    offers_exact_import(help)
        || offers_enum_of_namesake(help)
        || help.contains(" but is inaccessible")
        || help.contains(" but are inaccessible")
}

/// Whether it offers an enum in place of a missing type, because a variant has that name.
pub fn offers_enum_of_namesake(help: &str) -> bool {
    help.starts_with("there is an enum variant ")
}

/// Lists the paths in a note that [offers namesakes](offers_namesake).
pub fn listed_namesakes(note: &str) -> impl Iterator<Item = &str> {
    quoted(note).chain(note.lines().skip(1))
}

/// Whether it offers the item that a private import stands for.
pub fn offers_direct_import(help: &str) -> bool {
    help.starts_with("import `")
}

/// Whether it shortens a path on the assumption that another help's import is added.
pub fn completes_import(help: &str) -> bool {
    help.starts_with("if you import `")
}

pub fn offers_struct_pattern(help: &str) -> bool {
    help.starts_with("use struct pattern syntax")
}

pub fn offers_trait_import(help: &str) -> bool {
    help.contains("implemented but not in scope")
}

/// Cuts the part of a help that only describes what its edits show.
pub fn shorter_help(help: &str) -> &str {
    if help.starts_with("ensure that all possible cases are being handled") {
        return "handle the missing cases";
    }
    if help.starts_with("implement the missing item: `") {
        return "implement the missing item";
    }
    let cut = |tail| help.split_once(tail).map(|(head, _)| head);
    let head = cut(", panicking if the value is ").or_else(|| cut(", propagating a"));
    head.unwrap_or(help)
}

// What the look-ups in dependencies need.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MemberKind {
    Method,
    Field,
    /// What follows `Type::`.
    Associated,
}

/// Reads the kind and the name of a member that is missing, and the type that lacks it.
pub fn missing_member(message: &str) -> Option<(MemberKind, &str, &str)> {
    let mut quotes = quoted(message);
    let first = quotes.next()?;
    let second = quotes.next()?;
    if message.contains(" found for type parameter ") && !second.starts_with("impl ") {
        None
    } else if message.starts_with("no method named ") {
        Some((MemberKind::Method, first, second))
    } else if message.starts_with("no field ") {
        Some((MemberKind::Field, first, second))
    } else if message.starts_with("no ") && message.contains(" found for ") {
        Some((MemberKind::Associated, first, second))
    } else if message.starts_with("struct ") && message.contains(" field named ") {
        Some((MemberKind::Field, second, first))
    } else {
        None
    }
}

pub fn unresolved_imports(message: &str) -> Vec<&str> {
    if message.starts_with("unresolved import") {
        quoted(message).collect()
    } else {
        Vec::new()
    }
}

pub fn is_unresolved_name(message: &str) -> bool {
    message.starts_with("cannot find ") || message.starts_with("failed to resolve")
}

/// What the code needs in the place of a name that cannot be found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NameRole {
    Type,
    Trait,
    Value,
    Macro,
    Derive,
    Attribute,
}

pub fn missing_role(message: &str) -> Option<NameRole> {
    let (role, _) = message.strip_prefix("cannot find ")?.split_once(" `")?;
    Some(match role {
        "type" => NameRole::Type,
        "trait" => NameRole::Trait,
        "macro" => NameRole::Macro,
        "derive macro" => NameRole::Derive,
        "attribute" => NameRole::Attribute,
        _ if starts_with_any(role, &["value", "function"]) => NameRole::Value,
        _ => return None,
    })
}

pub fn wants_macro(message: &str) -> bool {
    use NameRole::{Attribute, Derive, Macro};
    matches!(missing_role(message), Some(Macro | Derive | Attribute))
}

/// Lists each type that lacks a trait, with that trait. The error's own comes first.
pub fn unmet_bounds(error: &Diagnostic) -> Vec<(&str, &str)> {
    let headline = error.label.iter().chain([&error.message]);
    let mut bounds = Vec::new();
    for text in headline.chain(error.notes.iter().map(|note| &note.text)) {
        let quotes: Vec<&str> = quoted(text).collect();
        let lacks_impl =
            text.starts_with("the trait `") && text.contains(" is not implemented for ");
        let is_operator = text.starts_with("binary operation ");
        match quotes[..] {
            [name, ty, ..] if lacks_impl => bounds.push((ty, name)),
            [ty, name] if text.contains("` doesn't implement `") => bounds.push((ty, name)),
            ["==" | "!=", ty] if is_operator => bounds.push((ty, "PartialEq")),
            ["<" | ">" | "<=" | ">=", ty] if is_operator => bounds.push((ty, "PartialOrd")),
            _ if starts_with_any(text, &["the trait bound ", "the following trait bounds "]) => {
                let is_unmet = |line: &&str| !line.starts_with("which is required by");
                let unmet = text.lines().filter(is_unmet);
                bounds.extend(unmet.filter_map(|line| quoted(line).next()?.split_once(": ")));
            }
            _ => {}
        }
    }
    bounds
}

/// Reads the receiver with its type arguments, where the message has only its parameters.
pub fn full_receiver(label: &str) -> Option<&str> {
    quoted(label.split_once(" not found in ")?.1).next()
}

pub fn gating_feature(label: &str) -> Option<&str> {
    quoted(label.split_once("the item is gated behind the ")?.1).next()
}

pub fn is_configured_out(note: &str) -> bool {
    note.starts_with("found an item that was configured out")
}

pub fn offers_module_declaration(help: &str) -> bool {
    help.starts_with("to make use of source file ")
}

pub fn lacks_module(message: &str) -> bool {
    message.contains(" module or crate `")
}

pub fn offers_similar_name(help: &str) -> bool {
    help.contains("similar name") || help.contains("similarly named")
}

pub fn offers_other_path(help: &str) -> bool {
    help.contains("similar path")
}

pub fn advises_adding_crate(help: &str) -> bool {
    help.contains("`cargo add ") || help.starts_with("you might be missing a crate named ")
}

/// Whether it is advice for a type that no feature would give the trait.
pub fn advises_own_impl(note: &str) -> bool {
    note.starts_with("for local types consider")
        || note.starts_with("for types from other crates check")
        || lists_implementors(note)
}

pub fn lists_constructors(note: &str) -> bool {
    note.starts_with("if you're trying to build a new ") && note.contains("one of the following")
}

/// Whether it says that the receiver only wraps the type that has the member.
pub fn finds_member_within(note: &str) -> bool {
    note.contains("` exists on the type `")
}

pub fn lists_all_fields(note: &str) -> bool {
    note.starts_with("available field") && !note.ends_with(" others")
}

pub fn advises_iterating(help: &str) -> bool {
    help.contains("iter()")
}

/// Reads the name of a crate of which an error involves several copies.
pub fn duplicated_crate(note: &str) -> Option<&str> {
    quoted(note.split_once(" different versions of crate ")?.1).next()
}

/// Whether a note says that a crate has several copies, or sends to `cargo tree`.
pub fn is_about_crate_copies(note: &str) -> bool {
    duplicated_crate(note).is_some() || note.contains("`cargo tree`")
}

/// Reads what a note points at in one copy of a crate, such as "the expected type".
pub fn role_of_copy(note: &str) -> Option<&str> {
    const ROLES: &[&str] = &[
        "the expected ",
        "the found ",
        "the required ",
        "the trait that ",
    ];
    let (_, role) = note.split_once("this is ")?;
    if starts_with_any(role, ROLES) {
        role.split(" `").next()
    } else {
        None
    }
}

/// Lists the words of a macro's own error that may name a feature which it needs.
pub fn features_asked_for(message: &str) -> Vec<&str> {
    if message.contains("feature") {
        return quoted(message).collect();
    }
    let (_, needs) = message.split_once(" requires ").unwrap_or_default();
    let names = needs.split([' ', ',', '.', '`']);
    names.filter(|name| !name.is_empty()).collect()
}

// What reports show.

/// Whether a label or a note only says the message again in general words.
pub fn is_paraphrase(text: &str) -> bool {
    const STARTS: &[&str] = &[
        "call expression requires function",
        "the question mark operation (`?`) implicitly performs",
        "this can't be annotated with `?` because",
    ];
    starts_with_any(text, STARTS) || text == "unsatisfied trait bound"
}

/// Reads the type from a note that points at the error type of a failed `?`.
pub fn type_lacking_conversion(note: &str) -> Option<&str> {
    let (ty, _) = note.split_once("` needs to implement `From<")?;
    ty.strip_prefix('`')
}

pub fn lists_implementors(note: &str) -> bool {
    note.starts_with("the following other types implement")
}

pub fn lists_fields(note: &str) -> bool {
    note.starts_with("available field")
}

pub fn mentions_closure(text: &str) -> bool {
    text.contains("closure")
}

/// Lists the paths of the functions whose types a text has, as `a::f` for `fn(u8) {a::f}`.
pub fn function_items(text: &str) -> impl Iterator<Item = &str> {
    let types = quoted(text).filter(|ty| ty.contains("fn("));
    let braced = types.flat_map(|ty| ty.split(" {").skip(1));
    let paths = braced.filter_map(|rest| Some(rest.split_once('}')?.0));
    paths.filter(|path| !path.contains('@'))
}

/// Returns a message without the names and types that it quotes.
pub fn wording(message: &str) -> String {
    // What follows is the kind of the receiver's type.
    let message = message.split(" found for ").next().unwrap_or(message);
    message.split('`').step_by(2).collect()
}
