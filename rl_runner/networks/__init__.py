"""Ordinary torch modules."""
