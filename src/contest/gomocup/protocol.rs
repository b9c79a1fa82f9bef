//! The protocol's requests and answers, to text and back.

use std::fmt;

/// The `time_left` of a game without a clock.
pub(super) const UNLIMITED_MS: i64 = 2_147_483_647;
/// The winning length that the protocol assumes. Any other needs `InfoKey::WinLength`.
pub(super) const DEFAULT_WIN_LENGTH: i32 = 5;
/// The bit of `rule` by which a longer row does not win.
pub(super) const EXACT_RULE: i64 = 1;

/// A cell of the board, counted from 0. The protocol writes it as `x,y`, with the column first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Point {
    pub row: i32,
    pub col: i32,
}

/// A taken cell, as one engine sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stone {
    pub point: Point,
    /// Whether the stone is the engine's, and not its opponent's.
    pub is_own: bool,
}

/// A line from the manager.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ManagerRequest {
    /// Begins a game on a board of this size.
    Start(i32),
    /// Begins a game on a board of the same size.
    Restart,
    /// Sets a value, and gets no answer.
    Info(InfoKey, i64),
    /// Asks for the first move of a game.
    Begin,
    /// Gives the opponent's move, and asks for the reply.
    Turn(Point),
    /// Begins a whole position. Each `Stone` follows, and then `Done`, which asks for a move.
    Board,
    Stone(Stone),
    Done,
    /// Tells the engine to play here, in reply to its `Suggest`.
    Play(Point),
    TakeBack(Point),
    /// Asks for the engine's name and version.
    About,
    End,
}

/// A value that `INFO` sets. Times are in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum InfoKey {
    /// The time for each move.
    TimeoutTurn,
    /// The time for the whole game, or 0 for no limit.
    TimeoutMatch,
    TimeLeft,
    Rule,
    /// The marks in a row that win. This key is our own addition to the protocol.
    WinLength,
}

/// A line from the engine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum EngineAnswer {
    Ok,
    Move(Point),
    /// A move that the engine proposes, and plays only after `Play`.
    Suggest(Point),
    Error(String),
    /// The answer to a request that the engine does not know.
    Unknown(String),
    /// The answer to `ABOUT`, or a line that makes no sense.
    Text(String),
}

impl ManagerRequest {
    /// Parses a line. `None` for one that needs no answer and changes nothing. The error is the
    /// answer to send for a line that cannot be read.
    pub fn parse(line: &str) -> Result<Option<Self>, EngineAnswer> {
        let (word, rest) = split_first_word(line);
        let usage_error = |form: &str| EngineAnswer::Error(format!("write it as {word} {form}"));
        let point = || Point::parse(rest).ok_or_else(|| usage_error("x,y"));
        Ok(Some(match word.as_str() {
            "" => return Ok(None),
            "INFO" => return Ok(Self::parse_info(rest)),
            "START" => Self::Start(rest.parse().map_err(|_| usage_error("15"))?),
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
        let (name, value) = split_first_word(text);
        let mut keys = [TimeoutTurn, TimeoutMatch, TimeLeft, Rule, WinLength].into_iter();
        let key = keys.find(|key| key.name().eq_ignore_ascii_case(&name))?;
        Some(Self::Info(key, value.parse().ok()?))
    }
}

impl EngineAnswer {
    /// Parses a line. `None` for an empty line or a log message.
    pub(super) fn parse(line: &str) -> Option<Self> {
        let (word, rest) = split_first_word(line);
        let or_text = |answer: Option<Self>| answer.unwrap_or_else(|| Self::Text(line.into()));
        Some(match word.as_str() {
            "" | "MESSAGE" | "DEBUG" => return None,
            "OK" => Self::Ok,
            "SUGGEST" => or_text(Point::parse(rest).map(Self::Suggest)),
            // These two only in capitals, since a line of a log may well begin with such a word.
            "ERROR" if line.starts_with(&word) => Self::Error(rest.into()),
            "UNKNOWN" if line.starts_with(&word) => Self::Unknown(rest.into()),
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
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{},{}", self.col, self.row)
    }
}

impl fmt::Display for ManagerRequest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Start(size) => write!(formatter, "START {size}"),
            Self::Restart => write!(formatter, "RESTART"),
            Self::Info(key, value) => write!(formatter, "INFO {} {value}", key.name()),
            Self::Begin => write!(formatter, "BEGIN"),
            Self::Turn(point) => write!(formatter, "TURN {point}"),
            Self::Board => write!(formatter, "BOARD"),
            Self::Stone(Stone { point, is_own: true }) => write!(formatter, "{point},1"),
            Self::Stone(Stone { point, is_own: false }) => write!(formatter, "{point},2"),
            Self::Done => write!(formatter, "DONE"),
            Self::Play(point) => write!(formatter, "PLAY {point}"),
            Self::TakeBack(point) => write!(formatter, "TAKEBACK {point}"),
            Self::About => write!(formatter, "ABOUT"),
            Self::End => write!(formatter, "END"),
        }
    }
}

impl fmt::Display for EngineAnswer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ok => write!(formatter, "OK"),
            Self::Move(point) => write!(formatter, "{point}"),
            Self::Suggest(point) => write!(formatter, "SUGGEST {point}"),
            Self::Error(text) => write!(formatter, "ERROR {text}"),
            Self::Unknown(text) => write!(formatter, "UNKNOWN {text}"),
            Self::Text(text) => write!(formatter, "{text}"),
        }
    }
}

/// Splits a line into its first word, in capitals, and the rest.
fn split_first_word(line: &str) -> (String, &str) {
    let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    (word.to_ascii_uppercase(), rest.trim())
}
