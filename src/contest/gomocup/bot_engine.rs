//! The engine's side: our own bot, with no server.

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

/// For a manager that names no limit.
const DEFAULT_THINK_TIME: Duration = Duration::from_secs(1);
/// A move takes this share of what is left on the clock.
const MOVES_TO_PLAN_FOR: i64 = 20;
/// For the pipes, and for a machine that is busy.
const TIME_MARGIN: Duration = Duration::from_millis(10);

pub(crate) struct BotEngine {
    level: BotLevel,
    /// Set by `START`.
    size: Option<i32>,
    win_length: i32,
    rule: i64,
    turn_ms: Option<i64>,
    left_ms: Option<i64>,
    stones: Vec<Stone>,
    /// From `BOARD` until `DONE`, which gets the only answer.
    board_result: Option<Result<(), String>>,
}

impl BotEngine {
    pub fn new(level: BotLevel) -> Self {
        Self {
            level,
            size: None,
            win_length: DEFAULT_WIN_LENGTH,
            rule: 0,
            turn_ms: None,
            left_ms: None,
            stones: Vec::new(),
            board_result: None,
        }
    }

    /// Takes a line from the manager, and gives its answer if it has one. Breaks at `END`.
    pub fn handle_line(&mut self, line: &str) -> ControlFlow<(), Option<EngineAnswer>> {
        ControlFlow::Continue(match ManagerRequest::parse(line) {
            Ok(None) => None,
            Ok(Some(ManagerRequest::End)) => return ControlFlow::Break(()),
            Ok(Some(request)) => {
                self.handle_request(request).unwrap_or_else(|it| Some(EngineAnswer::Error(it)))
            }
            Err(_) if self.board_result.is_some() => {
                self.board_result = Some(Err("each line of BOARD must be x,y,1 or x,y,2".into()));
                None
            }
            Err(answer) => Some(answer),
        })
    }

    fn handle_request(&mut self, request: ManagerRequest) -> Result<Option<EngineAnswer>, String> {
        Ok(match request {
            ManagerRequest::Start(size) => {
                Rules::new(size, size, &[], 1).map_err(|invalid| invalid.to_string())?;
                self.size = Some(size);
                Some(self.clear())
            }
            ManagerRequest::Restart => Some(self.clear()),
            ManagerRequest::Info(key, value) => {
                self.set_info(key, value);
                None
            }
            ManagerRequest::Begin => Some(self.answer(None)?),
            ManagerRequest::Turn(point) => Some(self.answer(Some(point))?),
            ManagerRequest::Board => {
                self.clear();
                self.board_result = Some(Ok(()));
                None
            }
            ManagerRequest::Stone(stone) if self.board_result.is_some() => {
                self.add_board_stone(stone);
                None
            }
            ManagerRequest::Done => {
                self.board_result.take().ok_or("DONE must follow BOARD")??;
                Some(self.answer(None)?)
            }
            ManagerRequest::TakeBack(point) => {
                let index = self.stones.iter().position(|stone| stone.point == point);
                self.stones.remove(index.ok_or_else(|| format!("{point} has no stone"))?);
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

    fn clear(&mut self) -> EngineAnswer {
        self.stones.clear();
        self.board_result = None;
        EngineAnswer::Ok
    }

    fn set_info(&mut self, key: InfoKey, value: i64) {
        match key {
            InfoKey::TimeoutTurn => self.turn_ms = Some(value),
            InfoKey::TimeoutMatch => self.left_ms = Some(value).filter(|&limit| limit > 0),
            InfoKey::TimeLeft => self.left_ms = Some(value).filter(|&left| left < UNLIMITED_MS),
            InfoKey::Rule => self.rule = value,
            InfoKey::WinLength => self.win_length = value.try_into().unwrap_or(i32::MAX),
        }
    }

    fn add_board_stone(&mut self, stone: Stone) {
        if self.stones.len() < self.size.unwrap_or(0).pow(2) as usize {
            self.stones.push(stone);
        } else {
            self.board_result = Some(Err("BOARD has more stones than START has cells".into()));
        }
    }

    /// A request that is refused leaves the stones as they were.
    fn answer(&mut self, opponent_move: Option<Point>) -> Result<EngineAnswer, String> {
        let until = Instant::now() + self.think_time();
        let opponent_move = opponent_move.map(|point| Stone { point, is_own: false });
        let mark = |&Stone { point, is_own }| (point.row, point.col, if is_own { 1 } else { 2 });
        let game =
            Game::with_marks(self.rules()?, self.stones.iter().chain(&opponent_move).map(mark))?;
        let should_stop = || Instant::now() >= until;
        let budget = Budget { nodes: u64::MAX, seed: fastrand::u64(..), should_stop: &should_stop };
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

    fn think_time(&self) -> Duration {
        let share = self.left_ms.map(|left| left / MOVES_TO_PLAN_FOR);
        let Some(limit) = self.turn_ms.into_iter().chain(share).min() else {
            return DEFAULT_THINK_TIME;
        };
        let limit = Duration::from_millis(limit.clamp(0, UNLIMITED_MS) as u64);
        (limit * 9 / 10).saturating_sub(TIME_MARGIN)
    }
}
