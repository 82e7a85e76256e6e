"""Re-voicing one utterance: takes, their fit to the slot, the gates and the splice."""
