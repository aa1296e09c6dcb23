//! Lists a file's macro calls, derives and attribute macros.

use std::ops::Range;

use super::items::attributes_len;
use super::library::BUILT_IN_ATTRIBUTES;
use super::statements::statement_len;
use super::tokens::{Token, Tokens, tokenize};
use crate::text::is_listed;

/// The built-in attributes that [`BUILT_IN_ATTRIBUTES`] leaves out, since the index reads them.
const OTHER_BUILT_IN_ATTRIBUTES: &str = "default deprecated doc macro_export macro_use path \
    proc_macro proc_macro_attribute proc_macro_derive stable unstable";
/// A `!` after one of these negates.
const KEYWORDS: &str = "break else if in match mut return while yield";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MacroKind {
    Call,
    Derive,
    Attribute,
    /// An attribute under a `derive`, which is most likely that derive's option and no macro.
    Helper,
}

#[derive(Debug)]
pub struct MacroUse<'a> {
    pub kind: MacroKind,
    /// The last segment of its path.
    pub name: Token<'a>,
    /// Its path with any arguments.
    pub bytes: Range<usize>,
    /// The whole attribute that it is in. For a call, the same as `bytes`.
    pub extent: Range<usize>,
    /// Whether it is among a call's arguments, where it may be mere tokens.
    pub is_nested: bool,
}

impl MacroUse<'_> {
    /// Its name as code has it: `vec!`, `derive(Debug)` or `#[test]`.
    pub fn title(&self) -> String {
        let name = self.name.text;
        match self.kind {
            MacroKind::Call => format!("{name}!"),
            MacroKind::Derive => format!("derive({name})"),
            MacroKind::Attribute | MacroKind::Helper => format!("#[{name}]"),
        }
    }
}

/// An attribute that decides whether its code is compiled, or that replaces that code.
struct Wrapper {
    bytes: Range<usize>,
    target: Range<usize>,
}

#[derive(Default)]
pub struct MacroUses<'a> {
    text: &'a str,
    /// In source order. The bodies of `macro_rules!` have none.
    pub all: Vec<MacroUse<'a>>,
    /// The bytes of each `macro_rules!`.
    pub definitions: Vec<Range<usize>>,
    wrappers: Vec<Wrapper>,
    /// For each attribute that a `cfg_attr` applies, the bytes of that `cfg_attr` and its own.
    conditionals: Vec<(Range<usize>, Range<usize>)>,
    /// Where the last item with a `derive` ends.
    derived_until: usize,
    /// Where the outermost call so far ends.
    call_until: usize,
}

