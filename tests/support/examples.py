"""The examples of the docs, to be run as they are printed. Each names its file in its first line."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def save_examples(page, folder):
    for source, name in re.findall(r"```\w+\n(# (\S+)\n.*?)```", (ROOT / page).read_text(), re.DOTALL):
        (folder / name).write_text(source)
