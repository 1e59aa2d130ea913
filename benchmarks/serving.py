"""Measure `veduta serve`: how soon the page shows a first ranking, or how it bears many clients.

usage: python benchmarks/serving.py first STORE QUERIES.csv [--count 12]
       python benchmarks/serving.py crowd STORE QUERIES.csv [--count 200]
"""

import peers  # isort: skip  (sets BLAS's environment before NumPy loads)

import argparse
import base64
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import psutil
from playwright.sync_api import sync_playwright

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


def ask(api: httpx.Client, query: veduta.Query, **more: object) -> dict:
    picture = {"data": base64.b64encode(Path(query.image).read_bytes()).decode(), "box": query.box}
    return api.post("/api/search", json={"query": picture, **more}).raise_for_status().json()


def first(api: httpx.Client, queries: list[veduta.Query]) -> None:
    """From the click to the first frame with a ranking, beside a whitened search's own time in the server."""
    shown, whitened = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(120_000)
        for query in queries:
            whitened.append(ask(api, query, options={"method": "whitened"})["seconds"])
            page.goto(str(api.base_url))
            page.set_input_files("#file", query.image)
            zoom = min(2400 / max(veduta.read_image(query.image).info["original_size"]), 1)
            for field, value in zip(range(4), query.box or (), strict=False):
                page.locator("#box input").nth(field).fill(str(round(value * zoom)))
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["first", "crowd"])
    parser.add_argument("store")
    parser.add_argument("queries")
    parser.add_argument("--count", type=int)
    given = parser.parse_args()
    print(peers.machine())
    every, wanted = (
        veduta.read_queries(given.queries)[0],
        CLIENTS if given.what == "crowd" else given.count or 12,
    )
    queries = [every[n] for n in np.linspace(0, len(every) - 1, wanted).astype(int)]
    command = sys.executable, "-m", "veduta", "serve", given.store, "--port", "0"
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            with httpx.Client(
                base_url=server.stdout.readline().split()[-1], timeout=300, trust_env=False
            ) as api:
                if given.what == "first":
                    first(api, queries)
                else:
                    crowd(api, queries, given.count or 200, server)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
