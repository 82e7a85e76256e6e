"""One adapter a model, behind three small protocols. Only this package imports torch."""
