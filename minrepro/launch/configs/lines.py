"""Files that are shrunk by lines: gin, INI, files of arguments, and any config that doesn't parse."""

import re
from collections.abc import Iterator, Mapping

from minrepro.launch.arguments import as_number, is_flag, is_override
from minrepro.launch.configs.base import Entry, Numbering, spliced

_LONGEST_VALUE = 200  # lines; a bracket that stays open for longer is taken for plain text

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_SECTION = re.compile(r"\[([^\],'\"]+)\]\s*$")
_ASSIGNMENT = re.compile(
    r"\s*(?P<name>-[\w.-]+(?=\s+[^\s=])|[^\s=:]+)(?:\s*[=:][ \t]*|\s+(?<=\s)(?=\S))(?P<value>.*?)(?:[ \t]+[#;].*)?\s*",
    re.DOTALL,
)
_STRING_OR_COMMENT = re.compile(r"""'[^']*'|"[^"]*"|#.*""")


class LineConfig:
    """Lines that are one value stay together: open brackets, a backslash, a flag with its value on the next line."""

    def __init__(self, text: str, holds_arguments: bool) -> None:
        self._text = text
        self._lines: dict[str, tuple[int, int]] = {}
        self._values: dict[str, tuple[int, int]] = {}
        numbered, section, entries = Numbering(), "", []
        for start, end in _statements(text, holds_arguments):
            label = " ".join(text[start:end].split())
            if header := _SECTION.match(label):
                section = f"{header[1]}."
                continue
            parts = _ASSIGNMENT.fullmatch(text, start, end)
            if parts and not (parts["name"][0] == "-" or text[parts.end("name") : parts.start("value")].strip()):
                parts = None  # such as `import x`
            name, value = (section + parts["name"], parts["value"]) if parts else (label, None)
            key = numbered(name if as_number(value) is not None else section + label)
            self._lines[key] = (start, end)
            if parts:
                self._values[key] = parts.span("value")
            entries.append(Entry("line", key, name, value, label))
        self.entries = tuple(entries)

    def edited(self, changes: Mapping[str, str | None]) -> str:
        splices = []
        for key, value in changes.items():
            if span := (self._lines if value is None else self._values).get(key):
                splices.append((*span, value or ""))
        return spliced(self._text, splices)


def _statements(text: str, holds_arguments: bool) -> Iterator[tuple[int, int]]:
    lines = list(_LINE.finditer(text))
    at = 0
    while at < len(lines):
        first, at = at, at + 1
        words = lines[first][0].strip()
        if not words or words.startswith(("#", ";", "//")):
            continue
        if holds_arguments:
            following = lines[at][0].strip() if at < len(lines) else ""
            bare = is_flag(words) and not re.search(r"[\s=]", words)
            at += bool(bare and following and not (is_flag(following) or is_override(following) or following[0] == "#"))
        elif words != "{":  # which opens a whole file of JSON
            at = _end_of_value([line[0] for line in lines[first : first + _LONGEST_VALUE]]) + first
        yield lines[first].start(), lines[at - 1].end()


def _end_of_value(lines: list[str]) -> int:
    depth = 0
    for count, line in enumerate(lines, 1):
        code = _STRING_OR_COMMENT.sub("", line).rstrip()
        depth += sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))
        if depth <= 0 and not code.endswith("\\"):
            return count
    return 1
