"""The first rows of each chunk are kept, and they are views of the whole chunk."""

import time

import numpy as np
import pandas as pd

previews = []
for _ in range(130):
    chunk = pd.DataFrame(np.ones((16384, 8)))
    previews.append(chunk.iloc[:5])
    time.sleep(0.03)
