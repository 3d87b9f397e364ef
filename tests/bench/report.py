"""Markdown tables, the targets and the chart."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from html import escape

MIB = 2**20
Target = tuple[str, str, str, bool]  # What, its figure, its bound, and whether that is met.
Rates = Mapping[str, Mapping[str, float]]  # Rows a second, by workload and reader.


def spread(values: Iterable[float], digits: int = 0) -> str:
    """The median, and the range."""
    ordered = sorted(values)
    median, low, high = statistics.median(ordered), ordered[0], ordered[-1]
    return f"{median:,.{digits}f} ({low:,.{digits}f}-{high:,.{digits}f})"


def table(title: str, head: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(head)} |\n{'|---' * len(head)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def under(what: str, figure: float, bound: float, digits: int = 0) -> Target:
    return what, f"{figure:,.{digits}f}", f"under {bound:,.{digits}f}", figure < bound


def at_most(what: str, figure: float, bound: float, digits: int = 2) -> Target:
    return what, f"{figure:,.{digits}f}", f"at most {bound:,.{digits}f}", figure <= bound


def at_least(what: str, figure: float, bound: float, digits: int = 2) -> Target:
    return what, f"{figure:,.{digits}f}", f"at least {bound:,.{digits}f}", figure >= bound


def print_targets(targets: Iterable[Target]) -> None:
    rows = ((*target[:3], "met" if target[3] else "missed") for target in targets)
    table("Targets", ("Figure", "Millrace", "Target", "Result"), rows)


def chart(rates: Rates) -> str:
    """SVG without a background, in tones that show on both white and black."""
    left, longest, line = 215, 380, 17
    shapes = [
        '<text y="14" font-weight="bold">Rows a second; each workload has its own scale</text>'
    ]
    y = 30
    for workload, readers in rates.items():
        shapes.append(f'<text y="{y + 11}" font-weight="bold">{escape(workload)}</text>')
        for reader, rate in readers.items():
            width = longest * rate / max(readers.values())
            colour = "#2f81f7" if reader == "Millrace" else "#8c959f"
            shapes += [
                f'<text x="{left - 8}" y="{y + 11}" text-anchor="end">{escape(reader)}</text>',
                f'<rect x="{left}" y="{y}" width="{width:.1f}" height="13" fill="{colour}"/>',
                f'<text x="{left + width + 6:.1f}" y="{y + 11}">{rate:,.0f}</text>',
            ]
            y += line
        y += 12
    size = f'width="680" height="{y}" viewBox="-4 0 680 {y}"'
    style = 'font-family="sans-serif" font-size="12" fill="#737c87"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>'
    return "\n".join([opening, *shapes, "</svg>\n"])
