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
    **settings: Any,
) -> FlatPipeline:
    """Make an untrained FLAT whose embeddings start from `words`. `settings` are fields of `FlatConfig`."""
    dictionary, vectors = words
    folded = [dictionary.fold_variants(fold_width(text)) for text in texts]
    characters = sorted({*"".join(folded), *(word for word in dictionary.ids if len(word) == 1)})
    counts = Counter(bigram for text in folded for bigram in bigrams_of(text))
    bigrams = [bigram for bigram, count in counts.most_common(MAX_BIGRAMS) if count > 1]

    encoder = None if backbone is None else AutoModel.from_pretrained(backbone, trust_remote_code=False)
    encoder_tokenizer = None if backbone is None else _encoder_tokenizer(backbone)
    tokenizer = FlatTokenizer.create(entity_types, characters, bigrams, dictionary, encoder_tokenizer)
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
    trained: FlatPipeline, texts: Iterable[str], entity_types: Sequence[str], renamed: Mapping[str, str] | None = None
) -> FlatPipeline:
    """Replace the labels and add the characters of `texts`, keeping every weight that still has a meaning.

    Args:
        renamed: For new labels, the old ones that they start from.
    """
    old, renamed = trained.tokenizer, renamed or {}
    known = sorted(old.character_ids, key=old.character_ids.__getitem__)
    new_characters = sorted(set(old.fold("".join(texts))) - set(known))
    tokenizer = FlatTokenizer.create(
        entity_types, known + new_characters, list(old.bigram_ids), old.dictionary, old.encoder_tokenizer
    )
    tokenizer.add_words({word: kind if kind in entity_types else None for word, kind in old.user_lexicon.items()})
    model = FlatModel(FlatConfig.from_dict(trained.model.config.to_dict() | _sizes(tokenizer)))

    # For each row of the new model, the old row to start from.
    characters = [*range(len(known)), *map(old.character_id, new_characters)]
    kinds = [
        (who, renamed.get(kind, kind) if who == "user" and kind else kind) for who, kind in tokenizer.word_type_ids
    ]
    word_types = [old.word_type_ids.get(kind, old.word_type_ids["user", None]) for kind in kinds]
    old_tags, tags = trained.model.config.tags, [tag[:2] + renamed.get(tag[2:], tag[2:]) for tag in model.config.tags]
    kept = [index for index, tag in enumerate(tags) if tag in old_tags]
    origins = [old_tags.index(tags[index]) for index in kept]

    weights, fresh = trained.model.state_dict(), model.state_dict()
    weights["character_embeddings.characters.weight"] = weights["character_embeddings.characters.weight"][characters]
    weights["word_embeddings.types.weight"] = weights["word_embeddings.types.weight"][word_types]
    for name in ("classifier.weight", "classifier.bias"):
        fresh[name] *= FRESH_SCALE
        fresh[name][kept] = weights[name][origins]
    fresh["crf.transitions"][torch.tensor(kept)[:, None], kept] = weights["crf.transitions"][origins][:, origins]
    model.load_state_dict(weights | {name: fresh[name] for name in fresh if name.startswith(("classifier.", "crf."))})
    return FlatPipeline(model=model, tokenizer=tokenizer, device="cpu")


@torch.no_grad()
def set_embeddings(embeddings: Tensor, ids: list[int], vectors: Tensor) -> None:
    """Start the embeddings of these ids from pretrained vectors, brought to the scale of the others."""
    if ids:
        embeddings[ids, : vectors.size(1)] = vectors * EMBEDDING_STD / vectors.std()


def _sizes(tokenizer: FlatTokenizer) -> dict[str, Any]:
    return {
        "entity_types": tokenizer.entity_types,
        "vocab_size": len(tokenizer.character_ids),
        "bigram_vocab_size": len(SPECIAL_TOKENS) + len(tokenizer.bigram_ids),
        "num_word_types": len(tokenizer.word_type_ids),
    }


def _start_from(words: WordVectors, vocabulary: Mapping[str, int], embeddings: Tensor) -> None:
    """Overwrite the embedding of each token that has a word vector."""
    rows = {index: words.dictionary.ids.get(token, UNKNOWN_ID) for token, index in vocabulary.items()}
    rows = {index: row for index, row in rows.items() if row != UNKNOWN_ID}
    set_embeddings(embeddings, list(rows), words.vectors[list(rows.values()), : embeddings.size(1)])


def _encoder_tokenizer(backbone: StrPath) -> Tokenizer:
    pretrained = AutoTokenizer.from_pretrained(backbone, trust_remote_code=False)
    tokenizer = Tokenizer.from_str(pretrained.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.enable_truncation(min(pretrained.model_max_length, 512))
    return tokenizer
