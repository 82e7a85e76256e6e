"""Text in each encoding that people save it in."""

import codecs
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearbuild.errors import InputError
from hearbuild.storage.files import decode_text

MARKED = {
    "utf-8": codecs.BOM_UTF8,
    "utf-16-le": codecs.BOM_UTF16_LE,
    "utf-16-be": codecs.BOM_UTF16_BE,
    "utf-32-le": codecs.BOM_UTF32_LE,
    "utf-32-be": codecs.BOM_UTF32_BE,
}
ANY_TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff"))


def decode(data):
    return decode_text(data, Path("list.txt"))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "text",
    [
        *("", "É", "Zoë\n", "José", "MEE071", "Åsa\nØre\n", "£5 is “so” low…", "0.5;3.25;#;--\n"),
        "# coding: utf-16\ncafé\n",
        pytest.param("Ann said so.\n" * 2000 + "café\n", id="one late accent"),
    ],
)
def test_text_without_a_byte_order_mark(text, encoding):
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", MARKED)
@given(ANY_TEXT)
def test_a_byte_order_mark_decides(encoding, text):
    assert decode(MARKED[encoding] + text.encode(encoding)) == text


@given(ANY_TEXT)
def test_valid_utf_8_is_always_utf_8(text):
    assert decode(text.encode()) == text


def test_every_line_ending_becomes_a_newline():
    assert decode(b"a\r\nb\rc\n") == "a\nb\nc\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"])
def test_a_nul_byte_is_reported_with_its_line(encoding):
    with pytest.raises(InputError, match=r"list\.txt, line 3: holds a NUL byte"):
        decode("Ann\r\nZoë\r\nBo\0b".encode(encoding))


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + "Zoë".encode("cp1252"),
        "Ann\nBob\n".encode("utf-16")[:-1],
        "はい、そうです。".encode("shift_jis"),
        b"PK\x03\x04\x14\x00\x06\x00\x08\x00[Content_Types].xml ",
    ],
    ids=["mixed", "cut short", "Shift JIS", "spreadsheet"],
)
def test_other_bytes_are_refused_and_not_guessed_at(data):
    with pytest.raises(InputError, match="not text in a known encoding"):
        decode(data)


def test_an_engines_python_can_import_it_without_charset_normalizer():
    code = "import sys; sys.modules['charset_normalizer'] = None; import hearbuild.storage.files"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
