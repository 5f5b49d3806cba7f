"""What steps count. The topic of a count is the step's number, one of these, and any detail named here."""

from enum import StrEnum, auto


class Count(StrEnum):
    IN = auto()  # by the index of the feed
    CREATED = auto()
    FAILED = auto()  # by the step that the rows descend from
    FOLDED = auto()
    WRITTEN = auto()
    CONDEMNED = auto()
    DROPPED = auto()  # by cause
    RETRACTED = auto()  # by the index of the feed
    UNREAD = auto()  # by port
    REMARKED = auto()  # by sentence
    MISTYPED = auto()
    UNREADABLE = auto()  # by the column of a control total
