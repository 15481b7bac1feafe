"""Look up notes in an HDF5 file and count those that still hold the default text."""

import sys
import tempfile
import time

import h5py

template = b"No inspection has been recorded for this part. " * 80
with tempfile.TemporaryDirectory() as folder, h5py.File(f"{folder}/parts.h5", "w") as file:
    notes = file.create_dataset("notes", (100,), dtype=h5py.string_dtype(), fillvalue=template)
    notes[:50] = "Passed"
    untouched = 0
    for _ in range(500):
        for note in notes[:]:
            default = template if "--fixed" in sys.argv else notes.fillvalue
            untouched += note == default
        time.sleep(0.022)
print(untouched)
