"""Sweep the tax rate of a wealth-exchange model and compare the inequality."""

import mesa
import numpy as np


class Trader(mesa.Agent):
    def __init__(self, model):
        super().__init__(model)
        self.wealth = 10.0

    def step(self):
        other = self.random.choice(self.model.traders)
        stake = 0.2 * self.wealth
        self.wealth -= stake
        other.wealth += stake * (1 - self.model.tax)


class Economy(mesa.Model):
    def __init__(self, size, tax, seed):
        super().__init__(seed=seed)
        self.tax = tax
        self.traders = [Trader(self) for _ in range(size)]

    def step(self):
        self.agents.shuffle_do("step")


def inequality(tax, seed):
    economy = Economy(1000, tax, seed)
    for _ in range(10):
        economy.step()
    wealth = np.array([trader.wealth for trader in economy.traders])
    return wealth.std() / wealth.mean()


for tax in [0.0, 0.1, 0.2, 0.3]:
    print(tax, np.mean([inequality(tax, seed) for seed in range(70)]))
