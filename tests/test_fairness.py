import math

from service.scheduling.fairness import Claim, Decision, decide, due_after

NOW = 1000.0


def waiting(shards=0, due=NOW, slow=False):
    return Claim("waiting", shards, due, slow)


def running(shards=0, seconds=10.0, asked=math.inf, slow=False):
    return Claim("running", shards, 0.0, slow, NOW - seconds, asked)


def test_free_cpus_are_taken_even_before_a_job_is_due():
    first = waiting(shards=2, due=NOW + 30)
    assert decide([first], [running()], 3, NOW).start is first


def test_a_job_larger_than_the_place_runs_alone():
    large, small = waiting(shards=8), running()
    assert decide([large], [], 2, NOW).start is large
    assert decide([large], [small], 2, NOW) == Decision(give_way=(small,))


def test_only_as_many_give_way_as_needed_the_longest_running_first():
    old, young = running(seconds=100), running(seconds=5)
    assert decide([waiting()], [young, old], 2, NOW) == Decision(give_way=(old,))
    old.asked = NOW
    assert decide([waiting()], [young, old], 2, NOW) == Decision()


def test_no_job_gives_way_in_its_first_slice_or_for_one_that_rests():
    assert decide([waiting()], [running(seconds=0.1)], 1, NOW) == Decision()
    assert decide([waiting(due=NOW + 1)], [running()], 1, NOW) == Decision()


def test_a_job_rests_as_long_as_it_has_run_up_to_a_minute():
    assert [due_after(seconds, NOW) - NOW for seconds in (2, 86_400)] == [2, 60]


def test_one_quick_job_at_a_time_passes_a_slow_evaluation():
    stuck, quick = running(asked=NOW - 5, slow=True), waiting()
    assert decide([waiting(slow=True), quick], [stuck], 1, NOW).start is quick
    passing = running(seconds=1)
    assert decide([quick], [stuck, passing], 1, NOW) == Decision(give_way=(passing,))


def test_a_job_that_passed_and_is_stuck_itself_is_broken_off_only_for_a_quick_one():
    stuck, passed = running(asked=NOW - 9), running(asked=NOW - 5)
    passed.passed = True
    assert decide([waiting()], [stuck, passed], 1, NOW) == Decision(break_off=passed)
    assert decide([waiting(slow=True)], [stuck, passed], 1, NOW) == Decision()
