"""Measure `veduta serve`: how soon the page shows a ranking or a list, or how it bears many clients.

usage: python benchmarks/serving.py first STORE QUERIES.csv [--count 12]
       python benchmarks/serving.py crowd STORE QUERIES.csv [--count 200]
       python benchmarks/serving.py browse SMALL_STORE LARGE_STORE [--count 15]
"""

import peers  # isort: skip  (sets BLAS's environment before NumPy loads)

import argparse
import base64
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import psutil
from playwright.sync_api import sync_playwright
from sets import spaced

import veduta

CLIENTS = 8
FIRST_RANKING = """() => new Promise((done) => {
    const began = performance.now();
    new MutationObserver((_, observer) => {
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => done((performance.now() - began) / 1000)));
    }).observe(document.getElementById("matches"), {childList: true});
    document.getElementById("search").click();
})"""
TYPED = """(parent, text) => new Promise((done) => {
    const began = performance.now(), input = parent.querySelector("input");
    new MutationObserver((_, observer) => {
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => done(performance.now() - began)));
    }).observe(parent.querySelector(".found"), {childList: true});
    input.value = text;
    input.dispatchEvent(new Event("input"));
})"""


def ask(api: httpx.Client, query: veduta.Query, **more: object) -> dict:
    picture = {"data": base64.b64encode(Path(query.image).read_bytes()).decode(), "box": query.box}
    return api.post("/api/search", json={"query": picture, **more}).raise_for_status().json()


def first(api: httpx.Client, queries: list[veduta.Query]) -> None:
    """From the click to the first frame with a ranking, beside a whitened search's own time in the server."""
    shown, whitened = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_extra_http_headers({"Authorization": api.headers["Authorization"]})
        page.set_default_timeout(120_000)
        for query in queries:
            whitened.append(ask(api, query, options={"method": "whitened"})["seconds"])
            page.goto(str(api.base_url))
            page.set_input_files("#file", query.image)
            for field, value in zip(range(4), query.box or (), strict=False):
                page.locator("#box input").nth(field).fill(str(round(value)))
            page.keyboard.press("Tab")
            page.wait_for_selector("#exports")
            time.sleep(1)
            shown.append(page.evaluate(FIRST_RANKING))
            page.wait_for_selector("#exports")
    ours, theirs = statistics.median(shown), statistics.median(whitened)
    print(f"First ranking {ours:.2f} s, whitened {theirs:.2f} s: {ours / theirs:.2f} times")
    print(f"The worst query's ratio: {max(np.divide(shown, whitened)):.2f}")


def crowd(api: httpx.Client, queries: list[veduta.Query], count: int, server: psutil.Process) -> None:
    """Each client repeats its own query. The answer and its export must be those that it got alone."""
    alone, memory = [ask(api, query)["matches"] for query in queries], []

    def client(n: int) -> None:
        for turn in range(count // CLIENTS):
            found = ask(api, queries[n], name=f"{n}-{turn}", session=str(n))
            assert (found["query"], found["matches"]) == (f"{n}-{turn}", alone[n]), "a result differs"
            rows = api.get(f"/api/results/{found['id']}/results.csv").raise_for_status().text.splitlines()
            assert rows[1].startswith(f"{n}-{turn},1,{alone[n][0]['image']},"), "an export differs"
            memory.append(server.memory_info().rss / 1e6)

    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(client, range(CLIENTS)))
    fifths = ", ".join(f"{np.median(part):.0f}" for part in np.array_split(memory, 5))
    print(f"{len(memory)} queries, each with its own answer. The server's MB in each fifth: {fifths}")


def browse(apis: list[httpx.Client], count: int) -> None:
    """From a key in the list's field to the frame with its answer. The stores take turns.

    Each text is new to the server. The digits and letters are those of the names that photos.py gives.
    """
    texts = {"No text": [""] * count, "A text": [f"{n % 10} {'.jpg'[: 1 + n // 10]}" for n in range(count)]}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for view, parent in (("collection", "#collection-view"), ("search", "#choosing")):
            pages = [browser.new_page() for _ in apis]
            for page, api in zip(pages, apis, strict=True):
                page.set_extra_http_headers({"Authorization": api.headers["Authorization"]})
                page.goto(f"{api.base_url}#/{view}")
                if view == "search":
                    page.click("#browse")
                page.wait_for_selector(f"{parent} .crop")
            for kind, of_kind in texts.items():
                times = []
                for text in of_kind:
                    for page in pages:
                        time.sleep(0.5)
                        times.append(
                            page.locator(parent).evaluate(
                                TYPED, text + " j" * (bool(text) and view == "search")
                            )
                        )
                small, large = np.median(np.reshape(times, (-1, 2)), 0)
                print(f"{parent}, {kind}: {small:.0f} ms and {large:.0f} ms, {large / small:.2f} times")


@contextmanager
def served(store: str) -> Iterator[tuple[httpx.Client, psutil.Process]]:
    with TemporaryDirectory() as project:
        command = sys.executable, "-m", "veduta", "serve", store, "--port", "0", "--project", project
        with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                address, _, token = server.stdout.readline().split()[-1].partition("?token=")
                headers = {"Authorization": f"Bearer {token}"}
                with httpx.Client(base_url=address, headers=headers, timeout=300, trust_env=False) as api:
                    yield api, server
            finally:
                server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["first", "crowd", "browse"])
    parser.add_argument("store")
    parser.add_argument("other", metavar="QUERIES.csv|LARGE_STORE")
    parser.add_argument("--count", type=int)
    given = parser.parse_args()
    print(peers.machine())
    with served(given.store) as (api, server):
        if given.what == "browse":
            with served(given.other) as (large, _):
                browse([api, large], given.count or 15)
        elif given.what == "first":
            first(api, spaced([Path(given.other)], given.count or 12))
        else:
            crowd(api, spaced([Path(given.other)], CLIENTS), given.count or 200, server)


if __name__ == "__main__":
    main()
