"""The errors that anchorex raises, and the import of optional libraries."""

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


class MissingFileError(AnchorexError, FileNotFoundError):
    """A path that holds no file."""


class MissingExtraError(AnchorexError, ImportError):
    """An optional library that is not installed."""


def require(module: str) -> ModuleType:
    """Import an optional library, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        library = module.partition(".")[0]
        raise MissingExtraError(f"This needs {library}. Install it with: pip install {library}") from error
