"""A cluster of two nodes, one of which is removed in the middle of each run."""

import pytest
from clusters import RING, SWARM, answer, observe

import cellswarm


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    return observe("two_nodes", tmp_path_factory.mktemp("home"))


@pytest.mark.parametrize("name", ["ring", "swarm", "python"])
def test_a_run_spans_both_nodes_and_ends_on_the_one_that_is_left(seen, name):
    run = seen[name]
    assert sorted(run["before"]) == sorted([seen["head"], run["removed"]])
    assert run["after"] == [seen["head"]]
    assert run["result"]["shards"] == (2 if name == "python" else 1)  # a pool goes on asking for its second worker


@pytest.mark.parametrize(("name", "job"), [("ring", RING), ("swarm", SWARM)])
def test_losing_a_node_does_not_change_the_answer(seen, name, job):
    assert answer(seen[name]["result"]) == answer(cellswarm.run(job))


def test_a_python_objective_and_its_shipped_files_reach_both_nodes(seen):
    job = RING | {"objective": {"formula": "(a - 0.25)**2"}, "variables": {"a": [0, 1]}, "stop": {"generations": 4}}
    assert answer(seen["python"]["result"]) == answer(cellswarm.run(job))
    assert len({raylet for raylet, _ in seen["calls"]}) == 2
    assert len(seen["calls"]) == 4 * 23


def test_workers_follow_the_cluster_and_repeat_what_a_lost_node_held(seen):
    expected = {"workers": [1, 3, 1, 3], "launchers": 2, "right_values": 30, "calls": 32, "released": True}
    assert seen["workers"] == expected


def test_resources_are_reserved_for_each_evaluation(seen):
    assert (seen["gpus"]["given"], seen["gpus"]["cpus_left"]) == (["0:2", "1:2"], 3)
    assert "no node of the cluster has 1 CPUs, 3 GPUs" in seen["gpus"]["refusal"]


def test_a_job_that_can_never_be_placed_says_so(seen):
    assert seen["too_many"] == "gave up after 0.5 s: the run needs 3 CPUs, and the cluster has 2 CPUs"


def test_a_servers_limit_on_memory_reaches_the_shards_on_other_nodes(seen):
    assert seen["over_memory"].splitlines()[0] == "over the limit"


def test_a_wait_for_cpus_can_be_cancelled(seen):
    assert seen["cancelled"] == "cancelled"


def test_two_runs_that_each_need_all_cpus_take_turns(seen):
    assert [(result["shards"], answer(result)) for result in seen["in_turn"]] == [(2, answer(cellswarm.run(RING)))] * 2


def test_ray_does_not_take_sigterm_from_a_run(seen):
    assert seen["terminated"] == "interrupted"
