//! Expands `macro_rules!` macros well enough to see the items that they declare.
//!
//! A fragment ends at the first token that may follow it, so nothing is parsed. Each step uses up
//! some `fuel`, and nothing expands once that is gone.

use std::collections::HashMap;

use crate::syntax::items::{Item, Visibility};
use crate::syntax::tokens::{Token, TokenKind, Tokens, lex, match_brackets};
use crate::text::is_word_char;

/// Of the brackets in a pattern, and of the repetitions in a body.
const MAX_DEPTH: usize = 64;
/// Each of these is one token to a macro, and several to our lexer. The longest come first.
const OPERATORS: [&str; 21] = [
    "<<=", ">>=", "...", "..=", "..", "==", "!=", "<=", ">=", "&&", "||", "<<", ">>", "+=", "-=",
    "*=", "/=", "%=", "^=", "&=", "|=",
];

/// The output of the first of the `rules` that matches `input`.
pub fn expand<'a>(
    mut rules: &[Token<'a>],
    input: &[Token<'a>],
    fuel: &mut usize,
) -> Option<Vec<Token<'a>>> {
    while !rules.is_empty() {
        let mut captures = Captures::new();
        let rest = match_pattern(rules.inside(0), input, &mut captures, fuel, 0);
        let body = rules.after(0) + 1;
        if rest.is_some_and(<[Token]>::is_empty) {
            let mut output = Vec::new();
            transcribe(
                rules.inside(body),
                &captures,
                &mut Vec::new(),
                &mut output,
                fuel,
            )?;
            return Some(match_brackets(output));
        }
        rules = rules.get(rules.after(body) + 1..)?;
    }
    None
}

/// Writes the rules of a macro as a text that has the same tokens.
pub fn rules_as_text(rules: &[Token]) -> String {
    let mut text = String::new();
    for token in rules {
        if token.gap > 0 || (token.is_name() && text.ends_with(is_word_char)) {
            text.push(' ');
        }
        if token.kind == TokenKind::DocComment {
            text += &format!("r#####\"{}\"#####", token.text);
        } else {
            text += token.text;
        }
    }
    text
}

/// Reads the rules of a dependency's macro, in which `$crate` stands for that dependency.
pub fn foreign_rules<'a>(text: &'a str, krate: &'a str) -> Vec<Token<'a>> {
    let mut rules: Vec<Token> = Vec::new();
    for mut token in lex(text) {
        if token.text == "crate"
            && let Some(dollar) = rules.pop_if(|last| last.text == "$")
        {
            token.text = krate;
            token.gap = dollar.gap;
        }
        rules.push(token);
    }
    match_brackets(rules)
}

/// What a variable has matched.
enum Capture<'t, 'a> {
    One(&'t [Token<'a>]),
    /// One for each round of a repetition.
    Many(Vec<Capture<'t, 'a>>),
}

type Captures<'t, 'a> = HashMap<&'a str, Capture<'t, 'a>>;

/// `$(body) separator operator`
struct Repetition<'t, 'a> {
    body: &'t [Token<'a>],
    separator: Option<Token<'a>>,
    operator: &'a str,
    /// The tokens after it.
    rest: &'t [Token<'a>],
}

impl<'t, 'a> Repetition<'t, 'a> {
    /// The repetition that the tokens start with.
    fn parse(tokens: &'t [Token<'a>]) -> Option<Repetition<'t, 'a>> {
        if tokens.text(0) != "$" || tokens.text(1) != "(" {
            return None;
        }
        let (separator, operator, rest) = match &tokens[tokens.after(1)..] {
            [separator, operator, rest @ ..]
                if !matches!(separator.text, "*" | "+" | "?")
                    || (separator.text == "+" && operator.text == "*") =>
            {
                (Some(*separator), operator, rest)
            }
            [operator, rest @ ..] => (None, operator, rest),
            [] => return None,
        };
        Some(Repetition {
            body: tokens.inside(1),
            separator,
            operator: operator.text,
            rest,
        })
    }
}

