"""What each diagnostic code means, and what to do about it."""

from typing import NamedTuple

from holdback.errors import Refused

# Each category's codes, with their meaning and correction. A fault of `input` goes away with better data.
_TABLE = {
    "pipeline": {
        "E001": ("Two nodes have the same name.", "Rename one of them."),
        "E002": ("A node names itself as its input.", "Name the node that comes before it."),
        "E003": (
            "The nodes form a circle, or a window lacks its `analytic_window` or its Source.",
            "Change an input so that rows flow one way, or complete the window.",
        ),
        "E004": ("An input names no node or port that gives rows.", "Check its spelling; write a port as `node.port`."),
        "E010": ("A node's name is blank or holds a dot.", "Choose a name without a dot."),
        "E119": ("`pipeline.date_locale` is not supported.", "Remove it, and give date columns a `format`."),
        "E124": ("`pipeline.log_rules` is not supported.", "Remove it, and use a Transform's `log`."),
        "E125": ("`pipeline.include_provenance` is not supported.", "Remove it, and emit `$source.file` if needed."),
        "E312": ("The memory limit is too small to start in.", "Raise `--memory-limit`."),
        "E314": ("The inputs of a Merge differ in columns or types.", "Make them alike with a Transform."),
        "E317": ("`dlq.per_source` names something that is not a Source.", "Use a Source's name."),
        "E318": (
            "A `max_rate` is out of range, or two dead-letter paths lead to one file.",
            "Give a rate above 0 and up to 1, and each path a file of its own.",
        ),
        "E324": ("`memory.resume_threshold` is out of range.", "Keep it above 0 and below 0.8."),
        "E374": ("A log event shows a column that the Transform's input lacks.", "List input columns only."),
        "E376": ("A node has `type: output`.", "Write `type: sink`."),
    },
    "composition": {
        "E101": ("A composition's file is not valid.", "Correct it at the place shown."),
        "E102": ("The rows given to a port do not fit its schema.", "Add or convert the column before the call."),
        "E103": (
            "A call names an unknown file, port, parameter or resource, or gives a value that is not allowed.",
            "Compare the call with the `_compose` block of the file that it uses.",
        ),
        "E104": ("A call leaves out a port or parameter that is needed.", "Add it to the call's `inputs` or `config`."),
        "E107": (
            "Compositions use each other in a circle or nest too deep.",
            "Remove the link that closes the circle.",
        ),
        "E108": ("A composition's body reads one of its caller's nodes.", "Pass the rows in through a port."),
        "E111": ("A composition has no nodes.", "Give it at least one."),
        "E173": ("A body reads a variable of its caller without asking for it.", "List it in `_compose.scoped_vars`."),
        "E174": ("A variable has one type in the caller and another in the body.", "Declare both alike."),
        "E377": ("A call has `outputs` or `alias`.", "Remove them, and read an output as `call.port`."),
    },
    "grouping": {
        "E150": (
            "A window mixes correlation groups, so a failed line would stay in its values.",
            "Add the key to the window's `group_by`, or feed the window to a relaxed Aggregate.",
        ),
        "E150b": ("A window groups or sorts by a column that its rows lack.", "Name a column of those rows."),
        "E153": (
            "A correlation key names no usable column, or the keys of a `correlation_group` differ.",
            "Name single-valued columns of the schema, with the same types throughout a group.",
        ),
        "E154": ("A `watermark` names a column that is not declared.", "Add the column to the Source's schema."),
        "E155": ("A `watermark` column is not a date, or may be null.", "Declare it as `date` or `date_time`."),
        "E156": (
            "A `time_window` gets rows that have no event time.",
            "Give each Source before it a `watermark`, and put no Aggregate in between.",
        ),
        "E15Y": ("A relaxed Aggregate has `strategy: streaming`.", "Remove `strategy`, or group by the whole key."),
    },
    "expression": {
        "E164": ("An ordinary node takes its rows from an init node.", "Read the init node's input instead."),
        "E171": (
            "A variable is read where it may not be written yet.",
            "Read it after its writer, or use `phase: init`.",
        ),
        "E172": ("After a Merge or Combine, a Source variable is ambiguous.", "Write it as `$source.input.name`."),
        "E175": ("An init node reads a variable that an ordinary node writes.", "Write it in an init node too."),
        "E200": (
            "A value has a type that does not suit its use, or a node names a column that it cannot use.",
            "Convert the value, or correct the name, as the message says.",
        ),
        "E202": ("CXL cannot be parsed.", "Correct it at the place shown; `holdback cxl check` tries a file."),
        "E203": ("CXL uses an unknown column, variable, method or function.", "Check its spelling, or declare it."),
        "E210": (
            "An Aggregate has a statement that it cannot run, or a Source names its files in two ways.",
            "Move the statement to a Transform, or keep one of `path`, `paths`, `glob` and `regex`.",
        ),
    },
    "combine": {
        "E300": ("A Combine has fewer than two inputs.", "List at least two under `input`."),
        "E301": ("A qualifier starts with `$` or holds a dot.", "Use a plain word."),
        "E303": ("`where` does not give true or false.", "Write it as a comparison."),
        "E304": ("`where` names a column that the input lacks.", "Write `qualifier.column`, and check both parts."),
        "E305": ("`where` does not link every input to the others.", "Compare a column of each with another input's."),
        "E306": ("`drive` is not one of the qualifiers.", "Use a key of `input`."),
        "E308": ("A Combine's `cxl` names a column that the input lacks.", "Check both parts of `qualifier.column`."),
        "E309": ("A Combine's `cxl` emits nothing.", "Emit each column that the output should have."),
        "E311": ("`match: collect` has `cxl`, or more than two inputs.", "Do the rest in later nodes."),
    },
    "source": {
        "E158": ("A column is declared `numeric`.", "Choose int, float or decimal; `holdback guess` can propose one."),
        "E211": ("A Source names no file.", "Give it one of `path`, `paths`, `glob` and `regex`."),
        "E212": ("A file pattern is not valid.", "Close each `[`, and use `**` only as a whole folder name."),
        "E213": ("A Source's `regex` is not valid.", "Correct the expression."),
        "E218": ("A Source has both `take_first` and `take_last`.", "Keep one of them."),
        "E358": ("An entry of `split_values` or `split_to_rows` is not valid.", "List each field once, as told."),
        "E360": ("A Source has `array_paths`.", "Use `split_to_rows`, or a column with `multiple: true`."),
        "E361": ("Nothing says how to cut the text of a `multiple` column.", "List its field in `split_values`."),
        "E363": ("A `record_path` is not a plain path.", "Join the names from the root: by dots in JSON, `/` in XML."),
    },
    "sink": {
        "E322": ("An output would overwrite another output, or an input.", "Give each output a path of its own."),
        "E359": ("A Sink would write several values where one fits.", "Join them in a Transform, or exclude them."),
        "E362": ("An entry of `join_values` is not valid for this Sink.", "Correct it, or remove it."),
        "E364": ("A Sink's `mapping` is malformed or contradicts itself.", "Give each output column one source."),
        "E365": ("A Sink's `mapping` reads a column that its input lacks.", "Check the spelling, or emit the column."),
        "E367": ("`split.naming` cannot number the files.", "Use one `{seq:N}`, with `{stem}` and `{ext}` if wanted."),
    },
    "input": {
        "E126": (
            "A cell does not fit its column's type, or a line is broken.",
            "Correct the cell or the schema. `holdback fix` lists such cells.",
        ),
        "E216": ("A Source finds no file to read.", "Check the path, which starts at the pipeline's folder."),
        "E315": ("The share of dead letters has reached `dlq.max_rate`.", "Correct the input, or raise the rate."),
        "E316": ("One Source's dead letters have reached its `max_rate`.", "Correct its input, or raise the rate."),
        "E319": ("A row has no match under `on_miss: error`.", "Add the missing row, or choose another `on_miss`."),
        "E325": ("A Combine gives more than `max_output_rows`.", "Look for a key missing from `where`, or raise it."),
        "E366": ("A file is not in its declared `sort_order`.", "Sort the file, or set `on_unsorted: warn`."),
        "E368": ("Too many lines do not fit their types.", "Correct the input, or raise `type_error_threshold`."),
        "E390": (
            "Rows still fail after `max_iterations` passes of the retraction loop.",
            "Check the rules of the nodes named, or raise `error_handling.max_iterations`.",
        ),
        "W307": ("A file is not in its `sort_order`, so it is sorted as it is read.", "Have it delivered in order."),
        "W365": ("`mapping` reads an undeclared field that no row has.", "Check the field's spelling."),
        "W366": ("A name in `mapping` hides an undeclared field.", "Choose another name if both are wanted."),
    },
}


class Code(NamedTuple):
    code: str
    category: str
    meaning: str
    correction: str

    def __str__(self) -> str:
        retry = "once the input is corrected" if self.category == "input" else "once the pipeline is corrected"
        is_warning = self.code.startswith("W")
        lines = {
            "Code": self.code,
            "Severity": "warning" if is_warning else "error",
            "Status": "active",
            "Category": self.category,
            "Retryability": "not needed, as the run goes on" if is_warning else f"only {retry}",
            "Meaning": self.meaning,
            "Correction": self.correction,
        }
        return "\n".join(f"{name}: {text}" for name, text in lines.items())


CODES = dict(
    sorted((code, Code(code, category, *texts)) for category, codes in _TABLE.items() for code, texts in codes.items())
)


def look_up(code: str) -> Code:
    """In any letter case."""
    for known in CODES.values():
        if known.code.lower() == code.strip().lower():
            return known
    raise Refused(f"unknown diagnostic code `{code[:80]}`", remedy="`holdback explain --list` shows them all")
