//! Connections that are kept for the next command, and replaced when they lead to the wrong place.

use std::sync::Mutex;

use redis::{Connection, RedisError, RedisResult};

use super::server::Server;
use crate::sync::lock;

pub(in crate::store) const CONNECTIONS: usize = 8;

pub(super) struct Pool {
    pub(super) server: Server,
    idle: Mutex<Idle>,
}

#[derive(Default)]
struct Idle {
    connections: Vec<Connection>,
    /// Counts failovers, so that a connection that was in use during one is not taken back.
    generation: u64,
}

/// A connection that is out of the pool. It is closed if it is not given back.
pub(super) struct Borrowed {
    pub(super) connection: Connection,
    generation: u64,
}

impl Pool {
    pub(super) fn new(server: Server) -> Self {
        Self { server, idle: Mutex::default() }
    }

    /// Runs a command that is safe to repeat, and keeps hold of its connection. An idle connection may have been
    /// closed since it was last used, which says nothing of the server.
    pub(super) fn borrow<T>(&self, command: impl Fn(&mut Connection) -> RedisResult<T>) -> RedisResult<(Borrowed, T)> {
        let (idle, generation) = {
            let mut idle = lock(&self.idle);
            (idle.connections.pop(), idle.generation)
        };
        if let Some(mut connection) = idle {
            match command(&mut connection) {
                Err(error) if error.is_connection_dropped() || self.notice_failover(&error) => {}
                answer => return Ok((Borrowed { connection, generation }, answer?)),
            }
        }
        let generation = lock(&self.idle).generation;
        let mut connection = self.server.connect()?;
        let answer = command(&mut connection)?;
        Ok((Borrowed { connection, generation }, answer))
    }

    pub(super) fn give_back(&self, borrowed: Borrowed) {
        let mut idle = lock(&self.idle);
        if borrowed.generation == idle.generation && idle.connections.len() < CONNECTIONS {
            idle.connections.push(borrowed.connection);
        }
    }

    /// Runs a command that is safe to repeat.
    pub(super) fn query<T>(&self, command: impl Fn(&mut Connection) -> RedisResult<T>) -> RedisResult<T> {
        let (borrowed, answer) = self.borrow(command)?;
        self.give_back(borrowed);
        Ok(answer)
    }

    /// Whether the error says that the server has become a replica, and so changed nothing. Every connection is then
    /// given up, since only a new one finds the primary that the address now leads to.
    pub(super) fn notice_failover(&self, error: &RedisError) -> bool {
        // Before Redis 7, a script's error has the code ERR, and quotes the original.
        let is_replica = error.to_string().contains("READONLY") || error.code() == Some("READONLY");
        if is_replica {
            let mut idle = lock(&self.idle);
            *idle = Idle { connections: Vec::new(), generation: idle.generation + 1 };
        }
        is_replica
    }
}
