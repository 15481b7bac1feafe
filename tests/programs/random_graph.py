"""Builds a random graph of many kinds of object, prints what gc sees of it, and waits.

random_graph.py SEED
"""

import collections
import ctypes
import functools
import gc
import json
import random
import sys
import types
import weakref


class Plain:
    pass


class Slotted:
    __slots__ = ("__weakref__", "first", "second")


class Listed(list):
    pass


class Tupled(tuple):
    pass


class Counted(int):
    pass


def with_attributes(made, items):
    for number, item in enumerate(items):
        setattr(made, f"field{number}", item)
    return made


def with_dict(items):
    made = with_attributes(Plain(), items)
    made.has_dict = bool(vars(made))
    return made


def slotted(items):
    made = Slotted()
    made.first, made.second = items[0], items[-1]
    return made


def suspended(items, finish=False):
    def generate(first, last):
        for _ in [last]:
            yield first

    made = generate(items[0], items[-1])
    next(made)
    if finish:
        made.close()
    return made


def awaiting(items):
    @types.coroutine
    def pause():
        yield

    async def inner(item):
        await pause()

    async def outer(first, last):
        await inner(last)

    made = outer(items[0], items[-1])
    made.send(None)
    return made


def raised(items):
    def fail(first, last):
        raise ValueError(last)

    try:
        fail(items[0], items[-1])
    except ValueError as error:
        return error.with_traceback(error.__traceback__.tb_next)


def thinned(items):
    made = dict(enumerate(items * 3))
    for key in range(len(items) * 2):
        del made[key]
    return made


def rotated(items):
    made = collections.deque(items * 40)
    for _ in range(len(items) * 30):
        made.popleft()
    return made


def memoised(items):
    made = functools.cache(items.__getitem__)
    made(0)
    return made


MAKERS = [
    list,
    tuple,
    thinned,
    rotated,
    with_dict,
    slotted,
    suspended,
    awaiting,
    raised,
    memoised,
    lambda items: suspended(items, finish=True),
    lambda items: {f"key{number}": item for number, item in enumerate(items)},
    lambda items: collections.OrderedDict(enumerate(items)),
    lambda items: collections.defaultdict(lambda: items),
    lambda items: {with_attributes(Plain(), [item]) for item in items},
    lambda items: with_attributes(Plain(), items),
    lambda items: with_attributes(Listed(items[1:]), items[:1]),
    lambda items: with_attributes(Tupled(items[1:]), items[:1]),
    lambda items: with_attributes(Counted(1 << 70), items),
    lambda items: with_attributes(lambda: None, items),
    lambda items: functools.partial(print, *items),
    lambda items: types.MethodType(print, items),
    lambda items: iter(items),
]


def build(chance):
    # Each leaf is a large block, so that a census has it exactly.
    leaves = [bytes([number]) * (1 << 20) for number in range(40)]
    nodes = list(leaves)
    for _ in range(60):
        nodes.append(chance.choice(MAKERS)(chance.choices(nodes, k=chance.randint(1, 3))))
    for node in nodes:
        if type(node) is list:
            node.append(chance.choice(nodes))  # Cycles.
        if type(node) is Slotted:
            node.first = [node.first, weakref.ref(node)]
    return nodes[-12:]


def describe(roots):
    """What each object below the roots refers to, without classes, modules and their code."""
    shared = (type, types.ModuleType, types.CodeType, str)
    seen, waiting = {}, list(roots)
    while waiting:
        one = waiting.pop()
        if id(one) in seen:
            continue
        referents = [
            each
            for each in gc.get_referents(one)
            if not isinstance(each, shared)
            and id(each) not in map(id, (globals(), vars(__builtins__)))
        ]
        # From 3.13, gc goes straight to an instance's attributes, even if it has a dict.
        if type(one) is Plain and hasattr(one, "has_dict"):
            referents = [vars(one)]
        elif type(one) is dict:
            referents += [value for value in one.values() if not isinstance(value, shared)]
        seen[id(one)] = {"type": type(one).__name__, "referents": [id(each) for each in referents]}
        waiting += referents
    return seen


# The test is not this process's parent for the kernel, so under Yama it needs leave to read it.
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)
globals().update({f"root{at}": node for at, node in enumerate(build(random.Random(sys.argv[1])))})
gc.collect()
roots = {name: id(value) for name, value in globals().items() if name.startswith("root")}
print(json.dumps([roots, describe([globals()[name] for name in roots])]), flush=True)
sys.stdin.read()
