"""DICOM in, tidy typed images out: the only place that knows header quirks. Importing this loads nothing.

`headers/` reads what a header says, and `decoding/` gives the stored pixels. `xray/` makes a mammogram of them, and
`photographs/` a photograph. `loaded` offers all of these for one file, to each analysis that wants it. `fingerprint`
recognises an image that comes again, and `same_person` a patient whose details differ a little. `masks` fills holes.
"""

__all__ = ["fingerprint", "loaded", "masks", "same_person"]
