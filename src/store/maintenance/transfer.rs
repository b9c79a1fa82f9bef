//! The log as JSON Lines: a header, an event a line, and a count.

use std::{
    collections::HashMap,
    io::{BufRead, Read, Write},
};

use anyhow::{Context, anyhow, bail, ensure};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    PAGE_ROWS, Progress, Scan,
    judge::Judge,
    line::{EventLine, FORMAT, FORMAT_VERSION, Footer, Header},
    rebuild::save_unfinished,
};
use crate::{
    engine::Time,
    store::{Changes, Fact, GameId, Notice, Position, Store, row::Row},
};

const MOST_LINE_BYTES: usize = 1 << 20;
/// Leaves room to go on, and is exact in JavaScript.
const LAST_POSITION: i64 = 1 << 53;

/// Writes one snapshot of the log, and returns the number of events.
pub(crate) async fn export(
    store: &Store,
    mut out: impl Write,
    progress: Progress<'_>,
) -> anyhow::Result<u64> {
    let mut connection = store.snapshot().await?;
    let lost = connection.lost_positions().await?;
    let header = Header {
        format: FORMAT.into(),
        version: FORMAT_VERSION,
        head: connection.head().await?.0,
        lost_positions: lost.iter().map(|range| (range.start().0, range.end().0)).collect(),
    };
    write_line(&mut out, &header)?;
    // The ids come from the log itself, so that an export needs no derived table.
    let mut ids = HashMap::new();
    let mut write = |row: &Row| {
        let record = row.decode()?;
        if let Fact::Created(id, ..) | Fact::Deleted(id) = &record.fact {
            ids.insert(record.game, id.clone());
        }
        let goes_on = record.standing().is_some_and(|standing| !standing.is_over());
        let game_id =
            if goes_on { ids.get(&record.game).cloned() } else { ids.remove(&record.game) };
        let game_id = game_id
            .with_context(|| format!("the event at position {} has no game", record.position))?;
        write_line(&mut out, &EventLine::new(&Notice { game_id, record }))
    };
    let mut scan = Scan::start(&mut connection, progress).await?;
    while let Some(written) =
        scan.next(&mut connection, |rows| rows.iter().try_for_each(&mut write)).await?
    {
        written?;
    }
    write_line(&mut out, &Footer { count: scan.events })?;
    out.flush()?;
    Ok(scan.events)
}

/// Fills an empty database, all or nothing, and returns the number of events.
pub(crate) async fn import(
    store: &Store,
    input: impl BufRead,
    restored_at: Option<Time>,
    progress: Progress<'_>,
) -> anyhow::Result<u64> {
    let mut connection = store.exclusive().await?;
    ensure!(
        connection.head().await? == Position(0),
        "the database is not empty; import into a new one"
    );
    let mut lines = Lines { input, number: 0, text: Vec::new() };
    ensure!(lines.advance()?, "the input is empty; give it what `tictactoe export` wrote");
    let header = read_header(&lines.text).with_context(|| lines.place())?;
    for &(first, last) in &header.lost_positions {
        connection.record_lost(Position(first), Position(last)).await?;
    }

    let mut importer = Importer { header, ..Importer::default() };
    let mut count = 0;
    let footer: Footer = loop {
        ensure!(
            lines.advance()?,
            "the input ends after line {} with no count: it was cut short",
            lines.number
        );
        if let Ok(footer) = serde_json::from_slice(&lines.text) {
            break footer;
        }
        importer.add(&lines.text).with_context(|| lines.place())?;
        count += 1;
        if importer.changes.notices.len() >= PAGE_ROWS {
            connection.write(&std::mem::take(&mut importer.changes)).await?;
            progress(count, None);
        }
    };
    ensure!(
        footer.count == count,
        "{}: the count is {}, but {count} events came",
        lines.place(),
        footer.count
    );
    ensure!(!lines.advance()?, "{}: nothing may follow the count", lines.place());

    connection.write(&importer.changes).await?;
    save_unfinished(&mut connection, importer.judge).await?;
    let mut head = importer.last.max(Position(importer.header.head));
    if let Some(now) = restored_at {
        head = connection.skip_lost(head, now).await?;
    }
    connection.commit_complete(head).await?;
    Ok(count)
}

