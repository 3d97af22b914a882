"""Finds the entities that have a form of their own: dates, amounts, contacts and the numbers of documents.

The expressions read text whose widths and dashes are folded. All their repeats are bounded, so time is linear.
"""

import re
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from latticework.text.characters import fold_width
from latticework.text.checksums import is_card_number, is_hong_kong_id, is_mainland_id, is_taiwan_id
from latticework.text.spans import Span

DASHES = str.maketrans(dict.fromkeys("‐‑‒–—―−", "-"))
PUNCTUATION = re.compile("([\\n\\r；！]|？(?![ａ-ｚ])|(?<![０-９])，|，(?![０-９]{3}))")
SEPARATORS = re.compile(r"[ ().-]|(?:[转轉分]|ext).{1,8}")  # and an extension
PHONE_REGIONS = ("CN", "TW", "HK")

START = r"(?<!\d)(?<!\d\.)"  # of a number
END = r"(?!\d)"
ALONE = r"(?<![A-Za-z\d])"
GAP = "[ -]?"
NUMERAL = "[〇零一二两兩三四五六七八九十]"
SCALE = "[十百千万萬亿億]"
FIGURE = rf"{START}(?:\d{{1,3}}(?:,\d{{3}}){{1,5}}|\d{{1,15}})(?:\.\d{{1,6}})?{END}"
SPELT = rf"{NUMERAL}(?:{NUMERAL}|{SCALE}){{0,20}}(?:[点點]{NUMERAL}{{1,6}}{SCALE}{{0,2}})?"
AMOUNT = rf"(?:{FIGURE}(?: ?[多余餘]?{SCALE}{{1,2}})?|{SPELT})[多余餘]?"

YEAR = rf"(?:{START}\d{{4}}|[一二][〇零○一二三四五六七八九]{{3}}|民[国國] ?\d{{1,3}}) ?年"
MONTH = rf"(?:{START}(?:1[0-2]|0?[1-9])|十[一二]?|[一二三四五六七八九]) ?月"
DAY = r"(?:3[01]|[12]\d|0?[1-9]|三十一?|二?十[一二三四五六七八九]?|[一二三四五六七八九]) ?[日号號]"
MONTH_FIGURE, DAY_FIGURE = "(?:1[0-2]|0?[1-9])", r"(?:3[01]|[12]\d|0?[1-9])"
DAY_PART = "(?:凌晨|清晨|早上|上午|中午|下午|傍晚|晚上|夜里|[今明昨][早晚])"
HOUR = rf"{START}(?:2[0-4]|[01]?\d)"
SPELT_HOUR = "(?:十[一二]?|[一二两兩三四五六七八九零])"
MINUTES = rf"(?:半|整|[钟鐘]|[一三]刻|(?: ?[0-5]?\d ?|{NUMERAL}{{1,3}})分(?:[0-5]?\d秒)?|[0-5]\d{END})"

CURRENCY_CODE = "RMB|CNY|USD|HKD|TWD|EUR|JPY|GBP"
CURRENCY = f"(?:人民[币幣]|新?[台臺][币幣]|[美港欧歐日韩韓澳加]元|美金|港[币幣]|英[镑鎊]|[卢盧][布比]|{CURRENCY_CODE})"
CAPITAL_NUMERAL = "[零壹贰貳叁參肆伍陆陸柒捌玖拾佰仟万萬亿億]"  # as on cheques and in contracts

BIRTHDAY = rf"(?:0[1-9]|1[0-2]){GAP}(?:0[1-9]|[12]\d|3[01])"
CUE_END = "(?:[号號][码碼]?)?[是为為:. ]{0,3}"
CARD = rf"[2-69]\d{{3}}(?:{GAP}\d{{4}}){{3}}"
PROVINCE = "[京津沪滬渝冀豫云雲辽遼黑湘皖鲁魯新苏蘇浙赣贛鄂桂甘晋晉蒙陕陝吉闽閩贵貴粤粵青藏川宁寧琼瓊]"
SERIAL = r"(?=[A-Z]{0,3}\d)(?:[A-HJ-NP-Z\d]{5,6}|[A-HJ-NP-Z\d]{4}[挂学警港澳])"

