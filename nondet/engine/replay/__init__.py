"""The replay engine, which defines all answers."""

from nondet.engine.replay.engine import Replay

__all__ = ["Replay"]
