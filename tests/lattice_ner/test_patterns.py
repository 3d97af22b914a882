"""The types that are found by their form, and addresses."""

import re
from itertools import chain

import pytest
from faker import Faker
from hypothesis import given
from hypothesis import strategies as st

from latticework.text.addresses import find_addresses
from latticework.text.patterns import PATTERN_TYPES, RULES, find_by_pattern
from latticework.text.spans import Span, covering, longest_first

WIDE = {code: code + 0xFEE0 for code in range(0x21, 0x7F)} | {0x20: 0x3000}
FORMS = {
    "PHONE": "13800138000|138 0013 8000|138-0013-8000|138–0013–8000|+86 138 0013 8000|(+86)13800138000|010-65529988|"
    "(0571) 8512 3456|021-62345678转801|400-820-8820|0912-345-678|+852 2123 4567|+1 (415) 555-2671|+44 20 7946 0958",
    "ID_CARD": "11010519491231002X|110105 19491231 002x|A123456789|A123456(3)",
    "BANK_CARD": "4111111111111111|4111 1111 1111 1111|6212-2602-0000-0000-006|3782 822463 10005",
    "EMAIL": "li.lei+cv@mail.example.com.cn|13800138000@qq.com",
    "URL": "https://example.com/a?b=1&c=2#d|www.example.cn|example.com/docs",
    "PLATE": "京A12345|粤B·D12345|沪C 8K2L9|苏E1234挂",
    "DATE": "2024年3月5日|2024 年 3 月|二〇二四年十二月三十一日|3月15号|2024-03-05|2024/3/5|1998年|民國113年5月1日",
    "TIME": "14:30|09:05:59|下午3点|晚上八点半|上午10点20分|三点一刻",
    "MONEY": "¥1,299.00|35.5元|3.2亿美元|两千五百块钱|US$5|人民币壹万贰仟元整|100多万元|USD 300",
    "PERCENT": "12.5%|-3%|百分之三十五|0.5个百分点|万分之五",
}


def found(text):
    spans = longest_first(find_by_pattern(text, PATTERN_TYPES), len(text))
    return [(text[start:end], label) for start, end, label, _ in spans]


@pytest.mark.parametrize(("form", "label"), [(form, label) for label in FORMS for form in FORMS[label].split("|")])
def test_each_form_in_either_width(form, label):
    for written in (form, form.translate(WIDE)):
        assert found(f"这是{written}，请查收") == [(written, label)]


@pytest.mark.parametrize(
    "text",
    [
        "110105194912310021",
        "4111111111111112",
        "A123456788",
        "单号202403051380013800012",
        "快一点，十分感谢，有两点意见",
        "一块蛋糕，三元素，2024-13-01，比分25:61",
        "新APPLE",
    ],
)
def test_what_only_looks_alike(text):
    assert found(text) == []


@pytest.mark.parametrize("gap", [" ", "/", ",", "，", "\n"])
def test_numbers_side_by_side_stay_apart(gap):
    numbers = ["602", "13800138000", "+86 139 0013 9000", "010-65529988", "4111 1111 1111 1111", "13700137000"]
    assert [word for word, _ in found(gap.join(numbers))] == numbers[1:]


def test_a_cue_makes_a_phone_of_a_local_number():
    assert found("电话：6552 9988，共6552 9988件") == [("6552 9988", "PHONE")]


@pytest.mark.parametrize(
    ("locale", "kind", "label"),
    [("zh_CN", "ssn", "ID_CARD"), ("zh_TW", "ssn", "ID_CARD"), ("zh_CN", "phone_number", "PHONE")],
)
def test_numbers_made_by_another_library(locale, kind, label):
    fake = Faker(locale)
    fake.seed_instance(0)
    for number in (getattr(fake, kind)() for _ in range(50)):
        assert found(number) == [(number, label)]


@given(st.integers(0, 15), st.integers(1, 9))
def test_no_card_number_survives_one_wrong_digit(place, change):
    digits = list("4111111111111111")
    digits[place] = str((int(digits[place]) + change) % 10)
    assert find_by_pattern("".join(digits), ["BANK_CARD"]) == []


def test_no_repeat_is_unbounded():
    for rule in chain(*RULES.values()):
        assert not re.search(r"[*+]|,}", re.sub(r"\[[^]]*]", "", re.sub(r"\\.", "", rule.expression))), rule


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("寄到[浙江省][杭州市][文一西路]969号3幢2单元501室，谢谢", ["浙江省杭州市文一西路969号3幢2单元501室"]),
        ("[上海] [浦东] [沁春路]1366弄22号601 13800138000", ["上海 浦东 沁春路1366弄22号601"]),
        ("[台北市][忠孝東路]四段２１６巷３號５樓", ["台北市忠孝東路四段２１６巷３號５樓"]),
        ("[保定市]阳光嘉园9-1-602", ["保定市阳光嘉园9-1-602"]),
        ("住在[北京市][朝阳区]，去过[上海]", ["北京市朝阳区"]),
        ("[建国路]8号\n[长安街]1号", ["建国路8号", "长安街1号"]),
        ("[中][美][日]会谈，[北京] [上海] [广州]，[北京]3号开会，[美国][纽约]2024年", []),
    ],
)
def test_an_address_joins_its_levels_and_numbers(marked, expected):
    text, places = "", []
    for index, part in enumerate(re.split(r"[][]", marked)):
        if index % 2:
            places.append(Span(len(text), len(text) + len(part), "LOC", 1.0))
        text += part
    assert [text[span.start : span.end] for span in find_addresses(text, places)] == expected


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(1, 6))))
def test_a_covering_has_each_character_once(bounds):
    spans = [Span(start, start + length, "X", 1.0) for start, length in bounds]
    covered = [place for span in covering(spans) for place in range(span.start, span.end)]
    assert covered == sorted({place for span in spans for place in range(span.start, span.end)})
