//! What each RPC requires of its caller.

/// The permission that an RPC requires.
#[derive(Clone, Copy)]
pub(crate) enum Permission {
    /// To read one game.
    Watch,
    /// To act for a seat.
    Play,
    /// To list or follow many games at once.
    WatchMany,
    /// Everything else. Only the API key has this.
    Manage,
}

impl Permission {
    /// The permission that the RPC of this name requires. A new RPC is closed to tokens until it is
    /// listed here.
    pub fn required_by(method: &str) -> Self {
        match method {
            "GetGame" | "ListEvents" | "WatchGame" => Self::Watch,
            "Move" | "Resign" | "OfferDraw" => Self::Play,
            "ListGames" | "WatchEvents" => Self::WatchMany,
            _ => Self::Manage,
        }
    }
}
