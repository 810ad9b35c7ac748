"""The report in real Chromium. Every test also fails on a console error or a network request."""

import io
import shlex
import shutil

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread
from playwright.sync_api import expect, sync_playwright

import wtsne_dask as wt
from tests.support import random_clouds, require, units_from
from tests.views.runs import MARKUP, as_run, made_up_run
from wtsne_dask.views.coloring import PALETTE

FLAGS = [
    *("--disable-gpu", "--disable-3d-apis", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
PATIENCE = 30_000


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    require(program, "chromium is not on PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser, tmp_path):
    """Open a report file, or the report of a run."""
    trouble, pages = [], []

    def open_page(report, width=1280, **device):
        if not hasattr(report, "as_uri"):
            wt.write_report(report, report := tmp_path / "report.html")
        viewport = {"width": width, "height": 800}
        pages.append(page := browser.new_page(viewport=viewport, reduced_motion="reduce", **device))
        page.on("pageerror", lambda error: trouble.append(error.stack))
        page.on("console", lambda said: said.type == "error" and trouble.append(said.text))
        page.on("request", lambda sent: sent.url != report.as_uri() and trouble.append(sent.url))
        page.goto(report.as_uri())
        page.wait_for_selector("body[data-ready]", timeout=2 * PATIENCE)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not trouble


def search(page, text):
    page.fill("#search", text)
    page.press("#search", "Enter")


def settle(page):
    frame = "await new Promise(requestAnimationFrame);"
    page.evaluate(f"async () => {{ {3 * frame} }}")


def place_of_picked(page):
    settle(page)
    # In one step, since every repaint replaces the ring.
    box = page.evaluate(
        "document.querySelector('#marks circle:last-child').getBoundingClientRect()"
    )
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def color_at(page, x, y):
    """The darkest of the nine pixels there, since a small mark has blurred edges."""
    settle(page)
    picture = page.screenshot(clip={"x": int(x) - 1, "y": int(y) - 1, "width": 3, "height": 3})
    return min(imread(io.BytesIO(picture))[..., :3].reshape(-1, 3), key=sum)


def cells(page, table):
    rows = page.locator(f"{table} tr:has(td)").all()
    return [row.locator("td").all_inner_texts() for row in rows]


def test_search_click_compare_recolour_and_slide(visit, swept_report):
    page, run = visit(swept_report), wt.open_run(swept_report.parent)
    title = page.locator("#units h2")

    page.fill("#search", "leipzig")
    expect(page.locator("#matches li")).to_have_text(["Leipzig 14/7/29", "Leipzig, Stadt 14/7/13"])
    page.locator("#matches li").last.click()
    expect(title).to_have_text("Leipzig, Stadt")
    nearest = wt.explain(run, "14713")
    names, distances, _ = zip(*cells(page, "#neighbors"), strict=True)
    assert list(names) == [name.strip() for name in nearest["name"].values]
    assert np.array(distances, float) == pytest.approx(nearest["distance"].values, rel=5e-3)
    facts = dict(cells(page, "#unit-facts"))
    assert (facts["rows"], facts["region"]) == ("629", "City") and float(
        facts["sampling noise"]
    ) > 0
    expect(page.locator("#units figure svg")).to_have_count(6)

    page.click("#zoom-in", click_count=3)
    leipzig = place_of_picked(page)
    page.click("text=Clear")
    cluster = run["cluster"].sel(unit="14/7/13").item()
    assert color_at(page, *leipzig) == pytest.approx(to_rgb(PALETTE[cluster]), abs=0.01)
    page.select_option("#color", "correlation:AfD,GRÜNE")
    expect(page.locator("#legend")).to_contain_text("correlation of AfD × GRÜNE")
    red, _, blue = color_at(page, *leipzig)
    assert blue > 3 * red
    page.mouse.move(*leipzig)
    expect(page.locator("#tooltip b")).to_have_text("Leipzig, Stadt")
    page.mouse.click(*leipzig)
    expect(title).to_have_text("Leipzig, Stadt")

    page.click("#compare")
    search(page, "koln")
    expect(title).to_have_text(["Leipzig, Stadt", "Köln, Stadt"])
    pair = wt.explain(run, "14713", "05315")
    parts, squared, _ = zip(*cells(page, "#parts"), strict=True)
    assert np.array(squared, float) == pytest.approx(pair["squared"].values[:3], rel=5e-3)
    assert [", ".join(part.split("\n")[1:]) for part in parts] == list(pair["behind"].values[:3])

    page.click("#zoom-fit")
    own, picture = place_of_picked(page), page.locator("#plot").screenshot()
    page.fill("#slider", "2")
    expect(page.locator("#slider-value")).to_have_text("λ = 1")
    assert place_of_picked(page) != pytest.approx(own, abs=3)
    assert page.locator("#plot").screenshot() != picture
    page.click("#slider-reset")
    assert place_of_picked(page) == pytest.approx(own, abs=0.5)

    page.click("#tab-clusters")
    typical = wt.cluster_profiles(run)["typical"].values[0]
    expect(page.locator("#clusters details").first).to_contain_text(
        run["name"].sel(unit=typical).item()
    )
    page.click("#facts button")
    expect(page.locator("#run .warning").first).to_have_text(run.attrs["summary"]["warnings"][0])
    expect(page.locator("#command")).to_have_text(run.attrs["summary"]["command"])
    assert [count for _, count in cells(page, "#audit")] == ["91,753", "226", "91,527", "413"]


def test_on_a_phone(visit, swept_report):
    page = visit(swept_report, width=360, has_touch=True, is_mobile=True)
    search(page, "14713")
    leipzig = place_of_picked(page)
    search(page, "05315")
    page.touchscreen.tap(*leipzig)
    expect(page.locator("#units h2")).to_have_text("Leipzig, Stadt")
    page.locator("#neighbors").get_by_text("compare").last.tap()
    expect(page.locator("#units h2").last).to_be_in_viewport()
    for tab in ("units", "clusters", "run"):
        page.tap(f"#tab-{tab}")
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_markup_stays_text_everywhere(visit):
    ids = ["-a'; b", "u1", "u2", f"z{MARKUP}"]
    summary = {"command": MARKUP, "warnings": [MARKUP], "rows_dropped": {MARKUP: 1}}
    run = made_up_run(
        4, d=2, clusters=2, features=[MARKUP, "$$x$$"], name=[MARKUP, *"bc", ""], label=[MARKUP] * 4
    )
    page = visit(run.assign_coords(unit=ids).assign_attrs(summary=summary))

    def shown(where):
        expect(page.locator(where).first).to_contain_text(MARKUP[:25])
        assert page.locator("img, b:text-is('bold')").count() == 0

    page.fill("#search", "</script><b>")
    shown("#matches")
    page.press("#search", "Enter")
    page.mouse.move(*place_of_picked(page))
    for where in ("#tooltip", "#names", "#units h2", "#color", "#clusters", "#command", "#audit"):
        shown(where)
    for color in ("label", f"mean:{MARKUP}"):
        page.select_option("#color", color)
        shown("#legend")
    page.locator("#neighbors").get_by_text("compare").last.click()
    shown("#parts")
    command = page.inner_text("#units pre")
    assert shlex.split(command) == ["wtsne", "explain", "DIR", "--", ids[0], ids[3]]


def test_the_policy_forbids_fetching_and_foreign_scripts(browser, tmp_path):
    wt.write_report(made_up_run(3), tmp_path / "report.html")
    page = browser.new_page()
    page.goto((tmp_path / "report.html").as_uri())
    assert page.evaluate("fetch('data:,x').then(() => 'fetched', () => 'refused')") == "refused"
    add = "document.body.append(Object.assign(document.createElement('script'), {text: 'ran = 1'}))"
    page.evaluate(add)
    assert page.evaluate("typeof ran") == "undefined"
    page.close()


def test_comparisons_of_awkward_units_match_explain(visit):
    clouds = random_clouds(3, d=5, sizes=(3, 5)) + random_clouds(1, d=5, sizes=(30, 31))
    clouds = [
        cloud + 1e8 for cloud in [*clouds, clouds[0], clouds[3][:1], clouds[3] * [1, 0, 1, 1, 1]]
    ]
    run = as_run(units_from(clouds))
    page = visit(run)
    for b in run["unit"].values[1:]:
        search(page, "u0000")
        page.click("#compare")
        search(page, b)
        squared = [float(row[1].replace(",", "")) for row in cells(page, "#parts")]
        assert squared == pytest.approx(wt.explain(run, "u0000", b)["squared"][:3].values, rel=5e-3)


def test_a_crowd_in_three_dimensions_with_one_feature(visit):
    run = made_up_run(6000, d=1, clusters=30, rows=2, axes=3)
    run["embedding"][0] = [50, 0, -50]
    page = visit(run)
    expect(page.locator("#names .numeral").first).to_have_text("0")
    search(page, "u0000000")
    front = place_of_picked(page)
    page.select_option("#view", "02")
    side = place_of_picked(page)
    assert side[1] > front[1] + 100
    page.mouse.move(*side)
    page.mouse.wheel(0, -300)
    expect(page.locator("#names .numeral")).not_to_have_count(30)
    assert place_of_picked(page) == pytest.approx(side, abs=2)
    page.click("text=Clear")
    assert color_at(page, *side) == pytest.approx(to_rgb(PALETTE[0]), abs=0.2)
