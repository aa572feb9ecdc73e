"""The search for rules, in compiled kernels. It knows the IR, and nothing of frames, names or libraries."""
