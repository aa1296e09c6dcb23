//! Values that are written out in the source, such as `Some("a")`, and what `Debug` prints for them.

use std::ops::Range;

use ra_ap_syntax::unescape::{unescape_byte, unescape_char, unescape_str};

use super::statements::expressions;
use super::tokens::{Token, TokenKind, Tokens, tokenize, unquote};

/// A value in more brackets than these counts as unknown, which bounds the recursion.
const MAX_DEPTH: usize = 16;
const RADIXES: [(&str, u32); 3] = [("0x", 16), ("0o", 8), ("0b", 2)];

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Text(String),
    Char(char),
    Bool(bool),
    Integer { is_negative: bool, value: u128 },
    Float(f64),
}

impl Literal {
    /// Reads a text that is one literal and nothing else, which is how `Debug` prints these types.
    pub fn from_text(text: &str) -> Option<Literal> {
        let tokens = tokenize(text);
        if tokens.is_empty() || tokens.bytes() != (0..text.len()) {
            return None;
        }
        Literal::parse(&tokens)
    }

    pub fn parse(tokens: &[Token]) -> Option<Literal> {
        let text = match tokens {
            [sign, number] if sign.text == "-" => return parse_number(number.text, true),
            [token] => token.text,
            _ => return None,
        };
        if let Some(inner) = between(text, "b'", "'") {
            return Some(Literal::Integer {
                is_negative: false,
                value: unescape_byte(inner).ok()?.into(),
            });
        }
        if let Some(inner) = between(text, "'", "'") {
            return unescape_char(inner).ok().map(Literal::Char);
        }
        match text.parse() {
            Ok(value) => Some(Literal::Bool(value)),
            Err(_) if tokens[0].kind != TokenKind::Literal => None,
            Err(_) => parse_number(text, false).or_else(|| parse_string(text)),
        }
    }

    pub fn debug_text(&self) -> String {
        match self {
            Literal::Text(text) => format!("{text:?}"),
            Literal::Char(c) => format!("{c:?}"),
            Literal::Bool(value) => value.to_string(),
            Literal::Integer { is_negative, value } => format!("{}{value}", sign(*is_negative)),
            Literal::Float(value) => format!("{value:?}"),
        }
    }

    /// Whether a program that has this literal may print it as `printed`. A float may be an `f32`.
    pub fn prints_as(&self, printed: &Literal) -> bool {
        match (self, printed) {
            (Literal::Float(a), Literal::Float(b)) => {
                (*a as f32).to_bits() == (*b as f32).to_bits()
            }
            _ => self == printed,
        }
    }

    /// Writes it in the style of the literal `old`: with its radix and suffix, or raw, or on several
    /// lines. With `is_single_line`, a string escapes its line breaks.
    pub fn spelled_like(&self, old: &str, is_single_line: bool) -> String {
        let unsigned = old.trim_start_matches(['-', ' ']);
        match self {
            Literal::Text(text) => spell_string(text, old, is_single_line),
            Literal::Integer { value, .. } if old.starts_with("b'") && *value < 256 => {
                format!("b'{}'", (*value as u8).escape_ascii())
            }
            Literal::Integer { is_negative, value } => {
                let (digits, radix, suffix) = split_number(unsigned);
                let number = match radix {
                    16 if digits.contains(char::is_uppercase) => format!("{value:#X}"),
                    16 => format!("{value:#x}"),
                    8 => format!("{value:#o}"),
                    2 => format!("{value:#b}"),
                    _ => value.to_string(),
                };
                format!("{}{number}{suffix}", sign(*is_negative))
            }
            Literal::Float(_) => self.debug_text() + split_number(unsigned).2,
            Literal::Char(_) | Literal::Bool(_) => self.debug_text(),
        }
    }
}

fn sign(is_negative: bool) -> &'static str {
    if is_negative { "-" } else { "" }
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    text.strip_prefix(start)?.strip_suffix(end)
}

