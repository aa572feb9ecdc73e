"""The compiled checker: branch and bound over the leaves that a box can reach."""
