//! Waiting, sharing, replacing and ending runs, and faults around cargo.

use std::fs::File;

use serde_json::json;

use crate::support::mcp::Mcp;
use crate::support::processes::descendants;
use crate::support::*;

#[test]
fn a_long_call_answers_running_and_a_later_one_joins() {
    let project = Project::lib(BROKEN).with_gate().counting_cargo();
    let mut mcp = Mcp::start(&project, &["--wait", "0.2"]);
    let report = mcp.check();
    assert_eq!(
        (&report["status"], &report["cargo_exit"]),
        (&json!("running"), &json!(null))
    );
    assert_has(&report["hint"], "call again");
    project.wait_at_gate();
    assert_eq!(
        mcp.call("check", json!({"path": "src/lib.rs"}))["status"],
        "running"
    );
    project.open_gate();
    project.wait_until_only(&["cargo-diag"]);
    assert_eq!(mcp.poll("check", json!({}))["status"], "failed");
    assert_eq!(project.checks_run(), 1);
}

#[test]
fn a_change_replaces_the_run_and_both_callers_get_the_new_answer() {
    let project = Project::lib(CLEAN).with_gate();
    let mut mcp = Mcp::start(&project, &[]);
    let first = mcp.begin("check", json!({}));
    project.wait_at_gate();
    project.write("src/lib.rs", BROKEN);
    let second = mcp.begin("check", json!({}));
    project.wait_at_gate();
    project.open_gate();
    assert_eq!(
        [&mcp.finish(first)["status"], &mcp.finish(second)["status"]],
        ["failed"; 2]
    );
}

#[test]
fn identical_calls_share_a_cargo_and_different_ones_all_get_answers() {
    let project = Project::lib("pub fn f(mut n: u8) -> bool { n }\n")
        .with_gate()
        .counting_cargo();
    project.exec("cargo metadata --format-version 1");
    let mut mcp = Mcp::start(&project, &[]);
    let calls = [
        json!({}),
        json!({}),
        json!({"only": ["E0308"]}),
        json!({"checker": "clippy"}),
        json!({"args": ["--lib"]}),
    ];
    let calls = calls.map(|arguments| mcp.begin("check", arguments));
    project.wait_at_gate();
    mcp.until(|mcp| {
        mcp.progress
            .iter()
            .any(|message| message.contains("another check"))
    });
    mcp.cancel(calls[0]);
    project.open_gate();
    calls[1..]
        .iter()
        .for_each(|call| assert_eq!(mcp.finish(*call)["errors"], 1));
    assert_eq!(project.checks_run(), 3);
}

#[test]
fn a_wait_for_cargos_lock_shows_in_progress_and_hint() {
    let project = Project::lib(CLEAN);
    project.report(&[]);
    let locks = [".cargo-lock", ".cargo-build-lock"]
        .map(|name| File::create(project.path("target/debug").join(name)).unwrap());
    for lock in &locks {
        lock.lock().unwrap();
    }
    let mut mcp = Mcp::start(&project, &["--wait", "0.3"]);
    eventually("the hint names the lock", || {
        mcp.check()["hint"]
            .to_string()
            .contains("waiting for file lock on build directory")
    });
    assert_has(mcp.progress.join("\n"), "file lock on build directory");
    for lock in &locks {
        lock.unlock().unwrap();
    }
    assert_eq!(mcp.poll("check", json!({}))["status"], "ok");
}

#[test]
fn a_cancel_ends_the_whole_tree_and_the_server_lives_on() {
    let project = Project::lib(CLEAN).with_gate();
    let mut mcp = Mcp::start(&project, &[]);
    let call = mcp.begin("check", json!({}));
    project.wait_at_gate();
    mcp.cancel(call);
    project.wait_until_only(&["cargo-diag"]);
    project.open_gate();
    assert_eq!(mcp.check()["status"], "ok");
}

