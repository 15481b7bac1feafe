"""Encodes long texts with a BPE tokenizer that has no pre-tokenizer."""

import random
import time

from tokenizers import Tokenizer, models

LETTERS = "abcdefghijklmnop "
vocabulary = {letter: number for number, letter in enumerate(LETTERS)}
merges = [("a", "b"), ("c", "d"), ("e", "f")]
for left, right in merges:
    vocabulary[left + right] = len(vocabulary)
tokenizer = Tokenizer(models.BPE(vocabulary, merges))
body = "".join(random.Random(0).choices(LETTERS, k=30_000))


def count_tokens(text):
    return len(tokenizer.encode(text).ids)


total = 0
for number in range(300):
    total += count_tokens(body[number:] + body[:number])
    time.sleep(0.01)
print(total)
