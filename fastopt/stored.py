"""The pickle format of results and factors."""

from typing import Any, ClassVar


class Stored:
    """A base for public classes whose pickles other machines and later releases can open.

    A pickle holds the class's public name, a format number, and the dictionary from `_state`.
    That may contain only built-in values, NumPy arrays and other public classes. A class whose
    state changes raises its `_format`, and converts the older states in `_restore`.
    """

    __slots__ = ()
    _format: ClassVar[int] = 1

    def __init_subclass__(cls) -> None:
        # Pickles name `fastopt.X`, so that the files inside the package can move.
        if cls.__module__.startswith("fastopt."):
            cls.__module__ = "fastopt"

    def _state(self) -> dict[str, Any]:
        return dict(vars(self))

    def _restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __getstate__(self) -> tuple[int, dict[str, Any]]:
        return self._format, self._state()

    def __setstate__(self, stored: tuple[int, dict[str, Any]]) -> None:
        number, state = stored
        if number > self._format:
            raise ValueError(
                f"This {type(self).__name__} was stored in format {number} by a later release, "
                f"and this one reads up to format {self._format}. Upgrade fastopt."
            )
        self._restore(state)
