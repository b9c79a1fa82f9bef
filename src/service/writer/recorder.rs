//! Asks the engine to judge a command, applies the event in memory, and adds it to the open batch.

use std::{mem, sync::Arc, time::Duration};

use super::{batch::OpenBatch, cache::CacheEntry};
use crate::{
    engine::{
        Action, Decision, Event, EventAnnotation, Game, Outages, Rules, TimeContext, Version,
        VersionedCommand,
    },
    log::{DeletionCause, EventRecord, LoggedEvent, LoggedGame, Payload, Position},
    service::{
        clock::Now,
        error::{Error, Result},
        uptime::{Uptime, UptimeObservation},
    },
    store::{DamagedEvents, GameLookup, SaveScope, Watermark},
};

/// A job that waited longer is judged as of its arrival. A shorter wait is charged to the player,
/// so that a turn usually begins at the very time of its event.
const MAX_CHARGED_WAIT: Duration = Duration::from_millis(50);

/// Where the log will end once the batches that are decided have been committed.
#[derive(Default)]
pub(super) struct DecidedEnd {
    /// The last position that was given out.
    pub position: Position,
    /// The next event must first skip to the position of the present time. The database may have
    /// been restored, and then the positions just after this one have been used before.
    pub must_skip: bool,
    pub outages: Arc<Outages>,
}

/// Records the events of one job.
pub(super) struct EventRecorder<'a> {
    pub batch: &'a mut OpenBatch,
    pub decided_end: &'a mut DecidedEnd,
    pub uptime: &'a mut Uptime,
    pub now: Now,
    /// How long the job has waited to be run.
    pub waited: Duration,
}

impl DecidedEnd {
    pub fn watermark(&self) -> Watermark {
        Watermark::new(self.position, &self.outages)
    }
}

