//! Hashes the parts of a file that decide which tests there are, so that an edit of a function's
//! body is known to add none.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::items::{Item, ItemKind, Visibility, each_attribute, inner_attributes, items};
use super::tokens::{Token, TokenKind, Tokens, hash_tokens, lex_with_comments, tokenize};
use crate::text::is_listed;

/// The compiler's own attributes for functions. Any other may be a macro that reads the body.
const INERT_ATTRIBUTES: &str = "test ignore should_panic inline cold must_use track_caller doc cfg \
    allow warn deny expect deprecated rustfmt";

#[derive(Clone, Copy, PartialEq)]
pub struct TestOutline {
    /// All that decides the file's own tests and doctests, and the files that it pulls in.
    pub items: u64,
    /// All that decides which macros it offers to other crates.
    pub macros: u64,
}

impl TestOutline {
    pub fn new(text: &str) -> TestOutline {
        let tokens = tokenize(text);
        let items = items(&tokens);
        let bodies = items.iter().filter_map(plain_body).map(Tokens::bytes);
        let mut bodies = bodies.peekable();
        let mut own = DefaultHasher::new();
        for token in lex_with_comments(text) {
            while bodies.next_if(|body| body.end <= token.start).is_some() {}
            let is_in_body = bodies
                .peek()
                .is_some_and(|body| body.contains(&token.start));
            if token.kind == TokenKind::DocComment
                || (token.kind != TokenKind::Comment && !is_in_body)
            {
                token.text.hash(&mut own);
            }
        }

        let mut macros = DefaultHasher::new();
        hash_tokens(inner_attributes(&tokens)).hash(&mut macros);
        for item in &items {
            let parts = match item.kind {
                ItemKind::Macro | ItemKind::MacroCall | ItemKind::ExternCrate => [item.tokens, &[]],
                ItemKind::Import if item.visibility == Visibility::Public => [item.tokens, &[]],
                ItemKind::Module => [item.attributes, item.header],
                _ => continue,
            };
            parts.map(hash_tokens).hash(&mut macros);
        }
        TestOutline {
            items: own.finish(),
            macros: macros.finish(),
        }
    }
}

/// Returns the body of a function if no macro gets it, and it brings in no file and no macro.
fn plain_body<'t, 'a>(item: &Item<'t, 'a>) -> Option<&'t [Token<'a>]> {
    let reaches_out = |token: &Token| {
        matches!(token.text, "mod" | "macro_rules" | "doc") || token.text.starts_with("include")
    };
    let mut attributes = each_attribute(item.attributes);
    let is_plain = item.kind == ItemKind::Function
        && !item.nesting.is_in_macro
        && !item.nesting.is_local
        && attributes.all(|attribute| is_listed(INERT_ATTRIBUTES, attribute.text(0)));
    item.body
        .filter(|body| is_plain && !body.iter().any(reaches_out))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_edit_that_can_add_a_test_or_a_macro_changes_the_outline() {
        let old = "/// a\n#[inline] fn f() { b }\n#[cases] fn g() { c }\nmacro_rules! m { () => { d } }\n\
            make! { fn h() { e } }\nfn i() { include!(\"j\") }\npub use k::l; // n";
        for (word, has_new_items, has_new_macros) in [
            (" b ", false, false),
            ("// n", false, false),
            ("/// a", true, false),
            ("fn f", true, false),
            (" c ", true, false),
            ("\"j", true, false),
            (" d ", true, true),
            (" e ", true, true),
            ("k::l", true, true),
        ] {
            let new = old.replace(word, &format!("{word}x"));
            let [old, new] = [old, &new].map(TestOutline::new);
            let changes = (old.items != new.items, old.macros != new.macros);
            assert_eq!(changes, (has_new_items, has_new_macros), "{word}");
        }
    }
}
