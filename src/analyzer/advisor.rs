//! Keeps one rust-analyzer warm for each workspace, in step with the disk, and asks it about files.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::findings::Finding;
use super::session::Session;
use crate::options::CargoArgs;
use crate::workspace::{Snapshot, Workspace, dir_of, is_rust, kind_of};

const IDLE: Duration = Duration::from_secs(600);

pub struct Question {
    pub workspace: Arc<Workspace>,
    pub snapshot: Arc<Snapshot>,
    pub args: CargoArgs,
    pub files: Vec<PathBuf>,
}

/// The findings for each file of a question, in its order.
type Answer = Result<Vec<Vec<Finding>>>;
type Inbox = mpsc::UnboundedSender<(Question, oneshot::Sender<Answer>)>;

pub struct Advisors {
    by_root: Mutex<HashMap<PathBuf, Inbox>>,
    idle: Duration,
}

impl Default for Advisors {
    fn default() -> Advisors {
        Advisors { by_root: Mutex::default(), idle: IDLE }
    }
}

impl Advisors {
    /// Dropping this future leaves rust-analyzer loading, for the next question.
    pub async fn ask(&self, question: Question) -> Answer {
        let (reply, answer) = oneshot::channel();
        let root = question.workspace.root.clone();
        let inbox = self
            .by_root
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(root)
            .or_insert_with(|| serve(self.idle))
            .clone();
        let _ = inbox.send((question, reply));
        answer.await.context("rust-analyzer stopped")?
    }
}

fn serve(idle: Duration) -> Inbox {
    let (inbox, mut questions): (Inbox, _) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let mut session: Option<Session> = None;
        loop {
            let next = match &mut session {
                None => questions.recv().await,
                Some(running) => tokio::select! {
                    next = questions.recv() => next,
                    _ = tokio::time::timeout(idle, running.attend()) => {
                        session = None;
                        continue;
                    }
                },
            };
            let Some((question, mut reply)) = next else { return };
            let answer = tokio::select! {
                answer = answer(&mut session, &question) => answer,
                () = reply.closed() => continue,
            };
            session.take_if(|_| answer.is_err());
            let _ = reply.send(answer);
        }
    });
    inbox
}

async fn answer(session: &mut Option<Session>, question: &Question) -> Answer {
    let settings = settings(question);
    session.take_if(|session| session.settings != settings || needs_reload(question, &session.snapshot));
    let session = match session {
        Some(session) => session,
        None => session.insert(Session::start(question, settings).await?),
    };
    while !session.is_quiescent {
        session.step().await?;
    }
    // Sending the text takes effect in order, where a change on disk would be loaded some time later.
    let changed = question.snapshot.changes_since(&session.snapshot, false);
    let wanted: BTreeSet<&PathBuf> = changed.iter().filter(|file| is_rust(file)).chain(&question.files).collect();
    wanted.into_iter().for_each(|file| session.open(file, &question.snapshot));
    session.snapshot = question.snapshot.clone();
    let mut answers = Vec::new();
    for file in &question.files {
        answers.push(session.pull(file).await?);
    }
    Ok(answers)
}

/// Whether something changed that rust-analyzer reads or builds only when it loads a workspace.
fn needs_reload(question: &Question, loaded: &Snapshot) -> bool {
    let workspace = &question.workspace;
    let is_built_at_load = |file: &Path| {
        let mut targets =
            workspace.packages.iter().flat_map(|package| package.targets.iter().map(move |target| (package, target)));
        targets.any(|(package, target)| match target.is_proc_macro() {
            true => workspace.package_of(file).map(dir_of) == Some(dir_of(package)),
            false => target.src_path == file && (kind_of(target) == "build" || loaded.hash(file).is_none()),
        })
    };
    let changed = question.snapshot.changes_since(loaded, false);
    changed.iter().any(|file| {
        file.extension().is_some_and(|e| e == "toml" || e == "lock") || !file.exists() || is_built_at_load(file)
    })
}

fn settings(question: &Question) -> Value {
    let args = &question.args;
    let features: Vec<&str> =
        args.features.iter().flat_map(|list| list.split([',', ' '])).filter(|name| !name.is_empty()).collect();
    let flags = [("--locked", args.locked || args.frozen), ("--offline", args.offline || args.frozen)];
    json!({
        "checkOnSave": false,
        "cachePriming": {"enable": false},
        "files": {"watcher": "client"},
        "diagnostics": {"experimental": {"enable": true}},
        "linkedProjects": [question.workspace.root.join("Cargo.toml").to_string_lossy()],
        "cargo": {
            "features": if args.all_features { json!("all") } else { json!(features) },
            "noDefaultFeatures": args.no_default_features,
            "target": args.platforms.first(),
            "extraArgs": flags.iter().filter(|(_, on)| *on).map(|(flag, _)| flag).collect::<Vec<_>>(),
            "extraEnv": {"CARGO_TARGET_DIR": question.workspace.target_dir.to_string_lossy()},
        },
    })
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use crate::workspace::Inputs;

    fn is_running_in(dir: &Path) -> bool {
        let mut processes = Path::new("/proc").read_dir().unwrap().flatten();
        processes.any(|process| process.path().join("cwd").read_link().is_ok_and(|cwd| cwd == dir))
    }

    #[tokio::test]
    async fn rust_analyzer_is_stopped_when_idle() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        std::fs::write(
            root.join("Cargo.toml"),
            "[package]\nname = \"idle\"\nedition = \"2021\"\n[lib]\npath = \"lib.rs\"\n",
        )
        .unwrap();
        std::fs::write(root.join("lib.rs"), "pub fn f() -> u32 { false }\n").unwrap();
        let workspace = Arc::new(Workspace::load(&root, &CargoArgs::default()).await.unwrap());
        let snapshot = Arc::new(Snapshot::take(&workspace, &root, &Inputs::default(), &Snapshot::empty()));
        let advisors = Advisors { idle: Duration::from_secs(2), ..Advisors::default() };

        let files = vec![root.join("lib.rs")];
        let answers = advisors.ask(Question { workspace, snapshot, args: CargoArgs::default(), files }).await;
        assert_eq!(answers.expect("scripts/test provides rust-analyzer")[0][0].code(), "E0308");
        assert!(is_running_in(&root));
        let stopped = async {
            while is_running_in(&root) {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), stopped).await.expect("rust-analyzer is still running");
    }
}
