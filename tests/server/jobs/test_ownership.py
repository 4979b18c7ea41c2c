"""A default server, which has no tokens, and two users of one machine."""

import json
import os
import socket
import subprocess
import sys

import pytest

from hopsolve_server.peers import SERVER_USER, identify_peer, is_own_socket, make_endpoint
from support import make_random_tsp

# It imports first, as the other user may not be able to read the environment.
OTHER_USER_SCRIPT = """
import json, os, sys
import hopsolve as hs
from hopsolve_client import Client
address, job_id = sys.argv[1:]
problem = hs.TSP.from_points([(0, 0), (1, 1)])
with Client(address) as client:
    client.get_job(job_id)
os.setuid(65534)
with Client(address.replace("127.0.0.1", "[::ffff:127.0.0.1]")) as client:
    listed_before = [job.id for job in client.list_jobs()]
    own_id = client.submit_job(problem, request_id="shared key").id
    listed_after = [job.id for job in client.list_jobs()]
    print(json.dumps([listed_before, own_id, listed_after, client.get_job(job_id).objective]))
"""


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="needs setuid on Linux")
def test_another_user_lists_only_their_jobs_and_can_fetch_by_id(server, client):
    id = client.submit_job(make_random_tsp(5), request_id="shared key").id
    result = client.wait_job(id)
    output = subprocess.check_output([sys.executable, "-c", OTHER_USER_SCRIPT, server[1], id])
    listed_before, other_id, listed_after, objective = json.loads(output)
    assert listed_before == []
    assert listed_after == [other_id]
    assert objective == result.objective
    own_ids = [job.id for job in client.list_jobs()]
    assert id in own_ids
    assert other_id not in own_ids
    client.wait_job(other_id)


def test_only_an_open_connection_identifies_its_user():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server_port = listener.getsockname()[1]
        with socket.create_connection(("127.0.0.1", server_port)) as connection:
            endpoint = make_endpoint(*connection.getsockname())
            peer = f"ipv4:127.0.0.1:{endpoint[1]}"
            assert identify_peer(peer, server_port) == SERVER_USER
            assert is_own_socket(endpoint, server_port)
            assert identify_peer(peer, server_port ^ 1) is None
        assert identify_peer(peer, server_port) is None
        assert not is_own_socket(endpoint, server_port)
