"""Close Dask's web pages, which its TLS does not cover.

A scheduler's pages need a token, which is in the dashboard's link. A worker serves none.
"""

import secrets
from typing import Any

from distributed import Nanny, Scheduler, Worker
from distributed.utils import format_dashboard_link
from tornado import web
from tornado.httputil import HTTPHeaders, HTTPServerRequest


class TokenScheduler(Scheduler):
    """The first page that is opened with the token sets a cookie, which opens the others."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.token = secrets.token_urlsafe(24)
        self.http_server.request_callback = _Gate(self.http_application, self.http_server.port, self.token)


class TokenLink:
    """For the class of a cluster that has a `TokenScheduler`."""

    scheduler: Any

    @property
    def dashboard_link(self) -> str:
        server = self.scheduler.http_server
        host = self.scheduler.ip if server.address in ("0.0.0.0", "::") else server.address
        link = format_dashboard_link(host, server.port)
        return f"{link}{'&' if '?' in link else '?'}token={self.scheduler.token}"


class PagelessWorker(Worker):
    def start_http_server(self, *_: Any, **__: Any) -> None:
        pass


def pageless_nanny(scheduler: str, **options: Any) -> Nanny:
    return Nanny(scheduler, worker_class=PagelessWorker, **options)


class _Refusal(web.RequestHandler):
    def prepare(self) -> None:
        self.set_status(403)
        self.finish("Open the dashboard's whole link, with its token.")


class _Gate(web.Application):
    """Hands a request that has the token to Dask's `pages`, and refuses any other."""

    def __init__(self, pages: Any, port: int, token: str) -> None:
        super().__init__(default_handler_class=_Refusal, log_function=lambda handler: None)
        self._pages, self._token = pages, token.encode()
        self._cookie = cookie = f"veduta-dashboard-{port}"  # a host's ports share their cookies

        class SetCookie(web.OutputTransform):
            def transform_first_chunk(
                self, status_code: int, headers: HTTPHeaders, chunk: bytes, finishing: bool
            ) -> tuple[int, HTTPHeaders, bytes]:
                headers.add("Set-Cookie", f"{cookie}={token}; Path=/; HttpOnly; SameSite=Strict")
                return status_code, headers, chunk

        for application in (pages, *pages.applications):
            application.add_transform(SetCookie)

    def find_handler(self, request: HTTPServerRequest, **options: Any) -> Any:
        offered = list(request.query_arguments.get("token", ()))
        if self._cookie in request.cookies:
            offered.append(request.cookies[self._cookie].value.encode())
        if any(secrets.compare_digest(token, self._token) for token in offered):
            return self._pages.find_handler(request, **options)
        return super().find_handler(request, **options)
