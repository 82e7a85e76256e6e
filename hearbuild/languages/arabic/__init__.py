"""Arabic. Speech is compared as Kejue Bench scores it, and numerals equal their readings."""

import re
import unicodedata
from pathlib import Path

from hearbuild.languages.language import Instructions, Language
from hearbuild.languages.readings import WrittenForm, table, word_set

# Once letters are taken apart, this has the diacritics, every hamza, the madda and the tatweel.
_UNSCORED = re.compile("[\u0610-\u061a\u0621\u0640\u064b-\u065f\u0670\u06d6-\u06ed]")
_ONE_FORM = str.maketrans(
    "\u0671\u0672\u0673\u0649\u06cc\u066a\u066b٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹",
    "\u0627\u0627\u0627\u064a\u064a%." + "0123456789" * 2,
    "\u061c\u200c\u200d\u200e\u200f",  # these only steer direction and joining
)
_PREFIX = re.compile("^(?:[وف]?[بك]?ال|لل|[وفبل])(?=...)")
_SUFFIX = re.compile("(?<=...)(?:ات|ان|ون|ين|ية|ها|هم|نا|كم|[ةهيكا])$")
_THOUSANDS = re.compile("(?<=[0-9])[,\u066c](?=[0-9]{3}(?![0-9]))")
_DECIMAL = re.compile(r"(?<=[0-9])\.(?=[0-9])")
# Forms that no rule in `_forms_of` gives, by the form that num2words writes.
_OTHER_FORMS = table(
    """
    احد: احدي; اثنان: اثنتان, اثنتين; اثنا: اثني, اثنتا, اثنتي; ثمانية: ثمان;
    ميتا ميتان: ميتان, ميتين, مايتان, مايتين; الفا: الفان, الفين;
    """
)


class Arabic(Language):
    """Its word lists are folded: without diacritics or hamza, and with one alef and one ya."""

    name, title = "ar", "Arabic"
    sound_check = "من فضلك ضع الكتاب على الطاولة قبل أن تخرج من الغرفة."

    direction = "rtl"
    full_stops = ".؟?!"
    question_marks, commas = frozenset("؟?"), frozenset("،,")
    fillers = word_set("اا ااا اممم امم اه اها اوه ممم مم همم")
    acknowledgements = word_set(
        "اجل اكيد اوكي ايوا ايوة ايوه بالضبط تمام حسنا صح صحيح طبعا طيب ماشي مزبوط نعم"
    )
    function_words = word_set(
        "اذا الان التي الذي الذين اللي الي ان انا انت انتم انه انها او اي ايضا بس بعد بعض به بها"
        " بين تكون تلك ثم جدا حتي ذلك شي علي عليه عليها عن عند عندما عندنا غير فقط في فيه فيها قبل"
        " قد كان كانت كل كما كيف لا لان لانه لقد لكن لم لن لنا له لها لو ليس ما ماذا مثل مش مع من"
        " نحن هذا هذه هل هم هنا هناك هو هي و وانا وفي ولا ولكن وما ومن وهذا وهذه وهو وهي يا يعني"
        " يكون يمكن"
    )
    left_hanging = word_set(
        "اذا التي الذي الذين اللي الي ان او بين ثم حتي علي عن عند عندما في قد لان لقد لكن لم لن"
        " لو مثل مع من هل و ولكن يا يعني"
    )
    subordinates = word_set("التي الذي او حيث لان لانه لانها مثل")
    joins = word_set("بس ثم لذلك لكن و ولكن")
    connectives = subordinates | joins
    replies = word_set("اه كلا لا والله")
    persons = {
        "I": word_set("انا عندي لي وانا"),
        "you": word_set("انت انتم عندك لك لكم"),
        "we": word_set("احنا عندنا لنا نحن"),
    }
    paces = (1.5, 3.0)

    wordings = Path(__file__).with_name("wordings.yaml")
    ordinals = ("الأول", "الثاني", "الثالث", "الرابع", "الخامس")
    ranks = ("الأولى", "الثانية", "الثالثة", "الرابعة", "الخامسة")
    range_option, voice_option = "من الثانية {start} إلى الثانية {end}", "الصوت {letter}"
    quotation_marks = ("«", "»")
    instructions = Instructions(
        clip="المقطع الصوتي محادثة.",
        clip_and_reference="المقطع الصوتي محادثة، يليها صوت مرجعي.",
        clip_and_voices="المقطع الصوتي محادثة، تليها خمسة أصوات، كل منها بعد حرفه، من A إلى E.",
        no_audio="لا يمكنك سماع المقطع. هذه كلماته، في كل سطر عبارة واحدة:",
        options="الخيارات:",
        ask_for_letter='أجب بحرف الخيار الصحيح بصيغة JSON، مثل {"Answer": "A"}.',
        ask_for_transcript="اكتب نص المحادثة، ورقّم المتحدثين بحسب ظهورهم. ثم أجب.",
        ask_for_reasoning=(
            "اكتب نص المحادثة، ورقّم المتحدثين بحسب أول ظهور لهم. ثم علّل، "
            "وضع حرف الخيار الصحيح مكان X. أجب بهذه الصيغة:"
        ),
    )

    hesitations = word_set("امم اممم مم ممم اا ااا")
    signs = {"%": ["%", "بالمية|بالماية", "في المية|الماية"], "@": ["@"], "·": ["فاصلة|فاصل"]}
    characters_a_token = 1.2

    def fold(self, text: str) -> str:
        bare = _UNSCORED.sub("", unicodedata.normalize("NFKD", text)).translate(_ONE_FORM)
        return super().fold(_THOUSANDS.sub("", bare))

    def near_forms(self, spelled: str) -> str:
        """A pattern for the stems with any prefix, ending or long vowel, as in a broken plural."""
        stems = (_SUFFIX.sub("", _PREFIX.sub("", word)) for word in spelled.split())
        letters = (map(re.escape, stem[0] + re.sub("[اوي]", "", stem[1:])) for stem in stems)
        return r"\S*\s*\S*".join("[اوي]*".join(own) for own in letters)

    def tokens_of(self, text: str) -> list[WrittenForm]:
        return super().tokens_of(_DECIMAL.sub("·", self.fold(text).replace("·", " ")))

    def spelled(self, number: int) -> str:
        """The number in either gender and case, and with "and" joined to its word or not."""
        words = super().spelled(number).split()
        return " ".join("|".join(_forms_of(word)) for word in words)

    def compound(self, first: str, second: str) -> str | None:
        return first + second if first == "و" else None

    def syllables(self, word: str) -> int:
        """One for every two letters, since short vowels are not written."""
        return (len(word) + 1) // 2

    def letters(self, word: str) -> int:
        return 3 * len(word) // 2


def _forms_of(numeral: str) -> list[str]:
    """A numeral in each of its cases and genders."""
    case = re.sub("(?:ون|ان)$", "ين", numeral)
    gender = numeral + "ة" if numeral.endswith(("واحد", "عشر")) else numeral.removesuffix("ة")
    if "ماية" in numeral:
        return [numeral, numeral.replace("ماية", "مية")]
    return list(dict.fromkeys([numeral, case, gender, *_OTHER_FORMS.get(numeral, [])]))


ARABIC = Arabic()
