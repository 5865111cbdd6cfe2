//! Lets one call take plain errors and boxed ones alike.

use std::error::Error as StdError;

/// An error whose source chain can be read: any [`std::error::Error`], or a box of one such as
/// `Box<dyn Error>` or `anyhow::Error`.
///
/// `Shape` only tells those cases apart, and is always inferred.
pub trait AsError<Shape> {
    /// The start of the chain.
    fn as_error(&self) -> &(dyn StdError + 'static);
}

impl<E: StdError + 'static> AsError<()> for E {
    fn as_error(&self) -> &(dyn StdError + 'static) {
        self
    }
}

impl<E: AsRef<dyn StdError + Send + Sync>> AsError<Box<dyn StdError + Send + Sync>> for E {
    fn as_error(&self) -> &(dyn StdError + 'static) {
        self.as_ref()
    }
}

impl AsError<Box<dyn StdError>> for Box<dyn StdError> {
    fn as_error(&self) -> &(dyn StdError + 'static) {
        self.as_ref()
    }
}
