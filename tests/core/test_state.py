"""State that is fed back grows in place, and no array that the caller holds ever changes."""

import json
import pickle
import threading
import weakref

import numpy as np
import pytest

import tvmlite as tvm
from tvmlite import relay, tune


def program(axis=2):
    """A cache, a reader of what it becomes, and a reader of what it was."""
    shapes = [["batch", 3, 4], ["batch", 3, 4]]
    shapes[0].insert(axis, "past")
    shapes[1].insert(axis, "spare")  # The name that the compiler would take for the room.
    past, new = (relay.var(name, shape=shape) for name, shape in zip(("past", "new"), shapes))
    present = relay.concatenate([past, new * 2.0], axis=axis)
    return relay.Function([past, new], relay.Tuple([relay.sum(present, axis=axis), present, past + 1.0]))


@pytest.fixture(scope="module")
def modules():
    with tvm.runtime.build_batch():
        return {axis: relay.build(program(axis)) for axis in (2, 3)}


def numbers(length, axis=2, seed=0):
    shape = [2, 3, 4]
    shape.insert(axis, length)
    return np.random.default_rng([seed, length]).integers(-99, 99, shape).astype("float32")


def step(module, past, new, axis=2):
    before = np.array(past)
    total, present, other = module.run(past, new)
    expected = np.concatenate([before, new * 2], axis)
    np.testing.assert_array_equal(present, expected)
    np.testing.assert_array_equal(total, expected.sum(axis))
    np.testing.assert_array_equal(other, before + 1)
    np.testing.assert_array_equal(past, before)
    return present


def with_room(module):
    """Nine positions of sixteen."""
    return step(module, step(module, numbers(7), numbers(1)), numbers(1, seed=1))


@pytest.mark.parametrize("axis", [2, 3])
def test_the_past_is_copied_only_when_its_room_runs_out(modules, axis):
    held, copies = [numbers(0, axis)], 0
    for seed, length in enumerate([5, 1, 1, 0, 3, *[1] * 60]):
        held.append(step(modules[axis], held[-1], numbers(length, axis, seed), axis))
        copies += not np.shares_memory(held[-1], held[-2])
    assert copies == 6  # The first result, then room for 8, 16, 32, 64 and 128.
    for earlier in held:
        np.testing.assert_array_equal(earlier, held[-1].take(range(earlier.shape[axis]), axis))


def test_a_past_that_is_fed_twice_is_copied_the_second_time(modules):
    past = with_room(modules[2])
    first = step(modules[2], past, numbers(2, seed=1))
    expected = first.copy()
    second = step(modules[2], past, numbers(2, seed=2))
    shorter = step(modules[2], first[:, :, :-1], numbers(1, seed=3))
    assert [np.shares_memory(past, each) for each in (first, second, shorter)] == [True, False, False]
    np.testing.assert_array_equal(first, expected)


def test_only_what_may_be_shared_is_read_only(modules):
    first = step(modules[2], numbers(3), numbers(1))
    assert first.flags.c_contiguous
    first[0] = 7
    second = step(modules[2], first, numbers(1))
    first[0] = 8
    assert (second[0, :, :4] == 7).all()
    with pytest.raises(ValueError, match="read-only"):
        second[0] = 9
    with pytest.raises(ValueError, match="WRITEABLE"):
        second.flags.writeable = True


def test_threads_that_feed_one_past_each_get_their_own_future(modules):
    past, barrier, results = with_room(modules[2]), threading.Barrier(4), {}

    def branch(seed):
        barrier.wait()
        results[seed] = modules[2].run(past, numbers(1, seed=seed))[1]

    threads = [threading.Thread(target=branch, args=(seed,)) for seed in range(4)]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    for seed in range(4):
        np.testing.assert_array_equal(results[seed], np.concatenate([past, numbers(1, seed=seed) * 2], 2))
    assert sum(np.shares_memory(past, each) for each in results.values()) == 1


def test_any_layout_is_taken_and_a_refused_call_loses_nothing(modules):
    step(modules[2], np.asfortranarray(numbers(5)).astype(">f4"), numbers(2))
    past = with_room(modules[2])
    with pytest.raises(ValueError, match="agree"):
        modules[2].run(past, numbers(1)[:1])
    step(modules[2], past, numbers(1))


def test_a_storage_goes_with_its_last_array(modules):
    present = with_room(modules[2])
    memory = weakref.ref(present.base)
    del present
    assert memory() is None


def test_exports_and_pickles_carry_on_one_anothers_state(modules, tmp_path):
    modules[2].export_library(tmp_path / "model.tvml")
    past = with_room(modules[2])
    for module in (tvm.runtime.load_module(tmp_path / "model.tvml"), pickle.loads(pickle.dumps(modules[2]))):
        present = step(module, past, numbers(1))
        assert np.shares_memory(present, past)
        past = present


def test_the_graph_executor_sees_each_new_past(modules):
    executor = modules[2]["default"](tvm.cpu())
    for seed in range(2):
        executor.run(past=numbers(3, seed=seed), new=numbers(1))
        expected = np.concatenate([numbers(3, seed=seed), numbers(1) * 2], 2)
        np.testing.assert_array_equal(executor.get_output(1).numpy(), expected)


@pytest.mark.filterwarnings("error")
def test_the_tuner_times_the_kernels_that_a_build_makes(tmp_path):
    inputs = {"past": numbers(9), "new": numbers(1)}
    tune.tune_model(program(), tmp_path / "tuned.json", inputs=inputs, trials=1, show_progress=False)
    (records,) = json.loads((tmp_path / "tuned.json").read_text())["cpus"].values()
    assert records
    with_room(relay.build(program(), tuned=tmp_path / "tuned.json"))


def test_state_is_found_only_where_every_reader_can_take_strides():
    a, b, c, d, e = (relay.var(name, shape=(2, "n"), dtype="int32") for name in "abcde")
    fixed = relay.var("fixed", shape=(2, 3), dtype="int32")

    def join(*parts):
        return relay.concatenate(parts, axis=1)

    twice, viewed = join(a, fixed, a + a), join(c, fixed)
    results = [twice, twice, join(a, a), join(b, twice), viewed, relay.reshape(viewed, [-1])]
    results += [join(d, fixed), d, join(fixed, e)]
    function = relay.Function([a, b, c, d, e, fixed], relay.Tuple(results))
    module, interpret = relay.build(function), relay.create_executor("debug").evaluate(function)
    states = json.loads(module.get_graph_json())["states"]
    assert [(state["input"], state["output"]) for state in states] == [(0, 0), (1, 3)]

    rng = np.random.default_rng(0)
    first = rng.integers(0, 99, (2, 2), "int32")
    for _ in range(3):  # The same array is both states.
        inputs = [first, first, *(rng.integers(0, 99, first.shape, "int32") for _ in "cde")]
        inputs.append(rng.integers(0, 99, (2, 3), "int32"))
        outputs = module.run(*inputs)
        for got, expected in zip(outputs, interpret(*inputs), strict=True):
            np.testing.assert_array_equal(got, expected.numpy())
        first = outputs[0]