#[derive(Default)]
struct Importer {
    header: Header,
    judge: Judge,
    keys: HashMap<GameId, Position>,
    last: Position,
    changes: Changes,
}

impl Importer {
    fn add(&mut self, text: &[u8]) -> anyhow::Result<()> {
        let Notice { game_id, mut record } = parse::<EventLine>(text)?.into_notice()?;
        let position = record.position;
        ensure!(position > self.last, "position {position} must be above {}", self.last);
        ensure!(position.0 < LAST_POSITION, "position {position} is too large");
        let is_lost = |&(first, last): &(i64, i64)| (first..=last).contains(&position.0);
        ensure!(
            !self.header.lost_positions.iter().any(is_lost),
            "the header lists position {position} as lost"
        );
        if let Fact::Acted(..) = record.fact {
            let head = self.keys.get(&game_id).and_then(|&key| self.judge.head_of(key));
            let head =
                head.with_context(|| format!("game {game_id} is over, or was never created"))?;
            (record.game, record.previous) = (head.key, Some(head.last));
        } else if let Some(first) = self.keys.insert(game_id.clone(), position) {
            bail!("the id {game_id} was used already, at position {first}");
        }
        let settled = self.judge.step(&record).map_err(|problem| anyhow!("the event {problem}"))?;
        settled.inspect(|settled| settled.save(&mut self.changes));
        self.changes.notices.push(Notice { game_id, record });
        self.last = position;
        Ok(())
    }
}

/// The lines that are not blank, whatever the editor put around them.
struct Lines<R> {
    input: R,
    number: u64,
    text: Vec<u8>,
}

impl<R: BufRead> Lines<R> {
    fn advance(&mut self) -> anyhow::Result<bool> {
        loop {
            self.text.clear();
            if (&mut self.input).take(MOST_LINE_BYTES as u64).read_until(b'\n', &mut self.text)?
                == 0
            {
                return Ok(false);
            }
            self.number += 1;
            ensure!(self.text.len() < MOST_LINE_BYTES, "{} is longer than 1 MiB", self.place());
            ensure!(
                !self.text.contains(&0),
                "{} is not UTF-8 text; save the file as UTF-8",
                self.place()
            );
            if self.text.starts_with("\u{feff}".as_bytes()) {
                self.text.drain(..3);
            }
            if !self.text.trim_ascii().is_empty() {
                return Ok(true);
            }
        }
    }

    fn place(&self) -> String {
        format!("line {}", self.number)
    }
}

fn read_header(text: &[u8]) -> anyhow::Result<Header> {
    const NO_HEADER: &str = "this is not the header of a tictactoe export, alone on its line";
    let header = parse::<Header>(text).context(NO_HEADER)?;
    ensure!(header.format == FORMAT, NO_HEADER);
    let version = header.version;
    ensure!(
        version <= FORMAT_VERSION,
        "the export has format {version}, which is newer; upgrade tictactoe"
    );
    let is_sound = |&(first, last): &(i64, i64)| 0 < first && first <= last && last <= header.head;
    let are_sound =
        (0..LAST_POSITION).contains(&header.head) && header.lost_positions.iter().all(is_sound);
    ensure!(are_sound, "head or lost_positions is out of range");
    Ok(header)
}

fn parse<T: DeserializeOwned>(text: &[u8]) -> anyhow::Result<T> {
    serde_json::from_slice(text.trim_ascii_end()).map_err(|error| {
        // The parser quotes the file, and counts lines from this one.
        let message = error.to_string().replace(" at line 1 column ", " at column ");
        anyhow!(message.replace(char::is_control, "\u{fffd}"))
    })
}

fn write_line(mut out: impl Write, line: &impl Serialize) -> anyhow::Result<()> {
    serde_json::to_writer(&mut out, line)?;
    Ok(out.write_all(b"\n")?)
}
