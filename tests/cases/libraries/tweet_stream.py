"""Tokenize batches of short posts full of handles and hashtags with a blank spaCy pipeline."""

import contextlib
import random
import sys
import time

import spacy

nlp = spacy.blank("en")
rng = random.Random(0)
scope = nlp.memory_zone if "--fixed" in sys.argv else contextlib.nullcontext


def post():
    tags = " ".join(f"tag{rng.getrandbits(48):x}" for _ in range(8))
    return f"thanks @user{rng.getrandbits(40):x} for the news about {tags}"


tokens = 0
for _ in range(500):
    posts = [post() for _ in range(60)]
    with scope():
        for doc in nlp.pipe(posts):
            tokens += len(doc)
    time.sleep(0.005)
print(tokens)
