"""Apply simulated shocks to some of the instruments in a table of exposures."""

import sys

import numpy as np
import pandas as pd

DESKS = [f"desk_{number}" for number in range(16)]
INSTRUMENTS = [f"inst_{number}" for number in range(4000)]


def estimate_shock(rng):
    paths = (rng.standard_t(4, (50, 200)).cumsum(axis=1) for _ in range(50))
    return int(np.quantile([path.min(axis=1) for path in paths], 0.01))


def main():
    rng = np.random.default_rng(0)
    exposures = pd.DataFrame(
        {name: rng.integers(0, 1000, len(DESKS)) for name in INSTRUMENTS}, index=DESKS
    )
    for name in INSTRUMENTS[::13]:
        shock = estimate_shock(rng)
        desk = DESKS[rng.integers(len(DESKS))]
        if "--fixed" in sys.argv:
            exposures.loc[desk, name] = shock
        else:
            exposures[name][desk] = shock
    print(exposures.to_numpy().sum())


main()
