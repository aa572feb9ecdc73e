"""The former name of `cache`."""

import sys

from anchorex_plugin.engine import cache

sys.modules[__name__] = cache
