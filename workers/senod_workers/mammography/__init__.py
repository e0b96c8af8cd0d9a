"""The anatomy of a mammogram, and the search for its `calcifications`. Arrays go in, and findings come out.

`working_image` makes the image that is searched, with the outlines of the `breast`, the `pectoral` muscle and the
`nipple`. Its `frame` leads back to the stored pixels. `location` says where in the breast a point lies, and `pairing`
matches marks between views. Points are (row, column), with pixel centres on whole numbers.
"""

__all__ = ["filters", "frame", "location", "pairing", "working_image"]
