"""Search spaces from made-up cost models of tiled kernels, as Kernel Tuner cache files. No time here is measured."""

import itertools
import json
import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Machine:
    name: str
    # Work-items that run in step, and those that a compute unit holds.
    wave: int
    resident: int
    registers: int
    local_bytes: int
    units: int
    operations_per_load: float

    def luck(self, spread: float, *key: object) -> float:
        """What no model explains, such as the compiler's choices: a factor that depends on the key alone."""
        return random.Random(f"{self.name}{key}").lognormvariate(0, spread)

    def slowdown(self, items: int, registers: float, local_bytes: int, groups: int, independent: int) -> float:
        """From idle lanes, low occupancy, spills and a last round that is part empty. Infinite if nothing fits."""
        lanes = math.ceil(items / self.wave) * self.wave
        fit = min(self.resident // lanes, self.registers // (lanes * min(registers, 255)), 16)
        fit = min(fit, self.local_bytes // max(local_bytes, 1))
        if fit < 1:
            return math.inf
        hidden = min(1, fit * lanes / self.resident * (1 + math.log2(independent) / 2) + 0.1)
        rounds = groups / (self.units * fit)
        return lanes / items / hidden * max(1, registers / 200) ** 2 * math.pow(math.ceil(rounds) / rounds, 0.7)


# Each gives a time, or None for a configuration that is not allowed.
def gemm(
    m: Machine, mwg: int, nwg: int, kwg: int, mdim: int, ndim: int, vwm: int, vwn: int, sa: int, sb: int
) -> float | None:
    if mwg % (mdim * vwm) or nwg % (ndim * vwn):
        return None
    rows, columns = mwg // mdim, nwg // ndim
    loads = sum(
        (1 / across + 0.15 / own if staged else 0.6 / own) * (1 + 1 / min(width, 4))
        for staged, across, own, width in ((sa, nwg, columns, vwm), (sb, mwg, rows, vwn))
    )
    registers = 20 + rows * columns + (rows + columns) * (1 + kwg / 32)
    groups = math.ceil(3000 / mwg) * math.ceil(2000 / nwg)
    slowdown = m.slowdown(mdim * ndim, registers, 4 * kwg * (sa * mwg + sb * nwg), groups, rows * columns)
    luck = m.luck(0.08, rows, columns, sa, sb) * m.luck(0.05, vwm, vwn, mdim)
    return (1 + m.operations_per_load * loads + 2 * (sa or sb) / kwg) * slowdown * luck


def stencil(
    m: Machine, block_x: int, block_y: int, tile_x: int, tile_y: int, steps: int, unroll: int, stage: int
) -> float | None:
    if not 32 <= block_x * block_y <= 1024 or steps % unroll:
        return None
    width, height = block_x * tile_x, block_y * tile_y
    area = (width + 2 * steps) * (height + 2 * steps)
    work = area / (width * height) * (1 + 0.5 / (tile_x * tile_y) + 0.2 / unroll + 0.3 * (1 - stage))
    traffic = m.operations_per_load / steps * area / (width * height) * math.pow(max(1, 16 / block_x), 0.6)
    groups = math.ceil(4096 / width) * math.ceil(4096 / height)
    registers = 24 + 3 * tile_x * tile_y + 4 * unroll
    slowdown = m.slowdown(block_x * block_y, registers, 4 * area * (2 + stage), groups, tile_x * tile_y)
    return (work + traffic) * slowdown * m.luck(0.07, tile_x, tile_y, unroll) * m.luck(0.04, block_x, stage)


def microkernel(m: Machine, mr: int, nr: int, kc: int, mc: int, unroll: int, order: str, pack: int) -> float | None:
    """On a CPU, where the best sizes just fill the registers and caches, and are seldom powers of two."""
    if mc < 4 * mr:
        return None
    vectors = nr // 4
    spills = max(0, mr * vectors + vectors + math.ceil(mr / 4) - m.wave // 2 - 8)
    inner = max(1, 8 / (mr * vectors)) + (mr / 2 + vectors + 2 * spills) / (mr * vectors) + 0.15 / unroll
    first = math.pow(max(1, 4 * kc * (mr + nr) / (m.local_bytes / 3)), 0.4)
    second = math.pow(max(1, 4 * kc * mc / (4 * m.local_bytes)), 0.5 if order == "mkn" else 0.25)
    edges = math.ceil(196 / mr) * mr / 196 * math.ceil(360 / nr) * nr / 360
    outer = 24 / kc + (10 / mc if pack else 0.15 + 0.2 * (kc % 128 == 0)) + 0.06 * (order == "kmn")
    return (inner * first * second + outer) * edges * m.luck(0.05, mr, nr, unroll) * m.luck(0.02, order, pack, mr)


def rows(m: Machine, local: int, rows: int, vector: int, unroll: int, method: str, cache: int) -> float | None:
    """A reduction along rows of 3,000 elements."""
    if local % rows:
        return None
    step = local // rows * vector * unroll
    padded = math.ceil(3000 / step) * step / 3000
    combine = {"tree": math.log2(local / rows + 1), "shuffle": 2 + 6 * (local // rows % m.wave > 0), "atomic": 9}
    registers = 16 + 2 * vector * unroll + cache * 3000 * rows / local
    slowdown = m.slowdown(local, registers, 4 * local * (method == "tree"), 20000 // rows, vector * unroll)
    traffic = (2 - 0.7 * cache) * (1 + 0.6 / vector) * math.sqrt(max(1, m.wave * rows / local))
    return (padded * traffic + combine[method] * local / rows / 1500) * slowdown * m.luck(0.06, vector, unroll, cache)


def upto(last: int, step: int = 1) -> list[object]:
    return list(range(step, last + 1, step))


def doubling(first: int, last: int) -> list[object]:
    return [first << shift for shift in range((last // first).bit_length())]


MODELS: dict[Callable[..., float | None], list[list[object]]] = {
    gemm: [*[doubling(16, 128)] * 2, [16, 32], *[doubling(8, 32)] * 2, *[doubling(1, 8)] * 2, [0, 1], [0, 1]],
    stencil: [[4, 8, 16, *upto(256, 32)], doubling(1, 32), upto(5), upto(5), upto(8), upto(4), [0, 1]],
    microkernel: [upto(10), upto(24, 4), upto(512, 64), upto(192, 32), [1, 2, 4], ["mkn", "nkm", "kmn"], [0, 1]],
    rows: [upto(1024, 32), upto(8), doubling(1, 8), upto(6), ["tree", "shuffle", "atomic"], [0, 1]],
}
MACHINES = [Machine("c", 32, 1536, 65536, 49152, 46, 12), Machine("d", 64, 2048, 131072, 32768, 60, 4)]


def write_spaces(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for (model, lists), machine in itertools.product(MODELS.items(), MACHINES):
        names = model.__code__.co_varnames[1 : len(lists) + 1]
        cache = {}
        for values in itertools.product(*lists):
            if (time := model(machine, *values)) is not None:
                outcome = time * machine.luck(0.015, values) if time < math.inf else "RuntimeFailedConfig"
                cache[",".join(map(str, values))] = dict(zip(names, values, strict=True)) | {"time": outcome}
        heading = {"device_name": machine.name, "kernel_name": model.__name__, "problem_size": [1], "objective": "time"}
        space = {"tune_params_keys": names, "tune_params": dict(zip(names, lists, strict=True)), "cache": cache}
        (folder / f"{model.__name__}_{machine.name}.json").write_text(json.dumps(heading | space))
