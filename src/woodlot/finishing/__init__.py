"""The steps that learn or check something once the trees are grown."""
