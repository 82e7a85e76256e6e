"""An engine that runs in a Python environment of its own."""
