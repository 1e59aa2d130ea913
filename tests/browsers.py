"""A served collection with a project, and a tab of Chromium on its page."""

import base64
import csv
import shutil
import threading
from contextlib import ExitStack, contextmanager

import pytest
import services
from PIL import ImageDraw

import veduta
from veduta.samples import pages

TOKEN = "the-token-of-the-tests"
ODD = "<img src=x onerror=alert(1)>"
LONG = "a-long-name-that-every-scan-of-one-album-begins-with-and-then-0417.png"
HOUSE = [
    [(100, 200), (100, 420), (400, 420), (400, 200), (100, 200), (250, 60), (400, 200)],
    [(150, 420), (150, 300), (220, 300), (220, 420)],
    [(280, 250), (350, 250), (350, 320), (280, 320), (280, 250)],
]
_FACTS = f"""image,city,date
scene-02.png,{ODD},1905
scene-03.png,Venice,c. 1850
scene-04.png,Venice,1790-05-02
"""


@contextmanager
def serving(collection, rules=None, port=0, **options):
    """Yield the address of a server in this process. Its token is TOKEN, unless the `rules` have another."""
    from veduta.web import app, server  # every run loads this plugin, also those without the web's libraries
    from veduta.web.rules import Rules

    with server.listen("127.0.0.1", port) as listener:
        running = server.create_server(app.create_app(collection, rules or Rules(TOKEN), **options))
        address = server.address_of(listener)
        (thread := threading.Thread(target=running.run, args=([listener],))).start()
        try:
            services.wait_until(lambda: running.started)
            yield address
        finally:
            running.should_exit = True
            thread.join()


def visitor(address, token=TOKEN):
    """An HTTP client that presents a token, or none."""
    import httpx

    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx.Client(base_url=address, headers=headers, timeout=120, trust_env=False)


class Site:
    """A server that can be stopped, and started again at the same address.

    `entrance` is the address with the token. A new tab has been there, unless the server has its own `rules`.
    """

    def __init__(self, folder, store, project, client):
        self.folder, self.store, self.project, self.client = folder, store, project, client
        (self._port,), self._running = services.free_ports(1), ExitStack()

    def start(self, rules=None):
        from veduta.web.project import Project

        self.collection = self._running.enter_context(veduta.open(self.store, client=self.client))
        own = serving(self.collection, rules, self._port, folder=self.folder, project=Project(self.project))
        self.address = self._running.enter_context(own)
        self.entrance = None if rules else f"{self.address}?token={TOKEN}"
        self.api = self._running.enter_context(visitor(self.address, rules.token if rules else TOKEN))

    def stop(self):
        self._running.close()

    def update(self):
        veduta.index(self.folder, self.store, client=self.client)

    def kept(self, kind="queries"):
        """The project's documents, the latest first."""
        return [
            self.api.get(f"page/{kind}/{own['id']}").json()["body"]
            for own in self.api.get(f"page/{kind}").json()
        ]


@pytest.fixture(scope="session")
def archive(gallery, store, scene, client, tmp_path_factory):
    """The gallery, with metadata, the demo's book, and a house that stands at half the size of HOUSE."""
    root = tmp_path_factory.mktemp("served")
    folder = shutil.copytree(gallery.folder, root / "images")
    own = shutil.copytree(store, root / "store.zarr")
    pen = ImageDraw.Draw(picture := scene(200))
    for line, colour in zip(HOUSE, ("wheat", "brown", "navy"), strict=True):
        corners = [(200 + x / 2, 60 + y / 2) for x, y in line]
        pen.polygon(corners[:4], colour)
        pen.polygon(corners[4:] if len(corners) > 5 else corners, colour if len(corners) <= 5 else "maroon")
        pen.line(corners, "black", 2)
    picture.save(folder / "house.png")
    scene(201).resize((2880, 2160)).save(folder / LONG, compress_level=1)
    scene(202).save(folder / "Zu\u0308rich.png")
    pages.write_pages(root)
    shutil.move(root / "pages", folder)
    (root / "facts.csv").write_text(_FACTS)
    veduta.index(folder, own, metadata=root / "facts.csv", client=client)
    with veduta.open(own, client=client) as collection:
        collection.discover()
    return folder, own


@pytest.fixture
def site(archive, client, tmp_path):
    (own := Site(*archive, tmp_path / "project", client)).start()
    yield own
    own.stop()


