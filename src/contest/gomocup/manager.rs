//! The manager's side of the protocol: talks to one engine, for one game.

use std::{process::ExitStatus, time::Duration};

use humantime::format_duration;
use tokio::time::timeout;

use super::{
    command::EngineCommand,
    process::EngineProcess,
    protocol::{
        DEFAULT_WIN_LENGTH, EXACT_RULE, EngineAnswer, InfoKey, ManagerRequest, Point, Stone,
        UNLIMITED_MS,
    },
    stopwatch::Stopwatch,
    transcript::EngineTranscript,
};

/// How long to wait for the answer to `RESTART`, which some engines ignore.
const RESTART_TIMEOUT: Duration = Duration::from_millis(500);
/// The most characters of a bad answer that a fault quotes.
const MAX_QUOTED_CHARS: usize = 60;

/// The rules and times of an engine's game.
#[derive(Clone, Copy)]
pub(crate) struct GameSetup {
    pub size: i32,
    pub win_length: i32,
    /// Whether a row that is longer than `win_length` does not win.
    pub is_exact: bool,
    /// The time for each move.
    pub move_time: Duration,
    /// Each player's time for the whole game, if that is limited.
    pub game_time: Option<Duration>,
    /// The time to answer `START`.
    pub start_time: Duration,
}

/// Why an engine cannot play on. Each message reads as a sentence after the engine's name.
#[derive(Debug, thiserror::Error)]
pub(crate) enum EngineFault {
    #[error("exited ({0})")]
    Exited(ExitStatus),
    #[error("closed its output")]
    ClosedOutput,
    #[error("answered {0:?}")]
    BadAnswer(String),
    #[error("played {0}, which is taken or off the board")]
    IllegalMove(Point),
    #[error("did not answer START within the --start-time of {}", format_duration(*.0))]
    SlowStart(Duration),
    #[error("did not move within {} ms", .0.as_millis())]
    SlowMove(Duration),
}

/// A running engine, and what it has been told.
pub(crate) struct ExternalEngine {
    process: EngineProcess,
    command: EngineCommand,
    transcript: EngineTranscript,
    setup: GameSetup,
    /// The stones that the engine knows of, oldest first.
    known_stones: Vec<Stone>,
}

impl ExternalEngine {
    /// Starts the engine's process.
    pub fn spawn(
        command: &EngineCommand,
        setup: GameSetup,
        transcript: EngineTranscript,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            process: EngineProcess::spawn(command, &transcript)?,
            command: command.clone(),
            transcript,
            setup,
            known_stones: Vec::new(),
        })
    }

    /// Tells the engine about the game, and waits until it is ready.
    pub async fn start(&mut self) -> Result<(), EngineFault> {
        let GameSetup { size, start_time, .. } = self.setup;
        self.process.send(&[ManagerRequest::Start(size)]).await;
        self.send_settings().await;
        let answer = Stopwatch::new(start_time).timeout(self.answer()).await;
        match answer.ok_or(EngineFault::SlowStart(start_time))?? {
            EngineAnswer::Ok => Ok(()),
            other => Err(EngineFault::bad_answer(&other)),
        }
    }

    /// Empties the engine's board, unless these stones only add the opponent's move to it.
    ///
    /// Engines made from the usual template keep their stones at `BOARD` and at a second `START`.
    /// So the protocol asks for `RESTART`, or for a new process if the engine does not know that.
    pub async fn prepare_for(&mut self, stones: &[Stone]) -> anyhow::Result<()> {
        if self.known_stones.is_empty() || self.opponents_reply(stones).is_some() {
            return Ok(());
        }
        self.known_stones.clear();
        self.process.send(&[ManagerRequest::Restart]).await;
        if let Ok(Ok(EngineAnswer::Ok)) = timeout(RESTART_TIMEOUT, self.answer()).await {
            self.send_settings().await;
            return Ok(());
        }
        self.process.stop().await;
        self.process = EngineProcess::spawn(&self.command, &self.transcript)?;
        Ok(self.start().await?)
    }

    /// Asks for a move in the position that was given to `prepare_for`. The stones are in the order
    /// of play.
    pub async fn choose_move(
        &mut self,
        stones: Vec<Stone>,
        time_left: Option<Duration>,
    ) -> Result<Point, EngineFault> {
        let time_left = time_left.map_or(UNLIMITED_MS, millis);
        let mut requests = vec![ManagerRequest::Info(InfoKey::TimeLeft, time_left)];
        if stones.is_empty() {
            requests.push(ManagerRequest::Begin);
        } else if let Some(point) = self.opponents_reply(&stones) {
            requests.push(ManagerRequest::Turn(point));
        } else {
            requests.push(ManagerRequest::Board);
            requests.extend(stones.iter().copied().map(ManagerRequest::Stone));
            requests.push(ManagerRequest::Done);
        }
        self.known_stones = stones;
        self.process.send(&requests).await;
        loop {
            match self.answer().await? {
                EngineAnswer::Move(point) => {
                    self.known_stones.push(Stone { point, is_own: true });
                    return Ok(point);
                }
                EngineAnswer::Suggest(point) => {
                    self.process.send(&[ManagerRequest::Play(point)]).await;
                }
                error @ EngineAnswer::Error(_) => return Err(EngineFault::bad_answer(&error)),
                // Some engines answer `INFO`, which needs no answer.
                EngineAnswer::Ok | EngineAnswer::Unknown(_) | EngineAnswer::Text(_) => {}
            }
        }
    }

    /// The fault of an engine that has given no move within its limit.
    pub fn fault_after(&mut self, limit: Duration) -> EngineFault {
        self.process.try_exit_status().map_or(EngineFault::SlowMove(limit), EngineFault::Exited)
    }

    pub async fn stop(mut self) {
        self.process.stop().await;
    }

    /// The opponent's last move, if it is the only one of these stones that the engine lacks.
    fn opponents_reply(&self, stones: &[Stone]) -> Option<Point> {
        match stones.strip_prefix(self.known_stones.as_slice())? {
            &[Stone { point, is_own: false }] => Some(point),
            _ => None,
        }
    }

    /// Sends the settings. They go before any stone, because some engines clear their board when
    /// the rule changes.
    async fn send_settings(&mut self) {
        let GameSetup { win_length, is_exact, move_time, game_time, .. } = self.setup;
        let mut settings = vec![
            ManagerRequest::Info(InfoKey::TimeoutTurn, millis(move_time)),
            ManagerRequest::Info(InfoKey::TimeoutMatch, game_time.map_or(0, millis)),
            ManagerRequest::Info(InfoKey::Rule, if is_exact { EXACT_RULE } else { 0 }),
        ];
        if win_length != DEFAULT_WIN_LENGTH {
            settings.push(ManagerRequest::Info(InfoKey::WinLength, win_length.into()));
        }
        self.process.send(&settings).await;
    }

    async fn answer(&mut self) -> Result<EngineAnswer, EngineFault> {
        let answer = self.process.answer().await;
        answer.map_err(|status| status.map_or(EngineFault::ClosedOutput, EngineFault::Exited))
    }
}

impl EngineFault {
    fn bad_answer(answer: &EngineAnswer) -> Self {
        Self::BadAnswer(answer.to_string().chars().take(MAX_QUOTED_CHARS).collect())
    }
}

/// A duration in milliseconds, kept below the number that means no limit.
fn millis(duration: Duration) -> i64 {
    duration.as_millis().min(UNLIMITED_MS as u128 - 1) as i64
}
