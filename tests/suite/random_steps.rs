//! Random edits against one server, each answer compared with a check of a fresh copy.
//! `RANDOM_STEPS=200` runs the long version.

use serde_json::{Value, json};

use crate::support::mcp::Mcp;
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

fn walk(flags: &[&str]) {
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
        for (checker, call) in checkers.into_iter().zip(calls) {
            assert_eq!(comparable(mcp.finish(call)), of_fresh_copy(&project, checker), "step {step}, action {action}");
        }
    }
}

#[test]
fn every_answer_equals_that_of_a_fresh_copy() {
    walk(&[]);
}

#[test]
fn every_answer_equals_that_of_a_fresh_copy_when_watching() {
    walk(&["--watch"]);
}
