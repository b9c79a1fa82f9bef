//! What the writer charges to a thinking clock, and what it records as an outage.

use super::*;

const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(50);

impl TestWriter {
    /// With the game `g`, in which each move may take a second.
    fn with_timed_game(sharing: Sharing) -> Self {
        let mut writer = Self::with_game(sharing, Some(per_move(SECOND)));
        writer.run_for(Duration::ZERO, false);
        writer
    }

    /// Lets time pass in a process that is running, and so sends heartbeats.
    fn run_for(&mut self, span: Duration, has_refused_player: bool) {
        self.send(WriterMessage::Heartbeat { has_refused_player });
        for _ in 0..span.as_millis() / HEARTBEAT_INTERVAL.as_millis() {
            self.advance_clock(HEARTBEAT_INTERVAL);
            self.send(WriterMessage::Heartbeat { has_refused_player });
        }
    }

    /// Commits, and returns the length of the outage that this recorded.
    #[track_caller]
    fn next_outage(&mut self) -> Option<Duration> {
        let changes = self.begin_commit();
        let outage = changes.outages.first().map(|row| row.outage());
        self.handle(WriterInput::Committed(Ok(changes)));
        outage.map(|outage| outage.start.until(outage.end))
    }
}

fn per_move(span: Duration) -> TimeControl {
    TimeControl { per_move: Some(span), ..TimeControl::default() }
}

#[test]
fn nothing_is_judged_behind_a_hung_commit_until_its_outage_is_recorded() {
    let control = TimeControl { initial: Some(3 * SECOND), ..TimeControl::default() };
    let mut writer = TestWriter::with_game(EXCLUSIVE, Some(control));
    let _first = writer.play("g", 0, 1);
    let hung = writer.begin_commit();
    writer.advance_clock(10 * SECOND);
    let mut late = writer.play("g", 1, 2);
    assert!(writer.poll().is_none());
    writer.handle(WriterInput::Committed(Ok(hung)));
    let changes = writer.begin_commit();
    assert_eq!(
        Vec::from_iter(changes.outages.iter().map(|row| row.after_position)),
        [SECOND_POSITION]
    );
    writer.handle(WriterInput::Committed(Ok(changes)));
    assert_eq!(answered(&mut late), "version 3");
}

#[test]
fn a_move_that_waits_for_a_load_is_judged_as_of_its_arrival_and_no_timeout_overtakes_it() {
    let mut writer = TestWriter::with_game(EXCLUSIVE, Some(per_move(SECOND)));
    writer.advance_clock(SECOND / 2);
    let mut moved = writer.play_beside("g", "cold");
    let Some(WriterAction::Load(ids)) = writer.poll() else { panic!("no load began") };
    writer.advance_clock(SECOND);
    let mut swept = writer.sweep("g");
    writer.commit();
    assert_eq!(answered(&mut swept), "0 timed out");

    writer.end_load(ids);
    let changes = writer.begin_commit();
    let record = &changes.events[0].record;
    assert_eq!(record.time, writer.now.time.minus(SECOND));
    assert_eq!(record.state().unwrap().deadline(), Some(writer.now.time.plus(SECOND)));
    writer.handle(WriterInput::Committed(Ok(changes)));
    assert_eq!(answered(&mut moved), "version 2");
}

#[test]
fn a_move_that_came_too_late_holds_up_no_timeout() {
    let mut writer = TestWriter::with_game(EXCLUSIVE, Some(per_move(SECOND)));
    writer.advance_clock(SECOND);
    let _late = writer.play_beside("g", "cold");
    assert!(matches!(writer.poll(), Some(WriterAction::Load(_))));
    writer.advance_clock(SECOND / 2);
    let mut swept = writer.sweep("g");
    writer.commit();
    assert_eq!(answered(&mut swept), "1 timed out");
}

#[test]
fn a_slow_commit_is_a_stall_only_if_a_player_waits_for_it() {
    for sharing in [EXCLUSIVE, SHARED] {
        let mut writer = TestWriter::with_timed_game(sharing);
        let _other = writer.create(JobClass::Caller, "other", None);
        let changes = writer.begin_commit();
        writer.run_for(SECOND / 2, false);
        writer.handle(WriterInput::Committed(Ok(changes)));
        assert_eq!(writer.next_outage(), None);

        let _moved = writer.play("g", 0, 1);
        let changes = writer.begin_commit();
        writer.run_for(SECOND, false);
        writer.handle(WriterInput::Committed(Ok(changes)));
        let mut swept = writer.sweep("g");
        assert_eq!(writer.next_outage(), Some(SECOND));
        assert_eq!(answered(&mut swept), "0 timed out");
    }
}

#[test]
fn a_late_heartbeat_is_a_stall_and_so_is_a_refused_move() {
    let mut writer = TestWriter::with_timed_game(EXCLUSIVE);
    writer.advance_clock(SECOND);
    writer.run_for(HEARTBEAT_INTERVAL, false);
    assert_eq!(writer.next_outage(), Some(SECOND + HEARTBEAT_INTERVAL));
    writer.run_for(SECOND, true);
    assert_eq!(writer.next_outage(), Some(SECOND));
}

#[test]
fn a_wait_for_the_lock_is_a_stall_on_a_replica_that_has_no_move() {
    let mut writer = TestWriter::with_timed_game(SHARED);
    let mut swept = writer.sweep("g");
    assert!(matches!(writer.poll(), Some(WriterAction::Lock { .. })));
    writer.run_for(SECOND + HEARTBEAT_INTERVAL, false);
    let mut later = writer.sweep("g");
    let changes = writer.grant_lock();
    writer.handle(WriterInput::Committed(Ok(changes)));
    assert_eq!([&mut swept, &mut later].map(answered), ["0 timed out"; 2]);
}

#[test]
fn a_slow_load_is_a_stall_only_beside_replicas_or_if_it_fails() {
    for (sharing, fails) in [(EXCLUSIVE, false), (EXCLUSIVE, true), (SHARED, false)] {
        let mut writer = TestWriter::with_timed_game(sharing);
        let _moved = writer.play("cold", 0, 1);
        let Some(WriterAction::Load(ids)) = writer.poll() else { panic!("no load began") };
        writer.run_for(SECOND, false);
        if fails {
            writer.handle(WriterInput::Loaded(Err(failure())));
        } else {
            writer.end_load(ids);
        }
        assert_eq!(writer.next_outage(), (sharing == SHARED || fails).then_some(SECOND));
    }
}

#[test]
fn the_first_clock_does_not_run_behind_a_hung_commit() {
    let mut writer = TestWriter::new(EXCLUSIVE);
    let _other = writer.create(JobClass::Caller, "other", None);
    let hung = writer.begin_commit();
    let _created = writer.create(JobClass::Caller, "g", Some(per_move(SECOND)));
    assert!(writer.poll().is_none());
    writer.advance_clock(10 * SECOND);
    writer.handle(WriterInput::Committed(Ok(hung)));
    assert_eq!(writer.next_outage(), Some(15 * SECOND));
}

#[test]
fn a_read_does_not_wait_for_a_stall_to_be_recorded() {
    let mut writer = TestWriter::with_timed_game(EXCLUSIVE);
    writer.advance_clock(SECOND);
    assert_eq!(writer.begin_commit().outages.len(), 1);
    let mut read = writer.read(JobClass::Player, "g");
    assert!(writer.poll().is_none());
    assert_eq!(answered(&mut read), "version 1");
}