CHINA = rf"(?:\(\+?86\)|\+86|(?:00)?86){GAP}"
COUNTRY = r"(?:\(\+\d{1,3}\)|\+\d{1,15})(?:[ .-]?\(\d{1,4}\) ?\d{1,8})?"  # with any area code in brackets
DIGIT_GROUP = r"(?:(?:[ .-]|(?<=\)))\d{1,12})"
AREA = r"(?:\(0\d{1,3}\)|0\d{1,3})"
EXTENSION = r"(?: ?(?:[转轉]|分[机機]|ext\.?) ?\d{1,5})"
PHONE_CUE = "(?:[电電][话話]|手[机機]|座[机機]|[传傳]真|[热熱][线線]|致[电電]|[拨撥]打|(?i:tel|phone|fax))"

HOST = r"(?:[A-Za-z\d-]{1,63}\.){1,8}"
PATH = r"[A-Za-z\d\-._~:/?#@!$&*+,;=%]{0,2000}[A-Za-z\d/=#_-]"


class Rule(NamedTuple):
    expression: str  # where it has a group called "entity", the rest is context
    check: Callable[[str], bool] | None = None  # is given the match without its separators, in capitals


def is_phone_number(number: str) -> bool:
    try:
        import phonenumbers
    except ImportError as error:
        raise ImportError("Finding phone numbers needs phonenumbers: pip install phonenumbers") from error
    try:
        return any(phonenumbers.is_valid_number(phonenumbers.parse(number, region)) for region in PHONE_REGIONS)
    except phonenumbers.NumberParseException:
        return False


