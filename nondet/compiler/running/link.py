"""Give written code the values of one search."""

from collections.abc import Hashable
from types import FunctionType, MethodType
from typing import Any

from nondet.base.locations import defined_at
from nondet.compiler.proof.shape import Unseen, Wrapper
from nondet.compiler.proof.survey import Survey
from nondet.compiler.proof.syntax import PREFIX
from nondet.compiler.runtime.iterators import Iterators
from nondet.compiler.runtime.trail import Trail
from nondet.compiler.unproved import Site, Unproved
from nondet.compiler.writing.module import Use, module_for
from nondet.engine.context import Context
from nondet.engine.instructions import Call, call_of


class Linked:
    """A program that has been proved, with its code ready to run."""

    def __init__(self, call: Call, use: Use, most_items: float) -> None:
        function, args = call.function, call.args
        if type(function) is MethodType:
            args, function = (function.__self__, *args), function.__func__
        if type(function) is not FunctionType:
            raise Unproved("it is no ordinary function")
        self.call = call_of(function, args, call.kwargs)
        self.survey = Survey(function, [*args, *call.kwargs.values()], most_items)
        self.module = module_for(self.survey.shape(), use)
        self.trail = Trail(self.survey, can_undo=use is not Use.TABLE)
        self.binders: dict[int, FunctionType] = {}

    def functions(
        self,
        context: Context,
        tables: dict[Hashable, Any] | None = None,
        one_way: int = 0,
        calls: object = None,
    ) -> list[Any]:
        """Return what each writer has written. The last three parameters are for tabled programs."""
        survey, trail, module = self.survey, self.trail, self.module
        iterators = Iterators(survey, context, trail.entries, module.may_change_dicts, module.may_delete_keys)
        trail.start(context)
        known = self._constants()
        values = [
            known[name]
            if name in known
            else getattr(trail if hasattr(trail, name[3:]) else iterators, name[3:])
            for name in module.needs
        ]
        twins, self.binders, *written = module.make(
            context, context.budget, trail.entries, tables, one_way, calls, *values
        )
        for number, made in (*twins.items(), *self.binders.items()):
            original = survey.functions[number].function
            made.__defaults__, made.__kwdefaults__ = original.__defaults__, original.__kwdefaults__
        trail.twins.update({survey.functions[number].function: twin for number, twin in twins.items()})
        return written

    def _constants(self) -> dict[str, Any]:
        survey, values = self.survey, []
        cached: dict[object, object] = {}
        known: dict[str, Any] = {
            f"{PREFIX}look": survey.watch.look if survey.watch.has_data else None,
            f"{PREFIX}outside": survey.objects,
            f"{PREFIX}classes": survey.classes,
        }
        for number, found in enumerate(survey.functions):
            known[f"{PREFIX}function{number}"] = found.function
            known[f"{PREFIX}code{number}"] = id(found.function.__code__)
            for value, meaning in zip(found.values, found.meanings, strict=True):
                is_cached = meaning.wrapper is Wrapper.CACHE and found.unseen is not Unseen.CACHED
                if is_cached:
                    value = cached.setdefault(
                        value, self.trail.cached(Site(defined_at(found.function)), value)
                    )
                values.append(value)
        known.update(
            (f"{PREFIX}method{index}", member) for index, member in enumerate(survey.methods.values())
        )
        return known | dict(zip(self.module.constants, values, strict=True))
