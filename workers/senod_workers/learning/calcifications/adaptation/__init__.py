"""`senod adapt`: fine-tune a model on one site's verdicts and outcomes.

`command` takes the steps in turn. `site_images` reads what is known of each image, and `site_places` searches it.
`tuning` fine-tunes the cluster networks, and alone needs PyTorch. `rescoring` fits the score and its limits again, and
`comparison` says whether the new model is better.
"""

from senod_workers.learning.calcifications.adaptation.command import adapt_calcifications, adapt_score
from senod_workers.learning.calcifications.adaptation.comparison import compare
from senod_workers.learning.calcifications.adaptation.site_images import CancerBreast, SiteImage
from senod_workers.learning.calcifications.adaptation.site_places import SitePlaces, search_site_image

__all__ = [
    "CancerBreast",
    "SiteImage",
    "SitePlaces",
    "adapt_calcifications",
    "adapt_score",
    "compare",
    "search_site_image",
]
