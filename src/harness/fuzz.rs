//! Feeds arbitrary text to the product's own parsers. Each target panics if a promise is broken.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::path::Path;

use futures::executor::block_on;

use crate::analyzer::frames::{Frame, read_frame};
use crate::analyzer::positions::{Encoding, PositionMap};
use crate::api::{Changelog, DependencyKind, source_in_page};
use crate::cfgs::offsets_for_fuzzing;
use crate::checkers::replay::{self, Program};
use crate::diagnostic::{Edit, Filter, Findings, SourceFile};
use crate::enrich::dependencies::{Addition, ManifestChange, manifest_edits};
use crate::enrich::objection_to_edit;
use crate::hook::SeenReport;
use crate::lsp::{CodeTracker, TextTracker};
use crate::options::{Budget, Format, Frontend, View};
use crate::report::{self, Extras, format};
use crate::syntax::library::{
    CrateOrigin, CrateSource, ForeignMacro, index_crate, signature_shape, whole_docs,
};
use crate::syntax::{
    self, Extent, Impact, Interface, ListKind, ParsedFile, Parser, RewriteInput, Rule, Statements,
};
use crate::text::{acts_on_terminal, tokens};

/// `target` names a directory of `fuzz/seeds`.
pub fn fuzz(target: &str, text: &str) {
    let exit_code = if text.len().is_multiple_of(4) { 0 } else { 101 };
    match target {
        "messages" | "stderr" => render(&replay::cargo_output(Program::Build, text, exit_code)),
        "tests" => {
            let (code, message) = text.split_once('\0').unwrap_or((text, text));
            replay::failure_at_each_call(code, message);
            assert!(replay::count_doctest_lines(text) <= text.lines().count());
            for program in [Program::TestBinaries, Program::Tests, Program::Nextest] {
                render(&replay::cargo_output(program, text, exit_code));
            }
        }
        "tools" => {
            let (printed, file) = text.split_once('\0').unwrap_or((text, ""));
            render(&replay::tool_output(printed, file));
        }
        "reports" => replay::saved_report(text).iter().for_each(render),
        "cfgs" => {
            let (old, new) = text.split_once('\0').unwrap_or(("", text));
            assert_eq!(
                Interface::new(new).impact_since(&Interface::new(new)),
                Impact::Bodies
            );
            assert!(
                offsets_for_fuzzing(old, new)
                    .into_iter()
                    .all(|offset| new.is_char_boundary(offset))
            );
        }
        "answers" => {
            let is_verdict = |status: &&str| text.contains(status);
            let is_read = SeenReport::parse(text, Path::new("")).is_some();
            assert!(!is_read || ["ok", "failed", "\\u"].iter().any(is_verdict));
        }
        "frames" => frames(text.as_bytes()),
        "positions" => positions(text),
        "library" => library(text),
        "patterns" => patterns(text),
        "manifest" => manifest(text),
        other => panic!("`{other}` is not a directory of fuzz/seeds"),
    }
}

/// The framing of LSP. Each frame must use up some of the stream, and none may hold more than that.
fn frames(mut stream: &[u8]) {
    let mut left = stream.len();
    while let Some(frame) = block_on(read_frame(&mut stream)).expect("memory can be read") {
        frame.error_response();
        let (Frame::Whole(body) | Frame::TooLarge(body)) = frame;
        assert!(body.len() < left - stream.len());
        left = stream.len();
    }
}

/// All that reads a dependency's files. Every module of the library has the same text.
fn library(text: &str) {
    // Every path has the same text, so without a count the tree of modules would have no end.
    let files_left = Cell::new(200_u32);
    let read = |_: &str| {
        files_left.set(files_left.get().checked_sub(1)?);
        Some(text.to_owned())
    };
    let target_cfg = BTreeSet::from(["unix".to_owned()]);
    let mut source = CrateSource {
        root: Path::new("src/lib.rs"),
        read: &read,
        target_cfg: &target_cfg,
        out_dir: None,
        foreign_macro: &|path| {
            files_left.set(files_left.get().checked_sub(1)?);
            Some(ForeignMacro {
                krate: (*path.first()?).to_owned(),
                rules: text.to_owned(),
            })
        },
        origin: CrateOrigin::Dependency,
    };
    let index = index_crate(&source);
    assert!(
        index
            .items
            .iter()
            .enumerate()
            .skip(1)
            .all(|(number, item)| item.parent < number)
    );
    source.origin = CrateOrigin::Own;
    whole_docs(&source, 1);
    for item in &index.items {
        signature_shape(item, "Owner");
    }
    Changelog::parse(text, Path::new("")).successors("", "old");
    source_in_page(text);
    rust_file(text);
}

