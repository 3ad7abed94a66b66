"""Pretrained checkpoints in the Hugging Face layout. Each family is data over one loader."""
