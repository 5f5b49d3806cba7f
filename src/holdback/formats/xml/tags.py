"""Well-formed XML as a table with a line for each tag."""

import polars as pl

from holdback.values.series import evaluate, one_text

WHITE = " \t\n"
OPENS, DEPTH, TEXT, TAG = map(pl.col, ("opens", "depth", "text", "tag"))

# Each takes the text that follows it too.
_TOKEN = r"(?s)<(?:!--.*?(?:-->|\z)|!\[CDATA\[.*?(?:\]\]>|\z)|\?.*?(?:\?>|\z))?[^<]*"
_WHOLE_TAG = r"""^(?:[^"']|"[^"]*"|'[^']*')*$"""
_TAG_AND_TEXT = r"""(?s)^(?<tag>(?:[^"'>]|"[^"]*"|'[^']*')*)>(?<text>.*)$"""
_AS_REFERENCES = {character: f"&#{ord(character)};" for character in "&" + WHITE}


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
    data, text = (token.str.slice(len("![CDATA[")).str.splitn("]]>", 2).struct[half] for half in (0, 1))
    return evaluate(
        tokens,
        pl.when(token.str.starts_with("!["))
        .then(data.str.replace_many(_AS_REFERENCES) + text)
        .when(token.str.starts_with("!"))
        .then(token.str.strip_prefix("!--").str.splitn("-->", 2).struct[1])
        .otherwise(token.str.splitn("?>", 2).struct[1]),
    )
