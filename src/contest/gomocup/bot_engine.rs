//! The engine's side of the protocol, played by our own bot with no server.

use std::{
    ops::ControlFlow,
    time::{Duration, Instant},
};

use super::protocol::{
    DEFAULT_WIN_LENGTH, EXACT_RULE, EngineAnswer, InfoKey, ManagerRequest, Point, Stone,
    UNLIMITED_MS,
};
use crate::{
    bot::{self, Budget},
    engine::{BotLevel, Game, Rules},
};

/// The time for a move if the manager sets no limit.
const DEFAULT_THINK_TIME: Duration = Duration::from_secs(1);
/// The time left on the clock is divided among this many moves.
const MOVES_TO_PLAN_FOR: i64 = 20;
/// The time that each move keeps in reserve, for the pipes and for a busy machine.
const TIME_MARGIN: Duration = Duration::from_millis(10);

/// Our bot as an engine: the settings and the stones that a manager has sent it.
pub(crate) struct BotEngine {
    level: BotLevel,
    /// The board's size. `None` until `START`.
    size: Option<i32>,
    win_length: i32,
    /// The value of `INFO rule`, which is checked when a move is asked for.
    rule: i64,
    move_time_ms: Option<i64>,
    time_left_ms: Option<i64>,
    stones: Vec<Stone>,
    /// Whether the lines since `BOARD` were valid, or `None` outside `BOARD` ... `DONE`. An error
    /// waits here because only `DONE` may be answered.
    board_result: Option<Result<(), String>>,
}

impl BotEngine {
    pub fn new(level: BotLevel) -> Self {
        Self {
            level,
            size: None,
            win_length: DEFAULT_WIN_LENGTH,
            rule: 0,
            move_time_ms: None,
            time_left_ms: None,
            stones: Vec::new(),
            board_result: None,
        }
    }

    /// Handles a line from the manager, and returns the answer if it needs one. Breaks at `END`.
    pub fn handle_line(&mut self, line: &str) -> ControlFlow<(), Option<EngineAnswer>> {
        ControlFlow::Continue(match ManagerRequest::parse(line) {
            Ok(None) => None,
            Ok(Some(ManagerRequest::End)) => return ControlFlow::Break(()),
            Ok(Some(request)) => self
                .handle_request(request)
                .unwrap_or_else(|message| Some(EngineAnswer::Error(message))),
            Err(_) if self.board_result.is_some() => {
                self.board_result = Some(Err("each line of BOARD must be x,y,1 or x,y,2".into()));
                None
            }
            Err(answer) => Some(answer),
        })
    }

    /// Carries out a request. An error is the text of an `ERROR` answer.
    fn handle_request(&mut self, request: ManagerRequest) -> Result<Option<EngineAnswer>, String> {
        Ok(match request {
            ManagerRequest::Start(size) => {
                Rules::new(size, size, &[], 1).map_err(|invalid| invalid.to_string())?;
                self.size = Some(size);
                self.clear_board();
                Some(EngineAnswer::Ok)
            }
            ManagerRequest::Restart => {
                self.clear_board();
                Some(EngineAnswer::Ok)
            }
            ManagerRequest::Info(key, value) => {
                self.set_info(key, value);
                None
            }
            ManagerRequest::Begin => Some(self.play_move(None)?),
            ManagerRequest::Turn(point) => Some(self.play_move(Some(point))?),
            ManagerRequest::Board => {
                self.clear_board();
                self.board_result = Some(Ok(()));
                None
            }
            ManagerRequest::Stone(stone) if self.board_result.is_some() => {
                self.add_board_stone(stone);
                None
            }
            ManagerRequest::Done => {
                let board_result = self.board_result.take().ok_or("DONE must follow BOARD")?;
                board_result?;
                Some(self.play_move(None)?)
            }
            ManagerRequest::TakeBack(point) => {
                let index = self.stones.iter().position(|stone| stone.point == point);
                let index = index.ok_or_else(|| format!("{point} has no stone"))?;
                self.stones.remove(index);
                Some(EngineAnswer::Ok)
            }
            ManagerRequest::About => {
                let version = env!("CARGO_PKG_VERSION");
                Some(EngineAnswer::Text(format!(r#"name="tictactoe", version="{version}""#)))
            }
            ManagerRequest::Stone(_) | ManagerRequest::Play(_) | ManagerRequest::End => {
                Some(EngineAnswer::unknown())
            }
        })
    }

    fn clear_board(&mut self) {
        self.stones.clear();
        self.board_result = None;
    }

    fn set_info(&mut self, key: InfoKey, value: i64) {
        match key {
            InfoKey::TimeoutTurn => self.move_time_ms = Some(value),
            InfoKey::TimeoutMatch => self.time_left_ms = Some(value).filter(|&limit| limit > 0),
            InfoKey::TimeLeft => {
                self.time_left_ms = Some(value).filter(|&left| left < UNLIMITED_MS)
            }
            InfoKey::Rule => self.rule = value,
            InfoKey::WinLength => self.win_length = value.try_into().unwrap_or(i32::MAX),
        }
    }

    fn add_board_stone(&mut self, stone: Stone) {
        let cell_count = self.size.unwrap_or(0).pow(2) as usize;
        if self.stones.len() < cell_count {
            self.stones.push(stone);
        } else {
            self.board_result = Some(Err("BOARD has more stones than START has cells".into()));
        }
    }

    /// Chooses a move, after the opponent's if there is one, and adds both to the stones. On an
    /// error it adds neither.
    fn play_move(&mut self, opponent_move: Option<Point>) -> Result<EngineAnswer, String> {
        let deadline = Instant::now() + self.think_time();
        let opponent_move = opponent_move.map(|point| Stone { point, is_own: false });
        let mark = |&Stone { point, is_own }| (point.row, point.col, if is_own { 1 } else { 2 });
        let game =
            Game::with_marks(self.rules()?, self.stones.iter().chain(&opponent_move).map(mark))?;
        let should_stop = || Instant::now() >= deadline;
        let budget =
            Budget { max_nodes: u64::MAX, seed: fastrand::u64(..), should_stop: &should_stop };
        let cell = bot::suggest(&game, self.level, &budget).ok_or("there is no move to make")?.cell;
        let point = Point { row: cell.row.into(), col: cell.col.into() };
        self.stones.extend(opponent_move);
        self.stones.push(Stone { point, is_own: true });
        Ok(EngineAnswer::Move(point))
    }

    fn rules(&self) -> Result<Rules, String> {
        let size = self.size.ok_or("START must come first")?;
        let rules = Rules::new(size, self.win_length, &[], 1);
        let rules = rules.map_err(|invalid| format!("INFO {invalid}"))?;
        match self.rule {
            0 => Ok(rules),
            EXACT_RULE => Ok(rules.with_exact_length()),
            rule => Err(format!("rule {rule} is not supported, only 0 and 1")),
        }
    }

    /// The time to spend on a move: a little less than the limit for one move, or than this move's
    /// share of the clock.
    fn think_time(&self) -> Duration {
        let share = self.time_left_ms.map(|left| left / MOVES_TO_PLAN_FOR);
        let Some(limit) = [self.move_time_ms, share].into_iter().flatten().min() else {
            return DEFAULT_THINK_TIME;
        };
        let limit = Duration::from_millis(limit.clamp(0, UNLIMITED_MS) as u64);
        (limit * 9 / 10).saturating_sub(TIME_MARGIN)
    }
}
