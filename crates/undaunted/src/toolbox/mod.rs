//! Typed tools and run limits.
