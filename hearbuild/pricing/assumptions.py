"""What the estimate of disk assumes, with its sources. docs/sizing.md has the same table."""

from hearbuild.pricing.ranges import Range
from hearbuild.settings.models import ModelSet
from hearbuild.settings.reading import Microphone

# Drawn for each that passes the gates, until a pilot has measured it.
TAKES_A_SWAP: dict[ModelSet, Range] = {
    "lite": Range(1.5, 3.2),  # measured: see "Yield" in benchmarks/README.md
    "full": Range(4, 12),  # a guess, since none of these models has run on real weights
}

# That the engine prepares for a voice: one, or all four where they are tried.
REFERENCES_A_VOICE = Range(1, 4)

# As 16 kHz FLAC, AMI's headset mix took 8,600 to 13,700, and read speech 16,700 to 17,400.
AUDIO_BYTES_A_SECOND = Range(8_600, 17_400)
_AMI_MIX_BYTES_A_SECOND = Range(8_600, 13_700)

# A raw take, the fitted one and their scores: 27,000 on AMI, and 39,000 on read speech.
TAKE_BYTES_A_SECOND = Range(27_000, 39_000)

# A prepared voice, for each second of its reference. Piper's is measured. XTTS stores 133 kB of
# latents for 30 s, and a server's voice is the 16-bit audio, as which any other engine is counted.
_VOICE_BYTES_A_SECOND = {"piper": 190_000, "xtts": 4_400, "xtts-fp32": 4_400, "server": 32_000}


def audio_bytes_a_second(corpus: str, microphone: Microphone) -> Range:
    is_known = (corpus, microphone) == ("ami", "mix")
    return _AMI_MIX_BYTES_A_SECOND if is_known else AUDIO_BYTES_A_SECOND


def voice_bytes_a_second(engine: str) -> float:
    return _VOICE_BYTES_A_SECOND.get(engine, _VOICE_BYTES_A_SECOND["server"])
