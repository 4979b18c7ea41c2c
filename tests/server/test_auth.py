import os
from types import SimpleNamespace

import grpc
import psutil
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc

import hopsolve as hs
from hopsolve.v1 import solver_pb2
from hopsolve.v1.jobs_pb2 import GetJobRequest
from hopsolve.v1.solver_pb2_grpc import SolverServiceStub
from hopsolve_client import Client
from hopsolve_client.connection import Connection
from hopsolve_server.auth import Tokens, check_exposure, read_tokens
from service_helpers import expect_status, get_startup_error, start_server
from support import EXAMPLE, make_random_tsp, run_cli, wait_until

ADA, ADA_NEW, BOB = "ada-0123456789abcdef", "ada-fedcba9876543210", "bob-0123456789abcdef"


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    directory = tmp_path_factory.mktemp("secure_server")
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(directory / "ca.pem")
    certificate.cert_chain_pems[0].write_to_path(directory / "cert.pem")
    certificate.private_key_pem.write_to_path(directory / "key.pem")
    (directory / "tokens").write_text(f"# the team\n{ADA} ada\n\n{ADA_NEW} ada\n")
    return directory


@pytest.fixture(scope="module")
def secure_server(secrets, compiled_kernels):
    tls = "--tls-cert", secrets / "cert.pem", "--tls-key", secrets / "key.pem"
    env = os.environ | {"HOPSOLVE_SERVER_TOKENS": BOB}
    with start_server(secrets, *tls, "--token-file", secrets / "tokens", env=env) as server:
        yield server


@pytest.fixture
def connect(secure_server, secrets):
    return lambda token: Client(secure_server.address, token=token, ca_file=secrets / "ca.pem")


def test_every_method_needs_a_token_but_health_does_not(secure_server, secrets):
    service = solver_pb2.DESCRIPTOR.services_by_name["SolverService"]
    trust = grpc.ssl_channel_credentials((secrets / "ca.pem").read_bytes())
    with grpc.secure_channel(secure_server.address, trust) as channel:
        for method in service.methods:
            for header in (None, "Bearer ", ADA, f"Basic {ADA}", f"Bearer {ADA[:-1]}"):
                call = channel.unary_stream(f"/{service.full_name}/{method.name}")
                sent = call(b"", metadata=header and [("authorization", header)])
                assert sent.code() == grpc.StatusCode.UNAUTHENTICATED
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    assert health.status == health.SERVING


def test_a_token_sees_only_its_own_jobs(connect):
    with connect(ADA) as ada, connect(ADA_NEW) as ada_later, connect(BOB) as bob:
        ada_job, bob_job = (
            user.submit_job(make_random_tsp(5), request_id="same") for user in (ada, bob)
        )
        assert [job.id for job in bob.list_jobs()] == [bob_job.id]
        for access_job in (bob.get_job, bob.wait_job, bob.cancel_job, bob.delete_job):
            with expect_status("NOT_FOUND"):
                access_job(ada_job.id)
        assert ada_later.wait_job(ada_job.id).status == "optimal"


def test_the_log_has_a_line_for_each_request_and_no_token(secure_server, secrets, connect):
    forged = '"}\n{"event": "forged\x1b'
    trust = grpc.ssl_channel_credentials((secrets / "ca.pem").read_bytes())
    with grpc.secure_channel(secure_server.address, trust) as channel:
        request = GetJobRequest(id=forged)
        SolverServiceStub(channel).GetJob.future(
            request, metadata=[("authorization", f"Bearer {ADA}")]
        ).exception()
    with connect(f"{BOB}!") as unknown_client, expect_status("UNAUTHENTICATED", "HOPSOLVE_TOKEN"):
        unknown_client.solve(make_random_tsp(5))
    [line] = wait_until(
        lambda: [r for r in secure_server.read_log("request") if r.get("job") == forged]
    )
    assert line["method"] == "GetJob"
    assert line["code"] == "NOT_FOUND"
    assert line["caller"] == "ada"
    workers = psutil.Process(secure_server.process.pid).children()
    traces = [file.read_bytes() for file in (secure_server.log_file, *(secrets / "data").iterdir())]
    traces += [repr(worker.environ()).encode() for worker in workers]
    assert not [token for token in (ADA, BOB) for trace in traces if token.encode() in trace]


