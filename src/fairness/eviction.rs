//! Chooses the connections to close when there are too many, or they hold too much memory.

use std::{cmp::Reverse, collections::HashMap, time::Instant};

use super::caller::CallerId;

/// What a caller without a credential holds counts this many times. So it is evicted first, but
/// keeps a share, without which no player could connect.
const ANONYMOUS_WEIGHT: usize = 8;
/// An eviction frees 1/64 of the limit more than it must, because choosing looks at every
/// connection.
const HEADROOM_DIVISOR: usize = 64;
/// A seat or an address with at most 1/32 of all connections keeps those that are in use.
const FAIR_SHARE_DIVISOR: usize = 32;
/// The memory of connections without a credential is compared in steps of this size. Within a step
/// the oldest is evicted first, so that a new connection has time to show a credential.
const SIZE_STEP_BYTES: usize = 64 << 10;

/// What one connection holds.
#[derive(Clone, Copy, Debug)]
pub(super) struct ConnectionUsage {
    pub id: u64,
    pub caller: CallerId,
    pub bytes: usize,
    /// Whether the connection has had a call, and has none now.
    pub is_idle: bool,
    /// When the connection was opened, or last became idle.
    pub since: Instant,
}

/// Chooses the connections to evict so that one more fits. Returns `None` if none may be evicted.
pub(super) fn choose_for_slot(
    mut connections: Vec<ConnectionUsage>,
    max: usize,
) -> Option<Vec<ConnectionUsage>> {
    if connections.len() < max {
        return Some(Vec::new());
    }
    let totals = totals(&connections, |_| 1);
    // Keep only the connections that may be evicted.
    connections.retain(|usage| match usage.caller {
        _ if usage.is_idle => true,
        CallerId::Key => false,
        CallerId::Watchers(_) => true,
        caller => totals[&caller] > max / FAIR_SHARE_DIVISOR,
    });
    // The largest caller comes first. Of its connections the idle ones do, and then the oldest.
    connections.sort_by_cached_key(|usage| {
        (Reverse(weighted_total(usage.caller, &totals)), !usage.is_idle, usage.since)
    });
    connections.truncate(1 + max / HEADROOM_DIVISOR);
    if connections.is_empty() { None } else { Some(connections) }
}

/// Chooses the connections to evict so that the memory is under its limit again.
pub(super) fn choose_for_memory(
    mut connections: Vec<ConnectionUsage>,
    max_bytes: usize,
) -> Vec<ConnectionUsage> {
    let mut held: usize = connections.iter().map(|usage| usage.bytes).sum();
    let target = max_bytes - max_bytes / HEADROOM_DIVISOR;
    let totals = totals(&connections, |usage| usage.bytes);
    connections.retain(|usage| usage.bytes > 0);
    // The largest caller comes first, and its largest connection.
    connections.sort_by_cached_key(|usage| {
        let size =
            if usage.caller.has_credential() { usage.bytes } else { usage.bytes / SIZE_STEP_BYTES };
        (Reverse(weighted_total(usage.caller, &totals)), Reverse(size), !usage.is_idle, usage.since)
    });
    let mut chosen = Vec::new();
    for usage in connections {
        if held <= target {
            break;
        }
        held -= usage.bytes;
        chosen.push(usage);
    }
    chosen
}

/// Adds up an amount for each caller.
fn totals(
    connections: &[ConnectionUsage],
    amount: impl Fn(&ConnectionUsage) -> usize,
) -> HashMap<CallerId, usize> {
    let mut totals = HashMap::new();
    for usage in connections {
        *totals.entry(usage.caller).or_default() += amount(usage);
    }
    totals
}

fn weighted_total(caller: CallerId, totals: &HashMap<CallerId, usize>) -> usize {
    totals[&caller] * if caller.has_credential() { 1 } else { ANONYMOUS_WEIGHT }
}

#[cfg(test)]
mod tests {
    use std::{net::IpAddr, time::Duration};

    use super::*;

    const HOST: IpAddr = IpAddr::V4(std::net::Ipv4Addr::LOCALHOST);
    const KIB: usize = 1024;

    /// Connections in use, oldest first. Each group is a caller, a count, and the bytes of each.
    fn open(groups: &[(CallerId, usize, usize)]) -> Vec<ConnectionUsage> {
        let start = Instant::now();
        let each = groups.iter().flat_map(|&(caller, count, bytes)| vec![(caller, bytes); count]);
        let usage = |(id, (caller, bytes))| {
            let since = start + Duration::from_secs(id);
            ConnectionUsage { id, caller, bytes, is_idle: false, since }
        };
        (0..).zip(each).map(usage).collect()
    }

    fn ids(chosen: Vec<ConnectionUsage>) -> Vec<u64> {
        chosen.iter().map(|usage| usage.id).collect()
    }

    #[test]
    fn the_oldest_anonymous_connections_go_before_a_crowd_but_keep_a_share() {
        let crowd = CallerId::Watchers(1);
        let flooded = open(&[(crowd, 100, 0), (CallerId::Arriving(HOST), 28, 0)]);
        assert_eq!(ids(choose_for_slot(flooded, 128).unwrap()), [100, 101, 102]);
        let crowded = open(&[(CallerId::Arriving(HOST), 10, 0), (crowd, 118, 0)]);
        assert_eq!(ids(choose_for_slot(crowded, 128).unwrap()), [10, 11, 12]);
    }

    #[test]
    fn the_key_and_modest_players_lose_only_idle_connections() {
        let mut connections =
            open(&[(CallerId::Key, 60, 0), (CallerId::Seat(1), 2, 0), (CallerId::Seat(2), 2, 0)]);
        assert!(choose_for_slot(connections.clone(), 65).unwrap().is_empty());
        assert!(choose_for_slot(connections.clone(), 64).is_none());
        connections[30].is_idle = true;
        assert_eq!(ids(choose_for_slot(connections, 64).unwrap()), [30]);
    }

    #[test]
    fn memory_is_taken_from_the_largest_connection_of_the_largest_caller() {
        let (seat, round) = (CallerId::Seat(1), CallerId::Watchers(1));
        let connections =
            open(&[(seat, 1, 900 * KIB), (round, 100, 10 * KIB), (round, 1, 500 * KIB)]);
        assert!(choose_for_memory(connections.clone(), 3000 * KIB).is_empty());
        assert_eq!(ids(choose_for_memory(connections, 2000 * KIB)), [101]);
    }

    #[test]
    fn a_spectator_outlasts_newer_connections_of_the_same_token_that_hold_a_little_more() {
        let round = CallerId::Watchers(1);
        let connections = open(&[(round, 10, 2 * KIB), (round, 50, 40 * KIB)]);
        assert_eq!(ids(choose_for_memory(connections, 2000 * KIB)), [10, 11]);
    }

    #[test]
    fn a_newcomer_who_has_sent_a_little_outlasts_older_connections_that_are_silent() {
        let arriving = CallerId::Arriving(HOST);
        let connections = open(&[(arriving, 63, 32 * KIB), (arriving, 1, 40 * KIB)]);
        assert_eq!(ids(choose_for_memory(connections, 2048 * KIB)), [0, 1]);
    }
}
