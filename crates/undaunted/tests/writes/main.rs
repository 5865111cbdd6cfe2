//! Writes happen at most once, in every kind of store.

#[macro_use]
mod support;

mod crash;
mod fixture;
mod history;
mod late;
mod nesting;
mod person;
mod redis;
mod repeats;
mod resending;
mod retention;
mod sqlite;
mod stepped;
mod verify;
mod virtual_time;
