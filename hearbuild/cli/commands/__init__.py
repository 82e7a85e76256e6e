"""One module a command. Each has a `command` function, and imports heavy code inside it."""
