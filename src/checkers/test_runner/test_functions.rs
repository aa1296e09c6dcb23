//! Finds the function of each failed test, and adds what that says to its failure. A test that
//! returns `Err` or crashes has no panic to give it a location, and gets that of its function.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::snapshots::Snapshots;
use super::test_code::TestCode;
use crate::diagnostic::{Diagnostic, Level, Span};
use crate::syntax::{TestBodies, TestFunction};
use crate::text::char_offset;
use crate::workspace::WorkspaceState;

/// A macro call with more lines is marked only if it is an assertion. It may make many tests.
const MAX_MARKED_LINES: u32 = 16;

/// A file that may have a test or its assertion.
struct TestFile<'a> {
    code: &'a TestCode,
    bodies: TestBodies<'a>,
}

/// Completes the failures of all tests but doctests.
pub fn add_test_code(failures: &mut [Diagnostic], state: &WorkspaceState, snapshots: &Snapshots) {
    let mut names = BTreeSet::new();
    for failure in failures.iter() {
        if let (Some(test), Some(root)) = (&failure.test, &failure.suite) {
            names.extend(module_files(test, root).into_iter().map(|(file, _)| file));
            names.extend(spans(failure).map(|span| span.file.to_string()));
        }
    }
    let sources = names.iter().filter_map(|name| state.source(name));
    let codes: Vec<TestCode> = sources.map(TestCode::from_file).collect();
    let mut files = HashMap::new();
    for code in &codes {
        let bodies = TestBodies::new(code.text());
        files.insert(&*code.source.name, TestFile { code, bodies });
    }
    for failure in failures.iter_mut().filter(|it| it.suite.is_some()) {
        complete(failure, &files, snapshots);
    }
}

fn complete(failure: &mut Diagnostic, files: &HashMap<&str, TestFile>, snapshots: &Snapshots) {
    let test = find_test(failure, files);
    if let Some(span) = &failure.span
        && let Some(file) = files.get(&*span.file)
        && let Some(whole) = file.whole_call(span)
    {
        failure.span = Some(whole);
    }
    let mut own_assertion = None;
    match test {
        Some((file, Test::Call(bytes))) => {
            if failure.span.as_ref().is_some_and(|it| it.start.line == 0) {
                failure.span = file.code.span(&bytes).or(failure.span.take());
            }
            file.code
                .add_input(failure, &file.bodies, (&bytes, None), &[]);
        }
        Some((file, Test::Function(function, cases))) => {
            let is_in_body = |offset: &usize| file.bodies.is_own(&function.body, *offset);
            let offsets: Vec<_> = spans(failure).map(|span| file.offset_of(span)).collect();
            let offset = offsets.iter().flatten().copied().find(is_in_body);
            if failure.span.as_ref().is_some_and(|it| it.start.line == 0) {
                failure.span = file.code.span(&function.name).or(failure.span.take());
            }
            let code = file.code;
            code.add_input(failure, &file.bodies, (&function.body, offset), &cases);
            // With parameters, the function is that of other tests too.
            if let Some(offset) = offset
                && offsets[0] == Some(offset)
                && cases.is_empty()
                && failure.level == Level::Error
            {
                code.offer_new_literal(failure, &file.bodies, (&function.body, offset));
                own_assertion = file.bodies.macro_call_at(offset).map(|call| (code, call));
            }
        }
        None => {}
    }
    snapshots.offer(failure, own_assertion);
}

/// What makes a test.
enum Test<'a> {
    /// A function, with the parameters and attributes from which a macro makes this case of it.
    Function(&'a TestFunction, Vec<Range<usize>>),
    /// The bytes of a macro call, or of one of its arguments.
    Call(Range<usize>),
}

fn find_test<'a>(
    failure: &Diagnostic,
    files: &'a HashMap<&str, TestFile<'a>>,
) -> Option<(&'a TestFile<'a>, Test<'a>)> {
    let (path, root) = (failure.test.as_deref()?, failure.suite.as_deref()?);
    // A macro may make a module of a function, with a test for each of its cases.
    let (parent, name) = path.rsplit_once("::").unwrap_or(("", path));
    for (path, case) in [(path, None), (parent, Some(name))] {
        if let Some((file, function)) = find_function(path, root, failure, files)
            && (case.is_none() || function.parameters.is_some())
        {
            return Some((file, Test::Function(function, case_parts(function, case))));
        }
    }
    let mut calls = Vec::new();
    for (file, scope) in module_files(path, root) {
        let Some(file) = files.get(&*file) else {
            continue;
        };
        let named = file.bodies.macro_calls_with(name).iter();
        let in_module = named.filter(|(modules, _)| *modules == scope);
        calls.extend(in_module.map(|(_, bytes)| (file, Test::Call(bytes.clone()))));
    }
    if calls.len() == 1 { calls.pop() } else { None }
}

