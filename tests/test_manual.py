"""The samples of the README and the tutorial, run in order in an empty folder, and every page's links."""

import re
import shlex
import sys
from pathlib import Path

import httpx
import pytest
import services

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def served(words, log):
    with services.running(log, sys.executable, "-m", *words, "--port", 0):
        address = services.wait_until(lambda: re.search(r"Serving on (\S+)", log.read_text()))[1]
        assert "<title>Veduta" in httpx.get(address, trust_env=False, follow_redirects=True).text


@pytest.mark.slow
@pytest.mark.parametrize("name", ["README.md", "docs/tutorial.md", "docs/how-to/study.md"])
def test_samples(name, run, client, tmp_path, monkeypatch, capsys):
    """A `text` block is a part of what the block before it prints. CI itself runs the test command."""
    monkeypatch.chdir(tmp_path)
    blocks, printed = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / name).read_text(), re.M | re.S), ""
    assert len(blocks) >= 3
    for kind, code in blocks:
        if kind == "text":
            assert " ".join(code.split()) in " ".join(printed.split())
        elif kind == "python":
            exec(code, {})
            printed = capsys.readouterr().out
        else:
            assert kind == "sh"
            for line in code.replace("\\\n", "").splitlines():
                line = line.replace("tcp://scheduler:8786", client.scheduler.address)
                words = shlex.split(line.removeprefix("uv run "), comments=True)
                if words == ["pytest"]:
                    assert "\nuv run pytest\n" in (ROOT / ".ci/run").read_text()
                elif words[:2] == ["veduta", "serve"]:
                    served(words, tmp_path / "log")
                else:
                    done = run(*words[1:])
                    assert (words[0], done.status) == ("veduta", 0), done.err
                    printed = done.out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    """The anchors of a page with generated parts are left to `mkdocs build --strict`."""
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor and "<!-- generated:" not in (text := target.read_text()):
            titles = re.findall(r"^#+ (.*)", text, re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
