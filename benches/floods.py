#!/usr/bin/env python3
"""Measures what floods and full collections leave for everyone else. Linux only.

Needs grpcio and grpcio-tools, nginx 1.25.1 or later, 20,000 open files, and psql for --postgres.
"""

import argparse

import limits
import one_caller
import overload
import spectators
from harness import executable, show_all
from subject import Subject

PARTS = {
    "one-caller": one_caller.measure,
    "spectators": spectators.measure,
    "overload": overload.measure,
    "limits": limits.measure,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", metavar="URL", help="a server on this machine")
    parser.add_argument("--binary", help="another build to measure")
    parser.add_argument("--debug-build", action="store_true", help="says that --binary is one")
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument(
        "--long-game", metavar="BINARY", help="measure only a game that this 0.3 makes too long"
    )
    args = parser.parse_args()
    binary = args.binary or executable("tictactoe")
    subject = Subject(binary, args.postgres, is_debug_build=args.debug_build)
    if args.long_game:
        show_all("2,000,000 events of a game", limits.older_game(subject, args.long_game))
        return
    for name, measure in PARTS.items():
        if args.only in (None, name):
            measure(subject)


if __name__ == "__main__":
    main()