impl<'a> MacroUses<'a> {
    pub fn find(text: &'a str) -> MacroUses<'a> {
        let tokens = tokenize(text);
        let mut found = MacroUses {
            text,
            ..MacroUses::default()
        };
        let mut attributes_end = 0;
        let mut index = 0;
        while index < tokens.len() {
            let rest = &tokens[index..];
            match [rest.text(0), rest.text(1), rest.text(2)] {
                ["macro_rules", "!", _] if rest.is_name(2) => {
                    found.definitions.push(rest[..rest.after(3)].bytes());
                    index += rest.after(3) - 1;
                }
                ["#", "[", _] if index >= attributes_end => {
                    attributes_end = index + attributes_len(rest);
                    found.add_attributes(rest);
                }
                ["#", "!", "["] if rest.text(3) == "cfg" => found.wrappers.push(Wrapper {
                    bytes: rest[..rest.after(2)].bytes(),
                    target: 0..text.len(),
                }),
                [name, "!", "(" | "[" | "{"] if rest.is_name(0) && !is_listed(KEYWORDS, name) => {
                    found.add_call(&tokens, index);
                }
                _ => {}
            }
            index += 1;
        }
        found.all.sort_by_key(|it| it.name.start);
        found
    }

    fn add_call(&mut self, tokens: &[Token<'a>], name: usize) {
        let mut first = name;
        while first >= 2 && tokens.text(first - 1) == "::" && tokens.is_name(first - 2) {
            first -= 2;
        }
        let bytes = tokens[first..tokens.after(name + 2)].bytes();
        self.add(MacroKind::Call, tokens[name], bytes.clone(), bytes.clone());
        self.call_until = self.call_until.max(bytes.end);
    }

    /// Reads all the attributes that the tokens start with.
    fn add_attributes(&mut self, tokens: &[Token<'a>]) {
        let (attributes, code) = tokens.split_at(attributes_len(tokens));
        let target = tokens[..attributes.len() + statement_len(code)].bytes();
        for start in attributes.level_from(0).step_by(2) {
            let whole = attributes[start..attributes.after(start + 1)].bytes();
            let content = attributes.inside(start + 1);
            let mut pending = vec![content];
            while let Some(applied) = pending.pop() {
                if applied.are_at(0, &["cfg_attr", "("]) {
                    pending.extend(applied.inside(1).split_list(",").into_iter().skip(1).rev());
                    continue;
                }
                if applied.len() < content.len() {
                    self.conditionals.push((content.bytes(), applied.bytes()));
                }
                self.add_attribute(applied, &whole, &target);
            }
        }
    }

    fn add_attribute(
        &mut self,
        applied: &[Token<'a>],
        whole: &Range<usize>,
        target: &Range<usize>,
    ) {
        let first = applied.text(0);
        if applied.are_at(0, &["derive", "("]) {
            self.derived_until = self.derived_until.max(target.end);
            for path in applied.inside(1).split_list(",") {
                if let Some(name) = last_segment(path) {
                    self.add(MacroKind::Derive, name, path.bytes(), whole.clone());
                }
            }
            return;
        }
        if is_listed(BUILT_IN_ATTRIBUTES, first) || is_listed(OTHER_BUILT_IN_ATTRIBUTES, first) {
            return;
        }
        let Some(name) = last_segment(applied) else {
            return;
        };
        if first != "cfg" {
            if name.text == first && whole.start < self.derived_until {
                return self.add(MacroKind::Helper, name, applied.bytes(), whole.clone());
            }
            self.add(MacroKind::Attribute, name, applied.bytes(), whole.clone());
        }
        self.wrappers.push(Wrapper {
            bytes: whole.clone(),
            target: match first {
                "cfg" => target.clone(),
                _ => whole.end..target.end,
            },
        });
    }

    fn add(&mut self, kind: MacroKind, name: Token<'a>, bytes: Range<usize>, extent: Range<usize>) {
        self.all.push(MacroUse {
            kind,
            name,
            bytes,
            extent,
            is_nested: name.start < self.call_until,
        });
    }

    /// The text without the `cfg`s, the `cfg_attr` and the attribute macros around one use. Spaces
    /// take their place, so every offset holds.
    pub fn text_exposing(&self, wanted: &MacroUse) -> String {
        let offset = wanted.name.start;
        let mut blanked = Vec::new();
        for Wrapper { bytes, target } in &self.wrappers {
            if target.contains(&offset) && !bytes.contains(&offset) {
                blanked.push(bytes.clone());
            }
        }
        for (content, applied) in &self.conditionals {
            if applied.contains(&offset) {
                blanked.extend([content.start..applied.start, applied.end..content.end]);
            }
        }
        let mut text = self.text.to_owned();
        for bytes in blanked {
            let blank = |byte| if byte == b'\n' { '\n' } else { ' ' };
            let spaces: String = text[bytes.clone()].bytes().map(blank).collect();
            text.replace_range(bytes, &spaces);
        }
        text
    }
}

/// The end of the path that the tokens start with.
fn last_segment<'a>(tokens: &[Token<'a>]) -> Option<Token<'a>> {
    let path = tokens
        .iter()
        .take_while(|it| it.is_name() || it.text == "::");
    path.last().copied().filter(Token::is_name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_derives_and_attributes_are_told_from_what_looks_like_them() {
        let text = r#"
            macro_rules! twice { ($e:expr) => { vec![$e, $e] } }
            #[doc = include_str!("a.md")]
            #[derive(Debug, serde::Serialize,)]
            #[cfg_attr(unix, derive(Hash), repr(C))]
            struct S { #[serde(skip)] a: u8 }
            #[cfg(unix)]
            #[rustfmt::skip]
            #[tokio::main(flavor = "current_thread")]
            fn main() {
                // not!(this)
                if !(a != (b)) { std::println!("no!(call)", twice!(1)) }
            }"#;
        let describe = |it: &MacroUse| format!("{} {:?} {}", it.title(), it.kind, it.is_nested);
        let found: Vec<_> = MacroUses::find(text).all.iter().map(describe).collect();
        insta::assert_snapshot!(found.join("\n"), @r"
        include_str! Call false
        derive(Debug) Derive false
        derive(Serialize) Derive false
        derive(Hash) Derive false
        #[serde] Helper false
        #[main] Attribute false
        println! Call false
        twice! Call true
        ");
    }

    #[test]
    fn only_what_is_around_a_use_is_blanked() {
        for (text, exposed) in [
            (
                "#[cfg(a)] fn f() {} #[cfg(é)] #[inline] #[wrap] fn g() { it!() }",
                "#[cfg(a)] fn f() {} #[inline] fn g() { it!() }",
            ),
            (
                "#[cfg_attr(a, cfg_attr(b, derive(it)), c)] #[cfg(d)] struct S;",
                "#[ derive(it) ] struct S;",
            ),
            ("#[a] #[it] #[b] fn f() {}", "#[it] #[b] fn f() {}"),
            ("#![cfg(a)] it!();", "it!();"),
        ] {
            let uses = MacroUses::find(text);
            let wanted = uses.all.iter().find(|it| it.name.text == "it").unwrap();
            let blanked = uses.text_exposing(wanted);
            assert_eq!(blanked.len(), text.len(), "{text}");
            let words: Vec<_> = blanked.split_whitespace().collect();
            assert_eq!(words.join(" "), exposed);
        }
    }
}
