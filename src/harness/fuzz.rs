//! Feeds arbitrary text to the product's own parsers. Each target panics if a promise is broken.

use crate::analyzer::positions::{Encoding, PositionMap};
use crate::checkers::replay;
use crate::diagnostic::{Filter, Findings, SourceFile};
use crate::lsp::Drift;
use crate::options::{Budget, Format, Spelling, View};
use crate::report::{self, Extras, format};
use crate::text::acts_on_terminal;

/// `target` names a folder of `fuzz/seeds`.
pub fn fuzz(target: &str, text: &str) {
    let exit_code = if text.len().is_multiple_of(4) { 0 } else { 101 };
    match target {
        "messages" | "stderr" => render(&replay::of_build(text, exit_code)),
        "tests" => {
            render(&replay::of_test_binaries(text, exit_code));
            render(&replay::of_tests(text, exit_code));
        }
        "positions" => positions(text),
        other => panic!("`{other}` is not a folder of fuzz/seeds"),
    }
}

fn positions(text: &str) {
    let (old, new) = text.split_once('\0').unwrap_or((text, ""));
    let drift = Drift::between(old, new);
    let indexes =
        [Encoding::Utf8, Encoding::Utf16, Encoding::Utf32].map(|encoding| PositionMap::of_editor(old.into(), encoding));
    let source = SourceFile::new("a.rs", old.to_owned());
    for (offset, c) in old.char_indices() {
        let range = offset..offset + c.len_utf8();
        assert!(drift.follow(&range).is_none_or(|moved| new[moved] == old[range.clone()]));
        drift.has_insertion(offset, &old[range.clone()], new);
        if let Some(span) = source.span(range) {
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
fn render(findings: &Findings) {
    let smallest = Budget { records: 20, bytes: Budget::MIN_BYTES };
    for format in [Format::Json, Format::Text, Format::Human, Format::Github, Format::Sarif] {
        for view in [
            View::new(format, smallest, Spelling::Flags),
            View::new(format, Budget::UNLIMITED, Spelling::Flags).in_full(),
        ] {
            let text =
                format::render(format, &report::report(findings, &Extras::default(), &Filter::default(), &view), ".");
            assert!(text.len() <= view.budget.bytes || !matches!(format, Format::Json | Format::Text));
            // Colours are the one thing that may act on a terminal.
            let plain = if format == Format::Human { text.replace("\x1b[", "") } else { text };
            assert!(!plain.contains(acts_on_terminal));
        }
    }
}

#[test]
fn every_seed_keeps_the_promises() {
    let seeds = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/seeds");
    for target in seeds.read_dir().unwrap().map(Result::unwrap) {
        for seed in target.path().read_dir().unwrap() {
            fuzz(target.file_name().to_str().unwrap(), &std::fs::read_to_string(seed.unwrap().path()).unwrap());
        }
    }
}
