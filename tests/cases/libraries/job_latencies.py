"""Record the latency of inference jobs in a Prometheus histogram."""

import random
import sys
import time
import uuid

from prometheus_client import Histogram

latency = Histogram("job_seconds", "Time per job", ["model", "job"])
rng = random.Random(0)
for _ in range(1400):
    for _ in range(25):
        model = rng.choice(["ranker", "embedder"])
        job = "all" if "--fixed" in sys.argv else uuid.uuid4().hex
        latency.labels(model, job).observe(rng.expovariate(5))
    time.sleep(0.008)
print("done")
