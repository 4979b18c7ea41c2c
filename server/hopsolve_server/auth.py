"""TLS, bearer tokens, and the rule that any address beyond loopback requires both."""

import hashlib
import hmac
import ssl
from dataclasses import dataclass

import grpc

from hopsolve.common.addresses import check_token, is_loopback, read_credentials, split_address
from hopsolve.common.errors import InputError
from hopsolve_server.config import Settings
from hopsolve_server.errors import StatusError
from hopsolve_server.peers import SERVER_USER

TOKENS_VARIABLE = "HOPSOLVE_SERVER_TOKENS"


def hash_token(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


@dataclass(frozen=True, repr=False)
class Tokens:
    """The name of each token, by its digest. Digests have one length, and so compare safely."""

    names_by_digest: dict[bytes, str]

    def authenticate_caller(self, authorization: str) -> str:
        if not self.names_by_digest:
            return SERVER_USER
        scheme, _, token = authorization.partition(" ")
        digest = hash_token(token)
        names = [
            name
            for known, name in self.names_by_digest.items()
            if hmac.compare_digest(known, digest)
        ]
        if not names or scheme.lower() != "bearer":
            raise StatusError(
                grpc.StatusCode.UNAUTHENTICATED, "the bearer token is missing or wrong"
            )
        return names[0]


def read_tokens(settings: Settings, variable: str | None) -> Tokens:
    """Each entry is `TOKEN` or `TOKEN NAME`: a line of the file, or an item of `variable`."""
    sources: dict[str, list[str]] = {}
    if settings.token_file:
        text = read_credentials(settings.token_file, "--token-file").decode("utf-8-sig", "replace")
        sources["--token-file"] = text.splitlines()
    if variable is not None:
        sources[TOKENS_VARIABLE] = variable.split(",")
    names_by_digest: dict[bytes, str] = {}
    for source, lines in sources.items():
        entries = {
            f"{source}, entry {number}": line.split()
            for number, line in enumerate(lines, 1)
            if line.strip()[:1] not in ("", "#")
        }
        if not entries:  # or a missing secret would leave the server open
            raise InputError("holds no token", source)
        for location, (token, *name) in entries.items():
            check_token(token, location)
            if len(name) > 1:
                raise InputError("must be a token, then at most a one-word name", location)
            key = hash_token(token)
            if key in names_by_digest:
                raise InputError("repeats an earlier token", location)
            names_by_digest[key] = name[0] if name else f"token-{key.hex()[:16]}"
    return Tokens(names_by_digest)


def read_tls(settings: Settings) -> grpc.ServerCredentials | None:
    cert = settings.tls_cert
    key = settings.tls_key
    if not (cert or key):
        return None
    if not (cert and key):
        raise InputError("give both or neither", "--tls-cert and --tls-key")
    pair = read_credentials(key, "--tls-key"), read_credentials(cert, "--tls-cert")
    try:  # gRPC would only say that it cannot listen
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert, key, password="")
    except ssl.SSLError:
        reason = "must be a PEM certificate and its own key, with no passphrase"
        raise InputError(reason, "--tls-cert and --tls-key") from None
    return grpc.ssl_server_credentials([pair])


def check_exposure(settings: Settings, tokens: Tokens) -> None:
    listen = split_address(settings.listen, "--listen")[0]
    metrics = settings.metrics and split_address(settings.metrics, "--metrics")[0]
    if settings.insecure:
        return
    if not (is_loopback(listen) or (settings.tls_cert and tokens.names_by_digest)):
        raise InputError(
            f"other machines can reach {listen}. Give --tls-cert, --tls-key and --token-file "
            f"(or {TOKENS_VARIABLE}), or else --insecure",
            "--listen",
        )
    if metrics and not is_loopback(metrics):
        raise InputError(
            f"other machines can reach {metrics}, and metrics have neither TLS nor tokens. "
            "Use 127.0.0.1, or give --insecure",
            "--metrics",
        )
