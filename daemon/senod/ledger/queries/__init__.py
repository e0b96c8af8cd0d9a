"""What the console, `senod status` and the metrics read.

`case_lists` finds cases and their images, `case_queries` tells what has become of them, and `queues` counts what waits.
`search_terms` keeps the words by which a case is found.
"""

__all__ = ["case_lists", "case_queries", "queues", "search_terms"]
