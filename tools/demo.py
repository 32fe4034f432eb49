"""The main job, end to end, in a throwaway home: ask, deliver, and break a delivery."""

import shlex

from tools.home import Home, temporary_home
from tools.tiny_models import keyword_classifier

KEYWORDS = {"ham": ["lunch", "meeting"], "spam": ["prize", "won"]}


def show(daemon: Home, *arguments: str) -> None:
    print(f"$ guide {shlex.join(arguments)}", flush=True)
    daemon.guide(*arguments, capture_output=False, check=True)


def main() -> None:
    with temporary_home() as daemon:
        print("# The first command starts the daemon. The language model is built in.")
        show(daemon, "classify", "language", "Bonjour tout le monde, comment ça va ?", "--top-k=1")

        print("\n# Copy a tiny BERT classifier to models/spam/1/, and it serves.")
        model = keyword_classifier(KEYWORDS)
        daemon.drop("spam/1/model.tflite", model)
        show(daemon, "classify", "spam", "You have won a prize", "Lunch after the meeting?")

        print("\n# Copy half of it to models/spam/2/. It is refused, and version 1 goes on.")
        daemon.drop("spam/2/model.tflite", model[: len(model) // 2])
        daemon.wait_until("spam", lambda status: status.problem)
        show(daemon, "status")
        show(daemon, "classify", "spam", "You have won a prize")


if __name__ == "__main__":
    main()
