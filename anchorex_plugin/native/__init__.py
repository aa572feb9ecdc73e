"""What kernels stand on: shared memory, bitsets, compilation, and a line back to Python."""
