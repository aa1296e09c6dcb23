//! Properties of any report, from any diagnostics under any budget, and what goes first when that is
//! short.

use std::collections::BTreeSet;

use proptest::prelude::*;
use serde_json::Value;

use super::{Extras, build, format};
use crate::diagnostic::{Blocked, *};
use crate::fix::FixSummary;
use crate::options::{Budget, Format, Frontend, View};

fn text() -> impl Strategy<Value = String> {
    prop_oneof![
        6 => "(a::|b::)?[ab]",
        2 => "[\"\\\\\n\u{1b}\u{9b}é🦀«]{1,8}",
        1 => "[x\u{1}🦀]{300,900}",
    ]
}

fn span() -> impl Strategy<Value = Span> {
    ("src/[ab]\\.rs", text(), 0..40usize).prop_map(|(file, line, lines_before)| {
        let text = format!("{}{line}", "\n".repeat(lines_before));
        SourceFile::new(file, text.clone())
            .span(lines_before..text.len())
            .unwrap()
    })
}

prop_compose! {
    fn diagnostic()(
        is_error in any::<bool>(),
        code in prop::option::of("E030[1-9]|lint_[a-d]"),
        message in text(),
        span in prop::option::weighted(0.9, span()),
        notes in prop::collection::vec((text(), prop::option::of(span())), 0..3),
        fixes in prop::collection::vec((text(), span(), text()), 0..3),
        calls in prop::collection::btree_set(span(), 0..2),
    ) -> Diagnostic {
        let note = |(text, span): (String, _)| Note::new(NoteKind::Note, text, span);
        let suggestion = |(help, span, new): (String, Span, String)| {
            let edits = vec![Edit { old: span.covered_text().into(), new: new.into(), span }];
            let safety = Safety::MachineApplicable;
            Suggestion { help: help.into(), safety, edits, relevance: Relevance::Useful }
        };
        let level = if is_error { Level::Error } else { Level::Warning };
        Diagnostic {
            code: code.map(Into::into),
            notes: notes.into_iter().map(note).collect(),
            suggestions: fixes.into_iter().map(suggestion).collect(),
            span,
            macro_calls: calls,
            ..Diagnostic::new(Reporter::Compiler, level, message)
        }
    }
}

prop_compose! {
    fn view()(
        records in 0..40usize,
        bytes in 1_000..6_000usize,
        full in any::<bool>(),
        only in prop::option::of("error|E0301|lint_a"),
    ) -> View {
        let view = View::new(Format::Json, Budget { records, bytes }, Frontend::Cli);
        View { full, only: only.into_iter().collect(), ..view }
    }
}

/// Renders a report in which `frame` is every text around the records.
fn render(diagnostics: &[Diagnostic], view: &View, frame: &str) -> String {
    let mut merged = DiagnosticSet::default();
    for diagnostic in diagnostics {
        merged.add(diagnostic.clone());
    }
    let mut findings = Findings::new(Status::Failed, merged.into_sorted(), |_| true);
    findings.unchecked.blocked = (0..12)
        .map(|n| Blocked::Package(format!("{frame}{n}")))
        .collect();
    let ends = [
        StepEnd::Exited(0),
        StepEnd::Exited(1),
        StepEnd::Skipped(frame.to_owned()),
    ];
    findings.steps = ends
        .map(|end| StepSummary {
            command_line: frame.to_owned(),
            title: frame.to_owned(),
            end,
        })
        .into();
    let fixed = FixSummary {
        diff: frame.repeat(5),
        files: (1..4).map(|n| frame.repeat(n)).collect(),
        ..FixSummary::default()
    };
    let explanations = [("E0301".to_owned(), frame.repeat(9))].into();
    let extras = Extras {
        root: Some(frame.to_owned()),
        fixed: Some(fixed),
        explanations,
        ..Extras::default()
    };
    let filter = Filter {
        only: view.only.clone(),
        ..Filter::default()
    };
    format::render(view.format, &build(&findings, &extras, &filter, view), "")
}

