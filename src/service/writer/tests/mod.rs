//! The state machine alone. The tests stand in for the database and the clock, so none sleeps.

mod clocks;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    LogLock, Recovery, WriterAction, WriterInput,
    cache::CacheEntry,
    loader::{IdsToLoad, LOAD_SHARE},
    state::Writer,
};
use crate::{
    engine::{Command, Outages, Rules, Settings, Time, TimeControl, VersionedCommand},
    log::{GameId, Position},
    service::{
        ErrorKind, Health, Result, ServiceOptions,
        clock::Now,
        published::Published,
        queue::{Job, JobClass, NewGame, Queue, Reply, Request, Sweep, WriterMessage},
    },
    store::{Changes, GameLookup, HeadRow, LoadedGame, LogEnd, LogTail, Sharing, StoreError},
};

const QUEUE_SIZE: usize = 8000;
const BATCH_SHARE: usize = QUEUE_SIZE / 8;
const SECOND: Duration = Duration::from_secs(1);
/// The first event comes a second after the start, and skips to that time.
const SECOND_POSITION: i64 = 1_000_002;
const EXCLUSIVE: Sharing = Sharing::Exclusive { max_lag_events: 1000 };
const SHARED: Sharing = Sharing::Shared { is_first_replica: true };
const CLASSES: [JobClass; 4] =
    [JobClass::Player, JobClass::Caller, JobClass::Batch, JobClass::Chore];

/// Says what a job has been told so far.
type Answer = Box<dyn FnMut() -> String>;

/// A writer, with the test in place of its driver.
struct TestWriter {
    writer: Writer,
    queue: Queue,
    published: Arc<Published>,
    now: Now,
}

impl TestWriter {
    /// A writer that has recovered an empty log.
    fn new(sharing: Sharing) -> Self {
        let published = Arc::new(Published::new().0);
        let now = Now { time: Time(0), instant: Instant::now() };
        let options = ServiceOptions {
            cache_bytes: 1 << 30,
            max_queue: QUEUE_SIZE,
            max_watchers: 0,
            abort_idle: None,
            retention: None,
            search_threads: 0,
            may_busy_poll: false,
        };
        let writer = Writer::new(&options, sharing, published.clone(), now);
        let mut writer = Self { writer, queue: Queue::new(QUEUE_SIZE, sharing).0, published, now };
        writer.recover();
        writer
    }

    fn handle(&mut self, event: WriterInput) {
        self.writer.handle(event, self.now);
    }

    fn poll(&mut self) -> Option<WriterAction> {
        self.writer.poll(self.now)
    }

    fn advance_clock(&mut self, span: Duration) {
        self.now = Now { time: self.now.time.plus(span), instant: self.now.instant + span };
    }

    fn health(&self) -> Health {
        *self.published.health().borrow()
    }

    /// Finds an empty log, a second later.
    #[track_caller]
    fn recover(&mut self) {
        assert!(matches!(self.poll(), Some(WriterAction::Recover)));
        self.advance_clock(SECOND);
        let last_position = Position(0);
        let head = HeadRow::new(last_position, None);
        let recovery = Recovery {
            head,
            last_position,
            outages: Outages::default(),
            lagging_games: Vec::new(),
        };
        self.handle(WriterInput::Recovered(Ok(Box::new(recovery))));
    }

    /// Grants the lock that must come next, and returns what is to be committed.
    #[track_caller]
    fn begin_commit(&mut self) -> Box<Changes> {
        assert!(matches!(self.poll(), Some(WriterAction::Lock { .. })));
        self.grant_lock()
    }

    #[track_caller]
    fn grant_lock(&mut self) -> Box<Changes> {
        self.handle(WriterInput::Locked(Ok(LogLock { tail: None, may_have_timed_games: true })));
        let Some(WriterAction::Commit(changes)) = self.poll() else { panic!("no commit followed") };
        changes
    }

    #[track_caller]
    fn commit(&mut self) {
        let changes = self.begin_commit();
        self.handle(WriterInput::Committed(Ok(changes)));
    }

