"""The Transformer itself: its options, its parameters and its one forward pass."""
