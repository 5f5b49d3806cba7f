"""Each kind of node twice: `spec` is its part of the pipeline file, and `run` is what it does, in plain Python.

`run` takes the pass and a list of rows for each input. It returns the rows, or a dict of them by port.
"""

from dataclasses import dataclass, replace
from itertools import chain, zip_longest

from tests.model.rows import COLUMNS, Key, Origin, Row, Trap, grouped, plus


@dataclass(eq=False)
class Node:
    name: str
    inputs: list  # of (node, port)

    kind = "transform"
    ports = (None,)
    is_cross_row = False

    @property
    def stage(self):
        return f"{self.kind}:{self.name}"

    @property
    def key_inputs(self):
        """The inputs whose keys go on."""
        return [node for node, _ in self.inputs]

    @property
    def key_fields(self):
        return {name for node in self.key_inputs for name in node.key_fields}

    @property
    def key_scopes(self):
        """For each key that a row can carry, where it can come from."""
        columns = zip_longest(*(node.key_scopes for node in self.key_inputs), fillvalue=frozenset())
        return [frozenset().union(*scopes) for scopes in columns]

    @property
    def has_relaxed_totals(self):
        return any(node.has_relaxed_totals for node in self.key_inputs)

    @property
    def upstream(self):
        return {above for node, _ in self.inputs for above in (node, *node.upstream)}

    @property
    def driving_inputs(self):
        """Those whose rows flow on."""
        return [node for node, _ in self.inputs]

    @property
    def drivers(self):
        return {above for node in self.driving_inputs for above in (node, *node.drivers)}

    def wiring(self, refs):
        return {"input": refs[0]}

    def spec(self):
        refs = [f"{node.name}.{port}" if port else node.name for node, port in self.inputs]
        config = {key: value for key, value in self.config().items() if value is not None}
        return {"type": self.kind, "name": self.name, **self.wiring(refs), "config": config}


@dataclass(eq=False)
class Source(Node):
    lines: list  # of lists of cells
    key: tuple
    group: str | None

    kind = stage = "source"
    key_fields = property(lambda self: set(self.key))
    key_scopes = property(lambda self: [frozenset([self.group or self.name])] if self.key else [])

    def wiring(self, refs):
        return {}

    def config(self):
        types = ("string", "string", "string", "nullable(int)", "date_time")
        return {
            "path": f"{self.name}.csv",
            "schema": [{"name": name, "type": type_} for name, type_ in zip(COLUMNS, types, strict=True)],
            "watermark": {"column": "t"},
            "correlation_key": list(self.key) or None,
            "correlation_group": self.group,
        }

    def text(self):
        return "".join(",".join(cells) + "\n" for cells in [COLUMNS, *self.lines])

    def run(self, pass_):
        rows = []
        for number, cells in enumerate(self.lines, 1):
            origin, (id_, k, d, v, t) = Origin(self.name, number), [*cells, *[None] * 5][:5]
            row = Row(id_, k, d, None, None, origin, number)
            value = tuple(part or "" for part in row.key(self.key))
            row = replace(row, keys=tuple(Key(scopes, value if any(value) else origin) for scopes in self.key_scopes))
            if len(cells) != len(COLUMNS):
                pass_.fail(self, row, category="structural_validation")
            elif v and not v.isdigit():
                pass_.fail(self, row)
            else:
                rows.append(replace(row, v=int(v) if v else None, t=int(t[-2:])))
        return sorted(rows, key=lambda row: row.key(self.key))


@dataclass(eq=False)
class Check(Node):
    trap: Trap
    validates: bool

    def config(self):
        if self.validates:
            return {"cxl": "", "validations": [{"check": self.trap.spares()}]}
        return {"cxl": f"let x = {self.trap.cxl()}"}

    def run(self, pass_, rows):
        category = "validation_failure" if self.validates else "type_coercion_failure"
        return pass_.sift(self, rows, self.trap, category=category)


@dataclass(eq=False)
class Filter(Node):
    drops: Trap

    def config(self):
        return {"cxl": f"filter {self.drops.spares()}"}

    def run(self, pass_, rows):
        return [row for row in rows if not self.drops(row.v)]


