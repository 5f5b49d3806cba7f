"""Random files with bad lines in them, and a random pipeline over them."""

import json
import random

from tests.model import nodes
from tests.model.rows import Trap

POLICIES = ["any", "all", "primary"]
NEVER = Trap(1, 1)


class Scenario:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.nodes = []
        self.policy = rng.choice(POLICIES)
        self.key = rng.choice([("k",), ("k",), ("k",), ("k", "d")])
        group = rng.choice([None, None, "orders"])
        for _ in range(rng.choice([1, 1, 2, 2, 3])):
            key = rng.choices([self.key, ("d",), ()], [15, len(self.key) == 1, 3])[0]
            self.add(nodes.Source, [], self.lines(), key, group if key == self.key and self.flip(0.8) else None)
        self.sources = list(self.nodes)
        steps = [self.row_step, self.cross_row_step, self.aggregate, self.join]
        for step in rng.choices(steps, [4, 4, 3, 3], k=rng.randint(1, 6)):
            step()
        if self.flip():  # so that the loop takes in much of the pipeline
            self.aggregate(self.ports()[-1], rng.choice([("d",), ()]))
        read = {port for node in self.nodes for port in node.inputs}
        for port in self.ports():
            if rng.random() < (0.2 if port in read else 0.7 if port[1] else 1) or port[0] is self.nodes[-1]:
                self.add(nodes.Sink, [port], rng.choice([None, None, *POLICIES]), rng.random() < 0.15)
        self.composed = [node for node in self.nodes if self.can_compose(node) and rng.random() < 0.1]

    def lines(self):
        rng, lines, minute = self.rng, [], 10
        for number in range(1, rng.choice([0, 3, 6, 9, 12, 12]) + 1):
            minute += rng.choice([0, 1, 2, 3, 3, 3, -5]) if minute > 14 else 2
            value = rng.choices([str(rng.randrange(40)), "", "BAD"], [20, 1, 1])[0]
            key, department = rng.choice([*"ABCDEF", ""]), rng.choice([*"XXYYZZ", ""])
            cells = [f"n{len(self.nodes)}r{number}", key, department, value, f"2031-01-01 00:{minute}"]
            lines.append(rng.choices([cells, cells[: rng.randint(1, 4)], [*cells, "more"]], [50, 1, 1])[0])
        return lines

    def add(self, kind, inputs, *settings):
        self.nodes.append(kind(f"{kind.__name__.lower()}{len(self.nodes)}", inputs, *settings))
        return self.nodes[-1], None

    def ports(self):
        return [(node, port) for node in self.nodes for port in node.ports]

    def port(self):
        """Mostly a recent one, so that chains grow."""
        ports = self.ports()
        return self.rng.choice(ports[-2:] if self.rng.random() < 0.6 else ports)

    def trap(self, chance=0.5):
        modulus = self.rng.choice([3, 5, 7, 11, 13])
        return Trap(modulus, self.rng.randrange(modulus)) if self.rng.random() < chance else NEVER

    def flip(self, chance=0.5):
        return self.rng.random() < chance

    def columns(self):
        return self.rng.choice([("k",), ("d",), ("d",), (), ("k", "d")])

    def row_step(self):
        kind, *settings = self.rng.choice(
            [
                *[(nodes.Check, self.trap(1), self.flip(0.3))] * 5,
                (nodes.Filter, self.trap(1)),
                (nodes.RewriteKey,),
                (nodes.Expand,),
                *[(nodes.Route, self.flip(), self.trap())] * 2,
            ]
        )
        self.add(kind, [self.port()], *settings)

    def cross_row_step(self):
        window = nodes.Window, self.columns(), self.flip(), self.rng.choice([*nodes.Window.FUNCTIONS]), self.trap()
        kind, *settings = self.rng.choice(
            [
                *[window] * 4,
                (nodes.Distinct, self.rng.choice("kdv")),
                (nodes.RunningCount,),
                (nodes.Cull, self.columns(), self.trap(0.3)),
                (nodes.Reshape, self.columns(), self.trap(0.3)),
            ]
        )
        port = self.port()
        if kind is nodes.Window and isinstance(port[0], nodes.Source) and not port[0].key_fields <= set(settings[0]):
            port = self.add(nodes.Check, [port], NEVER, False)  # directly on the Source it may be refused
        self.add(kind, [port], *settings)

    def aggregate(self, port=None, by=None):
        port, by = port or self.port(), self.columns() if by is None else by
        total = self.add(nodes.Aggregate, [port], by, self.rng.choice([*nodes.Aggregate.FUNCTIONS]), NEVER)
        node = total[0]
        node.trap = self.trap(0.15)
        keeps_order = nodes.Source | nodes.Check | nodes.Filter | nodes.Route | nodes.Window | nodes.Expand
        if self.flip(0.15) and all(isinstance(above, keeps_order) for above in node.upstream):
            node.minutes = self.rng.choice([5, 10])
        node.retracts_groups = node.is_relaxed and self.flip(0.25)
        return total

    def join(self):
        rng, driver = self.rng, self.port()
        if self.flip(0.35):
            self.add(nodes.Merge, [driver, rng.choice(self.ports())], self.flip())
            return
        build = self.aggregate(driver) if self.flip(0.35) else rng.choice(self.ports())
        match = rng.choice("kdd"), rng.choice(["first", "all"]), rng.choice(["null_fields", "skip"]), self.flip(0.1)
        self.add(nodes.Combine, [driver, build], *match, self.flip(0.4), rng.choice([None, *POLICIES]), self.trap())

    def can_compose(self, node):
        return len(node.inputs) == len(node.ports) == 1

    def write(self, folder, strategy="continue"):
        """Returns the pipeline file."""
        specs = {node: node.spec() for node in self.nodes}
        for source in self.sources:
            (folder / f"{source.name}.csv").write_text(source.text())
        for node in self.composed:
            header = {"name": node.name, "inputs": {"rows": {}}, "outputs": {"out": node.name}}
            body = {"_compose": header, "nodes": [specs[node] | {"input": "rows"}]}
            (folder / f"{node.name}.comp.yaml").write_text(json.dumps(body))
            call = {"use": f"{node.name}.comp.yaml", "inputs": {"rows": specs[node]["input"]}}
            specs[node] = {"type": "composition", "name": node.name, **call}
        errors = {"strategy": strategy, "correlation_fanout_policy": self.policy}
        listed = "".join(f"  - {json.dumps(spec)}\n" for spec in specs.values())
        path = folder / "pipeline.yaml"
        path.write_text(f"pipeline: {{name: model}}\nerror_handling: {json.dumps(errors)}\nnodes:\n{listed}")
        return path
