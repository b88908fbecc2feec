"""The families of distributions that a model can predict, and their scores.

A member of a family is given by its mean and its dispersion, which is positive.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from woodlot.arrays import Floats

_LEAST_SHARE = 1e-4
"""The least variance, as a share of the usual one. Where every error was 0, the next may not be."""
_ROUNDING = 1e-18
"""The variance of a target that never varies, as a share of its square."""


@dataclass(frozen=True)
class Family(ABC):
    """A family has no state. Its methods take an array of each parameter, by row."""

    name: ClassVar[str]
    """The family's name in a model file, which is also the value of `loss`."""
    link: ClassVar[str] = "exp"
    """The link from the raw score to the mean."""
    possible_y: ClassVar[str] = "a finite target"
    advice: ClassVar[str] = ""
    """What to do about a target that is not possible."""

    def is_possible(self, y: Floats) -> Any:
        """Mark the targets that the family's distributions can give."""
        return np.isfinite(y)

    def check(self, y: Floats, name: str = "y") -> None:
        """Raise ValueError if some target is impossible."""
        if len(wrong := y[~self.is_possible(y)]):
            value = repr(float(wrong[0])).removesuffix(".0")
            raise ValueError(
                f"loss={self.name!r} needs {self.possible_y}, but {name} holds {value}."
                + self.advice
            )

    @abstractmethod
    def frozen(self, means: Floats, dispersions: Floats) -> Any:
        """Return a frozen `scipy.stats` distribution, with one entry for each row."""

    @abstractmethod
    def least_dispersion(self, y: Floats, means: Floats, weights: Floats) -> float:
        """Return a dispersion far below that of these rows, under which none is predicted."""

    @abstractmethod
    def log_scores(self, y: Floats, means: Floats, dispersions: Floats) -> Floats:
        """Return minus the logarithm of each target's density, or of a count's probability."""

    @abstractmethod
    def derivatives(self, y: Floats, means: Floats, dispersions: Floats) -> tuple[Floats, Floats]:
        """Return the log scores' gradients and expected hessians, by the log of the dispersion."""

    @abstractmethod
    def crps(self, y: Floats, means: Floats, dispersions: Floats) -> Floats:
        """Return each row's continuous ranked probability score."""

    @abstractmethod
    def variances(self, means: Any, dispersions: Any, exp: Callable[[Any], Any]) -> Any:
        """Return the variances by arithmetic and `exp` alone, which an export can do too."""

    def chances_below(self, y: Floats, means: Floats, dispersions: Floats) -> tuple[Floats, Floats]:
        """Return the chance of a value below each target, and of one at or below it."""
        chances = self.frozen(means, dispersions).cdf(y)
        return chances, chances

    def pit_histogram(self, y: Floats, means: Floats, dispersions: Floats, n_bins: int) -> Floats:
        """Return the share of the targets in each of equally likely parts of their distributions.

        A count can span several parts. It is shared among them in proportion, as in the
        non-randomised probability integral transform of Czado, Gneiting and Held (2009).
        """
        self.check(y)
        low, high = self.chances_below(y, means, dispersions)
        widths = np.maximum(high - low, np.finfo(float).tiny)
        edges = np.arange(1, n_bins) / n_bins
        below = [((edge - low).clip(0, widths) / widths).mean() for edge in edges]
        return np.diff([0.0, *below, 1.0])


class Normal(Family):
    """The dispersion is the variance."""

    name = "normal"
    link = "identity"

    def frozen(self, means: Floats, dispersions: Floats) -> Any:
        from scipy.stats import norm

        return norm(loc=means, scale=np.sqrt(dispersions))

    def variances(self, means: Any, dispersions: Any, exp: Callable[[Any], Any]) -> Any:
        return dispersions

    def least_dispersion(self, y: Floats, means: Floats, weights: Floats) -> float:
        size = float(np.average(y**2, weights=weights)) or 1.0
        least = _LEAST_SHARE * float(np.average((y - means) ** 2, weights=weights))
        return max(least, _ROUNDING * size, 1e-300)

    def log_scores(self, y: Floats, means: Floats, dispersions: Floats) -> Floats:
        return (np.log(2 * np.pi * dispersions) + (y - means) ** 2 / dispersions) / 2

    def derivatives(self, y: Floats, means: Floats, dispersions: Floats) -> tuple[Floats, Floats]:
        return (1 - (y - means) ** 2 / dispersions) / 2, np.full(len(y), 0.5)

    def crps(self, y: Floats, means: Floats, dispersions: Floats) -> Floats:
        from scipy.special import ndtr

        deviations = np.sqrt(dispersions)
        z = (y - means) / deviations
        density = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
        return deviations * (z * (2 * ndtr(z) - 1) + 2 * density - 1 / np.sqrt(np.pi))


