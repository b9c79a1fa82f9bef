//! The state machine alone. The tests play the database and the clock, so none sleeps.

mod clocks;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::oneshot::Receiver;

use super::{
    Claim, Recovery, WriterAction, WriterInput,
    batch::{Batch, JobContext},
    cache::CacheEntry,
    loader::IdsToLoad,
    memory::Memory,
    state::Writer,
};
use crate::{
    engine::{Command, Outages, Rules, Settings, Time, TimeControl},
    log::{GameId, Position},
    service::{
        clock::Now,
        error::{Cause, Result},
        published::{Health, Published},
        queue::{
            JobClass, LOAD_SHARE, Queue,
            job::{GameIds, Job},
        },
        replication::LogTail,
        uptime::Uptime,
    },
    store::{AccessMode, Changes, GameLookup, HeadRow, LoadedGame, LogEnd, Sharing, StoreError},
};

const QUEUE_SIZE: usize = 8000;
const TURN_SHARE: usize = QUEUE_SIZE / 8;
const SECOND: Duration = Duration::from_secs(1);
/// The first event comes a second after the start, and skips to that time.
const SECOND_POSITION: i64 = 1_000_002;
const EXCLUSIVE: Sharing = Sharing::Exclusive { max_lag_events: 1000 };
const SHARED: Sharing = Sharing::Shared { is_first_replica: true };
const CLASSES: [JobClass; 4] =
    [JobClass::Player, JobClass::Caller, JobClass::Batch, JobClass::Chore];

/// Gives the version of the job's game.
type Answer = Receiver<Result<i32>>;

struct Rig {
    writer: Writer,
    queue: Queue,
    published: Arc<Published>,
    now: Now,
}

impl Rig {
    /// A writer that has recovered an empty log.
    fn new(sharing: Sharing) -> Self {
        let published = Arc::new(Published::new().0);
        let now = Now { time: Time(0), instant: Instant::now() };
        let memory =
            Memory::new(1 << 30, sharing.max_lag_events(), Uptime::new(sharing), published.clone());
        let writer = Writer::new(memory, QUEUE_SIZE, sharing, now);
        let mut rig = Self { writer, queue: Queue::new(QUEUE_SIZE, sharing).0, published, now };
        rig.recover();
        rig
    }

    fn tell(&mut self, event: WriterInput) {
        self.writer.handle(event, self.now);
    }

    fn poll(&mut self) -> Option<WriterAction> {
        self.writer.poll(self.now)
    }

    fn pass(&mut self, span: Duration) {
        self.now = Now { time: self.now.time.plus(span), instant: self.now.instant + span };
    }

    fn health(&self) -> Health {
        *self.published.health().borrow()
    }

    /// Finds an empty log, a second later.
    #[track_caller]
    fn recover(&mut self) {
        assert!(matches!(self.poll(), Some(WriterAction::Recover)));
        self.pass(SECOND);
        let end = Position(0);
        let head = HeadRow::new(end, None);
        let recovery = Recovery { head, end, outages: Outages::default(), lagging: Vec::new() };
        self.tell(WriterInput::Recovered(Ok(Box::new(recovery))));
    }

    /// Grants the claim that must come next, and returns what is to be committed.
    #[track_caller]
    fn begin_commit(&mut self) -> Box<Changes> {
        assert!(matches!(self.poll(), Some(WriterAction::Claim { .. })));
        self.grant_claim()
    }

    #[track_caller]
    fn grant_claim(&mut self) -> Box<Changes> {
        self.tell(WriterInput::Claimed(Ok(Claim { tail: None, has_clocks: true })));
        let Some(WriterAction::Commit(changes)) = self.poll() else { panic!("no commit followed") };
        changes
    }

    #[track_caller]
    fn commit(&mut self) {
        let changes = self.begin_commit();
        self.tell(WriterInput::Committed(Ok(changes)));
    }

    /// Ends the load that must come next. None of its games exists.
    #[track_caller]
    fn load(&mut self) {
        let Some(WriterAction::Load(wanted)) = self.poll() else { panic!("no load began") };
        self.end_load(wanted);
    }

    fn end_load(&mut self, wanted: IdsToLoad) {
        let absent = |id| LoadedGame::new(GameLookup::Absent(id), None);
        self.tell(WriterInput::Loaded(Ok(wanted.into_iter().flatten().map(absent).collect())));
    }

