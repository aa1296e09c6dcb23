//! Finds a test in its file, and the statements of its body that lead up to a failure.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::items::{Item, ItemKind, attributes_len, each_attribute, items};
use super::statements::{expressions, split_statements, statement_len};
use super::tokens::{Token, TokenKind, Tokens, tokenize, tokens_in};
use crate::text::words;

/// A list with fewer elements is no table, and is shown whole.
const MIN_TABLE_ROWS: usize = 5;
/// If more rows than these fit a failure, its values do not tell the row.
const MAX_FITTING_ROWS: usize = 4;
/// A macro call with more tokens may make many tests.
const MAX_CALL_TOKENS: usize = 200;

/// Counts how many of a failure's values some code has.
pub type CountValues<'f> = &'f dyn Fn(&[Token]) -> usize;

/// A file or a doctest.
pub struct TestBodies<'a> {
    tokens: Vec<Token<'a>>,
    functions: HashMap<&'a str, Vec<TestFunction>>,
    /// The bytes of the constants and statics outside functions.
    constants: HashMap<&'a str, Range<usize>>,
    /// For each name in a macro call outside functions: its modules, and the code that it is in.
    macro_arguments: HashMap<&'a str, Vec<(String, Range<usize>)>>,
}

/// The bytes of a function's parts.
pub struct TestFunction {
    /// The inline modules around it, joined by `::`.
    pub scope: String,
    pub name: Range<usize>,
    pub body: Range<usize>,
    /// A test has any only if a macro calls it with many values.
    pub parameters: Option<Range<usize>>,
    /// Whether it has an attribute, as each test does.
    pub is_test: bool,
    /// The attributes that have arguments, each with the first name of its path.
    pub attributes: Vec<(String, Range<usize>)>,
}

/// A statement, or the start of one, with the bytes that are worth reading. Those are all of it
/// unless it holds a table.
#[derive(Debug)]
pub struct InputPart(pub Vec<Range<usize>>);

impl From<Range<usize>> for InputPart {
    fn from(bytes: Range<usize>) -> InputPart {
        InputPart(vec![bytes])
    }
}

/// A call of a macro, a function or a method, without any receiver.
pub struct Call<'t, 'a> {
    pub name: &'a str,
    pub bytes: Range<usize>,
    pub arguments: Vec<&'t [Token<'a>]>,
}

impl<'a> TestBodies<'a> {
    pub fn new(text: &'a str) -> Self {
        let tokens = tokenize(text);
        let items = items(&tokens);
        let mut functions: HashMap<_, Vec<_>> = HashMap::new();
        let mut constants = HashMap::new();
        let mut macro_arguments: HashMap<_, Vec<_>> = HashMap::new();
        for item in items.iter().filter(|item| !item.nesting.is_local) {
            let Some(scope) = modules_around(item, &items) else {
                continue;
            };
            match (item.kind, item.name, item.body) {
                (ItemKind::Function, Some(name), Some(body)) => {
                    let function = TestFunction::new(item, name, body, scope);
                    functions.entry(name.name()).or_default().push(function);
                }
                (ItemKind::Constant, Some(name), _) => {
                    constants.insert(name.name(), item.declaration().bytes());
                }
                (ItemKind::MacroCall, _, Some(body)) => {
                    for (name, bytes) in named_arguments(item, body) {
                        let known = macro_arguments.entry(name).or_default();
                        known.push((scope.clone(), bytes));
                    }
                }
                _ => {}
            }
        }
        TestBodies {
            tokens,
            functions,
            constants,
            macro_arguments,
        }
    }

    pub fn tokens(&self) -> &[Token<'a>] {
        &self.tokens
    }

    pub fn functions_named(&self, name: &str) -> &[TestFunction] {
        self.functions.get(name).map_or(&[], Vec::as_slice)
    }

    /// Lists the macro calls that may make a test of this name, each with its inline modules. Of a
    /// long call, only the argument with that name counts.
    pub fn macro_calls_with(&self, name: &str) -> &[(String, Range<usize>)] {
        self.macro_arguments.get(name).map_or(&[], Vec::as_slice)
    }

    /// Reads the macro call whose path starts at this byte.
    pub fn macro_call_at(&self, offset: usize) -> Option<Call<'_, 'a>> {
        self.call_with(offset, &["!"])
    }

    /// Reads the call of the function or method whose name starts at this byte.
    pub fn call_at(&self, offset: usize) -> Option<Call<'_, 'a>> {
        self.call_with(offset, &[])
    }

