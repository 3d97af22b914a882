"""Joins the levels of an address, which the model tags one by one, with the numbers between and after them."""

import re
from collections.abc import Sequence

from latticework.text.patterns import fold_signs
from latticework.text.spans import Span

ADDRESS = "ADDRESS"
PLACE, BODY = "LOC", "ORG"  # a body, such as a school or a firm, may be a level, but not the first

COUNT = r"(?:[A-Za-z]?\d{1,5}(?:[-之]\d{1,4}){0,3}[A-Za-z]?|[A-Za-z]|[一二三四五六七八九十]{1,3})"
UNIT = "(?:[号號][楼樓院门門馆館]?|[单單]元|[弄巷栋棟幢座层層楼樓室房户戶组組段期区區排])(?!线|線)"
NUMBERED = re.compile(rf" ?(?:[东東南西北中][区區侧側段]?|[甲乙丙附负負])?{COUNT} ?{UNIT}(?:之\d{{1,3}})?", re.ASCII)
ROOM = re.compile(
    r" ?(?:[A-Za-z]?\d{1,4}(?:-\d{1,4}){1,3}|[A-Za-z]?\d{3,4})(?![\d年月日元人个個.:-]| \d{4} \d{4})", re.ASCII
)
LOCAL_ENDING = "(?:[区區县縣镇鎮乡鄉村路街道巷弄里苑园園城湾灣庄莊]|大[厦廈楼樓]|[广廣][场場]|中心|公寓|[花家]庭)"
IS_LOCAL = re.compile(rf".*{LOCAL_ENDING}")
# A level that the model missed counts if a number follows it.
UNTAGGED = re.compile(
    rf" ?(?:(?![的在和与與及或到至是有了])[\u4e00-\u9fff]){{1,10}}{LOCAL_ENDING}(?= ?{COUNT} ?{UNIT}|\d{{1,4}}-\d)",
    re.ASCII,
)


def find_addresses(text: str, names: Sequence[Span]) -> list[Span]:
    """Return each run of places that goes down to a number, or over several levels to a district or below."""
    folded = fold_signs(text)
    levels = {span.start: span for span in names if span.label in (PLACE, BODY)}
    addresses: list[Span] = []
    read_up_to = 0
    for first in names:
        if first.label == PLACE and first.start >= read_up_to:
            address, read_up_to = _read_address(folded, first, levels)
            addresses += [address] if address else []
    return addresses


def _read_address(text: str, first: Span, levels: dict[int, Span]) -> tuple[Span | None, int]:
    """Return the address that begins with `first`, if there is one, and how far the text was read."""
    position, score = first.end, first.score
    end = None  # of the longest address so far
    may_have_number = bool(IS_LOCAL.fullmatch(text, first.start, first.end))  # the 3号 of 北京3号 is a day
    has_number = False
    while True:
        is_spaced = text[position : position + 1] == " "
        level = levels.get(position + is_spaced)
        if level:
            position, score = level.end, min(score, level.score)
            may_have_number = True
            is_local = level.label == PLACE and IS_LOCAL.fullmatch(text, level.start, level.end)
            if is_local or (end is not None and not is_spaced):
                end = position
        elif may_have_number and (number := NUMBERED.match(text, position)):
            position = end = number.end()
            has_number = True
        elif missed := UNTAGGED.match(text, position):
            position = missed.end()
            may_have_number = True
        elif (room := ROOM.match(text, position)) and (has_number or (may_have_number and "-" in room.group())):
            position = end = room.end()
        else:
            return (None if end is None else Span(first.start, end, ADDRESS, score)), position
