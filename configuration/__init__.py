"""One config per model, and the rule sets that a tokenizer and its decoder share."""
