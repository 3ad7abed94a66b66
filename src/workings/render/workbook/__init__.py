"""A run as a spreadsheet whose formulas are live."""
