"""The daemon's HTTP server.

`app` puts the routes together, each behind its token or the console's login, and `server` serves them. `monitoring`
has `/health` and `/metrics`. The job API, STOW-RS and the console bring their routes from their own packages.
"""

from senod.web.app import web_app
from senod.web.server import STOP_SECONDS, listen, serve

__all__ = ["STOP_SECONDS", "listen", "serve", "web_app"]
