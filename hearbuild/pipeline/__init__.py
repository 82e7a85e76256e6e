"""The stages in order, and the Prefect flows that run them."""
