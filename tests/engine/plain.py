"""The engine as its description reads: slow, with a buffer for every link, and no shortcuts."""

import math
from itertools import combinations

import numpy as np

from parcelca.engine.chance import Purpose, lottery_key, run_key
from parcelca.engine.inputs import UNLIMITED, Schedule, Selection

GOLDEN, MASK = 0x9E3779B97F4A7C15, 2**64 - 1
BROADCAST, LISTEN, UPDATE = range(3)
ALL = -1  # The margins of a table of flows.


def mix(z):
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9 & MASK
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB & MASK
    return z ^ (z >> 31)


def uniform(key, step, purpose, cell):
    stream = mix(key + GOLDEN * (step * 1024 + int(purpose)) & MASK)
    return ((mix(stream + GOLDEN * int(cell) & MASK) >> 12) + 0.5) / 2**52


def lot(key, k, cell):
    """The stratified number of the first run."""
    tenth = int(10 * uniform(key, 0, k, cell))
    hundredth = int(10 * uniform(key, 3 * tenth + 1, k, cell))
    return (10 * tenth + hundredth + uniform(key, 2, k, cell)) / 100


class PlainRun:
    """One run, under limits by region on gains, losses and flows, or in free competition."""

    def __init__(self, land, rule, limits, seed):
        self.land, self.rule, self.limits, self.total = land, rule, limits, limits.areas[-1]
        self.key, self.lottery_key = int(run_key(seed, 0)), int(lottery_key(seed))
        self.cells, self.classes = range(len(land.start)), range(land.classes)
        self.region = land.region_of(np.arange(len(land.start)))
        self.score = rule.score(np.arange(len(land.start))).astype(np.float32)
        self.ease = rule.ease(land)
        self.now, self.year = land.start.copy(), np.zeros(len(land.start), int)
        self.distance = [{} for _ in self.cells]
        for i, j, metres in zip(*rule.neighbourhood.pairs(), strict=True):
            if land.visible[land.start[j]]:
                self.distance[i][int(j)] = metres
        self.buffer = [{j: land.start[j] for j in links} for links in self.distance]
        self.inertia, self.gap, self.used = np.ones(land.classes), None, np.zeros(self.total.shape)
        self.thresholds, self.rates, self.by_fallback, self.refusals = {}, {}, 0.0, 0
        self.movable = [i for i in self.cells if any(self.may_become(i, k) for k in self.classes)]
        self.takers = {i: {k for k in self.classes if self.is_of_use(i, k)} for i in self.movable}

    def run(self):
        years, steps = self.limits.years, self.rule.steps_per_period
        for period in range(len(years) - 1):
            self.step, self.this_year, self.phase = period * 2**32, years[period + 1], "rule"
            before, after = self.limits.areas[period : period + 2]
            self.is_asked = after[:, ALL] > before[:, ALL]
            for nth in range(1, steps + 1):
                if self.rule.compete_freely and self.steer():
                    return self
                self.released = before + nth / steps * (after - before)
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

    def is_flow(self, r, m, k):
        is_asked = self.total[r, m, k] and self.total[r, ALL, k] and self.total[r, m, ALL]
        return k != m and self.ease[m, k] > 0 and (self.rule.compete_freely or is_asked)

    def may_become(self, i, k):
        is_free = self.rule.compete_freely or self.year[i] == 0
        is_flow = self.is_flow(self.region[i], self.now[i], k)
        return is_free and is_flow and self.land.admits[self.land.zone[i], k]

    def is_of_use(self, i, k):
        return (
            self.may_become(i, k)
            and self.land.areas[i] <= 1.004 * self.total[self.region[i], ALL, k]
        )

    def ranges(self):
        if not self.rule.rescale_local:
            return {}
        sums = {
            k: [self.local(i, k) for i in self.cells if self.may_become(i, k)] for k in self.classes
        }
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
            found.append(p)
        return np.array(found, float)

    def choice(self, i, potentials, draw):
        if potentials.sum() == 0:
            return self.now[i]
        if self.rule.selection == Selection.HIGHEST:
            stays = potentials[self.now[i]] == potentials.max()
            return self.now[i] if stays else potentials.argmax()
        spin = self.u(Purpose.ROULETTE, draw) * potentials.sum()
        return int(np.searchsorted(potentials.cumsum(), spin, side="right"))

    def most(self, r, m, k):
        """A total and its slack. For a class that gains and loses, that goes by its net change."""
        total, nets = self.total[r], []
        for c in {m, k} - {ALL}:
            gain, loss = total[ALL, c], min(total[c, ALL], total[c, :ALL].sum())
            nets += [abs(gain - loss)] if gain and loss else []
        return total[m, k] + 0.004 * min([total[m, k], *nets]) + 1e-3

    def has_room(self, r, m, k, area):
        if self.rule.compete_freely:
            return True
        if not self.is_asked[r, k]:
            return False
        if self.phase not in ("any source", "nearest"):
            return all(
                self.used[r, a, b] < self.released[r, a, b] - 1e-3
                and self.used[r, a, b] + area <= self.most(r, a, b)
                for a, b in ((m, k), (ALL, k), (m, ALL))
            )
        due, total, most = self.released[r, ALL, k], self.total[r, ALL, k], self.most(r, ALL, k)
        missing = due - self.used[r, ALL, k]
        if missing <= (most - total) * due / total:
            return False
        if self.phase == "any source":
            return self.used[r, ALL, k] + area <= most
        return due > total - 1e-3 and area < 2 * missing - 1e-3

    def is_needed_by_others(self, i, k):
        """Whether some other classes would be left with less land than they still need."""
        if self.rule.compete_freely or (self.phase, self.this_year) == (
            "nearest",
            self.limits.years[-1],
        ):
            return False
        r, m, areas = self.region[i], self.now[i], self.land.areas
        for source in (ALL, m) if (self.total[r, m, :ALL] < UNLIMITED).all() else (ALL,):
            pool = [j for j in self.movable if self.region[j] == r and self.takers[j]]
            pool = [j for j in pool if source in (ALL, self.land.start[j])]
            others = [c for c in self.classes if c != k and self.total[r, source, c]]
            for some in (s for n in self.classes for s in combinations(others, n + 1)):
                theirs = [j for j in pool if self.takers[j] & set(some)]
                left = sum(areas[j] for j in theirs if j != i and self.year[j] == 0)
                need = (self.total - self.used)[r, source, some].sum()
                if i in theirs and len(theirs) < len(pool) and left < need - 1e-3:
                    self.refusals += 1
                    return True
        return False

    def is_open(self, r, m, k):
        group = [i for i in self.movable if (self.region[i], self.land.start[i]) == (r, m)]
        is_flow = group and self.is_flow(r, m, k)
        return is_flow and self.has_room(r, m, k, self.land.areas[group].min())

    def admit(self, proposals):
        admitted, last, closed = {}, {}, {}
        is_race = self.rule.selection == Selection.LOTTERY and self.phase == "rule"
        for priority, i, k in sorted(proposals, reverse=True):
            r, m, area = self.region[i], admitted.get(i, self.now[i]), self.land.areas[i]
            if is_race and ((r, m, k) in closed or not self.is_open(r, m, k)):
                if (r, m, k) not in closed:
                    closed[r, m, k] = max(-last.get(r, 0), 0)
                    self.wear_down(r, m, k, closed[r, m, k])
                continue
            last[r] = priority
            is_possible = (
                i not in admitted and self.may_become(i, k) and self.has_room(r, m, k, area)
            )
            if is_possible and not self.is_needed_by_others(i, k):
                self.used[r, [m, ALL, m], [k, k, ALL]] += area
                self.now[i], self.year[i], admitted[i] = k, self.this_year, m
        return sum(self.land.areas[i] for i in admitted)

    def wear_down(self, r, m, k, time):
        for (i, to), rate in self.rates.items():
            if (self.region[i], self.land.start[i], to) == (r, m, k):
                self.thresholds[i, k] -= time * rate

    def entries(self, i, weights):
        is_race = self.phase == "rule" and self.rule.selection == Selection.LOTTERY
        if is_race:  # A lottery keeps nine binary digits of a potential.
            digits, exponent = np.frexp(weights)
            weights = np.ldexp(np.floor(digits * 512 + 0.5) / 512, exponent)
        if is_race and any(self.is_open(self.region[i], self.now[i], k) for k in self.classes):
            for k in self.classes:
                self.rates[i, k] = weights[k]
                patch = i if self.rule.tile is None else self.rule.tile[i]
                self.thresholds.setdefault((i, k), -math.log(lot(self.lottery_key, k, patch)))
        for k in np.flatnonzero(weights > 0):
            if not (self.may_become(i, k) and self.is_open(self.region[i], self.now[i], k)):
                continue
            u, selection = self.u(Purpose.ORDER + k, i), self.rule.selection
            if self.phase == "nearest":
                yield (1 + 3e-8 * u) / self.land.areas[i], i, k
            elif self.phase == "rule" and selection == Selection.RANKED:
                yield weights[k] * (1 + 3e-8 * u), i, k
            elif self.phase == "rule" and selection == Selection.LOTTERY:
                yield -self.thresholds[i, k] / weights[k], i, k
            else:
                yield weights[k] / -math.log(u), i, k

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
                proposals += self.entries(i, potentials)
            else:
                proposals.append((self.u(Purpose.ORDER, i), i, self.choice(i, potentials, i)))
        self.end_step(proposals)

    def has_stale_buffers(self):
        return self.rule.schedule == Schedule.ACCA and any(
            held != self.now[j] for i in self.movable for j, held in self.buffer[i].items()
        )

    def is_short(self):
        flows = np.ndindex(len(self.total), len(self.classes), len(self.classes))
        return any(self.is_open(*flow) for flow in flows)

    def finish_period(self):
        selection = self.rule.selection
        while selection != Selection.HIGHEST and self.is_short():
            ranges, proposals = self.ranges(), []
            for i in self.cells:
                weights = self.potentials(i, ranges)
                if selection == Selection.ROULETTE and weights.any():
                    weights /= weights.sum()
                proposals += self.entries(i, weights)
            is_news_under_way = self.has_stale_buffers()
            area = self.end_step(proposals)
            if self.is_short():
                self.buffer = [{j: self.now[j] for j in held} for held in self.buffer]
            if not (area or is_news_under_way):
                break
        is_deadline = self.this_year in self.limits.deadlines
        for self.phase in ("fallback", "any source", "nearest")[: 3 if is_deadline else 1]:
            if self.is_short():
                weights = np.maximum(self.score, 1e-30) * self.ease[self.now]
                draws = [entry for i in self.cells for entry in self.entries(i, weights[i])]
                self.by_fallback += self.end_step(draws)

    def steer(self):
        net = self.limits.net
        gap = net - self.used[0, ALL, :ALL] + self.used[0, :ALL, ALL]
        for k in self.classes if self.gap is not None else ():
            if gap[k] < self.gap[k] < 0:
                self.inertia[k] *= self.gap[k] / gap[k]
            elif 0 < self.gap[k] < gap[k]:
                self.inertia[k] *= gap[k] / self.gap[k]
        self.gap = gap
        return (abs(gap) <= np.maximum(0.01 * abs(net), self.land.areas.min() / 2)).all()
