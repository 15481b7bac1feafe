"""Count the words on each page of a long PDF report."""

import io
import random
import sys

import pdfplumber
from reportlab.pdfgen.canvas import Canvas

WORDS = [
    "revenue",
    "margin",
    "outlook",
    "quarter",
    "segment",
    "growth",
    "costs",
    "capital",
    "risk",
    "debt",
]


def make_report(pages):
    rng = random.Random(0)
    stream = io.BytesIO()
    canvas = Canvas(stream)
    for _ in range(pages):
        for line in range(20):
            canvas.drawString(50, 780 - 16 * line, " ".join(rng.choices(WORDS, k=10)))
        canvas.showPage()
    canvas.save()
    return stream


def main():
    words = 0
    with pdfplumber.open(make_report(160)) as pdf:
        for page in pdf.pages:
            words += len(page.extract_text().split())
            page.flush_cache()
            if "--fixed" in sys.argv:
                page.get_textmap.cache_clear()
    print(words)


main()
