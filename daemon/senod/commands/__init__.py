"""All that parses arguments and prints.

`operate`, `users`, `measure` and `learn` each declare a group of commands, as an `app` that `senod.cli` adds.
These four are loaded at every start, so a command imports what it needs only when it runs. `analyze`, `demo`, `fetch`,
`figures` and `status` do the work or the printing of the command of that name, and are imported in that way.
`common` has what they share, and `help_page` the headings of `senod --help`.
"""

__all__ = ["analyze", "common", "demo", "help_page", "learn", "measure", "operate", "users"]
