//! How a set of gates carries out an operator's orders.

use std::collections::BTreeSet;
use std::time::Instant;

use super::registry::Gates;
use super::steering::{Order, Unheard, selects};
use crate::sync::lock;

impl Gates {
    /// Carries out an order on every gate that `selector` [selects](super::selects), including those made later.
    ///
    /// If the gates are [shared](Self::is_shared), it blocks until Redis has the order for the whole fleet. If Redis
    /// is out of reach, this process obeys alone, until it can read the fleet's orders again.
    pub fn steer(&self, order: Order, selector: &str) -> Result<(), Unheard> {
        let broadcast = self.steering(|steering| steering.broadcast.clone());
        let heard = broadcast.map_or(Ok(()), |broadcast| broadcast(order, selector));
        match order {
            Order::TryNow => self.try_now(selector, Instant::now()),
            Order::TakeOut => self.change_taken_out(|taken_out| taken_out.extend([selector.to_owned()])),
            Order::PutBack => self.change_taken_out(|taken_out| taken_out.retain(|out| out != selector)),
        }
        heard
    }

    /// The selectors that are out of service, in order.
    pub fn taken_out(&self) -> Vec<String> {
        self.steering(|steering| steering.taken_out.iter().cloned().collect())
    }

    /// Whether these gates, and orders for them, are shared with other processes.
    pub fn is_shared(&self) -> bool {
        self.steering(|steering| steering.broadcast.is_some())
    }

    pub(crate) fn try_now(&self, selector: &str, now: Instant) {
        self.all().iter().filter(|gate| selects(selector, gate.name())).for_each(|gate| gate.try_now(now));
    }

    pub(crate) fn change_taken_out(&self, change: impl FnOnce(&mut BTreeSet<String>)) {
        // Gates are told outside the registry's lock, since that wakes their callers.
        let turn = self.steering(|steering| steering.turn.clone());
        let _alone = lock(&turn);
        self.steering(|steering| change(&mut steering.taken_out));
        for gate in self.all() {
            gate.set_out_of_service(self.steering(|steering| steering.is_out(gate.name())));
        }
    }
}
