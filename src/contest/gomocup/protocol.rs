//! The lines of the protocol, for both of its sides.

use std::fmt;

/// The `time_left` of a game without a clock.
pub(super) const UNLIMITED_MS: i64 = 2_147_483_647;
/// The only length that the protocol itself knows.
pub(super) const DEFAULT_WIN_LENGTH: i32 = 5;
/// The bit of `rule` by which a longer row does not win.
pub(super) const EXACT_RULE: i64 = 1;

/// Written as `x,y`, which is the column first. Both count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Point {
    pub row: i32,
    pub col: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stone {
    pub point: Point,
    /// It is the engine's, and not its opponent's.
    pub is_own: bool,
}

/// A line from the manager.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ManagerRequest {
    Start(i32),
    Restart,
    Info(InfoKey, i64),
    Begin,
    Turn(Point),
    /// Stones follow, and then `Done`.
    Board,
    Stone(Stone),
    Done,
    Play(Point),
    TakeBack(Point),
    About,
    End,
}

/// Times are in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum InfoKey {
    TimeoutTurn,
    TimeoutMatch,
    TimeLeft,
    Rule,
    /// Our own addition.
    WinLength,
}

/// A line from the engine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum EngineAnswer {
    Ok,
    Move(Point),
    Suggest(Point),
    Error(String),
    Unknown(String),
    /// The answer to `ABOUT`, or a line that makes no sense.
    Text(String),
}

impl ManagerRequest {
    /// `None` for a line that needs no answer and changes nothing. The error is the answer to a
    /// line that cannot be read.
    pub fn parse(line: &str) -> Result<Option<Self>, EngineAnswer> {
        let (word, rest) = split(line);
        let bad = |form: &str| EngineAnswer::Error(format!("write it as {word} {form}"));
        let point = || Point::parse(rest).ok_or_else(|| bad("x,y"));
        Ok(Some(match word.as_str() {
            "" => return Ok(None),
            "INFO" => return Ok(Self::parse_info(rest)),
            "START" => Self::Start(rest.parse().map_err(|_| bad("15"))?),
            "RESTART" => Self::Restart,
            "BEGIN" => Self::Begin,
            "TURN" => Self::Turn(point()?),
            "BOARD" => Self::Board,
            "DONE" => Self::Done,
            "PLAY" => Self::Play(point()?),
            "TAKEBACK" => Self::TakeBack(point()?),
            "ABOUT" => Self::About,
            "END" => Self::End,
            _ => Self::Stone(Stone::parse(line).ok_or_else(EngineAnswer::unknown)?),
        }))
    }

    fn parse_info(text: &str) -> Option<Self> {
        use InfoKey::*;
        let (name, value) = split(text);
        let mut keys = [TimeoutTurn, TimeoutMatch, TimeLeft, Rule, WinLength].into_iter();
        let key = keys.find(|key| key.name().eq_ignore_ascii_case(&name))?;
        Some(Self::Info(key, value.parse().ok()?))
    }
}

impl EngineAnswer {
    /// `None` for a line that is only a remark.
    pub(super) fn parse(line: &str) -> Option<Self> {
        let (word, rest) = split(line);
        let or_text = |answer: Option<Self>| answer.unwrap_or_else(|| Self::Text(line.into()));
        Some(match word.as_str() {
            "" | "MESSAGE" | "DEBUG" => return None,
            "OK" => Self::Ok,
            "SUGGEST" => or_text(Point::parse(rest).map(Self::Suggest)),
            "ERROR" => Self::Error(rest.into()),
            "UNKNOWN" => Self::Unknown(rest.into()),
            _ => or_text(Point::parse(line).map(Self::Move)),
        })
    }

    pub(super) fn unknown() -> Self {
        Self::Unknown("command".into())
    }
}

impl InfoKey {
    fn name(self) -> &'static str {
        match self {
            Self::TimeoutTurn => "timeout_turn",
            Self::TimeoutMatch => "timeout_match",
            Self::TimeLeft => "time_left",
            Self::Rule => "rule",
            Self::WinLength => "win_length",
        }
    }
}

impl Point {
    fn parse(text: &str) -> Option<Self> {
        let (col, row) = text.split_once(',')?;
        Some(Self { row: row.trim().parse().ok()?, col: col.trim().parse().ok()? })
    }
}

impl Stone {
    fn parse(text: &str) -> Option<Self> {
        let (point, owner) = text.rsplit_once(',')?;
        let is_own = match owner.trim() {
            "1" => true,
            "2" => false,
            _ => return None,
        };
        Some(Self { point: Point::parse(point)?, is_own })
    }
}

impl fmt::Display for Point {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{},{}", self.col, self.row)
    }
}

impl fmt::Display for ManagerRequest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Start(size) => write!(out, "START {size}"),
            Self::Restart => write!(out, "RESTART"),
            Self::Info(key, value) => write!(out, "INFO {} {value}", key.name()),
            Self::Begin => write!(out, "BEGIN"),
            Self::Turn(point) => write!(out, "TURN {point}"),
            Self::Board => write!(out, "BOARD"),
            Self::Stone(Stone { point, is_own: true }) => write!(out, "{point},1"),
            Self::Stone(Stone { point, is_own: false }) => write!(out, "{point},2"),
            Self::Done => write!(out, "DONE"),
            Self::Play(point) => write!(out, "PLAY {point}"),
            Self::TakeBack(point) => write!(out, "TAKEBACK {point}"),
            Self::About => write!(out, "ABOUT"),
            Self::End => write!(out, "END"),
        }
    }
}

impl fmt::Display for EngineAnswer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ok => write!(out, "OK"),
            Self::Move(point) => write!(out, "{point}"),
            Self::Suggest(point) => write!(out, "SUGGEST {point}"),
            Self::Error(text) => write!(out, "ERROR {text}"),
            Self::Unknown(text) => write!(out, "UNKNOWN {text}"),
            Self::Text(text) => write!(out, "{text}"),
        }
    }
}

/// The first word in capitals, and the rest.
fn split(line: &str) -> (String, &str) {
    let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    (word.to_ascii_uppercase(), rest.trim())
}
