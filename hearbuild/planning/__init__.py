"""From transcripts to a plan: clips, questions, and the swaps that flip them."""
