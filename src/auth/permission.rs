//! What each RPC requires of its caller.

/// The permission that an RPC requires. `role.rs` says which keys have it, and `token.rs` which
/// tokens.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Permission {
    /// To read one game.
    Watch,
    /// To list or follow many games at once.
    WatchMany,
    /// To act for a seat.
    Play,
    /// To create games, play in batches, and search for moves.
    RunGames,
    Abort,
    IssueTokens,
    /// To give rulings, and declare results.
    Arbitrate,
    /// Everything else.
    Administer,
}

impl Permission {
    /// The permission that the RPC of this name requires. A new RPC is open only to `admin` keys
    /// until it is listed here.
    pub fn required_by(method: &str) -> Self {
        match method {
            "GetGame" | "ListEvents" | "WatchGame" => Self::Watch,
            "ListGames" | "WatchEvents" => Self::WatchMany,
            "Move" | "Resign" | "OfferDraw" => Self::Play,
            "CreateGame" | "BatchCreateGames" | "BatchMove" | "SuggestMove" => Self::RunGames,
            "AbortGame" => Self::Abort,
            "IssueToken" => Self::IssueTokens,
            "Arbitrate" | "EndGame" => Self::Arbitrate,
            _ => Self::Administer,
        }
    }

    /// Whether such a call has the same result with every key that may make it. The others record
    /// the key's name, or sign with it.
    pub fn is_same_for_all_keys(self) -> bool {
        matches!(self, Self::Watch | Self::WatchMany | Self::Play | Self::RunGames)
    }
}