    /// Runs `work` on one game, once those that it `needs` are in memory.
    fn send(
        &mut self,
        class: JobClass,
        access: AccessMode,
        (name, needs): (&str, &[&str]),
        work: impl Fn(&mut CacheEntry, &mut Batch) -> Result<()> + Send + 'static,
    ) -> Answer {
        let id = GameId::parse(name).unwrap();
        let games: GameIds = needs.iter().map(|name| GameId::parse(name).unwrap()).collect();
        let run = move |context: &mut JobContext| {
            context.with_game(&id, |entry, batch| {
                work(entry, batch)?;
                Ok(entry.logged_game()?.game().version().0)
            })
        };
        let (job, answer) = Job::new(self.queue.admit(class, 1).unwrap(), access, games, run);
        self.tell(WriterInput::Job(job));
        answer
    }

    fn create(&mut self, class: JobClass, name: &str, time_control: Option<TimeControl>) -> Answer {
        let rules = Rules::from_settings(Settings { time_control, ..Settings::default() }).unwrap();
        self.send(class, AccessMode::Write, (name, &[]), move |entry, batch| {
            batch.create(entry, rules.clone());
            Ok(())
        })
    }

    fn play(&mut self, name: &str, col: i32, player: i32) -> Answer {
        let command = Command::Move { row: 0, col, player, by_server: false };
        self.send(JobClass::Player, AccessMode::Write, (name, &[name]), move |entry, batch| {
            batch.carry_out(entry, command.into()).map(drop)
        })
    }

    /// The first move, in a batch that also names another game.
    fn play_beside(&mut self, name: &str, other: &str) -> Answer {
        let command = Command::Move { row: 0, col: 0, player: 1, by_server: false };
        self.send(
            JobClass::Batch,
            AccessMode::Write,
            (name, &[name, other]),
            move |entry, batch| batch.carry_out(entry, command.into()).map(drop),
        )
    }

    fn sweep(&mut self, name: &str) -> Answer {
        self.send(JobClass::Chore, AccessMode::Write, (name, &[name]), |entry, batch| {
            batch.enforce_deadline(entry)
        })
    }

    fn read(&mut self, class: JobClass, name: &str) -> Answer {
        self.send(class, AccessMode::Read, (name, &[name]), |_, _| Ok(()))
    }

    /// With the game `g` at version 1.
    fn with_game(sharing: Sharing, time_control: Option<TimeControl>) -> Self {
        let mut rig = Self::new(sharing);
        let mut created = rig.create(JobClass::Caller, "g", time_control);
        rig.commit();
        assert_eq!(said(&mut created), "version 1");
        rig
    }
}

/// What a job has been told so far.
fn said(answer: &mut Answer) -> String {
    match answer.try_recv().map(|reply| reply.map_err(|error| error.cause)) {
        Ok(Ok(version)) => format!("version {version}"),
        Ok(Err(Cause::StorageUnavailable)) => "unavailable".into(),
        Ok(Err(Cause::NotFound(_))) => "not found".into(),
        Ok(Err(Cause::Refused(_))) => "refused".into(),
        Ok(Err(other)) => other.to_string(),
        Err(_) => "nothing".into(),
    }
}

fn failure() -> StoreError {
    StoreError::Timeout
}

#[test]
fn each_answer_waits_for_the_commit_that_it_rests_on_and_no_other() {
    let mut rig = Rig::with_game(EXCLUSIVE, None);
    let mut created = rig.create(JobClass::Caller, "new", None);
    let first = rig.begin_commit();
    let mut untouched = rig.read(JobClass::Caller, "g");
    let mut read = rig.read(JobClass::Caller, "new");
    assert!(rig.poll().is_none());
    let mut moved = rig.play("new", 0, 1);
    let mut refused = rig.play("new", 0, 2);
    assert!(rig.poll().is_none());
    assert_eq!(said(&mut untouched), "version 1");
    assert_eq!([&mut created, &mut read, &mut moved].map(said), ["nothing"; 3]);

    rig.tell(WriterInput::Committed(Ok(first)));
    assert_eq!([&mut created, &mut read].map(said), ["version 1"; 2]);
    assert_eq!([&mut moved, &mut refused].map(said), ["nothing"; 2]);
    rig.commit();
    assert_eq!([&mut moved, &mut refused].map(said), ["version 2", "refused"]);
    assert!(rig.poll().is_none());
}

