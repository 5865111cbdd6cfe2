//! An operator's orders, for a whole fleet.
//!
//! What is out of service is kept in Redis with no expiry, so that a process which starts later obeys too. Every
//! order is also announced, on the channel that gates use.

use std::sync::Arc;
use std::time::Instant;

use redis::{Commands, Connection};

use crate::gate::{Broadcast, Gates, Order, Unheard};
use crate::store::backend::Fault;
use crate::store::redis::Server;

const TAKEN_OUT_KEY: &str = "undaunted:{gates}:1:taken-out";

/// Orders are rare, so each has a connection of its own, and its sender learns at once whether it got through.
pub(super) fn broadcast(server: Server, channel: &'static str, process: String) -> Broadcast {
    Arc::new(move |order, selector| {
        send(&server, channel, &process, order, selector)
            .map_err(|fault| Unheard(format!("{server}: {}", server.explain(&fault))))
    })
}

fn send(server: &Server, channel: &str, process: &str, order: Order, selector: &str) -> Result<(), Fault> {
    let mut commands = redis::pipe();
    match order {
        Order::TakeOut => commands.zadd(TAKEN_OUT_KEY, selector, 0),
        Order::PutBack => commands.zrem(TAKEN_OUT_KEY, selector),
        Order::TryNow => &mut commands,
    };
    // A message with a space in it is a gate's news, and a release that knows no orders ignores any other.
    let message = serde_json::to_string(&(process, order, selector))?.replace(' ', r"\u0020");
    Ok(commands.publish(channel, message).exec(&mut server.connect()?)?)
}

/// Brings `gates` in line with what is out of service, and carries out the orders that other processes `announced`.
pub(super) fn obey(
    connection: &mut Connection,
    gates: &Gates,
    process: &str,
    announced: &[String],
) -> Result<(), Fault> {
    let fleets = connection.zrange(TAKEN_OUT_KEY, 0, -1)?;
    gates.change_taken_out(|taken_out| *taken_out = fleets);
    for message in announced {
        if let Ok((sender, Order::TryNow, selector)) = serde_json::from_str::<(String, Order, String)>(message)
            && sender != process
        {
            gates.try_now(&selector, Instant::now());
        }
    }
    Ok(())
}
