"""What is published: prompts, shards, records, card and manifest."""
