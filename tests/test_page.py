"""The HTML report, in Chromium."""

import re
import shutil

import pytest
from harness import INSTALLED, PYTHON, ROOT, Memwhy
from harness import recorded as stored
from playwright.sync_api import expect, sync_playwright

MARKUP = "<img src=x onerror=alert(1)><!--"
JOB = f"""
import json, os, subprocess, time
import memwhy
if os.path.exists("restarted"):
    time.sleep(1), exit()
open("restarted", "w").close()
subprocess.Popen(["sleep", "60"])
text = json.dumps("x" * (2 << 20))
kept = []
def validate():
    with memwhy.phase("{MARKUP}"):
        kept.append(json.loads(text))  # </script>{MARKUP}
        time.sleep(0.02)
while True:
    validate()
    time.sleep(0.03)
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    memwhy = Memwhy(tmp_path_factory.mktemp("page"))
    job = memwhy.script(JOB, name=f"{MARKUP}.py")
    memwhy.run(PYTHON, job, "</script>", flags="--limit 260M --restart 1 --grace 2s", env=INSTALLED)
    assert memwhy("report", memwhy.recording, "--html", "page.html").returncode == 0
    return memwhy


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, recorded):
    troubles = []
    page = browser.new_page(offline=True)
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("console", lambda message: troubles.append(message.text))
    page.on("dialog", lambda dialog: troubles.append(dialog.message))
    page.on("request", lambda request: request.url.endswith(".html") or troubles.append(request))
    page.goto((recorded.folder / "page.html").as_uri())
    yield page
    page.close()
    assert not troubles


def test_the_peak_is_shown_with_its_holder(page):
    expect(page.locator("h1")).to_contain_text("OUT OF MEMORY")
    expect(page.locator(".peak h3")).to_contain_text("At the peak")
    expect(page.locator(".peak tr").first).to_contain_text("kept")


def test_the_finding_comes_first_and_the_jobs_text_stays_text(page):
    expect(page.locator("h1")).to_contain_text("GROWING")
    expect(page.locator("#remarks")).to_contain_text("attempt 1 of 2")
    finding = page.locator("main > :first-child article")
    expect(finding.locator(".blamed")).to_contain_text(f"json.loads(text))  # </script>{MARKUP}")
    expect(finding.locator("b")).to_have_text("kept")
    expect(page.locator("#legend")).to_contain_text(f"{MARKUP} (phase)")
    expect(page.locator("#command")).to_contain_text("</script>")
    expect(page.locator("#processes")).to_contain_text("└ sleep")
    expect(page.locator("img")).to_have_count(0)


def test_the_timeline_zooms_by_keyboard_and_mouse(page):
    chart, readout = page.locator("#chart"), page.locator("#readout")
    whole = readout.inner_text()
    chart.press("+")
    chart.press("ArrowLeft")
    chart.press("ArrowLeft")
    expect(readout).not_to_have_text(whole)
    chart.press("0")
    expect(readout).to_have_text(whole)
    chart.drag_to(chart, source_position={"x": 150, "y": 99}, target_position={"x": 400, "y": 99})
    page.mouse.move(0, 0)
    expect(readout).not_to_have_text(whole)


def test_the_flame_graph_folds_searches_and_zooms(page):
    boxes = page.locator("#flame button")
    expect(boxes.filter(has_text="raw_decode")).to_have_count(0)
    page.fill("#search", "raw_decode")
    expect(page.locator("#flame .match")).to_contain_text("in loads …")
    expect(page.locator("#matches")).to_contain_text("MiB match")
    page.check("#libraries")
    expect(page.locator("#flame .match")).to_contain_text("raw_decode")
    page.click("#show-peak")
    before = boxes.count()
    boxes.first.focus()
    while "validate" not in page.locator(":focus").inner_text():
        focused = page.locator(":focus").inner_text()
        page.keyboard.press("ArrowDown")
        assert page.locator(":focus").inner_text() != focused
    page.keyboard.press("Enter")
    assert boxes.count() < before
    page.keyboard.press("Escape")
    expect(boxes).to_have_count(before)


def test_holders_have_a_flame_graph_of_their_own(page, memwhy):
    memwhy("report", ROOT / "tests/recordings/format-2.memwhy", "--html", "holders.html")
    page.goto((memwhy.folder / "holders.html").as_uri())
    page.click("#show-holders")
    expect(page.locator("#flame button", has_text=re.compile(r"^kept · \d+ MiB"))).to_be_visible()
    memwhy("report", ROOT / "tests/recordings/format-1.memwhy", "--html", "holders.html")
    page.reload()
    expect(page.locator("#show-holders")).to_be_hidden()


def test_the_timeline_opens_on_the_gpu_when_that_is_what_grows(page, memwhy):
    expect(page.locator("#show-gpu")).to_be_hidden()
    memwhy("report", stored(memwhy, "gpu/kept_logits"), "--html", "gpu.html")
    page.goto((memwhy.folder / "gpu.html").as_uri())
    expect(page.locator("#legend")).to_contain_text("cached by PyTorch")
    expect(page.locator("#readout")).to_contain_text("1.7 GiB at the highest")
    page.click("#show-host")
    expect(page.locator("#legend")).to_contain_text("Python objects")
    page.click("#theme")


def test_a_command_that_is_advised_stands_whole(page, memwhy):
    printed = memwhy("report", stored(memwhy, "fitting/faster_rcnn_fault")).stdout
    (command,) = re.findall(r"`(memwhy exec .*)`", printed)
    memwhy("report", memwhy.recording, "--html", "command.html")
    page.goto((memwhy.folder / "command.html").as_uri())
    expect(page.locator("dd code", has_text="memwhy exec")).to_have_text(command)


def test_it_follows_the_systems_theme_and_can_be_switched(page):
    body = page.locator("body")
    expect(body).to_have_css("background-color", "rgb(251, 250, 248)")
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", "rgb(20, 23, 27)")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(body).to_have_css("background-color", "rgb(251, 250, 248)")


def test_a_run_with_no_reading_has_a_page(page, memwhy):
    memwhy.run("true")
    memwhy("report", memwhy.recording, "--html", "empty.html")
    page.goto((memwhy.folder / "empty.html").as_uri())
    expect(page.locator("h1")).to_contain_text("TOO SHORT")


def test_the_page_never_replaces_a_recording(recorded):
    assert recorded("report", recorded.recording, "--html", recorded.recording).returncode == 2
    assert recorded.report()["verdict"] == "growing"
