import json

import pytest

from latticework.corpora.ner import read_ner, sentences_of

SENTENCE = ("李明去京", [(0, 2, "PER"), (3, 4, "LOC")])
ENTITIES = [{"start": 0, "end": 2, "label": "PER"}, {"start": 3, "end": 4, "label": "LOC"}]


def read(tmp_path, content):
    (tmp_path / "data.txt").write_bytes(content.encode())
    return sentences_of(read_ner(tmp_path / "data.txt"))


@pytest.mark.parametrize(
    "content",
    [
        "李 B-PER\n明 I-PER\n去 O\n京 B-LOC\n",
        "李\tB-PER\r\n明\tE-PER\r\n去\tO\r\n京\tS-LOC\r\n",
        "李 I-PER\n明 I-PER\n去 O\n京 I-LOC\n",
        "李0\tB-PER\n明1\tI-PER\n去0\tO\n京0\tB-LOC\n",
        "# sent_id = 1\n# text = 李明去京\n1\t李明\tB-PER\t-\n2\t去\tO\t-\n3\t京\tB-LOC\t-\n",
        "-DOCSTART- -X- O O\n\n李明 NR B-NP U-PER\n去 VV B-VP O\n京 NR B-NP U-LOC\n",
        json.dumps({"text": "李明去京", "entities": ENTITIES}) + "\n",
        json.dumps({"text": "李明去京", "label": {"LOC": {"京": [[3, 3]]}, "PER": {"李明": [[0, 1]]}}}) + "\n",
    ],
)
def test_every_layout_gives_the_same_sentences(tmp_path, content):
    assert read(tmp_path, f"\ufeff{content}\n{content}") == [SENTENCE] * 2


def test_hashes_spaces_and_latin_words_are_data(tmp_path):
    assert read(tmp_path, "# O\nA B-X\n  I-X\nB I-X\n\u3000 O\n") == [("#A B ", [(1, 4, "X")])]
    assert read(tmp_path, "#\tO\nA\tB-X\n \tI-X\nB\tI-X\n") == [("#A B", [(1, 4, "X")])]
    assert read(tmp_path, "I B-X\nB I-X\nM I-X\n❤️ O\n") == [("IBM❤️", [(0, 3, "X")])]
    assert read(tmp_path, "Tim B-PER\nCook I-PER\n来 O\n") == [("Tim Cook来", [(0, 8, "PER")])]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("李 B-PER\n明\n", "line 2"),
        ("李 B-PER\n\n明 PERSON\n", "line 3"),
        ("just some prose", "line 1"),
        ('{"text": "李", "entities": []}\n{"text": ', "line 2: .*not a whole JSON"),
        ('{"text": "李"}', "line 1: expected"),
        ('{"text": "李", "entities": [{"start": 0, "end": 2, "label": "PER"}]}', "line 1.*0:2"),
        ('{"text": "李", "entities": [{"start": "0", "end": 1}]}', "line 1.*whole numbers"),
        ("\n\n", "no sentences"),
    ],
)
def test_a_bad_record_is_reported_with_file_and_line(tmp_path, content, message):
    with pytest.raises(ValueError, match=rf"data\.txt.*{message}"):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("name", "sentences", "characters", "entities"),
    [
        ("resume/train.char.bmes.gz", 3821, 124099, 13440),
        ("weibo/weiboNER_2nd_conll.train.gz", 1350, 73778, 1895),
        ("msra/test.char.bmes.gz", 4365, 172601, 6181),
        ("aishell_ner/test.bio.txt.gz", 7176, 104765, 3393),
        ("uner_gsd/zh_gsd-ud-test.iob2.gz", 500, 19206, 767),
        ("cluener/dev.json.gz", 1343, 50260, 3072),
    ],
)
def test_the_public_corpora_have_their_known_sizes(corpora, name, sentences, characters, entities):
    corpus = sentences_of(read_ner(corpora / "ner" / name))
    assert len(corpus) == sentences
    assert sum(len(text.replace(" ", "")) for text, _ in corpus) == characters
    assert sum(len(spans) for _, spans in corpus) == entities
