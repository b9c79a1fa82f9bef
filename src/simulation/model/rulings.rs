//! Rulings and offers of a draw in the model.

use std::time::Duration;

use super::{
    CallResult, Model,
    clocks::ModelTurnEnd,
    game::{end_game, is_bot, is_over, is_seated, remaining_players},
    refuse_if,
    time::{SECOND, optional_micros},
};
use crate::proto::{event::Kind, ruling::Action, *};

impl Model {
    pub fn offer_draw(&mut self, request: &OfferDrawRequest) -> CallResult<Game> {
        let OfferDrawRequest { ref game_id, player, expected_version } = *request;
        refuse_if(
            player == 0 || expected_version.is_some_and(|version| version < 0),
            "INVALID_FIELD",
        )?;
        let game = self.time_out_if_due(game_id)?;
        refuse_if(!is_seated(&game, player), "UNKNOWN_PLAYER")?;
        let offered = Kind::DrawOffered(event::DrawOffered { player });
        let is_remaining = remaining_players(&game).contains(&player);
        let has_agreed = is_remaining && game.end_reason() == EndReason::Agreement;
        let is_repeat = self.repeated_version(&game, &offered, expected_version)?.is_some();
        if is_repeat || has_agreed || game.draw_offers.contains(&player) {
            return Ok(game);
        }
        refuse_if(is_over(&game), "GAME_OVER")?;
        refuse_if(!is_remaining, "PLAYER_ELIMINATED")?;
        refuse_if(is_bot(&game, player), "SEAT_IS_BOT")?;
        let mut game = self.next_version(game);
        game.draw_offers.push(player);
        game.draw_offers.sort_unstable();
        if game.draw_offers == remaining_players(&game) {
            self.end_turn(&mut game, ModelTurnEnd::Interrupted);
            end_game(&mut game, GameStatus::Draw, 0, EndReason::Agreement);
        }
        Ok(self.append_event(game, offered))
    }

    /// Applies a ruling. A new action needs an arm here and in `validated_action`, and perhaps in
    /// `named_player`, `changes_nothing` and `skip_crossable_events`.
    pub fn arbitrate(&mut self, request: &ArbitrateRequest) -> CallResult<Game> {
        let action = validated_action(request).ok_or("INVALID_FIELD")?;
        let game = self.time_out_if_due(&request.game_id)?;
        let is_seat_known = named_player(action).is_none_or(|player| is_seated(&game, player));
        refuse_if(!is_seat_known, "UNKNOWN_PLAYER")?;
        let mut ruled = event::Ruled { ruling: request.ruling.clone(), cleared: Vec::new() };
        let repeat =
            self.repeated_version(&game, &Kind::Ruled(ruled.clone()), request.expected_version)?;
        if repeat.is_some() || changes_nothing(action, &game) {
            return Ok(game);
        }
        let is_overrule = matches!(action, Action::Overrule(_));
        refuse_if(is_overrule && !is_over(&game), "GAME_NOT_OVER")?;
        refuse_if(!is_overrule && is_over(&game), "GAME_OVER")?;
        let mut game = self.next_version(game);
        match action {
            Action::Pause(_) | Action::Resume(_) => {
                let on_turn = game.next_player;
                self.end_turn(&mut game, ModelTurnEnd::Interrupted);
                game.paused = !game.paused;
                self.give_turn(&mut game, on_turn);
                if game.move_deadline.is_some() {
                    self.alive_time = self.now;
                }
            }
            Action::AddTime(addition) => {
                self.add_time(&mut game, addition.player, optional_micros(addition.time).unwrap())?
            }
            Action::TakeBack(take_back) => {
                ruled.cleared = self.take_back(&mut game, take_back.moves as usize)?
            }
            Action::RevokeTokens(_) | Action::Warn(_) => {}
            Action::Overrule(overrule) => {
                let status = match overrule.winner {
                    None => GameStatus::Aborted,
                    Some(0) => GameStatus::Draw,
                    Some(_) => GameStatus::Won,
                };
                end_game(&mut game, status, overrule.winner(), EndReason::Declared);
            }
        }
        Ok(self.append_event(game, Kind::Ruled(ruled)))
    }

    /// Whether a seat's tokens were revoked after the version `since`.
    pub fn is_revoked(&self, id: &str, player: i32, since: i32) -> bool {
        let revocation = Action::RevokeTokens(ruling::RevokeTokens { player });
        let later = &self.game(id).unwrap().kinds[since as usize..];
        later.iter().any(|kind| action_of(kind) == Some(revocation))
    }

