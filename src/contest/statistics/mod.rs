//! What the results of games say about two players' strength. It does no I/O, and knows no game.

mod elo;
mod sprt;
#[cfg(test)]
mod tests;

pub(crate) use elo::EloEstimate;
pub(crate) use sprt::{Sprt, SprtBounds, SprtHypothesis};
