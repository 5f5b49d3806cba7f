"""The `options` of a CSV Source."""

from holdback.config import Model
from holdback.errors import Refused
from holdback.formats.schema import Count


class Options(Model, frozen=True):
    delimiter: str | None = None
    quote_char: str = '"'
    has_header: bool = True
    encoding: str = "utf-8"
    decimal_separator: str = "."
    thousands_separator: str | None = None
    skip_rows: Count = 0
    skip_footer: Count = 0
    null_values: list[str] = []

    def check(self) -> None:
        for key in ("delimiter", "quote_char"):
            value = getattr(self, key)
            if value is not None and (len(value) != 1 or not value.isascii() or value in "\r\n"):
                remedy = 'write it in double quotes, as in ";" or "\\t"'
                raise Refused(f"`{key}` must be one ASCII character, and not a line end", at=value, remedy=remedy)
        if self.delimiter == self.quote_char:
            raise Refused("`delimiter` and `quote_char` are the same", at=self.delimiter, remedy="change one of them")
        for key in ("decimal_separator", "thousands_separator"):
            value = getattr(self, key)
            if value is not None and (len(value) != 1 or value.isalnum() or value in "+-"):
                fault = f"`{key}` must be one character, and not a letter, digit or sign"
                raise Refused(fault, at=value, remedy='write it in quotes, as in ","')
        if self.decimal_separator == self.thousands_separator:
            fault = "`decimal_separator` and `thousands_separator` are the same"
            raise Refused(fault, at=self.thousands_separator, remedy='for 1.234,50 set them to "," and "."')