@pytest.fixture
def small_site(small, client, tmp_path):
    """Of four scenes, which a test may change."""
    (own := Site(small.folder, small.store, tmp_path / "project", client)).start()
    yield own
    own.stop()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    services.need("chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_tab(browser):
    """Each tab fails its test if a script fails, or if the page asks another host for anything."""
    with ExitStack() as stack:
        faults = []

        def open_tab(site, address=None, **options):
            context = stack.enter_context(
                browser.new_context(**{"viewport": {"width": 1280, "height": 1000}} | options)
            )
            if site.entrance:
                context.request.get(site.entrance, max_redirects=0)
            page, ours = context.new_page(), (site.address, "data:")
            page.on("pageerror", faults.append)
            page.on("request", lambda r: r.url.removeprefix("blob:").startswith(ours) or faults.append(r.url))
            page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
            page.goto(address or site.address)
            return Tab(page)

        yield open_tab
    assert faults == []


@pytest.fixture
def tab(open_tab, site):
    return open_tab(site).ready()


@pytest.fixture
def searched(open_tab, small_site, case):
    """A tab whose search has found the case's image first, among four."""
    (tab := open_tab(small_site).ready()).upload(case.query)
    assert tab.settled()[0] == case.image
    return tab


def saved(tab):
    tab.expect("#saving").to_have_text("Saved")


def notice_update(tab):
    tab.evaluate("window.dispatchEvent(new Event('focus'))")
    tab.expect("#update").to_contain_text("The collection was updated")


class Tab:
    """A Playwright page, and what a user does on it."""

    def __init__(self, page):
        self.page = page

    def __getattr__(self, name):
        return getattr(self.page, name)

    def expect(self, selector):
        from playwright.sync_api import expect

        return expect(self.page.locator(selector))

    def ready(self):
        self.page.wait_for_selector("nav [aria-current]")
        return self

    def push(self, name):
        self.page.get_by_role("button", name=name, exact=True).first.click()

    def press_disabled(self, name):
        from playwright.sync_api import expect

        expect(button := self.page.get_by_role("button", name=name, exact=True).first).to_be_disabled()
        button.click(force=True)

    def go(self, view):
        self.page.get_by_role("navigation").get_by_text(view).click()

    def upload(self, path):
        self.page.set_input_files("#file", path)
        self.expect("#name").to_have_value(path.name)

    def press(self, target, key):
        """A viewer takes no key until it shows its picture."""
        self.expect(target).not_to_have_attribute("aria-busy", "true")
        self.page.press(target, key)

    def send(self, event, path=None, target="body", **texts):
        """Paste or drop a file, or else some texts by their types."""
        script = """(target, [event, content, texts]) => {
            const data = new DataTransfer(), bytes = Uint8Array.from(atob(content), c => c.charCodeAt(0));
            const given = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
            if (content) data.items.add(new File([bytes], "new.png"));
            for (const [type, text] of Object.entries(texts)) data.setData(type, text);
            target.dispatchEvent(new (event === "paste" ? ClipboardEvent : DragEvent)(event, given));
        }"""
        self.page.locator(target).evaluate(
            script, [event, path and base64.b64encode(path.read_bytes()).decode(), texts]
        )

    def on_screen(self, size, point, viewer="#stage"):
        """Where a pixel of a picture lies while the viewer shows all of it."""
        self.page.wait_for_timeout(300)
        (own := self.page.locator(viewer)).scroll_into_view_if_needed()
        x, y, width, height = own.bounding_box().values()
        scale = min(width / size[0], height / size[1])
        return x + width / 2 + (point[0] - size[0] / 2) * scale, y + height / 2 + (
            point[1] - size[1] / 2
        ) * scale

    def drag(self, size, points):
        (left, top), (right, _) = self.on_screen(size, (0, 0)), self.on_screen(size, size)
        for n, (x, y) in enumerate(points):
            self.page.mouse.move(left + x * (right - left) / size[0], top + y * (right - left) / size[0])
            if not n:
                self.page.mouse.down()
        self.page.mouse.up()

    def box(self):
        return [int(field.input_value()) for field in self.page.locator("#box input").all()]

    def settled(self):
        """Wait for the final ranking, and return its names."""
        self.expect("#status").to_contain_text("convincing, in")
        self.expect("#message.failed").to_be_hidden()
        return self.names("#matches")

    def names(self, where):
        return self.page.locator(f"{where} .name").all_text_contents()

    def best_box(self):
        return veduta.Box(
            *map(int, self.page.locator("#matches svg svg").first.get_attribute("viewBox").split())
        )

    def export(self, label):
        with self.page.expect_download() as download:
            self.push(label)
        return download.value.path()

    def table(self, label="CSV"):
        return list(csv.DictReader(self.export(label).read_text("utf-8-sig").splitlines()))

    @contextmanager
    def asked(self, answer):
        """Expect one question, and answer it."""
        questions = []
        self.page.once(
            "dialog", lambda own: (questions.append(own), own.accept() if answer else own.dismiss())
        )
        yield
        assert len(questions) == 1

    @contextmanager
    def holding(self, pattern):
        """Keep the requests for some addresses waiting."""
        held = []
        self.page.route(pattern, lambda route: held.append(route))
        yield held
        self.page.unroute(pattern)
