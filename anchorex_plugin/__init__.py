"""Proven rules and short reasons for a model's predictions, anchored in rows that you trust."""

import lazy_loader

# The names in __init__.pyi are imported on first use, so that `anchorex --help` stays quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
