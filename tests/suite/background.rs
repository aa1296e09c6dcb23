//! The hook's deadline, and the check that goes on without it. A gate or a held compiler stands for
//! a long build.

use serde_json::json;

use crate::support::talk::Talk;
use crate::support::*;

const LIB: &str = "src/lib.rs";
const MISSING: &str = "pub fn g() {\n    missing()\n}\n";
const HEDGE: &str = "may be older than this conversation";
const GOES_ON: &str = "goes on in the background";

/// A conversation whose first check stands at the gate.
fn held_at_start(project: &Project) -> Talk<'_> {
    let talk = Talk::new(project, "one");
    talk.start_without_waiting("startup");
    project.wait_at_gate();
    talk
}

/// Makes edits and stops give up at once.
fn impatient(project: Project) -> Project {
    project.with_env("CARGO_DIAG_TEST_WAIT_MS", "0")
}

#[test]
fn the_first_build_holds_no_start_no_read_and_no_stop_and_has_one_worker() {
    let project = Project::lib(BROKEN).with_gate().watching_rustc();
    let talk = held_at_start(&project);
    let other = Talk::new(&project, "two");
    other.start_without_waiting("startup");
    assert_eq!(talk.shell("ls"), "");
    assert_eq!(talk.stop(), "");
    assert_eq!(project.workers().len(), 1);

    project.open_gate();
    project.wait_until_only(&[]);
    assert_eq!((talk.stop(), other.stop()), (String::new(), String::new()));
    assert_eq!(project.compilations_of("demo"), 1);

    // The worker has told both what is old, so a changed signature leaves no doubt.
    project.write(
        LIB,
        format!("{}{MISSING}", BROKEN.replace("f()", "f(_: u8)")),
    );
    for talk in [talk, other] {
        let objection = talk.stop();
        assert_has(&objection, "E0425");
        assert_lacks(&objection, "E0308");
    }
}

#[test]
fn the_worker_survives_the_hooks_process_group_and_keeps_none_of_its_pipes() {
    let project = Project::lib(CLEAN).with_gate();
    let event = json!({"hook_event_name": "SessionStart", "session_id": "one"});
    project.write("../event", event.to_string());
    project.sh("set -m; ($DIAG hook < ../event 7>&1; kill -9 0) & wait");
    project.wait_at_gate();
    assert_eq!(project.workers().len(), 1);
    project.open_gate();
    project.wait_until_only(&[]);
}

#[test]
fn a_build_ends_when_nobody_asks_or_its_directory_is_removed() {
    let project = Project::lib(CLEAN).with_gate();
    held_at_start(&project);
    project.sh("rm -r target");
    project.wait_until_only(&[]);

    let project = project.with_env("CARGO_DIAG_TEST_EXPIRY_MS", "1000");
    let talk = Talk::new(&project, "one");
    talk.start_without_waiting("startup");
    project.wait_until_only(&[]);
    project.open_gate();
    assert_has(talk.write(LIB, BROKEN), "E0308");
}

#[test]
fn after_an_edit_during_the_first_check_the_lines_changed_since_the_start_tell_what_is_old() {
    let old = format!("{}{BROKEN}", UNUSED_MUT.replace("f()", "e()"));
    let project = |source| Project::lib(source).with_gate();
    let uncommitted = project("").committed().with(LIB, &old);
    for project in [project(&old), project(&old).committed(), uncommitted] {
        let talk = held_at_start(&project);
        project.write(LIB, format!("{MISSING}{old}"));
        project.open_gate();
        assert_has(talk.edited(LIB), "E0425");
        let objection = talk.stop();
        assert_has(&objection, "1 unchanged: src/lib.rs:2:5");
        assert_lacks(objection, HEDGE);

        let repaired = old.replace("\"text\"", "1");
        let told = talk.write(LIB, &format!("pub fn g(spare: u8) {{}}\n{repaired}"));
        assert_has(&told, "unused_variables");
        assert_lacks(told, "unused_mut");
    }
}

