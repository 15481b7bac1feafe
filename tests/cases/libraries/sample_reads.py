"""Keep the first few sequencing reads of every run for a preview table."""

import random
import sys

import polars as pl


def load_run(rng):
    reads = ["".join(rng.choices("ACGT", k=100)) for _ in range(2000)]
    return pl.DataFrame({"read": reads})


def main():
    rng = random.Random(0)
    previews = []
    for _ in range(600):
        run = load_run(rng)
        preview = run.head(5)
        if "--fixed" in sys.argv:
            preview = pl.DataFrame(preview.to_dict(as_series=False))
        previews.append(preview)
    print(pl.concat(previews).height)


main()
