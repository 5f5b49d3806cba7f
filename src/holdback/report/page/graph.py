"""The pipeline laid out from top to bottom, for drawing."""

from collections import defaultdict
from collections.abc import Hashable
from itertools import pairwise
from statistics import fmean

from msgspec import Struct

from holdback.commit.accounts import Accounts
from holdback.nodes.aggregate import Aggregate
from holdback.nodes.source import Source
from holdback.nodes.step import Feed, Step
from holdback.plan import Plan

WIDTH, HEIGHT = 164, 50  # of a node
_LANE, _GAP, _DROP, _MARGIN = 24, 24, 50, 14  # the width of an edge that passes a row, and the spaces around nodes


class Box(Struct):
    step: Step
    x: int
    y: int
    kind: str  # the node's type, or of an Aggregate whether it is strict, relaxed or plain
    note: str
    deferred: bool
    failed: int


class Arrow(Struct):
    feed: Feed
    path: str
    x: int  # of its label
    y: int
    rows: int | None
    deferred: bool
    upright: bool  # it goes straight down to the next row


class Graph(Struct):
    width: int
    height: int
    boxes: list[Box]
    arrows: list[Arrow]


def lay_out(plan: Plan, accounts: Accounts) -> Graph:
    depths, members = _depths(plan), plan.regions.members
    rows: defaultdict[int, list[Hashable]] = defaultdict(list)
    above: defaultdict[Hashable, list[Hashable]] = defaultdict(list)
    routes: list[tuple[Feed, list[Hashable]]] = []
    for step in plan.steps:
        rows[depths[step]].append(step)
        for index, feed in enumerate(step.feeds):
            # An edge that passes a row takes a lane of its own in it.
            lanes = [(step, index, depth) for depth in range(depths[feed.step] + 1, depths[step])]
            for lane in lanes:
                rows[lane[2]].append(lane)
            routes.append((feed, route := [feed.step, *lanes, step]))
            for upper, lower in pairwise(route):
                above[lower].append(upper)
    centres, width = _spread([rows[depth] for depth in sorted(rows)], above)
    boxes, arrows = [], []
    for step in plan.steps:
        x, failed = centres[step] - WIDTH // 2, accounts.nodes[step.name].failed if accounts.nodes else 0
        boxes.append(Box(step, x, _top(depths[step]), *_kind_and_note(step), step.number in members, failed))
    for feed, route in routes:
        count = accounts.nodes[feed.step.name].ports[feed.port] if accounts.nodes else None
        xs, y = [centres[stop] for stop in route], _top(depths[feed.step]) + HEIGHT
        arrows.append(_arrow(feed, xs, y, count, feed.step.number in members))
    return Graph(width, _top(len(rows)) - _DROP + _MARGIN, boxes, arrows)


def _top(depth: int) -> int:
    return _MARGIN + depth * (HEIGHT + _DROP)


def _arrow(feed: Feed, xs: list[int], y: int, rows: int | None, deferred: bool) -> Arrow:
    """It starts at `y`, and meets each row on its way at one of `xs`."""
    xs = [xs[0] + _lean(xs[1] - xs[0]), *xs[1:-1], xs[-1] + _lean(xs[-2] - xs[-1])]
    path = ""
    for hop, (start, end) in enumerate(pairwise(xs)):
        bottom = y + hop * (HEIGHT + _DROP)
        bend = bottom + _DROP // 2
        path += f"{'L' if hop else 'M'}{start} {bottom}C{start} {bend} {end} {bend} {end} {bottom + _DROP - 7}"
    label = (xs[1], y + _DROP + HEIGHT // 2) if len(xs) > 2 else ((xs[0] + xs[1]) // 2, y + _DROP // 2 - 2)
    return Arrow(feed, path, *label, rows, deferred, upright=xs == [xs[0]] * 2)


def _depths(plan: Plan) -> dict[Step, int]:
    """Each step is below all that it reads, and a Source is just above its first reader."""
    depths: dict[Step, int] = {}
    for step in plan.steps:
        depths[step] = max((depths[feed.step] + 1 for feed in step.feeds), default=0)
    for source in plan.sources:
        readers = [step for step in plan.steps if any(feed.step is source for feed in step.feeds)]
        depths[source] = min((depths[step] - 1 for step in readers), default=0)
    return depths


def _spread(rows: list[list[Hashable]], above: dict[Hashable, list[Hashable]]) -> tuple[dict[Hashable, int], int]:
    """Each goes under what it reads, as nearly as its neighbours allow. Gives the centres, and the whole width."""
    centres: dict[Hashable, float] = {}
    for row in rows:
        wishes = {one: fmean(centres[upper] for upper in above[one]) for one in row if above[one]}
        row.sort(key=lambda one: wishes.get(one, float("inf")))
        edge = float("-inf") if wishes else 0.0
        for one in row:
            centres[one] = max(wishes.get(one, edge), edge + _half(one))
            edge = centres[one] + _half(one) + _GAP
        pushed = fmean(centres[one] - wish for one, wish in wishes.items()) if wishes else 0
        centres |= {one: centres[one] - pushed for one in row}
    left = min(x - _half(one) for one, x in centres.items()) - _MARGIN
    right = max(x + _half(one) for one, x in centres.items()) + _MARGIN
    return {one: round(x - left) for one, x in centres.items()}, round(right - left)


def _half(one: Hashable) -> int:
    return (WIDTH if isinstance(one, Step) else _LANE) // 2


def _lean(towards: int) -> int:
    """Edges that share a node meet it a little apart."""
    return max(-WIDTH // 3, min(WIDTH // 3, towards // 4))


def _kind_and_note(step: Step) -> tuple[str, str]:
    if isinstance(step, Aggregate):
        kind = step.correlation
        return kind, f"{kind} Aggregate"
    if isinstance(step, Source) and step.layout.key_names:
        return step.kind, f"Source · key {', '.join(step.layout.key_names)}"
    return step.kind, step.kind.capitalize() + (" · window" if step.windowed else "")