impl EventRecorder<'_> {
    /// Judges a command, and records its event. Returns the version that the command made, which is
    /// an earlier one for a retry.
    pub fn run_command(
        &mut self,
        entry: &mut CacheEntry,
        command: VersionedCommand,
        annotation: EventAnnotation,
    ) -> Result<Version> {
        self.enforce_deadline(entry)?;
        let game = entry.logged_game()?.game();
        let refused = |refusal| Error::from(refusal).with_game_state(game);
        match game.decide(command, self.time_context(game)).map_err(refused)? {
            Decision::New(event) => self.record(entry, event.annotated(annotation)),
            Decision::Repeat(version) => {
                let checked =
                    game.check_same_note(command.expected_version, version, annotation.note);
                checked.map_err(refused)?;
                Ok(version)
            }
        }
    }

    /// Records a timeout if the deadline has passed. It holds whether or not a sweep has come by.
    pub fn enforce_deadline(&mut self, entry: &mut CacheEntry) -> Result<()> {
        let game = entry.logged_game()?.game();
        if let Some(event) = game.decide_timeout(self.time_context(game)) {
            self.record(entry, event)?;
        }
        Ok(())
    }

    /// How long ago a game's deadline passed, if that was before this job arrived.
    pub fn time_past_deadline(&self, entry: &CacheEntry) -> Option<Duration> {
        let GameLookup::Game(logged_game) = &entry.lookup else { return None };
        let game = logged_game.game();
        let deadline = game.deadline(&self.decided_end.outages)?;
        (deadline <= self.time_context(game).now).then(|| deadline.until(self.now.time))
    }

    /// Creates a game in an entry whose id is unused.
    pub fn create(&mut self, entry: &mut CacheEntry, rules: Rules) {
        let position = self.next_position();
        let time_context = TimeContext::new(self.now.time, &self.decided_end.outages);
        let (logged_game, event) =
            LoggedGame::create(entry.id().clone(), rules, position, time_context);
        self.batch.changes.events.push(event);
        if logged_game.game().is_timed_and_in_progress() {
            self.uptime.observe(UptimeObservation::ClockStarted, self.now);
        }
        self.note_next_turn(&logged_game);
        entry.lookup = GameLookup::Game(logged_game);
        entry.mark_unsaved(SaveScope::New);
    }

    /// Removes a game's events, and records that it was deleted. A damaged game's events are not
    /// known in memory, so they must be given.
    pub fn delete(
        &mut self,
        entry: &mut CacheEntry,
        cause: DeletionCause,
        damaged_events: Option<&DamagedEvents>,
    ) {
        let (positions, last_version, time) = match (&entry.lookup, damaged_events) {
            (GameLookup::Game(logged_game), _) => {
                let game = logged_game.game();
                (logged_game.positions(), game.version(), self.now.time.max(game.update_time()))
            }
            (GameLookup::Damaged(..), Some(events)) => {
                (&events.positions[..], events.last_version, self.now.time)
            }
            _ => return,
        };
        self.batch.changes.removed_events.extend(positions.iter().map(|position| position.0));
        self.batch.changes.removed_games.push(entry.key().0);

        let id = entry.id().clone();
        let position = self.next_position();
        let payload = Payload::Deleted(id.clone(), cause);
        let record = EventRecord::unlinked(position, last_version.next(), time, payload);
        self.batch.changes.events.push(LoggedEvent::without_rules(id.clone(), record));
        entry.lookup = GameLookup::Deleted(id, position);
        entry.mark_unsaved(SaveScope::Whole);
    }

    /// Applies an event that the engine has just decided. Returns the version that it makes.
    fn record(&mut self, entry: &mut CacheEntry, event: Event) -> Result<Version> {
        let logged_game = entry.logged_game()?;
        let was_bots_turn = logged_game.game().bot_on_turn().is_some();
        let is_ruling = matches!(event.action, Action::Ruled(_));
        if logged_game.game().state().is_paused() && event.state.deadline().is_some() {
            self.uptime.observe(UptimeObservation::ClockStarted, self.now);
        }

        let position = self.next_position();
        self.batch.changes.events.push(logged_game.append(event, position));
        self.note_next_turn(logged_game);

        let game = logged_game.game();
        let version = game.version();
        // Lists need an ending at once, a ruling can bring a deadline nearer, and a bot's turn must
        // outlive a restart. Any other change to the game's row can wait for a checkpoint.
        let involves_bot = was_bots_turn || game.bot_on_turn().is_some();
        let is_urgent = game.state().is_over() || is_ruling || involves_bot;
        entry.mark_unsaved(if is_urgent { SaveScope::Whole } else { SaveScope::Progress });
        Ok(version)
    }

    /// Notes who is waiting to hear of a game's new event: a bot, or a player whose clock runs.
    fn note_next_turn(&mut self, logged_game: &LoggedGame) {
        if logged_game.game().bot_on_turn().is_some() {
            self.batch.bot_turns.push(logged_game.id().clone());
        }
        if logged_game.game().is_timed_and_in_progress() {
            self.batch.first_timed_turn.get_or_insert(self.now.instant);
        }
    }

    /// Under a time limit, a command that had to wait is judged as of its arrival.
    fn time_context(&self, game: &Game) -> TimeContext<'_> {
        let mut time_context = TimeContext::new(self.now.time, &self.decided_end.outages);
        if self.waited > MAX_CHARGED_WAIT && game.is_timed_and_in_progress() {
            time_context.now = self.now.time.minus(self.waited);
        }
        time_context
    }

    fn next_position(&mut self) -> Position {
        let decided_end = &mut *self.decided_end;
        if mem::take(&mut decided_end.must_skip) {
            let present = Position::unused_before(self.now.time);
            self.batch.changes.lost_positions.extend(decided_end.position.gap_to(present));
            decided_end.position = decided_end.position.max(present);
        }
        decided_end.position = decided_end.position.next();
        decided_end.position
    }
}