class RewriteKey(Node):
    def config(self):
        return {"cxl": "emit k = d"}

    def run(self, pass_, rows):
        return [replace(row, k=row.d) for row in rows]


class Expand(Node):
    def config(self):
        return {"cxl": "emit each x in [0, 1] { emit v = v + x.to_int() }"}

    def run(self, pass_, rows):
        return [replace(row, v=plus(row.v, step)) for row in rows for step in (0, 1)]


@dataclass(eq=False)
class Distinct(Node):
    column: str

    is_cross_row = True

    def config(self):
        return {"cxl": f"distinct by {self.column}"}

    def run(self, pass_, rows):
        return [first for first, *_ in grouped(rows, lambda row: getattr(row, self.column)).values()]


class RunningCount(Node):
    is_cross_row = True

    def config(self):
        variable = f"$pipeline.{self.name}"
        declared = {"name": self.name, "scope": "pipeline", "type": "int", "default": 0}
        return {"cxl": f"emit {variable} = {variable} + 1\nemit v = v + {variable}", "declares": [declared]}

    def run(self, pass_, rows):
        return [replace(row, v=plus(row.v, count)) for count, row in enumerate(rows, 1)]


def present(values):
    return [value for value in values if value is not None]


@dataclass(eq=False)
class Window(Node):
    by: tuple
    is_sorted: bool
    function: str
    trap: Trap

    is_cross_row = True
    FUNCTIONS = {
        "count()": lambda values, _: len(values),
        "row_number()": lambda _, place: place + 1,
        "max(v)": lambda values, _: max(present(values), default=None),
        "sum(v).to_int()": lambda values, _: sum(present(values)) if present(values) else None,
        "lag(1).v": lambda values, place: values[place - 1] if place else None,
    }

    def config(self):
        window = {"group_by": list(self.by), "sort_by": ["v"] if self.is_sorted else []}
        cxl = f"let w = $window.{self.function}\nlet x = {self.trap.cxl('v + w')}\nemit v = v + (w ?? 0)"
        return {"cxl": cxl, "analytic_window": window}

    def run(self, pass_, rows):
        output = []
        for place, row in enumerate(rows):
            partition = [index for index, other in enumerate(rows) if other.key(self.by) == row.key(self.by)]
            if self.is_sorted:
                partition.sort(key=lambda index: (rows[index].v is None, rows[index].v))
            result = self.FUNCTIONS[self.function]([rows[index].v for index in partition], partition.index(place))
            if None in row.key(self.by) or self.trap(plus(row.v, result)):
                pass_.fail(self, row)
            else:
                output.append(replace(row, v=plus(row.v, result or 0)))
        return output


@dataclass(eq=False)
class Route(Node):
    is_inclusive: bool
    trap: Trap

    kind, stage, ports = "route", "route_eval", ("even", "low", "rest")

    def config(self):
        conditions = {"even": "v % 2 == 0", "low": f"0 * ({self.trap.cxl()}) + v < 20"}
        return {"conditions": conditions, "default": "rest", "mode": "inclusive" if self.is_inclusive else "exclusive"}

    def run(self, pass_, rows):
        ports = {port: [] for port in self.ports}
        for row in rows:
            matches = ["even"] if row.v is not None and row.v % 2 == 0 else []
            if self.is_inclusive or not matches:
                if self.trap(row.v):
                    pass_.fail(self, row)
                    continue
                matches += ["low"] if row.v is not None and row.v < 20 else []
            for port in matches or ["rest"]:
                ports[port].append(row)
        return ports


@dataclass(eq=False)
class Merge(Node):
    interleaves: bool

    kind = "merge"

    def wiring(self, refs):
        return {"inputs": refs}

    def config(self):
        return {"mode": "interleave" if self.interleaves else "concat"}

    def run(self, pass_, *inputs):
        return present(chain(*(zip_longest(*inputs) if self.interleaves else inputs)))


