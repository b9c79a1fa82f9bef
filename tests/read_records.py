"""Checks the records that scripts/test-records.sh has put in a folder, against its match."""

import json
import os
import sys
from collections import Counter
from datetime import date
from pathlib import Path

import duckdb
from sgfmill import sgf, sgf_grammar

os.chdir(sys.argv[1])
summary = json.loads(Path("table.json").read_text())
wins = Counter({row["name"]: row["wins"] for row in summary["table"]})
moves, results = duckdb.read_csv("csv"), duckdb.read_csv("results")

winners = results.filter("status = 'won'").aggregate("winner_user_id, count(*)")
assert Counter(dict(winners.fetchall())) == wins
lengths = dict(results.project("game_id, moves").fetchall())
assert len(lengths) == summary["games"] + 1
assert dict(moves.aggregate("game_id, count(move)").fetchall()) == lengths
types = dict(zip(moves.columns + results.columns, moves.types + results.types, strict=True))
assert [str(types[name]) for name in ("move", "is_opening")] == ["BIGINT", "BOOLEAN"]
assert all(str(types[name]).startswith("TIMESTAMP") for name in ("time", "start_time", "end_time"))
assert results.filter("moves = 0").project("user_id_1").fetchall() == [('\'=a,\n"b]\\',)]

trees = sgf_grammar.parse_sgf_collection(Path("sgf").read_bytes())
games = [sgf.Sgf_game.from_coarse_game_tree(tree) for tree in trees]
won = [game for game in games if game.get_winner()]
assert Counter(game.get_player_name(game.get_winner()) for game in won) == wins
assert games[0].get_player_name("b") == '=a, "b]\\'
assert games[0].root.get("RE") == "Void"
for game in games:
    assert date.fromisoformat(game.root.get("DT"))
    played = moves.filter(f"game_id = '{game.root.get('GN')}' AND move IS NOT NULL").order("move")
    # sgfmill counts rows from the bottom.
    cells = played.project('14 - "row", col').fetchall()
    assert [node.get_move()[1] for node in game.get_main_sequence()[1:]] == cells
