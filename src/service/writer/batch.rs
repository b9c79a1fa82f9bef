//! Changes games in memory, and collects the events that must be written for the changes to count.

use std::{
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use super::cache::{Cache, CacheEntry};
use crate::{
    engine::{
        Action, Decision, Event, Game, Outages, Rules, Time, TimeContext, Version, VersionedCommand,
    },
    log::{DeletionCause, EventRecord, GameId, LoggedEvent, LoggedGame, Payload, Position},
    service::{
        error::{Cause, Error, Result},
        queue::job::Job,
    },
    store::{Changes, GameLookup, SaveScope},
};

/// A shorter wait is charged, so that a turn usually begins at the very time of its event.
const MAX_CHARGED_WAIT: Duration = Duration::from_millis(50);

/// What one commit will make durable, and who waits for that.
#[derive(Default)]
pub(in crate::service) struct Batch {
    pub changes: Changes,
    /// Decided jobs whose answers rest on it.
    pub jobs: Vec<Job>,
    /// Tells it from the batches just before it.
    pub number: u32,
    /// The last position given out.
    pub head: Position,
    /// The next event first skips to the present time. The database may have gone back, and then
    /// the positions just after `head` have been used before.
    pub must_skip: bool,
    pub now: Time,
    /// How long the job that is being run has waited.
    pub waited: Duration,
    pub outages: Arc<Outages>,
    /// It creates or resumes a game that has a time limit.
    pub starts_clock: bool,
    /// When it first began a turn on a thinking clock, which nobody is told of before its commit.
    pub first_turn: Option<Instant>,
    /// The row of `head` must be written with it.
    pub saves_head: bool,
    /// It carries a slice of a checkpoint.
    pub has_slice: bool,
    /// Games in which a bot came on turn.
    pub bot_turns: Vec<GameId>,
}

/// How far the log has come, in events and in outages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::service) struct Watermark {
    pub position: Position,
    pub outages: usize,
}

/// What a job works with.
pub(in crate::service) struct JobContext<'a> {
    pub cache: &'a mut Cache,
    pub batch: &'a mut Batch,
    /// The last event that the job has seen.
    pub depends_on: Position,
    pub now: Instant,
    /// Whether a write for a game is still waiting, and has been for longer than this.
    pub has_waiting: &'a dyn Fn(&GameId, Duration) -> bool,
}

impl JobContext<'_> {
    /// Gives `work` one game, and notes what its answer rests on.
    pub fn with_game<T>(
        &mut self,
        id: &GameId,
        work: impl FnOnce(&mut CacheEntry, &mut Batch) -> Result<T>,
    ) -> Result<T> {
        self.cache.change(id, |entry| {
            let overdue = self.batch.overdue(entry);
            if overdue.is_some_and(|overdue| (self.has_waiting)(id, overdue)) {
                let cause = Cause::Overloaded("a call that came before the deadline goes first");
                return Err(Error::from(cause).about(id));
            }
            let head = self.batch.head;
            let reply = work(entry, self.batch);
            if self.batch.head > head && on_the_clock(entry).is_some() {
                self.batch.first_turn.get_or_insert(self.now);
            }
            self.depends_on = self.depends_on.max(entry.last_position());
            reply.map_err(|error| error.about(id))
        })
    }
}

impl Batch {
    /// Takes this one, and leaves its successor in its place.
    pub fn seal(&mut self) -> Self {
        let number = self.number.wrapping_add(1);
        let outages = self.outages.clone();
        let Self { head, must_skip, .. } = *self;
        mem::replace(self, Self { number, head, must_skip, outages, ..Self::default() })
    }

    pub fn watermark(&self) -> Watermark {
        Watermark::new(self.head, &self.outages)
    }

