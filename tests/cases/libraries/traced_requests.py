"""Handle scoring requests, each inside an OpenTelemetry span."""

import time

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

trace.set_tracer_provider(TracerProvider())


def handle(request):
    tracer = trace.get_tracer("scoring")
    with tracer.start_as_current_span("score") as span:
        span.set_attribute("request", request)
        return request % 7


total = 0
for batch in range(1000):
    for request in range(150):
        total += handle(batch * 150 + request)
    time.sleep(0.003)
print(total)