    /// Reads a path, the tokens `between`, and the brackets after those.
    fn call_with(&self, offset: usize, between: &[&str]) -> Option<Call<'_, 'a>> {
        let tokens = &self.tokens[self.tokens.partition_point(|token| token.start < offset)..];
        let mut name = usize::from(tokens.text(0) == "::");
        while tokens.text(name + 1) == "::" {
            name += 2;
        }
        let open = name + 1 + between.len();
        let is_call = tokens.first()?.start == offset
            && tokens.is_name(name)
            && tokens.are_at(name + 1, between)
            && matches!(tokens.text(open), "(" | "[" | "{");
        if !is_call {
            return None;
        }
        Some(Call {
            name: tokens.text(name),
            bytes: tokens[..tokens.after(open)].bytes(),
            arguments: expressions(tokens.inside(open)),
        })
    }

    /// Whether a loop within `body` is around this byte.
    pub fn is_in_loop(&self, body: &Range<usize>, offset: usize) -> bool {
        let starts_loop = |token: &Token| matches!(token.text, "for" | "while" | "loop");
        self.headers_around(body, offset)
            .any(|header| header.iter().any(starts_loop))
    }

    /// Whether this byte is in `body`, and in no function or named closure that is declared there.
    /// A doctest's `main` is its body.
    pub fn is_own(&self, body: &Range<usize>, offset: usize) -> bool {
        let starts_helper = |header: &[Token]| {
            let function = header.iter().position(|token| token.text == "fn");
            let value = header.split_before(&["="]).1;
            function.is_some_and(|index| header.text(index + 1) != "main")
                || (header.text(0) == "let" && matches!(value.text(1), "|" | "move"))
                || header.text(0) == "macro_rules"
        };
        body.contains(&offset) && !self.headers_around(body, offset).any(starts_helper)
    }

    /// Lists the statement of a byte and those around it, each up to the brace that holds it.
    fn headers_around(
        &self,
        body: &Range<usize>,
        offset: usize,
    ) -> impl Iterator<Item = &[Token<'a>]> {
        let way = way_to(self.slice(body), offset).into_iter();
        let on_way = way.filter(|step| step.is_on_way).map(|step| step.tokens);
        on_way.map(move |tokens| &tokens[..tokens.partition_point(|token| token.start < offset)])
    }

    /// Lists the code of `body` that makes what fails at `offset`, and the constants that it names,
    /// the nearest first. Without an offset, the failure's values choose among the statements, or
    /// else all count.
    pub fn inputs(
        &self,
        body: &Range<usize>,
        offset: Option<usize>,
        count_values: CountValues,
    ) -> Vec<InputPart> {
        let body = self.slice(body);
        let statements = split_statements(body);
        let mut offsets = Vec::from_iter(offset);
        if offsets.is_empty() {
            // A statement that only binds a value does not say where that goes.
            let rows = fitting_rows(&statements, count_values);
            if rows.iter().all(|row| row.text(0) != "let") {
                offsets.extend(rows.iter().map(|row| row.bytes().start));
            }
        }
        let mut chosen: Vec<&[Token]> = Vec::new();
        for offset in &offsets {
            chosen.extend(needed_steps(&way_to(body, *offset)));
        }
        if offsets.is_empty() {
            chosen.extend(statements.iter().rev().filter(|it| it.text(0) != "use"));
        }
        let mut seen = HashSet::new();
        let names = chosen.iter().flat_map(|tokens| used_names(tokens));
        let names = names.filter(|name| seen.insert(*name));
        let constants = names.filter_map(|name| self.constants.get(name));
        let constants: Vec<_> = constants.map(|bytes| self.slice(bytes)).collect();
        chosen.extend(constants);
        let narrow = |tokens| narrowed(tokens, count_values);
        chosen.into_iter().map(narrow).collect()
    }

    /// Lists the strings that have several lines and overlap these bytes.
    pub fn long_strings(&self, bytes: &Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let tokens = self.slice(bytes).iter();
        tokens.filter(|it| it.text.contains('\n')).map(Token::bytes)
    }

    fn slice(&self, bytes: &Range<usize>) -> &[Token<'a>] {
        &self.tokens[tokens_in(&self.tokens, bytes)]
    }
}

impl TestFunction {
    fn new(item: &Item, name: Token, body: &[Token], scope: String) -> TestFunction {
        let parameters = item.header.split_before(&["("]).1.inside(0);
        let has_arguments = |attribute: &&[Token]| {
            !matches!(attribute.text(0), "cfg" | "cfg_attr" | "allow" | "expect")
                && attribute.last().is_some_and(|last| last.text == ")")
        };
        let attributes = each_attribute(item.attributes).filter(has_arguments);
        TestFunction {
            scope,
            name: name.bytes(),
            body: body.bytes(),
            parameters: Some(parameters.bytes()).filter(|bytes| !bytes.is_empty()),
            is_test: !item.attributes.is_empty(),
            attributes: attributes
                .map(|it| (it.text(0).to_owned(), it.bytes()))
                .collect(),
        }
    }
}

