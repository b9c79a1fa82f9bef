//! Reads an export into an empty database, and judges every event on the way.

use std::{
    collections::HashMap,
    io::{BufRead, Read},
};

use anyhow::{Context, anyhow, bail, ensure};
use serde::de::DeserializeOwned;

use crate::{
    engine::Action,
    log::{
        EXPORT_FORMAT, EXPORT_VERSION, EventLine, ExportFooter, ExportHeader, GameId, LoggedEvent,
        OutageLine, Payload, Position, Replayer,
    },
    store::{
        AccessMode, Changes, GameLookup, PAGE_ROWS, ProgressCallback, Store, Transaction,
        finish_rebuild, save_replayed,
    },
};

const MAX_LINE_MIB: usize = 1;
/// The header lists a range of lost positions for each start of a server. This size fits over a
/// million ranges.
const MAX_HEADER_MIB: usize = 64;

/// Fills an empty database, all or nothing, and returns the number of events.
pub(crate) async fn import(
    store: &dyn Store,
    input: impl BufRead,
    progress: ProgressCallback<'_>,
) -> anyhow::Result<u64> {
    let mut transaction = store.begin(AccessMode::Write).await?;
    ensure!(
        transaction.last_position().await? == Position(0),
        "the database is not empty; import into a new one"
    );
    let mut lines = LineReader { input, number: 0, text: Vec::new() };
    ensure!(
        lines.advance(MAX_HEADER_MIB)?,
        "the input is empty; give it what `tictactoe export` wrote"
    );
    let header = read_header(&lines.text).with_context(|| lines.line_name())?;
    // The replayer gets the outages as their lines are read.
    let mut importer =
        Importer { replayer: Replayer::strict(Vec::new()), header, ..Importer::default() };
    let mut count = 0;
    let footer: ExportFooter = loop {
        ensure!(
            lines.advance(MAX_LINE_MIB)?,
            "the input ends after line {} with no count: it was cut short",
            lines.number
        );
        if let Ok(footer) = serde_json::from_slice(&lines.text) {
            break footer;
        }
        // Outages come before the first event.
        if count == 0
            && let Ok(line) = serde_json::from_slice::<OutageLine>(&lines.text)
        {
            importer.add_outage(&line).with_context(|| lines.line_name())?;
            continue;
        }
        let event = read_event(&lines.text).with_context(|| lines.line_name())?;
        if event.record.action().is_some_and(Action::is_overrule) {
            importer.reopen_game(&event.game_id, &mut transaction).await?;
        }
        importer.add_event(event).with_context(|| lines.line_name())?;
        count += 1;
        if importer.changes.events.len() >= PAGE_ROWS {
            transaction.write(&std::mem::take(&mut importer.changes)).await?;
            progress(count, None);
        }
    };
    ensure!(
        footer.count == count,
        "{}: the count is {}, but {count} events came",
        lines.line_name(),
        footer.count
    );
    ensure!(!lines.advance(MAX_LINE_MIB)?, "{}: nothing may follow the count", lines.line_name());

    let Importer { header, replayer, last_position, mut changes, .. } = importer;
    if let Some(logged_game) =
        replayer.open_games().iter().find(|logged_game| logged_game.game().is_in_opening())
    {
        bail!("game {} lacks moves of its opening", logged_game.id());
    }
    let head = last_position.max(Position(header.head));
    changes.lost_positions = header.lost_positions;
    transaction.write(&changes).await?;
    finish_rebuild(&mut transaction, &replayer, head).await?;
    transaction.commit().await?;
    Ok(count)
}

/// Checks the lines of an export in order, and collects the rows to write.
#[derive(Default)]
struct Importer {
    header: ExportHeader,
    replayer: Replayer,
    /// Each id so far, with the position of its creation or its deletion.
    id_positions: HashMap<GameId, Position>,
    last_position: Position,
    changes: Changes,
}

impl Importer {
    fn add_outage(&mut self, line: &OutageLine) -> anyhow::Result<()> {
        let row = line.outage;
        let earlier = self.changes.outages.last();
        let (number, after) =
            earlier.map_or((1, 0), |earlier| (earlier.number + 1, earlier.after_position));
        ensure!(row.number == number, "outage {number} must come next");
        let is_in_order = (after..=self.header.head).contains(&row.after_position);
        ensure!(
            is_in_order && line.is_in_range(),
            "the outage's position or times are out of range"
        );
        self.changes.outages.push(row);
        self.replayer.pending_outages.push_back(row);
        Ok(())
    }

