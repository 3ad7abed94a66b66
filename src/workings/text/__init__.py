"""Users' text: files in any encoding, pasted matrices, tokenizers and token labels."""
