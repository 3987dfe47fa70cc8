"""The methods under test: those of every methods_<family>.py. Each test that suits any method reads them."""

from importlib import import_module
from pathlib import Path

import methods_kmeans
from method import Method

METHODS: list[Method] = [
    method
    for family in sorted(Path(__file__).parent.glob("methods_*.py"))
    for method in import_module(family.stem).METHODS
]

# Reading and writing rows is the same for every method, so one of them is enough to test each function.
FIRST_METHOD = methods_kmeans.METHODS[0]
