"""Well-formed XML as a table with a line for each tag, and the tags that belong to records."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import polars as pl

from holdback.formats.input.fields import MAX_DEPTH, MAX_VALUES, TOO_DEEP, TOO_LARGE
from holdback.formats.input.files import fault_at
from holdback.formats.input.reader import MAX_RECORD_BYTES
from holdback.formats.xml.document import Document
from holdback.values import LINE
from holdback.values.series import evaluate, mended, one_text

WHITE = " \t\n"
OPENS, DEPTH, TEXT, TAG, NAME = map(pl.col, ("opens", "depth", "text", "tag", "name"))

# Each takes the text that follows it too.
_TOKEN = r"(?s)<(?:!--.*?(?:-->|\z)|!\[CDATA\[.*?(?:\]\]>|\z)|\?.*?(?:\?>|\z))?[^<]*"
_WHOLE_TAG = r"""^(?:[^"']|"[^"]*"|'[^']*')*$"""
_TAG_AND_TEXT = r"""(?s)^(?<tag>(?:[^"'>]|"[^"]*"|'[^']*')*)>(?<text>.*)$"""
_AS_REFERENCES = {character: f"&#{ord(character)};" for character in "&" + WHITE}
_LARGEST_STEP = 2**21
_SMALLER = "set `record_path` to the repeated element that makes a row"


class Run(NamedTuple):
    """Whole records."""

    records: pl.DataFrame  # LINE
    tags: pl.DataFrame  # `row`, `tag`, `name`, `opens`, `level` (0 for the record), the next `text` and its `depth`


def tags_of(data: bytes) -> pl.DataFrame:
    """`data` starts with a tag. Comments, instructions and CDATA count as tags that neither open nor close."""
    whole = one_text(data)
    has_asides = (b"!" in data or b"?" in data) and whole.str.contains("<[!?]").item()
    tokens = whole.str.extract_all(_TOKEN).explode().str.slice(1) if has_asides else whole.str.split("<").explode()[1:]
    tag, text = tokens.str.splitn(">", 2).struct.unnest()
    aside = tokens.str.contains("^[!?]") if has_asides else pl.repeat(False, len(tokens), eager=True)
    if has_asides:
        places = aside.arg_true()
        tag, text = tag.scatter(places, "!"), text.scatter(places, _aside_texts(tokens.gather(places)))
    if whole.str.contains("""=[ \t\n]*(?:"[^"<]*>|'[^'<]*>)""").item():  # an attribute may hold a >
        places = (~tag.str.contains(_WHOLE_TAG)).arg_true()
        parts = tokens.gather(places).str.extract_groups(_TAG_AND_TEXT).struct.unnest()
        tag, text = tag.scatter(places, parts["tag"]), text.scatter(places, parts["text"])
    closes = tag.str.starts_with("/")
    opens = ~(closes | aside)
    depth = ((opens & ~tag.str.ends_with("/")).cast(pl.Int32) - closes.cast(pl.Int32)).cum_sum()
    end = (tokens.str.len_bytes() + 1).cum_sum()
    return pl.DataFrame({"tag": tag, "text": text, "opens": opens, "depth": depth, "end": end})


def _aside_texts(tokens: pl.Series) -> pl.Series:
    """CDATA becomes ordinary text, in which nothing is left to trim."""
    token = pl.first()
    comment, data, instruction = (token.str.strip_prefix("!--"), token.str.slice(len("![CDATA[")), token)
    halves = data.str.splitn("]]>", 2).struct
    return evaluate(
        tokens,
        pl.when(token.str.starts_with("!["))
        .then(halves[0].str.replace_many(_AS_REFERENCES) + halves[1])
        .when(token.str.starts_with("!"))
        .then(comment.str.splitn("-->", 2).struct[1])
        .otherwise(instruction.str.splitn("?>", 2).struct[1]),
    )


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
        breaks = one_text(whole).str.split("\n").explode().str.len_bytes() + 1
        breaks = breaks.cum_sum()

        def lines(offsets: pl.Series) -> pl.Series:
            return breaks.search_sorted(offsets, "right") + self.line

        for line in lines(tags.filter(pl.col("level") > MAX_DEPTH)["start"].head(1)):
            raise self.blame(line, TOO_DEEP, "correct the file there")
        inside = tags.filter("inside").with_columns(row=pl.col("begins").cum_sum() - 1)
        starts = inside.filter("begins")["start"]
        if (starts.shift(-1, fill_value=len(whole)) - starts > MAX_VALUES).any():
            values = (OPENS + TAG.str.count_matches("=", literal=True) + TAG.eq("!")).sum().alias("len")
            sizes = inside.group_by("row").agg(values, start=pl.min("start"), end=pl.max("end"))
            large = sizes.filter((pl.col("len") > MAX_VALUES) | (pl.col("end") - pl.col("start") > MAX_RECORD_BYTES))
            for line in lines(large["start"].sort().head(1)):
                raise self.blame(line, TOO_LARGE, _SMALLER)
        records = lines(starts).to_frame(LINE)
        if not self.document.ended:
            last = tags.row(-1, named=True)
            resume = starts[-1] if last["inside"] else last["start"]
            records = records.filter(starts < resume)
            inside = inside.filter(pl.col("row") < records.height)
            self.held = _open_tags(tags.filter(pl.col("start") < resume)) + data[resume:]
            self.line += data.count(b"\n", 0, resume)
        depth = DEPTH - self.level
        return Run(records, inside.select("row", "tag", "name", "opens", "text", depth, pl.col("level") - self.level))

    def _placed(self, tags: pl.DataFrame, strips: bool) -> pl.DataFrame:
        """Adds each element's `name` and `level`, and whether a tag `begins` a record or is `inside` one."""
        names = tags.select(pl.when(OPENS).then(TAG.str.strip_suffix("/"))).to_series()
        names = mended(names, names.str.contains(f"[{WHITE}]"), lambda tags: tags.str.extract(f"^[^{WHITE}]+", 0))
        if strips:
            names = mended(names, names.str.contains(":", literal=True), lambda names: names.str.replace("^[^:]*:", ""))
        level, before = pl.col("level"), DEPTH.shift(fill_value=0)
        tags = tags.with_columns(name=names, level=before + OPENS, start=pl.col("end").shift(fill_value=0))
        on_path = [
            pl.when(OPENS & (level == number)).then(NAME.eq(name)).forward_fill()
            for number, name in enumerate(self.path, 1)
        ]
        inside = pl.all_horizontal(level >= self.level, *on_path).fill_null(False)
        return tags.with_columns(inside=inside).with_columns(begins=pl.col("inside") & OPENS & (level == self.level))


def _open_tags(tags: pl.DataFrame) -> bytes:
    """The start tags of the elements that are open after these, with no attributes."""
    still_open = tags.filter(OPENS & (DEPTH.cum_min(reverse=True) >= pl.col("level")))
    return "".join(f"<{name}>" for name in still_open["tag"].str.extract(f"^[^{WHITE}]+", 0)).encode()
