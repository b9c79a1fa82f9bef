//! The calls that change games. Each queues a job, which the writer runs.

use smallvec::smallvec;

use super::{reads::Snapshot, tokens::check_token};
use crate::{
    engine::{Cell, Command, Game, GameState, Rules, Version, VersionedCommand},
    log::{DeletionCause, GameId, Position},
    service::{
        Service,
        error::{Cause, Result},
        queue::{JobClass, job::GameIds},
        writer::{
            batch::{Batch, JobContext},
            cache::CacheEntry,
        },
    },
    store::{AccessMode, GameLookup},
};

/// Openings make a batch larger than its items. It goes to the writer in parts of about this weight.
const PART_EVENTS: usize = 4096;

pub(crate) struct NewGame {
    id: GameId,
    /// The server made the id, so the store need not be asked about it.
    is_id_new: bool,
    rules: Rules,
    /// Moves that have been checked.
    opening: Vec<Command>,
}

/// The result of a move.
pub(crate) struct Played {
    pub version: Version,
    pub state: GameState,
    pub line_ends: Option<[Cell; 2]>,
}

impl Service {
    pub async fn play(&self, id: GameId, mark: VersionedCommand) -> Result<Played> {
        let class = if self.class == JobClass::Chore { JobClass::Chore } else { JobClass::Player };
        self.change(class, id, move |entry, batch| play(mark, entry, batch)).await
    }

    /// The moves are played in order, and each succeeds or fails alone.
    pub async fn play_many(
        &self,
        moves: Vec<(GameId, VersionedCommand)>,
    ) -> Result<Vec<Result<Played>>> {
        let permit = self.shared.queue.admit(JobClass::Batch, moves.len())?;
        let games = moves.iter().map(|(id, _)| id.clone()).collect();
        let play_all = move |context: &mut JobContext| {
            let play = |(id, mark): &(_, _)| {
                context.with_game(id, |entry, batch| play(*mark, entry, batch))
            };
            Ok(moves.iter().map(play).collect())
        };
        self.shared.queue.run(permit, AccessMode::Write, games, play_all).await
    }

    /// Any other command, which is answered with the whole game.
    pub async fn command(
        &self,
        id: GameId,
        command: VersionedCommand,
        note: String,
    ) -> Result<Snapshot> {
        let carry_out = move |entry: &mut CacheEntry, batch: &mut Batch| {
            batch.carry_out_with_note(entry, command, &note)?;
            Ok(Snapshot::of(entry.logged_game()?, &batch.outages))
        };
        self.change(self.class, id, carry_out).await
    }

    pub async fn create(&self, game: NewGame) -> Result<Snapshot> {
        let permit = self.shared.queue.admit(self.class, game.weight())?;
        let games = game.stored_id().into_iter().collect();
        let create = move |context: &mut JobContext| {
            context.with_game(&game.id, |entry, batch| {
                game.create(entry, batch)?;
                Ok(Snapshot::of(entry.logged_game()?, &batch.outages))
            })
        };
        self.shared.queue.run(permit, AccessMode::Write, games, create).await
    }

    pub async fn create_many(&self, mut games: Vec<NewGame>) -> Result<Vec<Result<GameId>>> {
        let weight: usize = games.iter().map(NewGame::weight).sum();
        // `OVERLOADED` says that nothing was written, so all parts use the room of the first.
        let permit = self.shared.queue.admit(JobClass::Batch, weight.min(PART_EVENTS))?;
        let mut replies = Vec::new();
        while !games.is_empty() {
            let part = take_part(&mut games);
            let stored: GameIds = part.iter().filter_map(NewGame::stored_id).collect();
            let create_all = move |context: &mut JobContext| {
                let create = |game: &NewGame| {
                    context.with_game(&game.id, |entry, batch| game.create(entry, batch))?;
                    Ok(game.id.clone())
                };
                Ok(Vec::from_iter(part.iter().map(create)))
            };
            replies.extend(
                self.shared
                    .queue
                    .run(permit.clone(), AccessMode::Write, stored, create_all)
                    .await?,
            );
        }
        Ok(replies)
    }

