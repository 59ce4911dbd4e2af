"""An image as a grid of regions, each of which can be replaced by the mean training image's."""

import numpy as np

from app.arrays import Bools, Floats, Objects
from app.inference.vectored import Vectored
from app.inference.vectors import stacked

MOST_REGIONS_A_SIDE = 8


class Regions:
    def __init__(self, shape: tuple[int, ...], fitted: Objects) -> None:
        self._present = fitted != ""
        self._pixels = pixels = stacked(fitted, "uint8").reshape(-1, *shape)
        self._mean = (pixels.sum(axis=0) / max(len(pixels), 1)).round().astype(np.uint8)
        self.grid = min(shape[0], MOST_REGIONS_A_SIDE), min(shape[1], MOST_REGIONS_A_SIDE)
        down, across = (np.arange(size) * count // size for size, count in zip(shape, self.grid, strict=False))
        self._region_of = (down[:, None] * self.grid[1] + across)[:, :, None]

    def distances(self, image: str) -> Floats:
        """To each training image: the root mean square of their pixels' differences, as a share of the most."""
        if not isinstance(image, Vectored):
            return self._present.astype(np.float64)
        own, distances = np.frombuffer(image.vector, np.uint8).astype(np.float32), np.ones(len(self._present))
        distances[self._present] = np.sqrt(((self._pixels.reshape(-1, len(own)) - own) ** 2).mean(axis=1)) / 255
        return distances

    def masked(self, image: Vectored, present: Bools) -> list[Vectored]:
        """A picture for each row of `present`, which says whether each region keeps the image's own pixels."""
        own = np.frombuffer(image.vector, np.uint8).reshape(self._mean.shape)
        return [Vectored.of(image, row.tobytes()) for row in np.where(present[:, self._region_of], own, self._mean)]
