//! What the writer charges to a thinking clock, and what it records as an outage.

use super::*;

const PULSE: Duration = Duration::from_millis(50);

impl Rig {
    /// With the game `g`, in which each move may take a second.
    fn on_the_clock(sharing: Sharing) -> Self {
        let mut rig = Self::with_game(sharing, Some(per_move(SECOND)));
        rig.pulse_for(Duration::ZERO, false);
        rig
    }

    /// Time passes in a process that runs.
    fn pulse_for(&mut self, span: Duration, has_refused: bool) {
        self.tell(WriterInput::Pulse { has_refused });
        for _ in 0..span.as_millis() / PULSE.as_millis() {
            self.pass(PULSE);
            self.tell(WriterInput::Pulse { has_refused });
        }
    }

    /// Commits, and returns the length of the outage that this recorded.
    #[track_caller]
    fn next_outage(&mut self) -> Option<Duration> {
        let changes = self.begin_commit();
        let outage = changes.outages.first().map(|row| row.outage());
        self.tell(WriterInput::Committed(Ok(changes)));
        outage.map(|outage| outage.start.until(outage.end))
    }
}

fn per_move(span: Duration) -> TimeControl {
    TimeControl { per_move: Some(span), ..TimeControl::default() }
}

#[test]
fn nothing_is_judged_behind_a_hung_commit_until_its_outage_is_recorded() {
    let control = TimeControl { initial: Some(3 * SECOND), ..TimeControl::default() };
    let mut rig = Rig::with_game(EXCLUSIVE, Some(control));
    let _first = rig.play("g", 0, 1);
    let hung = rig.begin_commit();
    rig.pass(10 * SECOND);
    let mut late = rig.play("g", 1, 2);
    assert!(rig.poll().is_none());
    rig.tell(WriterInput::Committed(Ok(hung)));
    let changes = rig.begin_commit();
    assert_eq!(
        Vec::from_iter(changes.outages.iter().map(|row| row.after_position)),
        [SECOND_POSITION]
    );
    rig.tell(WriterInput::Committed(Ok(changes)));
    assert_eq!(said(&mut late), "version 3");
}

#[test]
fn a_move_that_waits_for_a_load_is_judged_as_of_its_arrival_and_no_timeout_overtakes_it() {
    let mut rig = Rig::with_game(EXCLUSIVE, Some(per_move(SECOND)));
    rig.pass(SECOND / 2);
    let mut moved = rig.play_beside("g", "cold");
    let Some(WriterAction::Load(wanted)) = rig.poll() else { panic!("no load began") };
    rig.pass(SECOND);
    let mut swept = rig.sweep("g");
    rig.commit();
    assert!(said(&mut swept).contains("goes first"));

    rig.end_load(wanted);
    let changes = rig.begin_commit();
    let record = &changes.events[0].record;
    assert_eq!(record.time, rig.now.time.minus(SECOND));
    assert_eq!(record.state().unwrap().deadline(), Some(rig.now.time.plus(SECOND)));
    rig.tell(WriterInput::Committed(Ok(changes)));
    assert_eq!(said(&mut moved), "version 2");
}

#[test]
fn a_move_that_came_too_late_holds_up_no_timeout() {
    let mut rig = Rig::with_game(EXCLUSIVE, Some(per_move(SECOND)));
    rig.pass(SECOND);
    let _late = rig.play_beside("g", "cold");
    assert!(matches!(rig.poll(), Some(WriterAction::Load(_))));
    rig.pass(SECOND / 2);
    let mut swept = rig.sweep("g");
    rig.commit();
    assert_eq!(said(&mut swept), "version 2");
}

#[test]
fn a_slow_commit_is_a_stall_only_if_a_player_waits_for_it() {
    for sharing in [EXCLUSIVE, SHARED] {
        let mut rig = Rig::on_the_clock(sharing);
        let _other = rig.create(JobClass::Caller, "other", None);
        let changes = rig.begin_commit();
        rig.pulse_for(SECOND / 2, false);
        rig.tell(WriterInput::Committed(Ok(changes)));
        assert_eq!(rig.next_outage(), None);

        let _moved = rig.play("g", 0, 1);
        let changes = rig.begin_commit();
        rig.pulse_for(SECOND, false);
        rig.tell(WriterInput::Committed(Ok(changes)));
        let mut swept = rig.sweep("g");
        assert_eq!(rig.next_outage(), Some(SECOND));
        assert_eq!(said(&mut swept), "version 2");
    }
}

#[test]
fn a_late_pulse_is_a_stall_and_so_is_a_refused_move() {
    let mut rig = Rig::on_the_clock(EXCLUSIVE);
    rig.pass(SECOND);
    rig.pulse_for(PULSE, false);
    assert_eq!(rig.next_outage(), Some(SECOND + PULSE));
    rig.pulse_for(SECOND, true);
    assert_eq!(rig.next_outage(), Some(SECOND));
}

#[test]
fn a_wait_for_the_lock_is_a_stall_on_a_replica_that_has_no_move() {
    let mut rig = Rig::on_the_clock(SHARED);
    let mut swept = rig.sweep("g");
    assert!(matches!(rig.poll(), Some(WriterAction::Claim { .. })));
    rig.pulse_for(SECOND + PULSE, false);
    let mut later = rig.sweep("g");
    let changes = rig.grant_claim();
    rig.tell(WriterInput::Committed(Ok(changes)));
    assert_eq!([&mut swept, &mut later].map(said), ["version 1"; 2]);
}

#[test]
fn a_slow_load_is_a_stall_only_beside_replicas_or_if_it_fails() {
    for (sharing, fails) in [(EXCLUSIVE, false), (EXCLUSIVE, true), (SHARED, false)] {
        let mut rig = Rig::on_the_clock(sharing);
        let _moved = rig.play("cold", 0, 1);
        let Some(WriterAction::Load(wanted)) = rig.poll() else { panic!("no load began") };
        rig.pulse_for(SECOND, false);
        if fails {
            rig.tell(WriterInput::Loaded(Err(failure())));
        } else {
            rig.end_load(wanted);
        }
        assert_eq!(rig.next_outage(), (sharing == SHARED || fails).then_some(SECOND));
    }
}

#[test]
fn the_first_clock_does_not_run_behind_a_hung_commit() {
    let mut rig = Rig::new(EXCLUSIVE);
    let _other = rig.create(JobClass::Caller, "other", None);
    let hung = rig.begin_commit();
    let _created = rig.create(JobClass::Caller, "g", Some(per_move(SECOND)));
    assert!(rig.poll().is_none());
    rig.pass(10 * SECOND);
    rig.tell(WriterInput::Committed(Ok(hung)));
    assert_eq!(rig.next_outage(), Some(15 * SECOND));
}

#[test]
fn a_read_does_not_wait_for_a_stall_to_be_recorded() {
    let mut rig = Rig::on_the_clock(EXCLUSIVE);
    rig.pass(SECOND);
    assert_eq!(rig.begin_commit().outages.len(), 1);
    let mut read = rig.read(JobClass::Player, "g");
    assert!(rig.poll().is_none());
    assert_eq!(said(&mut read), "version 1");
}
