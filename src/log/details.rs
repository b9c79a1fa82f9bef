//! The JSON in the `details` column. Released names never change; a new one is left out when unset.

use std::{ops::Not, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use crate::engine::{Clocks, Standing, Time, TurnStart};

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Details {
    /// An event with details has clocks unless it says this, since format 2 had no other details.
    #[serde(skip_serializing_if = "Not::not")]
    no_clocks: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    time_left_us: Vec<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    awaited: Option<u16>,
    /// Left out if it is the event's own time.
    #[serde(skip_serializing_if = "Option::is_none")]
    turn_start_us: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outages_before: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draw_offers: Option<u16>,
}

impl Details {
    /// `None` if there is nothing to say, as for an ordinary move with no clock.
    pub fn of(standing: &Standing, time: Time) -> Option<Self> {
        if standing.clocks.is_none() && standing.draw_offers == 0 {
            return None;
        }
        Some(Self {
            draw_offers: Some(standing.draw_offers).filter(|&bits| bits != 0),
            ..standing.clocks.as_ref().map_or_else(Self::none, |it| Self::of_clocks(it, time))
        })
    }

    /// What a null stands for.
    pub fn none() -> Self {
        Self { no_clocks: true, ..Self::default() }
    }

    pub fn clocks(&self, time: Time) -> Option<Arc<Clocks>> {
        if self.no_clocks {
            return None;
        }
        let time = self.turn_start_us.map_or(time, Time);
        Some(Arc::new(Clocks {
            left: self.time_left_us.iter().copied().map(Duration::from_micros).collect(),
            awaited: self.awaited.unwrap_or(0),
            turn: TurnStart { time, outages: self.outages_before.unwrap_or(0) },
        }))
    }

    fn of_clocks(Clocks { left, awaited, turn }: &Clocks, time: Time) -> Self {
        Self {
            time_left_us: left.iter().copied().map(micros).collect(),
            awaited: Some(*awaited).filter(|&bits| bits != 0),
            turn_start_us: Some(turn.time.0).filter(|&start| start != time.0),
            outages_before: Some(turn.outages).filter(|&count| count != 0),
            ..Self::default()
        }
    }
}

pub(super) fn micros(span: Duration) -> u64 {
    span.as_micros().try_into().unwrap_or(u64::MAX)
}
