"""The seam for what outlasts a scheduler, but not its branch."""

from contextlib import ExitStack

from nondet.engine.context import Context
from nondet.engine.plugins import Plugin
from nondet.world.clocks import TickClock


class World(Plugin):
    """What the schedulers of one branch share. The first of them to ask makes it."""

    def __init__(self) -> None:
        self.clock = TickClock()
        self.undo = ExitStack()
        """It closes when the branch ends."""


def world_of(context: Context) -> World:
    if (world := context.plugins.find(World)) is None:
        world = context.attach(World())
        world.undo.callback(context.plugins.remove, world)
        context.streams.call_at_end_of_run(world.undo.close)
    return world
