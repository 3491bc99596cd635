"""Run ordinary asyncio code under every schedule that asyncio's own loop could give it."""

from nondet.aio.outside import io, later
from nondet.aio.runner import run

__all__ = ["io", "later", "run"]
