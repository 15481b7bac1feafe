"""Compile candidate formulas over named features and keep the one that fits best."""

import random

import sympy

FEATURES = [
    f"{place}_{measure}_rolling_mean_over_the_last_{hours}_hours_minus_seasonal_baseline_zscore"
    for place in ("turbine_inlet", "compressor_outlet")
    for measure in ("temperature", "pressure")
    for hours in (6, 24)
]


def propose(rng):
    names = rng.choices(FEATURES, k=144)
    return " + ".join(f"{a}*{b}" for a, b in zip(names[::2], names[1::2], strict=True))


def main():
    rng = random.Random(0)
    sample = [rng.random() for _ in FEATURES]
    best = float("inf")
    for _ in range(4800):
        formula = propose(rng)
        model = sympy.lambdify(FEATURES, formula, "math")
        best = min(best, abs(model(*sample) - 25))
    print(best)


main()