    /// Ends the load that must come next. None of its games exists.
    #[track_caller]
    fn load(&mut self) {
        let Some(WriterAction::Load(ids)) = self.poll() else { panic!("no load began") };
        self.end_load(ids);
    }

    fn end_load(&mut self, ids: IdsToLoad) {
        let absent = |id| LoadedGame::new(GameLookup::Absent(id), None);
        self.handle(WriterInput::Loaded(Ok(ids.into_iter().flatten().map(absent).collect())));
    }

    fn send(&mut self, message: WriterMessage) {
        self.handle(WriterInput::Message(message));
    }

    /// Sends a job, whose result `describe` turns into words.
    fn ask<T: 'static>(
        &mut self,
        class: JobClass,
        request: impl FnOnce(Reply<T>) -> Request,
        describe: fn(T) -> Result<String>,
    ) -> Answer {
        let (reply, mut result) = Reply::channel();
        let permit = self.queue.admit(class, 1).unwrap();
        self.send(WriterMessage::Job(Job::new(request(reply), permit, None)));
        Box::new(move || {
            let Ok(result) = result.try_recv() else { return "nothing".into() };
            match result.and_then(describe).map_err(|error| error.kind) {
                Ok(description) => description,
                Err(ErrorKind::StorageUnavailable) => "unavailable".into(),
                Err(ErrorKind::NotFound(_)) => "not found".into(),
                Err(ErrorKind::Refused(_)) => "refused".into(),
                Err(other) => other.to_string(),
            }
        })
    }

    /// Creates a game with no load, as if the server had made its id.
    fn create(&mut self, class: JobClass, name: &str, time_control: Option<TimeControl>) -> Answer {
        let rules = Rules::from_settings(Settings { time_control, ..Settings::default() }).unwrap();
        let game = NewGame { id: id(name), is_id_generated: true, rules, opening: Vec::new() };
        let request = |reply| Request::Create { game, reply };
        self.ask(class, request, |snapshot| Ok(format!("version {}", snapshot.game.version())))
    }

    fn play(&mut self, name: &str, col: i32, player: i32) -> Answer {
        let request = |reply| Request::Move { id: id(name), command: move_to(col, player), reply };
        self.ask(JobClass::Player, request, |result| Ok(format!("version {}", result.version)))
    }

    /// The first move of a game, in a batch that also has a move for another game.
    fn play_beside(&mut self, name: &str, other: &str) -> Answer {
        let moves = vec![(id(name), move_to(0, 1)), (id(other), move_to(0, 1))];
        let request = |reply| Request::MoveMany { moves, reply };
        self.ask(JobClass::Batch, request, |mut results| {
            Ok(format!("version {}", results.remove(0)?.version))
        })
    }

    fn sweep(&mut self, name: &str) -> Answer {
        let ids = [id(name)].into();
        let cutoff = self.now.time;
        let request = |reply| Request::Sweep { sweep: Sweep::TimeOut, cutoff, ids, reply };
        self.ask(JobClass::Chore, request, |count| Ok(format!("{count} timed out")))
    }

    fn read(&mut self, class: JobClass, name: &str) -> Answer {
        let request = |reply| Request::CopyGame { id: id(name), version: None, reply };
        self.ask(class, request, |copy| Ok(format!("version {}", copy.game.version())))
    }

    /// With the game `g` at version 1.
    fn with_game(sharing: Sharing, time_control: Option<TimeControl>) -> Self {
        let mut writer = Self::new(sharing);
        let mut created = writer.create(JobClass::Caller, "g", time_control);
        writer.commit();
        assert_eq!(answered(&mut created), "version 1");
        writer
    }
}

fn answered(answer: &mut Answer) -> String {
    answer()
}

fn id(name: &str) -> GameId {
    GameId::parse(name).unwrap()
}

fn move_to(col: i32, player: i32) -> VersionedCommand {
    Command::Move { row: 0, col, player, by_server: false }.into()
}