    /// Reads a finished game back from the database, because its result is being overruled. Its
    /// derived rows are written again at the end.
    async fn reopen_game(
        &mut self,
        id: &GameId,
        transaction: &mut Transaction,
    ) -> anyhow::Result<()> {
        if self.id_positions.get(id).is_none_or(|&key| self.replayer.open_game(key).is_some()) {
            return Ok(());
        }
        transaction.write(&std::mem::take(&mut self.changes)).await?;
        for loaded in transaction.load(std::slice::from_ref(id)).await? {
            if let GameLookup::Game(logged_game) = loaded.lookup {
                self.changes.removed_games.push(logged_game.key().0);
                self.replayer.reopen(logged_game);
            }
        }
        Ok(())
    }

    fn add_event(
        &mut self,
        LoggedEvent { game_id, mut record, .. }: LoggedEvent,
    ) -> anyhow::Result<()> {
        let position = record.position;
        ensure!(
            position > self.last_position,
            "position {position} must be above {}",
            self.last_position
        );
        ensure!(position < Position::MAX, "position {position} is too large");
        let gaps = &self.header.lost_positions;
        let next_gap = gaps.get(gaps.partition_point(|&(_, last)| last < position.0));
        ensure!(
            next_gap.is_none_or(|&(first, _)| position.0 < first),
            "the header lists position {position} as lost"
        );
        if let Payload::Acted(..) = record.payload {
            let logged_game =
                self.id_positions.get(&game_id).and_then(|&key| self.replayer.open_game(key));
            let logged_game = logged_game
                .with_context(|| format!("game {game_id} is over, or was never created"))?;
            record.game_key = logged_game.key();
            record.previous = Some(logged_game.last_position());
        } else if let Some(first) = self.id_positions.insert(game_id.clone(), position) {
            bail!("the id {game_id} was used already, at position {first}");
        }
        let replayed = self
            .replayer
            .replay_record(record)
            .map_err(|problem| anyhow!("the event {problem}"))?;
        save_replayed(&mut self.changes, replayed.ended.as_deref());
        self.changes.events.push(LoggedEvent::without_rules(game_id, replayed.record));
        self.last_position = position;
        Ok(())
    }
}

/// Reads the lines that are not blank, with any line ending and with or without a byte order mark.
struct LineReader<R> {
    input: R,
    number: u64,
    text: Vec<u8>,
}

impl<R: BufRead> LineReader<R> {
    /// Reads the next line into `text`. Returns false at the end of the input.
    fn advance(&mut self, max_mib: usize) -> anyhow::Result<bool> {
        loop {
            self.text.clear();
            let limit = max_mib << 20;
            if (&mut self.input).take(limit as u64).read_until(b'\n', &mut self.text)? == 0 {
                return Ok(false);
            }
            self.number += 1;
            ensure!(self.text.len() < limit, "{} is longer than {max_mib} MiB", self.line_name());
            ensure!(
                !self.text.contains(&0),
                "{} is not UTF-8 text; save the file as UTF-8",
                self.line_name()
            );
            if self.text.starts_with("\u{feff}".as_bytes()) {
                self.text.drain(..3);
            }
            if !self.text.trim_ascii().is_empty() {
                return Ok(true);
            }
        }
    }

    fn line_name(&self) -> String {
        format!("line {}", self.number)
    }
}

fn read_header(text: &[u8]) -> anyhow::Result<ExportHeader> {
    const NO_HEADER: &str = "this is not the header of a tictactoe export, alone on its line";
    let header = parse::<ExportHeader>(text).context(NO_HEADER)?;
    ensure!(header.format == EXPORT_FORMAT, NO_HEADER);
    let version = header.version;
    ensure!(
        version <= EXPORT_VERSION,
        "the export has format {version}, which is newer; upgrade tictactoe"
    );
    let is_in_range =
        |&(first, last): &(i64, i64)| 0 < first && first <= last && last <= header.head;
    let are_in_range = (0..Position::MAX.0).contains(&header.head)
        && header.lost_positions.iter().all(is_in_range);
    ensure!(are_in_range, "head or lost_positions is out of range");
    let are_in_order = header.lost_positions.is_sorted_by(|earlier, later| earlier.1 < later.0);
    ensure!(are_in_order, "lost_positions must be in order, and must not overlap");
    Ok(header)
}

fn read_event(text: &[u8]) -> anyhow::Result<LoggedEvent> {
    Ok(parse::<EventLine>(text)?.into_event()?)
}

fn parse<T: DeserializeOwned>(text: &[u8]) -> anyhow::Result<T> {
    serde_json::from_slice(text.trim_ascii_end()).map_err(|error| {
        // The parser's message quotes the file, and its line number is always 1.
        let message = error.to_string().replace(" at line 1 column ", " at column ");
        anyhow!(message.replace(char::is_control, "\u{fffd}"))
    })
}