/// All that reads one Rust file. Each range that comes back must be a part of the text.
fn rust_file(text: &str) {
    let source = SourceFile::new("a.rs", text.to_owned());
    let file = ParsedFile::new(source.into(), &Parser::default());
    let tokens = syntax::tokenize(text);
    let first_tokens = &tokens[..tokens.len().min(20)];
    let statements = Statements::new(text);
    let surroundings = syntax::Surroundings::new(&file.source);

    let mut ranges = syntax::comments(text);
    ranges.extend(
        syntax::items(&tokens)
            .iter()
            .map(syntax::Item::bytes_with_gap),
    );
    for definition in file.definitions.iter() {
        // The name that `a::{self}` imports stands before it.
        if definition.kind != syntax::ItemKind::Import {
            ranges.push(definition.range.start..definition.name_range.start);
        }
        ranges.push(definition.name_range.end..definition.range.end);
        ranges.push(definition.header_end..definition.range.end);
    }
    let mentions = syntax::mentions(text, |name| first_tokens.iter().any(|it| it.text == name));
    ranges.extend(mentions.into_iter().map(|mention| mention.bytes));
    for word in crate::text::words(text).take(5) {
        let in_markdown = syntax::occurrences_in_markdown(text, word);
        for found in syntax::occurrences(text, word)
            .into_iter()
            .chain(in_markdown)
        {
            assert_eq!(text.get(found.bytes), Some(word));
        }
        syntax::type_aliases(text, word);
    }
    for token in first_tokens {
        ranges.push(syntax::start_with_preamble(text, token.start)..token.start);
        ranges.extend(statements.enclosing(&token.bytes()));
        ranges.extend(surroundings.named_closures(&token.bytes(), 0));
        surroundings.statement_lines(&token.bytes());
        surroundings.match_lines(&token.bytes());
        surroundings.is_in_whole_call(&token.bytes());
        for kind in [ListKind::Types, ListKind::Expressions] {
            syntax::argument_list(&text[token.start..], kind);
            syntax::count_arguments(&text[token.start..], kind);
        }
    }
    assert!(ranges.into_iter().all(|bytes| text.get(bytes).is_some()));

    syntax::imports_in(text);
    let macros = syntax::MacroUses::find(text);
    for found in macros.all.iter().take(20) {
        assert_eq!(macros.text_exposing(found).len(), text.len());
    }
    syntax::included_paths(text, &|_| None);
    for line in 0..40 {
        syntax::header_at(&file.source, line);
    }
    edit_each_line(&file.source);
}

/// A pattern, a template and a file. The pattern as its own template changes nothing.
fn patterns(text: &str) {
    // The product parses in a child process, which deep nesting may kill.
    const MAX_TOKENS: usize = 400;
    let mut parts = text.splitn(3, '\0');
    let [pattern, template, code] = [(); 3].map(|()| parts.next().unwrap_or_default());
    if tokens(text).count() > MAX_TOKENS {
        return;
    }
    let input = RewriteInput {
        text: code.to_owned(),
        ..RewriteInput::default()
    };
    // A template's own comments are added to each match.
    if let Ok(rule) = Rule::parse(pattern, pattern)
        && syntax::comments(pattern).is_empty()
    {
        let same = syntax::rewrite_text(&rule, &input).expect("the text parses as it did");
        assert_eq!(same.text, code);
    }
    if let Ok(rule) = Rule::parse(pattern, template)
        && let Ok(result) = syntax::rewrite_text(&rule, &input)
    {
        let has_errors = |text| syntax::parse_outline(text, &[]).has_errors;
        assert!(has_errors(code) || !has_errors(&result.text));
    }
}

