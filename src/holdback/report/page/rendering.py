"""The page as text."""

import re
import sys
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from hashlib import sha256
from html import escape
from pathlib import Path

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined
from jinja2.bccache import Bucket
from markupsafe import Markup

from holdback.commit.accounts import Accounts
from holdback.commit.tally import MAX_REASONS
from holdback.formats.input.files import shown
from holdback.report.page import graph
from holdback.report.page.groups import MOST_GROUPS, held_groups
from holdback.report.record import Record
from holdback.version import VERSION
from holdback.wording import cut, grouped, harmless, some

MOST_BYTES = 4_500_000
MOST_DRAWN = 150  # nodes
_LONGEST_SHOWN = 240
_HERE = Path(__file__).parent

CAUSES = {
    "type_coercion_failure": "A value could not be read or worked out",
    "structural_validation": "A line could not be split into its cells",
    "validation_failure": "A check was not met",
    "duplicate_key": "A value that must be unique is repeated",
    "aggregate_finalize": "A total could not be worked out",
    "combine_output_row": "A row could not be joined",
    "ambiguous_match": "A row matches more than one other",
    "late_record": "A record came too late",
    "mutation_conflict": "Two rules change the same cell",
    "multi_value_join_collision": "An item of a list holds the mark that separates the items",
    "expansion_limit_exceeded": "A row makes too many rows",
    "group_size_exceeded": "A group is too large",
}


def render(record: Record) -> str:
    """Every list on the page is cut to `most` entries, and that is halved until the page is small enough."""
    execution = record.execution
    plan, accounts = (execution.plan, execution.accounts) if execution else (None, Accounts())
    redact = plan.document.redact if plan else str
    moments = record.recording.moments if record.recording else []
    script = (_HERE / "templates/page.js").read_text("utf-8")
    facts = {
        "pipeline": record.pipeline,
        "execution": execution,
        "error": record.error,
        "plan": plan,
        "accounts": accounts,
        "shows_rows": not plan or plan.error_handling.dlq.include_source_row,
        "graph": graph.lay_out(plan, accounts) if plan and len(plan.steps) <= MOST_DRAWN else None,
        "groups": held_groups(execution) if execution else [],
        "moments": moments if moments and moments[-1].number else [],
        "started": record.started,
        "script": Markup(script),
        "script_hash": b64encode(sha256(script.encode()).digest()).decode(),
        "text": cache(partial(_text, redact)),
        "prose": partial(_prose, redact),
    }
    template, most = _environment().get_template("page.html"), MOST_GROUPS
    while len((page := template.render(facts, most=most)).encode()) > MOST_BYTES and most:
        most //= 2
    return page


def framed(record: Record) -> str:
    """For a notebook, whose styles and scripts must stay apart from the page's."""
    style = "width:100%;height:42rem;border:1px solid #8884;border-radius:8px"
    frame = f'<iframe title="Holdback report" sandbox="allow-scripts" style="{style}"'
    return f'{frame} srcdoc="{escape(render(record))}"></iframe>'


class _Compiled(FileSystemBytecodeCache):
    """Compiling the templates takes most of a report's time, so they are kept as Python keeps its modules."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):  # an installation may be read-only
            if not sys.dont_write_bytecode:
                super().dump_bytecode(bucket)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_HERE / "templates"),
        bytecode_cache=_Compiled(str(_HERE / "__pycache__"), f"%s.{VERSION}.jinja"),
        autoescape=True,
        optimized=False,  # there are no constants to fold, and looking for them takes time
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"n": "{:,}".format, "grouped": grouped, "shown": shown}
    environment.globals |= {
        "some": some,
        "causes": CAUSES,
        "version": VERSION,
        "most_reasons": MAX_REASONS,
        "box": (graph.WIDTH, graph.HEIGHT),
    }
    return environment


def _text(redact: Callable[[str], str], text: str | None, most: int = _LONGEST_SHOWN) -> str:
    """Whatever comes from the pipeline or the data reaches the page through here."""
    return cut(harmless(redact(str(text or ""))), most)


def _prose(redact: Callable[[str], str], text: str | None, most: int = _LONGEST_SHOWN) -> Markup:
    """A message of the engine, which puts names between backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(_text(redact, text, most))))
