"""Runs compiled snippets in turn, as a notebook or a plug-in loader does.
Only the last one leaks."""

import sys
import time

fixed = "--fixed" in sys.argv
SIZE, kept, scratch = 1 << 20, [], []


def run(name, source):
    exec(compile(source, name + ".py", "exec"))


for _step in range(200):
    run("harmless", "scratch.append(b'x' * SIZE)")
    scratch.clear()
for _step in range(200):
    run("the_leak", "kept.append(b'x' * SIZE)")
    if fixed:
        kept.clear()
    time.sleep(0.03)
