"""Random models from every adapter, with their rules judged by the library alone."""
