"""The size of a program, in tokens."""

import io
import tokenize
from pathlib import Path

#: Text and data count by their length, or a program could hide in one string.
BYTES_PER_TOKEN = 16

_LAYOUT = {tokenize.COMMENT, tokenize.NL, tokenize.NEWLINE, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER}


def source_tokens(source: str) -> int:
    try:
        tokens = list(tokenize.generate_tokens(io.StringIO(source).readline))
    except (tokenize.TokenError, SyntaxError):  # a peer may leave rubbish in a file that nothing imports
        return len(source) // BYTES_PER_TOKEN
    text = sum(len(token.string) // BYTES_PER_TOKEN for token in tokens if token.type == tokenize.STRING)
    return text + sum(token.type not in _LAYOUT for token in tokens)


def project_tokens(folder: Path) -> int:
    """Python files only: configs and data are free, which favours the peers."""
    return sum(source_tokens(path.read_text(errors="replace")) for path in folder.rglob("*.py"))


def result_tokens(out: Path) -> int:
    data = sum(path.stat().st_size for path in (out / "data").rglob("*") if path.is_file())
    return source_tokens((out / "repro.py").read_text()) + data // BYTES_PER_TOKEN
