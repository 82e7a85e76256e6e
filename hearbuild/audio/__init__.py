"""Audio as arrays of samples, with no model involved.

Start at `io`, which reads any media as 16 kHz mono and encodes FLAC and WAV. `measures` finds
loudness, silence, spectra and pitch. `clean_speech` finds where one speaker is heard alone, and
`announcements` holds the narrator's recorded words.
"""
