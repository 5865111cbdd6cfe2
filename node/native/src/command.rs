//! The `undaunted` command, for `npx`.

use napi_derive::napi;

/// Runs the command line, whose first word is the program's name, and returns its exit code. This blocks.
#[napi]
pub fn run_command(words: Vec<String>) -> u8 {
    #[cfg(unix)]
    bequeath_standard_streams();
    undaunted_cli::main(words.into_iter().map(Into::into))
}

/// Node marks them close-on-exec, which would leave the child of `undaunted run` with none.
#[cfg(unix)]
fn bequeath_standard_streams() {
    use std::io::{stderr, stdin, stdout};
    use std::os::fd::AsFd;

    use nix::fcntl::{FcntlArg, FdFlag, fcntl};

    for stream in [stdin().as_fd(), stdout().as_fd(), stderr().as_fd()] {
        // A stream that is closed has nothing to pass on.
        let _ = fcntl(stream, FcntlArg::F_SETFD(FdFlag::empty()));
    }
}