/// Matches the start of `input`, and returns the rest.
fn match_pattern<'t, 'a>(
    mut pattern: &[Token<'a>],
    mut input: &'t [Token<'a>],
    captures: &mut Captures<'t, 'a>,
    fuel: &mut usize,
    depth: usize,
) -> Option<&'t [Token<'a>]> {
    while let Some(expected) = pattern.first() {
        *fuel = fuel.checked_sub(1)?;
        if depth > MAX_DEPTH {
            return None;
        } else if let Some(repetition) = Repetition::parse(pattern) {
            input = match_repetition(&repetition, input, captures, fuel, depth + 1)?;
            pattern = repetition.rest;
        } else if expected.text == "$"
            && let [_, name, colon, fragment, rest @ ..] = pattern
            && colon.text == ":"
        {
            let taken = input.get(..fragment_len(fragment.text, input)?)?;
            *fuel = fuel.checked_sub(taken.level_from(0).count())?;
            captures.insert(name.text, Capture::One(taken));
            input = &input[taken.len()..];
            pattern = rest;
        } else if input.text(0) == expected.text {
            let left = match_pattern(
                pattern.inside(0),
                input.inside(0),
                captures,
                fuel,
                depth + 1,
            );
            if !left?.is_empty() {
                return None;
            }
            input = &input[input.after(0)..];
            pattern = &pattern[pattern.after(0)..];
        } else {
            return None;
        }
    }
    Some(input)
}

fn match_repetition<'t, 'a>(
    repetition: &Repetition<'_, 'a>,
    mut input: &'t [Token<'a>],
    captures: &mut Captures<'t, 'a>,
    fuel: &mut usize,
    depth: usize,
) -> Option<&'t [Token<'a>]> {
    let mut rounds = 0;
    while rounds == 0 || repetition.operator != "?" {
        let start = match repetition.separator {
            Some(separator) if rounds > 0 && input.text(0) != separator.text => break,
            Some(_) if rounds > 0 => &input[1..],
            _ => input,
        };
        let mut round = Captures::new();
        let left = match_pattern(repetition.body, start, &mut round, fuel, depth);
        let Some(left) = left.filter(|left| left.len() < start.len()) else {
            break;
        };
        for (name, capture) in round {
            if let Capture::Many(all) = captures.entry(name).or_insert(Capture::Many(Vec::new())) {
                // A nested repetition that matched nothing has left no capture for its round.
                all.resize_with(rounds, || Capture::Many(Vec::new()));
                all.push(capture);
            }
        }
        input = left;
        rounds += 1;
    }
    if rounds == 0 && repetition.operator == "+" {
        None
    } else {
        Some(input)
    }
}

/// How many tokens of `input` a fragment such as `expr` takes.
fn fragment_len(fragment: &str, input: &[Token]) -> Option<usize> {
    if fragment == "vis" {
        return Some(Visibility::parse(input).1);
    }
    let first = input.first()?;
    let len = match fragment {
        "tt" => operator_len(input).unwrap_or(input.after(0)),
        "block" if first.text == "{" => input.after(0),
        "ident" if first.is_name() => 1,
        "lifetime" if first.kind == TokenKind::Lifetime => 1,
        "literal" if first.text == "-" => 2,
        "literal" if matches!(first.kind, TokenKind::Literal | TokenKind::DocComment) => 1,
        "literal" if matches!(first.text, "true" | "false") => 1,
        "ty" | "path" if !matches!(first.text, "#" | "@") => type_len(input),
        "item" => Item::parse(input)?.tokens.len(),
        "block" | "ident" | "lifetime" | "literal" | "ty" | "path" => 0,
        _ => {
            let is_end = |index: &usize| matches!(input.text(*index), "," | ";" | "=>");
            input.level_from(0).find(is_end).unwrap_or(input.len())
        }
    };
    if len == 0 { None } else { Some(len) }
}