    pub async fn delete(&self, id: GameId) -> Result<()> {
        let mut remains = None;
        // The search for a damaged game's rows takes long, so the writer does not wait for it.
        loop {
            let delete = move |entry: &mut CacheEntry, batch: &mut Batch| {
                delete(remains.as_ref(), entry, batch)
            };
            let Some(key) = self.change(self.class, id.clone(), delete).await? else {
                return Ok(());
            };
            let _permit = self.read_permit()?;
            remains = Some(self.shared.store.begin(AccessMode::Read).await?.remains(key).await?);
        }
    }

    /// Has the writer run `work` on one game.
    async fn change<T: Send + 'static>(
        &self,
        class: JobClass,
        id: GameId,
        work: impl Fn(&mut CacheEntry, &mut Batch) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = self.shared.queue.admit(class, 1)?;
        let games = smallvec![id.clone()];
        let principal = self.principal.clone();
        let if_allowed = move |entry: &mut CacheEntry, batch: &mut Batch| {
            check_token(&principal, entry)?;
            work(entry, batch)
        };
        self.shared
            .queue
            .run(permit, AccessMode::Write, games, move |context| {
                context.with_game(&id, &if_allowed)
            })
            .await
    }
}

impl NewGame {
    /// Without an id it gets a new one.
    pub fn new(id: Option<GameId>, rules: Rules, opening: Vec<Command>) -> Self {
        Self { is_id_new: id.is_none(), id: id.unwrap_or_else(GameId::generate), rules, opening }
    }

    fn stored_id(&self) -> Option<GameId> {
        (!self.is_id_new).then(|| self.id.clone())
    }

    /// The events that it appends.
    fn weight(&self) -> usize {
        1 + self.opening.len()
    }

    /// Does nothing if this very request has made the game already.
    fn create(&self, entry: &mut CacheEntry, batch: &mut Batch) -> Result<()> {
        match &entry.lookup {
            GameLookup::Absent(_) => {
                batch.create(entry, self.rules.clone());
                self.opening
                    .iter()
                    .try_for_each(|&wish| batch.carry_out(entry, wish.into()).map(drop))
            }
            GameLookup::Game(logged_game) if self.is_what_made(logged_game.game()) => Ok(()),
            GameLookup::Game(_) => Err(Cause::IdTaken(self.id.clone()).into()),
            GameLookup::Deleted(..) => Err(Cause::IdRetired(self.id.clone()).into()),
            GameLookup::Damaged(_, _, damage) => Err((*damage).into()),
        }
    }

    fn is_what_made(&self, game: &Game) -> bool {
        let given = self.opening.iter().filter_map(|wish| match *wish {
            Command::Move { row, col, .. } => Some((row, col)),
            _ => None,
        });
        let made = game.marks().map(|(_, cell)| (cell.row.into(), cell.col.into()));
        *game.rules() == self.rules && given.eq(made.take(self.opening.len()))
    }
}

fn play(mark: VersionedCommand, entry: &mut CacheEntry, batch: &mut Batch) -> Result<Played> {
    let version = batch.carry_out(entry, mark)?;
    let game = entry.logged_game()?.game();
    // For a retry, the move may lie in the past.
    if version < game.version()
        && let Some((state, line_ends)) = game.after_earlier_move(version)
    {
        return Ok(Played { version, state, line_ends });
    }
    let mut state = game.state().clone();
    state.set_deadline(game.deadline(&batch.outages));
    Ok(Played { version, state, line_ends: game.line_ends() })
}

/// Returns the key of a damaged game whose `remains` it needs first: its rows and highest version.
fn delete(
    remains: Option<&(Vec<Position>, Version)>,
    entry: &mut CacheEntry,
    batch: &mut Batch,
) -> Result<Option<Position>> {
    match (&entry.lookup, remains) {
        (GameLookup::Absent(id), _) => return Err(Cause::NotFound(id.clone()).into()),
        (GameLookup::Damaged(_, key, _), None) => return Ok(Some(*key)),
        (_, Some((positions, version))) => {
            batch.delete(entry, DeletionCause::Request, (positions, *version))
        }
        (_, None) => batch.delete(entry, DeletionCause::Request, Default::default()),
    }
    Ok(None)
}

/// The first games, as far as one part holds them.
fn take_part(games: &mut Vec<NewGame>) -> Vec<NewGame> {
    let mut weight = 0;
    let fits = |game: &&NewGame| {
        weight += game.weight();
        weight <= PART_EVENTS
    };
    let count = games.iter().take_while(fits).count().max(1);
    games.drain(..count).collect()
}
