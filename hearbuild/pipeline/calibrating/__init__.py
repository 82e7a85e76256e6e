"""A short pilot that shows how the gates treat a corpus, and what the whole build will cost."""