/// Returns some diagnostics, and the same twice over in another order.
fn plain_and_shuffled() -> impl Strategy<Value = (Vec<Diagnostic>, Vec<Diagnostic>)> {
    prop::collection::vec(diagnostic(), 0..30).prop_flat_map(|mut diagnostics| {
        // Copies from another target: the same problem with another level and other notes.
        let copy = |other: &Diagnostic| Diagnostic {
            level: Level::Warning,
            notes: Vec::new(),
            macro_calls: BTreeSet::new(),
            ..other.clone()
        };
        diagnostics.extend(diagnostics.iter().step_by(3).map(copy).collect::<Vec<_>>());
        let doubled = [diagnostics.clone(), diagnostics.clone()].concat();
        (Just(diagnostics), Just(doubled).prop_shuffle())
    })
}

/// Returns the values of an object, and none if it is absent.
fn values(object: &Value) -> impl Iterator<Item = &Value> {
    object.as_object().into_iter().flat_map(|map| map.values())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, ..crate::testing::seeded() })]

    #[test]
    fn it_is_json_within_its_budget_and_its_counts_add_up(
        diagnostics in prop::collection::vec(diagnostic(), 0..40),
        view in view(),
        frame in text(),
    ) {
        let text = render(&diagnostics, &view, &frame);
        prop_assert!(text.len() <= view.budget.bytes);
        let report: Value = serde_json::from_str(&text).unwrap();
        let records = report["diagnostics"].as_array().unwrap();
        prop_assert!(records.len() <= view.budget.records);
        prop_assert!(records.is_sorted_by_key(|record| record["level"] != "error"));
        let count = |record: &Value| record["count"].as_u64().unwrap_or(1);
        for (level, key) in [("error", "errors"), ("warning", "warnings")] {
            let listed = records.iter().filter(|record| record["level"] == level).map(count);
            let omitted = values(&report["omitted"][key]).map(|count| count.as_u64().unwrap());
            prop_assert_eq!(&report[key], listed.chain(omitted).sum::<u64>());
        }
        for record in records {
            let also = values(&record["also"]).flat_map(|list| list.as_array().unwrap()).count();
            let more = record["more"].as_u64().unwrap_or(0);
            prop_assert_eq!(count(record), 1 + also as u64 + more);
            for list in values(&record["also"]) {
                prop_assert!(list.as_array().unwrap().windows(2).all(|pair| pair[0] != pair[1]));
            }
        }
    }

    #[test]
    fn text_keeps_its_budget_and_its_first_word(
        diagnostics in prop::collection::vec(diagnostic(), 0..20),
        view in view(),
        frame in text(),
    ) {
        let text = render(&diagnostics, &View { format: Format::Text, ..view.clone() }, &frame);
        prop_assert!(text.len() <= view.budget.bytes && text.starts_with("failed: "));
        prop_assert!(!text.contains(crate::text::acts_on_terminal));
    }

    #[test]
    fn shuffling_and_repeating_the_messages_changes_nothing(
        (diagnostics, shuffled) in plain_and_shuffled(),
        view in view(),
    ) {
        prop_assert_eq!(render(&diagnostics, &view, "x"), render(&shuffled, &view, "x"));
    }
}

/// Makes a problem of errors in `text`, each given by its marked code, its code and its message.
fn problem(text: &str, errors: &[(&str, &str, &str)]) -> Problem {
    let file = SourceFile::new("a.rs", text.to_owned());
    let error = |&(marked, code, message): &(&str, &str, &str)| {
        let start = text.find(marked).unwrap();
        Diagnostic {
            span: file.span(start..start + marked.len()),
            code: Some(code.into()),
            ..Diagnostic::new(Reporter::Compiler, Level::Error, message)
        }
    };
    let mut errors: Vec<Diagnostic> = errors.iter().map(error).collect();
    errors.sort();
    Problem::new("abcde".to_owned(), errors)
}

fn render_problems(problems: &[Problem], format: Format, bytes: usize) -> String {
    let mut findings = Findings::new(Status::Failed, Vec::new(), |_| true);
    findings.problems = problems.to_vec();
    let view = View::new(format, Budget { records: 20, bytes }, Frontend::Cli);
    let report = build(&findings, &Extras::default(), &Filter::default(), &view);
    format::render(format, &report, "")
}

