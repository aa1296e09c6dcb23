//! Sorts documentation into prose and doctests, as rustdoc does, and tells links from other prose.

use std::ops::Range;

use super::tokens::{Token, TokenKind};
use crate::text::{bom_length, is_word_char};

/// A line is code if it is indented this much more than the prose around it.
const CODE_INDENT: usize = 4;
/// How far the later paragraphs of a footnote are indented.
const FOOTNOTE_INDENT: usize = 4;
/// How far a link may reach to either side of a word.
const MAX_LINK_BYTES: usize = 200;

/// The documentation in one file. Each range is the bytes of a line, without a comment's marker.
#[derive(Default)]
pub struct Documentation {
    /// The lines outside code blocks.
    pub prose: Vec<Range<usize>>,
    /// The lines of each block of Rust code, without the `#` that hides some. No block is empty.
    pub doctests: Vec<Vec<Range<usize>>>,
}

impl Documentation {
    /// Reads the doc comments of a Rust file, whose `tokens` must include the comments.
    pub fn from_comments<'a>(text: &str, tokens: impl Iterator<Item = Token<'a>>) -> Documentation {
        let mut documentation = Documentation::default();
        for lines in doc_comments(text, tokens) {
            documentation.add(text, &lines);
        }
        documentation
    }

    /// Reads a file that is included as documentation.
    pub fn from_markdown(text: &str) -> Documentation {
        let mut documentation = Documentation::default();
        documentation.add(text, &line_ranges(text, bom_length(text)..text.len()));
        documentation
    }

    /// Adds the lines that document one item.
    fn add(&mut self, text: &str, lines: &[Range<usize>]) {
        let texts: Vec<&str> = lines.iter().map(|line| &text[line.clone()]).collect();
        let mut prose_start = 0;
        for block in code_blocks(&texts) {
            self.prose
                .extend_from_slice(&lines[prose_start..block.lines.start]);
            prose_start = block.lines.end;
            if block.is_rust && !block.code.is_empty() {
                let code = lines[block.code].iter();
                self.doctests
                    .push(code.map(|line| without_hash(text, line)).collect());
            }
        }
        self.prose.extend_from_slice(&lines[prose_start..]);
    }
}

/// Finds the lines of each item's documentation, without the comments' own markers.
fn doc_comments<'a>(text: &str, tokens: impl Iterator<Item = Token<'a>>) -> Vec<Vec<Range<usize>>> {
    let mut docs: Vec<Vec<Range<usize>>> = Vec::new();
    let mut open_style = "";
    let mut attribute_depth = 0_usize;
    for token in tokens {
        if token.kind != TokenKind::DocComment {
            // A comment or an attribute may stand between the lines.
            match token.text {
                "[" => attribute_depth += 1,
                "]" => attribute_depth = attribute_depth.saturating_sub(1),
                "#" | "!" => {}
                _ if attribute_depth > 0 || token.kind == TokenKind::Comment => {}
                _ => open_style = "",
            }
            continue;
        }
        let (style, content) = token.text.split_at("///".len());
        let start = token.start + style.len();
        if style.starts_with("/*") {
            let length = content.strip_suffix("*/").unwrap_or(content).len();
            let mut block = line_ranges(text, start..start + length);
            for line in &mut block {
                if let Some(rest) = text[line.clone()].trim_start().strip_prefix('*')
                    && (rest.is_empty() || rest.starts_with(char::is_whitespace))
                {
                    line.start = line.end - rest.len();
                }
            }
            docs.push(block);
        } else if style == open_style
            && let Some(open) = docs.last_mut()
        {
            open.push(start..token.end());
        } else {
            docs.push(line_ranges(text, start..token.end()));
        }
        open_style = style;
        attribute_depth = 0;
    }
    docs
}

