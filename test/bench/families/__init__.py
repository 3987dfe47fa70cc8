"""A module per family of methods, each with a list named WORKLOADS."""
