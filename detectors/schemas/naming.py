"""The ways in which serialisers respell a field's name."""

import re


def snake_case(name: str) -> str:
    return re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def kebab_case(name: str) -> str:
    return snake_case(name).replace("_", "-")


def camel_case(name: str) -> str:
    """From snake case."""
    return re.sub(r"_+([a-z0-9])", lambda found: found[1].upper(), name)
