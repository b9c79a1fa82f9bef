//! Chooses the connections to close when there are too many, or they hold too much memory.

use std::{cmp::Reverse, collections::HashMap, time::Instant};

use super::caller::CallerId;

/// A caller without a credential goes first, but keeps a share, or no player could arrive.
const ANONYMOUS_WEIGHT: usize = 8;
/// A choice looks at every connection, so each frees this part of the limit beyond what it must.
const HEADROOM_DIVISOR: usize = 64;
/// A seat or an address with no more than this part of all connections keeps those that are in use.
const FAIR_SHARE_DIVISOR: usize = 32;
/// Strangers' connections whose memory differs by less go by age, so that a new one can show a credential.
const SIZE_STEP_BYTES: usize = 64 << 10;

/// What one connection holds.
#[derive(Clone, Copy, Debug)]
pub(super) struct ConnectionUsage {
    pub id: u64,
    pub caller: CallerId,
    pub bytes: usize,
    /// It has had a call, and has none now.
    pub is_idle: bool,
    /// When it was opened, or last became idle.
    pub since: Instant,
}

/// Makes room for one more connection, or returns `None` if none can be spared.
pub(super) fn for_connections(
    mut all: Vec<ConnectionUsage>,
    max: usize,
) -> Option<Vec<ConnectionUsage>> {
    if all.len() < max {
        return Some(Vec::new());
    }
    let totals = totals(&all, |_| 1);
    all.retain(|it| match it.caller {
        _ if it.is_idle => true,
        CallerId::Key => false,
        CallerId::Watchers(_) => true,
        caller => totals[&caller] > max / FAIR_SHARE_DIVISOR,
    });
    all.sort_by_cached_key(|it| (Reverse(weighted(it.caller, &totals)), !it.is_idle, it.since));
    all.truncate(1 + max / HEADROOM_DIVISOR);
    (!all.is_empty()).then_some(all)
}

/// Brings the memory under its limit.
pub(super) fn for_memory(mut all: Vec<ConnectionUsage>, max_bytes: usize) -> Vec<ConnectionUsage> {
    let mut held: usize = all.iter().map(|it| it.bytes).sum();
    let target = max_bytes - max_bytes / HEADROOM_DIVISOR;
    let totals = totals(&all, |it| it.bytes);
    all.retain(|it| it.bytes > 0);
    all.sort_by_cached_key(|it| {
        let size = if it.caller.has_credential() { it.bytes } else { it.bytes / SIZE_STEP_BYTES };
        (Reverse(weighted(it.caller, &totals)), Reverse(size), !it.is_idle, it.since)
    });
    let must_go = |usage: &ConnectionUsage| {
        let is_over = held > target;
        held -= usage.bytes;
        is_over
    };
    all.into_iter().take_while(must_go).collect()
}

fn totals(
    all: &[ConnectionUsage],
    amount: impl Fn(&ConnectionUsage) -> usize,
) -> HashMap<CallerId, usize> {
    let mut totals = HashMap::new();
    for usage in all {
        *totals.entry(usage.caller).or_default() += amount(usage);
    }
    totals
}

fn weighted(caller: CallerId, totals: &HashMap<CallerId, usize>) -> usize {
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
        chosen.iter().map(|it| it.id).collect()
    }

    #[test]
    fn the_oldest_strangers_go_before_a_crowd_but_keep_a_share() {
        let crowd = CallerId::Watchers(1);
        let flooded = open(&[(crowd, 100, 0), (CallerId::Arriving(HOST), 28, 0)]);
        assert_eq!(ids(for_connections(flooded, 128).unwrap()), [100, 101, 102]);
        let crowded = open(&[(CallerId::Arriving(HOST), 10, 0), (crowd, 118, 0)]);
        assert_eq!(ids(for_connections(crowded, 128).unwrap()), [10, 11, 12]);
    }

    #[test]
    fn the_key_and_modest_players_lose_only_idle_connections() {
        let mut all =
            open(&[(CallerId::Key, 60, 0), (CallerId::Seat(1), 2, 0), (CallerId::Seat(2), 2, 0)]);
        assert!(for_connections(all.clone(), 65).unwrap().is_empty());
        assert!(for_connections(all.clone(), 64).is_none());
        all[30].is_idle = true;
        assert_eq!(ids(for_connections(all, 64).unwrap()), [30]);
    }

    #[test]
    fn memory_is_taken_from_the_largest_connection_of_the_largest_caller() {
        let (seat, round) = (CallerId::Seat(1), CallerId::Watchers(1));
        let all = open(&[(seat, 1, 900 * KIB), (round, 100, 10 * KIB), (round, 1, 500 * KIB)]);
        assert!(for_memory(all.clone(), 3000 * KIB).is_empty());
        assert_eq!(ids(for_memory(all, 2000 * KIB)), [101]);
    }

    #[test]
    fn a_spectator_outlasts_newer_connections_of_the_same_token_that_hold_a_little_more() {
        let round = CallerId::Watchers(1);
        let all = open(&[(round, 10, 2 * KIB), (round, 50, 40 * KIB)]);
        assert_eq!(ids(for_memory(all, 2000 * KIB)), [10, 11]);
    }

    #[test]
    fn a_newcomer_who_has_sent_a_little_outlasts_older_connections_that_are_silent() {
        let arriving = CallerId::Arriving(HOST);
        let all = open(&[(arriving, 63, 32 * KIB), (arriving, 1, 40 * KIB)]);
        assert_eq!(ids(for_memory(all, 2048 * KIB)), [0, 1]);
    }
}
