"""One training script a peer, run by that peer's interpreter with a `Job` as its argument."""
