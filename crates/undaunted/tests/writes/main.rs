//! Writes happen at most once, in every kind of store.

#[macro_use]
mod support;

mod crash;
mod fixture;
mod late;
mod person;
mod redis;
mod repeats;
mod resending;
mod sqlite;
mod verify;
mod virtual_time;
