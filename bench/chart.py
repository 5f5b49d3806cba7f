"""The workloads as an SVG of bars. Its colours are mid-tones on no background, so it suits light and dark pages."""

from collections.abc import Iterator

from targets import PEERS, Records, by_size

NAMES = {"holdback": "Holdback", **PEERS}
COLOURS = {"holdback": "#2f81f7", "duckdb": "#c8821a", "polars": "#8b8f98"}
INK = "#747c86"
PANEL, LABELS, LONGEST, BAR, GAP, TOP = 400, 60, 215, 14, 12, 56
STEP = len(NAMES) * BAR + GAP


def chart(records: Records) -> str:
    panels = list(by_size(records))
    width, height = PANEL * len(panels), TOP + STEP * len(panels[0][1])
    marks = [mark for at, panel in enumerate(panels) for mark in _panel(at * PANEL, *panel)]
    for at, (who, name) in enumerate(NAMES.items()):
        marks += [_bar(LABELS + 100 * at, 4, BAR - 2, who), _text(LABELS + 100 * at + 18, 4, name)]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        f' role="img" font-family="system-ui, sans-serif" font-size="12" fill="{INK}">\n'
        "<title>Seconds and peak memory of Holdback, DuckDB and Polars for each workload</title>\n"
        f"{'\n'.join(marks)}\n</svg>\n"
    )


def _panel(left: int, lines: int, records: Records) -> Iterator[str]:
    slowest = max(one[who]["seconds"] for one in records for who in NAMES if who in one)
    yield _text(left + LABELS, TOP - 22, f"{lines:,} lines (shorter is faster)", 'font-weight="600"')
    for row, record in enumerate(records):
        top = TOP + row * STEP
        yield _text(left + LABELS - 8, top + BAR, record["workload"], 'text-anchor="end"')
        for at, who in enumerate(NAMES):
            lap = record.get(who)
            length = round(LONGEST * lap["seconds"] / slowest) if lap else 0
            label = "{seconds:.1f} s, {peak_mib:,.0f} MiB".format(**lap) if lap else "failed"
            yield _bar(left + LABELS, top + at * BAR, length, who)
            yield _text(left + LABELS + length + 5, top + at * BAR, label)


def _bar(x: int, y: int, length: int, who: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{length}" height="{BAR - 2}" rx="2" fill="{COLOURS[who]}"/>'


def _text(x: int, top: int, words: str, style: str = "") -> str:
    return f'<text x="{x}" y="{top + 10}" {style}>{words}</text>'
