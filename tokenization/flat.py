"""FLAT's tokenizer: a text and a lexicon become a flat lattice of characters and words."""

import json
from collections.abc import Iterable, Mapping, Sequence
from threading import Lock
from typing import Any, NamedTuple, Self

from tokenizers import Encoding, Regex, Tokenizer, decoders, models, pre_tokenizers
from transformers import BatchEncoding

from latticework.configuration.base import IGNORED
from latticework.configuration.flat import UNKNOWN_ID, FlatConfig
from latticework.structures.lexicon.dictionary import Dictionary
from latticework.structures.lexicon.entries import BLOCK, HINT
from latticework.structures.lexicon.lexicon import Entries, Lexicon, Matches, as_lexicon
from latticework.text.characters import fold_width
from latticework.text.tags import ANY_TYPE
from latticework.text.words import without_surrogates
from latticework.tokenization.base import LatticeworkTokenizer, pad_rows

SPECIAL_TOKENS = ["[PAD]", "[UNK]"]
BLANK_ID = 2  # a space, and any unknown character that is no letter or digit, such as an emoji
END = "\n"  # pairs with the last character; folded text has no line break of its own

_ADDING_WORDS = Lock()


class Word(NamedTuple):
    """A lexicon word found in a text."""

    start: int
    end: int  # exclusive
    type: str | None
    source: str  # "builtin" or "user"


def bigrams_of(folded: str) -> list[str]:
    padded = folded + END
    return [padded[start : start + 2] for start in range(len(folded))]


