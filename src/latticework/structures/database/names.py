"""An index of the names, descriptions and synonyms of a schema's nodes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from latticework.structures.database.schema import Node
from latticework.text.words import STOP_WORDS, split_name, stem, stems

MAX_NAME = 10  # words of a name or a description that the encoder reads; all of them are linked
MAX_RUN_TOGETHER = 4  # words in a name such as dateofbirth


class NameIndex:
    def __init__(
        self,
        nodes: Sequence[Node],
        descriptions: Mapping[Node, str],
        synonyms: Iterable[tuple[str, Node]],
        bare: Mapping[Node, str],
    ) -> None:
        """`bare` has the tables that go by their names without their schemas."""
        names = {node: bare.get(node, node.name) for node in nodes}
        self.descriptions = descriptions
        self.words = {node: split_name(descriptions.get(node, names[node]))[:MAX_NAME] for node in nodes}
        self.whole: dict[str, list[Node]] = defaultdict(list)  # by joined stems: "first name" finds firstname
        self.parts: dict[str, list[Node]] = defaultdict(list)
        self.synonyms: dict[str, Node] = {}
        for node in nodes:
            for words in map(split_name, {names[node], descriptions.get(node, names[node])}):
                for key in {"".join(map(stem, words)), stem("".join(words))}:
                    self.whole[key].append(node)
                for part in {stem(word) for word in words if word not in STOP_WORDS}:
                    self.parts[part].append(node)
        for phrase, node in synonyms:
            if node in self.words:
                self.synonyms["".join(stems(phrase))] = node
                self.whole["".join(stems(phrase))].append(node)

    def named(self, words: Sequence[str]) -> list[Node]:
        """Return the nodes whose whole name these words are."""
        run_together = stem("".join(words)) if len(words) <= MAX_RUN_TOGETHER else ""
        return [*self.whole.get("".join(map(stem, words)), ()), *self.whole.get(run_together, ())]

    def partly_named(self, word: str) -> list[Node]:
        """Return the nodes with this word in their name, also run together with another (`fname`) or cut (`desc`)."""
        root = stem(word)
        return [
            node
            for part, nodes in self.parts.items()
            if part == root
            or (len(word) >= 4 and (part.startswith(root) or part.endswith(root)))
            or (len(part) >= 3 and root.startswith(part))
            for node in nodes
        ]
