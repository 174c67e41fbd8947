"""A run's folder: TensorBoard, results, checkpoints and progress."""
