//! Records and gates in Redis, for a fleet.

pub(super) mod gates;
mod pool;
mod records;
mod server;
mod settings;

pub(super) use self::pool::CONNECTIONS;
pub(super) use self::records::Redis;
pub(crate) use self::server::Server;
