"""Multirun grids: which jobs share a run, and where each run goes."""
