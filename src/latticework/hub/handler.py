"""Serves this checkpoint on the Hub's Inference Endpoints. A push publishes it as `handler.py`."""

from typing import Any

from transformers import pipeline

# All that a caller may send. A database is not among it, as it would be a path or a URL on the endpoint's machine.
KEYWORDS = {
    "lattice-ner": "text lexicon types redact",
    "text2sql": "question ddl dialect num_beams min_score today",
    "passage-rerank": "query passages top_k knowledge use_knowledge expand min_probability window",
    "tree-generation": "template num_return_sequences seed temperature top_p unique keywords tree require ban boost "
    "min_words max_words num_redraws ban_words best_of rewrite keep num_rounds",
}


class EndpointHandler:
    """Takes `{"inputs": a request or a list of them, "parameters": keywords for all}`."""

    def __init__(self, path: str = "") -> None:
        # A default for every request goes here, such as database=f"{path}/shop.sqlite".
        self.pipeline: Any = pipeline(model=str(path or "."), trust_remote_code=True)  # type: ignore[call-overload]

    def __call__(self, data: dict[str, Any]) -> Any:
        inputs, parameters = data.get("inputs"), data.get("parameters") or {}
        for request in [*(inputs if isinstance(inputs, list) else [inputs]), parameters]:
            if isinstance(request, dict):
                self._check(request)
        return self.pipeline(inputs, **parameters)

    def _check(self, request: dict[str, Any]) -> None:
        allowed = KEYWORDS[self.pipeline.task].split()
        for keyword, value in request.items():
            if keyword not in allowed:
                raise ValueError(f"This endpoint takes {', '.join(allowed)}; not {keyword!r}.")
            if keyword == allowed[0] and not isinstance(value, str | None):  # it could hold further requests
                raise ValueError(f"Send the {keyword} as a string.")
            if keyword in ("lexicon", "knowledge") and isinstance(value, str):
                raise ValueError(f"Send the {keyword} itself, not a path.")
            if keyword == "lexicon" and any(isinstance(entry, dict) and "pattern" in entry for entry in value or ()):
                raise ValueError("This endpoint takes no patterns.")
