//! The code of a file that is compiled only under some `cfg`, and its comments.

use std::ops::Range;

use super::scan::{Token, scan};

pub struct Gate {
    /// The attribute and what it applies to.
    pub bytes: Range<usize>,
    /// Such as `cfg(test)`, without spaces.
    pub condition: String,
}

/// An extent that cannot be told from tokens alone is taken too long rather than too short.
pub fn gates(text: &str) -> Vec<Gate> {
    if !text.contains("cfg") {
        return Vec::new();
    }
    let tokens: Vec<Token> = scan(text).collect();
    let closers = closers(&tokens);
    let mut gates = Vec::new();
    for (index, window) in tokens.windows(3).enumerate() {
        let (head_end, end) = match (window[0].text, window[1].text, window[2].text) {
            ("#", "[", "cfg") => (closers[index + 1], item_end(&tokens, &closers, closers[index + 1] + 1)),
            ("#", "[", "cfg_attr") => (closers[index + 1], closers[index + 1]),
            // Such as `cfg_if!`.
            (name, "!", "{" | "(") if name.starts_with("cfg_") => (index, closers[index + 2]),
            _ => continue,
        };
        let condition = tokens[index..head_end].iter().skip(2).take(200).map(|token| token.text).collect();
        gates.push(Gate { bytes: window[0].start..tokens[end].end(), condition });
    }
    gates
}

/// For each token, the one that ends it: itself, unless it opens a bracket.
fn closers(tokens: &[Token]) -> Vec<usize> {
    let (mut closers, mut open): (Vec<usize>, Vec<usize>) = ((0..tokens.len()).collect(), Vec::new());
    for (index, token) in tokens.iter().enumerate() {
        match token.text {
            "(" | "[" | "{" => {
                closers[index] = tokens.len() - 1;
                open.push(index);
            }
            ")" | "]" | "}" => open.pop().into_iter().for_each(|opener| closers[opener] = index),
            _ => {}
        }
    }
    closers
}

fn item_end(tokens: &[Token], closers: &[usize], start: usize) -> usize {
    let mut index = start;
    while let Some(token) = tokens.get(index) {
        let next = tokens.get(closers[index] + 1).map_or("", |next| next.text);
        match token.text {
            ")" | "]" | "}" => break,
            ";" => return index,
            "{" if !matches!(next, "else" | "." | "?" | "=" | ";" | "|" | "if") => return closers[index],
            _ => index = closers[index] + 1,
        }
    }
    index - 1
}

/// Line by line.
pub fn comments(text: &str) -> Vec<Range<usize>> {
    let (mut comments, mut gap_start) = (Vec::new(), 0);
    for token in scan(text).map(|token| token.bytes()).chain(std::iter::once(text.len()..text.len())) {
        let mut offset = gap_start;
        for line in text[gap_start..token.start].split_inclusive('\n') {
            let comment = line.trim().trim_start_matches('\u{feff}');
            let end = offset + line.trim_end().len();
            comments.extend((!comment.is_empty()).then(|| end - comment.len()..end));
            offset += line.len();
        }
        gap_start = token.end;
    }
    comments
}

#[test]
fn a_gate_ends_with_its_item() {
    let text = "#[cfg(a)] use x; fn f() { #[cfg(b)] if c { d } else { e } g; #[cfg(h)] i } cfg_if! { j } k // l";
    let found: Vec<&str> = gates(text).into_iter().map(|gate| &text[gate.bytes]).collect();
    assert_eq!(found, ["#[cfg(a)] use x;", "#[cfg(b)] if c { d } else { e }", "#[cfg(h)] i", "cfg_if! { j }"]);
    assert_eq!(comments(text).into_iter().map(|bytes| &text[bytes]).collect::<Vec<_>>(), ["// l"]);
}
