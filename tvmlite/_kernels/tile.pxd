# cython: cdivision=True
"""The tile that every float32 matrix product and convolution runs on. tir/_tile.py explains its use.

A tile is the results that fit in the vector registers: runtime/_machine.py gives its shape. Each result is a
chain of fused multiply-adds in the order of the depth, so the shape changes no bit.
"""

from libc.stdint cimport int64_t

cdef extern from "vector.h" nogil:
    enum:
        LANES "TVMLITE_LANES"
        TILE_ROWS "TVMLITE_TILE_ROWS"
        TILE_PANELS "TVMLITE_TILE_PANELS"
    ctypedef float vector "tvmlite_vector"
    vector load_vector "tvmlite_load_vector"(const float* source)
    void store_vector "tvmlite_store_vector"(float* target, vector value)
    vector zero_vector "tvmlite_zero_vector"()
    vector multiply_add "tvmlite_multiply_add"(float a, vector b, vector total)
    void prefetch "__builtin_prefetch"(const void* address, int write, int locality)
    # Return types that tell the C compiler to copy a function into every caller, or into none.
    ctypedef void always_inlined "__attribute__((always_inline)) void"
    ctypedef void never_inlined "TVMLITE_KEEP_ORDER void"

cdef enum:
    PANEL = 16
    WIDEST = 64

ctypedef struct Product:
    const float* a
    const int64_t* row_offsets
    const int64_t* run_offsets
    Py_ssize_t run
    Py_ssize_t skipped  # Steps of the first run that came before this depth.
    Py_ssize_t stride
    const float* panels
    Py_ssize_t panel_stride
    Py_ssize_t depth
    const char* next_panels  # Where the next call will probably start.
    Py_ssize_t panel_bytes  # In memory, where panels may be narrower: from one to the next,
    Py_ssize_t step_bytes  # and from one term to the next.

ctypedef struct Tile:
    const int64_t* row_offsets
    const float* panels
    float* out
    Py_ssize_t out_stride
    const char* ahead  # What to fetch for later tiles, at `ahead_step` bytes a step.
    Py_ssize_t ahead_step


