//! What an engine did wrong. The note of a ruling names it, so that a later run can count it too.

use std::fmt::Display;

use super::gomocup::EngineFault;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EngineOffence {
    /// The engine exited, or answered with an error.
    Crash,
    IllegalMove,
    Timeout,
    /// A move took longer than the engine was told, but came within the margin.
    Overrun,
}

impl EngineOffence {
    pub fn of(fault: &EngineFault) -> Self {
        match fault {
            EngineFault::Exited(_) | EngineFault::ClosedOutput | EngineFault::BadAnswer(_) => {
                Self::Crash
            }
            EngineFault::IllegalMove(_) => Self::IllegalMove,
            EngineFault::SlowStart(_) | EngineFault::SlowMove(_) => Self::Timeout,
        }
    }

    /// A note such as `crash: ann closed its output`.
    pub fn note(self, entrant: &str, deed: impl Display) -> String {
        format!("{}{entrant} {deed}", self.prefix())
    }

    /// The offence that a note names, if any.
    pub fn in_note(note: &str) -> Option<Self> {
        let all = [Self::Crash, Self::IllegalMove, Self::Timeout, Self::Overrun];
        all.into_iter().find(|offence| note.starts_with(offence.prefix()))
    }

    fn prefix(self) -> &'static str {
        match self {
            Self::Crash => "crash: ",
            Self::IllegalMove => "illegal move: ",
            Self::Timeout => "timeout: ",
            Self::Overrun => "overrun: ",
        }
    }
}
