//! The manager's side of the protocol: talks to one engine, for one game.

use std::{process::ExitStatus, time::Duration};

use tokio::time::timeout;

use super::{
    process::{EngineCommand, EngineProcess},
    protocol::{
        DEFAULT_WIN_LENGTH, EXACT_RULE, EngineAnswer, InfoKey, ManagerRequest, Point, Stone,
        UNLIMITED_MS,
    },
};

/// How long to wait for an engine's `OK`. The game then begins without it, and the rest of the
/// engine's start is charged to its clock.
const START_TIMEOUT: Duration = Duration::from_secs(15);
/// The most characters of a bad answer that a fault quotes.
const MAX_QUOTED_CHARS: usize = 60;

/// What an engine is told about its game.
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
}

/// Why an engine cannot play on. Each message reads as a sentence after the engine's name.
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

/// A running engine, and what it has been told.
pub(crate) struct ExternalEngine {
    process: EngineProcess,
    setup: GameSetup,
    /// The stones that the engine knows of, oldest first.
    known_stones: Vec<Stone>,
    /// Whether the engine has yet to answer a `START`.
    is_starting: bool,
    /// The fault that `start` met, if any.
    start_fault: Option<EngineFault>,
}

impl ExternalEngine {
    /// Starts the engine's process. `on_stderr` is called with the first lines of its standard
    /// error.
    pub fn spawn(
        command: &EngineCommand,
        setup: GameSetup,
        on_stderr: impl Fn(&str) + Send + 'static,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            process: EngineProcess::spawn(command, on_stderr)?,
            setup,
            known_stones: Vec::new(),
            is_starting: false,
            start_fault: None,
        })
    }

    /// Tells the engine about the game, and waits until it is ready. If that fails, `next_move`
    /// returns the same fault.
    pub async fn start(&mut self) -> Result<(), EngineFault> {
        self.begin_game();
        let ready = timeout(START_TIMEOUT, self.wait_until_ready()).await.unwrap_or(Ok(()));
        self.start_fault = ready.clone().err();
        ready
    }

    /// Asks for a move in the position with these stones, which are in the order of play. If the
    /// engine lacks only its opponent's last move, it is sent that. Otherwise it gets the whole
    /// board.
    pub fn ask(&mut self, stones: Vec<Stone>, time_left: Option<Duration>) {
        let requests = match stones.strip_prefix(self.known_stones.as_slice()) {
            Some([]) if stones.is_empty() => vec![ManagerRequest::Begin],
            Some(&[Stone { point, is_own: false }]) => vec![ManagerRequest::Turn(point)],
            _ => {
                // Every engine must support `START`, while `RESTART` and `TAKEBACK` are optional.
                if !self.known_stones.is_empty() {
                    self.begin_game();
                }
                let mut requests = vec![ManagerRequest::Board];
                requests.extend(stones.iter().copied().map(ManagerRequest::Stone));
                requests.push(ManagerRequest::Done);
                requests
            }
        };
        self.send_info(InfoKey::TimeLeft, time_left.map_or(UNLIMITED_MS, millis));
        for request in requests {
            self.process.send(request);
        }
        self.known_stones = stones;
    }

    /// Waits for the move that `ask` asked for. It is cancel-safe.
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
                // This is a late answer to a `START`.
                EngineAnswer::Ok => {}
                other => return Err(EngineFault::bad_answer(&other)),
            }
        }
    }

    pub async fn stop(self) {
        self.process.stop().await;
    }

    /// Sends `START` and the settings. They go before any stone, because some engines clear their
    /// board when the rule changes.
    fn begin_game(&mut self) {
        let GameSetup { size, win_length, is_exact, move_time, game_time } = self.setup;
        self.is_starting = true;
        self.process.send(ManagerRequest::Start(size));
        self.send_info(InfoKey::TimeoutTurn, millis(move_time));
        self.send_info(InfoKey::TimeoutMatch, game_time.map_or(0, millis));
        self.send_info(InfoKey::Rule, if is_exact { EXACT_RULE } else { 0 });
        if win_length != DEFAULT_WIN_LENGTH {
            self.send_info(InfoKey::WinLength, win_length.into());
        }
    }

    fn send_info(&mut self, key: InfoKey, value: i64) {
        self.process.send(ManagerRequest::Info(key, value));
    }

    async fn wait_until_ready(&mut self) -> Result<(), EngineFault> {
        match self.answer().await? {
            EngineAnswer::Ok => Ok(()),
            other => Err(EngineFault::bad_answer(&other)),
        }
    }

    /// Waits for the next answer. It skips the greeting that many engines print before their `OK`.
    async fn answer(&mut self) -> Result<EngineAnswer, EngineFault> {
        loop {
            let answer = self.process.answer().await;
            let answer = answer
                .map_err(|status| status.map_or(EngineFault::ClosedOutput, EngineFault::Exited))?;
            let is_greeting = self.is_starting && matches!(answer, EngineAnswer::Text(_));
            if !is_greeting {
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

/// A duration in milliseconds, kept below the number that means no limit.
fn millis(duration: Duration) -> i64 {
    duration.as_millis().min(UNLIMITED_MS as u128 - 1) as i64
}
