"""The settings: their sections, their checks, and how they are read. docs/settings.md describes each key.

- `loading` has `Settings`, which joins all the sections, and reads it. `reloading` says what a running daemon takes up.
- `receiver` has the sections for what comes in, and `operating` those for the daemon itself.
- `destinations` and `archives` have the systems that senod calls, and `peers` the keys that these share.
- `fields` has the kinds of value that several sections use. A topic's section is in its spec, in `senod_workers`.

Nothing is imported here, since `senod --help` loads this package.
"""

CONFIG_VARIABLE = "SENOD_CONFIG"

__all__ = [
    "CONFIG_VARIABLE",
    "archives",
    "destinations",
    "fields",
    "loading",
    "operating",
    "peers",
    "receiver",
    "reloading",
]
