"""Reading and writing audio, loudness, pitch, clean speech and the spoken announcements."""
