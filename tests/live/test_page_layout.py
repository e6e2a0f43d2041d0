"""How graphs of many shapes are laid out, in Chromium. The answers come from the core alone, so no Airflow is started."""

import random
import re
from functools import partial
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from playwright.sync_api import expect

from airflow_jm_provider.core.catalog.explain import describe_cycles
from airflow_jm_provider.core.catalog.overview import Labels, describe_activities, overview_of
from tests.live.test_page import browser  # noqa: F401
from tests.support import EXAMPLES, ROOT, catalog_of, files, pipeline, write

# ruff: noqa: F811

STATIC = ROOT / "airflow_jm_provider/web/static"
#: What Airflow leaves for the page in a window of 1280 x 800.
FRAME = {"width": 1192, "height": 776}
#: The boxes and labels that lie off the canvas, lie over one another, or cut their text.
MISPLACED = """(canvas) => {
  const [frame, all] = [canvas.getBoundingClientRect(), [...canvas.querySelectorAll(".box, .edge")]];
  const rectangles = new Map(all.map((each) => [each, each.getBoundingClientRect()]));
  const meet = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
  return all.filter((each) => {
    const own = rectangles.get(each);
    const off = own.left < frame.left || own.right > frame.right || own.top < frame.top || own.bottom > frame.bottom;
    const cut = [...each.querySelectorAll("strong > span, .edge > span")].some((line) => line.scrollWidth > line.clientWidth);
    return off || cut || all.some((other) => other !== each && meet(own, rectangles.get(other)));
  }).map((each) => each.textContent);
}"""
#: The boxes that an arrow runs through.
CROSSED = """(stage) => {
  const boxes = [...stage.querySelectorAll(".box")].map((box) => [box.textContent, box.offsetLeft, box.offsetTop, box.offsetWidth, box.offsetHeight]);
  const points = [...stage.querySelectorAll(":scope > .arrows:not(.clickable) > path")].flatMap((path) =>
    Array.from({ length: 12 }, (_, n) => path.getPointAtLength((path.getTotalLength() * n) / 12)));
  return boxes.filter(([, x, y, width, height]) => points.some((p) => p.x > x + 2 && p.x < x + width - 2 && p.y > y + 2 && p.y < y + height - 2)).map(([name]) => name);
}"""
SUBJECTS = ["order", "user", "payment", "stock", "click", "refund", "shop", "coupon", "session", "invoice"]


def plain_name(layer, n):
    return f"{('ods', 'dwd', 'dim', 'dws', 'ads')[layer % 5]}_{SUBJECTS[(n + layer) % 10]}_{layer}{n:02}"


def long_name(layer, n):
    return (
        f"{plain_name(layer, n)}_by_region_and_sales_channel_daily" if n % 2 else f"会员消费行为明细日汇总表_{layer}{n}"
    )


def layers(*sizes, name=plain_name):
    """Each pipeline waits for up to three others, mostly for near ones of the layer before."""
    chance, documents = random.Random(1), []
    for layer, size in enumerate(sizes):
        for n in range(size):
            parents = {}
            for turn in range(chance.randint(1, 3) if layer else 0):
                source = chance.randrange(layer) if turn and chance.random() < 0.1 else layer - 1
                place = int(n / size * sizes[source] + chance.uniform(-1, 2)) % sizes[source]
                offsets = chance.choice([{}] * 8 + [{"offsets": [-1]}, {"offsetsType": "INTERVAL", "offsets": [-6, 0]}])
                parents[name(source, place)] = offsets
            cron = "10 * * * *" if not layer and n % 4 == 1 else "0 2 * * *"
            documents.append(pipeline(name(layer, n), cron, waits=[{"name": up, **own} for up, own in parents.items()]))
    return documents


def loops():
    yesterday = {"offsets": [-1]}
    return [
        pipeline("balance", waits=[{"name": "balance", **yesterday}, {"name": "interest", **yesterday}]),
        pipeline("fees", waits=["balance", {"name": "interest", **yesterday}]),
        pipeline("interest", waits=["fees"]),
    ]