/// Splits a number into its digits, its radix and its suffix.
fn split_number(text: &str) -> (&str, u32, &str) {
    let without_prefix = |(prefix, radix): &(&str, u32)| Some((text.strip_prefix(prefix)?, *radix));
    let (rest, radix) = RADIXES
        .iter()
        .find_map(without_prefix)
        .unwrap_or((text, 10));
    let starts_suffix = |c| matches!(c, 'u' | 'i') || (c == 'f' && radix == 10);
    let digits = rest[..rest.find(starts_suffix).unwrap_or(rest.len())].trim_end_matches('_');
    (digits, radix, &rest[digits.len()..])
}

fn parse_number(text: &str, is_negative: bool) -> Option<Literal> {
    if !text.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let (digits, radix, suffix) = split_number(text);
    let digits = digits.replace('_', "");
    if radix == 10 && (suffix.contains('f') || digits.contains(['.', 'e', 'E'])) {
        let signed = format!("{}{digits}", sign(is_negative));
        return signed.parse().ok().map(Literal::Float);
    }
    let value = u128::from_str_radix(&digits, radix).ok()?;
    Some(Literal::Integer {
        is_negative: is_negative && value > 0,
        value,
    })
}

fn parse_string(literal: &str) -> Option<Literal> {
    let written = unquote(literal)?.replace("\r\n", "\n");
    if literal.starts_with('r') {
        return Some(Literal::Text(written));
    }
    let mut text = String::new();
    let mut is_valid = true;
    unescape_str(&written, |_, c| match c {
        Ok(c) => text.push(c),
        Err(error) => is_valid &= !error.is_fatal(),
    });
    if is_valid {
        Some(Literal::Text(text))
    } else {
        None
    }
}

fn spell_string(text: &str, old: &str, is_single_line: bool) -> String {
    // A quote or a backslash is what raw strings are for. Other escapes stand for what is not seen.
    let is_plain = |c: char| {
        matches!(c, '"' | '\'' | '\\' | '\t')
            || (c == '\n' && !is_single_line)
            || c.escape_debug().len() == 1
    };
    if old.starts_with('r') && text.chars().all(is_plain) {
        let mut hashes = "#".repeat(old.len() - old.trim_end_matches('#').len());
        while text.contains(&format!("\"{hashes}")) {
            hashes.push('#');
        }
        return format!("r{hashes}\"{text}\"{hashes}");
    }
    let mut earlier_lines = old.lines().rev().skip(1);
    if is_single_line || earlier_lines.all(|line| line.ends_with('\\')) {
        return format!("{text:?}");
    }
    let escaped = |line| format!("{line:?}");
    let lines: Vec<String> = text.split('\n').map(escaped).collect();
    let inner: Vec<&str> = lines.iter().map(|line| &line[1..line.len() - 1]).collect();
    format!("\"{}\"", inner.join("\n"))
}

/// Literals, and std's containers of them.
#[derive(Default)]
pub struct Constant {
    /// What `Debug` prints for it.
    pub debug_text: String,
    pub literals: Vec<PlacedLiteral>,
}

pub struct PlacedLiteral {
    pub value: Literal,
    pub in_source: Range<usize>,
    pub in_debug_text: Range<usize>,
}

impl Constant {
    /// Returns `None` for an expression whose value takes a compiler to know.
    pub fn parse(tokens: &[Token]) -> Option<Constant> {
        let mut constant = Constant::default();
        constant.add(tokens, 0)?;
        Some(constant)
    }

    /// Whether `Debug` is sure to print something else for it. A float's digits depend on its type.
    pub fn differs_from(&self, printed: &str) -> bool {
        let is_float = |literal: &PlacedLiteral| matches!(literal.value, Literal::Float(_));
        self.debug_text != printed && !self.literals.iter().any(is_float)
    }

