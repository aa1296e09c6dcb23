//! The processes that a project has started.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use sysinfo::{
    Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind,
};

use super::{Project, eventually};

fn look() -> System {
    let mut system = System::new().unwrap();
    let facts = ProcessRefreshKind::nothing()
        .without_tasks()
        .with_cmd(UpdateKind::Always)
        .with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, facts);
    system
}

fn id_and_name(process: &Process) -> (u32, String) {
    let without_exe = Path::new(process.name()).file_stem().unwrap();
    (
        process.pid().as_u32(),
        without_exe.to_string_lossy().into_owned(),
    )
}

pub fn is_running(id: u32) -> bool {
    look()
        .process(Pid::from_u32(id))
        .is_some_and(|process| process.status() != ProcessStatus::Zombie)
}

pub fn descendants(id: u32) -> Vec<(u32, String)> {
    let system = look();
    let descends = |process: &&Process| {
        let parents =
            std::iter::successors(process.parent(), |parent| system.process(*parent)?.parent());
        // Windows uses an id again, so parents can form a circle.
        parents
            .take(system.processes().len())
            .any(|parent| parent.as_u32() == id)
    };
    system
        .processes()
        .values()
        .filter(descends)
        .map(id_and_name)
        .collect()
}

impl Project {
    /// Each live process that this project has started, also through one that has ended. Wine does not tell.
    pub fn processes(&self) -> Vec<(u32, String)> {
        self.processes_where(|_| true)
    }

    fn processes_where(&self, matches: impl Fn(&Process) -> bool) -> Vec<(u32, String)> {
        let mark = OsString::from(format!("SCRATCH={}", self.scratch.path().display()));
        look()
            .processes()
            .values()
            .filter(|process| process.environ().contains(&mark) && matches(process))
            .map(id_and_name)
            .collect()
    }

    /// The processes in which the hook goes on checking.
    pub fn workers(&self) -> Vec<(u32, String)> {
        self.processes_where(|process| process.cmd().contains(&"internal-hook-worker".into()))
    }

    #[track_caller]
    pub fn wait_for_workers(&self) {
        eventually("the hook's background check ends", || {
            self.workers().is_empty()
        });
    }

    /// Waits until `count` processes run a check or wait for another's. Only Linux tells.
    #[track_caller]
    pub fn wait_until_asked_by(&self, count: usize) {
        let locks = self.path("target/cargo-diag/plan-locks");
        let has_lock_open = |process: &Process| {
            let files = fs::read_dir(format!("/proc/{}/fd", process.pid()));
            let mut files = files.into_iter().flatten().flatten();
            files.any(|file| fs::read_link(file.path()).is_ok_and(|path| path.starts_with(&locks)))
        };
        eventually("all have asked", || {
            self.processes_where(has_lock_open).len() == count
        });
    }

    #[track_caller]
    pub fn process(&self, name: &str) -> u32 {
        let named = self
            .processes()
            .into_iter()
            .filter(|(_, other)| other == name);
        named
            .map(|(id, _)| id)
            .min()
            .unwrap_or_else(|| panic!("no {name} runs"))
    }

    #[track_caller]
    pub fn wait_until_only(&self, names: &[&str]) {
        eventually("the other processes end", || {
            self.processes()
                .iter()
                .all(|(_, name)| names.contains(&name.as_str()))
        });
    }
}
