"""What is kept between batches, and how it adds, merges and syncs."""