cdef inline always_inlined add_products(
    int rows, int vectors, vector (*totals)[4], const float** a_rows, Py_ssize_t offset, const float* b_row,
    Py_ssize_t panel_stride,
) noexcept nogil:
    cdef vector b[4]
    cdef int row, v
    for v in range(vectors):
        b[v] = load_vector(b_row + v * LANES // PANEL * panel_stride + v * LANES % PANEL)
    for row in range(rows):
        for v in range(vectors):
            totals[row][v] = multiply_add(a_rows[row][offset], b[v], totals[row][v])


cdef inline always_inlined fill_tile(int rows, int panels, const Product* p, const Tile* tile) noexcept nogil:
    """`rows` and `panels` are constants in each copy, so the totals live in registers."""
    cdef vector totals[6][4]
    cdef const float* a_rows[6]
    cdef const float* b_row = tile.panels
    cdef const float* run_end
    cdef const float* end = b_row + PANEL * p.depth
    cdef const char* ahead = tile.ahead
    cdef const int64_t* run_offsets = p.run_offsets
    cdef Py_ssize_t offset, skipped = p.skipped
    cdef Py_ssize_t stride = p.stride, panel_stride = p.panel_stride, ahead_step = tile.ahead_step
    cdef int row, v, step, vectors = panels * PANEL // LANES
    for row in range(rows):
        a_rows[row] = p.a + tile.row_offsets[row]
        for v in range(vectors):
            totals[row][v] = zero_vector()
    while b_row < end:
        offset = run_offsets[0] + skipped * stride
        run_end = b_row + PANEL * (p.run - skipped)
        run_end = end if end < run_end else run_end
        # A narrow tile's step is so short that the loop's own instructions count, so it takes four at once.
        while TILE_PANELS == 1 and stride == 1 and run_end - b_row >= 4 * PANEL:
            prefetch(ahead, 0, 3)
            prefetch(ahead + 64, 0, 3)
            for step in range(4):
                add_products(rows, vectors, totals, a_rows, offset + step, b_row + PANEL * step, 0)
            offset, b_row, ahead = offset + 4, b_row + 4 * PANEL, ahead + 4 * ahead_step
        while b_row < run_end:
            prefetch(ahead, 0, 2)
            # A wide tile reads several panels faster than the CPU fetches them from its L2 cache unasked.
            for v in range(panels if TILE_PANELS > 1 else 0):
                prefetch(b_row + v * panel_stride + 4 * PANEL, 0, 3)
            add_products(rows, vectors, totals, a_rows, offset, b_row, panel_stride)
            offset, b_row, ahead = offset + stride, b_row + PANEL, ahead + ahead_step
        run_offsets, skipped = run_offsets + 1, 0
    cdef float* out = tile.out
    cdef Py_ssize_t out_stride = tile.out_stride
    for row in range(rows):
        for v in range(vectors):
            store_vector(out + row * out_stride + v * LANES, totals[row][v])


cdef inline always_inlined of_width(int rows, int panels, const Product* p, const Tile* tile) noexcept nogil:
    if rows == 1:
        fill_tile(1, panels, p, tile)
    elif rows == 2 or TILE_ROWS <= 2:
        fill_tile(2, panels, p, tile)
    elif rows == 3:
        fill_tile(3, panels, p, tile)
    elif rows == 4:
        fill_tile(4, panels, p, tile)
    elif rows == 5:
        fill_tile(5, panels, p, tile)
    else:
        fill_tile(6, panels, p, tile)


cdef inline never_inlined any_tile(int rows, int panels, const Product* p, const Tile* tile) noexcept nogil:
    if panels == 1 or TILE_PANELS == 1:
        of_width(rows, 1, p, tile)
    elif panels == 2:
        of_width(rows, 2, p, tile)
    elif panels == 3:
        of_width(rows, 3, p, tile)
    else:
        of_width(rows, 4, p, tile)


cdef inline void ragged_tile(int rows, Py_ssize_t columns, const Product* p, Tile tile) noexcept nogil:
    """A tile stores whole panels. So one whose last has columns to spare goes through a copy."""
    cdef float spare[6 * WIDEST]
    cdef float* out = tile.out
    cdef Py_ssize_t row, column, out_stride = tile.out_stride
    tile.out, tile.out_stride = spare, WIDEST
    any_tile(rows, columns // PANEL + 1, p, &tile)
    for row in range(rows):
        for column in range(columns):
            out[row * out_stride + column] = spare[row * WIDEST + column]


cdef inline void multiply(
    const Product* p, float* out, Py_ssize_t out_stride, Py_ssize_t rows, Py_ssize_t columns
) noexcept nogil:
    cdef Py_ssize_t tiles = (rows + TILE_ROWS - 1) // TILE_ROWS
    cdef Py_ssize_t panels = (columns + PANEL - 1) // PANEL
    # While the tiles work on some panels, they fetch the next from memory: each its share of one.
    cdef Py_ssize_t sharers = max(1, tiles // TILE_PANELS), step = (p.step_bytes + sharers - 1) // sharers
    # Rows are spread evenly: a low tile cannot keep the multipliers busy.
    cdef Py_ssize_t low = rows // max(1, tiles), higher = rows - low * tiles
    cdef Py_ssize_t number, row, height, width, panel = 0
    cdef const char* following
    cdef Tile tile
    tile.out_stride = out_stride
    while panel < panels:
        tile.panels = p.panels + panel * p.panel_stride
        following = <const char*>(tile.panels + TILE_PANELS * p.panel_stride)
        following = following if panel + TILE_PANELS < panels else p.next_panels
        row, width = 0, min(TILE_PANELS * PANEL, columns - panel * PANEL)
        for number in range(tiles):
            height = low + (number < higher)
            tile.row_offsets, tile.out = p.row_offsets + row, out + row * out_stride + panel * PANEL
            tile.ahead = following + number % TILE_PANELS * p.panel_bytes
            tile.ahead += number // TILE_PANELS * step * p.depth
            tile.ahead_step = step if number < sharers * TILE_PANELS else 0
            if width % PANEL == 0:
                any_tile(height, width // PANEL, p, &tile)
            else:
                ragged_tile(height, width, p, tile)
            row += height
        panel += TILE_PANELS
