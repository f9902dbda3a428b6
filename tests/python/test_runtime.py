"""Threads and cores, reports of searches, and what array libraries are told."""

import os
import subprocess
import sys
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from reference import noise
from test_arrays import OnlyDLPack

import pixhound as ph


@pytest.mark.linux
def test_ended_threads_give_their_memory_back():
    script = """
import threading, numpy as np, pixhound as ph
def megabytes():
    return int(open("/proc/self/statm").read().split()[1]) * 4096 >> 20
image = np.random.default_rng(0).integers(0, 256, (1000, 1500), np.uint8)
np.ones(3_000_000)  # Once it has freed a large block, glibc keeps smaller ones.
gate, before = threading.Barrier(120), megabytes()
def work():
    gate.wait()
    ph.find(image, image[:64, :64], threshold=0.3)
    ph.find(image, image[:64, :64], angle=(-30, 30))
threads = [threading.Thread(target=work) for _ in range(120)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
print(megabytes() - before)
"""
    heaps = {"MALLOC_ARENA_MAX": "128"}  # as glibc has on 16 cores
    kept = subprocess.check_output([sys.executable, "-c", script], env=os.environ | heaps)
    assert int(kept) < 400


@pytest.mark.linux
def test_the_thread_count_follows_the_affinity(monkeypatch):
    monkeypatch.delenv("PIXHOUND_THREADS", raising=False)
    cores, usual = os.sched_getaffinity(0), ph.info().threads
    try:
        os.sched_setaffinity(0, {min(cores)})
        assert ph.info().threads == 1
    finally:
        os.sched_setaffinity(0, cores)
    assert ph.info().threads == usual


def test_autograd_is_told_of_a_write_or_the_write_is_refused(monkeypatch):
    changed = []
    autograd = types.SimpleNamespace(graph=types.SimpleNamespace(increment_version=changed.append))
    torch = types.SimpleNamespace(autograd=autograd, is_grad_enabled=lambda: True)
    monkeypatch.setitem(sys.modules, "torch", torch)
    members = dict.fromkeys(["detach", "resolve_conj", "resolve_neg"], lambda self: self)
    members |= dict.fromkeys(["is_conj", "is_neg", "is_inference"], lambda _: False)
    values = np.arange(4.0)
    tensor = type("Tensor", (OnlyDLPack,), members | {"__module__": "torch"})(values)

    tensor.requires_grad = True
    with pytest.raises(ValueError, match="requires a gradient"):
        ph.flip(tensor)
    assert values.tolist() == [0, 1, 2, 3] and not changed
    tensor.requires_grad = False
    ph.flip(tensor)
    assert values.tolist() == [3, 2, 1, 0] and changed == [tensor]


def test_an_unknown_stage_is_refused_at_once():
    with pytest.raises(ValueError, match='no stage "nothing"'), ph.using(without=["nothing"]):
        pytest.fail("the block ran")
    assert ph.info().threads >= 1


def test_a_report_holds_its_own_blocks_calls_on_its_own_thread(rng):
    image = noise(rng, (60, 80))

    def search():
        return ph.find(image, image[5:15, 5:15], threshold=0.5, exhaustive=True)

    def positions(report):
        return sum(stage.positions_in for stage in report.stages if stage.name == "dense")

    with ph.explain() as outer:
        hits = search()
        with ph.explain() as inner, ThreadPoolExecutor(1) as pool:
            assert search() == pool.submit(search).result() == hits
    search()
    assert (positions(inner), positions(outer)) == (51 * 71, 2 * 51 * 71)
    names = [line.split()[0] for line in str(outer).splitlines()]
    assert names == ["stage", *(stage.name for stage in outer.stages)]


def test_stages_stay_off_in_inner_blocks_and_come_back_after(rng):
    image = noise(rng, (40, 50)).repeat(12, 0).repeat(12, 1)

    def search():
        with ph.explain() as report:
            hits = ph.find(image, image[101:165, 203:267], threshold=0.95)
        return hits, {stage.name for stage in report.stages if stage.is_optional}

    hits, optional = search()
    assert hits and optional
    with ph.using(without=optional), ph.using(threads=1, without="dense"):
        again, others = search()
    assert again == hits and not others & optional
    assert search() == (hits, optional)
