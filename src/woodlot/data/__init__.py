"""What users give us (tables, targets and weights), checked and turned into numbers."""
