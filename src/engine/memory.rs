//! Counts the memory that a game takes.

use smallvec::{Array, SmallVec};

/// The heap memory of a list, which is none until the list outgrows its inline space.
pub(crate) fn spilled_bytes<A: Array>(list: &SmallVec<A>) -> usize {
    usize::from(list.spilled()) * list.capacity() * size_of::<A::Item>()
}
