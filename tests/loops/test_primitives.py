"""Each primitive: the loops that it makes, and a step that it must refuse."""

import numpy as np
import pytest
import random_schedules

from tvmlite import te, tir
from tvmlite.ir import assert_structural_equal
from tvmlite.script import tir as T
from tvmlite.tir._nodes import walk


def dense(n=8, m=8, k=8, dtype="float32"):
    A, B, r = (
        te.placeholder((n, k), dtype, "A"),
        te.placeholder((k, m), dtype, "B"),
        te.reduce_axis((0, k), "k"),
    )
    Y = te.compute((n, m), lambda i, j: te.sum(A[i, r] * B[r, j], r), "Y")
    return te.create_prim_func([A, B, te.compute((n, m), lambda i, j: te.max(Y[i, j], 0), "C")])


def chain(length, formula):
    A = te.placeholder((8,), name="A")
    B = te.compute((8,), lambda i: A[i] * 2.0, "B")
    return te.create_prim_func([A, te.compute((length,), lambda i: formula(B, i), "C")])


def blur():
    return chain(6, lambda B, i: B[i] + B[i + 1] + B[i + 2])


def padded():
    return chain(10, lambda B, i: te.if_then_else(te.all(i >= 1, i < 9), B[i - 1], 5.0))


@T.prim_func
def wavefront(A: T.Buffer((6, 6), "int32")):
    for i, j in T.grid(5, 5):
        with T.block("W"):
            vi, vj = T.axis.remap("SS", [i, j])
            A[vi + 1, vj] = A[vi, vj + 1] + A[vi + 1, vj]


@T.prim_func
def overwrites(A: T.Buffer((8,), "int32"), C: T.Buffer((8,), "int32")):
    B = T.alloc_buffer((8,), "int32")
    for i in range(8):
        with T.block("B"):
            vi = T.axis.remap("S", [i])
            B[vi] = A[vi] * 2
    for i in range(8):
        with T.block("A"):
            vi = T.axis.remap("S", [i])
            A[vi] = 1
    for i in range(8):
        with T.block("C"):
            vi = T.axis.remap("S", [i])
            C[vi] = B[7 - vi] + A[vi]


def outline(body):
    """Such as "4(2(B) C)": extents and blocks, with a letter for a marked loop."""
    return " ".join(
        x.name_hint if isinstance(x, tir.Block) else f"{x.kind[0].strip('s')}{x.extent}({outline(x.body)})"
        for x in body
    )


def results(function, **sizes):
    rng, sizes = np.random.default_rng(0), {te.var(name): size for name, size in sizes.items()}
    arrays = [
        rng.integers(-4, 5, [sizes.get(n, n) for n in x.shape]).astype(x.dtype) for x in function.params
    ]
    tir.interpret(function, *arrays)
    return arrays


def check(sch, original, expected=None, **sizes):
    function = sch.mod["main"]
    assert expected is None or outline(function.body) == expected
    for got, wanted in zip(results(function, **sizes), results(original, **sizes), strict=True):
        np.testing.assert_array_equal(got, wanted)


def refuses(sch, words, step, *arguments):
    before, trace = sch.mod["main"], str(sch.trace)
    with pytest.raises(tir.ScheduleError, match=f"^{step}: .*{words}"):
        getattr(sch, step)(*arguments)
    assert sch.mod["main"] is before and str(sch.trace) == trace


def test_split():
    sch = tir.Schedule(original := dense())
    i, j, k = sch.get_loops("Y")
    sch.split(i, [None, 3])
    sch.split(k, [2, None, 2])
    check(sch, original, "3(3(8(2(2(2(Y)))))) 8(8(C))")
    refuses(sch, "make 6 iterations, but the loop has 8", "split", j, [2, 3])
    refuses(sch, "at most one None", "split", j, [None, None])
    refuses(sch, "is gone", "split", i, [2, 4])


def test_fuse():
    sch = tir.Schedule(original := dense())
    i, j, k = sch.get_loops("Y")
    refuses(sch, "neighbouring", "fuse", i, k)
    refuses(sch, "reduction's loop cannot be fused", "fuse", j, k)
    sch.parallel(sch.split(sch.fuse(i, j), [None, 5])[0])
    check(sch, original, "p13(5(8(Y))) 8(8(C))")


def test_reorder():
    sch = tir.Schedule(original := dense(3, 4, 5))
    i, _, k = sch.get_loops("Y")
    sch.reorder(k, i)
    check(sch, original, "5(4(3(Y))) 3(4(C))")
    refuses(sch, "not inside one another", "reorder", i, sch.get_loops("C")[0])
    sch = tir.Schedule(wavefront)
    refuses(
        sch, r"W writes A\[i \+ 1, j\], which may be the A\[i, j \+ 1\]", "reorder", *sch.get_loops("W")[::-1]
    )


