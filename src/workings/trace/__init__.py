"""A forward pass recorded as a lazy graph of named steps."""
