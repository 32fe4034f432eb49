"""Usage: python -m tools.screenshot_internals FILE.png [light|dark]"""

import sys

from tools.chromium import chromium
from tools.home import Home, temporary_home
from tools.reference_data import reference_folder
from tools.tiny_models import keyword_classifier

_SENTENCE = "Le gouvernement a présenté hier soir un nouveau projet de loi sur les transports. "


def _make_history(home: Home) -> None:
    """Three targets at work, and a delivery that was cut short."""
    spam = keyword_classifier({"ham": ["lunch"], "spam": ["prize"]})
    home.drop("page_topics_v2", reference_folder() / "topics" / "v5")
    home.drop("spam/1/model.tflite", spam)
    home.drop("spam/2/model.tflite", spam[: len(spam) // 2])
    home.wait_until("spam", lambda target: target.version and target.problem)
    for step in range(90):
        text = (_SENTENCE * 120)[: round(11 * 1.078**step)]
        for target in ("language", "page_topics_v2", "spam"):
            home.client.classify(target, text)


def main(path: str, theme: str = "light") -> None:
    with temporary_home() as home:
        _make_history(home.start())
        address = home.guide("ui", "--no-browser", check=True).stdout.strip()
        with chromium() as (browser, _):
            page = browser.new_page()
            page.set_viewport_size({"width": 1100, "height": 600})
            page.emulate_media(color_scheme="dark" if theme == "dark" else "light")
            page.goto(address)
            page.locator("select").select_option("language")
            page.locator("textarea").fill("Bonjour tout le monde, comment ça va ?")
            page.locator("form button").click()
            page.locator("#answer table").wait_for()
            page.screenshot(path=path, full_page=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
