"""Stream many small training samples into one tar archive."""

import io
import os
import sys
import tarfile
import time
from pathlib import Path

with Path(os.devnull).open("wb") as sink, tarfile.open(fileobj=sink, mode="w|") as archive:
    for batch in range(600):
        for item in range(500):
            caption = f"a photo of object {item} in scene {batch}".encode()
            info = tarfile.TarInfo(f"train/captions/scene-{batch:06d}/object-{item:06d}.txt")
            info.size = len(caption)
            archive.addfile(info, io.BytesIO(caption))
        if "--fixed" in sys.argv:
            archive.members.clear()
        time.sleep(0.004)
    print(archive.offset)
