"""Speaker verifiers."""
