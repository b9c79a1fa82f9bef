//! Other people's engines in the server's games.

pub(super) mod seats;