fn failure() -> StoreError {
    StoreError::Timeout
}

#[test]
fn each_answer_waits_for_the_commit_that_it_depends_on_and_no_other() {
    let mut writer = TestWriter::with_game(EXCLUSIVE, None);
    let mut created = writer.create(JobClass::Caller, "new", None);
    let first = writer.begin_commit();
    let mut untouched = writer.read(JobClass::Caller, "g");
    let mut read = writer.read(JobClass::Caller, "new");
    assert!(writer.poll().is_none());
    let mut moved = writer.play("new", 0, 1);
    let mut refused = writer.play("new", 0, 2);
    assert!(writer.poll().is_none());
    assert_eq!(answered(&mut untouched), "version 1");
    assert_eq!([&mut created, &mut read, &mut moved].map(answered), ["nothing"; 3]);

    writer.handle(WriterInput::Committed(Ok(first)));
    assert_eq!([&mut created, &mut read].map(answered), ["version 1"; 2]);
    assert_eq!([&mut moved, &mut refused].map(answered), ["nothing"; 2]);
    writer.commit();
    assert_eq!([&mut moved, &mut refused].map(answered), ["version 2", "refused"]);
    assert!(writer.poll().is_none());
}

#[test]
fn after_a_large_batch_the_next_waits_for_half_of_its_callers_or_for_the_timer() {
    for has_timer_ended in [false, true] {
        let mut writer = TestWriter::with_game(EXCLUSIVE, None);
        let create = |writer: &mut TestWriter, numbers: std::ops::Range<usize>| {
            Vec::from_iter(numbers.map(|n| writer.create(JobClass::Caller, &n.to_string(), None)))
        };
        let _large = create(&mut writer, 0..20);
        writer.commit();
        assert!(matches!(writer.poll(), Some(WriterAction::Wait)));
        let _too_few = create(&mut writer, 20..29);
        let mut read = writer.read(JobClass::Caller, "g");
        assert!(writer.poll().is_none());
        assert_eq!(answered(&mut read), "version 1");

        let _tenth = if has_timer_ended {
            writer.handle(WriterInput::Waited);
            Vec::new()
        } else {
            create(&mut writer, 29..30)
        };
        writer.commit();
        // That batch was small, so a lone write after it does not wait.
        let _lone = writer.play("g", 0, 1);
        assert_eq!(writer.begin_commit().events.len(), 1);
    }
}

#[test]
fn a_large_batch_is_answered_over_several_turns_and_whole_if_the_writer_exits() {
    let mut writer = TestWriter::new(EXCLUSIVE);
    let create = |number: usize| writer.create(JobClass::Caller, &number.to_string(), None);
    let mut answers = Vec::from_iter((0..100).map(create));
    let mut newly_answered =
        || answers.iter_mut().map(answered).filter(|it| it == "version 1").count();
    writer.commit();
    assert_eq!(newly_answered(), 25);
    assert!(writer.writer.wants_next_turn(writer.now.instant));
    writer.handle(WriterInput::NextTurn);
    assert_eq!(newly_answered(), 18);
    writer.handle(WriterInput::NextTurn);
    assert_eq!(newly_answered(), 16);
    drop(writer);
    assert_eq!(newly_answered(), 41);
}

#[test]
fn beside_replicas_even_a_refusal_waits_for_a_lock_that_held() {
    let mut writer = TestWriter::with_game(SHARED, None);
    let mut refused = writer.play("g", 0, 2);
    writer.begin_commit();
    assert_eq!(answered(&mut refused), "nothing");
    writer.handle(WriterInput::Committed(Err(failure())));
    assert_eq!(answered(&mut refused), "unavailable");
}

