//! How to reach a Redis server.

use std::fmt;
use std::time::Duration;

use redis::io::tcp::TcpSettings;
use redis::{Client, Connection, ConnectionAddr, IntoConnectionInfo, RedisError, RedisResult};

use crate::store::backend::Fault;

/// Keeps the password out of process listings, and out of the commands that refusals suggest.
const PASSWORD_VARIABLE: &str = "UNDAUNTED_REDIS_PASSWORD";
/// With TLS, the first connection also spends this on reading the system's root certificates.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REPLY_TIMEOUT: Duration = Duration::from_secs(3);

/// A server's address and credentials. It displays as a URL without the password.
#[derive(Clone)]
pub(crate) struct Server(Client);

impl Server {
    pub(crate) fn parse(url: &str) -> RedisResult<Self> {
        let mut info = url.into_connection_info()?.set_tcp_settings(TcpSettings::default().set_nodelay(true));
        if info.redis_settings().password().is_none()
            && let Some(password) = std::env::var(PASSWORD_VARIABLE).ok().filter(|password| !password.is_empty())
        {
            let settings = info.redis_settings().clone().set_password(password);
            info = info.set_redis_settings(settings);
        }
        Client::open(info).map(Self)
    }

    /// A new blocking connection, on which nothing waits for more than a few seconds.
    pub(crate) fn connect(&self) -> RedisResult<Connection> {
        if self.uses_tls() {
            // The client asks for the process's default, and panics if that is ambiguous. One that
            // the application has chosen stays.
            let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        }
        let connection = self.0.get_connection_with_timeout(CONNECT_TIMEOUT)?;
        connection.set_read_timeout(Some(REPLY_TIMEOUT))?;
        connection.set_write_timeout(Some(REPLY_TIMEOUT))?;
        Ok(connection)
    }

    /// The client's error in words that say what to do, where its own do not.
    pub(in crate::store) fn explain(&self, fault: &Fault) -> String {
        match fault.downcast_ref::<RedisError>() {
            Some(error) if error.code() == Some("NOAUTH") => {
                format!("it needs a password: put that in {PASSWORD_VARIABLE}")
            }
            Some(error) if error.is_timeout() => {
                let other = if self.uses_tls() { "no TLS, use redis://" } else { "only TLS, use rediss://" };
                format!("it did not answer in time; if it speaks {other}")
            }
            _ => fault.to_string(),
        }
    }

    fn uses_tls(&self) -> bool {
        matches!(self.0.get_connection_info().addr(), ConnectionAddr::TcpTls { .. })
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let info = self.0.get_connection_info();
        f.write_str(if self.uses_tls() { "rediss://" } else { "redis://" })?;
        if let Some(user) = info.redis_settings().username() {
            write!(f, "{user}@")?;
        }
        match info.addr() {
            ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } if host.contains(':') => {
                write!(f, "[{host}]:{port}")
            }
            address => address.fmt(f),
        }?;
        write!(f, "/{}", info.redis_settings().db())
    }
}

impl PartialEq for Server {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}
