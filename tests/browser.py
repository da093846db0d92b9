"""A report's page as Chromium shows it, and as plain text."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from html import unescape

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
PROBE = """<script>
addEventListener("load", () => {
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const seen = {
    images: all("img").map(image => image.naturalWidth),
    figures: all("figure").length,
    sources: all("[src], link").map(each => (each.src || each.href).slice(0, 5)),
    links: all("a").map(link => link.href),
    anchors: all("[id]").map(each => each.id),
    styles: all("style").map(each => each.textContent).join(),
    scripts: all("script").length - 1,
    top: document.querySelector("header").innerText,
    overview: all("table.overview tbody tr").map(row => [...row.cells].map(cell => cell.textContent)),
    folded: all("details.galaxy").map(each => !each.open),
    metrics: all("table.metrics").map(table =>
      [...table.rows].map(row => [...row.cells].map(cell => cell.textContent))),
  };
  document.body.textContent = "SEEN" + JSON.stringify(seen) + "SEEN";
});
</script>"""


def look_at(report):
    """What Chromium finds in a copy of the page, with a script added to ask."""
    page = report.with_name("probed.html")
    page.write_bytes(report.read_bytes() + PROBE.encode())
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        flags = [*CHROMIUM_FLAGS.split(), f"--user-data-dir={profile}"]
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        shown = subprocess.run(
            [BROWSER, *flags, "--dump-dom", page.as_uri()], capture_output=True, check=True, timeout=120
        )
    return json.loads(unescape(shown.stdout.decode().split("SEEN")[1]))


def words(page):
    return " ".join(unescape(re.sub(r"(?s)<style>.*?</style>|<[^>]+>", " ", page)).split())


def table(page, name):
    """The rows of a table's body by their first cell, or None if the page has no such table."""
    if not (found := re.search(rf'(?s)<table class="{name}">.*?<tbody>(.*?)</tbody>', page)):
        return None
    rows = [re.findall(r"<t[hd]\b.*?>(.*?)</t[hd]>", row) for row in found[1].split("</tr>")[:-1]]
    return {words(row[0]): [words(cell) for cell in row[1:]] for row in rows}
