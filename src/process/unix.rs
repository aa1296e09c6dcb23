//! A process group that ends with us, and that gets the terminal if it asks for it.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::process::Stdio;
use std::sync::atomic::Ordering;

use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStdout, Command};
use tokio::task::AbortHandle;

use super::tree::{IS_TERMINAL_LENT, MAY_PROMPT, Termination};

/// The script of the shell that leads the group. It runs until its stdin closes, and is followed by
/// a command that kills the group. That covers our own death by SIGKILL, where no destructor runs.
///
/// Meanwhile it prints a line when a member wants the terminal, and forwards Ctrl-C, which no
/// longer reaches us once the group has the terminal. Ctrl-Z would stop the group alone, so it is
/// undone. It ignores SIGHUP, which the system sends at our death if a member is stopped.
const LEADER: &str = "trap '' HUP
trap 'woke=1; echo' TTIN TTOU
trap 'woke=1; kill -INT $PPID' INT QUIT
trap 'woke=1; kill -CONT 0' TSTP
while woke=; read _; [ -n \"$woke\" ]; do :; done
";
const KILL: &str = "kill -9 0";
/// Nextest passes the first signal on to its tests, and kills them at the second.
const ASK_THEN_KILL: &str =
    "trap '' TERM; kill -TERM 0; sleep 0.3; kill -TERM 0; sleep 1; kill -9 0";

pub struct Group {
    /// It is not reaped while the group lives, so the id stays ours.
    leader: Child,
    id: i32,
    pub ending: Termination,
    /// The task that lends the terminal, if this group may have it.
    lender: Option<AbortHandle>,
}

impl Group {
    /// Starts `command` in a new group.
    pub fn spawn(command: &mut Command, ending: Termination) -> io::Result<(Group, Child)> {
        let kill = match ending {
            Termination::Kill => KILL,
            Termination::Graceful => ASK_THEN_KILL,
        };
        let leader = Command::new("/bin/sh")
            .args(["-c", &format!("{LEADER}{kill}")])
            .current_dir("/")
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let Some(id) = leader.id() else {
            return Err(io::Error::other("the process group ended early"));
        };
        let mut group = Group {
            leader,
            id: id.cast_signed(),
            ending,
            lender: None,
        };
        if let Ok(terminal) = File::open("/dev/tty") {
            group.share_terminal(terminal, command);
        }
        command.process_group(group.id);
        let child = command.kill_on_drop(ending == Termination::Kill).spawn()?;
        Ok((group, child))
    }

    /// Arranges to lend the terminal on request, or else detaches `command` from it. Without a
    /// terminal a prompt fails at once. With one that it cannot have, it would wait for ever.
    fn share_terminal(&mut self, terminal: File, command: &mut Command) {
        if MAY_PROMPT.load(Ordering::SeqCst) && has_terminal(own_group(), &terminal) {
            if let Some(requests) = self.leader.stdout.take() {
                let lender = tokio::spawn(lend_terminal(requests, terminal, self.id));
                self.lender = Some(lender.abort_handle());
            }
            return;
        }
        // SAFETY: the closure makes one system call, and allocates nothing.
        unsafe {
            command.pre_exec(move || {
                libc::ioctl(terminal.as_raw_fd(), libc::TIOCNOTTY as _);
                Ok(())
            });
        }
    }

    pub fn end(&mut self) {
        drop(self.leader.stdin.take());
        if self.ending == Termination::Kill {
            // SAFETY: plain system call.
            unsafe { libc::killpg(self.id, libc::SIGKILL) };
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(lender) = &self.lender {
            lender.abort();
            if let Ok(terminal) = File::open("/dev/tty")
                && has_terminal(self.id, &terminal)
            {
                give_terminal(own_group(), &terminal);
                IS_TERMINAL_LENT.store(false, Ordering::SeqCst);
            }
        }
        self.end();
    }
}

/// Gives the terminal to the group, and wakes it, each time that its leader asks.
async fn lend_terminal(mut requests: ChildStdout, terminal: File, group: i32) {
    while requests.read_u8().await.is_ok() {
        IS_TERMINAL_LENT.store(true, Ordering::SeqCst);
        give_terminal(group, &terminal);
        // SAFETY: plain system call.
        unsafe { libc::killpg(group, libc::SIGCONT) };
    }
}

fn own_group() -> i32 {
    // SAFETY: plain system call.
    unsafe { libc::getpgrp() }
}

fn has_terminal(group: i32, terminal: &File) -> bool {
    // SAFETY: plain system call on an open file.
    unsafe { libc::tcgetpgrp(terminal.as_raw_fd()) == group }
}

/// Makes `group` the terminal's foreground group. Taking the terminal back from the background
/// would raise SIGTTOU, so that is ignored meanwhile.
fn give_terminal(group: i32, terminal: &File) {
    // SAFETY: plain system calls on an open file.
    unsafe {
        let handler = libc::signal(libc::SIGTTOU, libc::SIG_IGN);
        libc::tcsetpgrp(terminal.as_raw_fd(), group);
        libc::signal(libc::SIGTTOU, handler);
    }
}
