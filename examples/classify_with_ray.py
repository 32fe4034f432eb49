"""Classify each line of a large file on a Ray cluster, with no daemon.

    pip install "ray[data]"
    python classify_with_ray.py MODEL texts.txt answers/

Ray starts a cluster on this machine, unless RAY_ADDRESS names one. Every node needs `guide`
installed and must reach the texts and the answers' folder, but only this one needs the model.
The answers are Parquet files, with a row for each line that is not blank, in no particular order.
"""

import argparse
import os

import pyarrow as pa
import ray

import guide

ANSWERS = pa.schema(
    {"text": pa.string(), "label": pa.string(), "score": pa.float64(), "error": pa.string()}
)


class Classifier:
    """One for each actor, so that each loads the model once."""

    def __init__(self, model: ray.ObjectRef) -> None:
        self.model: guide.Model = ray.get(model)

    def __call__(self, batch: pa.Table) -> pa.Table:
        texts = batch["text"].to_pylist()
        outcomes = self.model.classify_batch(texts, top_k=1).outcomes
        return pa.Table.from_pylist(list(map(row, texts, outcomes)), ANSWERS)


def row(text: str, outcome: guide.Outcome) -> dict[str, object]:
    if not outcome.categories:
        return {"text": text, "error": outcome.message}
    return {
        "text": text,
        "label": outcome.categories[0].label,
        "score": outcome.categories[0].score,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Classify each line of a file with Ray Data.")
    parser.add_argument("model", help="a model's file, folder or archive")
    parser.add_argument("texts", type=os.path.abspath, help="a file with one text a line")
    parser.add_argument("answers", type=os.path.abspath, help="a new folder")
    arguments = parser.parse_args()
    if os.path.exists(arguments.answers):
        parser.error(f"{arguments.answers} exists. Name a new folder.")

    # Ray gives each actor one core, so each model gets one thread.
    model = guide.load(arguments.model, num_threads=1)
    ray.init()
    # Each step ends before the next, since the actors leave no core for reading or writing.
    texts = ray.data.read_text(arguments.texts, encoding="utf-8-sig")
    cores = int(ray.cluster_resources()["CPU"])
    blocks = texts.repartition(8 * cores).materialize()
    answers = blocks.map_batches(
        Classifier,
        # The object store holds the model's files once for each node.
        fn_constructor_args=[ray.put(model)],
        compute=ray.data.ActorPoolStrategy(min_size=1, max_size=cores),
        num_cpus=1,
        batch_size=1024,
        batch_format="pyarrow",
    ).materialize()
    answers.write_parquet(arguments.answers)


if __name__ == "__main__":
    main()
