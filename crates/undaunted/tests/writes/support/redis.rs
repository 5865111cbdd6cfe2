//! A Redis server of a test's own, on loopback.

use std::io::{BufRead, BufReader, ErrorKind, Write as _};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

pub(crate) const DURABLE: &[&str] = &["--appendonly", "yes", "--appendfsync", "always"];

pub(crate) struct RedisServer {
    pub(crate) port: u16,
    arguments: Vec<String>,
    directory: TempDir,
    process: Option<Child>,
}

impl RedisServer {
    /// `None`, with a loud notice, if Redis is not installed. `{port}` in an argument stands for the port.
    pub(crate) fn start(arguments: &[&str]) -> Option<Self> {
        if Command::new("redis-server")
            .arg("--version")
            .output()
            .is_err_and(|error| error.kind() == ErrorKind::NotFound)
        {
            assert!(std::env::var_os("CI").is_none(), "redis-server is missing, and CI skips nothing");
            // Not `eprintln!`, which the harness hides for a test that passes.
            let test = std::thread::current().name().unwrap_or("a test").to_owned();
            std::io::stderr().write_all(format!("SKIPPED {test}: redis-server is not installed\n").as_bytes()).unwrap();
            return None;
        }
        let arguments = arguments.iter().map(|&argument| argument.to_owned()).collect();
        let mut server = Self { port: 0, arguments, directory: TempDir::new().unwrap(), process: None };
        // Redis cannot be handed a socket, so another test may take the port in between.
        let started = (0..10).any(|_| {
            server.port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            server.launch()
        });
        assert!(started, "redis-server did not start");
        Some(server)
    }

    pub(crate) fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub(crate) fn launch(&mut self) -> bool {
        let port = self.port.to_string();
        let process = Command::new("redis-server")
            .args(["--bind", "127.0.0.1", "--save", "", "--port", &port])
            .args(self.arguments.iter().map(|argument| argument.replace("{port}", &port)))
            .current_dir(&self.directory)
            .stdout(Stdio::piped())
            .spawn();
        let log = BufReader::new(self.process.insert(process.unwrap()).stdout.as_mut().unwrap());
        let is_ready = log.lines().map_while(Result::ok).any(|line| line.contains("Ready to accept connections"));
        if !is_ready {
            self.kill();
        }
        is_ready
    }

    pub(crate) fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }
}

impl Drop for RedisServer {
    fn drop(&mut self) {
        self.kill();
    }
}