fn line_ranges(text: &str, bytes: Range<usize>) -> Vec<Range<usize>> {
    let mut start = bytes.start;
    let mut lines = Vec::new();
    for line in text[bytes].split('\n') {
        lines.push(start..start + line.len());
        start += line.len() + 1;
    }
    lines
}

/// Drops the `#` that hides a line of a doctest from readers.
fn without_hash(text: &str, line: &Range<usize>) -> Range<usize> {
    let written = &text[line.clone()];
    let content = written.trim();
    if content == "#" || content.starts_with("# ") {
        return line.start + indent(written) + 1..line.end;
    }
    line.clone()
}

/// A fenced or indented block in Markdown. Its ranges are indexes of lines.
pub struct CodeBlock {
    /// With its fences.
    pub lines: Range<usize>,
    pub code: Range<usize>,
    is_rust: bool,
}

/// Finds the code blocks of any language in the lines that document one item.
pub fn code_blocks(lines: &[&str]) -> Vec<CodeBlock> {
    let filled = lines.iter().filter(|line| !is_blank(line));
    let margin = filled.map(|line| indent(line)).min().unwrap_or(0);
    let mut blocks = Vec::new();
    // The indentation of the text of each list item that is open, from the outermost.
    let mut list_indents: Vec<usize> = Vec::new();
    let mut is_in_paragraph = false;
    let mut index = 0;
    while let Some(line) = lines.get(index) {
        if is_blank(line) {
            is_in_paragraph = false;
            index += 1;
            continue;
        }
        let fenced = fenced_block(lines, index);
        let marker_width = list_marker_width(line.trim());
        // The later lines of a paragraph stay in their list item, however they are indented.
        if !is_in_paragraph || fenced.is_some() || marker_width.is_some() {
            list_indents.truncate(list_indents.partition_point(|it| *it <= indent(line)));
        }
        let code_indent = list_indents.last().unwrap_or(&margin) + CODE_INDENT;
        let block = if let Some(block) = fenced {
            block
        } else if !is_in_paragraph && indent(line) >= code_indent {
            indented_block(lines, index, code_indent)
        } else {
            list_indents.extend(marker_width.map(|width| indent(line) + width));
            is_in_paragraph = !line.trim_start().starts_with('#');
            index += 1;
            continue;
        };
        is_in_paragraph = false;
        index = block.lines.end;
        blocks.push(block);
    }
    blocks
}

/// Reads the block whose opening fence is the line at `start`, if that is one.
fn fenced_block(lines: &[&str], start: usize) -> Option<CodeBlock> {
    let (fence, info) = split_fence(lines[start]);
    if fence.len() < "```".len() || info.contains('`') {
        return None;
    }
    let closes = |line: &str| {
        let (closing, rest) = split_fence(line);
        closing.starts_with(fence) && rest.is_empty()
    };
    let inside = lines[start + 1..].iter().take_while(|line| !closes(line));
    let code = start + 1..start + 1 + inside.count();
    Some(CodeBlock {
        lines: start..lines.len().min(code.end + 1),
        code,
        is_rust: is_rust_info(info),
    })
}

fn indented_block(lines: &[&str], start: usize, code_indent: usize) -> CodeBlock {
    let inside = lines[start..]
        .iter()
        .take_while(|line| is_blank(line) || indent(line) >= code_indent);
    let code = start..start + inside.count();
    CodeBlock {
        lines: code.clone(),
        code,
        is_rust: true,
    }
}

/// Splits a line into its leading backticks or tildes, and the rest.
fn split_fence(line: &str) -> (&str, &str) {
    let content = line.trim();
    content.split_at(content.len() - content.trim_start_matches(['`', '~']).len())
}

