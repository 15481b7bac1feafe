"""Look up the EPSG code for the coordinate system of each uploaded map layer."""

import random
from collections import Counter

from pyproj import CRS


def main():
    rng = random.Random(0)
    definitions = [CRS.from_epsg(32600 + zone).to_wkt() for zone in range(28, 38)]
    codes = Counter()
    for _ in range(10_000):
        crs = CRS.from_wkt(rng.choice(definitions))
        codes[crs.to_epsg()] += 1
    print(codes.most_common(1))


main()
