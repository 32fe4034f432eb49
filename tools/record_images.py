"""Records transformers' answers for the tiny image models, so that tests need no torch.

Run `python -m tools.record_images` where torch, transformers and Pillow are installed.
"""

import json
import tempfile
from pathlib import Path

import transformers

from tools import tiny_vision
from tools.tiny_vision import PROCESSORS, VITS, pictures, projection, write_json

ANSWERS = Path(__file__).parents[1] / "tests/test_targets/image_answers.json"


def vit_scores(folder: Path) -> list[list[float]]:
    """Best first, for each picture."""
    pipeline = transformers.pipeline("image-classification", str(folder), device="cpu")
    return [[each["score"] for each in pipeline(image, top_k=10)] for image in pictures()]


def projected_inputs(folder: Path) -> dict[str, object]:
    pipeline = transformers.pipeline("image-classification", str(folder), device="cpu")
    inputs = [pipeline.preprocess(image)["pixel_values"].numpy() for image in pictures()]
    shape = list(inputs[0].shape)
    logits = [(each.ravel().astype(float) @ projection(shape)).tolist() for each in inputs]
    return {"shape": shape, "logits": logits}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        vits = {name: vit_scores(tiny_vision.write_vit(folder, **VITS[name])) for name in VITS}
        processors = {}
        for name, settings in PROCESSORS.items():
            write_json(folder / "preprocessor_config.json", settings)
            processors[name] = projected_inputs(folder)
    answers = {"transformers": transformers.__version__, "vits": vits, "processors": processors}
    ANSWERS.write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    main()
