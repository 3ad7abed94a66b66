"""Where a model comes from: worksheets, examples, checkpoints and saved runs."""
