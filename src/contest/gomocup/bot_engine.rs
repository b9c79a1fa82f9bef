//! The engine's side: our own bot, with no server.

use std::{
    ops::ControlFlow,
    time::{Duration, Instant},
};

use super::protocol::{
    Answer, EXACT_RULE, Key, Point, Request, Stone, UNLIMITED_MS, USUAL_WIN_LENGTH,
};
use crate::{
    bot::{self, Budget},
    engine::{BotLevel, Game, Rules},
};

/// For a manager that names no limit.
const USUAL_THINK_TIME: Duration = Duration::from_secs(1);
/// A move takes this share of what is left on the clock.
const MOVES_TO_PLAN_FOR: i64 = 20;
/// For the pipes, and for a machine that is busy.
const MARGIN: Duration = Duration::from_millis(10);

pub(crate) struct Brain {
    level: BotLevel,
    /// Set by `START`.
    size: Option<i32>,
    win_length: i32,
    rule: i64,
    turn_ms: Option<i64>,
    left_ms: Option<i64>,
    stones: Vec<Stone>,
    /// From `BOARD` until `DONE`, which gets the only answer.
    setting_up: Option<Result<(), String>>,
}

impl Brain {
    pub fn new(level: BotLevel) -> Self {
        Self {
            level,
            size: None,
            win_length: USUAL_WIN_LENGTH,
            rule: 0,
            turn_ms: None,
            left_ms: None,
            stones: Vec::new(),
            setting_up: None,
        }
    }

    /// Takes a line from the manager, and gives its answer if it has one. Breaks at `END`.
    pub fn take(&mut self, line: &str) -> ControlFlow<(), Option<Answer>> {
        ControlFlow::Continue(match Request::parse(line) {
            Ok(None) => None,
            Ok(Some(Request::End)) => return ControlFlow::Break(()),
            Ok(Some(request)) => {
                self.carry_out(request).unwrap_or_else(|it| Some(Answer::Error(it)))
            }
            Err(_) if self.setting_up.is_some() => {
                self.setting_up = Some(Err("each line of BOARD must be x,y,1 or x,y,2".into()));
                None
            }
            Err(answer) => Some(answer),
        })
    }

    fn carry_out(&mut self, request: Request) -> Result<Option<Answer>, String> {
        Ok(match request {
            Request::Start(size) => {
                Rules::new(size, size, &[], 1).map_err(|invalid| invalid.to_string())?;
                self.size = Some(size);
                Some(self.clear())
            }
            Request::Restart => Some(self.clear()),
            Request::Info(key, value) => {
                self.note(key, value);
                None
            }
            Request::Begin => Some(self.answer(None)?),
            Request::Turn(point) => Some(self.answer(Some(point))?),
            Request::Board => {
                self.clear();
                self.setting_up = Some(Ok(()));
                None
            }
            Request::Stone(stone) if self.setting_up.is_some() => {
                self.set_up(stone);
                None
            }
            Request::Done => {
                self.setting_up.take().ok_or("DONE must follow BOARD")??;
                Some(self.answer(None)?)
            }
            Request::TakeBack(point) => {
                let index = self.stones.iter().position(|stone| stone.point == point);
                self.stones.remove(index.ok_or_else(|| format!("{point} has no stone"))?);
                Some(Answer::Ok)
            }
            Request::About => {
                let version = env!("CARGO_PKG_VERSION");
                Some(Answer::Text(format!(r#"name="tictactoe", version="{version}""#)))
            }
            Request::Stone(_) | Request::Play(_) | Request::End => Some(Answer::unknown()),
        })
    }

    fn clear(&mut self) -> Answer {
        self.stones.clear();
        self.setting_up = None;
        Answer::Ok
    }

    fn note(&mut self, key: Key, value: i64) {
        match key {
            Key::TimeoutTurn => self.turn_ms = Some(value),
            Key::TimeoutMatch => self.left_ms = Some(value).filter(|&limit| limit > 0),
            Key::TimeLeft => self.left_ms = Some(value).filter(|&left| left < UNLIMITED_MS),
            Key::Rule => self.rule = value,
            Key::WinLength => self.win_length = value.try_into().unwrap_or(i32::MAX),
        }
    }

    fn set_up(&mut self, stone: Stone) {
        if self.stones.len() < self.size.unwrap_or(0).pow(2) as usize {
            self.stones.push(stone);
        } else {
            self.setting_up = Some(Err("BOARD has more stones than START has cells".into()));
        }
    }

    /// A request that is refused leaves the stones as they were.
    fn answer(&mut self, opponents: Option<Point>) -> Result<Answer, String> {
        let until = Instant::now() + self.think_time();
        let opponents = opponents.map(|point| Stone { point, is_own: false });
        let mark = |&Stone { point, is_own }| (point.row, point.col, if is_own { 1 } else { 2 });
        let game = Game::with_marks(self.rules()?, self.stones.iter().chain(&opponents).map(mark))?;
        let should_stop = || Instant::now() >= until;
        let budget = Budget { nodes: u64::MAX, seed: fastrand::u64(..), should_stop: &should_stop };
        let cell = bot::suggest(&game, self.level, &budget).ok_or("there is no move to make")?.cell;
        let point = Point { row: cell.row.into(), col: cell.col.into() };
        self.stones.extend(opponents);
        self.stones.push(Stone { point, is_own: true });
        Ok(Answer::Move(point))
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
        let Some(most) = self.turn_ms.into_iter().chain(share).min() else {
            return USUAL_THINK_TIME;
        };
        let most = Duration::from_millis(most.clamp(0, UNLIMITED_MS) as u64);
        (most * 9 / 10).saturating_sub(MARGIN)
    }
}