#[test]
fn an_error_that_an_early_edit_causes_on_another_line_blocks_the_stop() {
    let source = "pub fn old() {}\n";
    for (edited, is_sure) in [
        ("pub fn new() {} // Was `old`.\n", true),
        ("fn old() {}\n", false),
    ] {
        let project = Project::lib("pub mod a;\npub use crate::a::old;\n")
            .with("src/a.rs", source)
            .with_gate();
        let talk = held_at_start(&project);
        project.write("src/a.rs", edited);
        project.open_gate();
        let stop = || talk.event("Stop", json!({"stop_hook_active": false}));
        let objection = stop();
        assert_has(&objection, "src/lib.rs:2");
        assert_eq!(objection.contains(HEDGE), !is_sure, "{objection}");
        // One that may be old is not held against the agent again.
        assert_eq!(stop().is_empty(), !is_sure);
    }
}

#[test]
fn a_test_that_is_added_early_takes_no_blame_for_an_old_error() {
    let project = Project::lib(&format!("{BROKEN}#[cfg(test)]\nmod tests {{\n}}\n")).with_gate();
    let talk = held_at_start(&project);
    project.replace(LIB, "mod tests {", "mod tests {\n#[test]\nfn t() {}");
    project.open_gate();
    assert_eq!(talk.stop(), "");
}

#[test]
fn an_edit_past_the_deadline_is_told_so_and_a_later_event_brings_the_verdict() {
    for (text, verdict) in [(BROKEN, "E0308"), (CLEAN, "the code compiles")] {
        let mut project = impatient(Project::lib("").with_gate().watching_rustc());
        let talk = Talk::new(&project, "one");
        project.exec("cargo generate-lockfile");
        let told = talk.write(LIB, text);
        assert!(told.starts_with("running"), "{told}");
        assert_has(told, GOES_ON);
        assert_eq!(talk.shell("ls"), "");
        assert_has(talk.stop(), "not known whether the Rust code compiles");

        project.open_gate();
        project.wait_until_only(&[]);
        project.env.pop();
        let talk = Talk::new(&project, "one");
        assert_has(talk.shell("ls"), verdict);
        assert_eq!(project.compilations_of("demo"), 1);
        assert_eq!(talk.shell("ls"), "");
    }
}

#[test]
fn a_stop_past_the_deadline_is_blocked_for_the_errors_found_so_far() {
    let project = Project::pair("", "").with("b/Cargo.toml", manifest("b", ""));
    let project = impatient(project.watching_rustc());
    let talk = Talk::new(&project, "one");
    talk.start("startup");
    project.hold("b");
    project.write("b/src/lib.rs", CLEAN);
    project.write("a/src/lib.rs", BROKEN);
    let mut objection = String::new();
    eventually("the error is found", || {
        objection = talk.stop();
        assert_ne!(objection, "");
        objection.contains("E0308")
    });
    assert_has(&objection, "does not compile");
    assert_has(objection, GOES_ON);
    project.release("b");
    project.wait_until_only(&[]);
}

#[test]
fn a_stop_past_the_deadline_is_blocked_for_an_error_that_was_not_checked_again() {
    let project = Project::lib("").with_gate();
    project.open_gate();
    assert_has(Talk::new(&project, "one").write(LIB, BROKEN), "E0308");
    project.shut_gate();
    project.write(LIB, format!("\n{BROKEN}"));
    let project = impatient(project);
    let objection = Talk::new(&project, "one").stop();
    assert_has(&objection, "had errors at its last check");
    assert_has(objection, "1 earlier error not checked again");
    project.open_gate();
    project.wait_until_only(&[]);
}

#[test]
fn a_check_holds_up_no_compaction_and_undoes_none() {
    let project = Project::lib("").with_gate();
    project.open_gate();
    let talk = Talk::new(&project, "one");
    assert_has(talk.write(LIB, BROKEN), "E0308");
    project.shut_gate();
    std::thread::scope(|scope| {
        let edit = scope.spawn(|| talk.write(LIB, &format!("\n{BROKEN}")));
        project.wait_at_gate();
        Talk::new(&project, "two").start("compact");
        talk.start("compact");
        assert!(!edit.is_finished());
        project.open_gate();
        assert_has(edit.join().unwrap(), "E0308");
    });
}
