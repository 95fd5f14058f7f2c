"""A profile in words, and as a page of charts."""