@dataclass(eq=False)
class Combine(Node):
    on: str
    match: str
    on_miss: str
    expects_one: bool
    keeps_build_keys: bool
    policy: str | None
    trap: Trap

    kind = "combine"
    driving_inputs = property(lambda self: [self.inputs[0][0]])

    @property
    def key_inputs(self):
        return super().key_inputs[: 1 + self.keeps_build_keys]

    @property
    def key_scopes(self):
        return list(dict.fromkeys(scopes for node in self.key_inputs for scopes in node.key_scopes))

    def wiring(self, refs):
        return {"input": dict(zip("ab", refs, strict=True))}

    def config(self):
        emits = [f"emit {name} = {'a.v + (b.v ?? 0)' if name == 'v' else f'a.{name}'}" for name in COLUMNS]
        return {
            "where": f"a.{self.on} == b.{self.on}",
            "cxl": "\n".join([f"let x = {self.trap.cxl('a.v + b.v')}", *emits]),
            "match": self.match,
            "on_miss": self.on_miss,
            "expect": "one" if self.expects_one else None,
            "propagate_ck": "all" if self.keeps_build_keys else "driver",
            "correlation_fanout_policy": self.policy,
        }

    def run(self, pass_, drivers, build):
        output = []
        for row in drivers:
            matches = [other for other in build if row.key([self.on]) == other.key([self.on]) != (None,)]
            chosen = matches if self.match == "all" else matches[:1]
            if self.expects_one and len(matches) > 1:
                pass_.fail(self, row, category="ambiguous_match")
            elif faulty := [other for other in chosen if self.trap(plus(row.v, other.v))]:
                pass_.fail(self, row, category="combine_output_row", build_row=faulty[0])
            elif chosen:
                output += [replace(row, v=plus(row.v, other.v or 0), keys=self.keys(row, other)) for other in chosen]
            elif self.on_miss == "null_fields":
                output.append(row)
        return output

    def keys(self, driver, build):
        carried = {scope for key in driver.keys for scope in key.scopes}
        new = [key for key in build.keys if self.keeps_build_keys and not (key.scopes and key.scopes <= carried)]
        return (*driver.keys, *(Key(key.scopes - carried, key.value) for key in new))


