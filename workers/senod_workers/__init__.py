"""Files in, files out: everything that looks at pixels. Never imports `senod`."""

from importlib.metadata import version

__version__ = version("senod")
