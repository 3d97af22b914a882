"""Makes the FLAT that a run starts from: a new one, or a trained one with room for new labels and characters."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from tokenizers import Tokenizer
from torch import Tensor
from transformers import AutoModel, AutoTokenizer

from latticework.configuration.flat import UNKNOWN_ID, FlatConfig
from latticework.io.files import StrPath
from latticework.lattice_ner import FlatModel, FlatPipeline, FlatTokenizer
from latticework.modeling.flat import EMBEDDING_STD
from latticework.structures.lexicon.dictionary import Dictionary
from latticework.structures.lexicon.entries import HINT
from latticework.text.characters import fold_width
from latticework.tokenization.flat import SPECIAL_TOKENS, bigrams_of

MAX_BIGRAMS = 40_000
FRESH_SCALE = 0.1  # a new label starts too faint to drown those that the model knows


class WordVectors(NamedTuple):
    dictionary: Dictionary
    vectors: Tensor  # (rows, width), indexed by `dictionary.ids`, with the most telling dimensions first


def new_flat(
    texts: Iterable[str],
    entity_types: Sequence[str],
    words: WordVectors,
    backbone: StrPath | None = None,
    open_hints: bool = False,
    **settings: Any,
) -> FlatPipeline:
    """Make an untrained FLAT whose embeddings start from `words`. `settings` are fields of `FlatConfig`."""
    dictionary, vectors = words
    folded = [dictionary.fold_variants(fold_width(text)) for text in texts]
    characters = sorted({*"".join(folded), *(word for word in dictionary.ids if len(word) == 1)})
    counts = Counter(bigram for text in folded for bigram in bigrams_of(text))
    bigrams = [bigram for bigram, count in counts.most_common(MAX_BIGRAMS) if count > 1]

    encoder = None if backbone is None else AutoModel.from_pretrained(backbone, trust_remote_code=False)
    encoder_tokenizer = None if backbone is None else load_encoder_tokenizer(backbone)
    tokenizer = FlatTokenizer.create(entity_types, characters, bigrams, dictionary, encoder_tokenizer, open_hints)
    config = FlatConfig(
        **_sizes(tokenizer),
        word_vocab_size=len(vectors),
        word_size=vectors.size(1),
        encoder_config=None if encoder is None else encoder.config.to_dict() | {"_name_or_path": "", "dtype": None},
        **settings,
    )
    model = FlatModel(config)
    if encoder is not None and model.encoder is not None:
        model.encoder.load_state_dict({name: encoder.state_dict()[name] for name in model.encoder.state_dict()})
    set_embeddings(model.word_embeddings.words.weight, list(range(len(vectors))), vectors)
    _start_from(words, tokenizer.character_ids, model.character_embeddings.characters.weight)
    _start_from(words, tokenizer.bigram_ids, model.character_embeddings.bigrams.weight)
    return FlatPipeline(model=model, tokenizer=tokenizer, device="cpu")


def adapt_flat(
    trained: FlatPipeline,
    texts: Iterable[str],
    entity_types: Sequence[str],
    renamed: Mapping[str, str] | None = None,
    **settings: Any,
) -> FlatPipeline:
    """Replace the labels and add the characters of `texts`, keeping every weight that still has a meaning.

    Args:
        renamed: For new labels, the old ones that they start from.
        settings: Fields of `FlatConfig` to change.
    """
    old = trained.tokenizer
    known = sorted(old.character_ids, key=old.character_ids.__getitem__)
    characters = known + sorted(set(old.fold("".join(texts))) - set(known))
    tokenizer = FlatTokenizer.create(
        entity_types, characters, list(old.bigram_ids), old.dictionary, old.encoder_tokenizer, old.open_hints
    )
    for_new_labels = [
        record if record["mode"] != HINT or tokenizer.takes_hint(record["type"]) else record | {"type": None}
        for record in old.user_lexicon.records()
    ]
    tokenizer.add_words(for_new_labels)
    return transplant(trained, tokenizer, renamed or {}, **{"default_types": None, "kept_types": []} | settings)


def transplant(
    trained: FlatPipeline, tokenizer: FlatTokenizer, renamed: Mapping[str, str], **settings: Any
) -> FlatPipeline:
    """Move a trained network under another tokenizer.

    Args:
        renamed: For new labels and word types, the old ones that they start from.
        settings: Fields of `FlatConfig` to change. Weights that they add start as in a new model.
    """
    old = trained.tokenizer
    model = FlatModel(FlatConfig.from_dict(trained.model.config.to_dict() | _sizes(tokenizer) | settings))
    weights = model.state_dict() | trained.model.state_dict()

    characters = sorted(tokenizer.character_ids, key=tokenizer.character_ids.__getitem__)
    bigrams = [old.bigram_ids.get(bigram, UNKNOWN_ID) for bigram in tokenizer.bigram_ids]
    old_rows = {
        "character_embeddings.characters.weight": [old.character_id(character) for character in characters],
        "character_embeddings.bigrams.weight": [*range(len(SPECIAL_TOKENS)), *bigrams],
        "word_embeddings.types.weight": [_old_word_type(old, *kind, renamed) for kind in tokenizer.word_type_ids],
    }
    for name, rows in old_rows.items():
        weights[name] = weights[name][rows]
    model.load_state_dict(weights | _tag_weights(trained.model, model, renamed))
    return FlatPipeline(model=model, tokenizer=tokenizer, device="cpu")


def _old_word_type(old: FlatTokenizer, source: str, word_type: str | None, renamed: Mapping[str, str]) -> int:
    """Return the old row of a word type, or else that of the type that it starts from, or else that of no type."""
    candidates = [(source, word_type), (source, renamed.get(word_type or "")), (source, None)]
    return next(old.word_type_ids[kind] for kind in candidates if kind in old.word_type_ids)


def _tag_weights(trained: FlatModel, model: FlatModel, renamed: Mapping[str, str]) -> dict[str, Tensor]:
    """Return the classifier and the transitions for `model`, with those of `trained` for each tag that it has."""
    old_tags = trained.config.tags
    origins = {}
    for index, tag in enumerate(model.config.tags):
        role, label = tag[:2], tag[2:]
        origin = tag if tag in old_tags else role + renamed.get(label, label)
        if origin in old_tags:
            origins[index] = old_tags.index(origin)
    rows, old_rows = torch.tensor(list(origins)), torch.tensor(list(origins.values()))

    old, new = trained.state_dict(), model.state_dict()
    weights = {name: new[name] * FRESH_SCALE for name in ("classifier.weight", "classifier.bias", "crf.transitions")}
    weights["classifier.weight"][rows] = old["classifier.weight"][old_rows]
    weights["classifier.bias"][rows] = old["classifier.bias"][old_rows]
    weights["crf.transitions"][rows[:, None], rows] = old["crf.transitions"][old_rows[:, None], old_rows]
    return weights


@torch.no_grad()
def set_embeddings(embeddings: Tensor, ids: list[int], vectors: Tensor) -> None:
    """Start the embeddings of these ids from pretrained vectors, brought to the scale of the others."""
    if ids:
        embeddings[ids, : vectors.size(1)] = vectors * EMBEDDING_STD / vectors.std()


def _sizes(tokenizer: FlatTokenizer) -> dict[str, Any]:
    return {
        "format_version": FlatConfig.newest_format,
        "entity_types": tokenizer.entity_types,
        "open_hints": tokenizer.open_hints,
        "vocab_size": len(tokenizer.character_ids),
        "bigram_vocab_size": len(SPECIAL_TOKENS) + len(tokenizer.bigram_ids),
        "num_word_types": len(tokenizer.word_type_ids),
    }


def _start_from(words: WordVectors, vocabulary: Mapping[str, int], embeddings: Tensor) -> None:
    """Overwrite the embedding of each token that has a word vector."""
    rows = {index: words.dictionary.ids.get(token, UNKNOWN_ID) for token, index in vocabulary.items()}
    rows = {index: row for index, row in rows.items() if row != UNKNOWN_ID}
    set_embeddings(embeddings, list(rows), words.vectors[list(rows.values()), : embeddings.size(1)])


def load_encoder_tokenizer(backbone: StrPath) -> Tokenizer:
    pretrained = AutoTokenizer.from_pretrained(backbone, trust_remote_code=False)
    tokenizer = Tokenizer.from_str(pretrained.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.enable_truncation(min(pretrained.model_max_length, 512))
    return tokenizer
