"""Search a folder of notes: python search_notes.py FOLDER QUESTION

It needs the targets `embedder` and `reranker`. See docs/documents.md.
"""

import sys
from pathlib import Path

import numpy as np

from guide import Client

PASSAGES_AT_ONCE, SHORTLIST, SHOWN = 256, 20, 3


def passages_in(folder: Path, client: Client) -> list[tuple[Path, str]]:
    found = []
    for path in sorted([*folder.rglob("*.md"), *folder.rglob("*.txt")]):
        if text := path.read_text("utf-8", "replace").strip():
            passages = client.split("embedder", text, max_tokens=128).passages
            found += [(path, text[passage.start : passage.end]) for passage in passages]
    return found


def search(folder: Path, question: str, client: Client) -> list[tuple[float, Path, str]]:
    if not (passages := passages_in(folder, client)):
        return []
    query = client.embed("embedder", [question])
    vectors = []
    for start in range(0, len(passages), PASSAGES_AT_ONCE):
        texts = [text for _, text in passages[start : start + PASSAGES_AT_ONCE]]
        # With the digest, a model that is replaced meanwhile is an error, and not a bad ranking.
        vectors += client.embed("embedder", texts, digest=query.digest).embeddings

    # Embeddings find the likely passages quickly. The reranker reads each beside the question.
    closeness = np.dot(vectors, query.embeddings[0]) / np.linalg.norm(vectors, axis=1)
    likely = [passages[place] for place in np.argsort(-closeness)[:SHORTLIST]]
    ranked = client.rerank("reranker", question, [text for _, text in likely], long_text="max")
    scored = [(score, *passage) for score, passage in zip(ranked.scores, likely, strict=True)]
    return sorted(scored, reverse=True)[:SHOWN]


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with Client() as client:
        for score, path, text in search(Path(sys.argv[1]), sys.argv[2], client):
            print(f"{score:.2f}", path, " ".join(text.split()), sep="\t")
