"""The console in a real Chromium."""

import os
import shutil
import socket
import threading

import numpy as np
import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from tests.support.api import ADMIN_KEY, as_csv, ok
from tests.support.workers import eventually, working

pytestmark = pytest.mark.sqlite_only

NO_NETWORKING = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync"
)
SIZE = "<img src=x onerror=alert(1)>"
PLAN = "\"'></option><script>alert(2)</script>{{ 7*7 }}"
TARGET = "</h2><b id=injected>left"
YES = "<i id=injected>gone</i>"
PATIENCE_MS = 90_000


def customers():
    random = np.random.default_rng(0)
    rows = [{SIZE: round(random.normal(), 3), PLAN: str(random.choice(["<u>basic", "it's gold"]))} for _ in range(120)]
    return as_csv([row | {TARGET: YES if row[SIZE] + random.normal(0, 0.3) > 0.3 else "stays"} for row in rows])


@pytest.fixture
def url(api):
    """The app that `api` has started, on a port of its own and with a worker."""
    server = uvicorn.Server(uvicorn.Config(api.app, lifespan="off", log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener, working(api):
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        eventually(lambda: server.started)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


@pytest.fixture
def page(url):
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=NO_NETWORKING.split())
        page = browser.new_page(base_url=url)
        page.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        yield page
        browser.close()


def click(page, name, role="link"):
    assert not page.locator("#injected, u, img[src=x], body script").count()
    page.get_by_role(role, name=name, exact=True).click()


def train(page, algorithm, **params):
    page.get_by_label("Column to predict").select_option(label=TARGET)
    expect(page.locator("#profile h2").first).to_contain_text(TARGET)
    page.get_by_text("Options", exact=True).click()
    page.locator("[name=algorithm]").select_option(algorithm)
    for name, value in params.items():
        page.locator(f"[name='params.{name}']").fill(value)
    click(page, "Train", "button")
    expect(page.locator("#state")).to_have_text("succeeded")
    expect(page.get_by_role("region", name="Leaderboard")).to_contain_text(algorithm)


def test_from_signing_in_to_an_explained_prediction_and_a_promotion(api, url, page):
    errors, requests = [], []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else errors.append(dialog.dismiss()))
    page.on("request", lambda request: requests.append(request.url))

    page.goto("/ui")
    page.get_by_label("API key").fill(ADMIN_KEY)
    page.keyboard.press("Enter")
    file = {"name": "Shop customers.csv", "mimeType": "text/csv", "buffer": customers().encode()}
    page.locator("[type=file]").set_input_files(file)
    expect(page.get_by_role("region", name="Preview").locator("thead th")).to_have_text([SIZE, PLAN, TARGET])
    assert page.evaluate("document.cookie") == ""

    train(page, "decision_tree", max_depth="2")
    click(page, "dataset")
    train(page, "logistic_regression", C="10")
    assert ok(api.get("/models/shop-customers/versions/2"))["params"]["C"] == 10

    click(page, "See the report")
    expect(page.locator(".bars .cut").first).to_have_text(SIZE)
    expect(page.get_by_alt_text("Plot: Confusion matrix")).not_to_have_js_property("naturalWidth", 0)

    click(page, "Try it")
    expect(page.locator("#prediction .big")).to_be_visible()
    page.get_by_label(SIZE).fill("2.5")
    page.get_by_label(PLAN).select_option(label="it's gold")
    click(page, "Predict", "button")
    why = page.locator("section", has=page.get_by_role("heading", name="Why"))
    expect(why.locator(".cut")).to_have_text([f"{SIZE} 2.5", f"{PLAN} it's gold"])
    expect(page.locator("#prediction .big")).to_have_text(YES)

    click(page, "Promote", "button")
    expect(page.get_by_role("columnheader", name="Version 2")).to_contain_text("production")
    assert api.predict([{SIZE: 2.5, PLAN: None}], "shop-customers")["version"] == 2
    click(page, "Production")
    expect(page.get_by_role("heading", name="Live accuracy")).to_be_visible()
    click(page, "Versions")
    click(page, "Roll back", "button")
    expect(page.get_by_role("columnheader", name="Version 1")).to_contain_text("production")

    for name in ("Models", "Datasets", "Jobs", "Keys"):
        click(page, name)
        expect(page.locator("h1")).to_have_text(name)
    click(page, "Sign out", "button")
    expect(page.locator("h1")).to_have_text("Sign in")
    click(page, "API")
    expect(page.locator("h1")).to_have_text("API reference")
    assert errors == []
    assert all(request.startswith(f"{url}/") for request in requests)
