"""The exchange between shards: over their own sockets, and through Ray where those cannot be used."""

import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from clusters import RING, SWARM, answer, at_generation, driver_of

import cellswarm
from cellswarm.engine.on_ray import joining, sharded
from cellswarm.engine.on_ray.actors import WorkerLost
from cellswarm.engine.on_ray.sockets import PeerSockets, peer_to_call

SECRET = b"s" * 32


def in_each(shards, action):
    with ThreadPoolExecutor(len(shards)) as threads:
        return list(threads.map(action, range(len(shards))))


def connect(shards, topology):
    peers = [peer_to_call(shard, len(shards), topology) for shard in range(len(shards))]

    def join(shard):
        callers = [caller for caller, peer in enumerate(peers) if peer == shard]
        shards[shard].connect(SECRET, None if peers[shard] is None else shards[peers[shard]].address, callers)

    in_each(shards, join)


@pytest.fixture
def shards(request):
    opened = [PeerSockets("127.0.0.1", shard) for shard in range(request.param)]
    yield opened
    for sockets in opened:
        sockets.close()


@pytest.mark.parametrize("shards", [2, 3, 4, 5], indirect=True)
@pytest.mark.parametrize("half", [1, 12_000_000], ids=["small", "past any buffer"])
def test_a_ring_gives_each_shard_the_facing_ends_of_its_neighbours(shards, half):
    connect(shards, "ring")
    heard = in_each(shards, lambda me: shards[me].exchange(bytes([me]) * half + bytes([100 + me]) * half, None))
    for me, (left, right) in enumerate(heard):
        assert left == bytes([100 + (me - 1) % len(shards)]) * half
        assert right == bytes([(me + 1) % len(shards)]) * half


@pytest.mark.parametrize("shards", [2, 7, 16], indirect=True)
def test_a_swarm_elects_the_first_of_its_best_with_one_message_each_way_per_shard(shards):
    connect(shards, "swarm")
    count, compared = len(shards), []

    def elect(*messages):
        compared.extend(messages[1:])
        return min(messages, key=lambda message: message[0])

    for first in range(count):
        heard = in_each(shards, lambda me, first=first: shards[me].exchange(bytes([me < first, me]), elect))
        assert heard == [(bytes([0, first]),)] * count
    assert len(compared) == count * (count - 1)


@pytest.mark.parametrize("shards", [2], indirect=True)
def test_a_caller_without_the_secret_is_turned_away_and_then_nothing_listens(shards):
    with socket.create_connection(shards[0].address) as stranger:
        stranger.sendall(b"x" * 32 + (1).to_bytes(4))
        connect(shards, "ring")
        assert in_each(shards, lambda me: shards[me].exchange(bytes([me, me]), None)) == [
            (b"\1", b"\1"),
            (b"\0", b"\0"),
        ]
        assert stranger.recv(1) == b""
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(shards[0].address)


@pytest.mark.parametrize("shards", [2], indirect=True)
def test_a_closed_connection_is_a_lost_shard(shards):
    connect(shards, "ring")
    shards[1].close()
    with pytest.raises(WorkerLost):
        shards[0].exchange(b"ab", None)


def route_and_answer(job):
    direct = set()
    result = driver_of(job | {"shards": 3}, watch=lambda driver: direct.add(driver.run.search.direct)).execute()
    return direct, answer(result)


@pytest.mark.parametrize("job", [RING, SWARM], ids=["ring", "swarm"])
def test_under_tls_the_exchange_goes_through_ray_with_the_same_answer(job, monkeypatch):
    expected = answer(cellswarm.run(job, shards=0))
    assert route_and_answer(job) == ({True}, expected)
    monkeypatch.setattr(joining, "uses_tls", lambda: True)
    assert route_and_answer(job) == ({False}, expected)


def test_so_it_does_where_a_shard_cannot_be_reached(monkeypatch, caplog):
    call = sharded.ActorGroup.call
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))

        def misdirected(group, shard, name, *arguments):
            return call(
                group, shard, name, *((arguments[0], closed.getsockname(), []) if name == "connect" else arguments)
            )

        monkeypatch.setattr(sharded.ActorGroup, "call", misdirected)
        assert route_and_answer(RING) == ({False}, answer(cellswarm.run(RING, shards=0)))
    assert "exchange through Ray" in caplog.text


def test_a_loss_is_noticed_while_another_shard_waits_for_ever():
    kill_the_last = at_generation(2, lambda driver: os.kill(driver.places()[-1]["pid"], signal.SIGKILL))
    assert answer(driver_of(SWARM | {"shards": 3}, **kill_the_last).execute()) == answer(cellswarm.run(SWARM, shards=0))
