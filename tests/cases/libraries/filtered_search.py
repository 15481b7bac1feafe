"""Search a faiss index, restricting each query to the documents its user may see."""

import sys
import time

import faiss
import numpy as np

faiss.omp_set_num_threads(1)
rng = np.random.default_rng(0)
index = faiss.IndexFlatL2(16)
index.add(rng.random((20_000, 16), dtype=np.float32))
found = 0
for _ in range(1500):
    allowed = rng.choice(index.ntotal, 3000, replace=False)
    selector = faiss.IDSelectorBatch(allowed)
    params = faiss.SearchParameters(sel=selector)
    if "--fixed" in sys.argv:
        selector.this.own(True)
    _, ids = index.search(rng.random((1, 16), dtype=np.float32), 5, params=params)
    found += int((ids >= 0).sum())
    time.sleep(0.008)
print(found)
