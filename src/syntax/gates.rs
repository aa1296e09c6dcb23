//! The code of a file that is compiled only under some `cfg`, and its comments.

use std::ops::Range;

use super::extent::Tokens;
use super::scan::scan;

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
    let tokens = Tokens::of(text);
    let mut gates = Vec::new();
    for (index, window) in tokens.list.windows(3).enumerate() {
        let (head_end, end) = match (window[0].text, window[1].text, window[2].text) {
            ("#", "[", "cfg") => (tokens.closer(index + 1), tokens.item_end(tokens.closer(index + 1) + 1)),
            ("#", "[", "cfg_attr") => (tokens.closer(index + 1), tokens.closer(index + 1)),
            // Such as `cfg_if!`.
            (name, "!", "{" | "(") if name.starts_with("cfg_") => (index, tokens.closer(index + 2)),
            _ => continue,
        };
        let condition = tokens.list[index..head_end].iter().skip(2).take(200).map(|token| token.text).collect();
        gates.push(Gate { bytes: tokens.bytes(index, end), condition });
    }
    gates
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
