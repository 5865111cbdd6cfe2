//! For editing JSON text without touching the bytes around the edit.

use std::ops::Range;

/// Where `part`, a slice of `whole`, lies in it.
pub(crate) fn place<T: AsRef<[u8]> + ?Sized>(whole: &T, part: &T) -> Range<usize> {
    let (whole, part) = (whole.as_ref(), part.as_ref());
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}