#[test]
fn beside_replicas_even_a_refusal_waits_for_a_claim_that_held() {
    let mut rig = Rig::with_game(SHARED, None);
    let mut refused = rig.play("g", 0, 2);
    rig.begin_commit();
    assert_eq!(said(&mut refused), "nothing");
    rig.tell(WriterInput::Committed(Err(failure())));
    assert_eq!(said(&mut refused), "unavailable");
}

#[test]
fn a_failed_commit_refuses_both_batches_reads_again_and_probes_until_a_write_works() {
    let mut rig = Rig::new(EXCLUSIVE);
    let mut created = rig.create(JobClass::Caller, "g", None);
    rig.begin_commit();
    let mut moved = rig.play("g", 0, 1);
    let mut read = rig.read(JobClass::Caller, "g");
    assert!(rig.poll().is_none());
    rig.tell(WriterInput::Committed(Err(failure())));
    assert_eq!(
        [&mut created, &mut moved, &mut read].map(said),
        ["unavailable", "unavailable", "nothing"]
    );

    rig.recover();
    rig.load();
    let mut paused = rig.create(JobClass::Caller, "h", None);
    assert!(rig.poll().is_none());
    assert_eq!([&mut read, &mut paused].map(said), ["not found", "unavailable"]);
    assert_eq!(rig.health(), Health::StorageFailed);

    rig.pass(4 * SECOND);
    let probe = rig.begin_commit();
    assert!(probe.head.is_some() && probe.probes_log);
    rig.tell(WriterInput::Committed(Ok(probe)));
    assert_eq!(rig.health(), Health::Serving);
}

#[test]
fn a_hung_commit_fails_health_until_it_ends() {
    let mut rig = Rig::with_game(EXCLUSIVE, None);
    let mut moved = rig.play("g", 0, 1);
    let hung = rig.begin_commit();
    for health in [Health::Serving, Health::StorageFailed] {
        rig.pass(3 * SECOND);
        assert!(rig.poll().is_none());
        assert_eq!(rig.health(), health);
    }
    rig.tell(WriterInput::Committed(Ok(hung)));
    assert_eq!((rig.health(), said(&mut moved)), (Health::Serving, "version 2".into()));
}

#[test]
fn a_failed_read_drops_no_commit() {
    let mut rig = Rig::with_game(SHARED, None);
    let mut moved = rig.play("g", 0, 1);
    let changes = rig.begin_commit();
    let mut cold = rig.read(JobClass::Caller, "cold");
    assert!(matches!(rig.poll(), Some(WriterAction::Load(_))));
    rig.tell(WriterInput::Loaded(Err(failure())));
    rig.tell(WriterInput::Followed(Err(failure())));
    assert!(rig.poll().is_none());
    rig.tell(WriterInput::Committed(Ok(changes)));
    assert_eq!([&mut moved, &mut cold].map(said), ["version 2", "unavailable"]);
    assert_eq!(rig.health(), Health::Serving);
}

#[test]
fn a_failed_load_refuses_only_the_jobs_that_needed_it() {
    let mut rig = Rig::new(EXCLUSIVE);
    let mut first = rig.read(JobClass::Caller, "failing");
    assert!(matches!(rig.poll(), Some(WriterAction::Load(_))));
    let mut second = rig.read(JobClass::Player, "failing");
    let mut other = rig.read(JobClass::Caller, "other");
    rig.tell(WriterInput::Loaded(Err(failure())));
    rig.load();
    assert!(rig.poll().is_none());
    assert_eq!(
        [&mut first, &mut second, &mut other].map(said),
        ["unavailable", "unavailable", "not found"]
    );
}

#[test]
fn a_load_from_before_a_recovery_is_not_believed() {
    let mut rig = Rig::new(EXCLUSIVE);
    let _created = rig.create(JobClass::Caller, "other", None);
    rig.begin_commit();
    let mut read = rig.read(JobClass::Caller, "g");
    let Some(WriterAction::Load(wanted)) = rig.poll() else { panic!("no load began") };
    rig.tell(WriterInput::Committed(Err(failure())));
    rig.recover();
    let deleted = |id| LoadedGame::new(GameLookup::Deleted(id, Position(1)), None);
    rig.tell(WriterInput::Loaded(Ok(wanted.into_iter().flatten().map(deleted).collect())));
    rig.load();
    assert!(rig.poll().is_none());
    assert_eq!(said(&mut read), "not found");
}

