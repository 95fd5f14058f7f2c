"""The HTML views, in a real browser."""

import os
import shutil

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import sqlcat

pytestmark = pytest.mark.xdist_group("chromium")

SCRIPT = "<script>document.title=1</script>"
IMAGE = '"><img src=x onerror=document.title=1>'
LABELS = [SCRIPT, IMAGE, "{{ 1+1 }}", "</style>"]
ROWS = pd.DataFrame({SCRIPT: LABELS * 10, IMAGE: range(40), "<b>y": [1.5, 2, 3, 5, 8] * 8})
QUIET = ["gpu", "quic", "background-networking", "component-update", "sync"]


@pytest.fixture(scope="module")
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        if os.environ.get("SQLCAT_REQUIRE_ENGINES"):
            pytest.fail("SQLCAT_REQUIRE_ENGINES is set, but chromium is not on PATH")
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET)]
        yield playwright.chromium.launch(executable_path=chromium, args=flags).new_page()


def assert_only_text(page, *texts):
    assert page.locator("script, img, b").count() == 0
    assert page.title() != "1"
    for text in texts:
        assert page.get_by_text(text).count()


def test_the_page_stands_alone_and_labels_stay_text(page, tmp_path):
    rows = ROWS.assign(**{IMAGE: ROWS[IMAGE] / 7})
    found = sqlcat.profile(rows, "<b>y", against=rows.head(2))
    found.save_html(path := tmp_path / "page.html")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert requests == [path.as_uri()]
    assert_only_text(page, *LABELS)
    card = page.locator(".sc-card").first
    assert card.locator(".sc-here").all_inner_texts() == ["25.0%"] * 4
    assert sorted(card.locator(".sc-there").all_inner_texts()) == ["0%", "0%", "50.0%", "50.0%"]
    assert [box.bounding_box()["width"] > 10 for box in card.locator("rect").all()] == [True] * 4
    assert page.locator(".sc-heat tbody td").count() == 4


def test_notebook_views_keep_labels_as_text(page):
    feature = {"map": {IMAGE: SCRIPT}, "encode": [{"ordinal": {"order": LABELS}}, "target"]}
    spec = sqlcat.Spec.from_dict({"target": "<b>y", "features": {SCRIPT: feature, IMAGE: "fill"}})
    fit = spec.fit(ROWS)
    views = [
        spec,
        fit,
        sqlcat.profile(ROWS, SCRIPT),
        sqlcat.check(fit, ROWS.assign(**{SCRIPT: "<b>"})),
    ]
    page.goto("about:blank")  # with no content policy, as in a notebook
    for view in views:
        page.set_content(view._repr_html_())
        assert_only_text(page, SCRIPT)


def test_a_report_replaces_only_a_report(tmp_path):
    found, path = sqlcat.profile("SELECT 'ely' AS city"), tmp_path / "report.html"
    found.save_html(path)
    found.save_html(path)
    path.write_text("my notes")
    with pytest.raises(sqlcat.SqlcatError, match="is not a report"):
        found.save_html(path)
    assert path.read_text() == "my notes"