#: Each with the smallest scale at which the whole of it may be shown. Names are 13 px high at a scale of 1.
ESTATES = {
    "the demo": (None, 0.7),
    "one box": (partial(layers, 1), 1),
    "13 boxes": (partial(layers, 3, 4, 3, 3), 0.7),
    "long and Chinese names": (partial(layers, 4, 6, 6, 4, name=long_name), 0.7),
    "a hub with 60 children": (partial(layers, 1, 60), 0.85),
    "a hub with 60 parents": (
        lambda: [*layers(60), pipeline("all", waits=[plain_name(0, n) for n in range(60)])],
        0.85,
    ),
    "a chain of 30": (partial(layers, *[1] * 30), 0.7),
    "150 in wide layers": (partial(layers, 40, 35, 15, 25, 35), 0.5),
    "150 in 10 layers": (partial(layers, *[15] * 10), 0.45),
    "150 in 30 layers": (partial(layers, *[5] * 30), 0.45),
    "loops": (loops, 0.7),
}


def answer(catalog, path, query):
    """What the API would say, except that the graph is always the whole estate and the states are made up."""
    rows = {d: overview_of(p, Labels(None, None, "", None, [])).row for d, p in catalog.pipelines.items()}
    words = partial(describe_cycles, catalog, year=2026)
    if path == "graph":
        edges = [catalog.links.describe(up, d, words) for d, own in catalog.links.parents.items() for up in own]
        return {"nodes": list(rows.values()), "edges": edges, "latestDate": "2026-03-09"}
    if path == "graph/states":
        states = ["ok"] * 24 + ["failed", "blocked", "blocked", "stale", "waiting", "running", "missing"]
        return {"cells": {d: {random.Random(d).choice(states): 1} for d in query["dag"]}, "errors": []}
    if (dag_id := path.removeprefix("pipelines/")) in rows:
        return {**rows[dag_id], "activities": describe_activities(catalog[dag_id], partial(words, dag_id), True)}
    return {"airflow": "", "recent": {}, "counts": {}, "cycles": [], "total": 0}


@pytest.fixture
def show(browser, tmp_path):
    def open_graph(estate, **options):
        documents = ESTATES[estate][0]
        catalog = catalog_of(write(tmp_path, files(*documents())) if documents else EXAMPLES)

        def serve(route):
            url = urlsplit(route.request.url)
            if url.path.startswith("/api/"):
                route.fulfill(json=answer(catalog, unquote(url.path[5:]), parse_qs(url.query)))
            else:
                route.fulfill(path=STATIC / (url.path.rpartition("/")[2] or "index.html"))

        page = context.new_page()
        page.emulate_media(**options)
        page.on("pageerror", lambda error: errors.append(error))
        page.route("**/*", serve)
        page.goto(f"http://127.0.0.1/#/graph/{list(catalog.pipelines)[len(catalog.pipelines) // 2]}")
        expect(page.locator(".box [role=img]")).to_have_count(len(catalog.pipelines))
        return page

    errors = []
    with browser.new_context(viewport=FRAME) as context:
        yield open_graph
    assert not errors


def scale_of(page):
    return float(page.locator(".stage").evaluate("stage => stage.style.getPropertyValue('--scale')"))


@pytest.mark.parametrize("estate", ESTATES)
def test_the_whole_graph_fits_and_nothing_is_hidden_or_cut(show, estate):
    page = show(estate)
    assert page.locator(".canvas").evaluate(MISPLACED) == []
    assert page.locator(".stage").evaluate(CROSSED) == []
    assert scale_of(page) >= ESTATES[estate][1]


def test_a_box_of_a_large_graph_is_found_and_shown_legibly_with_what_its_arrows_mean(show):
    page, name = show("150 in 10 layers"), plain_name(2, 4)
    page.get_by_label("Find a box").fill(name)
    expect(page.locator(".box.selected")).to_have_text(f"{name}+")
    expect(page.locator(".box.selected")).to_be_in_viewport(ratio=0.99)
    assert scale_of(page) >= 0.7
    relatives = page.get_by_label("Details").locator(".relatives .link")
    expect(page.get_by_label("Details").get_by_role("heading")).to_have_text(name)
    assert page.locator(".arrows.lit path").count() == relatives.count() > 1
    assert page.locator(".box.neighbour small").count() == relatives.count()
    assert set(page.locator(".box.neighbour small").all_inner_texts()) <= {
        "the same day",
        "the day before",
        "the last 7 days",
    }
    page.get_by_title("Go to the next box that is failed").click()
    expect(page.locator(".box.selected")).to_have_attribute("data-state", "failed")


def test_hiding_the_details_makes_a_large_graph_larger(show):
    page = show("150 in 10 layers")
    page.get_by_role("button", name="Hide details").click()
    expect(page.locator(".stage")).to_have_attribute("style", re.compile(r"--scale: 0\.(5[5-9]|[6-9])"))
    assert page.locator(".canvas").evaluate(MISPLACED) == []
