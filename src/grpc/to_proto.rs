//! Turns the service's types into replies.

use prost_types::Timestamp;

use super::ruling;
use crate::{
    bot::{Suggestion, Verdict},
    engine::{
        Action, BotLevel, Cell, EndReason, Game, GameState, GameSummary, Player, PlayerId, Rules,
        RulingDetails, Status, Time, Version, line_between,
    },
    log::{DeletionCause, GameId, LoggedEvent, Payload},
    proto::{self, event, watch_game_response::Update},
    service::{GameStreamItem, ListedGame, MoveResult, Snapshot},
};

pub(super) fn game(Snapshot { id, game, .. }: &Snapshot) -> proto::Game {
    with_board(summary(id, &game.summary()), game)
}

/// A game in a list, which has its board only if the request asked for boards.
pub(super) fn listed(listed: &ListedGame) -> proto::Game {
    let summary = summary(&listed.id, &listed.summary);
    match &listed.game {
        Some(game) => with_board(summary, game),
        None => summary,
    }
}

/// The reply to a move.
pub(super) fn played(MoveResult { version, state, line_ends }: MoveResult) -> proto::MoveResponse {
    proto::MoveResponse {
        winner: Some(player_number(state.winner())),
        status: status(state.status()),
        next_player: player_number(state.next_player()),
        version: version.0,
        winning_line: line_cells(line_ends),
        end_reason: end_reason(state.end_reason()),
        move_deadline: state.deadline().map(timestamp),
        time_left: time_left(&state),
    }
}

pub(super) fn event(LoggedEvent { game_id, record, rules }: LoggedEvent) -> proto::Event {
    let kind = match &record.payload {
        Payload::Created(_, rules, _) => event::Kind::Created(created(rules)),
        Payload::Acted(action, _, ruling_details) => acted(*action, ruling_details.as_deref()),
        Payload::Deleted(_, cause) => {
            event::Kind::Deleted(event::Deleted { expired: *cause == DeletionCause::Expiry })
        }
    };
    let state = record.state();
    // Only the event that ends a game repeats its players and labels.
    let final_rules = if record.ends_game() { rules } else { None };
    proto::Event {
        game_id: game_id.to_string(),
        version: record.version.0,
        position: record.position.0,
        time: Some(timestamp(record.time)),
        kind: Some(kind),
        status: state.map_or(0, |state| status(state.status())),
        winner: state.map(|state| player_number(state.winner())),
        next_player: player_number(state.and_then(|state| state.next_player())),
        end_reason: end_reason(state.and_then(|state| state.end_reason())),
        move_deadline: state.and_then(|state| state.deadline()).map(timestamp),
        time_left: state.map(time_left).unwrap_or_default(),
        paused: state.is_some_and(|state| state.is_paused()),
        draw_offers: player_numbers(state.map_or(0, |state| state.draw_offers())),
        awaited_players: state.map(awaited_players).unwrap_or_default(),
        players: final_rules.as_ref().map(players).unwrap_or_default(),
        labels: final_rules.map(|rules| rules.labels().clone()).unwrap_or_default(),
        by: record.by().to_owned(),
    }
}

/// The messages of a `WatchGame` stream.
pub(super) fn updates(items: GameStreamItem) -> Vec<Update> {
    match items {
        GameStreamItem::Game(snapshot) => vec![Update::Game(game(&snapshot))],
        GameStreamItem::Events(events) => {
            events.into_iter().map(event).map(Update::Event).collect()
        }
    }
}

pub(super) fn suggestion(suggestion: Suggestion, version: Version) -> proto::SuggestMoveResponse {
    let verdict = match suggestion.verdict {
        None => proto::Verdict::Unspecified,
        Some(Verdict::Win) => proto::Verdict::Win,
        Some(Verdict::Draw) => proto::Verdict::Draw,
        Some(Verdict::Loss) => proto::Verdict::Loss,
    };
    proto::SuggestMoveResponse {
        cell: Some(cell(suggestion.cell)),
        verdict: verdict.into(),
        version: version.0,
    }
}

pub(super) fn timestamp(Time(micros): Time) -> Timestamp {
    let nanos = (micros.rem_euclid(1_000_000) * 1000) as i32;
    Timestamp { seconds: micros.div_euclid(1_000_000), nanos }
}

fn with_board(summary: proto::Game, game: &Game) -> proto::Game {
    proto::Game { cells: game.cells(), board: game.board(), ..summary }
}

/// A game without its board.
fn summary(id: &GameId, game: &GameSummary) -> proto::Game {
    let state = &game.state;
    let event::Created {
        size,
        win_length,
        players,
        first_player,
        move_timeout,
        time_control,
        exact_length,
        labels,
        opening_length,
    } = created(&game.rules);
    proto::Game {
        game_id: id.to_string(),
        size,
        win_length,
        players,
        first_player,
        move_timeout,
        version: game.version.0,
        status: status(state.status()),
        winner: Some(player_number(state.winner())),
        next_player: player_number(state.next_player()),
        end_reason: end_reason(state.end_reason()),
        winning_line: line_cells(game.line_ends),
        eliminated_players: player_numbers(game.eliminated),
        cells: Vec::new(),
        board: Vec::new(),
        create_time: Some(timestamp(game.create_time)),
        update_time: Some(timestamp(game.update_time)),
        move_deadline: state.deadline().map(timestamp),
        time_control,
        time_left: time_left(state),
        exact_length,
        labels,
        opening_length,
        paused: state.is_paused(),
        draw_offers: player_numbers(state.draw_offers()),
        awaited_players: awaited_players(state),
    }
}

