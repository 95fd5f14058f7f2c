"""What a spec says: its options, its YAML and its schema."""
