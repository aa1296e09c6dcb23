//! A long-lived child, which may start others.

use std::io;
use std::time::Instant;

use tokio::process::{Child, Command};

use super::command::describe;
#[cfg(unix)]
use super::group::Group;

/// A child with everything that it starts. Dropping this ends them all.
pub struct Tree {
    #[cfg(unix)]
    _group: Group,
    pub child: Child,
    description: String,
    started: Instant,
}

impl Tree {
    pub fn spawn(mut command: Command) -> io::Result<Tree> {
        let description = describe(&command);
        tracing::debug!("starting {description}");
        Ok(Tree {
            #[cfg(unix)]
            _group: Group::around(&mut command)?,
            child: command.spawn()?,
            description,
            started: Instant::now(),
        })
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        let ending = match self.child.try_wait() {
            Ok(Some(status)) => status.to_string(),
            _ => "stopped".to_owned(),
        };
        #[cfg(not(unix))]
        if let Some(id) = self.child.id() {
            use crate::log::OrLog;
            let mut taskkill = std::process::Command::new("taskkill");
            taskkill.args(["/F", "/T", "/PID", &id.to_string()]).output().or_log("run taskkill");
        }
        tracing::info!("{} took {:.0?}, {ending}", self.description, self.started.elapsed());
    }
}
