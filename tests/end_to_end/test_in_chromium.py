"""The example extension and the internals page, in a real browser and on a real daemon."""

import json
import shutil
import threading
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.daemons import QUICK
from tests.support.models import model, wait_for_problem
from tests.support.prerequisites import require
from tools.chromium import chromium, extension_id
from tools.home import wait_for
from tools.tiny_vision import encoded, write_vit

FRENCH = "Le gouvernement a présenté hier soir un nouveau projet de loi sur les transports publics."
MARKUP = "<img src=x onerror=alert(1)>"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def launched():
    require(shutil.which("chromium"), "chromium is not on PATH")
    with chromium() as browser_and_profile:
        yield browser_and_profile


@pytest.fixture
def page(launched):
    with launched[0].new_page() as page:
        yield page


@pytest.fixture
def permit(launched, shared_daemon):
    def run(command):
        options = ["--extension-id", extension_id(), "--user-data-dir", launched[1]]
        shared_daemon.guide("browser", command, *options, check=True)

    return run


@pytest.fixture(scope="module")
def site():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(f"<p>{FRENCH}".encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield f"http://football.test:{server.server_port}/"
        server.shutdown()


def popup_over(page):
    """Presses the toolbar's button, which alone grants activeTab, and reads the popup."""
    browser = page.context.browser.new_browser_cdp_session()

    def find(kind, url):
        targets = browser.send("Target.getTargets", {"filter": [{"type": kind}]})["targetInfos"]
        return next(({"targetId": t["targetId"]} for t in targets if t["url"] == url), None)

    browser.send("Extensions.triggerAction", {"id": extension_id()} | find("tab", page.url))
    popup = wait_for(lambda: find("page", f"chrome-extension://{extension_id()}/popup.html"))
    # Playwright makes no Page of a popup.
    session, shown = browser.send("Target.attachToTarget", popup), []
    browser.on("Target.receivedMessageFromTarget", lambda e: shown.append(json.loads(e["message"])))
    read = {"expression": "[...document.querySelectorAll('dd')].map((dd) => dd.textContent)"}
    call = {"id": 1, "method": "Runtime.evaluate", "params": read | {"returnByValue": True}}

    def answers():
        browser.send("Target.sendMessageToTarget", session | {"message": json.dumps(call)})
        texts = shown[-1].get("result", {}).get("result", {}).get("value") if shown else None
        return texts if texts and "…" not in texts else None

    texts = wait_for(answers)
    browser.send("Target.closeTarget", popup)
    return texts


def test_the_popup_leads_from_no_host_to_language_and_topics(
    page, site, permit, shared_daemon, reference_data
):
    page.goto(site)
    permit("uninstall")
    assert f"guide browser install --extension-id {extension_id()}" in popup_over(page)[0]

    permit("install")
    language, topics = popup_over(page)
    assert language == "French (fr)"
    assert topics.startswith("No Topics model.")

    folder = reference_data / "topics"
    files = [*(folder / "v5").iterdir(), folder / "taxonomy_v2.md"]
    shared_daemon.drop("page_topics_v2", {file.name: file.read_bytes() for file in files})
    (names,) = shared_daemon.client.get_topics(["football.test"]).names
    assert "/Sports" in names
    assert popup_over(page) == ["French (fr)", "\n".join(names)]


def test_the_client_overlaps_calls_names_errors_and_reconnects(page, permit):
    permit("install")
    page.goto(f"chrome-extension://{extension_id()}/popup.html")
    page.evaluate("async () => { window.guide = new (await import('./guide.js')).Guide() }")
    ask = """(texts) => Promise.all(texts.map((text) =>
        guide.classify("language", text).then((r) => r.categories[0].label, (e) => e.name)))"""
    texts = [FRENCH, "", "Das ist ein ganz gewöhnlicher deutscher Satz über das Wetter."] * 10
    expected = ["fr", "EmptyOrInvalidInput", "de"] * 10
    assert page.evaluate(ask, texts) == expected

    hosts = [p for p in psutil.Process().children(recursive=True) if is_host(p)]
    assert hosts
    for host in hosts:
        host.kill()
    assert page.evaluate(ask, texts) == expected


def test_the_client_sends_a_canvas_as_a_blob_or_a_url(page, permit, shared_daemon, tmp_path):
    permit("install")
    shared_daemon.client.add("photos", write_vit(tmp_path))
    page.goto(f"chrome-extension://{extension_id()}/popup.html")
    answers = page.evaluate("""async () => {
        const guide = new (await import('./guide.js')).Guide();
        const canvas = document.createElement("canvas");
        Object.assign(canvas.getContext("2d"), {fillStyle: "red"}).fillRect(0, 0, 300, 150);
        const images = [await new Promise((done) => canvas.toBlob(done)), canvas.toDataURL()];
        return Promise.all(images.map((image) => guide.classifyImage("photos", image)));
    }""")
    red = encoded(Image.new("RGB", (300, 150), "red"))
    expected = list(map(asdict, shared_daemon.client.classify_image("photos", red).categories))
    assert [each["categories"] for each in answers] == [expected] * 2


def is_host(process):
    try:
        return "guide._browser.host" in process.cmdline()
    except psutil.Error:
        return False


@pytest.fixture(scope="module")
def address(shared_daemon):
    shared_daemon.drop("spam/1/model.tflite", model(MARKUP))
    shared_daemon.client.classify("spam", "some text")
    environment = shared_daemon.environment | {"BROWSER": "true"}
    return shared_daemon.guide("ui", env=environment).stdout.strip()


def test_the_internals_page_follows_the_daemon_and_keeps_text_as_text(page, address, shared_daemon):
    requested, faults = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", lambda error: faults.append(error))
    page.goto(address)

    spam = page.locator("#targets tr", has_text="spam").first
    expect(spam).to_contain_text("ready")
    assert all(spam.locator("td").all_text_contents())
    assert "#" not in page.url

    feature = "OverrideNumThreadsForModelExecution:OPTIMIZATION_TARGET_SEGMENTATION_SHARE/1"
    shared_daemon.configure(f'enable_features = "{feature}"\n{QUICK}')
    expect(page.locator("#settings")).to_contain_text("segmentation_share.num_threads1")

    dots = page.locator("#plot circle").count()
    shared_daemon.client.classify("spam", "some more text")
    expect(page.locator("#plot circle")).to_have_count(dots + 1)

    shared_daemon.drop(f"spam/2/{MARKUP}.tflite", model("cut")[:300])
    wait_for_problem(shared_daemon, "spam/2")
    expect(page.locator("#deliveries tr", has_text="refused")).to_contain_text(MARKUP)

    assert page.locator("img").count() == 0
    assert faults == []
    assert all(url.startswith(address.partition("#")[0]) for url in requested)


def test_the_page_that_ui_opens_works_by_keyboard(page, address, shared_daemon):
    def press_on(selector, *keys):
        for _ in range(12):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                break
        expect(page.locator(selector)).to_be_focused(timeout=1)
        for key in keys:
            page.keyboard.press(key)

    def background():
        return page.evaluate("getComputedStyle(document.documentElement).backgroundColor")

    page.goto((shared_daemon.paths.state / "open-ui.html").as_uri(), wait_until="commit")
    expect(page.locator("option", has_text="spam")).to_be_attached()
    light = background()
    press_on("#theme", "Enter")
    assert background() != light

    with page.expect_download() as download:
        press_on("#download", "Enter")
    events = json.loads(download.value.path().read_text())["traceEvents"]
    assert any(event["ph"] == "X" and event["args"]["target"] == "spam" for event in events)

    press_on("select", *"spam")
    press_on("textarea", *"hi")
    press_on("form button", "Enter")
    expect(page.locator("#answer")).to_contain_text(f"{MARKUP}:a")

    press_on("summary", "Enter")
    expect(page.locator("#settings")).to_be_visible()


def test_without_its_token_the_page_says_how_to_open_it(page, address):
    page.goto(address.partition("#")[0])

    expect(page.locator("#warnings")).to_contain_text("guide ui")
    expect(page.locator("#targets")).to_be_empty()