/// Joins the modules around an item. Returns `None` if anything else holds it.
fn modules_around(item: &Item, items: &[Item]) -> Option<String> {
    let mut names = Vec::new();
    let mut parent = item.nesting.parent;
    while let Some(module) = parent.map(|index| &items[index]) {
        if module.kind != ItemKind::Module {
            return None;
        }
        names.insert(0, module.name?.name());
        parent = module.nesting.parent;
    }
    Some(names.join("::"))
}

/// Lists the names that may become those of tests, each with the code that would make that test.
fn named_arguments<'a>(call: &Item, body: &[Token<'a>]) -> Vec<(&'a str, Range<usize>)> {
    let mut named = Vec::new();
    for (index, argument) in split_statements(body).into_iter().enumerate() {
        let Some(name) = argument
            .get(attributes_len(argument))
            .filter(|it| it.is_name())
        else {
            continue;
        };
        // A name that stands alone is that of the test which the other arguments make.
        let is_alone = argument.len() <= 2 && (index == 0 || body.len() <= MAX_CALL_TOKENS);
        let code = if is_alone { call.tokens } else { argument };
        named.push((name.name(), code.bytes()));
    }
    named
}

/// A statement that comes before a failure.
struct Step<'t, 'a> {
    tokens: &'t [Token<'a>],
    /// Whether it is the statement that fails, or the start of one whose block holds that.
    is_on_way: bool,
}

/// Lists all that runs or is declared before the byte `offset`, and its own statement last.
fn way_to<'t, 'a>(mut rest: &'t [Token<'a>], offset: usize) -> Vec<Step<'t, 'a>> {
    let mut way = Vec::new();
    while !rest.is_empty() {
        let (mut tokens, later) = rest.split_at(statement_len(rest).max(1));
        let is_on_way = offset < tokens.bytes().end;
        rest = later;
        if is_on_way {
            let earlier = tokens.iter().take_while(|token| token.start < offset);
            let holds_it = |index: &usize| {
                tokens.text(*index) == "{" && offset < tokens.tree(*index).bytes().end
            };
            rest = &[];
            if let Some(open) = (0..earlier.count()).find(holds_it) {
                rest = tokens.inside(open);
                tokens = &tokens[..=open];
            }
        }
        way.push(Step { tokens, is_on_way });
    }
    way
}

/// Follows the variables of the last step back, and lists the steps that bind or may change them.
fn needed_steps<'t, 'a>(way: &[Step<'t, 'a>]) -> Vec<&'t [Token<'a>]> {
    let mut variables = HashSet::new();
    let mut mutable = HashSet::new();
    for step in way {
        let pattern = let_pattern(step.tokens);
        variables.extend(used_names(pattern));
        let after_mut = pattern
            .array_windows()
            .filter(|[word, _]| word.text == "mut");
        mutable.extend(after_mut.map(|[_, name]| name.name()));
    }
    // An earlier assertion, or a call of the helper that fails, is a case of its own.
    let failing = way.last().map_or(&[][..], |step| step.tokens);
    let is_check = |code: &[Token]| {
        let mut start = code.iter().take(3);
        start.any(|token| token.is_name() && token.text.contains("assert"))
            || (matches!(code.text(1), "(" | "!") && code.text(0) == failing.text(0))
    };
    let mut wanted: HashSet<&str> = HashSet::new();
    let mut needed = Vec::new();
    for &Step { tokens, is_on_way } in way.iter().rev() {
        let code = &tokens[attributes_len(tokens)..];
        let pattern = let_pattern(tokens);
        let touches = |names: &HashSet<&str>| {
            used_names(code).any(|name| wanted.contains(name) && names.contains(name))
        };
        let is_needed = if is_on_way {
            true
        } else if !pattern.is_empty() {
            used_names(pattern).any(|name| wanted.contains(name)) || touches(&mutable)
        } else if let Some(item) = Item::parse(code)
            && item.kind != ItemKind::MacroCall
        {
            item.name.is_some_and(|name| wanted.contains(name.name()))
        } else if is_check(code) {
            touches(&mutable)
        } else {
            touches(&variables)
        };
        if is_needed {
            for name in used_names(pattern) {
                wanted.remove(name);
            }
            wanted.extend(used_names(&code[pattern.len()..]));
            needed.push(tokens);
        }
    }
    needed
}

/// Returns a `let` and its pattern, or nothing for any other statement.
fn let_pattern<'t, 'a>(statement: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let code = &statement[attributes_len(statement)..];
    if code.text(0) == "let" {
        code.split_before(&[":", "=", ";"]).0
    } else {
        &[]
    }
}