fn manifest(text: &str) {
    let (source, key) = (
        SourceFile::new("Cargo.toml", text.to_owned()),
        "dep".to_owned(),
    );
    edit_each_line(&source);
    let section = DependencyKind::Normal;
    let changes = [
        ManifestChange::Features {
            key: key.clone(),
            features: vec!["new".to_owned()],
            section,
        },
        ManifestChange::Add {
            key: "other".to_owned(),
            addition: Addition::Version("1".to_owned()),
            section,
        },
        ManifestChange::Add {
            key,
            addition: Addition::From(DependencyKind::Development),
            section,
        },
    ];
    for change in changes {
        let edits = manifest_edits(&change, &source, &|_| true).unwrap_or_default();
        assert!(
            edits
                .iter()
                .all(|edit| text.get(edit.span.bytes()).is_some())
        );
    }
}

/// Holds the removal of each of the first lines, and an insertion before it, to the safety rule.
fn edit_each_line(source: &SourceFile) {
    for bytes in (1..40).filter_map(|line| source.line_bytes(line)) {
        for (bytes, new) in [(bytes.start..bytes.start, "use a::b;\n"), (bytes, "")] {
            let old = source.text[bytes.clone()].into();
            if let Some(span) = source.span(bytes) {
                objection_to_edit(
                    source,
                    &Edit {
                        span,
                        old,
                        new: new.into(),
                    },
                );
            }
        }
    }
}

fn positions(text: &str) {
    let (old, new) = text.split_once('\0').unwrap_or((text, ""));
    let tracker = TextTracker::between(old, new);
    let code_tracker = CodeTracker::between(old, new);
    syntax::unpaired_quote(old);
    let indexes = [Encoding::Utf8, Encoding::Utf16, Encoding::Utf32]
        .map(|encoding| PositionMap::for_editor(old.into(), encoding));
    let source = SourceFile::new("a.rs", old.to_owned());
    for (offset, c) in old.char_indices() {
        let range = offset..offset + c.len_utf8();
        assert!(
            tracker
                .follow(&range)
                .is_none_or(|moved| new[moved] == old[range.clone()])
        );
        assert!(
            code_tracker
                .follow(&range, Extent::WithoutBody)
                .is_none_or(|moved| new.get(moved).is_some())
        );
        tracker.has_insertion(offset, &old[range.clone()], new);
        if let Some(span) = source.span(range) {
            span.matches_text(new);
        }
        let is_inside_line_ending = c == '\n' && old[..offset].ends_with('\r');
        for lines in &indexes {
            assert_eq!(
                lines.offset(lines.position(offset)),
                offset - usize::from(is_inside_line_ending)
            );
            assert!(old.is_char_boundary(
                lines.offset(lsp_types::Position::new(offset as u32 % 7, c as u32))
            ));
        }
    }
}

/// Whatever was read must fit the smallest budget, and print in every format without a raw control.
fn render(findings: &Findings) {
    let smallest = Budget {
        records: 20,
        bytes: Budget::MIN_BYTES,
    };
    for format in [
        Format::Json,
        Format::Text,
        Format::Human,
        Format::Github,
        Format::Sarif,
    ] {
        for view in [
            View::new(format, smallest, Frontend::Cli),
            View::new(format, Budget::UNLIMITED, Frontend::Cli).in_full(),
        ] {
            let text = format::render(
                format,
                &report::build(findings, &Extras::default(), &Filter::default(), &view),
                ".",
            );
            assert!(
                text.len() <= view.budget.bytes || !matches!(format, Format::Json | Format::Text)
            );
            // Colours are the one thing that may act on a terminal.
            let plain = if format == Format::Human {
                text.replace("\x1b[", "")
            } else {
                text
            };
            assert!(!plain.contains(acts_on_terminal));
        }
    }
}

#[test]
fn every_seed_keeps_the_promises() {
    let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/seeds");
    for target in seeds.read_dir().unwrap().map(Result::unwrap) {
        for seed in target.path().read_dir().unwrap() {
            fuzz(
                target.file_name().to_str().unwrap(),
                &std::fs::read_to_string(seed.unwrap().path()).unwrap(),
            );
        }
    }
}
