"""A note that a scheduler leaves, with what a page needs to lay it out."""

from typing import Literal, Self, TypeAlias

Mark: TypeAlias = Literal["", "race", "fault"]
"""A fault may also be a delay."""

RACE = "   <- "
"""In the text of a racing step, this comes before what it races for."""


class Told(str):
    """Its text says everything, and `actor` repeats which thread, task or host it is about."""

    actor: str = ""
    mark: Mark = ""

    @classmethod
    def of(cls, actor: str, text: str, mark: Mark = "") -> Self:
        told = cls(text)
        told.actor, told.mark = actor, mark
        return told

    def __str__(self) -> str:
        return self  # An engine makes a string of each note, which must not drop the rest.
