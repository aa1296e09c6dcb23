//! Reads the signatures, paths and bounds in the header of a library's item.

use super::ApiItem;
use crate::syntax::items::{ImplHeader, ItemKind, attributes_len, without_references};
use crate::syntax::tokens::{Token, TokenKind, Tokens, one_line, tokenize};

const MAX_SIGNATURE_BYTES: usize = 2_000;

/// A header on one line, without the attributes in it, and cut off if it is very long.
pub fn signature(mut header: &[Token]) -> String {
    let mut kept = Vec::with_capacity(header.len());
    while let [token, rest @ ..] = &header[attributes_len(header)..] {
        kept.push(*token);
        header = rest;
    }
    let mut text = one_line(&kept);
    text.truncate(text.floor_char_boundary(MAX_SIGNATURE_BYTES));
    text
}

/// The path that the tokens start with.
pub fn path(tokens: &[Token]) -> Vec<String> {
    let mut index = usize::from(tokens.text(0) == "::");
    let mut path = Vec::new();
    while tokens.is_name(index) && (path.is_empty() || tokens.text(index - 1) == "::") {
        path.push(tokens[index].text.to_owned());
        index += 2;
    }
    path
}

/// The path of a type, without references. Slices, arrays and raw pointers go by rustdoc's names
/// for them.
pub fn type_path(ty: &[Token]) -> Vec<String> {
    let ty = without_references(ty);
    match ty.text(0) {
        "[" if ty.inside(0).split_list(";").len() > 1 => vec!["array".to_owned()],
        "[" => vec!["slice".to_owned()],
        "*" => vec!["pointer".to_owned()],
        "dyn" => path(&ty[1..]),
        _ => path(ty),
    }
}

/// The path of each generic argument of a type, without lifetimes. It is empty for one of the
/// `parameters`, which may be any type. A reference is `&`, and a tuple `(`. The element of a slice
/// or an array counts as its argument.
pub fn type_arguments(ty: &[Token], parameters: &[Token]) -> Vec<Vec<String>> {
    let parameters = parameters.split_list(",");
    let is_parameter = |name: &String| {
        let mut names = parameters
            .iter()
            .map(|it| it.text(usize::from(it.text(0) == "const")));
        names.any(|parameter| parameter == name)
    };
    let arguments = match without_references(ty) {
        sequence if sequence.text(0) == "[" => sequence.inside(0).split_before(&[";"]).0,
        _ => generics(ty),
    };
    let mut paths = Vec::new();
    for argument in arguments.split_list(",") {
        let path = type_path(argument);
        if matches!(argument.text(0), "&" | "(") {
            paths.push(vec![argument.text(0).to_owned()]);
        } else if path.first().is_some_and(is_parameter) {
            paths.push(Vec::new());
        } else if argument[0].kind != TokenKind::Lifetime {
            paths.push(path);
        }
    }
    paths
}

/// What the first angle brackets hold.
pub fn generics<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let (_, rest) = tokens.split_before(&["<"]);
    rest.get(1..).unwrap_or_default().split_before(&[">"]).0
}

/// The traits that a generic parameter must have. `None` if the `impl` has no such parameter.
pub fn blanket_bounds(header: &ImplHeader, parameter: &str) -> Option<Vec<String>> {
    let mut predicates = header.generics.split_list(",");
    predicates.iter().find(|it| it.text(0) == parameter)?;
    predicates.extend(header.bounds.split_list(","));
    let own = predicates
        .iter()
        .filter(|it| it.are_at(0, &[parameter, ":"]));
    let bounds = own.flat_map(|predicate| predicate[2..].split_list("+"));
    // The standard library writes `[const] Iterator`.
    let name = |bound: &[Token]| {
        let start = if bound.text(0) == "[" {
            bound.after(0)
        } else {
            0
        };
        path(&bound[start..]).pop()
    };
    let mut names: Vec<String> = bounds.filter_map(name).collect();
    // Nothing here can tell whether an associated type meets its bound, so no type has this one.
    if predicates.iter().any(|it| it.are_at(0, &[parameter, "::"])) {
        names.push("::".to_owned());
    }
    Some(names)
}

/// Drops the standard library's syntax for constant evaluation, which means nothing to a caller.
pub fn without_unstable_syntax(signature: &str) -> String {
    let plain = signature
        .replace("const impl", "impl")
        .replace("[const] ", "")
        .replace("~const ", "")
        .replace(" + Destruct", "");
    let (head, clause) = plain.split_once(" where ").unwrap_or((&plain, ""));
    let mut bounds: Vec<&str> = clause.split(", ").collect();
    bounds.retain(|bound| !bound.is_empty() && !bound.ends_with(": Destruct"));
    let head = head.replace(": Destruct", "");
    if bounds.is_empty() {
        head
    } else {
        format!("{head} where {}", bounds.join(", "))
    }
}

/// The tokens of a signature on which its users depend, for comparing two versions of it. The names
/// of the item and of its parameters are left out, generic parameters are numbered, paths lose their
/// modules, and the type `owner` is written as `Self`.
pub fn signature_shape(item: &ApiItem, owner: &str) -> Vec<String> {
    let tokens = tokenize(&item.signature);
    let name = match item.kind {
        ItemKind::Impl => Some(0),
        _ => tokens.iter().position(|it| it.text == item.name),
    };
    let after_name = name.map_or(0, |it| it + 1);
    let mut parameters: Vec<&str> = Vec::new();
    if tokens.text(after_name) == "<" {
        let declared = generics(&tokens[after_name..]).split_list(",").into_iter();
        parameters.extend(declared.map(|it| it.text(usize::from(it.text(0) == "const"))));
    }
    let mut shape = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let next = tokens.text(index + 1);
        let parameter = parameters.iter().position(|it| *it == token.text);
        let is_module = |text: &str| text.starts_with(char::is_lowercase);
        let is_left_out = match token.text {
            "const" | "pub" => index < after_name,
            "mut" => matches!(tokens.text_before(index, 1), "(" | ","),
            "," => matches!(next, ")" | ">" | "}" | "" | "where"),
            "::" => is_module(tokens.text_before(index, 1)),
            "crate" | "super" | "self" => next == "::",
            // Many modules have their own type of these names.
            text if is_module(text) && next == "::" => {
                !matches!(tokens.text(index + 2), "Result" | "Error")
            }
            _ => {
                let is_label = next == ":" && item.kind == ItemKind::Function;
                name == Some(index) || (is_label && !token.text.starts_with(char::is_uppercase))
            }
        };
        if !is_left_out {
            shape.push(match parameter {
                _ if token.kind == TokenKind::Lifetime => "'".to_owned(),
                Some(number) => format!("${number}"),
                None if token.text == owner => "Self".to_owned(),
                None => token.text.to_owned(),
            });
        }
    }
    shape
}