RULES = {  # of two that match the same text, the earlier counts
    "ID_CARD": [
        Rule(rf"{START}[1-8]\d{{5}}{GAP}(?:19|20)\d\d{GAP}{BIRTHDAY}{GAP}\d{{3}}[\dXx]{END}", is_mainland_id),
        Rule(rf"身份[证證]{CUE_END}(?P<entity>[1-8]\d{{7}}{BIRTHDAY}\d{{3}}){END}"),  # the old form has no check digit
        Rule(rf"{ALONE}[A-Za-z][1289]\d{{8}}{END}", is_taiwan_id),
        Rule(rf"{ALONE}[A-Z]{{1,2}}\d{{6}} ?\([\dA]\)", is_hong_kong_id),
    ],
    "BANK_CARD": [
        Rule(rf"{START}{CARD}{END}", is_card_number),
        Rule(rf"{START}{CARD}{GAP}\d{{1,3}}{END}", is_card_number),
        Rule(rf"{START}(?:3[47]\d\d{GAP}\d{{6}}{GAP}\d{{5}}|62\d{{4}}[ -]\d{{13}}){END}", is_card_number),
    ],
    "PHONE": [
        Rule(rf"(?<!\d)(?:{CHINA})?1[3-9]\d(?:(?:[ .-]?\d{{4}}){{2}}|\d[ -]\d{{3}}[ -]\d{{4}}){END}"),
        Rule(rf"{START}{AREA}{GAP}\d{{3,4}}{GAP}\d{{3,4}}{END}{EXTENSION}?", is_phone_number),
        Rule(rf"{START}[48]00(?:{GAP}\d{{3}}{GAP}\d{{4}}|{GAP}\d{{4}}{GAP}\d{{3}}){END}", is_phone_number),
        # Another number may follow, so each count of groups is tried.
        *(Rule(f"{COUNTRY}{DIGIT_GROUP}{{{count}}}{END}", is_phone_number) for count in range(6)),
        Rule(rf"{PHONE_CUE}{CUE_END}(?P<entity>(?:\d{{3,4}}-)?\d{{3,4}}{GAP}\d{{4}}|\d{{5,13}}){END}"),
    ],
    "EMAIL": [Rule(rf"(?<![\w%+])\w[\w.%+-]{{0,63}}@{HOST}[A-Za-z]{{2,24}}")],
    "URL": [
        Rule(rf"(?i:https?://|ftp://|{ALONE}www\.){PATH}"),
        Rule(rf"(?<![\w@.-]){HOST}(?:com|cn|net|org|io|tw|hk)(?![\w@])(?:/(?:{PATH})?)?"),
    ],
    "PLATE": [Rule(rf"{PROVINCE} ?[A-HJ-Z][ ·.-]?{SERIAL}(?!\w)")],
    "DATE": [
        Rule(rf"{YEAR}(?: ?{MONTH}(?:份| ?{DAY})?)?(?!代)|{MONTH} ?{DAY}|(?=\d){MONTH}份?|{MONTH}份"),
        Rule(rf"{START}(?:19|20)\d\d(?P<sign>[-/.]){MONTH_FIGURE}(?P=sign){DAY_FIGURE}{END}"),
    ],
    "TIME": [
        Rule(rf"(?:{DAY_PART} ?)?(?<!\d:){HOUR}:[0-5]\d(?::[0-5]\d)?{END}"),
        Rule(rf"{DAY_PART} ?(?:{HOUR}|{SPELT_HOUR}) ?[点點时時]{MINUTES}?|{HOUR} ?[点點时時]{MINUTES}"),
        Rule(rf"(?<!{NUMERAL}){SPELT_HOUR}[点點](?:半|[钟鐘]|[一三]刻|{NUMERAL}{{2,3}}分)"),
        Rule(rf"(?<!第){HOUR}[点點](?![\d个個])"),
    ],
    "MONEY": [
        Rule(rf"(?:(?:HK|NT|US)?\$|[¥€£]|{CURRENCY}) ?(?=\d){AMOUNT}(?: ?元整?)?"),
        Rule(rf"{AMOUNT} ?(?:{CURRENCY}|元(?![旦宵素化论論])(?:整|人民[币幣])?|[块塊][钱錢])"),
        Rule(rf"{FIGURE} ?[块塊](?![\u4e00-\u9fff])"),
        Rule(rf"{CURRENCY}?{CAPITAL_NUMERAL}{{2,24}}[元圆圓](?:{CAPITAL_NUMERAL}{{1,2}}[角分]){{0,2}}整?"),
    ],
    "PERCENT": [
        Rule(rf"(?:(?<![\d%])-)?{FIGURE} ?[%‰]"),
        Rule(rf"[百千万萬]分之(?:百|{SPELT}|{FIGURE})|{AMOUNT} ?[个個]百分[点點]"),
    ],
}
PATTERN_TYPES = tuple(RULES)


def find_by_pattern(text: str, labels: Collection[str]) -> list[Span]:
    """Return the matches of all rules for these labels. They may overlap."""
    rules = [(label, rule) for label in RULES if label in labels for rule in RULES[label]]
    folded = fold_signs(text) if rules else ""
    return [Span(start, end, label, 1.0) for label, rule in rules for start, end in _matches(rule, folded)]


def fold_signs(text: str) -> str:
    """Fold widths and dashes. Line breaks stay, and so does Chinese punctuation, which ends a number or a link."""
    parts = PUNCTUATION.split(text)
    parts[::2] = [fold_width(part) for part in parts[::2]]
    return "".join(parts).translate(DASHES)


def _matches(rule: Rule, folded: str) -> Iterator[tuple[int, int]]:
    pattern = re.compile(rule.expression, re.ASCII)
    position = 0
    while match := pattern.search(folded, position):
        if rule.check is None or rule.check(SEPARATORS.sub("", match.group()).upper()):
            yield match.span("entity" if "entity" in pattern.groupindex else 0)
        position = match.end() if rule.check is None else match.start() + 1  # the true number may begin inside
