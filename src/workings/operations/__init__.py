"""The closed set of operations, and the expression trees that describe their cells."""
