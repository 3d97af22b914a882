"""The pipelines inside other frameworks: LangChain, LlamaIndex, `datasets` and Ray Data."""
