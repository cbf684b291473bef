"""Draws the README's picture from the coloured output of a real run.

python3 tools/readme_picture.py target/release/unplant
"""

import argparse
import os
import re
import subprocess
from html import escape
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PICTURE = ROOT / "docs/images/check.svg"
ARGUMENTS = ["check", "fixtures/quickstart/chat.json"]
CRITICAL = 13

STYLE = re.compile(r"\x1b\[(\d+)m")
RESET, BOLD = "0", "1"
COLOURS = {"91": "#ff7b72", "92": "#7ee787", "93": "#e3b341", "94": "#79c0ff"}
FONTS = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"
# In pixels. No common monospace font is wider than COLUMN at this size.
FONT_SIZE, COLUMN, ROW, MARGIN = 13, 7.9, 17, 16


def run(program: Path) -> str:
    """What a terminal would show: the command, then stdout and stderr."""
    done = subprocess.run(
        [program.resolve(), *ARGUMENTS],
        cwd=ROOT,
        env={"PATH": os.defpath, "CLICOLOR_FORCE": "1", "COLUMNS": "100"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    if done.returncode != CRITICAL:
        raise SystemExit(f"unplant exited with {done.returncode}:\n{done.stdout}")
    return f"$ unplant {' '.join(ARGUMENTS)}\n{done.stdout}"


def spans(line: str) -> str:
    """The line as SVG. No style outlasts its line."""
    first, *rest = STYLE.split(line)
    drawn, weight, fill = escape(first, quote=False), "", ""
    for code, text in zip(rest[::2], rest[1::2], strict=True):
        if code == RESET:
            weight = fill = ""
        elif code == BOLD:
            weight = ' font-weight="bold"'
        else:
            fill = f' fill="{COLOURS[code]}"'
        shown = escape(text, quote=False)
        drawn += f"<tspan{weight}{fill}>{shown}</tspan>" if shown and (weight or fill) else shown
    return drawn


def draw(screen: str) -> str:
    """One `<text>` on a line of its own for each line of the screen, which tests/cli/readme.rs reads back."""
    lines = screen.splitlines()
    width = round(max(len(STYLE.sub("", line)) for line in lines) * COLUMN) + 2 * MARGIN
    height = len(lines) * ROW + 2 * MARGIN
    texts = "".join(
        f'<text x="{MARGIN}" y="{MARGIN + FONT_SIZE + row * ROW}" xml:space="preserve">{spans(line)}</text>\n'
        for row, line in enumerate(lines)
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        f' font-family="{FONTS}" font-size="{FONT_SIZE}" fill="#e6edf3">\n'
        f'<rect width="{width}" height="{height}" rx="8" fill="#161b22"/>\n{texts}</svg>\n'
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the unplant binary")
    PICTURE.write_text(draw(run(parser.parse_args().program)), encoding="utf-8")


if __name__ == "__main__":
    main()
