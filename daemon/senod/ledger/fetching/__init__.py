"""What is fetched from archives. `senod.archives` does the fetching.

`fetches` has the work that is left, so that a fetch goes on after a restart. `fetched_cases` has its progress, and the
cases that it has made.
"""

__all__ = ["fetched_cases", "fetches"]
