//! The calls that change games.

use crate::{
    engine::VersionedCommand,
    log::GameId,
    service::{
        Service,
        error::Result,
        queue::{DeleteResult, JobClass, MoveResult, NewGame, Request, Snapshot},
    },
    store::AccessMode,
};

/// Openings make `BatchCreateGames` heavier than its number of games. It goes to the writer in
/// parts of about this many events.
const MAX_PART_EVENTS: usize = 4096;

impl Service {
    /// Plays a move. The result comes once the move is durable.
    pub async fn play(&self, id: GameId, command: VersionedCommand) -> Result<MoveResult> {
        let class = if self.class == JobClass::Chore { JobClass::Chore } else { JobClass::Player };
        let permit = self.shared.queue.admit(class, 1)?;
        self.ask_writer(permit, |reply| Request::Move { id, command, reply }).await
    }

    /// Plays moves in order. Each succeeds or fails alone.
    pub async fn play_many(
        &self,
        moves: Vec<(GameId, VersionedCommand)>,
    ) -> Result<Vec<Result<MoveResult>>> {
        let permit = self.shared.queue.admit(JobClass::Batch, moves.len())?;
        self.ask_writer(permit, |reply| Request::MoveMany { moves, reply }).await
    }

    /// Runs any command but a move, such as a resignation or a ruling, and returns the whole game.
    /// `by` is the name of the caller's key, or of the arbiter.
    pub async fn run_command(
        &self,
        id: GameId,
        command: VersionedCommand,
        note: String,
        by: String,
    ) -> Result<Snapshot> {
        let permit = self.shared.queue.admit(self.class, 1)?;
        let request = |reply| Request::OtherCommand { id, command, note, by, reply };
        self.ask_writer(permit, request).await
    }

    pub async fn create(&self, game: NewGame) -> Result<Snapshot> {
        let permit = self.shared.queue.admit(self.class, game.weight())?;
        self.ask_writer(permit, |reply| Request::Create { game, reply }).await
    }

    /// Creates games in order. Each succeeds or fails alone.
    pub async fn create_many(&self, mut games: Vec<NewGame>) -> Result<Vec<Result<GameId>>> {
        let weight: usize = games.iter().map(NewGame::weight).sum();
        // `OVERLOADED` promises that nothing was written, so all parts share the first one's
        // permit.
        let permit = self.shared.queue.admit(JobClass::Batch, weight.min(MAX_PART_EVENTS))?;
        let mut results = Vec::new();
        while !games.is_empty() {
            let part = take_part(&mut games);
            let request = |reply| Request::CreateMany { games: part, reply };
            results.extend(self.ask_writer(permit.clone(), request).await?);
        }
        Ok(results)
    }

    pub async fn delete(&self, id: GameId, by: String) -> Result<()> {
        let mut damaged_events = None;
        loop {
            let permit = self.shared.queue.admit(self.class, 1)?;
            let request =
                |reply| Request::Delete { id: id.clone(), by: by.clone(), damaged_events, reply };
            let DeleteResult::NeedsEvents { key } = self.ask_writer(permit, request).await? else {
                return Ok(());
            };
            let _permit = self.read_permit()?;
            let mut transaction = self.shared.store.begin(AccessMode::Read).await?;
            damaged_events = Some(transaction.damaged_events(key).await?);
        }
    }
}

/// Takes as many of the first games as fit in one part, and at least one.
fn take_part(games: &mut Vec<NewGame>) -> Vec<NewGame> {
    let mut weight = 0;
    let fits = |game: &&NewGame| {
        weight += game.weight();
        weight <= MAX_PART_EVENTS
    };
    let count = games.iter().take_while(fits).count().max(1);
    games.drain(..count).collect()
}
