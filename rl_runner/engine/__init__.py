"""Members, tracing, compiling, optimisers and random streams. Knows no RL."""