#[test]
fn a_read_behind_a_longer_log_waits_until_the_commit_says_whose_it_is() {
    let mut rig = Rig::with_game(SHARED, None);
    let _created = rig.create(JobClass::Caller, "new", None);
    let changes = rig.begin_commit();
    let end = Position(SECOND_POSITION);
    let log_end = LogEnd { head: HeadRow::new(end, None), outages: 0, now: rig.now.time };
    let events = Some(changes.events.clone());
    let tail = LogTail { after: Position(end.0 - 1), end, log_end, events, outages: Vec::new() };
    rig.tell(WriterInput::Followed(Ok(Box::new(tail))));
    let mut read = rig.read(JobClass::Caller, "g");
    assert!(rig.poll().is_none());
    assert_eq!(said(&mut read), "nothing");
    rig.tell(WriterInput::Committed(Ok(changes)));
    assert!(rig.poll().is_none());
    assert_eq!(said(&mut read), "version 1");
}

#[test]
fn a_move_only_appends_until_the_writer_is_idle_or_stops() {
    for stops in [false, true] {
        let mut rig = Rig::with_game(EXCLUSIVE, None);
        let _moved = rig.play("g", 0, 1);
        let changes = rig.begin_commit();
        assert_eq!((changes.len(), changes.events.len()), (1, 1));
        rig.tell(WriterInput::Committed(Ok(changes)));
        assert!(rig.poll().is_none());
        if stops {
            rig.tell(WriterInput::Stop)
        } else {
            rig.pass(SECOND)
        }
        let checkpoint = rig.begin_commit();
        assert_eq!(
            (checkpoint.len(), checkpoint.head.map(|head| head.position)),
            (2, Some(SECOND_POSITION))
        );
        rig.tell(WriterInput::Committed(Ok(checkpoint)));
        assert_eq!(matches!(rig.poll(), Some(WriterAction::Exit)), stops);
    }
}

#[test]
fn behind_a_flood_of_any_class_each_other_class_is_in_the_next_turn() {
    for (flooding, sharing) in CLASSES.into_iter().flat_map(|it| [(it, EXCLUSIVE), (it, SHARED)]) {
        let mut rig = Rig::new(sharing);
        let mut flood = Vec::from_iter(
            (0..3 * TURN_SHARE).map(|n| rig.create(flooding, &format!("f{n}"), None)),
        );
        let others = CLASSES.into_iter().filter(|&class| class != flooding);
        let mut others =
            Vec::from_iter(others.map(|class| rig.create(class, &format!("{class:?}"), None)));
        rig.commit();
        assert!(others.iter_mut().all(|answer| said(answer) == "version 1"));
        let answered = flood.iter_mut().map(said).take_while(|said| said != "nothing");
        assert_eq!(answered.count(), TURN_SHARE);
    }
}

#[test]
fn behind_a_flood_of_any_class_each_other_class_is_in_the_next_load() {
    for flooding in CLASSES {
        let mut rig = Rig::new(EXCLUSIVE);
        let mut flood =
            Vec::from_iter((0..2 * LOAD_SHARE).map(|n| rig.read(flooding, &format!("f{n}"))));
        let others = CLASSES.into_iter().filter(|&class| class != flooding);
        let mut others = Vec::from_iter(others.map(|class| rig.read(class, &format!("{class:?}"))));
        rig.load();
        assert!(matches!(rig.poll(), Some(WriterAction::Load(_))));
        assert!(others.iter_mut().all(|answer| said(answer) == "not found"));
        let answered = flood.iter_mut().map(said).take_while(|said| said != "nothing");
        assert_eq!(answered.count(), LOAD_SHARE);
    }
}

#[test]
fn a_full_queue_refuses_only_the_excess_and_keeps_room_for_each_other_class() {
    let queue = Queue::new(160, EXCLUSIVE).0;
    let fill = |class| Vec::from_iter((0..1000).map_while(|_| queue.admit(class, 1).ok()));
    let held = [JobClass::Caller, JobClass::Player, JobClass::Batch, JobClass::Chore].map(fill);
    assert_eq!(held.each_ref().map(Vec::len), [160, 10, 10, 1000]);
    drop(held);
    let held = [JobClass::Batch, JobClass::Caller].map(fill);
    assert_eq!(held.each_ref().map(Vec::len), [120, 40]);
}

#[test]
#[cfg(target_pointer_width = "64")]
fn a_classic_game_and_its_links_fit_one_block_of_256_bytes() {
    assert!(size_of::<CacheEntry>() + 2 * size_of::<usize>() <= 256, "{}", size_of::<CacheEntry>());
}
