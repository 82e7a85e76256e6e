"""One adapter a model, behind the protocols in `protocols`. Only this package imports torch."""
