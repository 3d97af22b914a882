import gzip
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from latticework import Lexicon
from latticework.structures.lexicon.dictionary import Dictionary
from latticework.structures.lexicon.lexicon import as_lexicon
from latticework.text.characters import fold_case, fold_width

TYPED = {"人和药店": "ORG", "Tim Cook": "PER", "重庆": "LOC"}


@given(st.sets(st.text("甲乙丙", min_size=1, max_size=5)), st.text("甲乙丙", max_size=20))
def test_finds_what_trying_every_substring_finds(words, text):
    spans = itertools.combinations(range(len(text) + 1), 2)
    expected = [(start, end) for start, end in spans if text[start:end] in words]
    assert sorted(Lexicon(words).find(text)) == expected


@given(st.text(st.characters()))
def test_folding_keeps_offsets_and_is_final(text):
    assert len(fold_width(text)) == len(text)
    assert len(fold_case(text)) == len(text)
    assert fold_width(fold_width(text)) == fold_width(text)


def test_an_entry_does_not_match_inside_a_latin_word_or_a_number():
    assert list(Lexicon(["IT", "A4"]).find("ITEM IT部 A40 A4纸")) == [(5, 7), (13, 15)]


@pytest.mark.parametrize(
    ("entries", "error", "message"),
    [
        (3, TypeError, "not int"),
        (b"ab", TypeError, "not bytes"),
        ([3], TypeError, "not 3"),
        ({"甲": 3}, TypeError, "甲"),
        ([("甲", "ORG", "x")], TypeError, "甲"),
        ([" "], ValueError, "blank"),
        ({"甲": {"kind": "ORG"}}, ValueError, "'kind'; the keys are"),
        ({"甲": {"mode": "never"}}, ValueError, "hint, force, block, not 'never'"),
        ({"甲": {"mode": "force"}}, ValueError, "'甲' has none"),
        ({"甲": {"id": 1.5}}, TypeError, "id of the entry '甲'"),
        ({"甲": {"aliases": [3]}}, TypeError, "aliases of the entry '甲'"),
        ([{"pattern": "(", "type": "X"}], ValueError, "no regular expression"),
        ("no-such-file.txt", FileNotFoundError, "no-such-file.txt"),
    ],
)
def test_bad_entries_name_their_fault(entries, error, message):
    with pytest.raises(error, match=message):
        Lexicon(entries)


def test_force_needs_types():
    with pytest.raises(ValueError, match="'药店' has none"):
        Lexicon({"重庆": "LOC", "药店": None}, force=True)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("tabs.txt", "人和药店\tORG\nTim Cook\tPER\n重庆\tLOC\n"),
        ("spaces.txt", "人和药店 ORG\n\n  Tim Cook PER \n重庆  LOC"),
        ("jieba.txt", "人和药店 3 nt\nTim Cook 5 nr\n重庆 ns\n"),
        ("header.csv", 'Our names\nType,Word,Note\nORG,人和药店,a shop\nPER,"Tim Cook",\n,,\nLOC,重庆,\n'),
        ("words.json", '{"人和药店": "ORG", "Tim Cook": "PER", "重庆": "LOC"}'),
        ("semicolons.csv", "sep=;\n# our names\n人和药店;ORG\r\nTim Cook; PER\r\n重庆;LOC\r\n"),
        ("counts.tsv", "\ufeff人和药店 \t 12\tORG\rTim Cook\t\tPER\r重庆\t7?\tLOC"),
    ],
)
def test_file_forms(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert Lexicon(tmp_path / name) == TYPED


def test_a_plain_list_keeps_the_spaces_in_its_words(tmp_path):
    words = ["Tim Cook", "iPhone 15", "北京 大学", "Smith, Jones & Co", "重庆"]
    (tmp_path / "words.txt").write_text("\n".join(words), encoding="utf-8")
    assert Lexicon(tmp_path / "words.txt") == dict.fromkeys(words)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030", "big5"])
def test_encodings_and_gzip(tmp_path, encoding):
    words = ["中山公園", "人和藥店", "台北市政府", "國立大學", "中央研究院", "人民醫院"]
    (tmp_path / "words").write_bytes(gzip.compress("\n".join(words).encode(encoding)))
    assert list(Lexicon(tmp_path / "words")) == words


@pytest.mark.parametrize(
    ("content", "entries"),
    [
        ("阿莫西林 药品\nTim Cook 人名", {"阿莫西林": "药品", "Tim Cook": "人名"}),
        ("布洛芬 drug\n维生素C drug", {"布洛芬": "drug", "维生素C": "drug"}),
        ("药店，ORG\n布洛芬，药品", {"药店": "ORG", "布洛芬": "药品"}),
        ("药店,ORG\n重庆：LOC\n北京\n上海", {"药店": "ORG", "重庆": "LOC", "北京": None, "上海": None}),
        ("青禾书屋 nt 1000\n望江坪 ns 3 n 1\nTim Cook nrf 5", {"青禾书屋": "ORG", "望江坪": "LOC", "Tim Cook": "PER"}),
        ("Blue Lake认证 2000\n青禾记 3 nw", {"Blue Lake认证": None, "青禾记": "WORK"}),
        (
            "青禾/ORG\nTim Cook/PER\n望江坪/ns\nTCP/IP",
            {"青禾": "ORG", "Tim Cook": "PER", "望江坪": "LOC", "TCP/IP": None},
        ),
        ("Entity Name,Entity Type\n青禾书屋,ORG", {"青禾书屋": "ORG"}),
        ("实体,类型\n青禾书屋,ORG", {"青禾书屋": "ORG"}),
        ("公司名称\n青禾书屋", {"青禾书屋": None}),
        ("手机\t3C\n重庆 LOC", {"手机": "3C", "重庆": "LOC"}),
        ("波音 747\t\nApple TV\t", {"波音 747": None, "Apple TV": None}),
    ],
)
def test_lists_typed_by_hand(tmp_path, content, entries):
    (tmp_path / "words.txt").write_text(content, encoding="utf-8")
    assert Lexicon(tmp_path / "words.txt") == entries


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        (["重庆", "北京"], "gbk"),
        (["张伟"], "gbk"),
        (["朱镕基", "北京"], "gbk"),
        (["台積電", "鴻海"], "big5"),
        (["São Paulo", "Nestlé", "Zürich"], "cp1252"),
    ],
)
def test_the_encoding_of_a_very_short_file(tmp_path, words, encoding):
    (tmp_path / "words.txt").write_text("\n".join(words) + "\n", encoding=encoding)
    assert list(Lexicon(tmp_path / "words.txt")) == words


