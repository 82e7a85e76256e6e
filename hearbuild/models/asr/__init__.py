"""Whisper, for the word gate and for audio without a transcript."""
