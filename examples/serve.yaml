databases:
  shop: {path: shop.sqlite, exclude: [customers.email]}
lexicons:
  firms: {path: lexicon.tsv}
knowledge:
  office: {path: glossary.tsv}
models:
  passage-rerank: {knowledge: office}
limits: {max_rows: 100}
