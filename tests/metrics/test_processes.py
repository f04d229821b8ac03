"""Real processes on the gloo back end give the answer of one process."""

import os
import pickle
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tests.metrics import worker
from tests.metrics.cases import CASES, each

ROOT = Path(__file__).parents[2]

# One worker runs the whole file, so that the processes start once.
pytestmark = pytest.mark.xdist_group("metric_processes")


def run_module(*arguments):
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    environment = {
        **os.environ,
        "GLOO_SOCKET_IFNAME": loopback,
        "CUDA_VISIBLE_DEVICES": "",
        "OMP_NUM_THREADS": "1",
        "PYTHONPATH": str(ROOT),
    }
    done = subprocess.run(
        [sys.executable, "-m", *arguments],
        cwd=ROOT,
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """For each scenario of the worker, what each process found."""
    folder, ranks = tmp_path_factory.mktemp("processes"), range(len(worker.SHARES))
    run_module(worker.__name__, str(folder))
    saved = [pickle.loads((folder / f"{rank}.pickle").read_bytes()) for rank in ranks]
    return {name: [process[name] for process in saved] for name in saved[0]}


@each(CASES)
def test_uneven_batches_and_a_process_with_no_data(found, case):
    alone = case.build()
    for rank in range(len(worker.SHARES)):
        worker.feed(alone, case, rank)
    for results in found["every_class"]:
        torch.testing.assert_close(results[case.name], (alone.result(),) * 2, rtol=1e-6, atol=0)


def test_a_second_result_syncs_even_if_only_one_process_has_news(found):
    assert found["only_one_goes_on"] == [(1, 3, 2), (1, 3, 1), (1, 3, 1)]


def test_the_call_is_local_and_the_result_global_unless_the_options_say_otherwise(found):
    assert found["calls"] == [[(own, 8), (8, 8), (own, own)] for own in (0, 6, 12)]


def test_a_process_group(found):
    assert found["subgroup"] == [[1, 1], None, [1, 1]]


def test_a_collection(found):
    assert found["collection"] == [{"MeanAbsoluteError": 2, "MeanSquaredError": torch.tensor(14 / 3)}] * 3


def test_the_result_of_a_subclass_sees_all_processes(found):
    assert found["subclass"] == [(2, 2)] * 3


def test_ddp_does_not_overwrite_the_state_with_that_of_rank_0(found):
    assert found["inside_ddp"] == [6] * 3


def test_syncing_under_inference_mode_and_saving_while_synced(found):
    assert found["inference_mode_and_checkpoints"] == [(6, own, 6, 6) for own in (1, 2, 3)]


def test_tensors_of_different_shapes_raise_on_every_process(found):
    for rank, (message, shape) in enumerate(found["shapes_that_disagree"]):
        assert "[(), (2,), (2, 2)]" in message and shape == (2,) * rank


def test_a_loaded_state_counts_once_and_missing_shares_are_reported(found):
    for rank, loaded in enumerate(found["loading"]):
        assert loaded == {"own": (6, 0), "whole": (6, 0), "first": (1, rank > 0)}


def test_a_lightning_checkpoint_resumes_the_epoch_of_all_processes(found):
    assert found["lightning_resumes"] == [[2 * 6, 5 * 6]] * 3


def test_the_call_stays_local_in_the_metrics_that_a_subclass_holds(found):
    assert found["holder"] == [1] * 3


def test_the_torchrun_example():
    options = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    printed = run_module(
        "torch.distributed.run", *options, "--nproc-per-node=2", "examples/distributed_metrics.py"
    )
    lines = dict(line.split(":") for line in printed.splitlines())
    assert lines["all processes"].strip() == lines["one process"].strip()
    assert float(lines["one process"].split()[1].rstrip(",")) > 0.7
    assert float(lines["epoch 3"].split()[1]) < float(lines["epoch 1"].split()[1])
