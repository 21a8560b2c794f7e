"""The cells in which traffic is counted, and the keys of the graph's nodes.

A cell is a square of the water's raster whose side follows its distance from the shore: one pixel in a dock, and
5 km on an ocean. So the cells depend on no traffic. A node is a cell and one of eight directions.
"""

from numba import njit

from aisnav_spark.paths.water_source import WIDTH_PX

CLEARANCE_TO_CELL_SHIFT = 3  # a cell's side is an eighth of `find_clearance_shift`'s square
MAX_CELL_SHIFT = 5
DIRECTION_COUNT = 8
SECTOR_DEG = 360 / DIRECTION_COUNT  # direction 0 is centred on north

# From its lowest bits, a key holds the direction, the cell's shift, and the Morton code of its south-west pixel. So
# the nodes in any square of the quadtree have consecutive keys.
DIRECTION_BITS = 3
SHIFT_MASK = 15
_PIXEL_OFFSET_BITS = 7


@njit(cache=True)
def to_cell_shift(clearance_shift: int) -> int:
    return min(max(clearance_shift - CLEARANCE_TO_CELL_SHIFT, 0), MAX_CELL_SHIFT)


@njit(cache=True)
def _expand_bits(value: int) -> int:
    """Move bit i to bit 2i."""
    value = (value | value << 16) & 0x0000FFFF0000FFFF
    value = (value | value << 8) & 0x00FF00FF00FF00FF
    value = (value | value << 4) & 0x0F0F0F0F0F0F0F0F
    value = (value | value << 2) & 0x3333333333333333
    return (value | value << 1) & 0x5555555555555555


@njit(cache=True)
def get_key_range(x: int, y: int, shift: int) -> tuple[int, int]:
    """Return the first key in the square of `shift` that holds a pixel, and the first key after that square."""
    morton_code = _expand_bits(x % WIDTH_PX >> shift) | _expand_bits(y >> shift) << 1
    bit_count = 2 * shift + _PIXEL_OFFSET_BITS
    return morton_code << bit_count, morton_code + 1 << bit_count


@njit(cache=True)
def make_cell_key(x: int, y: int, shift: int) -> int:
    """Return the key of the square of `shift` that holds a pixel, with direction 0."""
    return get_key_range(x, y, shift)[0] | shift << DIRECTION_BITS
