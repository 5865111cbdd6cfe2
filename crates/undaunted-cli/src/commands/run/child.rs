//! The agent's process. It shares our terminal and process group, so the shell controls both as one job.

use std::io;
use std::process::{Command, ExitStatus};

use super::status::Status;

/// Runs `command` to its end, passing on the signals that are sent to us, and returns its exit code as a shell would.
#[cfg(unix)]
pub(super) fn run(command: &mut Command, status: &Status) -> io::Result<u8> {
    use std::io::IsTerminal;

    use nix::sys::signal::{Signal, kill, raise};
    use nix::unistd::{Pid, getpgrp, getsid};
    use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2};
    use signal_hook::iterator::SignalsInfo;
    use signal_hook::iterator::exfiltrator::WithOrigin;

    let mut signals = SignalsInfo::<WithOrigin>::new([SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2])?;
    let mut child = command.spawn()?;
    // Only now, so that the child inherits what we did: SIGHUP ignored under `nohup`, and the user's own limit.
    signals.add_signal(SIGHUP)?;
    // Ctrl-Z stops only a job that a shell can continue, and such a job is not its session's first.
    if io::stderr().is_terminal() && getsid(None) != Ok(getpgrp()) {
        signals.add_signal(SIGTSTP)?;
    }
    crate::descriptors::raise_limit();
    let pid = Pid::from_raw(child.id().cast_signed());

    // This thread alone reaps the child, so its id cannot have passed to another process when it is signalled.
    loop {
        if let Some(ending) = child.try_wait()? {
            return Ok(exit_code(ending));
        }
        for origin in signals.wait() {
            // The terminal has sent it to the child too, and many agents take a second Ctrl-C to mean "quit now".
            let is_typed = matches!(origin.signal, SIGINT | SIGQUIT) && origin.process.is_none();
            if origin.signal == SIGTSTP {
                // The shell must get the terminal back without our live line.
                status.clear_for(|| _ = raise(Signal::SIGSTOP));
            } else if origin.signal != SIGCHLD && !is_typed {
                // A child that cannot be signalled, such as one under `sudo`, must still be waited for.
                let _ = kill(pid, Signal::try_from(origin.signal)?);
            }
        }
    }
}

#[cfg(not(unix))]
pub(super) fn run(command: &mut Command, _: &Status) -> io::Result<u8> {
    // The console gives Ctrl-C to the child too, which may need the proxy while it winds up.
    let _outlive_ctrl_c = tokio::signal::windows::ctrl_c()?;
    command.status().map(exit_code)
}

fn exit_code(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal as u8;
    }
    status.code().and_then(|code| code.try_into().ok()).unwrap_or(1)
}
