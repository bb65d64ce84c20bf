"""Prints the tables of results, in Markdown."""

from collections.abc import Iterable
from statistics import mean

GOOD_PICK = 1.1


def share(flags: Iterable[bool]) -> str:
    return f"{mean(map(float, flags)):.0%}"


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |")


def print_head(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")
