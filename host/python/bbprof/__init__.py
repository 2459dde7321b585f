"""Names the parts of a program for `bbprof run`, and opens its profiles.

    with bbprof.range("forward"):
        loss = model(batch)

    pandas.DataFrame(bbprof.load("bbprof.json").kernels)
"""

from ._profile import Profile, ProfileError, load
from ._ranges import capture, include_folder, range

__all__ = ["Profile", "ProfileError", "capture", "include_folder", "load", "range"]
