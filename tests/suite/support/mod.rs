//! Scratch projects, and clients for the two servers.

mod compilers;
pub mod lsp;
pub mod mcp;
pub mod processes;
mod project;
pub mod report;
pub mod talk;

use std::time::{Duration, Instant};

pub use project::{COMMIT, Project, lock_file, manifest};

/// Only a hang takes this long, however busy the machine.
pub const PATIENCE: Duration = Duration::from_mins(3);
pub const CLEAN: &str = "pub fn f() -> u32 {\n    1\n}\n";
pub const BROKEN: &str = "pub fn f() -> u32 {\n    \"text\"\n}\n";
/// Nothing but a check can tell that removing its `mut` breaks it.
pub const BROKEN_BY_ITS_FIX: &str =
    "pub fn e() -> u8 { let mut y = 1; y } const _: () = assert!(column!() == 61, \"moved\");\n";
pub const UNUSED_MUT: &str = "pub fn f() -> u32 {\n    let mut n = 1;\n    n\n}\n";

/// Seeded, so that a walk can be repeated.
pub struct Dice(pub u64);

impl Dice {
    pub fn roll(&mut self, sides: usize) -> usize {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % sides
    }
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn signal(process: u32, name: &str) {
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &format!("kill -{name} {process}")])
            .status()
            .unwrap()
            .success()
    );
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "no {part:?} in {text}");
}

#[track_caller]
pub fn assert_lacks(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(!text.contains(part), "{part:?} in {text}");
}

pub fn words(text: &str) -> Vec<&str> {
    text.split_whitespace().collect()
}

/// The fenced blocks of a page of the docs, each with its language.
pub fn code_blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    let blocks = page.split("```").skip(1).step_by(2);
    blocks.map(|block| block.split_once('\n').unwrap())
}
