"""The compiled search for one row's reason."""
