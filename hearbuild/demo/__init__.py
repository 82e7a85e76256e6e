"""A small made-up meeting, so that the whole pipeline can run with no corpus."""
