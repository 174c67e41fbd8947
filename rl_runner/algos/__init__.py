"""Each algorithm is a pure update for a single agent."""
