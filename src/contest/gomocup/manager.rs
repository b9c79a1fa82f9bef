//! The manager's side: one engine, for one game.

use std::{process::ExitStatus, time::Duration};

use tokio::time::timeout;

use super::{
    process::{EngineCommand, EngineProcess},
    protocol::{
        DEFAULT_WIN_LENGTH, EXACT_RULE, EngineAnswer, InfoKey, ManagerRequest, Point, Stone,
        UNLIMITED_MS,
    },
};

/// After this long the game begins without the engine's `OK`, and the rest is on its clock.
const START_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_QUOTED_CHARS: usize = 60;

/// What an engine is told about its game.
#[derive(Clone, Copy)]
pub(crate) struct GameSetup {
    pub size: i32,
    pub win_length: i32,
    pub is_exact: bool,
    pub move_time: Duration,
    /// Each player's time for the whole game, if that is limited.
    pub game_time: Option<Duration>,
}

/// Why an engine cannot play on. Each message follows the engine's name.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum EngineFault {
    #[error("exited ({0})")]
    Exited(ExitStatus),
    #[error("closed its output")]
    ClosedOutput,
    #[error("answered {0:?}")]
    BadAnswer(String),
    #[error("played {0}, which is taken or off the board")]
    IllegalMove(Point),
}

pub(crate) struct ExternalEngine {
    process: EngineProcess,
    setup: GameSetup,
    /// The board as the engine has it, oldest stone first.
    known_stones: Vec<Stone>,
    /// Its `OK` to a `START` is still to come.
    is_starting: bool,
    /// What went wrong at its start.
    start_fault: Option<EngineFault>,
}

impl ExternalEngine {
    /// `on_stderr` gets the first lines of its standard error.
    pub fn spawn(
        program: &EngineCommand,
        setup: GameSetup,
        on_stderr: impl Fn(&str) + Send + 'static,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            process: EngineProcess::spawn(program, on_stderr)?,
            setup,
            known_stones: Vec::new(),
            is_starting: false,
            start_fault: None,
        })
    }

    /// Waits until it is ready. After a fault, that is also its answer to any move.
    pub async fn start(&mut self) -> Result<(), EngineFault> {
        self.begin_game();
        let ready = timeout(START_TIMEOUT, self.until_ready()).await.unwrap_or(Ok(()));
        self.start_fault = ready.clone().err();
        ready
    }

    /// Asks for a move among these stones, which are in the order of play.
    pub fn ask(&mut self, stones: Vec<Stone>, time_left: Option<Duration>) {
        let new_stones = stones.strip_prefix(self.known_stones.as_slice());
        let requests = match new_stones {
            Some([]) if stones.is_empty() => vec![ManagerRequest::Begin],
            Some(&[Stone { point, is_own: false }]) => vec![ManagerRequest::Turn(point)],
            _ => {
                // `RESTART` and `TAKEBACK` are optional, and this is not.
                if !self.known_stones.is_empty() {
                    self.begin_game();
                }
                let stones = stones.iter().copied().map(ManagerRequest::Stone);
                [ManagerRequest::Board]
                    .into_iter()
                    .chain(stones)
                    .chain([ManagerRequest::Done])
                    .collect()
            }
        };
        self.process
            .send(ManagerRequest::Info(InfoKey::TimeLeft, time_left.map_or(UNLIMITED_MS, millis)));
        requests.into_iter().for_each(|request| self.process.send(request));
        self.known_stones = stones;
    }

    /// The move that it was asked for. It is safe to cancel.
    pub async fn next_move(&mut self) -> Result<Point, EngineFault> {
        if let Some(fault) = &self.start_fault {
            return Err(fault.clone());
        }
        loop {
            match self.answer().await? {
                EngineAnswer::Move(point) => {
                    self.known_stones.push(Stone { point, is_own: true });
                    return Ok(point);
                }
                EngineAnswer::Suggest(point) => self.process.send(ManagerRequest::Play(point)),
                // It answers a `START`.
                EngineAnswer::Ok => {}
                other => return Err(EngineFault::bad_answer(&other)),
            }
        }
    }

    pub async fn stop(self) {
        self.process.stop().await;
    }

    /// The rule goes before any stone, since some engines clear their board when it changes.
    fn begin_game(&mut self) {
        let GameSetup { size, win_length, is_exact, move_time, game_time } = self.setup;
        self.is_starting = true;
        self.process.send(ManagerRequest::Start(size));
        self.process.send(ManagerRequest::Info(InfoKey::TimeoutTurn, millis(move_time)));
        self.process.send(ManagerRequest::Info(InfoKey::TimeoutMatch, game_time.map_or(0, millis)));
        self.process
            .send(ManagerRequest::Info(InfoKey::Rule, if is_exact { EXACT_RULE } else { 0 }));
        if win_length != DEFAULT_WIN_LENGTH {
            self.process.send(ManagerRequest::Info(InfoKey::WinLength, win_length.into()));
        }
    }

    async fn until_ready(&mut self) -> Result<(), EngineFault> {
        match self.answer().await? {
            EngineAnswer::Ok => Ok(()),
            other => Err(EngineFault::bad_answer(&other)),
        }
    }

    async fn answer(&mut self) -> Result<EngineAnswer, EngineFault> {
        loop {
            let answer = self.process.answer().await;
            let answer = answer
                .map_err(|status| status.map_or(EngineFault::ClosedOutput, EngineFault::Exited))?;
            // Many programs print a greeting.
            if !(self.is_starting && matches!(answer, EngineAnswer::Text(_))) {
                self.is_starting = false;
                return Ok(answer);
            }
        }
    }
}

impl EngineFault {
    fn bad_answer(answer: &EngineAnswer) -> Self {
        Self::BadAnswer(answer.to_string().chars().take(MAX_QUOTED_CHARS).collect())
    }
}

/// Below the number that stands for no limit.
fn millis(duration: Duration) -> i64 {
    duration.as_millis().min(UNLIMITED_MS as u128 - 1) as i64
}
