"""Engines run a program's branches. `base` is the interface, and `replay` the engine that defines it."""
