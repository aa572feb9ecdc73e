"""Can a signed sum of leaves reach a need inside a box? Branch and bound over the leaves that the box can reach."""

from anchorex_plugin.prover.compiled import Prover

__all__ = ["Prover"]
