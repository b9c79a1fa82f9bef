//! Everything that the writer can be asked. `writer/execute.rs` carries each request out.

use smallvec::{SmallVec, smallvec};
use tokio::sync::oneshot;

use super::results::{CachedSummary, DeleteResult, GameCopy, MoveResult, PagePlan, Snapshot};
use crate::{
    auth::GameToken,
    engine::{Command, Rules, Time, Version, VersionedCommand},
    log::{GameId, Position},
    service::error::{Error, Result},
    store::{AccessMode, DamagedEvents},
};

/// Most requests name one game, which this holds without an allocation.
pub(in crate::service) type GameIds = SmallVec<[GameId; 1]>;

/// A request, with the [`Reply`] that its result goes to.
pub(in crate::service) enum Request {
    Move {
        id: GameId,
        command: VersionedCommand,
        reply: Reply<MoveResult>,
    },
    /// Plays the moves in order. Each succeeds or fails alone.
    MoveMany {
        moves: Vec<(GameId, VersionedCommand)>,
        reply: Reply<Vec<Result<MoveResult>>>,
    },
    /// Any command but a move: a resignation, an offer of a draw, an ending or a ruling.
    OtherCommand {
        id: GameId,
        command: VersionedCommand,
        note: String,
        /// The name of the caller's key, or of the arbiter.
        by: String,
        reply: Reply<Snapshot>,
    },
    Create {
        game: NewGame,
        reply: Reply<Snapshot>,
    },
    CreateMany {
        games: Vec<NewGame>,
        reply: Reply<Vec<Result<GameId>>>,
    },
    Delete {
        id: GameId,
        by: String,
        /// Set on a second try, after [`DeleteResult::NeedsEvents`].
        damaged_events: Option<DamagedEvents>,
        reply: Reply<DeleteResult>,
    },
    /// Acts on the games that are due at `cutoff`, and counts them.
    Sweep {
        sweep: Sweep,
        cutoff: Time,
        ids: GameIds,
        reply: Reply<usize>,
    },
    /// Copies a game as it is now, and finds the event of `version`, or else of its latest.
    CopyGame {
        id: GameId,
        version: Option<Version>,
        reply: Reply<GameCopy>,
    },
    GetRules {
        id: GameId,
        reply: Reply<Rules>,
    },
    /// Finds up to `limit` of a game's events after a version.
    PlanPage {
        id: GameId,
        after: Version,
        /// The position of an event that the reader has, and that the game must still have.
        seen: Option<Position>,
        limit: usize,
        reply: Reply<PagePlan>,
    },
    /// Says what a token that is issued now must hold.
    DescribeToken {
        id: GameId,
        player: Option<i32>,
        reply: Reply<GameToken>,
    },
    /// Summarizes those games of a list that are in memory, where they can be ahead of their rows.
    Summarize {
        rows: Vec<ListedRow>,
        with_boards: bool,
        reply: Reply<Vec<CachedSummary>>,
    },
    /// Brings games into memory, and says how many bytes they take.
    Preload {
        ids: GameIds,
        reply: Reply<usize>,
    },
}

/// A game to create.
pub(crate) struct NewGame {
    pub(in crate::service) id: GameId,
    /// The server made the id, so the store need not be asked whether it is in use.
    pub(in crate::service) is_id_generated: bool,
    pub(in crate::service) rules: Rules,
    /// The opening's moves, already checked against the rules.
    pub(in crate::service) opening: Vec<Command>,
}

/// What a sweep does to a game that is due.
#[derive(Clone, Copy)]
pub(in crate::service) enum Sweep {
    /// Times out the player whose deadline has passed.
    TimeOut,
    /// Aborts a game that has waited for a move since the cutoff.
    AbortIdle,
    /// Deletes a game that had ended by the cutoff.
    DeleteExpired,
}

/// A row of `games` that a list has found.
pub(in crate::service) struct ListedRow {
    pub key: Position,
    pub id: GameId,
    /// The row matches its checksum. If it does not, its game is loaded to repair it.
    pub is_intact: bool,
}

/// Holds a request's result until the events that it depends on are durable.
pub(in crate::service) struct Reply<T> {
    result: Option<Result<T>>,
    sender: Option<oneshot::Sender<Result<T>>>,
}

