"""The engine as its description reads: slow, with a buffer for every link, and no shortcuts."""

import math

import numpy as np

from parcelca.engine.chance import Purpose, run_key
from parcelca.engine.inputs import Schedule, Selection

GOLDEN, MASK = 0x9E3779B97F4A7C15, 2**64 - 1
BROADCAST, LISTEN, UPDATE = range(3)


def mix(z):
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9 & MASK
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB & MASK
    return z ^ (z >> 31)


def uniform(key, step, purpose, cell):
    stream = mix(key + GOLDEN * (step * 1024 + int(purpose)) & MASK)
    return ((mix(stream + GOLDEN * int(cell) & MASK) >> 12) + 0.5) / 2**52


class PlainRun:
    """One run under demand for gains alone, or in free competition. `net` is by class."""

    def __init__(self, land, rule, net, years, seed):
        self.land, self.rule, self.net, self.years = land, rule, net, years
        self.key = int(run_key(seed, 0))
        self.cells, self.classes = range(len(land.start)), range(land.classes)
        self.score = rule.score(np.arange(len(land.start))).astype(np.float32)
        self.ease = rule.ease(land)
        self.now, self.year = land.start.copy(), np.zeros(len(land.start), int)
        self.distance = [{} for _ in self.cells]
        for i, j, metres in zip(*rule.neighbourhood.pairs(), strict=True):
            if land.visible[land.start[j]]:
                self.distance[i][int(j)] = metres
        self.buffer = [{j: land.start[j] for j in links} for links in self.distance]
        self.inertia, self.gap, self.gained = np.ones(land.classes), None, np.zeros(land.classes)
        self.by_fallback = 0.0

    def run(self):
        years, steps = self.years, self.rule.steps_per_period
        for period in range(len(years) - 1):
            self.step = period * 2**32
            for nth in range(1, steps + 1):
                if self.rule.compete_freely and self.steer():
                    return self
                self.this_year = years[period + 1]
                self.released = self.net * (period + nth / steps) / (len(years) - 1)
                self.scheduled_step()
            if not self.rule.compete_freely:
                self.finish_period()
        return self

    def u(self, purpose, cell):
        return uniform(self.key, self.step, purpose, cell)

    def mode(self, i):
        return int(3 * self.u(Purpose.MODE, i)) if self.step else BROADCAST

    def is_active(self, i):
        by_chance = self.rule.schedule in (Schedule.ACCA, Schedule.ALPHA_ASYNCHRONOUS)
        return not by_chance or self.u(Purpose.ACTIVE, i) < self.rule.synchrony

    def local(self, i, k):
        seen = self.buffer[i] if self.rule.schedule == Schedule.ACCA else self.now
        total = sum(self.land.areas[j] for j in self.distance[i])
        effect = self.rule.effect
        return sum(
            effect[min(int(d + 0.5), len(effect) - 1), seen[j], k] * self.land.areas[j] / total
            for j, d in self.distance[i].items()
        )

    def may_become(self, i, k):
        m = self.now[i]
        allowed = k != m and self.ease[m, k] > 0 and self.land.admits[self.land.zone[i], k]
        unchanged_giver = self.year[i] == 0 and self.net[m] <= 0
        return allowed and (self.rule.compete_freely or unchanged_giver)

    def ranges(self):
        if not self.rule.rescale_local:
            return {}
        growing = np.flatnonzero(self.net > 0)
        sums = {k: [self.local(i, k) for i in self.cells if self.may_become(i, k)] for k in growing}
        return {k: (min(values), max(values)) for k, values in sums.items() if values}

    def potentials(self, i, ranges):
        rule, m, found = self.rule, self.now[i], []
        for k in self.classes:
            n = self.local(i, k)
            if rule.rescale_local:
                low, high = ranges.get(k, (0, 0))
                n = 0.01 + 0.99 * (n - low) / (high - low) if high > low else 1
            p = self.score[i, k] * max(n, 0) * rule.local_weights[k]
            if rule.disturbance is not None:
                r = 1 + (-math.log(self.u(Purpose.DISTURBANCE, i))) ** rule.disturbance
                p = p + r if rule.add_disturbance else p * r
            p *= self.ease[m, k]
            p *= self.inertia[k] if k == m else self.land.admits[self.land.zone[i], k]
            found.append(p if p > rule.threshold else 0)
        return np.array(found, float)

    def choice(self, i, potentials, draw):
        if potentials.sum() == 0:
            return self.now[i]
        if self.rule.selection == Selection.HIGHEST:
            stays = potentials[self.now[i]] == potentials.max()
            return self.now[i] if stays else potentials.argmax()
        spin = self.u(Purpose.ROULETTE, draw) * potentials.sum()
        return int(np.searchsorted(potentials.cumsum(), spin, side="right"))

    def has_room(self, k, area):
        fits = self.gained[k] + area <= 1.004 * self.net[k]
        return self.rule.compete_freely or (self.gained[k] < self.released[k] - 1e-3 and fits)

    def admit(self, proposals):
        admitted = set()
        for _, i, k in sorted(proposals, reverse=True):
            if i not in admitted and self.may_become(i, k) and self.has_room(k, self.land.areas[i]):
                if self.rule.compete_freely:
                    self.gained[self.now[i]] -= self.land.areas[i]
                self.gained[k] += self.land.areas[i]
                self.now[i], self.year[i] = k, self.this_year
                admitted.add(i)
        return sum(self.land.areas[i] for i in admitted)

    def entries(self, i, weights, *, ranked):
        for k in np.flatnonzero(weights > 0):
            u = self.u(Purpose.ORDER + k, i)
            yield (weights[k] * (1 + 3e-8 * u) if ranked else weights[k] / -math.log(u)), i, k

    def end_step(self, proposals):
        for i in filter(self.is_active, self.cells):
            for j in self.buffer[i] if self.mode(i) == LISTEN else ():
                if self.mode(j) == BROADCAST:
                    self.buffer[i][j] = self.now[j]
        area = self.admit(proposals)
        self.step += 1
        return area

    def scheduled_step(self):
        ranges, selection, proposals = self.ranges(), self.rule.selection, []
        if self.rule.schedule == Schedule.FULLY_ASYNCHRONOUS:
            for draw in self.cells:
                i = int(len(self.cells) * self.u(Purpose.VISIT, draw))
                self.admit([(0, i, self.choice(i, self.potentials(i, ranges), draw))])
            self.step += 1
            return
        for i in filter(self.is_active, self.cells):
            if self.rule.schedule == Schedule.ACCA and self.mode(i) != UPDATE:
                continue
            potentials = self.potentials(i, ranges)
            if selection in (Selection.RANKED, Selection.LOTTERY):
                proposals += self.entries(i, potentials, ranked=selection == Selection.RANKED)
            else:
                proposals.append((self.u(Purpose.ORDER, i), i, self.choice(i, potentials, i)))
        self.end_step(proposals)

    def has_stale_buffers(self):
        return self.rule.schedule == Schedule.ACCA and any(
            held != self.now[j] for i in self.movable() for j, held in self.buffer[i].items()
        )

    def movable(self):
        gives = (self.net <= 0) & self.land.convertible.any(axis=1)
        return np.flatnonzero(gives[self.land.start] & ~self.land.protected[self.land.zone])

    def is_short(self):
        smallest = self.land.areas[self.movable()].min()
        return any(self.has_room(k, smallest) for k in self.classes)

    def finish_period(self):
        selection = self.rule.selection
        while selection != Selection.HIGHEST and self.is_short():
            ranges, proposals = self.ranges(), []
            for i in self.cells:
                weights = self.potentials(i, ranges)
                if selection == Selection.ROULETTE and weights.any():
                    weights /= weights.sum()
                proposals += self.entries(i, weights, ranked=selection == Selection.RANKED)
            is_news_under_way = self.has_stale_buffers()
            area = self.end_step(proposals)
            if self.is_short():
                self.buffer = [{j: self.now[j] for j in held} for held in self.buffer]
            if not (area or is_news_under_way):
                break
        if self.is_short():
            weights = self.score * self.ease[self.now]
            draws = [e for i in self.cells for e in self.entries(i, weights[i], ranked=False)]
            self.by_fallback += self.end_step(draws)

    def steer(self):
        gap = self.net - self.gained
        for k in self.classes if self.gap is not None else ():
            if gap[k] < self.gap[k] < 0:
                self.inertia[k] *= self.gap[k] / gap[k]
            elif 0 < self.gap[k] < gap[k]:
                self.inertia[k] *= gap[k] / self.gap[k]
        self.gap = gap
        return (abs(gap) <= np.maximum(0.01 * abs(self.net), self.land.areas.min() / 2)).all()