#[test]
fn only_a_bound_is_taken_to_repeat_at_the_calls_around_it() {
    let nested = |code| {
        let marked = ["opt", "opt(tag(1))", "tag(1)", "1"];
        [problem(
            "opt(tag(1))",
            &marked.map(|it| (it, code, "wrong")),
        )]
    };
    insta::assert_snapshot!(render_problems(&nested("E0277"), Format::Text, 1_000), @r"
    failed: 4 errors
    E0277 a.rs:1:9 ×4: wrong
    1 opt(tag(«1»))
    also 3 more at or around these places
    ");
    let json = render_problems(&nested("E0277"), Format::Json, 1_000);
    let locations = r#""count":4,"also":{"a.rs":["1:1","1:5"]},"more":1"#;
    assert!(json.contains(locations), "{json}");
    insta::assert_snapshot!(render_problems(&nested("E0308"), Format::Text, 1_000), @r"
    failed: 4 errors
    E0308 a.rs:1:1 ×4: wrong
    1 «opt»(«tag(1)») ← `1`: also
    also 1 more at or around these places
    ");
}

#[test]
fn a_message_is_not_repeated_for_each_type() {
    let with_types = |padding: usize| {
        let found = |name: &str| format!("expected function, found `{}`", name.repeat(padding));
        let [a, b, c] = ["A", "B", "C"].map(found);
        let errors = [
            ("a", "E0618", &*a),
            ("b", "E0618", &*b),
            ("c", "E0618", &*c),
            ("d", "E0425", "cannot find function `d`"),
        ];
        let problem = problem("a(i)\nb(i)\nc(i)\nd(i)", &errors);
        let text = render_problems(&[problem], Format::Text, 1_000);
        text.lines().skip(2).collect::<Vec<_>>().join("\n")
    };
    insta::assert_snapshot!(with_types(1), @r"
    1 «a»(i)
    2 «b»(i) ← also for `B`
    3 «c»(i) ← also for `C`
    4 «d»(i) ← E0425 cannot find function `d`
    ");
    insta::assert_snapshot!(with_types(150), @r"
    1 «a»(i)
    2 «b»(i)
    3 «c»(i)
    4 «d»(i) ← E0425 cannot find function `d`
    note: other names or types at 2 more places: see --only abcde
    ");
}

#[test]
fn stock_notes_go_first_then_the_compilers_and_ours_last() {
    let padding = "x".repeat(300);
    let note = |text: &str| Note::plain(NoteKind::Note, format!("{text} {padding}"));
    let problems = ["a", "b"].map(|name| {
        let mut problem = problem("a\nb", &[(name, "E0277", name)]);
        problem.api_notes.push(note(&format!("ours on {name}")));
        problem.diagnostics[0].notes = vec![
            note(&format!("for local types consider {name}")),
            note("shared"),
            note(&format!("rustc on {name}")),
        ];
        problem
    });
    let counts = |bytes| {
        let text = render_problems(&problems, Format::Text, bytes);
        ["local types", "shared", "rustc on", "ours on", "E0277 a.rs"]
            .map(|part| text.matches(part).count())
    };
    assert_eq!(counts(3_000), [2, 2, 2, 2, 2]);
    assert_eq!(counts(2_000), [0, 1, 2, 2, 2]);
    assert_eq!(counts(1_000), [0, 0, 0, 2, 2]);
}

#[test]
fn other_locations_have_their_lines_while_the_budget_lasts() {
    let names: Vec<String> = (100..300).map(|number| format!("v{number}")).collect();
    let text = names.join(" + some_other_code_on_its_line;\n");
    let errors: Vec<_> = names.iter().map(|it| (&**it, "E0616", "wrong")).collect();
    let problems = [problem(&text, &errors)];
    let render = |bytes| render_problems(&problems, Format::Text, bytes);
    assert_eq!(render(20_000).matches('«').count(), 200);
    let shorter = render(3_000);
    assert!(shorter.contains("\n20 «v119»") && shorter.contains(" 199:1 200:1\n"));
    assert!(render(1_000).contains(" more: see --only abcde"));
}

#[test]
fn a_cause_leads_the_errors_that_follow_from_it_earlier_in_the_source() {
    let errors = [("b(c)", "E0277", "unknown"), ("c", "E0425", "missing")];
    let mut problem = problem(
        "a\nb(c)",
        &[&errors[..], &[("a", "E0277", "unknown")]].concat(),
    );
    problem.diagnostics.rotate_right(1);
    insta::assert_snapshot!(render_problems(&[problem], Format::Text, 1_000), @r"
    failed: 3 errors
    E0425 a.rs:2:3 ×3: missing
    1 «a»
    2 b(«c»)
    also 1 more at or around these places
    ");
}
