//! The statements that write, as one text.
//!
//! sqlx cannot send bound statements and their `COMMIT` in one round trip. So they are prepared by
//! name, and their values are written out as arrays of digits: text travels as hexadecimal.

use std::fmt::Write;

use crate::{
    log::Row,
    store::{changes::Changes, derived::GameRow},
};

pub(super) const PREPARE: &str = "
    PREPARE lock_head AS SELECT FROM head FOR UPDATE;
    PREPARE read_tip AS SELECT *, (SELECT max(version) FROM _sqlx_migrations) AS format,
        (SELECT coalesce(max(number), 0) FROM outages) AS outages,
        (extract(epoch FROM clock_timestamp()) * 1000000)::int8 AS now FROM head;
    PREPARE add_events(int8[], int8[], int8[], int8[], int8[], int8[], int8[], int8[], int8[],
                       int8[], int8[], int8[], int8[], int8[], text[], text[], int8[], text[]) AS
        INSERT INTO events
        SELECT a, b, c, d, e, f, g, h, i, j, k, l, m, n, convert_from(decode(id, 'hex'), 'UTF8'),
            convert_from(decode(rules, 'hex'), 'UTF8'), sum, convert_from(decode(details, 'hex'), 'UTF8')
        FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18)
            AS new(a, b, c, d, e, f, g, h, i, j, k, l, m, n, id, rules, sum, details);
    PREPARE add_lost(int8[], int8[]) AS INSERT INTO lost_positions SELECT * FROM unnest($1, $2);
    PREPARE add_outages(int8[], int8[], int8[], int8[]) AS
        INSERT INTO outages SELECT * FROM unnest($1, $2, $3, $4);
    PREPARE lower_deadlines(int8[], int8[]) AS UPDATE games SET deadline = new.time
        FROM unnest($1, $2) AS new(key, time) WHERE game = new.key AND deadline + 0 > new.time;
    PREPARE save_progress(int8[], int8[], int8[], int8[], int8[]) AS
        UPDATE games SET version = new.version, last_position = new.last,
            eliminated = new.eliminated, checksum = new.sum
        FROM unnest($1, $2, $3, $4, $5) AS new(key, version, last, eliminated, sum)
        WHERE game = new.key AND checksum IS NOT NULL;
    PREPARE save_games(int8[], text[], int8[], int8[], int8[], int8[], int8[], int8[], int8[],
                       int8[], int8[], int8[]) AS
        INSERT INTO games SELECT a, convert_from(decode(id, 'hex'), 'UTF8'), b, c, d, e, f, g, h, i, j, k
        FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
            AS new(a, id, b, c, d, e, f, g, h, i, j, k)
        ON CONFLICT (game) DO UPDATE SET status = excluded.status, version = excluded.version,
            last_position = excluded.last_position, eliminated = excluded.eliminated,
            winning_line = excluded.winning_line, active_time = excluded.active_time,
            deadline = excluded.deadline, bot_turn_time = excluded.bot_turn_time,
            has_clock = excluded.has_clock, checksum = excluded.checksum
        WHERE games.checksum IS NOT NULL;
    PREPARE save_tags(int8[], text[], int8[]) AS
        INSERT INTO game_tags SELECT game, convert_from(decode(tag, 'hex'), 'UTF8'), status
        FROM unnest($1, $2, $3) AS new(game, tag, status)
        ON CONFLICT (game, tag) DO UPDATE SET status = excluded.status;
    PREPARE mark_damaged(int8[]) AS UPDATE games SET checksum = NULL WHERE game = ANY($1);
    PREPARE remove_events(int8[]) AS DELETE FROM events WHERE position = ANY($1);
    PREPARE remove_tags(int8[]) AS DELETE FROM game_tags WHERE game = ANY($1);
    PREPARE remove_games(int8[]) AS DELETE FROM games WHERE game = ANY($1);
    PREPARE save_head(int8[], int8[], int8[]) AS INSERT INTO head SELECT 1, * FROM unnest($1, $2, $3)
        ON CONFLICT (id) DO UPDATE SET position = excluded.position,
            alive_time = excluded.alive_time, checksum = excluded.checksum";

