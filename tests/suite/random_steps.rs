//! Random edits against a server and other processes, each answer compared with a check of a fresh copy.
//! `RANDOM_STEPS=200` runs the long version.

use serde_json::{Value, json};

use crate::support::mcp::Mcp;
use crate::support::talk::Talk;
use crate::support::*;

/// A first check makes a lock file, which changes `ran` alone.
fn comparable(mut report: Value) -> Value {
    report["ran"] = Value::Null;
    report
}

fn of_fresh_copy(project: &Project, checker: &str) -> Value {
    let copy = Project::empty();
    project.sh(&format!("cp -r .git .gitignore Cargo.toml a b {:?}", copy.root));
    comparable(copy.report(&[checker]))
}

/// A hook, a second server and the command line ask at once.
fn ask_in_a_crowd(project: &Project, other: &mut Mcp, file: &str) -> (String, [Value; 2]) {
    std::thread::scope(|scope| {
        let told = scope.spawn(|| Talk::new(project, "walk").edited(file));
        let printed = scope.spawn(|| project.report(&[]));
        let served = other.check();
        (told.join().unwrap(), [served, printed.join().unwrap()].map(comparable))
    })
}

fn walk(flags: &[&str], is_crowded: bool) {
    let steps = std::env::var("RANDOM_STEPS").map_or(20, |steps| steps.parse().unwrap());
    let project = Project::pair("pub mod m0;\npub use m0::f;\n", "pub fn g() -> u32 { a::f() }\npub mod own;\n");
    let project = project.with("a/src/m0.rs", CLEAN).with("b/src/own.rs", CLEAN).committed();
    let (mut mcp, mut dice, mut module) = (Mcp::start(&project, flags), Dice(0x5eed), "m0".to_owned());
    let texts = [
        CLEAN,
        BROKEN,
        UNUSED_MUT,
        "pub fn f() -> bool {\n    true\n}\n",
        "pub fn f() -> u32 {\n",
        "pub fn f() -> u32 {\n    2\n}\n",
    ];
    let mut other = is_crowded.then(|| Mcp::start(&project, &["--watch"]));
    mcp.check();
    for step in 1..=steps {
        let file = if dice.roll(2) == 0 { format!("a/src/{module}.rs") } else { "b/src/own.rs".to_owned() };
        let (text, mut checkers, action) = (texts[dice.roll(texts.len())], vec!["check"], dice.roll(12));
        match action {
            0 => project.write(&file, format!("// step {step}\n{}", project.read(&file))),
            1 => project.write(&file, text),
            2 => project.write(&file, CLEAN),
            3 | 4 => project.move_in(&file, text),
            5 => {
                project.sh(&format!("mv a/src/{module}.rs a/src/m{step}.rs"));
                module = format!("m{step}");
                project.write("a/src/lib.rs", format!("pub mod {module};\npub use {module}::f;\n"));
            }
            6 => {
                project.write(&file, text);
                let call = mcp.begin("check", json!({}));
                std::thread::sleep(std::time::Duration::from_millis(dice.roll(200) as u64));
                mcp.cancel(call);
                project.move_in(&file, texts[dice.roll(texts.len())]);
            }
            7 => {
                project.write(&file, text);
                project.sh("git -c user.name=t -c user.email=t@example.invalid stash -qu");
                mcp.check();
                project.try_sh("git stash pop -q");
            }
            8 => _ = project.sh("rm -rf ../cache; cp -r target ../cache"),
            9 => {
                project.write(&file, text);
                // A check in the background may be writing there.
                mcp.check();
                other.iter_mut().for_each(|other| _ = other.check());
                project.try_sh("test -e ../cache && rm -rf target && cp -r ../cache target");
            }
            10 => {
                project.write(&file, UNUSED_MUT);
                let mut fix = project.command(&["--fix"]).spawn().unwrap();
                std::thread::sleep(std::time::Duration::from_millis(dice.roll(600) as u64));
                fix.kill().unwrap();
                fix.wait().unwrap();
                project.report(&["--fix", "--only", "none"]);
                assert_lacks(project.sh("ls -A a/src b/src").out, "cargo-diag");
            }
            _ => {
                project.write(&file, text);
                checkers = vec!["check", "clippy", "check"];
            }
        }
        let calls: Vec<u64> = checkers.iter().map(|checker| mcp.begin("check", json!({"checker": checker}))).collect();
        let crowd = other.as_mut().map(|other| ask_in_a_crowd(&project, other, &file));
        for (checker, call) in checkers.into_iter().zip(calls) {
            let (answer, truth) = (comparable(mcp.finish(call)), of_fresh_copy(&project, checker));
            assert_eq!(answer, truth, "step {step}, action {action}");
            if let Some((told, reports)) = crowd.as_ref().filter(|_| checker == "check") {
                assert_eq!([&reports[0], &reports[1]], [&truth; 2], "step {step}, action {action}");
                let untrue = if truth["status"] == "ok" { "failed" } else { "ok" };
                assert!(!told.starts_with(untrue), "step {step}, action {action}: {told}");
            }
        }
    }
}

#[test]
fn every_answer_equals_that_of_a_fresh_copy() {
    walk(&[], false);
}

#[test]
fn every_answer_equals_that_of_a_fresh_copy_when_watching() {
    walk(&["--watch"], false);
}

#[test]
fn every_answer_equals_that_of_a_fresh_copy_when_several_processes_ask_at_once() {
    walk(&[], true);
}
