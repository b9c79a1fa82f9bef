//! What each request does, once its games are in memory.

use super::{
    audit,
    cache::{Cache, CacheEntry},
    recorder::EventRecorder,
};
use crate::{
    auth::GameToken,
    engine::{Command, EventAnnotation, Game, Time, Version, VersionedCommand},
    log::{DeletionCause, GameId, LoggedGame, Position},
    service::{
        error::{Error, ErrorKind, Result},
        queue::{
            CachedSummary, DeleteResult, GameCopy, ListedGame, ListedRow, MoveResult, NewGame,
            PagePlan, Request, Snapshot, Sweep, WaitingJobs,
        },
    },
    store::{AccessMode, DamagedEvents, GameLookup, SaveScope},
};

/// What one job works with.
pub(super) struct JobContext<'a> {
    pub cache: &'a mut Cache,
    pub recorder: EventRecorder<'a>,
    pub other_jobs: &'a WaitingJobs,
    pub access: AccessMode,
    pub token: Option<GameToken>,
    /// The last event that the job has seen or made. Its reply must wait until that is durable.
    pub depends_on: Position,
}

impl JobContext<'_> {
    /// Carries out a request, and leaves the result in its reply.
    pub fn execute(&mut self, request: &mut Request) {
        match request {
            Request::Move { id, command, reply } => reply.set(self.play(id, *command)),
            Request::MoveMany { moves, reply } => {
                let results = moves.iter().map(|(id, command)| self.play(id, *command));
                reply.set(Ok(results.collect()));
            }
            Request::OtherCommand { id, command, note, by, reply } => {
                reply.set(self.with_audit(id, |entry, recorder| {
                    recorder.run_command(entry, *command, EventAnnotation { note, by })?;
                    snapshot(entry, recorder)
                }));
            }
            Request::Create { game, reply } => {
                reply.set(self.with_game(&game.id, |entry, recorder| {
                    create(game, entry, recorder)?;
                    snapshot(entry, recorder)
                }));
            }
            Request::CreateMany { games, reply } => {
                let results = games.iter().map(|game| {
                    self.with_game(&game.id, |entry, recorder| create(game, entry, recorder))?;
                    Ok(game.id.clone())
                });
                reply.set(Ok(results.collect()));
            }
            Request::Delete { id, by, damaged_events, reply } => {
                reply.set(self.with_audit(id, |entry, recorder| {
                    delete(by, damaged_events.as_ref(), entry, recorder)
                }));
            }
            Request::Sweep { sweep, cutoff, ids, reply } => {
                reply.set(Ok(self.sweep(*sweep, *cutoff, ids)));
            }
            Request::CopyGame { id, version, reply } => {
                reply.set(self.read_game(id, |game| copy_game(game, *version)));
            }
            Request::GetRules { id, reply } => {
                reply.set(self.read_game(id, |game| Ok(game.game().rules().clone())));
            }
            Request::PlanPage { id, after, seen, limit, reply } => {
                reply.set(self.read_game(id, |game| plan_page(game, *after, *seen, *limit)));
            }
            Request::DescribeToken { id, player, reply } => {
                reply.set(self.read_game(id, |game| describe_token(game, *player)));
            }
            Request::Summarize { rows, with_boards, reply } => {
                let summaries = rows.iter().filter_map(|row| self.summarize(row, *with_boards));
                reply.set(Ok(summaries.collect()));
            }
            Request::Preload { ids, reply } => {
                let sizes = ids.iter().map(|id| self.with_game(id, |entry, _| Ok(entry.bytes())));
                reply.set(sizes.sum());
            }
        }
    }

    fn play(&mut self, id: &GameId, command: VersionedCommand) -> Result<MoveResult> {
        self.with_game(id, |entry, recorder| {
            let version = recorder.run_command(entry, command, EventAnnotation::default())?;
            let game = entry.logged_game()?.game();
            // A retry gets the same result as its first try, though the game may have moved on.
            if version < game.version()
                && let Some((state, line_ends)) = game.after_earlier_move(version)
            {
                return Ok(MoveResult { version, state, line_ends });
            }
            let mut state = game.state().clone();
            state.set_deadline(game.deadline(&recorder.decided_end.outages));
            Ok(MoveResult { version, state, line_ends: game.line_ends() })
        })
    }

    /// Returns how many games were due. A game that is gone or damaged holds up no other.
    fn sweep(&mut self, sweep: Sweep, cutoff: Time, ids: &[GameId]) -> usize {
        let mut due_count = 0;
        for id in ids {
            let was_due = self.with_game(id, |entry, recorder| {
                let was_due = sweep_game(sweep, cutoff, entry, recorder)?;
                // A stale time in the game's row may have brought the sweep early. This renews it.
                entry.mark_unsaved(SaveScope::Whole);
                Ok(was_due)
            });
            due_count += usize::from(was_due.unwrap_or(false));
        }
        due_count
    }

    /// `None` if the game is gone or damaged, or if the row is not its own.
    fn summarize(&mut self, row: &ListedRow, with_board: bool) -> Option<CachedSummary> {
        let ListedRow { key, id, is_intact } = row;
        if !self.cache.contains(id) {
            return Some(CachedSummary::NotCached { key: *key, id: id.clone() });
        }
        let listed = self.with_game(id, |entry, _| {
            if !is_intact {
                entry.mark_unsaved(SaveScope::Repair);
            }
            let logged_game = entry.logged_game()?;
            let summary = logged_game.game().summary();
            let game = with_board.then(|| logged_game.game().clone());
            Ok(ListedGame { key: logged_game.key(), id: id.clone(), summary, game })
        });
        let listed = listed.ok().filter(|listed| listed.key == *key)?;
        Some(CachedSummary::Cached(Box::new(listed)))
    }

    fn read_game<T>(
        &mut self,
        id: &GameId,
        read: impl FnOnce(&LoggedGame) -> Result<T>,
    ) -> Result<T> {
        self.with_game(id, |entry, _| read(entry.logged_game()?))
    }

    /// Like [`Self::with_game`], and has the batch remember the new events that are to be audited.
    fn with_audit<T>(
        &mut self,
        id: &GameId,
        work: impl FnOnce(&mut CacheEntry, &mut EventRecorder) -> Result<T>,
    ) -> Result<T> {
        let count_before = self.recorder.batch.changes.events.len();
        let result = self.with_game(id, work);
        let batch = &mut *self.recorder.batch;
        let new_events = batch.changes.events[count_before..].iter();
        batch.audited.extend(new_events.filter(|event| audit::is_audited(&event.record)).cloned());
        result
    }

    /// Runs `work` on one game, if the job may use it, and notes the event that the reply depends
    /// on.
    fn with_game<T>(
        &mut self,
        id: &GameId,
        work: impl FnOnce(&mut CacheEntry, &mut EventRecorder) -> Result<T>,
    ) -> Result<T> {
        let result = self.cache.with_entry(id, |entry| {
            if self.access == AccessMode::Write {
                check_overtakes_no_move(entry, &self.recorder, self.other_jobs)?;
            }
            let result =
                check_token(self.token, entry).and_then(|()| work(entry, &mut self.recorder));
            self.depends_on = self.depends_on.max(entry.last_position());
            result
        });
        result.map_err(|error| error.with_game_id(id))
    }
}