    fn add(&mut self, mut tokens: &[Token], depth: usize) -> Option<()> {
        while tokens.text(0) == "&" {
            tokens = &tokens[1..];
        }
        if let [value @ .., dot, method, _, _] = tokens
            && dot.text == "."
            && matches!(method.text, "to_string" | "to_owned")
            && matches!(Literal::parse(value), Some(Literal::Text(_)))
        {
            tokens = value;
        } else if tokens.are_at(0, &["String", "::", "from", "("])
            && tokens.after(3) == tokens.len()
        {
            tokens = tokens.inside(3);
        }
        if let Some(value) = Literal::parse(tokens) {
            let start = self.debug_text.len();
            self.debug_text += &value.debug_text();
            self.literals.push(PlacedLiteral {
                value,
                in_source: tokens.bytes(),
                in_debug_text: start..self.debug_text.len(),
            });
            return Some(());
        }
        let (name, open) = match tokens.text(0) {
            "None" if tokens.len() == 1 => {
                self.debug_text += "None";
                return Some(());
            }
            name @ ("Some" | "Ok" | "Err") => (name, 1),
            "vec" if tokens.are_at(1, &["!", "["]) => ("", 2),
            _ => ("", 0),
        };
        let inside = tokens.inside(open);
        let close = match tokens.text(open) {
            _ if depth == MAX_DEPTH || tokens.after(open) != tokens.len() => return None,
            "(" => ")",
            "[" if inside.iter().all(|token| token.text != ";") => "]",
            _ => return None,
        };
        let elements = expressions(inside);
        // One element in parentheses may or may not be a tuple.
        if name.is_empty() && close == ")" && elements.len() == 1 {
            return None;
        }
        self.debug_text.extend([name, tokens.text(open)]);
        for (index, element) in elements.into_iter().enumerate() {
            if index > 0 {
                self.debug_text += ", ";
            }
            self.add(element, depth + 1)?;
        }
        self.debug_text += close;
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_constant_prints_as_debug_prints_it() {
        macro_rules! same {
            ($($value:expr),*) => {$(
                let constant = Constant::parse(&tokenize(stringify!($value))).unwrap();
                assert_eq!(constant.debug_text, format!("{:?}", $value));
            )*};
        }
        same!(
            0xff_u8, -1_000, b'a', '\'', true, 1e3, 2f32, r#"a"b"#, "\u{e9}\n"
        );
        same!(
            Some((1, "a")),
            vec![None, Some(2),],
            &[[1], [2]],
            (),
            "a".to_owned()
        );
        for unknown in [
            "x",
            "(1)",
            "[0; 3]",
            "b\"a\"",
            "1 + 1",
            "1.to_string()",
            "Some(f())",
        ] {
            assert!(Constant::parse(&tokenize(unknown)).is_none(), "{unknown}");
        }
    }

    #[test]
    fn a_new_value_keeps_the_style_of_the_old() {
        for (old, new, spelled) in [
            ("0xFF_u8", "26", "0x1A_u8"),
            ("-3i32", "4", "4i32"),
            ("b'a'", "10", r"b'\n'"),
            ("1f32", "-0.5", "-0.5f32"),
            (r#"r"a""#, r#""\"b\"""#, "r#\"\"b\"\"#"),
            (r#"r"a""#, r#""\r""#, r#""\r""#),
            ("\"a\nb\"", r#""c\nd\\n""#, "\"c\nd\\\\n\""),
            ("\"a\\\n  b\"", r#""c\nd""#, r#""c\nd""#),
        ] {
            let new = Literal::from_text(new).unwrap();
            assert_eq!(new.spelled_like(old, false), spelled);
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_string_is_spelled_as_itself(
            text in "[a\"#\\\\\n\r\t\u{202e}é' ]{0,8}",
            old in proptest::sample::select(&["\"a\"", "r\"a\"", "r#\"a\nb\"#", "\"a\nb\""]),
            is_single_line in any::<bool>(),
        ) {
            let value = Literal::Text(text);
            let spelled = value.spelled_like(old, is_single_line);
            prop_assert!(!is_single_line || !spelled.contains('\n'));
            prop_assert_eq!(Literal::from_text(&spelled), Some(value));
        }
    }
}
