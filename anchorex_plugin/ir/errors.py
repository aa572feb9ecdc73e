"""The errors that anchorex raises, and the import of optional libraries."""

from collections.abc import Container, Iterable
from importlib import import_module
from types import ModuleType


class AnchorexError(Exception):
    """The root of every error that anchorex raises."""


class InputError(AnchorexError, ValueError):
    """Rows, labels, options or a rule file that cannot be used."""


class TheoryError(InputError):
    """A theory that is contradictory, or that a row breaks."""


class ModelError(AnchorexError, ValueError):
    """A model that is unfitted or damaged."""


class UnsupportedModelError(ModelError, TypeError):
    """A model, or a part of one, for which no rule can be proven."""

    def __str__(self) -> str:
        way_on = " ReasonExplainer gives measured reasons, without proofs, for any model that can predict."
        return super().__str__().replace(way_on, "") + way_on


class MissingFileError(AnchorexError, FileNotFoundError):
    """A path that holds no file."""


class MissingExtraError(AnchorexError, ImportError):
    """An optional library that is not installed."""


def expect(holds: object, fault: str) -> None:
    """Refuse a damaged model."""
    if not holds:
        raise ModelError(f"The model is damaged: {fault}.")


def expect_known(found: Iterable[str], known: Container[str], where: str) -> None:
    """Refuse what a later release of a library may have added, since it could change a prediction."""
    if unknown := sorted(name for name in found if name not in known):
        raise UnsupportedModelError(
            f"{where} has {', '.join(map(repr, unknown[:5]))}, which this release of anchorex does not know and which "
            "could change a prediction. A later release may read it."
        )


def require(module: str) -> ModuleType:
    """Import an optional library, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        library = module.partition(".")[0]
        raise MissingExtraError(f"This needs {library}. Install it with: pip install {library}") from error