    /// Under a time limit, a command is judged as of its arrival.
    fn moment_for(&self, game: &Game) -> TimeContext<'_> {
        let mut time_context = TimeContext::new(self.now, &self.outages);
        if self.waited > MAX_CHARGED_WAIT && game.has_running_clock() {
            time_context.now = self.now.minus(self.waited);
        }
        time_context
    }

    /// How long ago a game's thinking time ran out, if the job that is being run came after that.
    fn overdue(&self, entry: &CacheEntry) -> Option<Duration> {
        let game = on_the_clock(entry)?;
        let deadline = game.deadline(&self.outages)?;
        (deadline <= self.moment_for(game).now).then(|| deadline.until(self.now))
    }

    pub fn create(&mut self, entry: &mut CacheEntry, rules: Rules) {
        let position = self.next_position();
        let time_context = TimeContext::new(self.now, &self.outages);
        let (logged_game, event) =
            LoggedGame::create(entry.id().clone(), rules, position, time_context);
        self.changes.events.push(event);
        self.starts_clock |= logged_game.game().has_running_clock();
        if logged_game.game().bot_on_turn().is_some() {
            self.bot_turns.push(logged_game.id().clone());
        }
        entry.lookup = GameLookup::Game(logged_game);
        entry.mark_unsaved(SaveScope::New);
    }

    /// Returns the version that the command made, now or earlier.
    pub fn carry_out(
        &mut self,
        entry: &mut CacheEntry,
        command: VersionedCommand,
    ) -> Result<Version> {
        self.carry_out_with_note(entry, command, "")
    }

    pub fn carry_out_with_note(
        &mut self,
        entry: &mut CacheEntry,
        command: VersionedCommand,
        note: &str,
    ) -> Result<Version> {
        self.enforce_deadline(entry)?;
        let game = entry.logged_game()?.game();
        let refused = |refusal| Error::from(refusal).at(game);
        match game.decide(command, self.moment_for(game)).map_err(refused)? {
            Decision::New(event) => self.record(entry, event.with_note(note)),
            Decision::Repeat(version) => {
                game.check_same_note(command.expected_version, version, note).map_err(refused)?;
                Ok(version)
            }
        }
    }

    /// A deadline holds from the moment it passes, whether or not the sweep has come by.
    pub fn enforce_deadline(&mut self, entry: &mut CacheEntry) -> Result<()> {
        let game = entry.logged_game()?.game();
        if let Some(event) = game.timeout(self.moment_for(game)) {
            self.record(entry, event)?;
        }
        Ok(())
    }

    /// Removes a game. For a damaged one, `remains` has its rows and its highest version.
    pub fn delete(
        &mut self,
        entry: &mut CacheEntry,
        cause: DeletionCause,
        remains: (&[Position], Version),
    ) {
        let (mut positions, mut version) = remains;
        let mut time = self.now;
        match &entry.lookup {
            GameLookup::Game(logged_game) => {
                positions = logged_game.positions();
                version = logged_game.game().version();
                time = time.max(logged_game.game().update_time());
            }
            GameLookup::Damaged(..) => {}
            GameLookup::Absent(_) | GameLookup::Deleted(..) => return,
        }
        self.changes.removed_events.extend(positions.iter().map(|position| position.0));
        self.changes.removed_games.push(entry.key().0);
        let id = entry.id().clone();
        let position = self.next_position();
        let record = EventRecord::unlinked(
            position,
            version.next(),
            time,
            Payload::Deleted(id.clone(), cause),
        );
        self.changes.events.push(LoggedEvent::without_rules(id.clone(), record));
        entry.lookup = GameLookup::Deleted(id, position);
        entry.mark_unsaved(SaveScope::Whole);
    }

    /// Returns the version that the event makes.
    fn record(&mut self, entry: &mut CacheEntry, event: Event) -> Result<Version> {
        let logged_game = entry.logged_game()?;
        let was_bots_turn = logged_game.game().bot_on_turn().is_some();
        let is_ruling = matches!(event.action, Action::Ruled(_));
        self.starts_clock |=
            logged_game.game().state().is_paused() && event.state.deadline().is_some();
        let event = logged_game.append(event, self.next_position());
        self.changes.events.push(event);
        let is_bots_turn = logged_game.game().bot_on_turn().is_some();
        if is_bots_turn {
            self.bot_turns.push(logged_game.id().clone());
        }
        let version = logged_game.game().version();
        // Lists need the end at once, a ruling can bring a deadline nearer, and a bot's turn must
        // outlive a restart. The rest can wait.
        let is_over = logged_game.game().state().is_over();
        let is_urgent = is_over || is_ruling || was_bots_turn || is_bots_turn;
        entry.mark_unsaved(if is_urgent { SaveScope::Whole } else { SaveScope::Progress });
        Ok(version)
    }

    fn next_position(&mut self) -> Position {
        if mem::take(&mut self.must_skip) {
            let present = Position::at(self.now);
            self.changes.lost_positions.extend(self.head.gap_to(present));
            self.head = self.head.max(present);
        }
        self.head = self.head.next();
        self.head
    }
}

impl Watermark {
    pub fn new(position: Position, outages: &Outages) -> Self {
        Self { position, outages: outages.len() }
    }

    pub fn covers(self, other: Self) -> bool {
        self.position >= other.position && self.outages >= other.outages
    }
}

/// The game, if it is in progress under a time limit.
fn on_the_clock(entry: &CacheEntry) -> Option<&Game> {
    let GameLookup::Game(logged_game) = &entry.lookup else { return None };
    Some(logged_game.game()).filter(|game| game.has_running_clock())
}
