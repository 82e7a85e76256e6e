"""Questions as programs over a timeline."""