@T.prim_func
def restarts(A: T.Buffer((4,), "int32"), B: T.Buffer((2,), "int32")):
    for i, k in T.grid(4, 1):
        with T.block("B"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                B[vi // 2] = 0
            B[vi // 2] = B[vi // 2] + A[vi + vk]


def test_a_reduction_of_one_term_keeps_its_init_in_place():
    sch = tir.Schedule(restarts)
    refuses(sch, "cannot change places", "reorder", *sch.get_loops("B")[::-1])


def test_marks():
    sch = tir.Schedule(original := dense())
    i, j, k = sch.get_loops("Y")
    for step in ("parallel", "vectorize"):
        refuses(sch, "each step of the reduction in the block Y", step, k)
    sch.parallel(i)
    refuses(sch, "a parallel loop already", "parallel", j)
    refuses(sch, "would be lost", "split", i, [2, 4])
    sch.vectorize(j)
    sch.unroll(k)
    check(sch, original, "p8(v8(u8(Y))) 8(8(C))")
    sch = tir.Schedule(wavefront)
    i, j = sch.get_loops("W")
    refuses(sch, "in another iteration of i", "parallel", i)
    sch = tir.Schedule(dense(te.var("n")))
    refuses(sch, "at most 256 copies", "unroll", sch.get_loops("Y")[0])


def test_a_loop_is_free_of_what_an_outer_one_carries():
    sch = tir.Schedule(wavefront)
    sch.vectorize(sch.get_loops("W")[1])
    check(sch, wavefront, "5(v5(W))")


def test_merge():
    sch = tir.Schedule(original := dense())
    sch.merge(sch.get_loops("Y")[0], sch.get_loops("C")[0])
    check(sch, original, "8(8(8(Y)) 8(C))")
    sch = tir.Schedule(chain(8, lambda B, i: B[7 - i]))
    refuses(
        sch,
        r"B writes B\[i\], which may be the B\[7 - i\]",
        "merge",
        *sch.get_loops("B"),
        *sch.get_loops("C"),
    )


def test_merge_moves_what_is_between_before():
    def three(middle):
        A = te.placeholder((8,), name="A")
        B = te.compute((8,), lambda i: A[i] * 2.0, "B")
        C = te.compute((4,), lambda i: middle(A, B)[i] + 1.0, "C")
        return te.create_prim_func([A, te.compute((8,), lambda i: B[i] + C[i // 2], "D")])

    sch = tir.Schedule(original := three(lambda A, B: A))
    sch.merge(*sch.get_loops("B"), *sch.get_loops("D"))
    check(sch, original, "4(C) 8(B D)")
    sch = tir.Schedule(three(lambda A, B: B))
    refuses(sch, "C stands between .* uses B", "merge", *sch.get_loops("B"), *sch.get_loops("D"))


def test_unit_loops_and_annotations():
    sch = tir.Schedule(original := blur())
    sch.annotate(unit := sch.add_unit_loop(sch.get_block("B")), "note", 3)
    assert sch.get(unit).annotations == {"note": 3}
    sch.unannotate(unit, "note")
    refuses(sch, "no annotation 'note'", "unannotate", unit, "note")
    check(sch, original, "8(1(B)) 6(C)")


def test_compute_at():
    sch = tir.Schedule(original := blur())
    outer, inner = sch.split(*sch.get_loops("C"), [None, 4])
    sch.compute_at("B", outer)
    check(sch, original, "2(6(B) 4(C))")
    sch.compute_at("B", inner)
    sch.parallel(outer)
    check(sch, original, "p2(4(3(B) C))")
    refuses(sch, "it is a parameter", "compute_at", "C", outer)
    sch = tir.Schedule(overwrites)
    refuses(sch, "B reads A, and would move past A, which writes it", "compute_at", "B", *sch.get_loops("C"))


@T.prim_func
def remembers(A: T.Buffer((1,), "int32"), C: T.Buffer((4,), "int32")):
    B = T.alloc_buffer((4,), "int32")
    for i in range(4):
        A[0] = A[0] + 1
        with T.block("B"):
            vi = T.axis.remap("S", [i])
            B[vi] = A[0]
        with T.block("C"):
            vi = T.axis.remap("S", [i])
            C[vi] = B[0]


def test_an_earlier_element_is_not_computed_again_from_later_values():
    sch = tir.Schedule(remembers)
    refuses(sch, "B reads A, and would move past", "compute_at", "B", *sch.get_loops("C"))


def test_two_negative_extents_make_no_iteration():
    n, k = te.var("n"), [te.reduce_axis((0, te.var("n") - 2), name) for name in "kl"]
    A = te.placeholder((n, n), name="A")
    original = te.create_prim_func([A, te.compute((1,), lambda _: te.sum(A[k[0] + 2, k[1] + 2], k), "B")])
    sch = tir.Schedule(original)
    sch.fuse(*sch.get_loops("B")[1:])
    for size in (1, 4):
        check(sch, original, n=size)


def test_reverse_compute_at():
    sch = tir.Schedule(original := dense())
    _, j, k = sch.get_loops("Y")
    refuses(sch, "Y is not finished in that loop", "reverse_compute_at", "C", k)
    sch.reverse_compute_at("C", sch.split(j, [None, 3])[0])
    check(sch, original, "8(3(3(8(Y)) 3(C)))")
    sch = tir.Schedule(blur())
    refuses(sch, "reads B at several places", "reverse_compute_at", "C", *sch.get_loops("B"))


def test_a_consumer_that_pads_keeps_its_border():
    sch = tir.Schedule(original := padded())
    refuses(sch, "may be outside B", "reverse_compute_at", "C", *sch.get_loops("B"))
    refuses(sch, "may be outside B", "reverse_compute_inline", "C")
    sch.compute_at("B", *sch.get_loops("C"))
    check(sch, original, "10(B C)")


def test_inlining():
    sch = tir.Schedule(original := blur())
    refuses(sch, "reads B at several places", "reverse_compute_inline", "C")
    sch.compute_inline("B")
    check(sch, original, "6(C)")
    assert sch.mod["main"].buffers == ()
    sch = tir.Schedule(original := chain(8, lambda B, i: B[7 - i] + 1.0))
    sch.reverse_compute_inline("C")
    check(sch, original, "8(B)")
    sch = tir.Schedule(original := padded())
    sch.auto_inline()
    check(sch, original, "10(C)")
    refuses(tir.Schedule(dense()), "not one formula for each element", "compute_inline", "Y")
    refuses(tir.Schedule(overwrites), "would move past A, which writes it", "compute_inline", "B")


def test_caches():
    sch = tir.Schedule(original := dense(3, 4, 5))
    _, j, _ = sch.get_loops("Y")
    copy, back = sch.cache_read("Y", 1, "local"), sch.cache_write("Y", 0, "global")
    check(sch, original, "5(4(B_local)) 3(4(5(Y))) 3(4(Y_global)) 3(4(C))")
    sch.compute_at(copy, j)
    sch.reverse_compute_at(back, j)
    check(sch, original, "3(4(5(B_local) 5(Y) Y_global)) 3(4(C))")
    refuses(sch, r"no read buffer 2; it has: 0 \(A\), 1 \(B_local\)", "cache_read", "Y", 2, "local")
    refuses(tir.Schedule(wavefront), "a copy would go stale", "cache_read", "W", 0, "local")
    refuses(tir.Schedule(wavefront), "reads A as well as writing it", "cache_write", "W", 0, "local")


def test_cache_operand():
    sch = tir.Schedule(original := blur())
    sch.cache_operand("C", 2)
    check(sch, original, "8(B) 6(B_gathered) 6(C)")
    A = te.placeholder((te.var("n"),), name="A")
    sch = tir.Schedule(original := te.create_prim_func([A, te.compute(A.shape, lambda i: A[0], "B")]))
    sch.cache_operand("B", 0)
    check(sch, original, n=0)


def test_cache_operand_with_arithmetic():
    A, B, k = te.placeholder((4, 6), name="A"), te.placeholder((6,), name="B"), te.reduce_axis((0, 6))
    C = te.compute((4,), lambda i: te.sum(A[i, k] * (B[k] * B[0] + 3.0), k), "C")
    sch = tir.Schedule(original := te.create_prim_func([A, B, C]))
    gather = sch.cache_operand("C", 1, with_arithmetic=True)
    check(sch, original, "6(B_gathered) 4(6(C))")
    assert [x.name for x in sch.get(gather)._read] == ["B"]
    assert {x.name for x in sch.get(sch.get_block("C"))._read} == {"A", "B_gathered", "C"}


def test_decompose_reduction():
    sch = tir.Schedule(original := dense(3, 4, 5))
    _, j, k = sch.get_loops("Y")
    outer, inner = sch.split(k, [None, 2])
    refuses(sch, "the totals would start again", "decompose_reduction", "Y", inner)
    sch.reorder(outer, j)
    sch.decompose_reduction("Y", outer)
    check(sch, original, "3(4(Y_init) 3(4(2(Y_update)))) 3(4(C))")
    refuses(sch, "has no init", "decompose_reduction", "Y_update", outer)


def test_rfactor():
    sch = tir.Schedule(original := dense(3, 4, 7))
    i, _, k = sch.get_loops("Y")
    refuses(sch, "must be a reduction loop", "rfactor", i, 0)
    _, lanes = sch.split(k, [None, 2])
    partial = sch.rfactor(lanes, 1)
    sch.vectorize(sch.get_loops(partial)[-1])
    check(sch, original, "3(4(4(v2(Y_rf)))) 3(4(2(Y))) 3(4(C))")
    assert {x.name: x.shape for x in sch.mod["main"].buffers} == {"Y": (3, 4), "Y_rf": (3, 2, 4)}


def test_accumulate_in():
    sch = tir.Schedule(dense(1, 1, 3))
    refuses(sch, "at least as wide", "accumulate_in", "Y", "float16")
    sch.accumulate_in("Y", "float64")
    tir.interpret(
        sch.mod["main"], np.float32([[2**30, 1, -(2**30)]]), np.ones((3, 1), "f"), c := np.empty((1, 1), "f")
    )
    assert c == 1


def test_transform_layout():
    sch = tir.Schedule(original := dense(3, 5, 4))
    refuses(sch, "keep different indices apart", "transform_layout", "Y", "Y", lambda i, j: (i + j,))
    sch.transform_layout("Y", ("write", 0), lambda i, j: (j // 2, i, j % 2), pad_value=0)
    assert sch.mod["main"].buffers[0].shape == (3, 3, 2)
    check(sch, original)
    sch.transform_layout("Y", "B", lambda k, j: (j, k))
    a, b, c = results(original)
    tir.interpret(sch.mod["main"], a, b.T, out := np.empty_like(c))
    np.testing.assert_array_equal(out, c)


def test_transform_block_layout():
    sch = tir.Schedule(original := dense(3, 4, 5))
    refuses(sch, "joins an axis of the result", "transform_block_layout", "Y", lambda i, j, k: (i, j * 5 + k))
    sch.transform_block_layout("Y", lambda i, j, k: (k, i * 4 + j))
    check(sch, original, "5(12(Y)) 3(4(C))")


@pytest.mark.parametrize("shape", [(8, 8, 8), (5, 7, 9), tuple(map(te.var, "nmk"))])
def test_a_packed_and_cached_product(shape):
    sch = tir.Schedule(original := dense(*shape))
    sch.reverse_compute_inline(sch.cache_write("C", 0, "global"))
    packed, back = sch.cache_read("Y", 1, "global"), sch.cache_write("Y", 0, "local")
    sch.transform_layout(packed, ("write", 0), lambda k, j: (j // 4, k, j % 4))
    (i0, i1), (j0, j1), (k0, k1) = (sch.split(loop, [None, 4]) for loop in sch.get_loops("Y"))
    sch.reorder(i0, j0, k0, i1, k1, j1)
    sch.reverse_compute_at(back, j0)
    sch.reverse_compute_inline("C")
    sch.vectorize(j1)
    sch.unroll(k1)
    sch.vectorize(sch.get_loops(back)[-1])
    sch.parallel(sch.fuse(i0, j0))
    sch.vectorize(sch.get_loops(sch.decompose_reduction("Y", k0))[-1])
    check(sch, original, n=5, m=6, k=7)


@pytest.mark.parametrize("decomposes_first", [False, True])
def test_a_product_with_its_relu_in_the_same_loops(decomposes_first):
    sch = tir.Schedule(original := dense())
    i, j, k = sch.get_loops("Y")
    (j0, j1), (k0, k1) = sch.split(j, [None, 4]), sch.split(k, [None, 2])
    sch.reorder(j0, k0, k1, j1)
    steps = [lambda: sch.reverse_compute_at("C", j0), lambda: sch.decompose_reduction("Y", k0)]
    for step in steps[:: -1 if decomposes_first else 1]:
        step()
    sch.parallel(i)
    sch.unroll(k1)
    for block in ("Y_init", "C"):
        sch.vectorize(sch.get_loops(block)[-1])
    check(sch, original, "p8(2(v4(Y_init) 4(u2(4(Y_update))) v4(C)))")
    assert [x.buffers[0].name for x in walk(sch.mod["main"].body) if getattr(x, "buffers", ())] == ["Y"]


def test_random_schedules_keep_the_result():
    fuzzer = random_schedules.Fuzzer()
    assert not fuzzer.run([*range(20), 267, 464, 494, 695, 5461, 10409, 10514])
    assert fuzzer.steps_taken > 100


def test_a_wrong_schedule_shrinks_to_a_trace_that_replays(monkeypatch):
    monkeypatch.setattr("tvmlite.tir._scheduling._loops._limited", lambda body, slack: body)
    case = random_schedules.Fuzzer().shrunk(0)
    assert [name for name, _ in case.steps] == ["split"]
    tir.Trace.apply_json_to_schedule(case.sch.trace.as_json(), again := tir.Schedule(case.original))
    assert_structural_equal(again.mod, case.sch.mod)
