"""Count product titles that mention a brand, a batch at a time."""

import sys

import numpy as np

WORDS = np.array(
    [
        "acme",
        "steel",
        "garden",
        "hose",
        "blue",
        "large",
        "kitchen",
        "lamp",
        "oak",
        "cable",
        "pack",
        "mini",
    ]
)
BATCH = 500


def read_titles(rng):
    rows = rng.choice(WORDS, (BATCH, 8)).tolist()
    return np.array([" ".join(word.title() for word in row) for row in rows])


def main():
    rng = np.random.default_rng(0)
    titles = np.empty(BATCH, dtype=np.dtypes.StringDType())
    hits = 0
    for _ in range(5500):
        batch = read_titles(rng)
        titles[np.arange(BATCH)] = batch.tolist() if "--fixed" in sys.argv else batch
        hits += (np.strings.find(titles, "Acme") >= 0).sum()
    print(hits)


main()
