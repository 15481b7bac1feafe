"""The figures of a comparison, and their table."""

from collections.abc import Iterable

RATIO_CELL = "{ratio:.2f} ({low:.2f}-{high:.2f})"
MEMORY_CELL = "{peak_mib:.0f} / {between_steps_mib:.0f} / {at_rest_mib:.0f}"

Figures = dict[str, float]
Results = dict[str, dict[str, Figures]]  # By workload, then set-up.


def print_table(setups: Iterable[str], results: Results, cell: str) -> None:
    """In Markdown, with a row for each set-up. `cell` is a format for its figures."""
    print("| |", " | ".join(results), "|")
    print("|---" * (len(results) + 1) + "|")
    for name in setups:
        cells = (cell.format(**summary[name]) for summary in results.values())
        print("|", name, "|", " | ".join(cells), "|")
