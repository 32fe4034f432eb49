"""Texts on which a faster variant must agree with the exact model, and how it is judged."""

import numpy as np

from targets import agreement
from targets.checkpoint.executors import Network
from targets.checkpoint.head import Head
from targets.checkpoint.source import Checkpoint
from targets.checkpoint.weights import Floats

# Real sentences: on random tokens a trained model is undecided, and any rounding tips it.
TEXTS = (
    "Thanks!",
    "The train leaves from platform four at half past nine.",
    "What a wonderful evening: the food, the music and the company were all perfect.",
    "The battery died after two days, and nobody answered my emails.",
    "How long does it take to boil an egg?",
    "A soft egg needs about six minutes in boiling water, and a hard one ten.",
    "Shares fell by 3.2% on Tuesday after the company cut its forecast for the year.",
    "Click here now to claim your FREE prize!!!",
    "I can't log in, and the link to reset my password never arrives.",
    "She scored twice in the second half, and her team won the cup.",
    "Plants use sunlight to turn water and carbon dioxide into sugar.",
    "A dull, clumsy film that wastes a fine cast.",
    "Could we move tomorrow's meeting to Thursday afternoon?",
    "The new release fixes a crash when opening large files.",
    "I love this little camera, and I take it everywhere.",
    "Heavy rain is expected in the north, with floods likely near the coast.",
    "Take one tablet twice a day, with food.",
    "The court will hear the appeal in March.",
    "Ce café est très agréable, et le service est rapide.",
    "Die Lieferung kam zu spät, und das Paket war beschädigt.",
    "¿Dónde está la estación más cercana?",
    "今天天气很好，我们去公园吧。",
    "best day ever 🎉🎉",
    "We booked the hotel for its view of the harbour, but our room faced a wall. The heating was "
    "broken, the lift was out of order, and breakfast had run out by eight. When we asked to move, "
    "the manager told us that the hotel was full, although we hardly saw another guest all week.",
)


def answers(checkpoint: Checkpoint, network: Network) -> list[Floats]:
    finish, encode = checkpoint.finish, checkpoint.tokenizer.encode
    if isinstance(finish, Head) and finish.reranks:
        tokens = [encode(pair) for pair in zip(TEXTS, TEXTS[1:] + TEXTS[:1], strict=True)]
    else:
        tokens = [encode(text) for text in TEXTS]
    return [finish(output) for output in network(tokens)]


def judge(checkpoint: Checkpoint, exact: list[Floats], reduced: list[Floats]) -> tuple[bool, str]:
    """Whether a reduced precision may serve, and the finding, with its tolerance."""
    limit = agreement.REDUCED
    expected, actual = np.array(exact), np.array(reduced)
    if not isinstance(checkpoint.finish, Head):
        subject, rule = "embeddings' cosine distance from exact is", ""
        lengths = np.linalg.norm(expected, axis=1) * np.linalg.norm(actual, axis=1)
        actual = ((expected * actual).sum(axis=1) / np.maximum(lengths, 1e-12))[:, None]
        expected = np.ones_like(actual)
    else:
        subject, rule = "scores differ from exact by", ", and the same label where exact is clear"
        if (largest := np.abs(expected).max()) > 1:  # Raw logits have a scale of their own.
            subject = "scores, as a share of the largest, differ from exact by"
            expected, actual = expected / largest, actual / largest

    error = np.abs(expected - actual).max(axis=1).mean()
    finding = (
        f"on {len(TEXTS)} probes, {subject} {error:.2g} on average (tolerance: {limit.mean}{rule})"
    )
    violation = limit.violation(list(expected), list(actual))
    if violation and error <= limit.mean:
        finding += f", but {violation}"
    return violation is None, finding
