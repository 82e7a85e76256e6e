"""Words that are said letter by letter."""

import re

# AMI writes T_V_ and T_V_s; ICSI writes O_K, P_Z_Ms and C_one.
_LETTERS = re.compile(r"(?<![A-Za-z])(?:[A-Za-z]_)+(?:[A-Z](?![A-Z]))?")
_SUFFIX = re.compile(r"'?s\b")


def join_letters(word: str) -> tuple[str, str | None]:
    """The written form, and the spoken one where it differs: `T_V_s` gives `TVs` and `T V's`."""
    if "_" not in word:
        return word, None

    def join(match: re.Match[str]) -> str:
        rest = word[match.end() :]
        goes_on = rest[:1].islower() and not _SUFFIX.match(rest)
        return match[0].replace("_", "") + ("-" if goes_on else "")

    def spell(match: re.Match[str]) -> str:
        letters = " ".join(match[0].replace("_", "").upper())
        rest = word[match.end() :]
        if _SUFFIX.match(rest):
            return letters + ("'" if rest[0] == "s" else "")
        return letters + (" " if rest[:1].isalnum() else "")

    written = _LETTERS.sub(join, word).replace("_", "")
    spoken = "okay" if written == "OK" else _LETTERS.sub(spell, word).replace("_", " ").strip()
    return written, None if spoken == written else spoken
