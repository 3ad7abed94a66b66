"""What is said about a trace, as data that every renderer lays out."""
