//! Translation between the four APIs, repair of histories, and continuation of cut streams.

mod answers;
mod continuation;
mod repair;
mod requests;
mod round_trips;
mod support;
