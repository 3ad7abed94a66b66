"""One neutral document model, what is built into it, and a writer for each format."""
