"""Lists folders in sorted order, or in the reverse."""

from __future__ import annotations

from traindiff.core import sites
from traindiff.core.request_types import Listing
from traindiff.interventions import varying
from traindiff.observe.chance import listings


def install(request: Listing) -> None:
    def is_reversed() -> bool:
        is_varied = not sites.is_importing_library() and varying.varies_here(Listing)
        return request.reversed != is_varied

    listings.pinned = is_reversed
    listings.install()
