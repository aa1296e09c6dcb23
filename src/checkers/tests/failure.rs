//! Turns what one failed test printed into a diagnostic.

use std::collections::HashMap;

use crate::checkers::cargo::panic;
use crate::diagnostic::{Diagnostic, Level, Note, NoteKind, Reporter, Span, TEST_CODE};
use crate::text::split_place;
use crate::workspace::{Workspace, paths};

/// Each failed test with its captured output. Only a heading with a failed test's name counts, once.
pub fn outputs<'a, 'b>(failed: &[&'a str], body: &'b [&'a str]) -> Vec<(&'a str, &'b [&'a str])> {
    let mut starts: HashMap<&str, Option<usize>> = failed.iter().map(|name| (*name, None)).collect();
    let mut headings = Vec::new();
    for (index, line) in body.iter().enumerate() {
        let name = line.strip_prefix("---- ").and_then(|line| line.strip_suffix(" stdout ----"));
        if let Some(start @ None) = name.and_then(|name| starts.get_mut(name)) {
            *start = Some(headings.len());
            headings.push(index);
        }
    }
    let output = |nth: usize| &body[headings[nth] + 1..headings.get(nth + 1).copied().unwrap_or(body.len())];
    failed.iter().map(|name| (*name, starts[name].map_or(&body[..0], output))).collect()
}

pub fn diagnostic(name: &str, output: &[&str], fallback: &Span, workspace: &Workspace) -> Diagnostic {
    let doctest = doctest_place(name, workspace);
    let is_framing = |line: &&str| line.starts_with("Test executable failed") || matches!(*line, "stdout:" | "stderr:");
    let output: Vec<&str> = output.iter().copied().filter(|line| doctest.is_none() || !is_framing(line)).collect();
    let Reading { message, place, rest } = read(name, &output, doctest.is_some());

    let mut diagnostic = Diagnostic::new(Reporter::Cargo, Level::Error, message);
    diagnostic.code = Some(TEST_CODE.into());
    diagnostic.test = Some(name.into());
    let place = place.map(|(file, line, column)| (workspace.absolute(file), line, column));
    let (own, foreign): (Vec<_>, Vec<_>) =
        place.into_iter().partition(|(file, ..)| !paths::is_foreign(file, &workspace.root));
    let own = own.first().map(|(file, line, column)| Span::point(workspace.relative(file), *line, *column));
    diagnostic.span = match doctest {
        // Within a doctest, rustdoc's columns and often its lines are those of a generated file.
        Some(doctest) => own
            .filter(|own| own.file != doctest.file && workspace.owns(&workspace.absolute(&own.file)))
            .or(Some(doctest)),
        None => own.or_else(|| Some(fallback.clone())),
    };
    for (file, line, _) in foreign {
        let file = paths::slashed(&file);
        let within_crate =
            file.rfind("/src/").and_then(|src| file[..src].rfind('/')).map_or(&*file, |start| &file[start + 1..]);
        diagnostic.notes.push(Note::plain(NoteKind::Note, format!("panicked at {within_crate}:{line}")));
    }
    diagnostic.notes.extend(panic::tail(&rest).map(|tail| Note::plain(NoteKind::Output, tail)));
    diagnostic
}

struct Reading<'a> {
    message: String,
    place: Option<(&'a str, u32, u32)>,
    rest: Vec<&'a str>,
}

fn read<'a>(name: &str, output: &[&'a str], is_doctest: bool) -> Reading<'a> {
    let last = |start: &str| output.iter().rposition(|line| line.starts_with(start));
    let ends = output.iter().rposition(|line| !line.is_empty());
    if let Some(index) = last("note: test did not panic as expected").filter(|index| Some(*index) == ends) {
        let place = output[index].split_once(" at ").and_then(|(_, place)| split_place(place));
        return Reading {
            message: "the test did not panic as expected".to_owned(),
            place,
            rest: output[..index].to_vec(),
        };
    }
    if is_doctest && last("Couldn't compile the test").is_some() {
        let errors =
            output.iter().copied().filter(|line| line.starts_with("error") && !line.contains("aborting due to"));
        let mut errors: Vec<&str> = errors.collect();
        errors.dedup();
        let source = output
            .iter()
            .filter_map(|line| line.split_once(" | "))
            .find(|(number, _)| number.trim().parse::<u32>().is_ok());
        let message = format!("the doctest does not compile: {}", errors.join("\n"));
        return Reading { message, place: None, rest: source.map(|(_, line)| line).into_iter().collect() };
    }
    let returned = last("Error: ");
    let panicked_itself = last(&format!("thread '{}' ", if is_doctest { "main" } else { name }));
    if let Some(panic) = panic::find(output, if is_doctest { "main" } else { name })
        .filter(|_| panicked_itself.is_some() || returned.is_none())
    {
        let mut message = panic.message.join("\n");
        let mut rest = panic.rest;
        if let Some(index) = rest.iter().position(|line| line.starts_with("note: panic did not contain")) {
            let expected = rest
                .drain(index..)
                .find_map(|line| line.trim().strip_prefix("expected substring: "))
                .unwrap_or_default();
            message = format!("the panic does not contain {expected}: {message}");
        }
        return Reading { message, place: Some((panic.file, panic.line, panic.column)), rest };
    }
    match returned.or(ends) {
        Some(index) => Reading {
            message: panic::tail(&output[index..]).unwrap_or_default(),
            place: None,
            rest: output[..index].to_vec(),
        },
        None => Reading { message: "the test failed without any output".to_owned(), place: None, rest: Vec::new() },
    }
}

/// From `src/lib.rs - Parser::new (line 12)`.
fn doctest_place(name: &str, workspace: &Workspace) -> Option<Span> {
    let (file, rest) = name.split_once(" - ")?;
    let line = rest.rsplit_once("(line ")?.1.split(')').next()?.parse().ok()?;
    Some(Span::point(workspace.relative(&workspace.absolute(file)), line, 0))
}