class Lognormal(Family):
    """The dispersion is the variance of the target's logarithm."""

    name = "lognormal"
    possible_y = "a target above zero"

    def is_possible(self, y: Floats) -> Any:
        return y > 0

    def frozen(self, means: Floats, dispersions: Floats) -> Any:
        from scipy.stats import lognorm

        return lognorm(s=np.sqrt(dispersions), scale=means * np.exp(-dispersions / 2))

    def variances(self, means: Any, dispersions: Any, exp: Callable[[Any], Any]) -> Any:
        return means * means * (exp(dispersions) - 1.0)

    def least_dispersion(self, y: Floats, means: Floats, weights: Floats) -> float:
        usual = float(np.average(np.log(y / means) ** 2, weights=weights))
        return max(_LEAST_SHARE * usual, _ROUNDING)

    def log_scores(self, y: Floats, means: Floats, dispersions: Floats) -> Floats:
        errors = np.log(y / means) + dispersions / 2
        return np.log(y) + (np.log(2 * np.pi * dispersions) + errors**2 / dispersions) / 2

    def derivatives(self, y: Floats, means: Floats, dispersions: Floats) -> tuple[Floats, Floats]:
        # The mean is fixed, so a greater dispersion also lowers the median.
        gradients = (1 - np.log(y / means) ** 2 / dispersions) / 2 + dispersions / 8
        return gradients, 0.5 + dispersions / 4

    def crps(self, y: Floats, means: Floats, dispersions: Floats) -> Floats:
        from scipy.special import ndtr

        deviations = np.sqrt(dispersions)
        z = (np.log(y / means) + dispersions / 2) / deviations
        return y * (2 * ndtr(z) - 1) - 2 * means * (
            ndtr(z - deviations) - ndtr(-deviations / 2**0.5)
        )


class NegativeBinomial(Family):
    """The variance is the mean, plus the dispersion times the square of the mean."""

    name = "negative_binomial"
    possible_y = "counts, which are whole numbers of zero or more"
    advice = " For a rate, pass the count as y, and the logarithm of the exposure as the offset."

    def is_possible(self, y: Floats) -> Any:
        return (y >= 0) & (y == np.floor(y))

    def frozen(self, means: Floats, dispersions: Floats) -> Any:
        from scipy.stats import nbinom

        # If p were rounded to 1, no count but 0 would be possible.
        excess = np.maximum(dispersions * means, 1e-9)
        return nbinom(n=means / excess, p=1 / (1 + excess))

    def variances(self, means: Any, dispersions: Any, exp: Callable[[Any], Any]) -> Any:
        return means * (means * dispersions + 1.0)

    def least_dispersion(self, y: Floats, means: Floats, weights: Floats) -> float:
        """Return a dispersion that adds next to nothing to Poisson's variance."""
        return max(1e-3 / (1 + float(np.average(means, weights=weights))), 1e-9)

    def log_scores(self, y: Floats, means: Floats, dispersions: Floats) -> Floats:
        from scipy.special import betaln

        n, excess = 1 / dispersions, dispersions * means
        of_counts = betaln(n, y + 1) + np.log(n + y)
        return of_counts + (n + y) * np.log1p(excess) - y * np.log(excess)

    def derivatives(self, y: Floats, means: Floats, dispersions: Floats) -> tuple[Floats, Floats]:
        from scipy.special import digamma

        n, excess = 1 / dispersions, dispersions * means
        gradients = n * (digamma(n + y) - digamma(n) - np.log1p(excess))
        # The expected hessian has no closed form. This is that of a normal of the same variance.
        return gradients + (means - y) / (1 + excess), (excess / (1 + excess)) ** 2 / 2

    def crps(self, y: Floats, means: Floats, dispersions: Floats) -> Floats:
        """Return the mean distance from y, less half of that between two draws."""
        from scipy.stats import nbinom

        n, p = self.frozen(means, dispersions).kwds.values()
        from_y = y * (2 * nbinom.cdf(y, n, p) - 1) - means * (2 * nbinom.cdf(y - 1, n + 1, p) - 1)
        return from_y - means / p * _hypergeometric(n + 1, 4 * means / (n * p))

    def chances_below(self, y: Floats, means: Floats, dispersions: Floats) -> tuple[Floats, Floats]:
        frozen = self.frozen(means, dispersions)
        return frozen.cdf(y - 1), frozen.cdf(y)


def _hypergeometric(a: Floats, z: Floats) -> Floats:
    """Return Gauss's 2F1(a, 1/2; 2; -z), where SciPy's overflows if `a` is large.

    It is 4/π times the integral of cos²θ (1 + z sin²θ)^-a over a quarter turn. That is smooth in
    the logarithm of tan θ, on which the trapezoid rule gives it to about eight digits.
    """
    step, peak, total = 0.25, 1 / np.sqrt(1 + a * z), np.zeros(len(a))
    for factor in np.exp(np.arange(-20, 20, step)):
        tangent = peak * factor
        cosine_squared = 1 / (1 + tangent**2)
        powers = np.exp(-a * np.log1p(z * tangent**2 * cosine_squared))
        total += tangent * cosine_squared**2 * powers
    return 4 / np.pi * step * total


FAMILIES: dict[str, Family] = {
    family.name: family for family in (Normal(), Lognormal(), NegativeBinomial())
}
