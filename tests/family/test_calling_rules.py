"""The rules that every pipeline of the family follows."""

import copy
import itertools
import json
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
import torch
from datasets import Dataset
from transformers.pipelines.pt_utils import KeyDataset

from tests.support.family import PASSAGES, close_to, tiny_kerm, with_defaults


@pytest.fixture(scope="module")
def alone(case, tiny):
    results = [tiny(request) for request in case.requests]
    assert len({json.dumps(result) for result in results}) == len(results)
    return results


@pytest.mark.parametrize("container", [list, tuple])
@pytest.mark.parametrize("batch_size", [None, 1, 3])
def test_results_come_in_order_whatever_the_batch(case, tiny, alone, container, batch_size):
    assert tiny(container(case.requests), batch_size=batch_size) == close_to(alone)


def test_a_list_gives_a_list_of_any_length(case, tiny, alone):
    assert tiny([]) == []
    assert tiny(case.requests[:1]) == alone[:1]


def test_a_datasets_column_gives_a_list_and_a_key_dataset_streams(case, tiny, alone):
    dataset = Dataset.from_dict({"request": case.requests[:1] * 2})
    assert tiny(dataset["request"]) == close_to(alone[:1] * 2)
    assert list(tiny(KeyDataset(dataset, "request"))) == close_to(alone[:1] * 2)


@pytest.mark.parametrize(
    "table", [pd.DataFrame, Dataset.from_dict, lambda columns: Dataset.from_dict(columns).to_iterable_dataset()]
)
def test_a_tables_rows_are_answered_whatever_other_columns_it_has(case, tiny, table):
    text, [keyword] = case.requests[0], case.keywords
    columns = {"id": [7, 8], tiny.keywords[0]: [text, text], "note": ["a", None], keyword: [None, None]}
    assert list(tiny(table(columns), **case.keywords)) == close_to([tiny(text, **case.keywords)] * 2)
    with pytest.raises(ValueError, match=rf"\(id, body\).*{tiny.keywords[0]}"):
        list(tiny(table({"id": [7], "body": [text]})))


def test_a_column_sets_its_keyword_and_one_that_may_be_misspelt_is_named(caplog):
    frame = pd.DataFrame({"query": ["PO", "PO"], "passages": [PASSAGES] * 2, "top_k": [1, None], "Knowlege": "?"})
    assert list(map(len, tiny_kerm()(frame))) == [1, len(PASSAGES)]
    assert caplog.text.count("'Knowlege' is ignored. Did you mean 'knowledge'?") == 1


def test_a_pipeline_that_has_answered_can_be_pickled(case, tiny, alone):
    assert pickle.loads(pickle.dumps(tiny))(case.requests) == close_to(alone)


def test_other_iterables_stream_lazily(case, tiny, alone):
    drawn = []
    endless = (drawn.append(request) or request for request in itertools.cycle(case.requests))
    results = tiny(endless, batch_size=2)
    assert drawn == []
    assert list(itertools.islice(results, 3)) == close_to(alone[:3])
    assert len(drawn) == 4
    assert torch.is_grad_enabled()


def test_batching_is_on_by_default(case, tiny):
    calls = []
    with tiny.model.register_forward_hook(lambda *_: calls.append(1)):
        tiny(case.requests[:1] * 8)
        by_default = len(calls)
        tiny(case.requests[:1] * 8, batch_size=1)
    assert len(calls) - by_default == 8 * by_default


def test_a_keyword_may_be_given_to_the_request_the_call_or_the_pipeline(case, tiny, alone):
    text, first = case.requests[0], tiny.keywords[0]
    expected = tiny(text, **case.keywords)
    assert expected != alone[0]
    assert tiny({first: text, **case.keywords}) == expected
    assert tiny(**{first: text}, **case.keywords) == expected
    assert with_defaults(tiny, **case.needs, **case.keywords)(text) == expected
    assert tiny(text) == alone[0]


def test_the_nearest_keyword_wins(case, tiny, alone):
    text, unset = case.requests[0], dict.fromkeys(case.keywords)
    assert with_defaults(tiny, **case.needs, **case.keywords)(text, **unset) == alone[0]
    assert tiny({tiny.keywords[0]: text, **unset}, **case.keywords) == alone[0]


def test_an_unknown_keyword_is_an_error(case, tiny):
    text = case.requests[0]
    for call in (
        lambda: tiny(text, colour=1),
        lambda: tiny(iter([text]), colour=1),
        lambda: tiny({tiny.keywords[0]: text, "colour": 1}),
        lambda: with_defaults(tiny, colour=1),
    ):
        with pytest.raises(TypeError, match="colour"):
            call()


def test_surplus_positional_arguments_are_an_error(case, tiny):
    with pytest.raises(TypeError, match="positional"):
        tiny(case.requests[0], *[None] * len(tiny.keywords))


@pytest.mark.parametrize("bad", [3, b"bytes", [3], [None], [["nested"]]])
def test_a_request_of_another_type_is_an_error(tiny, bad):
    with pytest.raises(TypeError, match="string"):
        tiny(bad)


@pytest.mark.parametrize("batch_size", [0, -1, 1.5, True])
def test_a_bad_batch_size_is_an_error(case, tiny, batch_size):
    with pytest.raises(ValueError, match="batch_size"):
        tiny(case.requests, batch_size=batch_size)


def test_results_are_plain_json_and_nothing_else_changes(case, tiny):
    requests = copy.deepcopy(case.requests)
    torch_state, python_state = torch.get_rng_state(), random.getstate()
    results = tiny(requests)
    assert json.loads(json.dumps(results, allow_nan=False)) == results
    assert requests == case.requests
    assert torch.equal(torch.get_rng_state(), torch_state)
    assert random.getstate() == python_state


def test_a_model_left_in_training_mode_still_answers_alike(case, tiny, alone):
    tiny.model.train()
    assert tiny(case.requests) == close_to(alone)


def test_threads_do_not_see_each_others_keywords(case, tiny):
    calls = [(request, keywords) for request in case.requests for keywords in ({}, case.keywords)]
    expected = [tiny(request, **keywords) for request, keywords in calls]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda call: tiny(call[0], **call[1]), calls * 8)) == close_to(expected * 8)
