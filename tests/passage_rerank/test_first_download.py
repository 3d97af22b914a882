"""The first load of the shipped re-ranker, with an empty cache and a stand-in for the Hub."""

import pytest
from huggingface_hub import constants

from latticework.registry import PASSAGE_RERANK
from tests.support.local_hub import backbone_repo, local_hub

PAIR = ["What is the limit?", "The limit is $5,000."]


@pytest.fixture
def hub(rerank, monkeypatch, tmp_path):
    """`rerank` is loaded before the address changes."""
    with local_hub() as server:
        server.backbone, files = backbone_repo()
        server.repos[server.backbone] = files
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        yield server


def test_a_failed_download_names_the_backbone_and_a_later_one_is_kept(hub, rerank, tmp_path):
    hub.is_closed = True
    with pytest.raises(OSError, match=f"needs the backbone {hub.backbone}, which is neither cached nor within reach"):
        PASSAGE_RERANK.load(device="cpu")

    for hub.is_closed in (False, True):
        assert PASSAGE_RERANK.load(device="cpu").predict(PAIR) == pytest.approx(rerank.predict(PAIR), abs=1e-4)
    [cached] = tmp_path.glob("*/snapshots/*/model.safetensors")
    assert cached.read_bytes() == hub.repos[hub.backbone]["model.safetensors"]


def test_a_download_that_is_not_the_backbone_is_refused(hub):
    hub.repos[hub.backbone]["model.safetensors"] = b"<html>Sign in to use this network.</html>"
    with pytest.raises(ValueError, match="not those that this checkpoint was trained with"):
        PASSAGE_RERANK.load(device="cpu")