/// How many tokens the operator takes that `input` starts with, if it has several characters.
fn operator_len(input: &[Token]) -> Option<usize> {
    if input.first()?.kind != TokenKind::Punctuation || input.get(1)?.gap > 0 {
        return None;
    }
    let is_next = |operator: &&&str| {
        (0..operator.len()).all(|index| {
            input.text(index) == &operator[index..=index] && (index == 0 || input[index].gap == 0)
        })
    };
    OPERATORS
        .iter()
        .find(is_next)
        .map(|operator| operator.len())
}

/// How many tokens the type takes that `input` starts with. Another may follow it directly, as in
/// `u8 Vec<u8> [u8]`.
fn type_len(input: &[Token]) -> usize {
    const ENDS: &[&str] = &[",", ";", "=>", "=", "|", ">", ":", "as", "where"];
    const PREFIXES: &[&str] = &["const", "dyn", "extern", "for", "impl", "mut", "unsafe"];
    let mut is_complete = false;
    let mut previous = "";
    for index in input.outside_angles() {
        let token = &input[index];
        let starts_another = token.is_name() || matches!(token.text, "[" | "&" | "*");
        let is_block = token.text == "{" && previous != "!";
        if ENDS.contains(&token.text) || is_block || (is_complete && starts_another) {
            return index;
        }
        is_complete = match token.text {
            "(" | "[" | "{" => true,
            "<" => previous != "for",
            // As in `impl Clone + '_`.
            _ if token.kind == TokenKind::Lifetime => previous != "&",
            word => token.is_name() && !PREFIXES.contains(&word),
        };
        previous = token.text;
    }
    input.len()
}

/// Writes `body` with its variables filled in. `rounds` has the round of each repetition around it.
fn transcribe<'a>(
    mut body: &[Token<'a>],
    captures: &Captures<'_, 'a>,
    rounds: &mut Vec<usize>,
    output: &mut Vec<Token<'a>>,
    fuel: &mut usize,
) -> Option<()> {
    // In a repetition of single tokens, each keeps the space that it had.
    let keeps_gap = body.len() == 2 && rounds.last().is_some_and(|round| *round > 0);
    while let [token, rest @ ..] = body {
        *fuel = fuel.checked_sub(1)?;
        if token.text != "$" {
            output.push(*token);
            body = rest;
        } else if let Some(repetition) = Repetition::parse(body)
            && rounds.len() < MAX_DEPTH
        {
            for round in 0..count_rounds(repetition.body, captures, rounds) {
                if round > 0 {
                    output.extend(repetition.separator);
                }
                rounds.push(round);
                transcribe(repetition.body, captures, rounds, output, fuel)?;
                rounds.pop();
            }
            body = repetition.rest;
        } else {
            let has_name = rest.is_name(0) || rest.text(0) == "{";
            let (variable, rest) = body.split_at(if has_name { body.after(1) } else { 1 });
            let tokens = match captured(variable.text(1), captures, rounds) {
                Some(Capture::One(tokens)) => tokens,
                _ if variable.text(1) == "crate" => &variable[1..],
                // It belongs to a macro that this one defines, or is such as `${count($x)}`.
                _ => variable,
            };
            *fuel = fuel.checked_sub(tokens.len())?;
            let start = output.len();
            output.extend_from_slice(tokens);
            if !tokens.is_empty() && !keeps_gap {
                output[start].gap = token.gap;
            }
            body = rest;
        }
    }
    Some(())
}

/// What a variable holds in these rounds.
fn captured<'c, 't, 'a>(
    name: &str,
    captures: &'c Captures<'t, 'a>,
    rounds: &[usize],
) -> Option<&'c Capture<'t, 'a>> {
    let mut capture = captures.get(name)?;
    for round in rounds {
        if let Capture::Many(all) = capture {
            capture = all.get(*round)?;
        }
    }
    Some(capture)
}

/// How often a repetition with this body is written: as often as any of its variables has matched.
fn count_rounds(body: &[Token], captures: &Captures, rounds: &[usize]) -> usize {
    let mut max = 0;
    for pair in body.windows(2).filter(|pair| pair[0].text == "$") {
        if let Some(Capture::Many(all)) = captured(pair[1].text, captures, rounds) {
            max = max.max(all.len());
        }
    }
    max
}