#[test]
fn nothing_outlives_the_server_or_the_command() {
    let project = Project::lib(CLEAN).with_gate();
    for ending in ["stdin", "INT", "TERM", "KILL"] {
        let mut mcp = Mcp::start(&project, &[]);
        mcp.begin("check", json!({}));
        project.wait_at_gate();
        match ending {
            "stdin" => mcp.child.stdin = None,
            name => signal(mcp.child.id(), name),
        }
        project.wait_until_only(&[]);
    }
    let mut command = project.command(&[]).spawn().unwrap();
    project.wait_at_gate();
    signal(command.id(), "INT");
    assert_eq!(command.wait().unwrap().code(), Some(130));
    project.wait_until_only(&[]);
}

#[test]
fn a_hang_up_does_not_end_the_shell_that_cleans_up_after_us() {
    let project = Project::lib(CLEAN).with_gate();
    let mut command = project.command(&[]).spawn().unwrap();
    project.wait_at_gate();
    let processes = descendants(command.id());
    let (shell, _) = processes.iter().find(|(_, name)| name == "sh").unwrap();
    signal(*shell, "HUP");
    command.kill().unwrap();
    command.wait().unwrap();
    project.wait_until_only(&[]);
}

#[test]
fn children_cannot_read_the_protocol() {
    let script =
        "fn main() { assert_eq!(std::io::read_to_string(std::io::stdin()).unwrap(), \"\"); }";
    let project = Project::lib(&format!("#[test]\n{script}")).with("build.rs", script);
    assert_eq!(
        Mcp::start(&project, &[]).call("test", json!({}))["tests"]["passed"],
        1
    );
}

#[test]
fn a_killed_cargo_is_a_failure_with_its_cause() {
    let project = Project::lib(CLEAN).with_gate();
    let mut mcp = Mcp::start(&project, &[]);
    let call = mcp.begin("check", json!({}));
    project.wait_at_gate();
    signal(project.process("cargo"), "KILL");
    let report = mcp.finish(call);
    assert_eq!(
        (&report["status"], &report["cargo_exit"]),
        (&json!("failed"), &json!(137))
    );
    assert_has(&report["diagnostics"], "SIGKILL");
    project.wait_until_only(&["cargo-diag"]);
}

#[test]
fn a_full_or_unwritable_target_directory_is_a_failure_with_its_cause() {
    let project = Project::lib(CLEAN);
    let report = project.report(&["--target-dir", "/proc/sys/target"]);
    assert_eq!(report["status"], "failed");
    assert_has(&report["diagnostics"], "os error");

    project.report(&[]);
    project.sh("for stamp in target/debug/.fingerprint/*/invoked.timestamp; do ln -sf /dev/full $stamp; done");
    project.write("src/lib.rs", UNUSED_MUT);
    let report = project.report(&[]);
    assert_eq!(report["status"], "failed");
    assert_has(&report["diagnostics"], "No space left on device");
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_verdict() {
    let project = Project::lib(BROKEN);
    for format in ["json", "human"] {
        let mut child = project.command(&["--format", format]).spawn().unwrap();
        child.stdout = None;
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(1), Vec::new()));
    }
}

#[test]
fn a_daemon_that_holds_the_pipe_does_not_hold_the_answer() {
    let body = "std::process::Command::new(\"sleep\").arg(\"600\").spawn().unwrap();";
    let project = Project::lib(&format!("#[test]\nfn t() {{ {body} }}\n"));
    assert_eq!(project.report(&["test"])["tests"]["passed"], 1);
    project.wait_until_only(&[]);
}

