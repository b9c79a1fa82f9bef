"""A gomoku engine to start from. It speaks the Gomocup protocol, and needs no library.

    tictactoe play --size 15 --win-length 5 --engine 'python3 examples/engine.py'

Make it stronger by changing `choose`. For your own output use standard error, since standard
output carries the protocol.
"""

import random
import sys

Point = tuple[int, int]  # The column and the row, from 0 at the top left.
MINE, THEIRS = 1, 2
DIRECTIONS = [(1, 0), (0, 1), (1, 1), (1, -1)]


def longest_row(stones: dict[Point, int], point: Point, owner: int) -> int:
    """How many in a row the owner would have with a stone on this point."""

    def run(dx: int, dy: int) -> int:
        length = 0
        while stones.get((point[0] + dx * (length + 1), point[1] + dy * (length + 1))) == owner:
            length += 1
        return length

    return max(run(dx, dy) + 1 + run(-dx, -dy) for dx, dy in DIRECTIONS)


def choose(stones: dict[Point, int], size: int) -> Point:
    """Makes its own longest row, unless the opponent could make a longer one."""

    def promise(point: Point) -> tuple[float, float]:
        attack = longest_row(stones, point, MINE) + 0.5
        defence = longest_row(stones, point, THEIRS)
        from_centre = abs(point[0] - size // 2) + abs(point[1] - size // 2)
        return max(attack, defence), random.random() * 2 - from_centre

    free = [(x, y) for x in range(size) for y in range(size) if (x, y) not in stones]
    return max(free, key=promise)


def main() -> None:
    stones: dict[Point, int] = {}
    size = 0
    for line in sys.stdin:
        match line.upper().replace(",", " ").split():
            case ["START", number]:
                size = int(number)
                stones.clear()
                print("OK", flush=True)
            case ["BOARD"]:
                stones.clear()
            case [x, y, owner] if x.isdigit():
                stones[int(x), int(y)] = int(owner)
            case ["BEGIN" | "TURN" | "DONE", *their_move]:
                if their_move:
                    stones[int(their_move[0]), int(their_move[1])] = THEIRS
                move = choose(stones, size)
                stones[move] = MINE
                print(f"{move[0]},{move[1]}", flush=True)
            case ["ABOUT"]:
                print('name="starter", version="1"', flush=True)
            case ["END"]:
                return
            case ["INFO", *_] | []:
                pass
            case _:
                print("UNKNOWN command", flush=True)


if __name__ == "__main__":
    main()
