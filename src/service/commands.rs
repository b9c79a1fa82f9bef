//! The operations that change games, and the calls that queue them.

use super::{
    Service,
    batch::Batch,
    cache::{Entry, Open},
    error::{Cause, Error, Result},
    job::{Cold, Op},
    queue::Sender,
    reads::Snapshot,
};
use crate::{
    engine::{Cell, Command, Decision, Game, Outages, Rules, Standing, Time, Version, Wish},
    log::{Chain, GameId, Position},
    store::{Access, Found},
};

/// Openings make a batch larger than its items. It goes to the writer in parts of about this weight.
const PART_EVENTS: usize = 4096;

/// A game to create. Without an id it gets a new one.
pub(crate) struct NewGame {
    pub id: Option<GameId>,
    pub rules: Rules,
    /// Moves that have been checked.
    pub opening: Vec<Wish>,
}

/// The result of a move.
pub(crate) struct Played {
    pub version: Version,
    pub standing: Standing,
    pub line_ends: Option<[Cell; 2]>,
}

impl Service {
    pub async fn create(&self, game: NewGame) -> Result<Snapshot> {
        let (id, op) = Create::new(game, Snapshot::of);
        self.shared.queue.run_one(id, op).await
    }

    pub async fn create_many(&self, games: Vec<NewGame>) -> Result<Vec<Result<GameId>>> {
        let (mut parts, mut weight) = (vec![Vec::new()], 0);
        for (id, op) in
            games.into_iter().map(|game| Create::new(game, |chain, _| Ok(chain.id().clone())))
        {
            weight += op.weight();
            match parts.last_mut().filter(|_| weight <= PART_EVENTS) {
                Some(part) => part.push((id, op)),
                None => {
                    weight = op.weight();
                    parts.push(vec![(id, op)]);
                }
            }
        }
        let (queue, mut parts) = (&self.shared.queue, parts.into_iter());
        let mut replies = queue.run(Sender::Batch, parts.next().unwrap_or_default()).await?;
        // `OVERLOADED` says that nothing was written, so the later parts wait for room.
        for part in parts {
            replies.extend(queue.run(Sender::RestOfBatch, part).await?);
        }
        Ok(replies)
    }

    pub async fn play(&self, id: GameId, mark: Command) -> Result<Played> {
        self.shared.queue.run_one(id, Play(mark)).await
    }

    pub async fn play_many(&self, moves: Vec<(GameId, Command)>) -> Result<Vec<Result<Played>>> {
        self.shared
            .queue
            .run(Sender::Batch, moves.into_iter().map(|(id, mark)| (id, Play(mark))).collect())
            .await
    }

    /// Any other command, which is answered with the whole game.
    pub async fn command(&self, id: GameId, command: Command) -> Result<Snapshot> {
        self.shared.queue.run_one(id, command).await
    }

    pub async fn delete(&self, id: GameId) -> Result<()> {
        let mut remains = None;
        // The search for a damaged game's rows takes long, so the writer does not wait for it.
        while let Some(key) = self.shared.queue.run_one(id.clone(), Delete(remains)).await? {
            let _room = self.shared.room_to_read()?;
            remains = Some(self.shared.store.begin(Access::Read).await?.remains(key).await?);
        }
        Ok(())
    }
}

struct Create<Reply> {
    rules: Rules,
    opening: Vec<Wish>,
    id_is_new: bool,
    reply: fn(&Chain, &Outages) -> Result<Reply>,
}

impl<Reply> Create<Reply> {
    fn new(
        NewGame { id, rules, opening }: NewGame,
        reply: fn(&Chain, &Outages) -> Result<Reply>,
    ) -> (GameId, Self) {
        let op = Self { rules, opening, id_is_new: id.is_none(), reply };
        (id.unwrap_or_else(GameId::generate), op)
    }

    fn is_what_made(&self, game: &Game) -> bool {
        let given = self.opening.iter().filter_map(|wish| match *wish {
            Wish::Move { row, col, .. } => Some((row, col)),
            _ => None,
        });
        let made = game.marks().map(|(_, cell)| (cell.row.into(), cell.col.into()));
        *game.rules() == self.rules && given.eq(made.take(self.opening.len()))
    }
}

