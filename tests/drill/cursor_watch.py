"""Watches a stored cursor for steps back."""

import json
from typing import Any

from drill.tree import Tree


def _ranges(gtids: str) -> list[tuple[str, int, int]]:
    ranges = []
    for part in filter(None, gtids.split(",")):
        uuid, *spans = part.strip().split(":")
        for span in spans:
            first, _, last = span.partition("-")
            ranges.append((uuid, int(first), int(last or first)))
    return ranges


def covers(gtids: str, others: str) -> bool:
    """Both must be in MySQL's normal form, where no two ranges touch."""
    ours = _ranges(gtids)
    return all(
        any(uuid == own and low <= first and last <= high for own, low, high in ours)
        for uuid, first, last in _ranges(others)
    )


class CursorWatch:
    """A write that is overwritten before the watch has read it goes unseen, and is counted."""

    def __init__(self, keeper: Any, destination: str) -> None:
        self.gtids = ""
        self.seen = 0
        self.unseen = 0
        self.steps_back: list[str] = []
        self._version = -1
        keeper.DataWatch(Tree(destination).cursor, self._on_change)

    def covers(self, gtids: str) -> bool:
        return covers(self.gtids, gtids)

    def _on_change(self, data: bytes | None, stat: Any) -> None:
        if data is None:
            return
        self.seen += 1
        if self._version >= 0:
            self.unseen += max(0, stat.version - self._version - 1)
        self._version = stat.version
        try:
            gtids = json.loads(data)["millrace"]["position"]["gtids"]
        except (ValueError, KeyError):
            return  # A drill has damaged it. Each ends by waiting for a sound one.
        if not covers(gtids, self.gtids):
            self.steps_back.append(f"from {self.gtids} to {gtids}")
        self.gtids = gtids
