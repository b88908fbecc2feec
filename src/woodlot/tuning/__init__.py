"""All that is chosen on validation rows around the loops: rounds, features and the blend."""