def test_the_command_line_takes_its_credentials_from_the_environment(secure_server, secrets):
    env = os.environ | {"HOPSOLVE_TOKEN": BOB, "HOPSOLVE_CA_FILE": str(secrets / "ca.pem")}
    assert run_cli("solve", EXAMPLE, "--server", secure_server.address, env=env).returncode == 0


@pytest.mark.parametrize("tls", [False, True])
def test_a_client_without_tls_or_without_the_authority_is_not_served(secure_server, tls):
    with (
        Client(secure_server.address, token=ADA, tls=tls) as client,
        expect_status("UNAVAILABLE", "TLS"),
    ):
        client.solve(make_random_tsp(5))


def test_a_token_leaves_the_machine_only_under_tls():
    """A Connection only decides; it opens no socket."""
    hosts = ["localhost", "127.0.0.2", "[::1]", "solver.invalid", "127.0.0.1.invalid", "0.0.0.0"]
    assert [Connection(f"{host}:1", token=ADA).tls for host in hosts] == [False] * 3 + [True] * 3
    assert not Connection("solver.invalid:1", token=ADA, tls=False).tls
    with pytest.raises(hs.InputError, match=r"^token: ") as failure:
        Connection("localhost:1", token=f"{ADA}\r\nx: y")
    assert ADA not in str(failure.value)


@pytest.mark.parametrize(
    ("listen", "metrics", "tls", "tokens", "allowed"),
    [
        ("[::1]:1", "localhost:2", False, False, True),
        ("0.0.0.0:1", None, True, True, True),
        ("0.0.0.0:1", None, True, False, False),
        ("[::]:1", None, False, True, False),
        ("localhost:1", "0.0.0.0:2", True, True, False),
    ],
)
def test_beyond_loopback_needs_both_tls_and_tokens(listen, metrics, tls, tokens, allowed):
    def is_allowed(insecure):
        settings = SimpleNamespace(listen=listen, metrics=metrics, tls_cert=tls, insecure=insecure)
        try:
            check_exposure(settings, Tokens({b"": "ada"} if tokens else {}))
        except hs.InputError:
            return False
        return True

    assert is_allowed(insecure=False) == allowed
    assert is_allowed(insecure=True)


def test_unsafe_or_invalid_configuration_is_rejected(secrets):
    assert "--insecure" in get_startup_error("--listen", "0.0.0.0:0")
    mismatched = "--tls-cert", secrets / "ca.pem", "--tls-key", secrets / "key.pem"
    assert "its own key" in get_startup_error(*mismatched)
    assert "no token" in get_startup_error(env=os.environ | {"HOPSOLVE_SERVER_TOKENS": ""})


@pytest.mark.parametrize("variable", ["hunter2", f"{ADA},{ADA} bob", f"{ADA} two words", "# none"])
def test_invalid_token_is_rejected_without_being_quoted(variable):
    with pytest.raises(hs.InputError, match=r"^HOPSOLVE_SERVER_TOKENS") as failure:
        read_tokens(SimpleNamespace(token_file=None), variable)
    assert variable[:7] not in str(failure.value)


@pytest.mark.parametrize("name", ["HOPSOLVE_TOKEN", "HOPSOLVE_TLS", "HOPSOLVE_CA_FILE"])
def test_a_bad_variable_is_named(name, monkeypatch):
    monkeypatch.setenv(name, "no good")
    with pytest.raises(hs.InputError, match=f"^{name}: ") as failure:
        Connection("localhost:1")
    assert failure.value.parameter is None
