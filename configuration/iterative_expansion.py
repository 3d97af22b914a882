"""Configuration of the Iterative Expansion language model (Casas, Fonollosa and Costa-jussà, 2020)."""

from dataclasses import field
from typing import ClassVar

from huggingface_hub.dataclasses import strict

from latticework.configuration.base import LatticeworkConfig, check_heads

PAD_ID, UNKNOWN_ID = 0, 1  # of pieces; a placeholder has the piece PAD_ID
UNKNOWN_SIDE = 0
MAX_DISTANCE = 3  # of relative positions
RELATIONS = 3 * (2 * MAX_DISTANCE + 1)  # each distance to a head, a dependent or another word
UPOS = "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X"


@strict
class IterativeExpansionConfig(LatticeworkConfig):
    """Sizes and switches of an `IterativeExpansionModel`. Those that shape the levels are its tokenizer's.

    Args:
        num_deprels, num_left_sides, num_right_sides: The sizes of the tokenizer's vocabularies.
        num_hidden_layers: Layers over the whole row.
        num_terminal_layers: Further layers, for the placeholders being filled alone.
        constrained_attention: Whether a position sees only itself and its ancestors.
        head_positions: Whether a position is told where its head is.
        conditioned_terminals: Whether the expansion is chosen first, and the word in view of it.
        refinement: Whether later passes may rewrite finished words.
        fills_gaps: Whether it also learns to tell a finished sentence's words from the others, as redraws need.
        default_keyword_top_p: In place of `default_top_p` where there are keywords, which vary sentences by themselves.
        default_num_redraws: For a request that gives words or a tree.
        coins_words: Whether the model may make words of its own from pieces. A given word may have many.
        default_temperature, default_top_p: How the pipeline samples unless it is told otherwise.
        default_best_of: Of how many candidates it then picks each sentence, if the request gives any words.
        num_template_trees: Among how many of a template's likeliest trees the network chooses.
    """

    model_type = "latticework-iterative-expansion"
    task = "tree-generation"
    entry = "tree_generation"
    stem = "IterativeExpansion"
    newest_format = 2
    keys_to_ignore_at_inference: ClassVar = ["hidden_states", "log_probs", "rows", "upos_ids"]
    summary = "It is an Iterative Expansion model (Casas et al., 2020), which grows sentences with their trees."
    example = 'print(pipe(keywords=["garden"], max_words=10)[0]["generated_text"])'
    credit = "CC BY 4.0, from Tatoeba (www.manythings.org/anki and tatoeba.org) and Mozilla Common Voice."

    format_version: int = 2
    vocab_size: int = 6000
    num_deprels: int = 64
    num_left_sides: int = 64
    num_right_sides: int = 256
    pad_token_id: int = PAD_ID

    hidden_size: int = 192
    intermediate_size: int = 512
    num_hidden_layers: int = 3
    num_terminal_layers: int = 2
    num_attention_heads: int = 4
    max_position_embeddings: int = 18
    hidden_dropout: float | int = 0.0

    constrained_attention: bool = False
    head_positions: bool = True
    conditioned_terminals: bool = True
    refinement: bool = False
    fills_gaps: bool = False
    coins_words: bool = True

    upos: list[str] = field(default_factory=UPOS.split)
    default_temperature: float | int = 0.8
    default_top_p: float | int = 0.9
    default_keyword_top_p: float | None = None
    default_num_redraws: int = 0
    default_best_of: int = 1
    num_template_trees: int = 1

    def validate_architecture(self) -> None:
        check_heads(self.hidden_size, self.num_attention_heads)
