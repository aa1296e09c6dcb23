//! Feeds arbitrary text to the product's own parsers. `FUZZ_TARGET` picks one; see `scripts/fuzz`.
//!
//! The product has no library, so its modules are compiled in here, most of them unused.
#![no_main]
#![allow(dead_code, unused_imports)]

#[path = "../../src/cargo"]
mod cargo {
    pub mod command;
    pub mod convert;
    pub mod libtest;
    pub mod linker;
    pub mod panic;
    pub mod reader;
    pub mod stderr;
    pub mod test_failure;
    pub mod test_output;
    pub mod test_tally;
    pub mod wire;
}
#[path = "../../src/diagnostic/mod.rs"]
mod diagnostic;
#[path = "../../src/lsp/drift.rs"]
mod drift;
#[path = "../../src/options/mod.rs"]
mod options;
#[path = "../../src/analyzer/positions.rs"]
mod positions;
#[path = "../../src/process.rs"]
mod process;
#[path = "../../src/report/mod.rs"]
mod report;
#[path = "../../src/workspace/mod.rs"]
mod workspace;

use std::sync::LazyLock;

use cargo::reader::{Line, Reader};
use diagnostic::{Diagnostic, Merged, fold};
use options::{Budget, CargoArgs, Checker, Spelling, View};
use positions::{Encoding, LineIndex};
use report::format::{github, human, json, sarif};
use report::{Context, Filter, Findings, Selection};
use workspace::Workspace;

static TARGET: LazyLock<String> = LazyLock::new(|| std::env::var("FUZZ_TARGET").unwrap_or_default());
static WORKSPACE: LazyLock<Workspace> = LazyLock::new(|| Workspace::bare("/fuzz/demo".into()));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    match TARGET.as_str() {
        "messages" => messages(&text),
        "stderr" => stderr(&text),
        "tests" => tests(&text),
        "positions" => positions(&text),
        other => panic!("FUZZ_TARGET is `{other}`, not messages, stderr, tests or positions"),
    }
});

fn messages(text: &str) {
    let (mut reader, mut merged) = (Reader::new(&WORKSPACE.root, true), Merged::default());
    for line in text.lines() {
        if let Line::Diagnostic(diagnostic) = reader.read(line) {
            merged.add(*diagnostic);
        }
    }
    render(reader.finish(merged));
}

fn stderr(text: &str) {
    let lines: Vec<String> = text.lines().map(str::to_owned).collect();
    let (workspace, has_errors) = (&*WORKSPACE, text.len().is_multiple_of(2));
    let context = cargo::stderr::Context {
        workspace,
        dir: &workspace.root,
        has_compiler_errors: has_errors,
        has_stray_errors: has_errors,
    };
    render(cargo::stderr::diagnostics(&lines, &context));
}

fn tests(text: &str) {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> =
        LazyLock::new(|| tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap());
    let binaries = ["one", "two"].map(|name| (format!("/fuzz/{name}").into(), "/fuzz/demo/src/lib.rs".into()));
    let mut output = cargo::test_output::TestOutput::expecting(binaries.into(), ["demo".to_owned()].into());
    text.lines().for_each(|line| _ = output.read(line));
    let invocation = cargo::command::Invocation { dir: "/".into(), checker: Checker::Test, args: CargoArgs::default() };
    render(RUNTIME.block_on(output.finish(&invocation, &WORKSPACE, text.len().is_multiple_of(4))).1);
}

fn positions(text: &str) {
    let (old, new) = text.split_once('\0').unwrap_or((text, ""));
    let drift = drift::Drift::between(old, new);
    let indexes =
        [Encoding::Utf8, Encoding::Utf16, Encoding::Utf32].map(|encoding| LineIndex::new(old.into(), encoding));
    for (offset, c) in old.char_indices() {
        let range = offset..offset + c.len_utf8();
        assert!(drift.follow(&range).is_none_or(|moved| new[moved] == old[range.clone()]));
        drift.has_insertion(offset, &old[range.clone()], new);
        if let Some(span) = diagnostic::Span::of_bytes("a.rs".into(), old, range) {
            span.holds_in(new);
        }
        let is_inside_line_ending = c == '\n' && old[..offset].ends_with('\r');
        for lines in &indexes {
            assert_eq!(lines.offset(lines.position(offset)), offset - usize::from(is_inside_line_ending));
            assert!(old.is_char_boundary(lines.offset(lsp_types::Position::new(offset as u32 % 7, c as u32))));
        }
    }
}

/// Whatever was read must fit the smallest budget, and print in every format without a raw control.
fn render(diagnostics: Vec<Diagnostic>) {
    let findings = Findings { problems: fold(diagnostics), ..Findings::default() };
    let small = View::new(Budget { records: 20, bytes: Budget::MIN_BYTES }, Spelling::Flags);
    let full = View { full: true, ..View::new(Budget::UNLIMITED, Spelling::Flags) };
    let [small, full] =
        [small, full].map(|view| Selection::new(&findings, &[], &Filter::default(), &view).report(&Context::default()));
    assert!(json::render(&small).len() <= Budget::MIN_BYTES);
    for text in [json::render(&small), github::render(&full, "."), sarif::render(&full, ".")] {
        assert!(!text.contains(diagnostic::words::acts_on_terminal));
    }
    assert!(!human::render(&small).contains(['\x07', '\r', '\u{9b}']));
}
