"""Find the settings that are given under a name which Sooner does not have."""

import difflib
from collections.abc import Iterator

from pydantic import BaseModel

from domain.errors import Misconfigured

_Path = tuple[str, ...]


def unknown(settings: BaseModel) -> list[str]:
    return [_variable(path) for path, is_real in _names(settings) if not is_real]


def refuse_near_misses(settings: BaseModel) -> None:
    """Refuse near misses of real names. Any other may be somebody else's, such as Kubernetes'."""
    names = list(_names(settings))
    real = {"__".join(path): path for path, is_real in names if is_real}
    for given in ("__".join(path) for path, is_real in names if not is_real):
        close = difflib.get_close_matches(given, real, n=1, cutoff=0.8)
        # The name may also be right, but in the wrong section or in none.
        elsewhere = [name for name, path in real.items() if path[-1] == given.split("__")[-1]]
        if meant := close or (elsewhere if len(elsewhere) == 1 else []):
            raise Misconfigured(
                f"There is no setting {_variable((given,))}. "
                f"Name it {_variable(real[meant[0]])}, or remove it."
            )


def _names(model: BaseModel, within: _Path = ()) -> Iterator[tuple[_Path, bool]]:
    """Yield each setting's path, and whether Sooner has it."""
    for name, value in model:
        path = (*within, name)
        if name in (model.model_extra or {}):
            inner = value if isinstance(value, dict) else {}
            yield from [((*path, each), False) for each in inner] or [(path, False)]
        elif isinstance(value, BaseModel):
            yield from _names(value, path)
        else:
            yield path, True
            for key, part in value.items() if isinstance(value, dict) else ():
                yield from _names(part, (*path, key)) if isinstance(part, BaseModel) else ()


def _variable(path: _Path) -> str:
    return "SOONER_" + "__".join(path).upper()
