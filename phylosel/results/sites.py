"""What a fitted model says of each site."""

from typing import Any

from msgspec import Struct

from phylosel.models.estimates import Fit
from phylosel.models.parameters import Values


class Site(Struct, frozen=True):
    site: int  # its column, counted from 1
    rate: float  # the posterior mean; the model's mean is 1
    category: int  # the most probable rate category, counted from 1; 0 is invariable
    component: int  # the most probable class of a mixture, counted from 1
    probability: float  # of that class
    profile: Values  # the posterior mean of the classes' frequencies


class Sites(Struct, frozen=True):
    fit: Fit
    sites: tuple[Site, ...]  # under +ASC, only those that vary

    def records(self) -> list[dict[str, Any]]:
        """A flat row per site, as `pandas.DataFrame` takes them."""
        names = self.fit.model.class_names
        return [
            {"site": own.site, "rate": own.rate, "category": own.category}
            | (
                {"class": own.component, "class_name": names[own.component - 1], "probability": own.probability}
                if names
                else {}
            )
            for own in self.sites
        ]

    def to_pmsf(self) -> str:
        """The profiles as IQ-TREE's -fs reads them (Wang et al. 2018)."""
        return "".join(f"{own.site} {' '.join(f'{value:.9g}' for value in own.profile)}\n" for own in self.sites)

    def __repr__(self) -> str:
        return f"<Sites: {len(self.sites):,} under {self.fit.name}>"
