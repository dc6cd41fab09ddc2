"""Serves the live pages, each rendered at most once for a snapshot, and the archived reports."""

import gzip
import threading
from collections.abc import Callable, Hashable

from werkzeug import Request, Response

from ptu_agent.accounting.report.charts import charts_of
from ptu_agent.accounting.report.overview import detail_of, overview_of
from ptu_agent.accounting.snapshot import Snapshot
from ptu_agent.accounting.usage.demand import DemandReader
from ptu_agent.config.settings import Settings
from ptu_agent.delivery.archive import EXTENSIONS, Archive
from ptu_agent.runtime.publisher import Publisher
from ptu_agent.views.html.live import DEFAULT_WINDOW, LiveView
from ptu_domain.periods import WINDOWS

_OVERVIEWS = {"/": "fleet", "/actions": "actions", "/reservations": "reservations"}
_FORMATS = {extension: name for name, extension in EXTENSIONS.items()}
_MEDIA_TYPES = {"html": "text/html", "json": "application/json", "csv": "text/csv", "markdown": "text/plain"}
_COLUMNS = 360
_MOST_PAGES_KEPT = 64


class Pages:
    def __init__(self, publisher: Publisher, settings: Settings) -> None:
        self._publisher = publisher
        self._settings = settings
        self._archive = Archive(settings.data_dir)
        self._lock = threading.Lock()  # one rendering at a time, so that readers cannot crowd out a scrape
        self._kept: dict[Hashable, bytes] = {}
        self._kept_for: Snapshot | None = None

    def respond(self, request: Request, *, is_stuck: bool) -> Response:
        if request.path.startswith("/reports/"):
            return self._archived(request.path.removeprefix("/reports/"))
        current, path = self._publisher.current, request.path
        snapshot = current.snapshot if current else None
        window, id_ = request.args.get("window", DEFAULT_WINDOW), request.args.get("id", 0, type=int)
        if window not in WINDOWS:
            return Response(f"The window is one of {', '.join(WINDOWS)}.\n", 400)
        view = LiveView(snapshot, self._settings, window, is_stuck=is_stuck)
        key = (path, window, id_, is_stuck)
        if path in _OVERVIEWS:
            body = self._once(
                snapshot,
                key,
                lambda: view.overview(_OVERVIEWS[path], overview_of(snapshot, window) if snapshot else None),
            )
        elif path == "/health":
            body = self._once(snapshot, key, lambda: view.page("health"))
        elif path == "/reports":
            weeks = tuple(self._archive.weeks())
            body = self._once(snapshot, (key, weeks), lambda: view.archive(weeks, EXTENSIONS))
        elif path == "/deployment" and snapshot and id_ in snapshot.deployments:
            body = self._once(snapshot, key, lambda: self._deployment(view, snapshot, id_, window))
        elif path == "/deployment":
            return _html(request, self._once(snapshot, key, lambda: view.page("missing")), 404)
        else:
            return Response("Not found.\n", 404)
        return _html(request, body, 200)

    def _once(self, snapshot: Snapshot | None, key: Hashable, render: Callable[[], str]) -> bytes:
        with self._lock:
            if snapshot is not self._kept_for or len(self._kept) >= _MOST_PAGES_KEPT:
                self._kept, self._kept_for = {}, snapshot
            if key not in self._kept:
                self._kept[key] = gzip.compress(render().encode(), 3)
            return self._kept[key]

    def _deployment(self, view: LiveView, snapshot: Snapshot, id_: int, window: str) -> str:
        detail, period = detail_of(snapshot, window, id_), snapshot.windows[window].period
        demands, zone = DemandReader(snapshot, self._publisher.snapshots.series), self._settings.report.timezone
        charts = charts_of(detail.row, demands, period, zone, _COLUMNS) if detail.row.figures.traffic else None
        return view.deployment(detail, charts)

    def _archived(self, name: str) -> Response:
        week, _, extension = name.partition(".")
        path = self._archive.path(week, _FORMATS.get(extension, ""))
        if path is None:
            return Response("There is no such report in the archive.\n", 404)
        return Response(path.read_bytes(), mimetype=_MEDIA_TYPES[_FORMATS[extension]])


def _html(request: Request, gzipped: bytes, status: int) -> Response:
    is_accepted = request.accept_encodings.quality("gzip") > 0
    response = Response(gzipped if is_accepted else gzip.decompress(gzipped), status, mimetype="text/html")
    response.vary.add("Accept-Encoding")
    if is_accepted:
        response.content_encoding = "gzip"
    return response