/// Whether rustdoc takes a block with these tags after its fence for Rust. An unknown tag names
/// another language, unless a doctest's attribute comes before it.
fn is_rust_info(info: &str) -> bool {
    const ATTRIBUTES: &[&str] = &[
        "compile_fail",
        "E0",
        "ignore",
        "no_run",
        "should_panic",
        "standalone_crate",
        "test_harness",
    ];
    let tags = info.split([',', ' ', '\t']);
    let mut tags = tags.filter(|tag| !tag.is_empty() && !tag.starts_with("edition20"));
    let is_attribute = |tag: &str| ATTRIBUTES.iter().any(|known| tag.starts_with(known));
    tags.clone().any(|tag| tag == "rust") || tags.next().is_none_or(is_attribute)
}

/// Returns how far a list item or a footnote that starts with `content` indents its text.
fn list_marker_width(content: &str) -> Option<usize> {
    if content.starts_with("[^") {
        return Some(FOOTNOTE_INDENT);
    }
    let after_number = content.trim_start_matches(|c: char| c.is_ascii_digit());
    let text = if after_number.len() < content.len() {
        after_number.strip_prefix(['.', ')'])?
    } else {
        content.strip_prefix(['-', '*', '+'])?
    };
    Some(content.len() - text.strip_prefix(' ')?.trim_start().len())
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

/// Whether a word in a line of prose is a part of a link's path.
pub fn is_in_link(line: &str, word: &Range<usize>) -> bool {
    let is_path = |c: char| is_word_char(c) || ":`@!<>&#.".contains(c);
    let before =
        &line[line.ceil_char_boundary(word.start.saturating_sub(MAX_LINK_BYTES))..word.start];
    let after = &line[word.end..line.floor_char_boundary(word.end + MAX_LINK_BYTES)];
    let opening = before.trim_end_matches(is_path);
    let closing = after.trim_start_matches(is_path);
    let closing = closing
        .strip_prefix("()")
        .unwrap_or(closing)
        .trim_start_matches('`');
    (opening.ends_with('[') && closing.starts_with(']'))
        || (opening.ends_with("](") && closing.starts_with(')'))
        || (opening.trim_end().ends_with("]:") && closing.trim().is_empty())
}

#[cfg(test)]
mod tests {
    use super::super::tokens::lex_with_comments;
    use super::*;

    /// Lists the filled lines of the doctests in Rust source.
    fn doctest_lines(text: &str) -> Vec<&str> {
        let documentation = Documentation::from_comments(text, lex_with_comments(text));
        let lines = documentation.doctests.into_iter().flatten();
        lines
            .map(|it| text[it].trim())
            .filter(|it| !it.is_empty())
            .collect()
    }

    #[test]
    fn code_in_a_list_is_indented_past_the_text_of_its_item() {
        let text = "
            /// - An item
            /// that goes on.
            ///
            ///     Prose.
            ///
            ///       in_item();
            ///
            ///   10. An inner item.
            ///
            ///       Prose.
            ///
            /// The end.[^1]
            ///
            ///     after_list();
            ///
            /// [^1]: A footnote.
            ///
            ///     Prose.
            fn f() {}";
        assert_eq!(doctest_lines(text), ["in_item();", "after_list();"]);
    }

    #[test]
    fn a_block_ends_at_a_bare_fence_or_with_its_item() {
        let text = r#"
            struct S {
                /// ```text
                /// ```rust
                /// quoted();
                /// ```
                /// ```
                /// # hidden();
                #[cfg_attr(
                    unix,
                    doc = "unix();"
                )]
                /// unclosed();
                a: [u8; 2],
                /// Prose.
                b: u8,
            }"#;
        assert_eq!(doctest_lines(text), ["hidden();", "unclosed();"]);
    }

    #[test]
    fn the_first_tag_decides_the_language() {
        for (info, expected) in [
            ("", true),
            ("edition2021", true),
            ("compile_fail,E0308", true),
            ("no_run,example", true),
            ("example,rust", true),
            ("example,no_run", false),
            ("edition2021,example", false),
            ("text", false),
        ] {
            assert_eq!(is_rust_info(info), expected, "{info}");
        }
    }
}