    /// Advances a move's expected version past the events that leave the move valid: offers of a
    /// draw, and rulings that change neither the board nor the result.
    pub(super) fn skip_crossable_events(&self, id: &str, version: i32) -> i32 {
        let may_be_crossed = |kind: &&Kind| match action_of(kind) {
            Some(Action::TakeBack(_) | Action::Overrule(_)) => false,
            Some(_) => true,
            None => matches!(kind, Kind::DrawOffered(_)),
        };
        let later = self.game(id).unwrap().kinds.iter().skip(version as usize);
        version + later.take_while(may_be_crossed).count() as i32
    }

    fn add_time(&mut self, game: &mut Game, player: i32, micros: i64) -> CallResult<()> {
        refuse_if(game.eliminated_players.contains(&player), "PLAYER_ELIMINATED")?;
        let seat = player as usize - 1;
        let time_left =
            |game: &Game| optional_micros(game.time_left.get(seat).copied()).ok_or("INVALID_FIELD");
        let mut charged = game.clone();
        self.end_turn(&mut charged, ModelTurnEnd::Interrupted);
        let allowed = SECOND..=30 * 24 * 3600 * SECOND;
        refuse_if(!allowed.contains(&(time_left(&charged)? + micros)), "INVALID_FIELD")?;
        let left = Duration::from_micros((time_left(game)? + micros) as u64);
        game.time_left[seat] = left.try_into().unwrap();
        if !game.paused {
            self.game_mut(game).clock.renew_deadline(game);
        }
        Ok(())
    }

    /// Undoes the last moves, and returns their cells.
    fn take_back(&mut self, game: &mut Game, moves: usize) -> CallResult<Vec<Cell>> {
        let undoable = &mut self.game_mut(game).undoable_cells;
        let kept = undoable.len().checked_sub(moves).ok_or("INVALID_FIELD")?;
        let cells = undoable.split_off(kept);
        let first_undone_player = game.cells[cells[0]];
        for &cell in &cells {
            game.cells[cell] = 0;
        }
        game.draw_offers.clear();
        self.end_turn(game, ModelTurnEnd::Interrupted);
        self.give_turn(game, first_undone_player);
        let cell = |index| Cell { row: Some(index / game.size), col: Some(index % game.size) };
        Ok(cells.into_iter().map(|index| cell(index as i32)).collect())
    }
}

/// The request's action, or `None` if the request is refused before its game is read.
fn validated_action(request: &ArbitrateRequest) -> Option<Action> {
    let ruling = request.ruling.as_ref()?;
    let is_complete = match ruling.action? {
        Action::Pause(_) | Action::Resume(_) => true,
        Action::AddTime(addition) => addition.player != 0 && addition.time.is_some(),
        Action::TakeBack(take_back) => take_back.moves >= 1 && request.expected_version.is_some(),
        Action::RevokeTokens(revocation) => revocation.player != 0,
        Action::Warn(warning) => warning.player != 0,
        Action::Overrule(overrule) => overrule.winner.is_some() != overrule.annul,
    };
    let is_version_valid = request.expected_version.is_none_or(|version| version >= 0);
    if is_complete && is_version_valid && ruling.note.len() <= 256 { ruling.action } else { None }
}

/// The player whom the action names, who must have a seat.
fn named_player(action: Action) -> Option<i32> {
    match action {
        Action::AddTime(addition) => Some(addition.player),
        Action::RevokeTokens(revocation) => Some(revocation.player),
        Action::Warn(warning) => Some(warning.player),
        Action::Overrule(overrule) => overrule.winner.filter(|&winner| winner != 0),
        _ => None,
    }
}

/// Whether the game is already as the action would leave it, so that no event is written.
fn changes_nothing(action: Action, game: &Game) -> bool {
    let has_result = [GameStatus::Won, GameStatus::Draw].contains(&game.status());
    match action {
        Action::Pause(_) => game.paused,
        Action::Resume(_) => !game.paused && !is_over(game),
        Action::Overrule(overrule) if overrule.annul => game.status() == GameStatus::Aborted,
        Action::Overrule(overrule) => has_result && game.winner == overrule.winner,
        _ => false,
    }
}

fn action_of(kind: &Kind) -> Option<Action> {
    let Kind::Ruled(ruled) = kind else { return None };
    ruled.ruling.as_ref()?.action
}