/// A write must not time a player out while a move that arrived before the deadline still waits.
fn check_overtakes_no_move(
    entry: &CacheEntry,
    recorder: &EventRecorder,
    other_jobs: &WaitingJobs,
) -> Result<()> {
    let Some(past_deadline) = recorder.time_past_deadline(entry) else { return Ok(()) };
    for job in other_jobs.iter() {
        if job.waited(recorder.now.instant) > past_deadline && job.may_change(entry.id()) {
            return Err(
                ErrorKind::Overloaded("a call that came before the deadline goes first").into()
            );
        }
    }
    Ok(())
}

/// A token is checked here, and not only at the edge, so that no call slips in behind a revocation.
fn check_token(token: Option<GameToken>, entry: &mut CacheEntry) -> Result<()> {
    let Some(token) = token else { return Ok(()) };
    Ok(token.check(entry.logged_game()?)?)
}

fn snapshot(entry: &mut CacheEntry, recorder: &EventRecorder) -> Result<Snapshot> {
    let logged_game = entry.logged_game()?;
    Ok(Snapshot::new(
        logged_game.id().clone(),
        logged_game.game().clone(),
        &recorder.decided_end.outages,
    ))
}

/// A retry of the request that created the game succeeds, and changes nothing.
fn create(new: &NewGame, entry: &mut CacheEntry, recorder: &mut EventRecorder) -> Result<()> {
    match &entry.lookup {
        GameLookup::Absent(_) => {
            recorder.create(entry, new.rules.clone());
            for &command in &new.opening {
                recorder.run_command(entry, command.into(), EventAnnotation::default())?;
            }
            Ok(())
        }
        GameLookup::Game(existing) if was_created_by(existing.game(), new) => Ok(()),
        GameLookup::Game(_) => Err(ErrorKind::IdTaken(new.id.clone()).into()),
        GameLookup::Deleted(..) => Err(ErrorKind::IdRetired(new.id.clone()).into()),
        GameLookup::Damaged(_, _, damage) => Err((*damage).into()),
    }
}

