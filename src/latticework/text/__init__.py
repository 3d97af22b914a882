"""Characters, words, windows, spans and tags: text as every model sees it."""
