# cython: cdivision=True
"""The tile of tile.pxd, for panels stored in fewer bits than float32. tir/_panels.py lists the forms.

A few rows use each weight so seldom that memory sets the pace: the weights are widened in registers as they
stream by. For more rows they are widened once, into the cache, and the float32 tile reads them there. Either
way each result is the same chain of fused multiply-adds.
"""

from libc.stdint cimport int8_t, int64_t

from tvmlite._kernels.tile cimport (
    LANES, PANEL, TILE_PANELS, WIDEST, Product, always_inlined, load_vector, multiply, multiply_add,
    prefetch, store_vector, vector, zero_vector,
)

cdef extern from "widen.h" nogil:
    vector widen_float16 "tvmlite_widen_float16"(const char* step, int lane)
    vector widen_bfloat16 "tvmlite_widen_bfloat16"(const char* step, int lane)
    vector widen_int8 "tvmlite_widen_int8"(const char* step, int lane)
    vector widen_uint4 "tvmlite_widen_uint4"(const char* step, int lane)

cdef enum:  # In the order of FORMS in tir/_panels.py.
    FLOAT16, BFLOAT16, INT8, UINT4
    CENTRED_INT8  # INT8, where every zero point is found to be 0.

cdef enum:
    VECTORS = 4  # Of columns at a time, on every machine: enough to hide the latency of a multiply-add.
    MOST_STREAMED = 16  # Rows.
    AHEAD = 2048  # Bytes of each panel that are on their way from memory.

ctypedef struct Narrow:
    int form
    const char* panels
    Py_ssize_t panel_bytes  # From one panel to the next.
    # Integers mean (integer - zero) * scale. Those two are in panels too, with a step for each group.
    const float* scales
    const int8_t* zeros
    Py_ssize_t scale_stride
    Py_ssize_t group
    Py_ssize_t first  # The number of the first term, counted from the start of a group.


cdef inline int step_bytes(int form) noexcept nogil:
    return PANEL // 2 if form == UINT4 else PANEL if form >= INT8 else 2 * PANEL


cdef inline vector widened(int form, const char* step, int lane, vector zero, vector scale) noexcept nogil:
    if form == FLOAT16:
        return widen_float16(step, lane)
    if form == BFLOAT16:
        return widen_bfloat16(step, lane)
    if form == CENTRED_INT8:
        return widen_int8(step, lane) * scale
    return ((widen_int8(step, lane) if form == INT8 else widen_uint4(step, lane)) - zero) * scale


cdef inline always_inlined read_group(
    const Narrow* b, Py_ssize_t panel, Py_ssize_t group, int lane, vector* zero, vector* scale
) noexcept nogil:
    cdef Py_ssize_t at = panel * b.scale_stride + group * PANEL
    zero[0], scale[0] = widen_int8(<const char*>b.zeros + at, lane), load_vector(b.scales + at + lane)