#[test]
fn a_failed_commit_refuses_both_batches_reads_again_and_probes_until_a_write_works() {
    let mut writer = TestWriter::new(EXCLUSIVE);
    let mut created = writer.create(JobClass::Caller, "g", None);
    writer.begin_commit();
    let mut moved = writer.play("g", 0, 1);
    let mut read = writer.read(JobClass::Caller, "g");
    assert!(writer.poll().is_none());
    writer.handle(WriterInput::Committed(Err(failure())));
    assert_eq!(
        [&mut created, &mut moved, &mut read].map(answered),
        ["unavailable", "unavailable", "nothing"]
    );

    writer.recover();
    writer.load();
    let mut paused = writer.create(JobClass::Caller, "h", None);
    assert!(writer.poll().is_none());
    assert_eq!([&mut read, &mut paused].map(answered), ["not found", "unavailable"]);
    assert_eq!(writer.health(), Health::StorageFailed);

    writer.advance_clock(4 * SECOND);
    let probe = writer.begin_commit();
    assert!(probe.head.is_some() && probe.must_probe_log);
    writer.handle(WriterInput::Committed(Ok(probe)));
    assert_eq!(writer.health(), Health::Serving);
}

#[test]
fn a_hung_commit_fails_health_until_it_ends() {
    let mut writer = TestWriter::with_game(EXCLUSIVE, None);
    let mut moved = writer.play("g", 0, 1);
    let hung = writer.begin_commit();
    for health in [Health::Serving, Health::StorageFailed] {
        writer.advance_clock(3 * SECOND);
        assert!(writer.poll().is_none());
        assert_eq!(writer.health(), health);
    }
    writer.handle(WriterInput::Committed(Ok(hung)));
    assert_eq!((writer.health(), answered(&mut moved)), (Health::Serving, "version 2".into()));
}

#[test]
fn a_failed_read_drops_no_commit() {
    let mut writer = TestWriter::with_game(SHARED, None);
    let mut moved = writer.play("g", 0, 1);
    let changes = writer.begin_commit();
    let mut cold = writer.read(JobClass::Caller, "cold");
    assert!(matches!(writer.poll(), Some(WriterAction::Load(_))));
    writer.handle(WriterInput::Loaded(Err(failure())));
    writer.send(WriterMessage::LogPolled(Err(failure())));
    assert!(writer.poll().is_none());
    writer.handle(WriterInput::Committed(Ok(changes)));
    assert_eq!([&mut moved, &mut cold].map(answered), ["version 2", "unavailable"]);
    assert_eq!(writer.health(), Health::Serving);
}

#[test]
fn a_failed_load_refuses_only_the_jobs_that_needed_it() {
    let mut writer = TestWriter::new(EXCLUSIVE);
    let mut first = writer.read(JobClass::Caller, "failing");
    assert!(matches!(writer.poll(), Some(WriterAction::Load(_))));
    let mut second = writer.read(JobClass::Player, "failing");
    let mut other = writer.read(JobClass::Caller, "other");
    writer.handle(WriterInput::Loaded(Err(failure())));
    writer.load();
    assert!(writer.poll().is_none());
    assert_eq!(
        [&mut first, &mut second, &mut other].map(answered),
        ["unavailable", "unavailable", "not found"]
    );
}

#[test]
fn a_load_from_before_a_recovery_is_not_believed() {
    let mut writer = TestWriter::new(EXCLUSIVE);
    let _created = writer.create(JobClass::Caller, "other", None);
    writer.begin_commit();
    let mut read = writer.read(JobClass::Caller, "g");
    let Some(WriterAction::Load(ids)) = writer.poll() else { panic!("no load began") };
    writer.handle(WriterInput::Committed(Err(failure())));
    writer.recover();
    let deleted = |id| LoadedGame::new(GameLookup::Deleted(id, Position(1)), None);
    writer.handle(WriterInput::Loaded(Ok(ids.into_iter().flatten().map(deleted).collect())));
    writer.load();
    assert!(writer.poll().is_none());
    assert_eq!(answered(&mut read), "not found");
}