@pytest.mark.parametrize("row", ["药店\tORG\tLOC", "\tORG", '"药店\tORG\n北京\tLOC'])
def test_a_bad_row_is_reported_with_its_line(tmp_path, row):
    (tmp_path / "words.tsv").write_text(f"重庆\tLOC\n\n{row}\n", encoding="utf-8")
    with pytest.raises(ValueError, match=r"words\.tsv, line 3"):
        Lexicon(tmp_path / "words.tsv")


def test_a_table_gives_ids_aliases_and_modes_and_names_what_it_leaves_out(tmp_path, caplog):
    rows = [
        "id,公司名称,别名,类型,模式,备注",
        "007,青禾书屋有限公司,青禾书屋;青禾,ORG,,老客户",
        "C2,青禾农业集团,青禾,ORG,force",
    ]
    (tmp_path / "firms.csv").write_text("\n".join(rows), encoding="utf-8")
    expected = {
        "青禾书屋有限公司": {"type": "ORG", "id": "007", "aliases": ["青禾书屋", "青禾"]},
        "青禾农业集团": {"type": "ORG", "id": "C2", "aliases": ["青禾"], "mode": "force"},
    }
    assert Lexicon(tmp_path / "firms.csv").records() == Lexicon(expected).records()
    assert "not read: 备注" in caplog.text


def test_an_entry_that_replaces_another_is_reported(caplog):
    assert Lexicon([("青禾", "ORG"), ("青禾", "ORG")]) == {"青禾": "ORG"}
    assert not caplog.text
    assert Lexicon([("青禾", "ORG"), ("青禾", "PER")]) == {"青禾": "PER"}
    assert "'青禾'" in caplog.text


def test_a_file_is_read_once_until_it_changes(tmp_path):
    path = tmp_path / "words.txt"
    path.write_text("重庆", encoding="utf-8")
    assert as_lexicon(path) is as_lexicon(str(path))
    path.write_text("重庆\n药店", encoding="utf-8")
    assert list(as_lexicon(path)) == ["重庆", "药店"]


@pytest.mark.parametrize(
    "dictionary", [Dictionary(), Dictionary({"a b": None, "甲": "n"}, {"a b": 1, "甲": 7}, {"慶": "庆"})]
)
def test_a_dictionary_survives_its_file(dictionary):
    assert Dictionary.from_bytes(dictionary.as_bytes) == dictionary


def test_the_untidy_public_lists(corpora):
    for path in (corpora / "ner/thuocl").glob("THUOCL_*"):
        lines = gzip.decompress(path.read_bytes()).decode("utf-8-sig").splitlines()
        words = {fold_width(line.split("\t")[0]).strip() for line in lines} - {""}
        assert Lexicon(path) == dict.fromkeys(words), path.name
