"""Fuzz the fixes file: python -m fuzz.fixes SECONDS [SEED].

Any file gives a run or a refusal, never another error. `holdback fix` leaves it as it is, or keeps all that it says.
"""

from contextlib import chdir
from pathlib import Path

import holdback
from fuzz.mutation import Target
from tests.report.fixes.harness import HEADER, pipeline, source

INPUTS = {
    "orders.csv": HEADER + "A,ENG,1,2\nA,ENG,x,2\nB,OPS\nC,OPS,0,1\n",
    "orders.ndjson": '{"id":"A","dept":"E","qty":1,"cost":2}\n{"id":"A","dept":"E","qty":"x","cost":2}\n{"id"\n{}\n',
    "orders.json": '[{"id":"A","dept":"E","qty":1,"cost":2}, {"id":"A","dept":"E","qty":[],"cost":2.5}, 3, {}]',
}
SEEDS = [
    b'source,row,column,now,check\norders,2,qty,3,\norders,3,*,"B,OPS,1,1",\norders,4,cost,<drop>,\n',
    b'Now;Row;Source;Column;note\r\n<empty>;1.0;orders;dept;x\r\n"{""id"":""B"",""qty"":1}";3;orders;*;\r\n',
    b"source,row,column,was,now,check\norders,2,qty,'=1,,h00\norders,2,id,,B,\norders,2,ID,,B,\n",
]
WORDS = ["\r\n", "\ufeff", "é", "<drop>", "<empty>", "orders", "qty", "cost", "check", "\norders,1,*,", "1e9", "nan"]
TOKENS = [*(bytes([byte]) for byte in b'"",,;\'\t\n *0129.-=[]{}\x00'), *(word.encode() for word in WORDS)]


def outcome():
    try:
        result = holdback.run("pipeline.yaml", fixes="fixes.csv", write=False)
    except holdback.Refused:
        return None
    return result.accounts.fixes_applied, result.outputs["out"].collect().rows()


def check(folder, variant, data):
    path, text = list(INPUTS.items())[variant]
    with chdir(folder):
        pipeline(source(path=path))
        Path(path).write_text(text)
        Path("fixes.csv").write_bytes(data)
        before = outcome()
        try:
            holdback.fix("pipeline.yaml")
        except holdback.Refused:
            assert before is None
            assert Path("fixes.csv").read_bytes() == data
        else:
            assert not data or outcome() == before


TARGET = Target(check, len(INPUTS), SEEDS, TOKENS)

if __name__ == "__main__":
    TARGET.main()