/// The arrays of one statement, filled row by row.
#[derive(Default)]
struct Columns {
    arrays: Vec<String>,
    next: usize,
}

pub(super) fn script(changes: &Changes) -> String {
    let mut sql = String::new();
    execute(&mut sql, "add_events", &changes.notices, |out, notice| {
        let row = Row::encode(&notice.record);
        out.int(row.position).int(row.game).int(row.previous).int(row.version).int(row.time);
        out.int(row.kind).int(row.player).int(row.cell_row).int(row.cell_col).int(row.status);
        out.int(row.winner).int(row.next_player).int(row.end_reason).int(row.deadline);
        out.text(row.game_id.as_ref())
            .text(row.rules.as_ref())
            .int(row.checksum)
            .text(row.details.as_ref());
    });
    execute(&mut sql, "add_lost", &changes.lost_positions, |out, &(first, last)| {
        out.int(first).int(last);
    });
    execute(&mut sql, "add_outages", &changes.outages, |out, row| {
        out.int(row.number).int(row.after_position).int(row.start_us).int(row.end_us);
    });
    execute(&mut sql, "lower_deadlines", changes.clock_bounds(), |out, (key, time)| {
        _ = out.int(key).int(time)
    });
    execute(&mut sql, "save_progress", changes.caught_up.values(), |out, row| {
        out.int(row.game)
            .int(row.version)
            .int(row.last_position)
            .int(row.eliminated)
            .int(row.checksum);
    });
    execute(&mut sql, "save_games", changes.games.values(), |out, row: &GameRow| {
        out.int(row.game).text(Some(&row.game_id)).int(row.status).int(row.version);
        out.int(row.last_position).int(row.eliminated).int(row.winning_line).int(row.active_time);
        out.int(row.deadline).int(row.bot_turn_time).int(row.has_clock).int(row.checksum);
    });
    execute(&mut sql, "save_tags", &changes.tags, |out, ((game, tag), &status)| {
        out.int(*game).text(Some(tag)).int(status);
    });
    for (name, keys) in [
        ("mark_damaged", &changes.damaged),
        ("remove_events", &changes.removed_events),
        ("remove_tags", &changes.removed_games),
        ("remove_games", &changes.removed_games),
    ] {
        execute(&mut sql, name, keys, |out, &key| _ = out.int(key));
    }
    execute(&mut sql, "save_head", changes.head, |out, head| {
        _ = out.int(head.position).int(head.alive_time).int(head.checksum)
    });
    sql
}

fn execute<T>(
    sql: &mut String,
    name: &str,
    rows: impl IntoIterator<Item = T>,
    put: impl Fn(&mut Columns, T),
) {
    let mut columns = Columns::default();
    for row in rows {
        columns.next = 0;
        put(&mut columns, row);
    }
    if !columns.arrays.is_empty() {
        sql.extend(["EXECUTE ", name, "('{", &columns.arrays.join("}', '{"), "}');"]);
    }
}

// Writing to a string cannot fail.
impl Columns {
    fn int(&mut self, value: impl Into<Option<i64>>) -> &mut Self {
        match (value.into(), self.slot()) {
            (Some(number), array) => _ = write!(array, "{number}"),
            (None, array) => array.push_str("NULL"),
        }
        self
    }

    /// No stored text is empty.
    fn text(&mut self, value: Option<&String>) -> &mut Self {
        match (value, self.slot()) {
            (Some(text), array) => array.push_str(&hex::encode(text)),
            (None, array) => array.push_str("NULL"),
        }
        self
    }

    fn slot(&mut self) -> &mut String {
        match self.arrays.get_mut(self.next) {
            Some(array) => array.push(','),
            None => self.arrays.push(String::new()),
        }
        self.next += 1;
        &mut self.arrays[self.next - 1]
    }
}
