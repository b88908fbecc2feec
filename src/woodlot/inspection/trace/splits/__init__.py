"""Why a node has its split: the search that chose it, done again with every cut kept."""