#[test]
fn a_read_behind_a_longer_log_waits_until_the_commit_says_whose_it_is() {
    let mut writer = TestWriter::with_game(SHARED, None);
    let _created = writer.create(JobClass::Caller, "new", None);
    let changes = writer.begin_commit();
    let end = Position(SECOND_POSITION);
    let log_end = LogEnd { head: HeadRow::new(end, None), outages: 0, now: writer.now.time };
    let events = Some(changes.events.clone());
    let tail =
        LogTail { after: Position(end.0 - 1), last: end, log_end, events, new_outages: Vec::new() };
    writer.send(WriterMessage::LogPolled(Ok(Box::new(tail))));
    let mut read = writer.read(JobClass::Caller, "g");
    assert!(writer.poll().is_none());
    assert_eq!(answered(&mut read), "nothing");
    writer.handle(WriterInput::Committed(Ok(changes)));
    assert!(writer.poll().is_none());
    assert_eq!(answered(&mut read), "version 1");
}

#[test]
fn a_move_only_appends_until_the_writer_is_idle_or_stops() {
    for stops in [false, true] {
        let mut writer = TestWriter::with_game(EXCLUSIVE, None);
        let _moved = writer.play("g", 0, 1);
        let changes = writer.begin_commit();
        assert_eq!((changes.len(), changes.events.len()), (1, 1));
        writer.handle(WriterInput::Committed(Ok(changes)));
        assert!(writer.poll().is_none());
        if stops {
            writer.send(WriterMessage::Stop)
        } else {
            writer.advance_clock(SECOND)
        }
        let checkpoint = writer.begin_commit();
        assert_eq!(
            (checkpoint.len(), checkpoint.head.map(|head| head.position)),
            (2, Some(SECOND_POSITION))
        );
        writer.handle(WriterInput::Committed(Ok(checkpoint)));
        assert_eq!(matches!(writer.poll(), Some(WriterAction::Exit)), stops);
    }
}

#[test]
fn behind_a_flood_of_any_class_each_other_class_is_in_the_next_batch() {
    for (flooding, sharing) in CLASSES.into_iter().flat_map(|it| [(it, EXCLUSIVE), (it, SHARED)]) {
        let mut writer = TestWriter::new(sharing);
        let mut flood = Vec::from_iter(
            (0..3 * BATCH_SHARE).map(|n| writer.create(flooding, &format!("f{n}"), None)),
        );
        let others = CLASSES.into_iter().filter(|&class| class != flooding);
        let mut others =
            Vec::from_iter(others.map(|class| writer.create(class, &format!("{class:?}"), None)));
        writer.commit();
        while writer.writer.wants_next_turn(writer.now.instant) {
            writer.handle(WriterInput::NextTurn);
        }
        assert!(others.iter_mut().all(|answer| answered(answer) == "version 1"));
        let answers = flood.iter_mut().map(answered).take_while(|answer| answer != "nothing");
        assert_eq!(answers.count(), BATCH_SHARE);
    }
}

#[test]
fn behind_a_flood_of_any_class_each_other_class_is_in_the_next_load() {
    for flooding in CLASSES {
        let mut writer = TestWriter::new(EXCLUSIVE);
        let mut flood =
            Vec::from_iter((0..2 * LOAD_SHARE).map(|n| writer.read(flooding, &format!("f{n}"))));
        let others = CLASSES.into_iter().filter(|&class| class != flooding);
        let mut others =
            Vec::from_iter(others.map(|class| writer.read(class, &format!("{class:?}"))));
        writer.load();
        assert!(matches!(writer.poll(), Some(WriterAction::Load(_))));
        assert!(others.iter_mut().all(|answer| answered(answer) == "not found"));
        let answers = flood.iter_mut().map(answered).take_while(|answer| answer != "nothing");
        assert_eq!(answers.count(), LOAD_SHARE);
    }
}

#[test]
#[cfg(target_pointer_width = "64")]
fn a_classic_game_and_its_links_fit_one_block_of_256_bytes() {
    assert!(size_of::<CacheEntry>() + 2 * size_of::<usize>() <= 256, "{}", size_of::<CacheEntry>());
}
