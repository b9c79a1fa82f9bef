//! The manager's side: one engine, for one game.

use std::{process::ExitStatus, time::Duration};

use tokio::time::timeout;

use super::{
    process::{Process, Program},
    protocol::{Answer, EXACT_RULE, Key, Point, Request, Stone, UNLIMITED_MS, USUAL_WIN_LENGTH},
};

/// After this long the game begins without the engine's `OK`, and the rest is on its clock.
const START_PATIENCE: Duration = Duration::from_secs(15);
const MAX_QUOTED_CHARS: usize = 60;

/// What an engine is told about its game.
#[derive(Clone, Copy)]
pub(crate) struct Setup {
    pub size: i32,
    pub win_length: i32,
    pub is_exact: bool,
    pub move_time: Duration,
    /// Each player's time for the whole game, if that is limited.
    pub bank: Option<Duration>,
}

/// Why an engine cannot play on. Each message follows the engine's name.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("exited ({0})")]
    Exited(ExitStatus),
    #[error("closed its output")]
    Mute,
    #[error("answered {0:?}")]
    Answered(String),
    #[error("played {0}, which is taken or off the board")]
    Illegal(Point),
}

pub(crate) struct Engine {
    process: Process,
    setup: Setup,
    /// The board as the engine has it, oldest stone first.
    known: Vec<Stone>,
    /// Its `OK` to a `START` is still to come.
    is_starting: bool,
    /// What went wrong at its start.
    fault: Option<Fault>,
}

impl Engine {
    /// `complain` gets the first lines of its standard error.
    pub fn spawn(
        program: &Program,
        setup: Setup,
        complain: impl Fn(&str) + Send + 'static,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            process: Process::spawn(program, complain)?,
            setup,
            known: Vec::new(),
            is_starting: false,
            fault: None,
        })
    }

    /// Waits until it is ready. After a fault, that is also its answer to any move.
    pub async fn start(&mut self) -> Result<(), Fault> {
        self.begin_game();
        let ready = timeout(START_PATIENCE, self.until_ready()).await.unwrap_or(Ok(()));
        self.fault = ready.clone().err();
        ready
    }

    /// Asks for a move among these stones, which are in the order of play.
    pub fn ask(&mut self, stones: Vec<Stone>, time_left: Option<Duration>) {
        let news = stones.strip_prefix(self.known.as_slice());
        let requests = match news {
            Some([]) if stones.is_empty() => vec![Request::Begin],
            Some(&[Stone { point, is_own: false }]) => vec![Request::Turn(point)],
            _ => {
                // `RESTART` and `TAKEBACK` are optional, and this is not.
                if !self.known.is_empty() {
                    self.begin_game();
                }
                let stones = stones.iter().copied().map(Request::Stone);
                [Request::Board].into_iter().chain(stones).chain([Request::Done]).collect()
            }
        };
        self.process.send(Request::Info(Key::TimeLeft, time_left.map_or(UNLIMITED_MS, millis)));
        requests.into_iter().for_each(|request| self.process.send(request));
        self.known = stones;
    }

    /// The move that it was asked for. It is safe to cancel.
    pub async fn choice(&mut self) -> Result<Point, Fault> {
        if let Some(fault) = &self.fault {
            return Err(fault.clone());
        }
        loop {
            match self.answer().await? {
                Answer::Move(point) => {
                    self.known.push(Stone { point, is_own: true });
                    return Ok(point);
                }
                Answer::Suggest(point) => self.process.send(Request::Play(point)),
                // It answers a `START`.
                Answer::Ok => {}
                other => return Err(Fault::answered(&other)),
            }
        }
    }

    pub async fn stop(self) {
        self.process.stop().await;
    }

    /// The rule goes before any stone, since some engines clear their board when it changes.
    fn begin_game(&mut self) {
        let Setup { size, win_length, is_exact, move_time, bank } = self.setup;
        self.is_starting = true;
        self.process.send(Request::Start(size));
        self.process.send(Request::Info(Key::TimeoutTurn, millis(move_time)));
        self.process.send(Request::Info(Key::TimeoutMatch, bank.map_or(0, millis)));
        self.process.send(Request::Info(Key::Rule, if is_exact { EXACT_RULE } else { 0 }));
        if win_length != USUAL_WIN_LENGTH {
            self.process.send(Request::Info(Key::WinLength, win_length.into()));
        }
    }

    async fn until_ready(&mut self) -> Result<(), Fault> {
        match self.answer().await? {
            Answer::Ok => Ok(()),
            other => Err(Fault::answered(&other)),
        }
    }

    async fn answer(&mut self) -> Result<Answer, Fault> {
        loop {
            let answer = self.process.answer().await;
            let answer = answer.map_err(|status| status.map_or(Fault::Mute, Fault::Exited))?;
            // Many programs print a greeting.
            if !(self.is_starting && matches!(answer, Answer::Text(_))) {
                self.is_starting = false;
                return Ok(answer);
            }
        }
    }
}

impl Fault {
    fn answered(answer: &Answer) -> Self {
        Self::Answered(answer.to_string().chars().take(MAX_QUOTED_CHARS).collect())
    }
}

/// Below the number that stands for no limit.
fn millis(span: Duration) -> i64 {
    span.as_millis().min(UNLIMITED_MS as u128 - 1) as i64
}
