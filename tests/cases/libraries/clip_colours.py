"""Find the most common colour in the first frame of many short video clips with PyAV."""

import collections
import gc
import io
import sys
import time

import av
import numpy as np

clip = io.BytesIO()
image = np.random.default_rng(0).integers(0, 256, (720, 1280, 3), dtype=np.uint8)
with av.open(clip, "w", format="mp4") as output:
    stream = output.add_stream("mpeg4", rate=25, width=1280, height=720)
    output.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
    output.mux(stream.encode())

for _ in range(80):
    with av.open(io.BytesIO(clip.getvalue())) as container:
        frame = next(container.decode(video=0))
        pixels = frame.to_ndarray(format="rgb24")[::6, ::6].reshape(-1, 3)
        colour = collections.Counter(zip(*pixels.T.tolist(), strict=False)).most_common(1)
    if "--fixed" in sys.argv:
        gc.collect()
    time.sleep(0.13)
print(colour)
