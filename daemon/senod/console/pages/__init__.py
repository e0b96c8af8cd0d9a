"""The pages about the daemon, its cases and their mammograms: a module for each, with its routes.

Two modules have no page. `reachability` asks the destinations for the `overview`, and `mammograms` names a case's
images and marks for the `viewer` and for `judging`.
"""

from senod.console.pages import (
    audit_trail,
    case,
    case_actions,
    case_list,
    figures,
    judging,
    overview,
    reading_list,
    viewer,
)
from senod.console.pages.reachability import Reachability

__all__ = ["ROUTERS", "Reachability"]

ROUTERS = (
    overview.router,
    case_list.router,
    case.router,
    case_actions.router,
    viewer.router,
    reading_list.router,
    judging.router,
    figures.router,
    audit_trail.router,
)
