"""How time and memory grow with ten times the work."""

from collections.abc import Callable
from statistics import median

from bench.readers import peak_with_a_full_buffer, read_with_millrace
from bench.report import MIB, Target, at_most, spread, table
from bench.rig import Rig
from bench.workloads import Backlog, many_tables, orders, share, wide

BOUNDED = ("backlog", "transaction")
FLAT = 1.25  # The ratio of peaks that still counts as flat memory.


def measure(rig: Rig, rows: int, repetitions: int) -> list[Target]:
    mysql = rig.source
    few_rows = share(rows, 20)
    many_rows = max(rows // 5, 50_000)  # Enough to fill the buffer.
    cases: dict[str, tuple[int, Callable[[int], Backlog]]] = {
        "backlog": (many_rows, lambda size: orders(mysql, size, 1000)),
        "transaction": (many_rows, lambda size: orders(mysql, size, size)),
        "tables": (share(rows, 2000), lambda size: many_tables(mysql, size)),
        "row width": (10, lambda size: wide(mysql, few_rows, size)),
    }
    lines, targets = [], []
    for name, (size, write) in cases.items():
        seconds, peaks = [], []
        for factor in (1, 10):
            backlog = write(size * factor)
            costs = [read_with_millrace(rig, backlog) for _ in range(repetitions)]
            # Tables cost the most at the start.
            seconds.append(
                [c.seconds + (c.start_seconds if name == "tables" else 0) for c in costs]
            )
            if name in BOUNDED:
                peaks.append([peak_with_a_full_buffer(rig, backlog) / MIB for _ in costs])
            else:
                peaks.append([cost.peak_bytes / MIB for cost in costs])
        slower, larger = (median(large) / median(small) for small, large in (seconds, peaks))
        times = [*(spread(each, 3) for each in seconds), f"{slower:.1f}"]
        lines.append([name, f"{size:,}", *times, *map(spread, peaks), f"{larger:.2f}"])
        targets.append(at_most(f"Ten times the {name}: time ratio", slower, 11, 1))
        if name in BOUNDED:
            targets.append(at_most(f"Ten times the {name}: memory ratio", larger, FLAT))
    head = ("Of", "From", "s", "s at 10x", "Ratio", "Peak MiB", "Peak MiB at 10x", "Ratio")
    table("Ten times the size", head, lines)
    return targets
