"""Puts a trained checkpoint into the package."""

import hashlib
import json
import shutil
from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from torch import Tensor

from latticework.registry import Member

HAND_WRITTEN = {".md", ".txt"}  # the model card, and licences
LARGE_VOCABULARY = 2**21  # bytes


def ship(
    member: Member[Any],
    checkpoint: Path,
    backbone: str | None = None,
    frozen: Collection[str] = (),
    name: str | None = None,
) -> None:
    """Replace the shipped weights and tokenizer, and leave the model card as it is.

    The weights are stored in half precision but load in single, which is several times faster on a CPU. The copies of
    the code stay out: they would go stale, and any save writes fresh ones.

    Args:
        backbone: The repository of a frozen backbone. The checkpoint then holds its name, commit and hash, not its
            weights; nor its vocabulary, if that is large.
        frozen: The tensors that training leaves as they are. They get a file of their own, which git then stores once.
        name: That of a further checkpoint, beside the task's default one.
    """
    pipeline = member.load(checkpoint, device="cpu")
    target = member.shipped.with_name(f"{member.shipped.name}-{name}") if name else member.shipped
    weights = pipeline.model.half().state_dict()
    settings: dict[str, Any] = {"dtype": "float32"}
    pipeline.model.config.dev_scores = None  # they were measured before the weights were rounded
    if backbone:
        weights = {key: weight for key, weight in weights.items() if not key.startswith("backbone.")}
        file = Path(hf_hub_download(backbone, "model.safetensors"))
        digest = hashlib.sha256(file.read_bytes()).hexdigest()
        settings |= {"backbone_name": backbone, "backbone_revision": file.parent.name, "backbone_hash": digest}
    target.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as folder:
        pipeline.model.save_pretrained(folder, state_dict=weights, max_shard_size="45MB")
        pipeline.tokenizer.save_pretrained(folder)
        if frozen:
            _reshard(Path(folder), frozen)
        if backbone and (vocabulary := Path(folder, "tokenizer.json")).stat().st_size > LARGE_VOCABULARY:
            vocabulary.unlink()
            settings["fetch_vocabulary"] = True
        for path in target.iterdir():
            if path.suffix not in HAND_WRITTEN:
                path.unlink()
        for path in Path(folder).iterdir():
            if path.suffix not in {".py", *HAND_WRITTEN}:
                shutil.copyfile(path, target / path.name)

    config_file = target / "config.json"
    config = json.loads(config_file.read_text(encoding="utf-8"))
    for part in [config, *(value for value in config.values() if isinstance(value, dict) and "dtype" in value)]:
        part["dtype"] = settings["dtype"]
    config_file.write_text(json.dumps(config | settings, indent=2, sort_keys=True) + "\n", encoding="utf-8")


def _reshard(folder: Path, frozen: Collection[str]) -> None:
    weights: dict[str, Tensor] = {}
    for shard in list(folder.glob("*.safetensors")):
        weights |= {name: tensor.clone() for name, tensor in load_file(shard).items()}
        shard.unlink()
    files = {name: f"model-0000{1 if name in frozen else 2}-of-00002.safetensors" for name in sorted(weights)}
    for file in set(files.values()):
        save_file({name: weights[name] for name in files if files[name] == file}, folder / file, {"format": "pt"})
    index = {"metadata": {"total_size": sum(tensor.nbytes for tensor in weights.values())}, "weight_map": files}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index, indent=2) + "\n", encoding="utf-8")
