"""Arrays and options in, checked batches out."""