/// Finds the function with a test's name that the failure is in, or else the one with its path.
fn find_function<'a>(
    path: &str,
    root: &str,
    failure: &Diagnostic,
    files: &'a HashMap<&str, TestFile<'a>>,
) -> Option<(&'a TestFile<'a>, &'a TestFunction)> {
    let name = path.rsplit("::").next()?.trim_start_matches("r#");
    let mut with_path = Vec::new();
    for (file, scope) in module_files(path, root) {
        let Some(file) = files.get(&*file) else {
            continue;
        };
        let named = file.bodies.functions_named(name).iter();
        with_path.extend(named.filter(|it| it.scope == scope).map(|it| (file, it)));
    }
    if with_path.len() == 1 {
        return with_path.pop();
    }
    // The outermost call of a backtrace is the test's.
    let span = spans(failure).last()?;
    let file = files.get(&*span.file)?;
    let offset = file.offset_of(span)?;
    let mut named = file.bodies.functions_named(name).iter();
    let function = named.find(|it| it.body.contains(&offset) && it.is_test)?;
    Some((file, function))
}

/// Lists a function's parameters and the attributes that give them values. Of those, a case such as
/// `case_2` has one.
fn case_parts(function: &TestFunction, case: Option<&str>) -> Vec<Range<usize>> {
    let Some(parameters) = function.parameters.clone() else {
        return Vec::new();
    };
    let numbered = case.and_then(|case| {
        let mut words = case.split('_');
        let name = words.next()?;
        let index = words.next()?.parse::<usize>().ok()?.checked_sub(1)?;
        let mut named = function.attributes.iter().filter(|(it, _)| it == name);
        named.nth(index)
    });
    let attributes = numbered.map_or(&function.attributes[..], std::slice::from_ref);
    let mut parts = vec![parameters];
    parts.extend(attributes.iter().map(|(_, bytes)| bytes.clone()));
    parts
}

/// Lists the files that may have a test's function, each with the inline modules that would be
/// around it there. `root` is the root file of the test's binary.
fn module_files(test: &str, root: &str) -> Vec<(String, String)> {
    let dir = &root[..root.rfind('/').map_or(0, |slash| slash + 1)];
    let mut modules: Vec<&str> = test.split("::").collect();
    modules.pop();
    let mut files = vec![(root.to_owned(), modules.join("::"))];
    for count in 1..=modules.len() {
        let (outer, inline) = modules.split_at(count);
        for end in [".rs", "/mod.rs"] {
            files.push((format!("{dir}{}{end}", outer.join("/")), inline.join("::")));
        }
    }
    files
}

/// Lists where a failure is, and then the calls that led there.
fn spans(failure: &Diagnostic) -> impl Iterator<Item = &Span> {
    let calls = failure.notes.iter().filter_map(|note| note.span.as_ref());
    failure.span.iter().chain(calls)
}

impl TestFile<'_> {
    /// Finds the byte of a span in this file. Insta names only a line, on which its macro is.
    fn offset_of(&self, span: &Span) -> Option<usize> {
        let source = &self.code.source;
        if span.file != source.name {
            return None;
        }
        let bytes = source.line_bytes(span.start.line)?;
        let line = &source.text[bytes.clone()];
        if let Some(chars) = span.start.column.checked_sub(1) {
            return Some(bytes.start + char_offset(line, chars as usize));
        }
        let is_assertion = |offset: &usize| {
            let call = self.bodies.macro_call_at(*offset);
            call.is_some_and(|call| call.name.contains("assert"))
        };
        let start = bytes.end - line.trim_start().len();
        Some(bytes.into_iter().find(is_assertion).unwrap_or(start))
    }

    /// Extends the place of a panic over the macro call that starts there.
    fn whole_call(&self, place: &Span) -> Option<Span> {
        let call = self.bodies.macro_call_at(self.offset_of(place)?)?;
        let span = self.code.span(&call.bytes)?;
        let is_short = span.end.line - span.start.line < MAX_MARKED_LINES;
        if !is_short && !call.name.contains("assert") {
            return None;
        }
        Some(span)
    }
}