class FlatTokenizer(LatticeworkTokenizer):
    """Turns a text into one token per code point, with its bigram, and appends the lexicon words found in it.

    Use `from_pretrained` to load one and `create` to make a new one.
    """

    config_class = FlatConfig
    vocab_files_names = {  # noqa: RUF012
        "tokenizer_file": "tokenizer.json",
        "bigrams_file": "bigrams.json",
        "dictionary_file": "lexicon.tsv.gz",
        "user_lexicon_file": "user_lexicon.json",
        "encoder_tokenizer_file": "encoder_tokenizer.json",
    }
    model_input_names = [  # noqa: RUF012
        "input_ids",
        "attention_mask",
        "bigram_ids",
        "word_ids",
        "word_type_ids",
        "word_heads",
        "word_tails",
    ]

    def __init__(
        self,
        entity_types: Sequence[str],
        word_types: Sequence[str | None],
        bigrams: Sequence[str] | None = None,
        dictionary: Dictionary | None = None,
        encoder_tokenizer: Tokenizer | None = None,
        open_hints: bool = False,
        **kwargs: Any,
    ) -> None:
        files = {key: kwargs.pop(key, None) for key in self.vocab_files_names if key != "tokenizer_file"}
        super().__init__(entity_types=list(entity_types), word_types=list(word_types), open_hints=open_hints, **kwargs)
        if bigrams is None:
            bigrams = self.read_structure(files, "bigrams_file", json.loads)
        if dictionary is None:
            dictionary = self.read_structure(files, "dictionary_file", Dictionary.from_bytes)
        if files["encoder_tokenizer_file"]:
            encoder_tokenizer = self.read_structure(files, "encoder_tokenizer_file", Tokenizer.from_buffer)
        user_words = self.read_structure(files, "user_lexicon_file", json.loads) if files["user_lexicon_file"] else {}

        self.entity_types = list(entity_types)
        self.word_types = list(word_types)
        self.open_hints = open_hints
        self.labels = [*entity_types, ANY_TYPE] if open_hints else list(entity_types)
        self.dictionary = dictionary
        self.user_lexicon = Lexicon(user_words)
        self.encoder_tokenizer = encoder_tokenizer
        self.character_ids = self.get_vocab()
        self.bigram_ids = {bigram: index for index, bigram in enumerate(bigrams, start=len(SPECIAL_TOKENS))}
        kinds = [("builtin", kind) for kind in word_types] + [("user", kind) for kind in (None, *self.labels)]
        self.word_type_ids = {kind: index for index, kind in enumerate(kinds)}

    @classmethod
    def create(
        cls,
        entity_types: Sequence[str],
        characters: Iterable[str],
        bigrams: Sequence[str],
        dictionary: Dictionary,
        encoder_tokenizer: Tokenizer | None = None,
        open_hints: bool = False,
    ) -> Self:
        """Make a tokenizer for these folded characters and bigrams, whose order gives their ids."""
        vocabulary = {token: index for index, token in enumerate(dict.fromkeys([*SPECIAL_TOKENS, " ", *characters]))}
        backend = Tokenizer(models.WordLevel(vocabulary, unk_token="[UNK]"))
        backend.pre_tokenizer = pre_tokenizers.Split(Regex(r"[\s\S]"), behavior="isolated")
        backend.decoder = decoders.Fuse()
        return cls(
            entity_types=entity_types,
            word_types=[None, *sorted(filter(None, set(dictionary.types.values())))],
            bigrams=bigrams,
            dictionary=dictionary,
            encoder_tokenizer=encoder_tokenizer,
            open_hints=open_hints,
            tokenizer_object=backend,
            pad_token="[PAD]",
            unk_token="[UNK]",
        )

    def __call__(
        self,
        text: str | Sequence[str] | Sequence[Sequence[str]],
        lexicon: Entries | None = None,
        return_tensors: str | None = None,
        padding: bool | str = True,
        *,
        truncation: bool | str | None = None,
        max_length: int | None = None,
        is_split_into_words: bool = False,
        return_offsets_mapping: bool = False,
        return_special_tokens_mask: bool = False,
    ) -> BatchEncoding:
        """Encode a text or a batch of texts, each as one lattice. `lexicon` adds to the built-in words.

        Words that come split are joined without a space. The stock token-classification pipeline, which asks for the
        special tokens' mask, would take `word_ids` for its own; so with that mask they are named `lexicon_ids`.
        """
        lexicon = None if lexicon is None else self.check_lexicon(lexicon)
        is_single = isinstance(text, str) or (is_split_into_words and all(isinstance(word, str) for word in text))
        texts, limit = [text] if is_single else text, self.length_limit(truncation, max_length, padding)
        encodings = [self._characters(given, is_split_into_words, limit) for given in texts]
        lattices = [self.lattice("".join(given)[:limit], lexicon) for given in texts]  # type: ignore[arg-type]
        batch: dict[str, Any] = {key: [lattice[key] for lattice in lattices] for key in self.lattice("")}
        if return_tensors or padding not in (False, "do_not_pad"):
            batch = self.pad_lattices(lattices, return_tensors and "np").data
            for encoding in encodings:
                encoding.pad(len(batch["input_ids"][0]))
        if return_offsets_mapping:
            batch["offset_mapping"] = [encoding.offsets for encoding in encodings]
        if return_special_tokens_mask:
            batch["special_tokens_mask"] = [encoding.special_tokens_mask for encoding in encodings]
            batch["lexicon_ids"] = batch.pop("word_ids")
        if is_single and return_tensors is None:
            batch = {key: rows[0] for key, rows in batch.items()}
        return BatchEncoding(batch, encodings, return_tensors)

    def pad(self, encoded_inputs: Any, *_: Any, return_tensors: Any = None, **__: Any) -> BatchEncoding:
        """Pad a list of encoded texts to the longest, for the stock collators. The stock method knows no words."""
        columns = {key: [row[key] for row in encoded_inputs] for key in encoded_inputs[0]}
        padded = {key: pad_rows(rows, IGNORED if key == "labels" else 0) for key, rows in columns.items()}
        return BatchEncoding(padded, tensor_type=return_tensors)

    def _characters(self, text: Any, is_split_into_words: bool, limit: int | None) -> Encoding:
        """Return each character's offsets and word, which `BatchEncoding.word_ids()` and the like answer from."""
        if not is_split_into_words and not isinstance(text, str):
            raise TypeError(f"Expected a text, not {type(text).__name__}. For words, give is_split_into_words=True.")
        parts = [without_surrogates(self.fold(part)) for part in (text if is_split_into_words else [text])]
        parts = [part.replace("[", " ") for part in parts]  # a text's "[PAD]" is five characters
        encoding = self.backend_tokenizer.encode(parts if is_split_into_words else parts[0], None, is_split_into_words)
        encoding.truncate(limit or len(encoding))
        return encoding

    def add_words(self, entries: Entries) -> None:
        """Add entries that last: they serve every later call and are saved in `user_lexicon.json`."""
        added = self.check_lexicon(entries).records()
        with _ADDING_WORDS:
            self.user_lexicon = Lexicon(self.user_lexicon.records() + added)

    def check_lexicon(self, entries: Entries) -> Lexicon:
        """Convert `entries` to a `Lexicon`, and make sure that the model can use its types."""
        lexicon = as_lexicon(entries)
        for entry, word in lexicon.examples.items():
            if entry.mode == HINT and not self.takes_hint(entry.type):
                raise ValueError(
                    f"The lexicon gives {word!r} the type {entry.type!r}, but this model knows only "
                    f"{', '.join(self.entity_types)}. Use Lexicon(..., force=True) to tag it anyway, "
                    "or fine-tune the model on that type."
                )
        return lexicon

    def takes_hint(self, entity_type: str | None) -> bool:
        return self.open_hints or ("user", entity_type) in self.word_type_ids

    def fold(self, text: str) -> str:
        """Return the text as the model reads it, with as many characters as before."""
        return self.dictionary.fold_variants(fold_width(text))

    def character_id(self, folded: str) -> int:
        return self.character_ids.get(folded, UNKNOWN_ID if folded.isalnum() else BLANK_ID)

    def find_entries(self, text: str, lexicon: Lexicon | None = None) -> Matches:
        """Find the added entries and those of `lexicon`, which replace them. Simplified ones match traditional text."""
        matches: Matches = {}
        for entries in filter(None, [self.user_lexicon, lexicon]):
            for form in dict.fromkeys([self.fold(text), fold_width(text)]):  # the later, as written, wins
                matches |= entries.find(form)
        return matches

    def find_words(self, text: str, lexicon: Lexicon | None = None) -> list[Word]:
        """List the built-in words in a text, then the user's, but for those that are blocked."""
        words = [Word(*found, "builtin") for found in self.dictionary.index.find(self.fold(text))]
        for (start, end), senses in self.find_entries(text, lexicon).items():
            if senses[-1].mode != BLOCK:
                words.append(Word(start, end, senses[-1].type, "user"))
        return words

    def lattice(self, text: str, lexicon: Lexicon | None = None) -> dict[str, list[int]]:
        """Return the model's inputs for one text, unpadded."""
        folded = self.fold(text)
        words = self.find_words(text, lexicon)
        foreign = self.word_type_ids["user", ANY_TYPE if self.open_hints else None]  # for a type that the model lacks
        inputs = {
            "input_ids": list(map(self.character_id, folded)),
            "attention_mask": [1] * len(folded),
            "bigram_ids": [self.bigram_ids.get(bigram, UNKNOWN_ID) for bigram in bigrams_of(folded)],
            "word_ids": [self.dictionary.ids.get(folded[word.start : word.end], UNKNOWN_ID) for word in words],
            "word_type_ids": [self.word_type_ids.get((word.source, word.type), foreign) for word in words],
            "word_heads": [word.start for word in words],
            "word_tails": [word.end - 1 for word in words],
        }
        if self.encoder_tokenizer is not None:
            inputs |= _encoder_inputs(self.encoder_tokenizer, folded)
        return inputs

    def pad_lattices(self, lattices: Sequence[Mapping[str, list[int]]], return_tensors: str | None) -> BatchEncoding:
        padded = {key: pad_rows([lattice[key] for lattice in lattices]) for key in self.lattice("")}
        if return_tensors is None:
            return BatchEncoding({key: rows.tolist() for key, rows in padded.items()})
        return BatchEncoding(padded, tensor_type=return_tensors)

    def structure_files(self) -> dict[str, bytes]:
        files = {
            "bigrams_file": json.dumps(list(self.bigram_ids), ensure_ascii=False).encode(),
            "dictionary_file": self.dictionary.as_bytes,
            "user_lexicon_file": json.dumps(_plainest(self.user_lexicon), ensure_ascii=False, indent=0).encode(),
        }
        if self.encoder_tokenizer is not None:
            files["encoder_tokenizer_file"] = self.encoder_tokenizer.to_str().encode()
        return files


def _plainest(lexicon: Lexicon) -> object:
    """Return a dict of words and types if that says it all, and else the records."""
    records = lexicon.records()
    words = dict(lexicon)
    return words if Lexicon(words).records() == records else records


def _encoder_inputs(tokenizer: Tokenizer, folded: str) -> dict[str, list[int]]:
    """Tokenize for a pretrained encoder. A character that has no token, such as a space, points at the first."""
    encoding = tokenizer.encode(folded)
    positions = [0] * len(folded)
    for position, (start, end) in enumerate(encoding.offsets):
        positions[start:end] = [position] * (end - start)
    return {
        "encoder_input_ids": encoding.ids,
        "encoder_attention_mask": encoding.attention_mask,
        "encoder_positions": positions,
    }
