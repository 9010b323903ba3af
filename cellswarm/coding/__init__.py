"""How a method's genome stands for a point: as one float per gene, or as a string of bits."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats, Genomes, Ints
from cellswarm.coding.structure import Groups, groups_of, settle_each, settle_groups
from cellswarm.compiling import Kernel, kernel
from cellswarm.errors import BadInput
from cellswarm.lanes import all_of, strips, total
from cellswarm.space import LOG, LOG_INT, ORDERING, REAL, SHARE, Slots, Space

DEFAULT_BITS = 16
_PLACE_VALUES = 2.0 ** np.arange(51, -1, -1)


class Layout(NamedTuple):
    slots: Slots
    free: Ints
    low: Floats
    high: Floats
    lengths: Ints  # bits per gene
    gray: bool
    start_genomes: Genomes
    start_points: Floats
    groups: Groups


@dataclass(frozen=True)
class Coding:
    layout: Layout
    space: Space
    decode: Kernel
    """decode(genomes, layout, points). `unchanged` where a genome is its own point."""

    @property
    def starts(self) -> Genomes:
        return self.layout.start_genomes

    @property
    def width(self) -> int:
        return int(self.starts.shape[1])

    @property
    def dtype(self) -> Any:
        return self.starts.dtype

    def room_for(self, genomes: Genomes) -> Array:
        """The array that `decode` fills for these genomes."""
        return genomes if self.decode is unchanged else np.empty((len(genomes), len(self.layout.slots.low)))

    def points(self, genomes: Genomes) -> Array:
        points = self.room_for(genomes)
        if points is not genomes:
            self._decode_into(genomes, points)
            self.space.blank_absent(points)
        return points

    def _decode_into(self, genomes: Genomes, points: Array) -> None:
        if not len(genomes):
            return
        if self.decode is _decode_groups:
            # The kernel takes seconds to compile, for which a first evaluation would have to wait.
            _decode_keys(genomes, self.layout, points)
            settle_each(points, self.space)
            if self.space.shares and len(self.starts):  # projecting has rounded the shares of the starts
                _fill_given(genomes, self.layout, points)
        else:
            self.decode(genomes, self.layout, points)

    def canonical(self, genomes: Floats) -> Floats:
        """In place: of the genomes of reals that differ only in how they give orderings, shares and absent genes, one.

        Absent genes go to the middle of their range.
        """
        space, points = self.space, self.room_for(genomes)
        self._decode_into(genomes, points)
        np.copyto(genomes, points[:, space.free], where=(space.kinds == ORDERING) | (space.kinds == SHARE))
        if space.conditions:
            np.copyto(genomes, (space.low + space.high) / 2, where=space.absent_slots(points)[:, space.free])
        return genomes

    def genomes_of(self, points: Floats) -> Genomes:
        """The nearest genome to each point."""
        if self.dtype == np.uint8:
            return _as_bits(self.space, points, self.layout.lengths, self.layout.gray)
        genomes = _as_reals(self.space, points)
        return self.canonical(genomes) if self.space.structured else genomes

    def seeded(self, points: Floats) -> "Coding":
        """With these points after its starts, except those whose genome is already there."""
        genomes = np.vstack([self.starts, self.genomes_of(points)])
        first_of_each = np.unique(genomes, axis=0, return_index=True)[1]
        kept = np.union1d(np.arange(len(self.starts)), first_of_each)
        starts = np.vstack([self.layout.start_points, points])[kept]
        return replace(self, layout=self.layout._replace(start_genomes=genomes[kept], start_points=starts))


def real_coding(space: Space, starts: Floats) -> Coding:
    """One float per gene, within space.low and space.high."""
    genomes = _as_reals(space, starts)
    layout = _layout(space, np.empty(0, np.int64), False, genomes, starts)
    if space.structured:
        decode = _decode_groups if len(layout.groups) else _decode_reals
        Coding(_layout(space, layout.lengths, False, genomes[:0], starts[:0]), space, decode).canonical(genomes)
        return Coding(layout, space, decode)
    plain = space.genes == space.size and (space.kinds == REAL).all()
    return Coding(layout, space, unchanged if plain else _decode_reals)


def bit_coding(space: Space, starts: Floats, bits: int | None = None, *, gray: bool = False) -> Coding:
    """A real gene is `bits` bits, or as many as its variable states, most significant first."""
    places = space.places.values()
    stated = np.repeat([place.variable.bits or DEFAULT_BITS for place in places], [place.size for place in places])
    needed = np.ceil(np.log2(np.maximum(space.levels, 2))) + 4 * (space.kinds == LOG_INT)
    lengths = np.where(space.levels > 0, np.minimum(needed, 52), bits or stated[space.free]).astype(np.int64)
    genomes = _as_bits(space, starts, lengths, gray)
    if len(starts) > 1 and len(np.unique(genomes, axis=0)) < len(np.unique(starts, axis=0)):
        raise BadInput("two points are too close to differ in their codes; give the method more 'bits'", "start")
    layout = _layout(space, lengths, gray, genomes, starts)
    return Coding(layout, space, unchanged if space.all_bits and space.genes == space.size else _decode_bits)


def _layout(space: Space, lengths: Ints, gray: bool, genomes: Genomes, starts: Floats) -> Layout:
    return Layout(space.slots, space.free, space.low, space.high, lengths, gray, genomes, starts, groups_of(space))


def _as_reals(space: Space, points: Floats) -> Genomes:
    return np.ascontiguousarray(np.clip(space.genes_of(points), space.low, space.high))


def _as_bits(space: Space, points: Floats, lengths: Ints, gray: bool) -> Genomes:
    genomes = np.array([_encode(space, point, lengths, gray) for point in points], dtype=np.uint8)
    return genomes.reshape(len(points), lengths.sum())


def _encode(space: Space, point: Floats, lengths: Ints, gray: bool) -> Array:
    codes = (space.genes_of(point) - space.low) / (space.high - space.low) * 2.0**lengths
    codes = np.clip(codes, 0, 2.0**lengths - 1).astype(np.int64)
    if gray:
        codes ^= codes >> 1
    shifts = np.repeat(np.cumsum(lengths), lengths) - np.arange(lengths.sum()) - 1
    return (np.repeat(codes, lengths) >> shifts) & 1


@kernel
def unchanged(genomes: Genomes, layout: Layout, points: Array) -> None:
    """Nothing to do: `points` is `genomes`."""


@kernel
def _decode_reals(genomes: Floats, layout: Layout, points: Floats) -> None:
    for row in range(len(genomes)):
        for gene, slot in enumerate(layout.free):
            points[row, slot] = _value(genomes[row, gene], layout.slots, slot)
    _fill_given(genomes, layout, points)


@kernel(allocates=True)
def _decode_groups(genomes: Floats, layout: Layout, points: Floats) -> None:
    _decode_keys(genomes, layout, points)
    for row in range(len(genomes)):
        settle_groups(points[row], layout.groups, layout.slots)
    _fill_given(genomes, layout, points)


@kernel
def _decode_keys(genomes: Floats, layout: Layout, points: Floats) -> None:
    """The genes of orderings and shares stay as they are."""
    slots = layout.slots
    for row in range(len(genomes)):
        for slot in range(points.shape[1]):
            points[row, slot] = slots.low[slot]
        for gene, slot in enumerate(layout.free):
            in_group = slots.kind[slot] == ORDERING or slots.kind[slot] == SHARE
            points[row, slot] = genomes[row, gene] if in_group else _value(genomes[row, gene], slots, slot)
    _fill_given(genomes, layout, points)


@kernel
def _decode_bits(genomes: Genomes, layout: Layout, points: Floats) -> None:
    for row in range(len(genomes)):
        position, genome = 0, genomes[row]
        for gene, slot in enumerate(layout.free):
            length, sums = layout.lengths[gene], all_of(0)
            for j in strips(length):
                sums += genome[j + position] * _PLACE_VALUES[j + (len(_PLACE_VALUES) - length)]
            position, code = position + length, int(total(sums))
            for doubling in range(6 if layout.gray else 0):
                code ^= code >> (1 << doubling)
            # x = low + k (high - low) / 2^L. A discrete gene takes the middle of that interval, clear of ties.
            k = code + (0.5 if layout.slots.kind[slot] not in (REAL, LOG) else 0.0)
            width = layout.high[gene] - layout.low[gene]
            points[row, slot] = _value(layout.low[gene] + k * width / (1 << length), layout.slots, slot)
    _fill_given(genomes, layout, points)


@kernel(inline=True)
def _value(gene: float, slots: Slots, slot: int) -> float:
    kind = slots.kind[slot]
    if kind == LOG:
        gene = np.exp(gene)
    elif kind == LOG_INT:
        gene = np.rint(np.exp(gene))
    elif kind != REAL:
        gene = (slots.origin[slot] + np.rint(gene) * slots.step[slot]) / slots.scale[slot] + 0.0  # never -0.0
    return min(max(gene, slots.low[slot]), slots.high[slot])


@kernel(inline=True)
def _fill_given(genomes: Genomes, layout: Layout, points: Floats) -> None:
    """Write what the user gave exactly: fixed values, and the starts, which coding would round."""
    if len(layout.free) < points.shape[1]:
        for slot in range(points.shape[1]):
            if layout.slots.low[slot] == layout.slots.high[slot]:
                for row in range(len(genomes)):
                    points[row, slot] = layout.slots.low[slot]
    for start in range(len(layout.start_genomes)):
        for row in range(len(genomes)):
            same = 0
            while same < genomes.shape[1] and genomes[row, same] == layout.start_genomes[start, same]:
                same += 1
            if same == genomes.shape[1]:
                for slot in range(points.shape[1]):
                    points[row, slot] = layout.start_points[start, slot]
