"""Find a sketch, painting, old photo or map inside a large image collection.

    veduta.index("photos/", "photos.zarr")
    with veduta.open("photos.zarr") as collection:
        result = collection.search("sketch.png", box=(40, 20, 300, 200))

`__init__.pyi` lists the public names. Each is imported on first use, so that the command starts at once.
"""

import lazy_loader

from veduta.version import __version__ as __version__

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
