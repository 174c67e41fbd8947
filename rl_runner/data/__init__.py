"""Replay, sampling, and Minari datasets in and out."""