#[test]
fn watch_keeps_no_result_past_a_change_to_anything_it_depends_on() {
    let project = Project::lib(
        "pub fn g() -> u32 { include!(\"../../value\") + dep::f() }\n#[cfg(bad)] compile_error!(\"x\");\n",
    )
    .with("Cargo.toml", manifest("demo", "[dependencies]\ndep = { path = \"../dep\" }\n"))
    .with("../dep/Cargo.toml", manifest("dep", "[dependencies]\ndeep = { path = \"../deep\" }\n"))
    .with("../dep/src/lib.rs", "pub use deep::f;\n")
    .with("../deep/Cargo.toml", manifest("deep", ""))
    .with("../deep/src/lib.rs", CLEAN)
    .with("../value", "1");
    let mut mcp = Mcp::start(&project, &["--watch"]);
    for (file, bad, good) in [
        ("../deep/src/lib.rs", BROKEN, CLEAN),
        ("../value", "true", "1"),
        (
            "../.cargo/config.toml",
            "[build]\nrustflags = [\"--cfg\", \"bad\"]\n",
            "",
        ),
        ("tests/new.rs", BROKEN, ""),
    ] {
        assert_eq!(
            [&mcp.check()["status"], &mcp.check()["status"]],
            ["ok"; 2],
            "{file}"
        );
        project.move_in(file, bad);
        assert_eq!(mcp.check()["status"], "failed", "{file}");
        project.move_in(file, good);
    }
}

#[test]
fn watch_answers_neither_way_from_memory_where_a_script_reads_what_it_likes() {
    let script = "fn main() { std::fs::copy(\".hidden/in\", std::env::var(\"OUT_DIR\").unwrap() + \"/made.rs\").unwrap(); }";
    let project = Project::lib("include!(concat!(env!(\"OUT_DIR\"), \"/made.rs\"));\n")
        .with("build.rs", script);
    let project = project.with(".hidden/in", CLEAN).committed();
    let mut mcp = Mcp::start(&project, &["--watch"]);
    for (text, status) in [(CLEAN, "ok"), (BROKEN, "failed"), (CLEAN, "ok")] {
        project.write(".hidden/in", text);
        assert_eq!(
            [&mcp.check()["status"], &mcp.check()["status"]],
            [status; 2]
        );
    }
}

#[test]
fn a_pass_is_always_cargos_own() {
    let project = Project::lib(CLEAN).counting_cargo();
    let mut mcp = Mcp::start(&project, &["--watch"]);
    mcp.check();
    let checks = project.checks_run();
    mcp.check();
    assert!(project.checks_run() > checks);
    assert_eq!(
        Mcp::start(&project, &["--wait", "0"]).poll("check", json!({}))["status"],
        "ok"
    );
}

#[test]
fn a_test_that_rewrites_a_source_runs_once() {
    let test = "mod made;\n#[test]\nfn is_current() {\n    let old = std::fs::read(\"src/made.rs\").unwrap();\n\
        std::fs::write(\"src/made.rs\", \"// new\").unwrap();\n    assert!(old == b\"// new\");\n}\n";
    let report = Project::lib(test)
        .with("src/made.rs", "// old")
        .report(&["test"]);
    assert_eq!(report["status"], "failed");
    assert_has(&report["hint"], "src/made.rs changed during the run");
}

#[test]
fn a_late_result_says_so_once_and_an_abandoned_run_expires() {
    let project = Project::lib("#[test]\nfn t() {}\n").with_gate();
    let mut mcp = Mcp::start(&project, &["--wait", "0.2"]);
    // Nothing shows from outside that a run has ended, so a call that comes too soon starts over.
    eventually("a call comes after the run's end", || {
        project.shut_gate();
        project.write("src/lib.rs", project.read("src/lib.rs") + "\n");
        assert_eq!(mcp.call("test", json!({}))["status"], "running");
        project.wait_at_gate();
        project.open_gate();
        project.wait_until_only(&["cargo-diag"]);
        std::thread::sleep(std::time::Duration::from_millis(500));
        mcp.call("test", json!({}))["hint"]
            .to_string()
            .contains("the result of the earlier call")
    });

    project.shut_gate();
    project.write("src/lib.rs", CLEAN);
    assert_eq!(mcp.check()["status"], "running");
    project.wait_at_gate();
    project.wait_until_only(&["cargo-diag"]);
}
