"""An image as a grid of regions, each of which can be replaced by the mean training image's."""

import numpy as np

from app.arrays import Bools, Floats, Objects
from app.inference.vectored import first_vector, vectors_of, with_vectors

MOST_REGIONS_A_SIDE = 8


class Regions:
    def __init__(self, shape: tuple[int, ...], fitted: Objects) -> None:
        self._present = fitted != ""
        self._pixels = pixels = vectors_of(fitted).reshape(-1, *shape)
        self._mean = (pixels.sum(axis=0) / max(len(pixels), 1)).round().astype(np.uint8)
        self.grid = min(shape[0], MOST_REGIONS_A_SIDE), min(shape[1], MOST_REGIONS_A_SIDE)
        down, across = (np.arange(size) * count // size for size, count in zip(shape, self.grid, strict=False))
        self._region_of = (down[:, None] * self.grid[1] + across)[:, :, None]

    def distances(self, image: str) -> Floats:
        """To each training image: the root mean square of their pixels' differences, as a share of the most."""
        if not image:
            return np.array(self._present, np.float64)
        own, distances = first_vector([image]).astype(np.float32), np.ones(len(self._present))
        distances[self._present] = np.sqrt(((self._pixels.reshape(-1, len(own)) - own) ** 2).mean(axis=1)) / 255
        return distances

    def masked(self, image: str, present: Bools) -> Objects:
        """A picture for each row of `present`, which says whether each region keeps the image's own pixels."""
        own = first_vector([image]).reshape(self._mean.shape)
        return with_vectors([image] * len(present), np.where(present[:, self._region_of], own, self._mean))