/// A [`Reply`] with a result of any type.
pub(super) trait AnyReply {
    fn is_abandoned(&self) -> bool;
    fn set_error(&mut self, error: Error);
    fn send(&mut self);
}

impl Request {
    pub(super) fn access(&self) -> AccessMode {
        match self {
            Self::Move { .. }
            | Self::MoveMany { .. }
            | Self::OtherCommand { .. }
            | Self::Create { .. }
            | Self::CreateMany { .. }
            | Self::Delete { .. }
            | Self::Sweep { .. } => AccessMode::Write,
            Self::CopyGame { .. }
            | Self::GetRules { .. }
            | Self::PlanPage { .. }
            | Self::DescribeToken { .. }
            | Self::Summarize { .. }
            | Self::Preload { .. } => AccessMode::Read,
        }
    }

    pub(super) fn games_to_load(&self) -> GameIds {
        match self {
            Self::Move { id, .. }
            | Self::OtherCommand { id, .. }
            | Self::Delete { id, .. }
            | Self::CopyGame { id, .. }
            | Self::GetRules { id, .. }
            | Self::PlanPage { id, .. }
            | Self::DescribeToken { id, .. } => smallvec![id.clone()],
            Self::MoveMany { moves, .. } => moves.iter().map(|(id, _)| id.clone()).collect(),
            Self::Create { game, .. } => game.chosen_id().into_iter().collect(),
            Self::CreateMany { games, .. } => games.iter().filter_map(NewGame::chosen_id).collect(),
            Self::Sweep { ids, .. } | Self::Preload { ids, .. } => ids.clone(),
            Self::Summarize { rows, with_boards, .. } => {
                let needed = rows.iter().filter(|row| *with_boards || !row.is_intact);
                needed.map(|row| row.id.clone()).collect()
            }
        }
    }

    pub(super) fn reply(&mut self) -> &mut dyn AnyReply {
        match self {
            Self::Move { reply, .. } => reply,
            Self::MoveMany { reply, .. } => reply,
            Self::OtherCommand { reply, .. } | Self::Create { reply, .. } => reply,
            Self::CreateMany { reply, .. } => reply,
            Self::Delete { reply, .. } => reply,
            Self::Sweep { reply, .. } | Self::Preload { reply, .. } => reply,
            Self::CopyGame { reply, .. } => reply,
            Self::GetRules { reply, .. } => reply,
            Self::PlanPage { reply, .. } => reply,
            Self::DescribeToken { reply, .. } => reply,
            Self::Summarize { reply, .. } => reply,
        }
    }
}

impl NewGame {
    /// A game without an `id` gets a generated one.
    pub fn new(id: Option<GameId>, rules: Rules, opening: Vec<Command>) -> Self {
        let is_id_generated = id.is_none();
        Self { id: id.unwrap_or_else(GameId::generate), is_id_generated, rules, opening }
    }

    /// The number of events that creating it appends.
    pub(in crate::service) fn weight(&self) -> usize {
        1 + self.opening.len()
    }

    /// The id if the caller chose it, since a game may have that one already.
    fn chosen_id(&self) -> Option<GameId> {
        (!self.is_id_generated).then(|| self.id.clone())
    }
}

impl<T> Reply<T> {
    /// Also returns the end at which the caller waits.
    pub fn channel() -> (Self, oneshot::Receiver<Result<T>>) {
        let (sender, receiver) = oneshot::channel();
        (Self { result: None, sender: Some(sender) }, receiver)
    }

    pub fn set(&mut self, result: Result<T>) {
        self.result = Some(result);
    }
}

impl<T> AnyReply for Reply<T> {
    fn is_abandoned(&self) -> bool {
        self.sender.as_ref().is_none_or(oneshot::Sender::is_closed)
    }

    fn set_error(&mut self, error: Error) {
        self.set(Err(error));
    }

    fn send(&mut self) {
        if let Some(sender) = self.sender.take()
            && let Some(result) = self.result.take()
        {
            // This fails only if the caller has left, which changes nothing.
            let _ = sender.send(result);
        }
    }
}
