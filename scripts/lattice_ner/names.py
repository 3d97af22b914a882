"""Lists of typed names: for the built-in lexicon, and to swap into training sentences."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from faker import Faker

from latticework.configuration.flat import UNKNOWN_ID
from latticework.corpora.ner import Sentence
from latticework.io.files import read_lines
from latticework.structures.lexicon.dictionary import Dictionary
from latticework.text.characters import fold_width
from latticework.text.word_index import WordIndex
from scripts.lattice_ner.corpora import DATA, listed

# The later list wins. A word of a doubtful list has a type of its own, with a question mark.
DOUBTFUL_LISTS = ("english_person_names", "wikipedia_qualified", "hanlp_foreign_persons", "hanlp_persons")
TRUSTED_LISTS = (
    "japanese_persons",
    "wikipedia_foreign_persons",
    "geonames_cities",
    "wikipedia_organisations",
    "hanlp_organisations",
    "company_short_names",
    "finre_companies",
    "cedict_names",
    "china_divisions",
    "cldr_countries",
)
NAME_TAGS = {None, "nr", "nrt", "nrfg", "ns", "nt", "nz"}  # jieba's; a word with any other tag is an everyday word
LONGEST = 12
LEAST_MENTIONS = 3  # rarer names stay unlisted, so that training goes on meeting names that the lexicon lacks
LEAST_SHARE = 0.6  # of a string's occurrences, which must be that name
COMPOUND_SURNAMES = (
    "欧阳",
    "上官",
    "司马",
    "诸葛",
    "司徒",
    "皇甫",
    "夏侯",
    "慕容",
    "东方",
    "令狐",
    "端木",
    "南宫",
    "尉迟",
)


def well_known() -> list[tuple[str, str]]:
    """Read the model-written list: on each line a label, a tab, and names between commas."""
    rows = (line.split("\t") for line in read_lines(DATA / "names.txt") if line)
    return [(word, label) for label, words in rows for word in words.split(",")]


def with_names(dictionary: Dictionary, sentences: Sequence[Sentence] = ()) -> Dictionary:
    """Add the lists' names to a dictionary, and those that recur in labelled sentences."""

    def fold(text: str) -> str:
        return dictionary.fold_variants(fold_width(text))

    names = [(word, f"{label}?") for name in DOUBTFUL_LISTS for word, label in listed(name)]
    names += [entry for name in TRUSTED_LISTS for entry in listed(name)]
    folded = {fold(word): label for word, label in names if 1 < len(word) <= LONGEST}
    types = {word: label for word, label in folded.items() if dictionary.types.get(word) in NAME_TAGS}
    for word, label in well_known():
        is_everyday = dictionary.types.get(fold(word)) not in NAME_TAGS
        types[fold(word)] = f"{label}?" if is_everyday else label
    types |= _recurring([(fold(text), entities) for text, entities in sentences])
    return replace(dictionary, types=dictionary.types | types, ids=dict.fromkeys(types, UNKNOWN_ID) | dictionary.ids)


def _recurring(sentences: Sequence[Sentence]) -> dict[str, str]:
    mentions: Counter[tuple[str, str]] = Counter()
    for text, entities in sentences:
        mentions.update({(text[start:end], label) for start, end, label in entities})
    frequent = {word: label for (word, label), count in reversed(mentions.most_common()) if count >= LEAST_MENTIONS}

    index = WordIndex(dict.fromkeys(frequent), min_length=2)
    occurrences: Counter[str] = Counter()
    for text, entities in sentences:
        for_word = {
            text[start:end]
            for start, end, _ in index.find(text)
            if not any(name.start <= start and end <= name.end and name[:2] != (start, end) for name in entities)
        }
        occurrences.update(for_word)
    return {
        word: label
        for word, label in frequent.items()
        if len(word) > 1 and mentions[word, label] >= LEAST_SHARE * occurrences[word]
    }


def names_to_swap_in() -> dict[str, list[str]]:
    """Names of kinds that the corpora are short of: private people, Latin names, small places and small firms."""
    draw = random.Random(0)
    Faker.seed(0)
    chinese, english = Faker("zh_CN"), Faker("en_US")
    listed_people = [word for word, _ in listed("hanlp_persons") if len(word) == 3]
    given_names = [word[1:] for word in draw.sample(listed_people, 7000)]
    people = [
        *(chinese.last_name() + given for given in given_names[:4000]),
        *(chinese.last_name() + given[1] for given in given_names[4000:5500]),
        *(draw.choice(COMPOUND_SURNAMES) + given[draw.randrange(2) :] for given in given_names[5500:5900]),
        *(draw.choice("小老") + word[0] for word in draw.sample(listed_people, 500)),
        *("阿" + given[1] for given in given_names[5900:6050]),
        *(word[0] for word in draw.sample(listed_people, 1500)),
        *(f"{english.first_name()} {english.last_name()}" for _ in range(900)),
        *(english.first_name() for _ in range(600)),
        *(f"{chinese.last_romanized_name()} {chinese.first_romanized_name()}" for _ in range(300)),
        *(f"{english.first_name()} {chinese.last_romanized_name()}" for _ in range(300)),
    ]
    names = [(word, "PER") for word in people] + well_known() * 2
    for name, count in {"china_divisions": 5000, "company_short_names": 2000, "finre_companies": 1500}.items():
        names += draw.sample(listed(name), count)
    return by_label(names)


def by_label(names: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    words = defaultdict(list)
    for word, label in names:
        words[label].append(word)
    return dict(words)
