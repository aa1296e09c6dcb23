//! A long-lived child, which may start others.

use std::io;
use std::time::Instant;

use tokio::process::{Child, Command};

use super::command::describe;

/// A child with everything that it starts. Dropping this ends them all.
pub struct Tree {
    pub child: Child,
    /// Leads the process group, and kills it once its stdin closes. That covers our own death by
    /// SIGKILL, where no destructor runs.
    #[cfg(unix)]
    leader: Child,
    description: String,
    started: Instant,
}

impl Tree {
    pub fn spawn(mut command: Command) -> io::Result<Tree> {
        let description = describe(&command);
        tracing::debug!("starting {description}");
        #[cfg(unix)]
        let leader = lead_group_of(&mut command)?;
        Ok(Tree {
            child: command.spawn()?,
            #[cfg(unix)]
            leader,
            description,
            started: Instant::now(),
        })
    }

    #[cfg(unix)]
    fn kill(&self) {
        if let Some(group) = self.leader.id() {
            // SAFETY: plain system call. The leader is not yet reaped, so the id is still ours.
            unsafe { libc::killpg(group.cast_signed(), libc::SIGKILL) };
        }
    }

    #[cfg(not(unix))]
    fn kill(&self) {
        use crate::log::OrLog;
        if let Some(id) = self.child.id() {
            let mut taskkill = std::process::Command::new("taskkill");
            taskkill.args(["/F", "/T", "/PID", &id.to_string()]).output().or_log("run taskkill");
        }
    }
}

#[cfg(unix)]
fn lead_group_of(command: &mut Command) -> io::Result<Child> {
    use std::process::Stdio;
    let leader = Command::new("/bin/sh")
        .args(["-c", "read _; kill -9 0"])
        .current_dir("/")
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()?;
    let group = leader.id().ok_or_else(|| io::Error::other("the process group ended early"))?;
    command.process_group(group.cast_signed());
    Ok(leader)
}

impl Drop for Tree {
    fn drop(&mut self) {
        let ending = match self.child.try_wait() {
            Ok(Some(status)) => status.to_string(),
            _ => "stopped".to_owned(),
        };
        self.kill();
        tracing::info!("{} took {:.0?}, {ending}", self.description, self.started.elapsed());
    }
}