impl<Reply: Send + 'static> Op for Create<Reply> {
    type Reply = Reply;
    const WRITES: bool = true;

    fn run(&self, id: &GameId, entry: &mut Entry, batch: &mut Batch) -> Result<Reply> {
        match &entry.found {
            Found::Deleted(..) => return Err(Cause::IdRetired(id.clone()).into()),
            Found::Game(chain) if !self.is_what_made(chain.game()) => {
                return Err(Cause::IdTaken(id.clone()).into());
            }
            Found::Game(_) | Found::Damaged(..) => {}
            Found::Absent(_) => {
                batch.create(id, entry, self.rules.clone());
                for &wish in &self.opening {
                    carry_out(wish.into(), &mut entry.open(id)?, batch)?;
                }
            }
        }
        (self.reply)(entry.open(id)?.chain, &batch.outages)
    }

    fn weight(&self) -> usize {
        1 + self.opening.len()
    }

    fn if_cold(&self) -> Cold<Reply> {
        if self.id_is_new { Cold::Unused } else { Cold::Load }
    }
}

pub(super) struct Play(pub Command);

impl Op for Play {
    type Reply = Played;
    const WRITES: bool = true;

    fn run(&self, id: &GameId, entry: &mut Entry, batch: &mut Batch) -> Result<Played> {
        let mut open = entry.open(id)?;
        let version = carry_out(self.0, &mut open, batch)?;
        let game = open.chain.game();
        // For a retry, the move may lie in the past.
        Ok(match game.next_player_at(version).filter(|_| version < game.version()) {
            Some(player) => {
                Played { version, standing: Standing::turn(player, None, None), line_ends: None }
            }
            None => Played {
                version,
                standing: Standing {
                    deadline: game.deadline(&batch.outages),
                    ..game.standing().clone()
                },
                line_ends: game.line_ends(),
            },
        })
    }
}

impl Op for Command {
    type Reply = Snapshot;
    const WRITES: bool = true;

    fn run(&self, id: &GameId, entry: &mut Entry, batch: &mut Batch) -> Result<Snapshot> {
        let mut open = entry.open(id)?;
        carry_out(*self, &mut open, batch)?;
        Snapshot::of(open.chain, &batch.outages)
    }
}

/// With the rows of a damaged game and its highest version, once they have been searched for.
struct Delete(Option<(Vec<Position>, Version)>);

impl Op for Delete {
    /// The key of a damaged game whose rows it needs first.
    type Reply = Option<Position>;
    const WRITES: bool = true;

    fn run(&self, id: &GameId, entry: &mut Entry, batch: &mut Batch) -> Result<Self::Reply> {
        match (&entry.found, &self.0) {
            (Found::Absent(_), _) => return Err(Cause::NotFound(id.clone()).into()),
            (Found::Damaged(_, key, _), None) => return Ok(Some(*key)),
            (_, Some((positions, version))) => batch.delete(id, entry, (positions, *version)),
            (_, None) => batch.delete(id, entry, Default::default()),
        }
        Ok(None)
    }
}

/// Follows up on a stored due time. Aborts the game if its last event is at or before `idle`.
#[derive(Clone, Copy)]
pub(super) struct Tend {
    pub idle: Option<Time>,
}

impl Op for Tend {
    type Reply = ();
    const WRITES: bool = true;

    fn run(&self, id: &GameId, entry: &mut Entry, batch: &mut Batch) -> Result<()> {
        let mut open = entry.open(id)?;
        batch.enforce_deadline(&mut open);
        if self.idle.is_some_and(|idle| open.chain.game().update_time() <= idle) {
            // A game that is over refuses.
            let _ = carry_out(Wish::Abort.into(), &mut open, batch);
        }
        // Moves leave the stored times behind, so a sweep can come early. This sets them right.
        batch.save(&mut open);
        Ok(())
    }
}

/// Deletes a game if its own events, and not just its row, say that it ended by this time.
#[derive(Clone, Copy)]
pub(super) struct Expire {
    pub ended_by: Time,
}

impl Op for Expire {
    type Reply = ();
    const WRITES: bool = true;

    fn run(&self, id: &GameId, entry: &mut Entry, batch: &mut Batch) -> Result<()> {
        let mut open = entry.open(id)?;
        let game = open.chain.game();
        if game.standing().is_over() && game.update_time() <= self.ended_by {
            batch.delete(id, entry, Default::default());
        } else {
            batch.save(&mut open);
        }
        Ok(())
    }
}

/// Returns the version that the command made, now or earlier.
fn carry_out(command: Command, open: &mut Open, batch: &mut Batch) -> Result<Version> {
    batch.enforce_deadline(open);
    let game = open.chain.game();
    match game.decide(command, batch.moment()).map_err(|refusal| Error::from(refusal).at(game))? {
        Decision::Repeat(version) => return Ok(version),
        Decision::New(event) => batch.record(open, event),
    }
    Ok(open.chain.game().version())
}