fn was_created_by(game: &Game, new: &NewGame) -> bool {
    let asked_cells = new.opening.iter().filter_map(|command| match *command {
        Command::Move { row, col, .. } => Some((row, col)),
        _ => None,
    });
    let played_cells = game.marks().map(|(_, cell)| (cell.row.into(), cell.col.into()));
    *game.rules() == new.rules && asked_cells.eq(played_cells.take(new.opening.len()))
}

fn delete(
    by: &str,
    damaged_events: Option<&DamagedEvents>,
    entry: &mut CacheEntry,
    recorder: &mut EventRecorder,
) -> Result<DeleteResult> {
    match &entry.lookup {
        GameLookup::Absent(id) => Err(ErrorKind::NotFound(id.clone()).into()),
        GameLookup::Damaged(_, key, _) if damaged_events.is_none() => {
            Ok(DeleteResult::NeedsEvents { key: *key })
        }
        _ => {
            recorder.delete(entry, DeletionCause::Request { by: by.into() }, damaged_events);
            Ok(DeleteResult::Deleted)
        }
    }
}

/// Returns whether the game was due. That goes by the game itself, since its row is only a hint.
fn sweep_game(
    sweep: Sweep,
    cutoff: Time,
    entry: &mut CacheEntry,
    recorder: &mut EventRecorder,
) -> Result<bool> {
    let position_before = entry.last_position();
    let game = entry.logged_game()?.game();
    let is_over = game.state().is_over();
    match sweep {
        Sweep::TimeOut => recorder.enforce_deadline(entry)?,
        Sweep::AbortIdle if !is_over && game.idle_since().is_some_and(|since| since <= cutoff) => {
            recorder.run_command(entry, Command::Abort.into(), EventAnnotation::default())?;
        }
        Sweep::DeleteExpired if is_over && game.update_time() <= cutoff => {
            recorder.delete(entry, DeletionCause::Expiry, None);
        }
        Sweep::AbortIdle | Sweep::DeleteExpired => {}
    }
    Ok(entry.last_position() > position_before)
}

fn copy_game(logged_game: &LoggedGame, version: Option<Version>) -> Result<GameCopy> {
    let game = logged_game.game();
    let version = version.unwrap_or(game.version());
    check_version_exists(game, version)?;
    Ok(GameCopy { game: game.clone(), position: logged_game.position_of(version) })
}

fn plan_page(
    logged_game: &LoggedGame,
    after: Version,
    seen: Option<Position>,
    limit: usize,
) -> Result<PagePlan> {
    if let Some(seen) = seen {
        check_not_lost(logged_game, seen)?;
    }
    check_version_exists(logged_game.game(), after)?;
    let later = &logged_game.positions()[after.count()..];
    Ok(PagePlan {
        id: logged_game.id().clone(),
        rules: logged_game.game().rules().clone(),
        positions: later.iter().copied().take(limit).collect(),
        has_more: later.len() > limit,
    })
}

fn describe_token(logged_game: &LoggedGame, player: Option<i32>) -> Result<GameToken> {
    let game = logged_game.game();
    if let Some(player) = player {
        game.check_may_get_token(player)
            .map_err(|refusal| Error::from(refusal).with_game_state(game))?;
    }
    Ok(GameToken::new(logged_game, player))
}

fn check_version_exists(game: &Game, asked: Version) -> Result<()> {
    let latest = game.version();
    if asked > latest {
        return Err(Error::from(ErrorKind::VersionAhead { asked, latest }).with_game_state(game));
    }
    Ok(())
}

/// Fails if the game has no event at this position, because a restore took it away.
fn check_not_lost(logged_game: &LoggedGame, asked: Position) -> Result<()> {
    let positions = logged_game.positions();
    let Err(index) = positions.binary_search(&asked) else { return Ok(()) };
    let intact = positions[..index].last().copied().unwrap_or_default();
    Err(ErrorKind::PositionLost { asked, intact }.into())
}
