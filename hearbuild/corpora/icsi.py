"""The ICSI Meeting Corpus, from its NXT annotations, its original MRT transcripts, or both.

NXT has timed words. MRT has segments of text, and alone has the microphones' channels, the speech
of unknown speakers and the transcribers' doubts.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from hearbuild.corpora import documents
from hearbuild.corpora.corpus import (
    Catalogue,
    Corpus,
    Credit,
    FileIndex,
    MissingError,
    RemoteAudio,
    Site,
    Source,
    corpus_root,
    safe_name,
    tracks_of,
)
from hearbuild.corpora.documents import MAX_TRANSCRIPT_BYTES, read_xml, span_at
from hearbuild.corpora.draft import LAUGH, Draft, is_laughing, is_singing
from hearbuild.corpora.tokens import (
    NO_TIME,
    Token,
    ends_sentence,
    join_letters,
    place_sound,
    place_words,
    split_punctuation,
    utterance_of,
)
from hearbuild.errors import InputError
from hearbuild.settings.groups import Microphone, ReadingSettings
from hearbuild.storage.files import read_text
from hearbuild.timeline import UNINTELLIGIBLE, Mark, Span

# Most meetings include a task of reading digits aloud, which is no conversation.
_DIGITS = re.compile(r"zero|oh?|one|two|three|four|five|six|seven|eight|nine", re.IGNORECASE)
_MIN_DIGITS = 4
_PASSER_BY = re.compile(r"..9\d\d")  # One of them is a speech synthesiser.
_BREATHING = re.compile(r"breath|mouth|sniff|swallow|closure|inhal|exhal|lip|click|tongue")
_UNWRITTEN_SPEECH = re.compile(
    r"utterance$|inaudible|untranscribed|not transcribed|unspecified|uncodeable (speech|word)"
)
_PIECE = re.compile(r"@+|[^\s@]+")
_TABLE_MICROPHONE = "c2"  # MRT's code for the kind that is read as "far"
_CLITIC = re.compile(r"""['"](s|re|m|ll|ve|d|t)""", re.IGNORECASE)
_CAPITALS = re.compile(r"[A-Z](?=[A-Z])|(?<=[A-Z])[A-Z]")


_OWN_FOLDERS = re.compile(
    r"icsiplus|icsi_original_transcripts|icsisignals|transcripts|words|segments|signals|doc"
    r"|icsi_(core|plus)_nxt|speech|nxt|sph|b[a-z]{2}\d{3}"
)
_HELD_OUT = {"dev": ("bmr021", "bns001"), "test": ("bmr013", "bmr018", "bro021")}
_USUAL_TABLE_CHANNEL = "chan6"
_LONGEST_LAST_SEGMENT_SECONDS = 300


@dataclass
class _IcsiSegment:
    """A stretch of one speaker's talk, from either NXT or MRT."""

    speaker: str | None
    span: Span
    is_digit_task: bool = False
    is_off_microphone: bool = False
    is_timed: bool = False  # whether any of its words has a time
    tokens: list[Token] = field(default_factory=list)
    sounds: list[tuple[int, str]] = field(default_factory=list)  # with the next token's index
    comments: list[str] = field(default_factory=list)
    has_noise: bool = False

    def note(self, tag: str, description: str) -> None:
        """Take in an element that holds no words."""
        description = description.lower()
        match tag.lower():
            case "vocalsound" if _UNWRITTEN_SPEECH.search(description):
                self.tokens.append(Token(UNINTELLIGIBLE))
            # A breath gives no voice away, and the headsets pick up thousands.
            case "vocalsound" if is_laughing(description) or not _BREATHING.search(description):
                self.sounds.append((len(self.tokens), description))
            case "comment" if description.startswith("uncodeable vocal"):
                self.sounds.append((len(self.tokens), "mumble"))
            case "comment":
                self.comments.append(description)
            case "nonvocalsound":
                self.has_noise = True


@dataclass(frozen=True)
class _MrtFile:
    """A meeting's original transcript, which alone says who wore which microphone."""

    segments: list[_IcsiSegment]
    channels: dict[str, set[str]]  # by speaker: every channel that they spoke into
    table_channels: list[str]

    def channels_of(self, microphone: Microphone) -> list[str]:
        """The channels whose audio is summed for this choice of microphone."""
        if microphone == "far":
            return self.table_channels[:1]
        return sorted(set().union(*self.channels.values()))


def icsi_split(meeting: str) -> str:
    """The standard split that a meeting is in."""
    return next((s for s, held in _HELD_OUT.items() if meeting.lower() in held), "train")


def _catalogue(folder: Path, settings: ReadingSettings) -> Catalogue:
    root = corpus_root(folder, _OWN_FOLDERS)
    # The core archive unpacks to a folder called ICSI, and users call its parent that too.
    if (root / "Words").is_dir() and root.name == "ICSI" and _has_neighbours(root):
        root = corpus_root(root.parent, _OWN_FOLDERS)
    files = FileIndex(root)
    nxt: dict[str, list[Path]] = defaultdict(list)
    for path in files.ending(".words.xml") if settings.icsi_form != "mrt" else ():
        if re.match(r"B[a-z]{2}\d{3}\.", path.name, re.IGNORECASE):
            nxt[path.name[:6].capitalize()].append(path)
    names = set(nxt)
    if settings.icsi_form != "nxt":
        names |= {path.stem.capitalize() for path in files.ending(".mrt")} - {"Preambles"}
    if not names:
        forms = {"nxt": "Words/*.words.xml", "mrt": "transcripts/*.mrt"}
        wanted = forms.get(settings.icsi_form, " or ".join(forms.values()))
        raise InputError(
            f"{folder}: holds no ICSI transcripts ({wanted}). Unpack them there, or run "
            f"`hearbuild download icsi {folder}`."
        )
    sources = [Source(n, icsi_split(n), partial(_read, n, nxt[n], files, settings)) for n in names]
    return Catalogue(sources)


def _has_neighbours(root: Path) -> bool:
    beside = ("ICSIsignals", "Signals", "speech", "ICSI_original_transcripts")
    is_wrapped = bool(_OWN_FOLDERS.fullmatch(root.parent.name.lower()))
    return is_wrapped or any((root.parent / name).is_dir() for name in beside)


def _list_audio(files: FileIndex, settings: ReadingSettings) -> RemoteAudio:
    offered: RemoteAudio = {}
    for path in files.ending(".mrt"):
        if path.stem == "preambles":
            continue
        name = safe_name(path.stem)
        places = [f"ICSIsignals/NXT/{name}.interaction.wav"]
        if settings.microphone != "mix":
            channels = _read_mrt(path).channels_of(settings.microphone)
            places = [f"ICSIsignals/SPH/{name}/{safe_name(channel)}.sph" for channel in channels]
        offered[name] = icsi_split(name), places
    return offered


ICSI = Corpus(
    name="icsi",
    credit=Credit(
        title="ICSI Meeting Corpus",
        citation="Janin et al. (2003), The ICSI Meeting Corpus",
        licence="CC BY 4.0",
    ),
    catalogue=_catalogue,
    hear_splits=("dev", "test"),
    site=Site(
        archives=(
            "ICSICorpusAnnotations/ICSI_core_NXT.zip",
            "ICSICorpusAnnotations/ICSI_original_transcripts.zip",
        ),
        list_audio=_list_audio,
    ),
)


def _read(name: str, words: list[Path], files: FileIndex, settings: ReadingSettings) -> Draft:
    """Reads one meeting. `words` are its NXT files; without any, the MRT gives the speech."""
    mrt_path = files.named(f"{name}.mrt")
    mrt = (
        _read_mrt(mrt_path)
        if mrt_path
        else _MrtFile(segments=[], channels={}, table_channels=[_USUAL_TABLE_CHANNEL])
    )
    segments = mrt.segments
    if words:
        # NXT leaves out the segments that belong to nobody.
        segments = [*_read_nxt_files(name, words, files), *(s for s in segments if not s.speaker)]
        speakers = {segment.speaker for segment in segments}
        if absent := {s.speaker for s in mrt.segments if s.speaker and s.tokens} - speakers:
            raise MissingError(
                "missing_transcript",
                f"{files.folder}: has no NXT words of {min(absent)} in {name}.",
            )
    draft = Draft()
    _mend_ends(segments)
    _add_icsi_segments(draft, segments)
    _mark_doubts(draft, mrt.segments if words else [])
    if segments:
        # The recorder ran, and people talked, before and after what was transcribed.
        if (first := min(segment.span.start for segment in segments)) > 0:
            draft.bar(Span(0.0, first), "untranscribed")
        draft.bar(Span(max(segment.span.end for segment in segments), math.inf), "untranscribed")
    for span in _censored(name, files):
        draft.bar(span, "censored")
    _attach_audio(draft, name, mrt, files, settings.microphone)
    return draft


def _read_nxt_files(name: str, words: list[Path], files: FileIndex) -> list[_IcsiSegment]:
    stems = {path.name[: -len(".words.xml")] for path in words}
    stems |= {
        path.name[: -len(".segs.xml")]
        for path in files.ending(".segs.xml")
        if path.name.lower().startswith(f"{name.lower()}.")
    }
    segments: list[_IcsiSegment] = []
    for stem in sorted(stems):
        words_path = files.named(f"{stem}.words.xml")
        segments_path = files.named(f"{stem}.segs.xml")
        if not (words_path and segments_path):
            absent = f"{stem}.{'segs' if words_path else 'words'}.xml"
            raise MissingError("missing_transcript", f"{files.folder}: has no {absent}.")
        segments += read_nxt(words_path, segments_path)
    return segments


def _mend_ends(segments: list[_IcsiSegment]) -> None:
    """Ends a segment at its last word if its stated end lies long after all others: a slip."""
    last_start = max((segment.span.start for segment in segments), default=0.0)
    for segment in segments:
        start, end = segment.span
        if end > last_start + _LONGEST_LAST_SEGMENT_SECONDS:
            ends = [token.end for token in segment.tokens if start < token.end < end]
            segment.span = Span(start, max(ends, default=round(start + 1, 3)))
            for token in segment.tokens:
                token.end = min(token.end, segment.span.end)


def _mark_doubts(draft: Draft, originals: list[_IcsiSegment]) -> None:
    """Marks the utterances whose words MRT's transcribers were unsure of. NXT does not say."""
    doubts = defaultdict(list)
    for segment in originals:
        if segment.speaker and any(Mark.UNCERTAIN in token.marks for token in segment.tokens):
            doubts[segment.speaker].append(segment.span)
    for speaker, spans in doubts.items():
        draft.mark(spans, Mark.UNCERTAIN, speaker)


def _censored(name: str, files: FileIndex) -> list[Span]:
    """The stretches of a meeting that are bleeped out in its audio."""
    path = files.named("all.blp")
    lines = read_text(path, MAX_TRANSCRIPT_BYTES).split("\n") if path else []
    return [
        span_at(fields[1], fields[2], f"{path}, line {number}")
        for number, fields in enumerate(map(str.split, lines), start=1)
        if len(fields) == 3 and fields[0].lower() == name.lower()
    ]


def _attach_audio(
    draft: Draft, name: str, mrt: _MrtFile, files: FileIndex, microphone: Microphone
) -> None:
    wearers = Counter(channel for channels in mrt.channels.values() for channel in channels)
    if microphone == "mix":
        mix = files.track(f"{name}.interaction") or files.track("Mix-Headset", inside=name)
        draft.audio = tracks_of(mix)
        draft.audio_hint = f"{files.folder}: has no {name}.interaction.wav"
    else:
        wanted = mrt.channels_of(microphone)
        found = {channel: files.track(channel, inside=name) for channel in wanted}
        draft.audio = tracks_of(*found.values())
        absent = [f"{name}/{channel}.sph" for channel, track in found.items() if not track]
        draft.audio_hint = f"{files.folder}: has no " + (
            ", ".join(absent) or f"{name}.mrt that lists these microphones"
        )
    if microphone == "far":
        return
    for speaker, channels in mrt.channels.items():
        channel = min(channels)
        # A headset stands for a speaker only if it has all of their speech, and nobody else's.
        if len(channels) == 1 == wearers[channel] and (track := files.track(channel, inside=name)):
            draft.headsets[speaker] = track


def _read_mrt(path: Path) -> _MrtFile:
    root = read_xml(path)
    if root.find("Transcript") is None:
        raise InputError(f"{path}: has no Transcript element. Use the corpus's own file.")
    channels: dict[str, set[str]] = {}
    for element in (*root.iter("Participant"), *root.iter("Segment")):
        speaker = element.get("Name") or element.get("Participant")
        if speaker and (channel := element.get("Channel")):
            channels.setdefault(speaker, set()).add(channel)
    numbered = enumerate(root.iter("Segment"), start=1)
    segments = [_mrt_segment(element, f"{path}, segment {n}") for n, element in numbered]
    table = [e.get("Name", "") for e in root.iter("Channel") if e.get("Mic") == _TABLE_MICROPHONE]
    return _MrtFile(segments, channels, table)


def _mrt_segment(element: Element, where: str) -> _IcsiSegment:
    segment = _IcsiSegment(
        element.get("Participant"),
        span_at(element.get("StartTime"), element.get("EndTime"), where),
        is_digit_task=element.get("DigitTask") == "true",
        is_off_microphone=element.get("CloseMic") == "false",
    )
    _read_content(segment, element, ())
    return segment


def _read_content(segment: _IcsiSegment, element: Element, marks: tuple[Mark, ...]) -> None:
    _read_text(segment, element.text or "", marks)
    for child in element:
        segment.note(child.tag, child.get("Description", ""))
        _read_content(segment, child, (Mark.UNCERTAIN,) if child.tag == "Uncertain" else marks)
        _read_text(segment, child.tail or "", marks)


def _read_text(segment: _IcsiSegment, text: str, marks: tuple[Mark, ...]) -> None:
    for piece in _PIECE.findall(text):
        before, word, after = split_punctuation(piece)
        if piece.startswith("@"):
            segment.tokens.append(Token(UNINTELLIGIBLE))
        elif word:
            written, spoken = join_letters(word)
            cut_off = (Mark.CUT_OFF,) if word.endswith("-") else ()
            token = Token(written, spoken=spoken, marks=marks + cut_off)
            token.before, token.after = before.replace('"', ""), after.replace('"', "")
            segment.tokens.append(token)
        elif segment.tokens:
            # A lone "-" marks a restart. Quotation marks are not heard, and often do not pair up.
            segment.tokens[-1].after += re.sub(r"[^.,?!]", "", piece)


def read_nxt(words_path: Path, segments_path: Path) -> Iterator[_IcsiSegment]:
    """The segments of one NXT file of words. Each names its speaker, which the file does not."""
    listed = list(read_xml(segments_path).iter("segment"))
    for element, pieces in documents.runs(list(read_xml(words_path)), listed, segments_path):
        attributes = {} if element is None else element.attrib
        span = documents.bounds(documents.span_of(element, segments_path), pieces, words_path)
        if span is None:
            if any(piece.tag == "w" for piece in pieces):
                raise InputError(
                    f"{words_path}, {pieces[0].get(documents.ID)}: these words have no time, nor a "
                    "segment with one. Unpack the annotations again."
                )
            continue
        segment = _IcsiSegment(
            attributes.get("participant"),
            span,
            is_digit_task=attributes.get("digittask") == "true",
            is_off_microphone=attributes.get("closemic") == "false",
        )
        _join_pieces(segment, pieces, words_path)
        yield segment


def _join_pieces(segment: _IcsiSegment, pieces: Sequence[Element], path: Path) -> None:
    """Fills in a segment's tokens. NXT splits words at hyphens, letters and apostrophes."""
    tokens = segment.tokens
    previous = ""  # the class of the piece before, while the word that it is in may go on
    for piece in pieces:
        kind, text = piece.get("c", "W"), (piece.text or "").strip()
        if piece.tag != "w":
            segment.note(piece.tag, piece.get("description", ""))
            previous = ""
            continue
        start, end = documents.span_of(piece, path)
        if text == "@":
            if previous != "@":
                tokens.append(Token(UNINTELLIGIBLE))
            previous = "@"
        elif any(map(str.isalnum, text)):
            segment.is_timed |= not (math.isnan(start) and math.isnan(end))
            token = _nxt_word(piece, text, Span(start, end))
            if previous not in ("", "@") and _goes_on(tokens[-1], previous, token):
                _append(tokens[-1], token, is_spelt=previous == "LET")
            else:
                tokens.append(token)
            previous = "" if token.after else kind
        elif previous not in ("", "@") and (text == "-" or (kind, text) == ("QUOTE", "'")):
            _append(tokens[-1], Token(text, end=end), is_spelt=False)
            # A hyphen of class SYM ends a word that was cut off.
            if kind == "SYM":
                tokens[-1].marks += (Mark.CUT_OFF,)
            previous = "" if kind == "SYM" else kind
        else:
            if tokens and kind in (".", "CM"):
                tokens[-1].after += text
                tokens[-1].ends_utterance |= ends_sentence(text)
            previous = previous if kind in ("LQUOTE", "RQUOTE", "QUOTE") else ""


def _nxt_word(piece: Element, text: str, times: Span) -> Token:
    token = Token(text.rstrip(".").replace('"', "'"), times.start, times.end)
    if text.endswith("."):
        token.after, token.ends_utterance = ".", True
    if piece.get("t") == "PLET":
        token.spoken = join_letters(_CAPITALS.sub(r"\g<0>_", token.text))[1]
    if piece.get("c") == "TRUNCW":
        token.text += "-"
        token.marks = (Mark.CUT_OFF,)
    return token


def _goes_on(word: Token, previous: str, piece: Token) -> bool:
    """Whether `piece` is part of `word`, whose last piece had the class `previous`."""
    if previous == "HYPH" or _CLITIC.fullmatch(piece.text.rstrip("-")):
        return True
    # The aligner timed P_Z_Ms and ma'am as one word, so their later pieces have no start.
    return previous in ("LET", "QUOTE") and math.isnan(piece.start) and not math.isnan(word.start)


def _append(word: Token, piece: Token, is_spelt: bool) -> None:
    gap = " " if is_spelt and piece.text[0].isalnum() else ""
    if gap or word.spoken or piece.spoken:
        word.spoken = (word.spoken or word.text) + gap + (piece.spoken or piece.text)
    word.text += "" if piece.text == "-" and word.text.endswith("-") else piece.text
    word.start = piece.start if math.isnan(word.start) else word.start
    word.end = word.end if math.isnan(piece.end) else piece.end
    word.marks += piece.marks
    word.after, word.ends_utterance = piece.after, piece.ends_utterance


def _add_icsi_segments(draft: Draft, segments: Iterable[_IcsiSegment]) -> None:
    """Adds the segments to the draft as utterances and sounds, or bars those that are of no use."""
    timed: dict[str, list[Token]] = defaultdict(list)
    noises = []
    for segment in sorted(segments, key=lambda segment: segment.span):
        if reason := _reason_to_drop(segment):
            words = sum(token.text != UNINTELLIGIBLE for token in segment.tokens)
            draft.bar(segment.span, reason, words)
            continue
        if segment.has_noise:
            noises.append(segment.span)
        if segment.speaker:
            timed[segment.speaker] += _add_segment(draft, segment.speaker, segment)
    for speaker, tokens in timed.items():
        draft.add_sentences(speaker, tokens)
        if tokens or any(utterance.speaker == speaker for utterance in draft.utterances):
            draft.note_sex(speaker, speaker[0])
    draft.mark(noises, Mark.NOISE)


def _reason_to_drop(segment: _IcsiSegment) -> str | None:
    comments, tokens = segment.comments, segment.tokens
    if "censored" in comments:
        return "censored"
    if (
        segment.is_digit_task
        or "digits" in comments
        or (len(tokens) >= _MIN_DIGITS and all(_DIGITS.fullmatch(t.text) for t in tokens))
        or (not segment.speaker and any("digit" in comment for comment in comments))
    ):
        return "digit_reading"
    if any(map(is_singing, comments)):
        return "singing"
    if any("speaker attribution" in comment for comment in comments):
        return "unknown_speaker"
    if not segment.speaker and (tokens or segment.sounds):
        return "unknown_speaker"
    if not tokens and any(map(_UNWRITTEN_SPEECH.search, comments)):
        return "untranscribed"
    return None


def _add_segment(draft: Draft, speaker: str, segment: _IcsiSegment) -> list[Token]:
    """Adds one segment, but returns its timed tokens: their sentence may go on in the next."""
    tokens, span = segment.tokens, segment.span
    if tokens and (segment.is_off_microphone or _PASSER_BY.fullmatch(speaker)):
        # In the headset mix such a voice is faint or absent: no listener could be held to it.
        draft.bar(span, "off_microphone")
    if any(is_laughing(comment) and "while" in comment for comment in segment.comments):
        draft.add_sound(speaker, span, LAUGH)
    if segment.is_timed:
        place_words(tokens, span)
    elif tokens:
        draft.utterances.append(utterance_of(speaker, span, tokens))
        tokens = []
    for position, description in segment.sounds:
        extent = place_sound(Span(NO_TIME, NO_TIME), position, tokens, span) if tokens else span
        draft.add_sound(speaker, extent, description)
    return tokens
