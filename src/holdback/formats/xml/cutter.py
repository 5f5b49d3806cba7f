"""Cutting a document into runs of whole records."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import polars as pl

from holdback.formats.input.fields import MAX_DEPTH, MAX_VALUES, TOO_DEEP, TOO_LARGE, Blame
from holdback.formats.input.files import fault_at
from holdback.formats.input.reader import MAX_RECORD_BYTES
from holdback.formats.xml.document import Document
from holdback.formats.xml.tags import DEPTH, OPENS, TAG, WHITE, tags_of
from holdback.values import LINE
from holdback.values.series import mended, one_text

_LEVEL, _START = pl.col("level"), pl.col("start")
_NAME_IN_TAG = f"^[^{WHITE}]+"
_LARGEST_STEP = 2**21
_SMALLER = "set `record_path` to the repeated element that makes a row"


class Run(NamedTuple):
    """Whole records."""

    records: pl.DataFrame  # LINE
    tags: pl.DataFrame  # `row`, `tag`, `name`, `opens`, `level` (0 for the record), the next `text` and its `depth`
    blame: Blame


class Cutter:
    """What is left over from one chunk goes before the next, behind the start tags of the elements still open."""

    def __init__(self, document: Document, path: Sequence[str], qualified: bool) -> None:
        self.document, self.path, self.qualified = document, path, qualified
        self.level = len(path) or 1
        self.blame = partial(fault_at, document.path)
        self.held, self.line = b"", document.lines_above + 1
        self.root = ""

    def runs(self, size: int) -> Iterator[Run]:
        while not self.document.ended:
            data = self.held + self.document.read(max(size, min(len(self.held), _LARGEST_STEP)))
            # Before the end, the last tag may be cut short, and so may the comment that it seems to be in.
            whole = data if self.document.ended else data[: max(data.rfind(b"<"), 0)]
            self.held = data
            if whole and (run := self._cut(data, whole)).records.height:
                yield run
            if len(self.held) > MAX_RECORD_BYTES:
                raise self.blame(self.line, TOO_LARGE, _SMALLER)

    def _cut(self, data: bytes, whole: bytes) -> Run:
        tags = self._placed(tags_of(whole), strips=not self.qualified and b":" in whole)
        self.root = self.root or tags["name"][0]
        line_ends = (one_text(whole).str.split("\n").explode().str.len_bytes() + 1).cum_sum()

        def lines(offsets: pl.Series) -> pl.Series:
            return line_ends.search_sorted(offsets, "right") + self.line

        for line in lines(tags.filter(_LEVEL > MAX_DEPTH)["start"].head(1)):
            raise self.blame(line, TOO_DEEP, "correct the file there")
        inside = tags.filter("inside").with_columns(row=pl.col("begins").cum_sum() - 1)
        starts = inside.filter("begins")["start"]
        if (starts.shift(-1, fill_value=len(whole)) - starts > MAX_VALUES).any():  # a value takes a byte at least
            for line in lines(_too_large(inside).head(1)):
                raise self.blame(line, TOO_LARGE, _SMALLER)
        records = lines(starts).to_frame(LINE)
        if not self.document.ended:
            last = tags.row(-1, named=True)
            resume = starts[-1] if last["inside"] else last["start"]
            records = records.filter(starts < resume)
            inside = inside.filter(pl.col("row") < records.height)
            self.held = _open_tags(tags.filter(_START < resume)) + data[resume:]
            self.line += data.count(b"\n", 0, resume)
        own = inside.select("row", "tag", "name", "opens", "text", DEPTH - self.level, _LEVEL - self.level)
        return Run(records, own, self.blame)

    def _placed(self, tags: pl.DataFrame, strips: bool) -> pl.DataFrame:
        """Adds each element's `name` and `level`, and whether a tag `begins` a record or is `inside` one."""
        names = tags.select(pl.when(OPENS).then(TAG.str.strip_suffix("/"))).to_series()
        names = mended(names, names.str.contains(f"[{WHITE}]"), lambda tags: tags.str.extract(_NAME_IN_TAG, 0))
        if strips:
            names = mended(names, names.str.contains(":", literal=True), lambda names: names.str.replace("^[^:]*:", ""))
        level = DEPTH.shift(fill_value=0) + OPENS
        tags = tags.with_columns(name=names, level=level, start=pl.col("end").shift(fill_value=0))
        on_path = [
            pl.when(OPENS & (_LEVEL == number)).then(pl.col("name").eq(name)).forward_fill()
            for number, name in enumerate(self.path, 1)
        ]
        inside = pl.all_horizontal(_LEVEL >= self.level, *on_path).fill_null(False)
        return tags.with_columns(inside=inside).with_columns(begins=pl.col("inside") & OPENS & (_LEVEL == self.level))


def _too_large(tags: pl.DataFrame) -> pl.Series:
    """Where the records start that are over a limit."""
    values = (OPENS + TAG.str.count_matches("=", literal=True) + TAG.eq("!")).sum()
    sizes = tags.group_by("row").agg(_START.min(), values=values, bytes=pl.max("end") - _START.min())
    return sizes.filter((pl.col("values") > MAX_VALUES) | (pl.col("bytes") > MAX_RECORD_BYTES))["start"].sort()


def _open_tags(tags: pl.DataFrame) -> bytes:
    """The start tags of the elements that are open after these, with no attributes."""
    still_open = tags.filter(OPENS & (DEPTH.cum_min(reverse=True) >= _LEVEL))
    return "".join(f"<{name}>" for name in still_open["tag"].str.extract(_NAME_IN_TAG, 0)).encode()
