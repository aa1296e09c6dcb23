//! Recorded cargo output, through every format.
use crate::cargo::reader::{Line, Reader};
use crate::cargo::{Invocation, stderr, test_output::TestOutput};
use crate::diagnostic::{Level, Merged, fold};
use crate::options::{Budget, CargoArgs, Checker, Spelling, View};
use crate::report::format::{github, human, json, sarif};
use crate::report::{Context, Filter, Findings, Selection, Status};
use crate::workspace::Workspace;

async fn findings(recording: &str) -> Findings {
    let mut lines = recording.lines();
    let (checker, exit) = lines.next().unwrap().split_once(' ').unwrap();
    let workspace = Workspace::bare("/demo".into());
    let invocation = Invocation { dir: "/demo".into(), checker: Checker::Test, args: CargoArgs::default() };
    let (mut reader, mut merged, mut tests) = (Reader::new(&workspace.root, false), Merged::default(), None);
    for line in lines.by_ref() {
        match reader.read(line) {
            Line::Diagnostic(diagnostic) => merged.add(*diagnostic),
            Line::Text => reader.keep_text(line),
            Line::OtherJson => {}
        }
        if checker == "test" && matches!(stderr::status_of(line), Some(("Finished", _))) {
            break;
        }
    }
    let has_errors = merged.iter().any(|diagnostic| diagnostic.level == Level::Error);
    let context = stderr::Context {
        workspace: &workspace,
        dir: &workspace.root,
        has_compiler_errors: has_errors,
        has_stray_errors: has_errors && reader.build.has_compiler_lines,
    };
    for diagnostic in stderr::diagnostics(&reader.take_text(), &context) {
        merged.add(diagnostic);
    }
    if checker == "test" {
        let mut output = TestOutput::new(&reader.build, &invocation, &workspace);
        for line in lines {
            output.read(line);
        }
        let (totals, failures) = output.finish(&invocation, &workspace, exit == "0").await;
        tests = Some(totals);
        for failure in failures {
            merged.add(failure);
        }
    }
    let diagnostics = reader.finish(merged);
    let edits = diagnostics.iter().flat_map(|diagnostic| &diagnostic.suggestions).flat_map(|fix| &fix.edits);
    Findings {
        status: if exit == "0" { Status::Ok } else { Status::Failed },
        own_files: edits.map(|edit| edit.span.file.clone()).collect(),
        has_hard_errors: diagnostics.iter().any(|diagnostic| diagnostic.is_hard_error()),
        problems: fold(diagnostics),
        tests,
        ..Findings::default()
    }
}

/// One record a line, so that a change shows where it is.
fn by_record(json: &str) -> String {
    json.replace("{\"id\"", "\n{\"id\"").replace("{\"ruleId\"", "\n{\"ruleId\"")
}

#[tokio::test]
async fn recordings_give_their_snapshots() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/replay");
    for recording in folder.join("recordings").read_dir().unwrap() {
        let path = recording.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let findings = findings(&std::fs::read_to_string(&path).unwrap()).await;
        let report = |budget, full| {
            let view = View { full, ..View::new(budget, Spelling::Flags) };
            Selection::new(&findings, &[], &Filter::default(), &view).report(&Context::default())
        };
        let (usual, full) = (report(Budget::DEFAULT, false), report(Budget::UNLIMITED, true));
        let small = report(Budget { records: 20, bytes: Budget::MIN_BYTES }, false);
        let mut pages = vec![
            ("human", anstream::adapter::strip_str(&human::render(&usual)).to_string()),
            ("json", by_record(&json::render(&usual))),
            ("json --max-bytes 1000", by_record(&json::render(&small))),
            ("json --full", by_record(&json::render(&full))),
            ("github", github::render(&full, "")),
        ];
        if !name.starts_with("case-") {
            pages.push(("sarif", by_record(&sarif::render(&full, "")).replace(env!("CARGO_PKG_VERSION"), "VERSION")));
        }
        let pages: String = pages.iter().map(|(format, text)| format!("## {format}\n{text}\n\n")).collect();
        insta::with_settings!({snapshot_path => folder.join("snapshots"), prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!(name, pages);
        });
    }
}
