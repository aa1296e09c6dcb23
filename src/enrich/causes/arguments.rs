//! Corrects the compiler's guess at which arguments of a call are missing, surplus or out of order.
//!
//! The compiler goes by types. The signature at HEAD tells which parameter each argument was for.

use std::ops::Range;

use super::changes::ChangedFiles;
use crate::diagnostic::{Diagnostic, Relevance, Safety, SourceFile, Span, Suggestion};
use crate::enrich::editor::edit;
use crate::enrich::errors::{FailingCode, Known, hide_guesses, marked_spans};
use crate::syntax::{
    Definition, ItemKind, ListKind, Tokens, argument_list, lex, tokenize, without_comments,
};

/// Replaces the compiler's fix of a call to a changed function, where the old signature tells
/// better.
pub fn correct_call(
    error: &mut Diagnostic,
    before: &Definition,
    now: &Definition,
    failing: &FailingCode,
    changed: &ChangedFiles,
) {
    if now.kind != ItemKind::Function || !matches!(error.code(), "E0061" | "E0308") {
        return;
    }
    let call = marked_spans(error).find_map(|span| CallSite::at(span, &now.name, failing));
    if let Some(call) = call
        && let Some((arguments, safety)) = call.rearranged(before, now, changed)
        && !error
            .suggestions
            .iter()
            .any(|it| call.leads_to(it, &arguments))
    {
        hide_guesses(error, Known::ArgumentOrder);
        if let Some(bytes) = call.replaceable_bytes()
            && let Some(edit) = edit(call.source, bytes, &arguments)
        {
            let fix = Suggestion {
                help: "pass each argument to the parameter that it had at HEAD".into(),
                safety,
                edits: vec![edit],
                relevance: Relevance::Useful,
            };
            error.suggestions.insert(0, fix);
        }
    }
}

struct CallSite<'a> {
    source: &'a SourceFile,
    /// The bytes between its parentheses.
    inside: Range<usize>,
    arguments: Vec<Range<usize>>,
    is_method_call: bool,
}

impl<'a> CallSite<'a> {
    /// The call of the function `name`, if the span marks that name.
    fn at(span: &Span, name: &str, failing: &'a FailingCode) -> Option<CallSite<'a>> {
        let source = &*failing.files.get(&span.file)?.source;
        let marked = source.text.get(span.bytes())?;
        // What is marked may be an argument that calls the same function.
        if !span.matches_text(&source.text) || marked.ends_with(')') {
            return None;
        }
        let callee = lex(marked).filter(|token| token.name() == name).last()?;
        let start = span.bytes().start + callee.start;
        let end = span.bytes().start + callee.end();
        let list = argument_list(&source.text[end..], ListKind::Expressions)?;
        let in_file = |bytes: Range<usize>| end + bytes.start..end + bytes.end;
        Some(CallSite {
            source,
            inside: in_file(list.inside),
            arguments: list.entries.into_iter().map(in_file).collect(),
            is_method_call: source.text[..start].trim_end().ends_with('.'),
        })
    }

    /// The arguments in the order of the new signature, with a placeholder for each new parameter.
    /// `None` if the order is the same, or the call was not written for the old signature.
    fn rearranged(
        &self,
        before: &Definition,
        now: &Definition,
        changed: &ChangedFiles,
    ) -> Option<(String, Safety)> {
        let text = &self.source.text;
        let old = self.parameters(before)?;
        let new = self.parameters(now)?;
        let positions = old_positions(&old, &new);
        let is_same_order = positions.iter().copied().eq((0..old.len()).map(Some));
        if is_same_order || self.arguments.len() != old.len() {
            return None;
        }
        // A call with the right number of arguments may have been brought up to date already.
        let written = &text[self.inside.start - 1..=self.inside.end];
        if old.len() == new.len()
            && let Some(file) = changed.get(&self.source.name)
            && !file.before.source.text.contains(written)
        {
            return None;
        }
        let mut arguments = Vec::new();
        let mut safety = Safety::NeedsReview;
        for (position, parameter) in positions.into_iter().zip(new) {
            if let Some(index) = position {
                arguments.push(text[self.arguments[index].clone()].replace("\r\n", "\n"));
            } else {
                arguments.push(format!("/* {} */", parameter.ty));
                safety = Safety::HasPlaceholders;
            }
        }
        Some((arguments.join(&self.separator()), safety))
    }

    /// The parameters of a function for which this call has to pass arguments.
    fn parameters<'f>(&self, function: &'f Definition) -> Option<Vec<Parameter<'f>>> {
        let mut from_keyword = lex(&function.signature).skip_while(|token| token.text != "fn");
        let after_name = &function.signature[from_keyword.nth(1)?.end()..];
        let mut parameters = Vec::new();
        for bytes in argument_list(after_name, ListKind::Types)?.entries {
            let text = &after_name[bytes];
            let tokens = tokenize(text);
            let (pattern, ty) = tokens.split_before(&[":"]);
            // A pattern that takes its value apart has no name, and goes by its whole text.
            let name = match pattern.last()? {
                last if last.is_name() => last.text,
                _ => &text[pattern.bytes()],
            };
            let name = name.trim_start_matches('_');
            let ty = ty.get(1).map_or("", |first| &text[first.start..]);
            if name != "self" || !self.is_method_call {
                parameters.push(Parameter { name, ty });
            }
        }
        Some(parameters)
    }

    /// What goes between two arguments. It breaks the line if the call does before its first.
    fn separator(&self) -> String {
        let first = self.arguments.first().unwrap_or(&self.inside).start;
        match self.source.text[self.inside.start..first].rsplit_once('\n') {
            Some((_, indent)) => format!(",\n{indent}"),
            None => ", ".to_owned(),
        }
    }

    /// The bytes of all arguments. `None` if there are comments, which would end up misplaced.
    fn replaceable_bytes(&self) -> Option<Range<usize>> {
        let inside = &self.source.text[self.inside.clone()];
        match &self.arguments[..] {
            _ if without_comments(inside) != inside => None,
            [first, .., last] => Some(first.start..last.end),
            [only] if !inside.contains('\n') => Some(only.clone()),
            _ => Some(self.inside.clone()),
        }
    }

    /// Whether a fix leaves the call with these arguments, comments and layout aside.
    fn leads_to(&self, fix: &Suggestion, arguments: &str) -> bool {
        let fixed = self.arguments_after(fix);
        fixed.is_some_and(|fixed| code_tokens(&fixed) == code_tokens(arguments))
    }

    /// What stands between the parentheses after a fix. `None` if it edits anything else.
    fn arguments_after(&self, fix: &Suggestion) -> Option<String> {
        let mut text = String::new();
        let mut copied = self.inside.start - 1;
        for edit in &fix.edits {
            text += self.source.text.get(copied..edit.span.bytes().start)?;
            text += &edit.new;
            copied = edit.span.bytes().end;
        }
        text += self.source.text.get(copied..self.inside.end + 1)?;
        Some(text.strip_prefix('(')?.strip_suffix(')')?.to_owned())
    }
}