/// Lists the names that may be variables or items, also those that a format string captures.
fn used_names<'a>(tokens: &[Token<'a>]) -> impl Iterator<Item = &'a str> {
    tokens.iter().enumerate().flat_map(|(index, token)| {
        let is_member = tokens.text_before(index, 1) == "." && tokens.text_before(index, 2) != ".";
        match token.kind {
            TokenKind::Name if is_member || matches!(token.text, "let" | "mut") => Vec::new(),
            TokenKind::Name => vec![token.name()],
            TokenKind::Literal => {
                let fields = token.text.split('{').skip(1);
                let name = |field: &'a str| words(field).next().filter(|it| field.starts_with(it));
                fields.filter_map(name).collect()
            }
            _ => Vec::new(),
        }
    })
}

/// Returns the rows that have a failure's values, if those tell a few rows from the others.
fn fitting_rows<'t, 'a>(
    rows: &[&'t [Token<'a>]],
    count_values: CountValues,
) -> Vec<&'t [Token<'a>]> {
    if rows.len() < MIN_TABLE_ROWS {
        return Vec::new();
    }
    let mut counted: Vec<_> = rows.iter().map(|row| (count_values(row), *row)).collect();
    let mut least = 1;
    while counted.len() > MAX_FITTING_ROWS {
        counted.retain(|(count, _)| *count >= least);
        least += 1;
    }
    counted.into_iter().map(|(_, row)| row).collect()
}

/// Leaves out those rows of a statement's table that do not have the failure's values.
fn narrowed(tokens: &[Token], count_values: CountValues) -> InputPart {
    let opens_table = |index: &usize| {
        let mut commas = tokens.inside(*index).level_from(0);
        tokens.text(*index) == "[" && commas.nth(2 * MIN_TABLE_ROWS - 2).is_some()
    };
    let Range { start, end } = tokens.bytes();
    let Some(open) = (0..tokens.len()).find(opens_table) else {
        return (start..end).into();
    };
    let rows = fitting_rows(&expressions(tokens.inside(open)), count_values);
    if rows.is_empty() {
        return (start..end).into();
    }
    let mut kept = Vec::new();
    kept.push(start..tokens[open].end());
    kept.extend(rows.into_iter().map(Tokens::bytes));
    kept.push(tokens[tokens.after(open) - 1].start..end);
    InputPart(kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks that the lines that end in `//+` are the input of `t`, which fails at `«` if anywhere.
    fn check(marked: &str) {
        let text = marked.replace('«', "");
        let bodies = TestBodies::new(&text);
        let count_values = |row: &[Token]| row.iter().filter(|it| it.text == "77").count();
        let body = &bodies.functions_named("t")[0].body;
        let parts = bodies.inputs(body, marked.find('«'), &count_values);
        let mut start = 0;
        for line in text.split_inclusive('\n') {
            let end = start + line.len();
            let mut kept = parts.iter().flat_map(|part| &part.0);
            let is_shown = kept.any(|bytes| bytes.start < end && start < bytes.end);
            assert_eq!(is_shown, line.contains("//+"), "{line}");
            start = end;
        }
    }

    #[test]
    fn the_input_is_what_the_failing_statement_depends_on() {
        check(
            r#"const LIMIT: u8 = 3; //+
            const OTHER: u8 = 4;
            fn t() {
                use std::fmt::Write;
                let word = "unused";
                assert_eq!(f(word), 1);
                let name = "b"; //+
                let word = format!("a{name}"); //+
                let mut list = List::new(LIMIT); //+
                let other = List::new(OTHER);
                list.push(word); //+
                other.clear();
                assert!(list.pop().is_some()); //+
                assert!(!word.is_empty());
                «assert_eq!(list.other, 2); //+
                list.clear();
            }"#,
        );
    }

    #[test]
    fn of_a_table_only_the_rows_with_the_values_are_kept() {
        check(
            "fn t() {
                let cases = [ //+
                    (1, 11),
                    (2, 22),
                    (3, 77), //+
                    (4, 44),
                    (5, 55),
                ]; //+
                for (given, wanted) in cases { //+
                    let got = f(given); //+
                    «assert_eq!(got, wanted); //+
                }
            }",
        );
    }

    #[test]
    fn without_a_place_the_values_choose_the_call_or_all_count() {
        let calls = "same(a, 1);\nsame(a, 2);\nsame(a, 3);\nsame(a, 4);\n";
        check(&format!(
            "fn t() {{\nlet a = 0; //+\n{calls}same(a, 77); //+\n}}"
        ));
        check(&format!("fn t() {{\n{}}}", calls.replace(';', "; //+")));
    }
}
