"""The work folder, the cache, locks, and files that appear whole or not at all."""
