"""Features timed on a usual input and on ten times as much. Run: python -m bench wide [--only PART] [--each]"""

import argparse
import tempfile

from bench import wide_clients, wide_parts
from bench.stack import machine, running_stack
from bench.wide_meter import Figure, Figures, Meter

FASTER_THAN_THE_JOB = 15  # Ten times the input should cost ten times at most; the rest is room for noise.
# Those that only read come first, so that they see the same data when they run alone.
PARTS = {
    "reading": wide_parts.time_reading,
    "console": wide_clients.time_console,
    "door": wide_clients.time_door,
    "commands": wide_clients.time_commands,
    "files": wide_parts.time_files,
    "actions": wide_parts.time_actions,
    "configuration": wide_parts.time_configuration,
    "library": wide_clients.time_library,
    "retention": wide_parts.time_retention,
    "start": wide_clients.time_starting,
}


def measure(items: int, parts: list[str]) -> Figures:
    with tempfile.TemporaryDirectory() as folder, running_stack() as stack:
        meter = Meter(stack, folder, items)
        for part in parts:
            PARTS[part](meter)
    return meter.figures


def line(row: str, usual: dict[str, Figure], large: dict[str, Figure]) -> str:
    slowest = max(large, key=large.get)
    growth = max(large[case].seconds / usual[case].seconds for case in large)
    memory = (max(figure.megabytes for figure in cases.values()) for cases in (usual, large))
    return (
        f"| {row} | {len(large)} | {slowest} | {usual[slowest].seconds:.3f} | {large[slowest].seconds:.3f} "
        f"| {growth:.1f}{' (too steep)' * (growth > FASTER_THAN_THE_JOB)} | {'{:.0f}, {:.0f}'.format(*memory)} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=10_000, help="the usual size, 2,000 to 10,000")
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument("--each", action="store_true", help="a line for each case, not just the slowest of its kind")
    options = parser.parse_args()
    items = options.items
    usual, large = (measure(items * times, options.only or list(PARTS)) for times in (1, 10))
    print(
        f"{machine()}.\nUsual is {items:,} items, {items // 100:,} queues and {items * 3 // 1000} schedules; large is "
        "ten times that. Growth and memory are the worst of a\nline's cases. Memory is what the server's peak adds to "
        "its level before; for a command or a start, that process's peak.\n\n"
        "| Work | Cases | The slowest | Usual, s | Large, s | Growth | MB, usual and large |\n"
        "| --- | ---: | --- | ---: | ---: | ---: | ---: |"
    )
    for row, cases in large.items():
        for shown in [{case: figure} for case, figure in cases.items()] if options.each else [cases]:
            print(line(row, {case: usual[row][case] for case in shown}, shown))


if __name__ == "__main__":
    main()
