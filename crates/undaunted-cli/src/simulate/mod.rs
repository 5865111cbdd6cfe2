//! The outage simulator.
