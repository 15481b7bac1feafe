"""Merge each day's call and message networks and measure the result."""

import random

from igraph import Graph

PEOPLE = 400


def load_network(rng, name):
    edges = [(rng.randrange(PEOPLE), rng.randrange(PEOPLE)) for _ in range(3000)]
    return Graph(n=PEOPLE, edges=edges, edge_attrs={name: [rng.random() for _ in edges]})


def main():
    rng = random.Random(0)
    total = 0.0
    days = 800
    for _ in range(days):
        calls = load_network(rng, "minutes")
        messages = load_network(rng, "length")
        contacts = calls.union(messages)
        total += contacts.transitivity_undirected()
    print(total / days)


main()
