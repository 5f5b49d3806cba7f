"""How a memory limit is shared out."""

from typing import Self

from msgspec import Struct

MIB = 1 << 20
PROCESS_BYTES = 110 * MIB  # Python and its libraries, before any row is read
LEAST_WORKING_BYTES = 24 * MIB
LEAST_MEMORY = 128 * MIB
COLUMN_BYTES = 40 << 10  # of expressions and buffers for each column of the widest node, however few rows there are
THREAD_BYTES = 48 * MIB  # with less than this each, more threads only mean smaller and slower batches


class Limits(Struct, frozen=True):
    threads: int
    block_bytes: int  # of an input file, read by one task
    batch_bytes: int  # of columns, for row-wise work
    bucket_bytes: int  # of columns that one task sorts, folds or joins against
    held_bytes: int  # of parked columns in memory; the rest spill
    shared_bytes: int = 0  # of a table that every task looks rows up in, if that is more than a bucket
    crowded_bytes: int = 1 << 62  # once the process has grown by this much, tasks run one at a time
    piece_bytes: int = 110 << 10  # the least that is worth a write, a read and a record when a batch is dealt

    @property
    def fold_bytes(self) -> int:
        """Of rows that are folded before they are dealt. The more there are, the more of them share a key."""
        return self.bucket_bytes * 8 // 5

    @classmethod
    def within(cls, memory: int, threads: int, lean_allocator: bool) -> Self:
        """Unless `allocator.py` has set it up, the allocator keeps nearly as much again as is used."""
        working = max(memory - PROCESS_BYTES, LEAST_WORKING_BYTES)
        threads = max(1, min(threads, working // THREAD_BYTES))
        share = (working if lean_allocator else working * 4 // 7) // threads
        block = min(share // 27, 12 * MIB)
        bucket = min(share // 8, 64 * MIB)
        return cls(threads, block, 2 * block, bucket, working // 16, working // 6, working * 3 // 4)
