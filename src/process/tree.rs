//! A long-lived child, which may start others.

use std::io;
use std::time::Instant;

use tokio::process::{Child, Command};

use super::command::describe;
use super::exit::Ending;
#[cfg(unix)]
use super::group::Group;

/// A child with everything that it starts. Dropping this ends them all.
pub struct Tree {
    #[cfg(unix)]
    group: Group,
    pub child: Child,
    description: String,
    started: Instant,
}

impl Tree {
    pub fn spawn(
        mut command: Command,
        #[cfg_attr(not(unix), expect(unused_variables))] ending: Ending,
    ) -> io::Result<Tree> {
        let description = describe(&command);
        tracing::debug!("starting {description}");
        Ok(Tree {
            #[cfg(unix)]
            group: Group::around(&mut command, ending)?,
            child: command.spawn()?,
            description,
            started: Instant::now(),
        })
    }

    /// Ends them all, and leaves what they have printed to be read.
    pub fn end(&mut self) {
        #[cfg(unix)]
        {
            if matches!(self.child.try_wait(), Ok(Some(_))) {
                self.group.kill_without_asking();
            }
            self.group.end();
        }
        #[cfg(not(unix))]
        if let Some(id) = self.child.id() {
            use crate::log::OrLog;
            let mut taskkill = std::process::Command::new("taskkill");
            taskkill.args(["/F", "/T", "/PID", &id.to_string()]).output().or_log("run taskkill");
        }
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        let ending = match self.child.try_wait() {
            Ok(Some(status)) => status.to_string(),
            _ => "stopped".to_owned(),
        };
        self.end();
        tracing::info!("{} took {:.0?}, {ending}", self.description, self.started.elapsed());
    }
}
