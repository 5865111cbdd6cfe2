//! Starting the server, and leaving no process behind.

use std::fs;

use nix::sys::signal::Signal;

use crate::harness::*;

/// A server whose child ignores SIGTERM, and is started by `launcher`. Returns that child's id.
fn with_stubborn_grandchild(launcher: &str) -> (Wrapper, String) {
    let script =
        format!("{launcher} sh -c 'trap \"\" TERM; echo $$ >>pids; exec sleep 600' & echo $$ >root; exec sleep 600");
    let wrapper = Wrapper::spawn(directory(""), "", &["--", "sh", "-c", &script]);
    let grandchild = pid_in(&wrapper, "pids");
    assert!(is_running(&grandchild));
    (wrapper, grandchild)
}

fn pid_in(wrapper: &Wrapper, file: &str) -> String {
    let path = wrapper.directory.path().join(file);
    eventually(file, || Some(fs::read_to_string(&path).ok()?.split_once('\n')?.0.to_owned()))
}

/// A zombie is not, though a container may have nobody to collect it.
fn is_running(pid: &str) -> bool {
    let state = std::process::Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

#[test]
fn a_missing_command_is_a_clear_error_at_once() {
    let mut wrapper = Wrapper::spawn(directory(""), "-- no-such-server --flag", &[]);
    assert_eq!(wrapper.wait().code(), Some(1));
    wrapper.stderr_with("cannot start `no-such-server`: command not found");
}

#[test]
fn a_server_that_exits_at_start_up_gives_its_exit_code_and_the_end_of_its_stderr() {
    let script = "read request; seq 5000 >&2; echo 'API_KEY is not set' >&2; exit 3";
    let mut wrapper = Wrapper::spawn(directory(""), "", &["--", "sh", "-c", script]);
    wrapper.greet();
    let error = &wrapper.client.next()["error"];
    let message = error["message"].as_str().unwrap();
    assert!(message.contains("code 3") && message.ends_with("API_KEY is not set") && message.len() < 3000, "{message}");
    assert!(!(-32768..=-32000).contains(&error["code"].as_i64().unwrap()));
    assert_eq!(wrapper.wait().code(), Some(1));
    wrapper.stderr_with("exited with code 3");
}

#[test]
fn requests_sent_just_before_stdin_closes_are_still_answered() {
    let (mut wrapper, mut server) = Wrapper::ready("");
    wrapper.call(1, "read");
    wrapper.client.output = None;
    server.answer("tools/call", said("found"));
    assert_eq!(wrapper.result(1), said("found"));
    assert!(wrapper.wait().success());
}

#[test]
fn closing_stdin_ends_the_whole_tree() {
    let (mut wrapper, grandchild) = with_stubborn_grandchild("");
    let server = pid_in(&wrapper, "root");
    assert!(wrapper.close().success());
    assert!(!is_running(&server) && !is_running(&grandchild));
}

#[test]
#[cfg(target_os = "linux")]
fn a_signal_ends_even_an_orphan_that_has_left_the_process_group() {
    let (mut wrapper, grandchild) = with_stubborn_grandchild("setsid --fork");
    wrapper.signal(Signal::SIGTERM);
    wrapper.wait();
    assert!(!is_running(&grandchild));
}

#[test]
fn a_crashed_servers_children_are_ended_too() {
    let (wrapper, grandchild) = with_stubborn_grandchild("");
    let server = nix::unistd::Pid::from_raw(pid_in(&wrapper, "root").parse().unwrap());
    nix::sys::signal::kill(server, Signal::SIGKILL).unwrap();
    eventually("the grandchild's end", || (!is_running(&grandchild)).then_some(()));
}

#[test]
fn the_tree_ends_even_if_the_wrapper_is_killed() {
    let (mut wrapper, grandchild) = with_stubborn_grandchild("");
    // An answer shows that the wrapper is past starting the server and its guard.
    wrapper.client.send_text("junk\n");
    wrapper.client.next();
    wrapper.signal(Signal::SIGKILL);
    eventually("the grandchild's end", || (!is_running(&grandchild)).then_some(()));
}
