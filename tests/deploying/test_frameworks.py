"""The classes for LangChain and LlamaIndex, inside the real libraries."""

import asyncio
import json

import pytest
from langchain_classic.retrievers import ContextualCompressionRetriever
from langchain_classic.retrievers.document_compressors import CrossEncoderReranker
from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda
from langchain_core.utils.function_calling import convert_to_openai_tool
from llama_index.core.schema import NodeWithScore, TextNode

from latticework import Database
from latticework.integrations import langchain, llama_index
from tests.support.family import SHOP

TEXTS = ["The speed limit is 10 km/h.", "A purchase order has a limit of $5,000.", "Lunch is at noon."]
GLOSSARY = {"PO": "purchase order"}
DOCUMENTS = [Document(text, id=f"d{page}", metadata={"page": page}) for page, text in enumerate(TEXTS)]
QUESTION = "How many customers are in Lisbon?"


def test_a_compression_retriever_keeps_the_best_documents_with_their_metadata(rerank):
    compressor = langchain.LatticeworkRerank(pipeline=rerank, knowledge=GLOSSARY, top_n=2)
    retriever = ContextualCompressionRetriever(
        base_compressor=compressor, base_retriever=RunnableLambda(lambda _: DOCUMENTS)
    )
    best, second = retriever.invoke("PO limit")
    assert (best.id, best.page_content, best.metadata["page"], second.id) == ("d1", TEXTS[1], 1, "d0")
    assert 1 > best.metadata["relevance_score"] > second.metadata["relevance_score"] > 0
    assert [path["triples"] for path in best.metadata["paths"]] == [[["PO", "synonym_of", "purchase order"]]]
    assert DOCUMENTS[1].metadata == {"page": 1}
    assert asyncio.run(retriever.ainvoke("PO limit")) == [best, second]
    assert compressor.compress_documents([], "PO limit") == []


def test_cross_encoder_reranker_takes_ours(rerank):
    model = langchain.LatticeworkCrossEncoder(rerank, knowledge=GLOSSARY)
    assert CrossEncoderReranker(model=model, top_n=1).compress_documents(DOCUMENTS, "PO limit") == DOCUMENTS[1:2]
    pairs = [("PO limit", text) for text in TEXTS]
    assert model.score(pairs) == rerank.predict(pairs, knowledge=GLOSSARY) != rerank.predict(pairs)


def test_the_postprocessor_keeps_the_best_nodes_as_they_are(rerank):
    nodes = [NodeWithScore(node=TextNode(text=text, metadata={"page": n}), score=-1) for n, text in enumerate(TEXTS)]
    postprocessor = llama_index.LatticeworkRerank(pipeline=rerank, knowledge=GLOSSARY, top_n=1)
    [best] = postprocessor.postprocess_nodes(nodes, query_str="PO limit")
    assert best.node is nodes[1].node and best.metadata == {"page": 1}
    assert 0 < best.score < 1 and nodes[1].score == -1
    assert json.loads(postprocessor.to_json())["top_n"] == 1
    with pytest.raises(ValueError, match="query"):
        postprocessor.postprocess_nodes(nodes)


@pytest.mark.parametrize("framework", [langchain, llama_index])
def test_a_misspelt_field_is_an_error(framework, rerank, sql):
    with pytest.raises(ValueError, match="top_k"):
        framework.LatticeworkRerank(pipeline=rerank, top_k=1)
    with pytest.raises(TypeError, match="max_row"):
        framework.LatticeworkSqlTool(SHOP, sql, max_row=1)


def test_the_langchain_tool_takes_a_question_alone(sql):
    tool = langchain.LatticeworkSqlTool(Database(SHOP, exclude=["products"]), sql)
    function = convert_to_openai_tool(tool)["function"]
    assert list(function["parameters"]["properties"]) == ["question"]
    assert "customers" in function["description"] and "products" not in function["description"]
    call = {"type": "tool_call", "id": "1", "name": tool.name, "args": {"question": QUESTION, "database": "absent.db"}}
    assert json.loads(tool.invoke(call).content)["rows"] == [[2]]
    assert json.loads(tool.invoke({"question": " "}))["sql"] is None


def test_the_llama_index_tool_takes_a_question_alone(sql):
    tool = llama_index.LatticeworkSqlTool(SHOP, sql, max_rows=1)
    assert list(tool.metadata.to_openai_tool()["function"]["parameters"]["properties"]) == ["question"]
    assert json.loads(tool(question=QUESTION).content)["rows"] == [[2]]
    assert json.loads(asyncio.run(tool.acall(question="List the names of all customers.")).content)["truncated"]
    with pytest.raises(TypeError, match="string"):
        tool(question={"question": QUESTION, "database": "absent.db"})
