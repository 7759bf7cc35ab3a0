"""What the builders of random models share."""

import numpy as np


class Draws:
    """Choices by the generator that the subclass sets."""

    random: np.random.Generator

    def pick(self, options):
        return options[self.random.integers(len(options))]

    def between(self, least, most, count=None):
        return np.asarray(self.random.integers(least, most + 1, count)).tolist()

    def chance(self, probability):
        return self.random.random() < probability
