"""The pages in a real browser. Screenshots are left in $BUILD/browser, for people to look at."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from chromium import Chromium

BUILD = Path(os.environ.get("BUILD", "build"))
FOLDER = BUILD / "browser"
FAULTS = (Path(__file__).parent / "faults.js").read_text()
VIEWS = [(360, "light"), (360, "dark"), (1120, "light"), (1120, "dark")]

LAPTOP = "--profile tests/data/laptop.json"
USERS = "--profile tests/data/users"
CASES = {
    "list-unmeasured": "list --no-cache",
    "bench": "bench --budget 5s",
    "this-machine": "select @resnet50",
    "race": "race @mobilenet-v2 @mobilenet-v2 --rounds 2 -- sh {folder}/run.sh",
    "race-failed": "race @bert-base --rounds 1 -- false",
    "list-laptop": f"list {LAPTOP}",
    "list-scores": "list --profile tests/data/zen5.json",
    "laptop": f"select @resnet50 --runtime onnxruntime --precision fp32 {LAPTOP}",
    "phone": f"select @mobilenet-v2 --runtime litert {USERS}/phone.json",
    "server": f"select @bert-base --runtime pytorch {USERS}/amd-server.json",
    "language": f"select @llama3-8b --runtime llama.cpp --weights q8_0 {LAPTOP}",
    "training": f"select @resnet50 --train --batch 32 --runtime pytorch {LAPTOP}",
    "no-candidate": f"select @resnet50 {LAPTOP} --max-latency 1us",
    "variants": f"select @resnet50 @resnet50 {LAPTOP}",
    "all-runtimes": f"select @resnet50 --runtime all {LAPTOP}",
    "fleet": f"select @resnet50 --runtime onnxruntime --max-latency 60ms {USERS} {LAPTOP}",
    "hostile": "select {folder}/<img>{long}.json --profile {folder}/hostile.json",
}
HOSTILE = "</title></style><script>alert(1)</script>'\"&lt;\x1b[31m\u202e" + "W" * 200
LONG = "W" * 150


def run(arguments, cache):
    words = [word.format(folder=FOLDER, long=LONG) for word in arguments.split()]
    environment = os.environ | {"ACCEL_PROBE_CACHE": str(cache)}
    done = subprocess.run([BUILD / "bin/accel-probe", *words], capture_output=True, env=environment)
    assert done.returncode == (words[-1] in ["1us", "false"]), done.stderr
    return done.stdout.decode()


def with_hostile_names(value):
    if isinstance(value, list):
        return [with_hostile_names(item) for item in value]
    if not isinstance(value, dict):
        return value
    names = {"name": HOSTILE} if "name" in value else {}
    driver = {"driver": HOSTILE} if "api" in value else {}
    return {key: with_hostile_names(item) for key, item in value.items()} | names | driver


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / "run.sh").write_text(
        '[ "$ACCEL_VARIANT" = 0 ] || { echo "<b>no</b> kernel" >&2; exit 1; }\n'
        'echo "latency_ms=$((4 + $$ % 3))"\n'
    )
    for name, text in [
        ("hostile.json", Path("tests/data/laptop.json").read_text()),
        (f"<img>{LONG}.json", run("inspect @mobilenet-v2 --json", folder)),
    ]:
        (FOLDER / name).write_text(json.dumps(with_hostile_names(json.loads(text))))
    return folder


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    chromium = Chromium(tmp_path_factory.mktemp("chromium"))
    yield chromium
    chromium.close()


def faults_of(browser, page):
    faults = []
    for width, scheme in VIEWS:
        browser.emulate(width, scheme)
        browser.open(page)
        browser.screenshot(page.with_suffix(f".{width}.{scheme}.png"))
        faults += browser.evaluate(FAULTS)
        requests = [sent["request"]["url"] for sent in browser.seen("Network.requestWillBeSent")]
        faults += [f"request: {url}" for url in requests if url != page.resolve().as_uri()]
        faults += [f"console: {added['entry']['text']}" for added in browser.seen("Log.entryAdded")]
    return sorted(set(faults))


@pytest.mark.parametrize("case", CASES)
def test_the_page_can_be_read(browser, cache, case):
    page = FOLDER / f"{case}.html"
    page.write_text(run(CASES[case].replace(" ", " --format html ", 1), cache))
    assert faults_of(browser, page) == []
    assert browser.evaluate("document.querySelector('h1').offsetTop") < 150


def test_the_axis_can_be_read_at_any_scale(browser, cache):
    page, faults = cache / "scale.html", []
    browser.emulate(360, "light")
    for power in range(26):
        batch = f"--batch {round(1.4**power)}"
        page.write_text(run(f"select @resnet50 {batch} --format html {LAPTOP}", cache))
        browser.open(page)
        faults += browser.evaluate(FAULTS)
    assert faults == []


def test_each_fault_is_noticed(browser, tmp_path):
    page = tmp_path / "bad.html"
    page.write_text(
        '<!DOCTYPE html><img src="missing.png"><p style="width:900px;color:#ccc;font-size:8px">a'
        '<svg><text y="20">one</text><text y="20">two</text><text x="295" y="50">three</text></svg>'
    )
    assert {fault.split(":")[0] for fault in faults_of(browser, page)} == {
        *["scrolls sideways", "foreign markup", "ignores the scheme", "request", "console"],
        *["faint", "tiny", "cut off", "overlaps"],
    }
