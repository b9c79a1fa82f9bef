//! Writes games in the formats that other programs read. It returns text, and writes no files.

mod cells;
pub(crate) mod csv;
pub(crate) mod psq;
pub(crate) mod results;
pub(crate) mod sgf;

use futures_util::{Stream, TryStreamExt};

pub(crate) use self::cells::CsvDestination;
use crate::{
    client::{Client, GameHistory, escape, explain, player_at, player_name, reason},
    proto::Game,
};

/// The most games whose events are fetched at once.
const MAX_CONCURRENT_FETCHES: usize = 8;

/// A game and its history.
pub(crate) struct GameRecord {
    pub game: Game,
    pub(super) history: GameHistory,
}

/// The reason why a format cannot hold a game.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct UnsupportedGame(String);

/// Fetches each game's moves, and keeps the games' order. A game that is deleted meanwhile is
/// skipped.
pub(crate) fn fetch_records(
    client: &Client,
    games: impl Stream<Item = anyhow::Result<Game>>,
) -> impl Stream<Item = anyhow::Result<GameRecord>> {
    let records = games.map_ok(|game| GameRecord::fetch(client, game));
    let records = records.try_buffered(MAX_CONCURRENT_FETCHES);
    records.try_filter_map(async |record| Ok(record))
}

impl GameRecord {
    /// Fetches a game's history. `None` if the game has been deleted.
    pub(super) async fn fetch(client: &Client, game: Game) -> anyhow::Result<Option<Self>> {
        match GameHistory::fetch(client, &game).await {
            Ok(history) => Ok(Some(Self { game, history })),
            Err(status) if reason(&status) == "GAME_NOT_FOUND" => Ok(None),
            Err(status) => Err(explain(status)),
        }
    }

    /// The user in a seat. It is empty for seat 0, which stands for nobody.
    pub(super) fn user_id(&self, seat: i32) -> &str {
        player_at(&self.game, seat).map_or("", |player| &player.user_id)
    }

    /// The two players' names, first mover first. Each is a single line.
    fn player_names(&self) -> Result<[String; 2], UnsupportedGame> {
        let [one, two] = self.game.players.as_slice() else {
            let count = self.game.players.len();
            return Err(UnsupportedGame(format!(
                "it has {count} players, and the format holds two"
            )));
        };
        let in_order = if self.game.first_player == 1 { [one, two] } else { [two, one] };
        Ok(in_order.map(|player| match player.user_id.as_str() {
            "" => player_name(player).unwrap_or_else(|| one_line(&player.symbol)),
            user_id => one_line(user_id),
        }))
    }
}

/// A user's text with a space for each line break or tab, and safe to print.
fn one_line(text: &str) -> String {
    escape(&text.replace("\r\n", " ").replace(char::is_whitespace, " "))
}