/// The part of an event that says what happened in the game.
fn acted(action: Action, details: Option<&RulingDetails>) -> event::Kind {
    use event::*;
    let note = || details.map(|details| details.note.clone()).unwrap_or_default();
    match action {
        Action::Moved(player, Cell { row, col }) => Kind::Moved(Moved {
            player: player.number(),
            row: Some(row.into()),
            col: Some(col.into()),
        }),
        Action::Resigned(player) => Kind::Resigned(Resigned { player: player.number() }),
        Action::TimedOut(player) => Kind::TimedOut(TimedOut { player: player.number() }),
        Action::Aborted => Kind::Aborted(Aborted {}),
        Action::Declared(_) => Kind::Declared(Declared { note: note() }),
        Action::DrawOffered(player) => Kind::DrawOffered(DrawOffered { player: player.number() }),
        Action::Ruled(given) => Kind::Ruled(Ruled {
            ruling: Some(ruling::to_proto(given, note())),
            cleared: details
                .iter()
                .flat_map(|details| &details.cleared)
                .copied()
                .map(cell)
                .collect(),
        }),
    }
}

fn cell(Cell { row, col }: Cell) -> proto::Cell {
    proto::Cell { row: Some(row.into()), col: Some(col.into()) }
}

fn players(rules: &Rules) -> Vec<proto::Player> {
    let seat = |player: &Player| proto::Player {
        symbol: player.symbol.to_string(),
        user_id: player.user_id.to_string(),
        bot: i32::from(match player.bot {
            None => proto::BotLevel::Unspecified,
            Some(BotLevel::Easy) => proto::BotLevel::Easy,
            Some(BotLevel::Medium) => proto::BotLevel::Medium,
            Some(BotLevel::Hard) => proto::BotLevel::Hard,
        }),
    };
    rules.players().iter().map(seat).collect()
}

/// A game's rules, as the event of its creation shows them.
fn created(rules: &Rules) -> event::Created {
    event::Created {
        size: rules.size().into(),
        win_length: rules.win_length().into(),
        players: players(rules),
        first_player: rules.first_player().number(),
        move_timeout: rules.move_timeout().and_then(duration),
        time_control: rules.time_control().map(|control| proto::TimeControl {
            initial: control.initial.and_then(duration),
            increment: control.increment.and_then(duration),
            per_move: control.per_move.and_then(duration),
            first_move: control.first_move.and_then(duration),
            forfeit_no_shows: control.forfeit_no_shows,
        }),
        exact_length: rules.exact_length(),
        labels: rules.labels().clone(),
        opening_length: rules.opening_length() as i32,
    }
}

fn awaited_players(state: &GameState) -> Vec<i32> {
    player_numbers(state.clocks().map_or(0, |clocks| clocks.first_move_pending))
}

fn time_left(state: &GameState) -> Vec<prost_types::Duration> {
    state
        .clocks()
        .into_iter()
        .flat_map(|clocks| &clocks.time_left)
        .copied()
        .filter_map(duration)
        .collect()
}

fn duration(duration: std::time::Duration) -> Option<prost_types::Duration> {
    duration.try_into().ok()
}

/// Every cell of a winning line, from its two ends.
fn line_cells(ends: Option<[Cell; 2]>) -> Vec<proto::Cell> {
    line_between(ends)
        .into_iter()
        .map(|(row, col)| proto::Cell { row: Some(row), col: Some(col) })
        .collect()
}

/// A player's number, or 0 for nobody.
fn player_number(player: Option<PlayerId>) -> i32 {
    player.map_or(0, PlayerId::number)
}

/// The numbers of the players in a bit set, where bit 0 is player 1.
fn player_numbers(players: u16) -> Vec<i32> {
    let highest = (u16::BITS - players.leading_zeros()) as i32;
    (1..=highest).filter(|player| players >> (player - 1) & 1 == 1).collect()
}

fn status(status: Status) -> i32 {
    i32::from(match status {
        Status::InProgress => proto::GameStatus::InProgress,
        Status::Won => proto::GameStatus::Won,
        Status::Draw => proto::GameStatus::Draw,
        Status::Aborted => proto::GameStatus::Aborted,
    })
}

fn end_reason(reason: Option<EndReason>) -> i32 {
    i32::from(match reason {
        None => proto::EndReason::Unspecified,
        Some(EndReason::Line) => proto::EndReason::Line,
        Some(EndReason::BoardFull) => proto::EndReason::BoardFull,
        Some(EndReason::Resignation) => proto::EndReason::Resignation,
        Some(EndReason::Timeout) => proto::EndReason::Timeout,
        Some(EndReason::Aborted) => proto::EndReason::Aborted,
        Some(EndReason::Declared) => proto::EndReason::Declared,
        Some(EndReason::Agreement) => proto::EndReason::Agreement,
    })
}