/// The tokens of an argument list, without the commas at its end.
fn code_tokens(arguments: &str) -> Vec<&str> {
    let mut tokens: Vec<&str> = lex(arguments).map(|token| token.text).collect();
    while tokens.last() == Some(&",") {
        tokens.pop();
    }
    tokens
}

struct Parameter<'a> {
    name: &'a str,
    ty: &'a str,
}

/// For each new parameter, the position of the old one that it continues. That has the same name,
/// or else is the only one left of the same type.
fn old_positions(old: &[Parameter], new: &[Parameter]) -> Vec<Option<usize>> {
    let by_name = |name: &str| {
        old.iter()
            .position(|it| it.name == name && !name.is_empty())
    };
    let mut positions: Vec<Option<usize>> = new.iter().map(|it| by_name(it.name)).collect();
    let unpaired: Vec<_> = (0..new.len())
        .filter(|index| positions[*index].is_none())
        .collect();
    for &index in &unpaired {
        let ty = new[index].ty;
        let is_free = |it: &usize| old[*it].ty == ty && !positions.contains(&Some(*it));
        let rivals = unpaired.iter().filter(|it| new[**it].ty == ty).count();
        let free: Vec<usize> = (0..old.len()).filter(is_free).collect();
        if free.len() == 1 && rivals == 1 {
            positions[index] = Some(free[0]);
        }
    }
    // What has another name and another type in the same position is still that parameter.
    for index in unpaired {
        let is_free = positions[index].is_none() && !positions.contains(&Some(index));
        if is_free && old.len() == new.len() {
            positions[index] = Some(index);
        }
    }
    positions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parameter_is_split_at_the_colon_after_its_pattern() {
        let text = "fn draw(&mut self, Point { x: a }: Point, mut _size: m::Size, _: u8)";
        let call = CallSite {
            source: &SourceFile::new("a.rs", String::new()),
            inside: 0..0,
            arguments: Vec::new(),
            is_method_call: true,
        };
        let function = Definition {
            signature: text.to_owned(),
            ..Definition::default()
        };
        let parameters = call.parameters(&function).unwrap();
        let pairs: Vec<_> = parameters.iter().map(|it| (it.name, it.ty)).collect();
        assert_eq!(
            pairs,
            [("Point { x: a }", "Point"), ("size", "m::Size"), ("", "u8")]
        );
    }
}
