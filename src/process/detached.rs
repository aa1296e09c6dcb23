//! Starts a child that outlives us, and that holds on to nothing of our caller's.

use std::io;

use tokio::process::{Child, Command};

/// Starts `command` in a session of its own, so that no signal to our group or terminal reaches it.
#[cfg(unix)]
pub fn spawn_detached(command: &mut Command) -> io::Result<Child> {
    // Our caller may have left us more than the standard streams, and may wait for those to close.
    let open = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let descriptors = open.filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok());
    for descriptor in descriptors.filter(|descriptor| *descriptor > libc::STDERR_FILENO) {
        // SAFETY: plain system call, which only fails if the descriptor has been closed.
        unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
    // SAFETY: the closure makes one system call, and allocates nothing.
    unsafe {
        command.pre_exec(|| {
            libc::setsid();
            Ok(())
        });
    }
    command.kill_on_drop(false).spawn()
}

/// Starts `command` on a hidden console of its own, and outside our job if the job allows that.
#[cfg(windows)]
pub fn spawn_detached(command: &mut Command) -> io::Result<Child> {
    use std::os::windows::io::AsRawHandle;

    use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
    use windows_sys::Win32::System::Threading::{
        CREATE_BREAKAWAY_FROM_JOB, CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW,
    };

    // A child gets every inheritable handle, whatever its own streams are.
    for handle in [
        io::stdin().as_raw_handle(),
        io::stdout().as_raw_handle(),
        io::stderr().as_raw_handle(),
    ] {
        // SAFETY: plain system call, which only fails if we have no such stream.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
    let flags = CREATE_NO_WINDOW | CREATE_NEW_PROCESS_GROUP;
    command.kill_on_drop(false);
    let outside = command.creation_flags(flags | CREATE_BREAKAWAY_FROM_JOB);
    outside
        .spawn()
        .or_else(|_| command.creation_flags(flags).spawn())
}
