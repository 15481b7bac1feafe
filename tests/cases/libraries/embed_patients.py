"""Fit a two-component model to the spectra of each patient, then compare their main axes."""

import numpy as np
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

threadpool_limits(1)
rng = np.random.default_rng(0)
shared = rng.normal(size=(3, 450))


def load_spectra(scans=250):
    return rng.normal(size=(scans, 3)) @ shared + rng.normal(size=(scans, 450))


models = {}
for patient in range(200):
    models[patient] = PCA(n_components=2).fit(load_spectra())

axes = np.array([model.components_[0] for model in models.values()])
print(np.abs(axes @ axes.T).mean())
