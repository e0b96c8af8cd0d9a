"""The real OHIF viewer in headless Chromium, reading from an Orthanc."""

import json
import os
from contextlib import contextmanager
from urllib.parse import urlsplit

import numpy as np
import pytest

from support.console import chromium
from support.needs import ROOT, until

DIST = ROOT / ".ohif/package/dist"
"""Where `make ohif` unpacks npm's @ohif/app."""

_SOURCE = {
    "name": "orthanc",
    **dict.fromkeys(("qidoRoot", "wadoRoot"), "/dicom-web"),
    **dict.fromkeys(("imageRendering", "thumbnailRendering"), "wadors"),
    "enableStudyLazyLoad": True,
}
_CONFIG = {
    "routerBasename": "/",
    "extensions": [],
    "modes": [],
    "maxNumberOfWebWorkers": 1,
    "showWarningMessageForCrossOrigin": False,
    "investigationalUseDialog": {"option": "never"},
    "defaultDataSourceName": "dicomweb",
    "dataSources": [
        {
            "namespace": "@ohif/extension-default.dataSourcesModule.dicomweb",
            "sourceName": "dicomweb",
            "configuration": _SOURCE,
        }
    ],
}
_REPORT = """uid => window.services?.displaySetService.getActiveDisplaySets()
    .find(set => set.SeriesInstanceUID === uid)?.displaySetInstanceUID"""
_DRAWN = """async uid => {
    const { cornerstoneViewportService: viewports, viewportGridService: grid } = window.services;
    const viewport = viewports.getCornerstoneViewport(grid.getActiveViewportId());
    if (!viewport?.getImageData() || !viewport.getCurrentImageId().includes(uid)) return null;
    viewport.render(); // the first paint often lacks the marks
    for (let frames = 3; frames--; ) await new Promise(requestAnimationFrame);
    const { imageData } = viewport.getImageData();
    const lines = [...document.querySelectorAll("svg.svg-layer polyline")].map(line => [...line.points].map(
        point => [...imageData.worldToIndex(viewport.canvasToWorld([point.x, point.y]))].slice(0, 2)));
    const words = [...document.querySelectorAll("svg.svg-layer tspan")].map(text => text.textContent);
    return { lines, words };
}"""


class Viewer:
    def __init__(self, page):
        self.page = page

    def show(self, report, image):
        """Open a report, and wait for it on this image. Return the lines as (column, row), and the labels."""
        page = self.page
        if report.StudyInstanceUID not in page.url:
            page.goto(f"/viewer?StudyInstanceUIDs={report.StudyInstanceUID}")
        thumbnail = page.wait_for_function(_REPORT, arg=report.SeriesInstanceUID).json_value()
        page.locator(f"#thumbnail-{thumbnail}").dblclick()

        def drawn():
            found = page.evaluate(_DRAWN, image.SOPInstanceUID)
            return found and found["lines"] and found

        found = until(drawn)
        return [np.array(line) for line in found["lines"]], found["words"]


@contextmanager
def ohif(origin):
    """Serve OHIF under the origin of an Orthanc that has DICOMweb. No request leaves for any other."""
    if not DIST.exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("OHIF is not here: run `make ohif`")

    def serve(route):
        path = urlsplit(route.request.url).path
        if not route.request.url.startswith(f"{origin}/"):
            route.abort()
        elif path.startswith("/dicom-web/"):
            route.continue_()
        elif path == "/app-config.js":
            route.fulfill(body=f"window.config = {json.dumps(_CONFIG)}", content_type="text/javascript")
        else:
            route.fulfill(path=file if (file := DIST / path[1:]).is_file() else DIST / "index.html")

    with chromium("--use-angle=swiftshader", "--enable-unsafe-swiftshader") as browser:
        context = browser.new_context(base_url=origin, service_workers="block", viewport={"width": 1000, "height": 600})
        context.set_default_timeout(120_000)
        context.add_init_script("localStorage.shownTours = '[\"basicViewerTour\"]'")
        context.route("**/*", serve)
        yield Viewer(context.new_page())
