//! Moves that force the reply. A threat is a window that lacks one mark, and a fork makes two.

use smallvec::SmallVec;

use super::{
    node_counter::{Meter, Spent},
    search_board::{Position, Side},
    window_grid::Spot,
};

/// With two or three in a row, a large board has thousands of ways to make a threat.
const MAX_WINDOWS: usize = 64;

/// What the threats on the board mean for the side on turn.
pub(super) enum Urgency {
    Wins(Spot),
    /// The rival has two threats, and this blocks only one.
    Loses(Spot),
    MustBlock(Spot),
    Free,
}

/// Moves that make a threat, each with the cell that it threatens to take. Sorted.
type Attacks = SmallVec<[(Spot, Spot); 16]>;

pub(super) fn urgency(position: &Position) -> Urgency {
    if let Some([spot]) = position.gaps(position.turn).next() {
        return Urgency::Wins(spot);
    }
    let mut threats = position.gaps(1 - position.turn);
    match threats.next() {
        Some([spot]) if threats.any(|[other]| other != spot) => Urgency::Loses(spot),
        Some([spot]) => Urgency::MustBlock(spot),
        None => Urgency::Free,
    }
}

/// The first move of a win by at most `threats` threats in a row and then a fork.
pub(super) fn forced_win(
    position: &mut Position,
    threats: u8,
    meter: &mut Meter,
) -> Result<Option<Spot>, Spent> {
    follow_up(position, threats, None, meter)
}

/// If the rival is about to fork, the only moves that may not lose: those that spoil every fork,
/// and those that gain time with a threat. For positions with no threat on the board.
pub(super) fn defences(position: &Position) -> Option<Defences> {
    let rival_attacks = attacks(position, 1 - position.turn);
    let mut forks = forks(&rival_attacks);
    let mut blocks = forks.next()?.to_vec();
    for fork in forks {
        blocks.retain(|spot| fork.contains(spot));
    }
    let own = attacks(position, position.turn);
    if position.gaps::<2>(position.turn).nth(MAX_WINDOWS).is_some() {
        return None;
    }
    let mut counters: Vec<Spot> = own.iter().map(|&(spot, _)| spot).collect();
    counters.dedup();
    blocks.retain(|spot| !counters.contains(spot));
    Some(Defences { blocks, counters })
}

pub(super) struct Defences {
    pub blocks: Vec<Spot>,
    pub counters: Vec<Spot>,
}

fn follow_up(
    position: &mut Position,
    threats: u8,
    earlier: Option<&Attacks>,
    meter: &mut Meter,
) -> Result<Option<Spot>, Spent> {
    let only = match urgency(position) {
        Urgency::Wins(spot) => return Ok(Some(spot)),
        Urgency::Loses(_) => return Ok(None),
        Urgency::MustBlock(spot) => Some(spot),
        Urgency::Free => None,
    };
    let allowed = |spot: Spot| only.is_none_or(|only| only == spot);
    let attacks = attacks(position, position.turn);
    if let Some([spot, ..]) = forks(&attacks).find(|&[spot, ..]| allowed(spot)) {
        return Ok(Some(spot));
    }
    if threats == 0 {
        return Ok(None);
    }
    for attack @ &(spot, reply) in &attacks {
        // Only threats that build on the last one, or unrelated ones are tried in every order.
        let is_old = only.is_none() && earlier.is_some_and(|earlier| earlier.contains(attack));
        if is_old || !allowed(spot) {
            continue;
        }
        meter.count_node()?;
        position.play(spot);
        position.play(reply);
        let found = follow_up(position, threats - 1, Some(&attacks), meter);
        position.take_back();
        position.take_back();
        if found?.is_some() {
            return Ok(Some(spot));
        }
    }
    Ok(None)
}

fn attacks(position: &Position, side: Side) -> Attacks {
    let gaps = position.gaps(side).take(MAX_WINDOWS);
    let mut attacks: Attacks = gaps.flat_map(|[a, b]| [(a, b), (b, a)]).collect();
    attacks.sort_unstable();
    attacks.dedup();
    attacks
}

/// Each fork's move, followed by two cells that it threatens to take.
fn forks(attacks: &Attacks) -> impl Iterator<Item = [Spot; 3]> {
    let pairs = attacks.iter().zip(attacks.iter().skip(1));
    pairs.filter(|(a, b)| a.0 == b.0).map(|(a, b)| [a.0, a.1, b.1])
}
