"""Judging a dataset, and judging a model on it.

Of a dataset, `audit` shows that its answers cannot be guessed, and `listener`, with `ears`, that
they can be heard.

For a model, start at `evaluate`, which sends the prompts of `asking` to a function or a
`chat_server`. `predictions` reads the replies, and `scoring` or, for decision tracks, `tracks`
gives the figures.
"""