cdef inline always_inlined stream_tile(
    int form, int rows, const Product* p, const Narrow* b, const int64_t* row_offsets, Py_ssize_t panel,
    Py_ssize_t last_panel, float* out,
) noexcept nogil:
    """`form` and `rows` are constants in each copy. Past the last panel, that one is read again."""
    cdef vector totals[4][VECTORS]
    cdef vector zeros[VECTORS]
    cdef vector scales[VECTORS]
    cdef vector weights
    cdef const float* a_rows[4]
    cdef const char* starts[VECTORS]
    cdef Py_ssize_t own[VECTORS]
    cdef const int64_t* run_offsets = p.run_offsets
    cdef Py_ssize_t term = 0, stop, at, stride = p.stride, size = step_bytes(form)
    cdef Py_ssize_t offset = 0, run_end = 0, skipped = p.skipped
    cdef Py_ssize_t group = b.first // b.group, group_end = 0
    # Near the end of these panels, fetch the start of the next.
    cdef Py_ssize_t ahead = AHEAD, turn = p.depth - AHEAD // size
    cdef int row, v
    for v in range(VECTORS):
        own[v] = min(panel + v * LANES // PANEL, last_panel)
        starts[v] = b.panels + own[v // (PANEL // LANES) * (PANEL // LANES)] * b.panel_bytes
        zeros[v] = scales[v] = zero_vector()
        for row in range(rows):
            totals[row][v] = zero_vector()
    for row in range(rows):
        a_rows[row] = p.a + row_offsets[row]
    while term < p.depth:
        if term == run_end:
            offset, run_end = run_offsets[0] + skipped * stride, term + p.run - skipped
            run_offsets, skipped = run_offsets + 1, 0
        if form >= INT8 and term == group_end:
            for v in range(VECTORS):
                read_group(b, own[v], group, v * LANES % PANEL, &zeros[v], &scales[v])
            group += 1
            group_end = group * b.group - b.first
        stop = min(p.depth, run_end, group_end if form >= INT8 else run_end, turn if term < turn else run_end)
        if term >= turn:
            ahead = AHEAD + VECTORS * LANES // PANEL * b.panel_bytes - p.depth * size
        at = term * size
        while at < stop * size:
            for v in range(VECTORS):
                if v * LANES % PANEL == 0:
                    prefetch(starts[v] + at + ahead, 0, 3)
                weights = widened(form, starts[v] + at, v * LANES % PANEL, zeros[v], scales[v])
                for row in range(rows):
                    totals[row][v] = multiply_add(a_rows[row][offset], weights, totals[row][v])
            at, offset = at + size, offset + stride
        term = stop
    for row in range(rows):
        for v in range(VECTORS):
            store_vector(out + row * WIDEST + v * LANES, totals[row][v])


cdef inline always_inlined stream(
    int form, const Product* p, const Narrow* b, float* out, Py_ssize_t out_stride, Py_ssize_t rows,
    Py_ssize_t columns,
) noexcept nogil:
    cdef float results[MOST_STREAMED * WIDEST]
    cdef Py_ssize_t row, column, panel = 0, last = (columns - 1) // PANEL
    while panel <= last:
        row = 0
        while row < rows:
            if rows - row >= 4 and TILE_PANELS > 1:  # That takes 32 registers.
                stream_tile(form, 4, p, b, p.row_offsets + row, panel, last, results + row * WIDEST)
                row += 4
            elif rows - row >= 2:
                stream_tile(form, 2, p, b, p.row_offsets + row, panel, last, results + row * WIDEST)
                row += 2
            else:
                stream_tile(form, 1, p, b, p.row_offsets + row, panel, last, results + row * WIDEST)
                row += 1
        for row in range(rows):
            for column in range(min(VECTORS * LANES, columns - panel * PANEL)):
                out[row * out_stride + panel * PANEL + column] = results[row * WIDEST + column]
        panel += VECTORS * LANES // PANEL


cdef inline always_inlined widen_panel(
    int form, const Narrow* b, Py_ssize_t panel, Py_ssize_t depth, float* target
) noexcept nogil:
    cdef vector zeros[VECTORS]
    cdef vector scales[VECTORS]
    cdef const char* step = b.panels + panel * b.panel_bytes
    cdef Py_ssize_t term = 0, stop = depth, group = b.first // b.group
    cdef int v
    while term < depth:
        for v in range(PANEL // LANES):
            zeros[v] = scales[v] = zero_vector()
            if form >= INT8:
                read_group(b, panel, group, v * LANES, &zeros[v], &scales[v])
                stop = min(depth, (group + 1) * b.group - b.first)
        while term < stop:
            for v in range(PANEL // LANES):
                store_vector(target + v * LANES, widened(form, step, v * LANES, zeros[v], scales[v]))
            term, step, target = term + 1, step + step_bytes(form), target + PANEL
        group += 1


cdef inline bint is_centred(const Narrow* b, Py_ssize_t depth, Py_ssize_t columns) noexcept nogil:
    cdef Py_ssize_t panel, at
    cdef Py_ssize_t start = b.first // b.group * PANEL, stop = ((b.first + depth - 1) // b.group + 1) * PANEL
    cdef int8_t seen = 0
    for panel in range((columns + PANEL - 1) // PANEL if depth > 0 else 0):
        for at in range(start, stop):
            seen |= b.zeros[panel * b.scale_stride + at]
        if seen:
            return False
    return True


cdef inline always_inlined multiply_form(
    int form, Product* p, const Narrow* b, float* cache, float* out, Py_ssize_t out_stride, Py_ssize_t rows,
    Py_ssize_t columns,
) noexcept nogil:
    cdef Py_ssize_t number, width, panel = 0
    if rows <= (MOST_STREAMED if TILE_PANELS > 1 else MOST_STREAMED // 2):
        # One row of int8 waits for the widening rather than for memory, so each step saved counts.
        if form == INT8 and rows == 1 and is_centred(b, p.depth, columns):
            stream(CENTRED_INT8, p, b, out, out_stride, 1, columns)
        else:
            stream(form, p, b, out, out_stride, rows, columns)
        return
    cdef const char* afterwards = p.next_panels
    p.panels, p.panel_stride = cache, PANEL * p.depth
    while panel * PANEL < columns:
        width = min(TILE_PANELS * PANEL, columns - panel * PANEL)
        for number in range((width + PANEL - 1) // PANEL):
            widen_panel(form, b, panel + number, p.depth, cache + number * p.panel_stride)
        p.next_panels = b.panels + (panel + TILE_PANELS) * b.panel_bytes
        if panel * PANEL + width == columns:
            p.next_panels = afterwards
        multiply(p, out + panel * PANEL, out_stride, rows, width)
        panel += TILE_PANELS


cdef inline void multiply_narrow(
    Product* p, const Narrow* b, float* cache, float* out, Py_ssize_t out_stride, Py_ssize_t rows,
    Py_ssize_t columns,
) noexcept nogil:
    if b.form == FLOAT16:
        multiply_form(FLOAT16, p, b, cache, out, out_stride, rows, columns)
    elif b.form == BFLOAT16:
        multiply_form(BFLOAT16, p, b, cache, out, out_stride, rows, columns)
    elif b.form == INT8:
        multiply_form(INT8, p, b, cache, out, out_stride, rows, columns)
    else:
        multiply_form(UINT4, p, b, cache, out, out_stride, rows, columns)
