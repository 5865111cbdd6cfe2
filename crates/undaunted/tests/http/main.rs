//! The tower layer and the reqwest middleware, against a scripted server on a real socket.

mod layer;
mod middleware;
mod server;
