//! A process group that ends with us, and that gets the terminal if it asks for it.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::process::Stdio;
use std::sync::atomic::Ordering;

use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStdout, Command};
use tokio::task::AbortHandle;

use super::terminal::{IS_LENT, MAY_PROMPT};

/// The leader kills its group once its stdin closes. That covers our own death by SIGKILL, where
/// no destructor runs. It tells us when a member wants the terminal, and hands on Ctrl-C, which
/// then no longer reaches us. Ctrl-Z would stop the group alone, so it is undone.
const LEADER: &str = "trap 'woke=1; echo' TTIN TTOU
trap 'woke=1; kill -INT $PPID' INT QUIT
trap 'woke=1; kill -CONT 0' TSTP
while woke=; read _; [ -n \"$woke\" ]; do :; done
kill -9 0";

pub struct Group {
    /// Not reaped while this lives, so the id stays ours.
    _leader: Child,
    id: i32,
    lender: Option<AbortHandle>,
}

impl Group {
    /// A new group, which `command` will join.
    pub fn around(command: &mut Command) -> io::Result<Group> {
        let mut leader = Command::new("/bin/sh")
            .args(["-c", LEADER])
            .current_dir("/")
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let id = leader.id().ok_or_else(|| io::Error::other("the process group ended early"))?.cast_signed();
        command.process_group(id);
        let mut lender = None;
        match File::open("/dev/tty") {
            Ok(terminal) if MAY_PROMPT.load(Ordering::SeqCst) && has_terminal(own_group(), &terminal) => {
                lender = leader.stdout.take().map(|asks| tokio::spawn(lend(asks, terminal, id)).abort_handle());
            }
            // Without a terminal a prompt fails at once. With one that it cannot have, it would wait for ever.
            // SAFETY: the closure makes one system call, and allocates nothing.
            Ok(terminal) => unsafe {
                command.pre_exec(move || {
                    libc::ioctl(terminal.as_raw_fd(), libc::TIOCNOTTY as _);
                    Ok(())
                });
            },
            Err(_) => {}
        }
        Ok(Group { _leader: leader, id, lender })
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(lender) = &self.lender {
            lender.abort();
            if let Some(terminal) = File::open("/dev/tty").ok().filter(|terminal| has_terminal(self.id, terminal)) {
                give_terminal(own_group(), &terminal);
                IS_LENT.store(false, Ordering::SeqCst);
            }
        }
        // SAFETY: plain system call.
        unsafe { libc::killpg(self.id, libc::SIGKILL) };
    }
}

async fn lend(mut asks: ChildStdout, terminal: File, group: i32) {
    while asks.read_u8().await.is_ok() {
        IS_LENT.store(true, Ordering::SeqCst);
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

fn give_terminal(group: i32, terminal: &File) {
    // SAFETY: plain system calls on an open file. Taking the terminal back would raise the signal that is ignored here.
    unsafe {
        let handler = libc::signal(libc::SIGTTOU, libc::SIG_IGN);
        libc::tcsetpgrp(terminal.as_raw_fd(), group);
        libc::signal(libc::SIGTTOU, handler);
    }
}
