"""From a model's scores to an answer: the search for a query and the confidence in it; the entities of a text."""
