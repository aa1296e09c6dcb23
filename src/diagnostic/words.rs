//! Small facts about the text of compiler messages.

use std::borrow::Cow;

pub fn is_error_code(code: &str) -> bool {
    code.strip_prefix('E').is_some_and(|digits| digits.len() == 4 && digits.bytes().all(|b| b.is_ascii_digit()))
}

/// `308`, `e0308` and `dead-code` as the compiler spells them.
pub fn canonical_code(code: &str) -> String {
    let code = code.trim();
    let digits = code.strip_prefix(['E', 'e']).unwrap_or(code);
    if (1..=4).contains(&digits.len()) && digits.bytes().all(|b| b.is_ascii_digit()) {
        return format!("E{digits:0>4}");
    }
    code.to_ascii_lowercase().replace('-', "_")
}

pub fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub fn bom_length(text: &str) -> usize {
    if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 }
}

pub fn without_bom(text: &str) -> &str {
    &text[bom_length(text)..]
}

/// The byte offset after `chars` characters, or the end.
pub fn char_offset(text: &str, chars: usize) -> usize {
    match text.get(..chars) {
        Some(head) if head.is_ascii() => chars,
        _ => text.char_indices().nth(chars).map_or(text.len(), |(offset, _)| offset),
    }
}

/// At most `chars` characters, with `…` where text is cut.
pub fn clip(text: &str, chars: usize) -> Cow<'_, str> {
    let end = char_offset(text, chars);
    if end == text.len() { text.into() } else { format!("{}…", &text[..end]).into() }
}

/// Like [`clip`], keeping the end.
pub fn clip_start(text: &str, chars: usize) -> Cow<'_, str> {
    match text.char_indices().rev().nth(chars) {
        Some((offset, c)) => format!("…{}", &text[offset + c.len_utf8()..]).into(),
        None => text.into(),
    }
}

/// The parts of a message that stand between backticks.
pub fn quoted(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

/// `hir::HirKind::Look` becomes `Look`: a library and its test build qualify names differently.
pub fn unqualified(text: &str) -> Cow<'_, str> {
    if !text.contains("::") {
        return text.into();
    }
    let mut parts = text.split("::").peekable();
    let mut plain = String::new();
    while let Some(part) = parts.next() {
        plain.push_str(if parts.peek().is_some() { part.trim_end_matches(is_word_char) } else { part });
    }
    plain.into()
}

/// Names and single punctuation marks, without white space.
pub fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let first = rest.chars().next()?;
        let word = rest.find(|c| !is_word_char(c)).unwrap_or(rest.len());
        let (token, tail) = rest.split_at(word.max(first.len_utf8()));
        rest = tail;
        Some(token)
    })
}

/// Splits `src/a.rs:3:5` into its file, line and column.
pub fn split_place(text: &str) -> Option<(&str, u32, u32)> {
    let (rest, column) = text.rsplit_once(':')?;
    let (file, line) = rest.rsplit_once(':')?;
    Some((file, line.parse().ok()?, column.parse().ok()?))
}

/// `1 test`, `2 tests`.
pub fn counted(count: usize, noun: &str) -> String {
    let ending = match (count, noun.ends_with("ch") || noun.ends_with('x')) {
        (1, _) => "",
        (_, true) => "es",
        (_, false) => "s",
    };
    format!("{count} {noun}{ending}")
}

/// Makes control and direction characters visible, so that they cannot act on a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(acts_on_terminal) {
        return text.into();
    }
    let visible = |c: char| match c as u32 {
        _ if !acts_on_terminal(c) => c,
        code @ 0..0x20 => char::from_u32(0x2400 + code).unwrap_or(char::REPLACEMENT_CHARACTER),
        _ => char::REPLACEMENT_CHARACTER,
    };
    text.chars().map(visible).collect()
}

pub fn acts_on_terminal(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Where a code is documented on the web.
pub fn documentation_url(code: &str) -> Option<String> {
    Some(match code.split_once("::") {
        _ if code.is_empty()
            || matches!(code, super::TEST_CODE | "other")
            || !code.chars().all(|c| is_word_char(c) || c == ':') =>
        {
            return None;
        }
        _ if is_error_code(code) => format!("https://doc.rust-lang.org/error_codes/{code}.html"),
        Some(("clippy", lint)) => format!("https://rust-lang.github.io/rust-clippy/master/index.html#{lint}"),
        Some(("rustdoc", lint)) => format!("https://doc.rust-lang.org/rustdoc/lints.html#{lint}"),
        Some(_) => return None,
        // Which listing has a lint depends on its default level, which a diagnostic does not tell.
        None => format!("https://doc.rust-lang.org/rustc/?search={code}"),
    })
}