@dataclass(eq=False)
class Aggregate(Node):
    by: tuple
    function: str
    trap: Trap
    retracts_groups: bool = False
    minutes: int | None = None  # of a tumbling window

    kind, is_cross_row = "aggregate", True
    FUNCTIONS = {"sum": sum, "count": len, "min": min, "max": max}

    @property
    def covers_key(self):
        return super().key_fields <= set(self.by) and not super().has_relaxed_totals

    is_relaxed = has_relaxed_totals = property(lambda self: not self.covers_key and not self.minutes)
    key_fields = property(lambda self: self.key_inputs[0].key_fields if self.covers_key else set())
    key_scopes = property(lambda self: self.key_inputs[0].key_scopes if self.covers_key else [])

    def config(self):
        emits = [f"emit {name} = any({name})" for name in COLUMNS if name not in (*self.by, "v")]
        return {
            "group_by": list(self.by),
            "cxl": "\n".join([*emits, f"emit v = {self.function}(v + 0 * ({self.trap.cxl()}))"]),
            "retract": "group" if self.retracts_groups else None,
            "time_window": self.minutes and {"tumbling": {"size": f"{self.minutes}m"}},
        }

    def run(self, pass_, rows):
        if self.minutes:
            rows = self.on_time(pass_, rows)
        if self.retracts_groups:
            rows = pass_.without_condemned(self, rows)
        elif self.covers_key:
            rows = [row for row in rows if row.origin not in pass_.retracted or not row.has_empty_key]
        rows = pass_.sift(self, rows, self.trap, category="aggregate_finalize")
        groups = grouped(rows, self.identity) or ({} if self.by or self.minutes else {((), (), None): []})
        totals = [self.total(identity, members) for identity, members in groups.items()]
        if self.minutes:
            return sorted(totals, key=lambda total: total.origin.identity[2])
        return pass_.in_index_order(self, totals) if self.is_relaxed else totals

    def identity(self, row):
        hidden = tuple(None if key.is_empty else key.value for key in row.keys) if self.covers_key else ()
        return row.key(self.by), hidden if any(hidden) else (), self.minutes and row.t // self.minutes

    def total(self, identity, rows):
        first = {name: next(iter(present(getattr(row, name) for row in rows)), None) for name in COLUMNS}
        values = present(row.v for row in rows)
        first["v"] = self.FUNCTIONS[self.function](values) if values or self.function == "count" else None
        origin = Origin(self.name, identity, is_total=True)
        keys = tuple(Key(scopes, value or origin) for scopes, value in zip(self.key_scopes, identity[1], strict=False))
        if self.is_relaxed:
            keys = (Key(frozenset(), origin),)  # it only identifies the total
        return Row(**first, origin=origin, number=min((row.number for row in rows), default=0), keys=keys)

    def on_time(self, pass_, rows):
        """It is given the rows of one Source, whose file order is that of their numbers."""
        watermark, late = -1, set()
        for place, row in sorted(enumerate(rows), key=lambda pair: pair[1].number):
            if watermark >= (row.t // self.minutes + 1) * self.minutes:
                late.add(place)
                pass_.fail(self, row, category="late_record", stage=f"time_window:{self.name}")
            else:
                watermark = max(watermark, row.t)
        return [row for place, row in enumerate(rows) if place not in late]


@dataclass(eq=False)
class Cull(Node):
    by: tuple
    trap: Trap

    kind, ports, is_cross_row = "cull", ("main", "removed"), True

    def config(self):
        rules = {"many": "count(*) > 2", "trap": f"sum({self.trap.cxl()}) > 1000"}
        rules = [{"name": name, "drop_group_when": condition} for name, condition in rules.items()]
        return {"partition_by": list(self.by), "removed_to": "removed", "rules": rules}

    def run(self, pass_, rows):
        ports = {port: [] for port in self.ports}
        for group in grouped(rows, lambda row: row.key(self.by)).values():
            if any(self.trap(row.v) for row in group):
                for row in group:
                    pass_.fail(self, row)
            else:
                ports["removed" if len(group) > 2 else "main"] += group
        return ports


@dataclass(eq=False)
class Reshape(Node):
    by: tuple
    trap: Trap

    kind, is_cross_row = "reshape", True
    stage = property(lambda self: f"reshape:{self.name}:odd")

    def config(self):
        rule = {
            "name": "odd",
            "when": f"(v + 0 * ({self.trap.cxl()})) % 2 == 1",
            "mutate": {"set": {"v": "v + 1"}},
            "synthesize": {"copy_from": "trigger", "overrides": {"v": "v * 2"}},
        }
        return {"partition_by": list(self.by), "rules": [rule]}

    def run(self, pass_, rows):
        output = []
        for group in grouped(rows, lambda row: tuple(part or None for part in row.key(self.by))).values():
            if faults := [place for place, row in enumerate(group) if self.trap(row.v)]:
                for place, row in enumerate(group):
                    pass_.fail(self, row, is_trigger=place == faults[0])
            else:
                output += [replace(row, v=row.v + row.v % 2) if row.v else row for row in group]
                output += [replace(row, v=row.v * 2) for row in group if row.v and row.v % 2]
        return output


@dataclass(eq=False)
class Sink(Node):
    policy: str | None = None
    is_narrow: bool = False  # `v` has room for two digits

    kind, ports = "sink", ()
    stage = property(lambda self: f"output:{self.name}")

    def config(self):
        config = {"path": f"{self.name}.csv", "correlation_fanout_policy": self.policy, "exclude": ["t"]}
        schema = [{"name": name, "type": "string", "width": 9} for name in COLUMNS[:3]]
        narrow = {"type": "fixed_width", "schema": [*schema, {"name": "v", "type": "int", "width": 2}]}
        return config | narrow if self.is_narrow else config

    def run(self, pass_, rows):
        return pass_.sift(self, rows, lambda value: self.is_narrow and (value or 0) > 99)
