"""Each feature on a small and a large input, in sections that can be run alone."""
