"""Spanish. Accents that cannot be heard make no word error, and numerals equal their readings."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from hearbuild.languages.language import Instructions, Language
from hearbuild.languages.readings import Patterns, WrittenForm, word_set

# These accents tell words apart on paper, and not by ear. Others move the stress: hablo, habló.
_ONLY_WRITTEN = word_set(
    "adónde aquél aquélla aquéllas aquéllos cuál cuáles cuán cuándo cuánta cuántas cuánto cuántos"
    " cómo dé dió dónde fué fuí guión mí más quién quiénes qué sé sí sólo té tú vió él ésa ésas ése"
    " ésos ésta éstas éste éstos ó"
)
_UNACCENTED = str.maketrans("áéíóú", "aeiou")
_SPELLINGS = {"ok": "okay", "okey": "okay", "oquei": "okay"}
_ABBREVIATIONS = {
    "sr": "señor",
    "sra": "señora",
    "srta": "señorita",
    "dr": "doctor",
    "dra": "doctora",
    "ud": "usted",
    "uds": "ustedes",
    "etc": "etcétera",
    "km": "kilómetros|kilómetro",
    "kg": "kilos|kilo|kilogramos|kilogramo",
}
# Letters that sound alike, at least in much of the Spanish-speaking world.
_SOUNDS = {r"(?<!c)h": "", "v": "b", "ll": "y", "z|c(?=[ei])": "s", "g(?=[ei])": "j"}
_THOUSANDS = re.compile(r"(?<![0-9.,])[1-9][0-9]{0,2}(?:[. ][0-9]{3})+(?![0-9])")
_DECIMAL = re.compile(r"(?<=[0-9])[.,](?=[0-9])")
_CLOCK = re.compile(r"(?<![0-9])([0-9]{1,2}):(?:00|0?([0-9]{1,2}))(?![0-9])")
_SIGN_FIRST = re.compile(r"([$€]) ?([0-9][0-9.,]*[0-9]|[0-9])")
_MINUS = re.compile(r"(?<![^\s(])[-\u2212](?=[0-9])")
_PAST_THE_HOUR = {"15": "cuarto", "30": "media"}


class Spanish(Language):
    """Its word lists keep their accents."""

    name, title = "es", "Spanish"
    sound_check = "Por favor, deja la carpeta verde sobre la mesa antes de salir."

    fillers = word_set("ah aha ajá ay eh ehh ehm em emm hm hmm mhm mm mmm oh uh uhum ujum uy")
    acknowledgements = word_set("bien bueno cierto claro dale exacto ok okay okey sí vale ya")
    function_words = word_set(
        "a ahora ahí al algo allí aquí así como con cuando cuándo cómo de del desde donde dónde el"
        " ella ellas ellos en entonces entre era es esa esas ese eso esos esta estamos estar estas"
        " este esto estos estoy está están fue ha hace hacer han hasta hay he hemos la las le les"
        " lo los me mi mis mucho muy más nada ni no nos nosotros nuestra nuestro o otra otro para"
        " pero poco por porque puede pues que qué se sea ser si sin sobre solo son su sus también"
        " te tenemos tengo tiene toda todas todo todos tu tus tú un una unas uno unos usted va"
        " vamos vos y yo él"
    )
    left_hanging = word_set(
        "a al aunque como con cuando de del desde donde e el en entonces entre hacia hasta la las"
        " le les lo los me mi mis muy ni nos o para pero por porque que se sin sobre su sus te tu"
        " tus u un unas unos y"
    )
    subordinates = word_set("aunque como donde o porque que sino")
    joins = word_set("así entonces luego pero y")
    connectives = subordinates | joins
    replies = word_set("ah no oh pues")
    persons = {
        "I": word_set("me mi mis mí yo"),
        "you": word_set("te ti tu tus tú usted ustedes vos"),
        "we": word_set("nos nosotras nosotros nuestra nuestro"),
    }

    wordings = Path(__file__).with_name("wordings.yaml")
    ordinals = ("primera", "segunda", "tercera", "cuarta", "quinta")
    ranks = ("primer", "segundo", "tercer", "cuarto", "quinto")
    range_option, voice_option = "De {start} a {end} segundos", "Voz {letter}"
    quotation_marks = ("«", "»")
    instructions = Instructions(
        clip="El audio es una conversación.",
        clip_and_reference="El audio es una conversación, seguida de una voz de referencia.",
        clip_and_voices=(
            "El audio es una conversación, seguida de cinco voces, "
            "cada una tras su letra, de la A a la E."
        ),
        no_audio=(
            "No puedes oír el audio. Estas son sus palabras, con una intervención por línea:"
        ),
        options="Opciones:",
        ask_for_letter=(
            'Responde con la letra de la opción correcta en JSON, como {"Answer": "A"}.'
        ),
        ask_for_transcript=(
            "Transcribe la conversación, numerando a los hablantes según aparecen. Luego responde."
        ),
        ask_for_reasoning=(
            "Transcribe la conversación, numerando a los hablantes según aparecen. Luego razona, y "
            "pon la letra de la opción correcta en lugar de X. Responde con este formato:"
        ),
    )
    announcements = {
        "reference": "Aquí termina la conversación. Esta es la voz de referencia.",
        "options": "Aquí termina la conversación. Estas son las cinco voces.",
        **{letter: f"Opción {letter}." for letter in "ABCDE"},
    }

    hesitations = word_set("ah eh ehh ehm em emm hm hmm mm mmm")
    hums = word_set("ajá mhm ujum")
    signs = {
        "%": ["por ciento|cien"],
        "$": ["dólares|dólar|pesos|peso"],
        "€": ["euros|euro"],
        "+": ["más"],
        "@": ["arroba"],
        "&": ["y"],
        "·": ["coma|punto|con"],
        "∶": ["y|"],
    }
    characters_a_token = 2.5

    def only_acknowledges(self, said: list[str]) -> bool:
        rest = re.sub(r"\b(?:de acuerdo|eso es|muy bien|si)\b", "", " ".join(said))
        return super().only_acknowledges(rest.split())

    def stands_alone(self, said: list[str], is_statement: bool) -> bool:
        return not (is_statement and self.subordinates.intersection(said[:1]))

    def spelled_out(self, said: Sequence[str]) -> str:
        line = super().spelled_out(said).translate(_UNACCENTED)
        for letters, sound in _SOUNDS.items():
            line = re.sub(letters, sound, line)
        return line

    def root(self, word: str) -> str:
        return min(super().root(word), re.sub("(?<=...)[aeo]s?$", "", word), key=len)

    def tokens_of(self, text: str) -> list[WrittenForm]:
        """As for any language, with Spanish thousands, decimals, prices and clock times."""
        text = _THOUSANDS.sub(lambda found: re.sub("[. ]", "", found[0]), self.fold(text))
        text = _DECIMAL.sub("·", _SIGN_FIRST.sub(r"\2 \1", text.replace("·", " ")))
        text = _CLOCK.sub(lambda found: "∶".join(filter(None, found.groups())), text)
        tokens = super().tokens_of(_MINUS.sub("menos ", text))
        for n, (before, token) in enumerate(pairwise(tokens), start=1):
            if before.text == "∶" and token.text in _PAST_THE_HOUR:
                tokens[n] = WrittenForm(token.text, [*token.readings, _PAST_THE_HOUR[token.text]])
        return tokens

    def readings_of(self, written: str) -> Patterns:
        if written in _ABBREVIATIONS:
            return [_ABBREVIATIONS[written]]
        return super().readings_of(written)

    def spelled(self, number: int) -> str:
        """The number in either gender."""
        usual = re.sub(r"(\w+ient)os\b", r"\1os|\1as", super().spelled(number))
        usual = re.sub(r"\buno\b", "uno|un|una", usual)
        return usual.replace("veintiuno", "veintiuno|veintiún|veintiuna")

    def spelling(self, word: str) -> str:
        return word.translate(_UNACCENTED) if word in _ONLY_WRITTEN else _SPELLINGS.get(word, word)

    def compound(self, first: str, second: str) -> str | None:
        return first + second if first + second in ("porque", "sino", "adonde") else None


SPANISH = Spanish()
