"""A throwaway certificate authority."""

from pathlib import Path
from typing import NamedTuple

from harness.process import run, scratch_folder

STORE_PASSWORD = "St-41c9-secret"


class Identity(NamedTuple):
    certificate: Path
    key: Path

    def as_pem(self) -> Path:
        """Both in one file."""
        path = self.certificate.with_suffix(".both.pem")
        path.write_text(self.certificate.read_text() + self.key.read_text())
        return path

    def as_pkcs12(self) -> Path:
        return _pkcs12(self.certificate, "-inkey", self.key)


def _pkcs12(certificate: Path, *options: str | Path) -> Path:
    path = certificate.with_suffix(".p12")
    output: list[str | Path] = ["-out", path, "-passout", f"pass:{STORE_PASSWORD}"]
    run(["openssl", "pkcs12", "-export", "-in", certificate, *options, *output])
    return path


def _create(name: str, *options: str | Path) -> Identity:
    folder = scratch_folder("certificate")
    identity = Identity(folder / "certificate.pem", folder / "key.pem")
    request = "req -x509 -days 2 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    output: list[str | Path] = ["-out", identity.certificate, "-keyout", identity.key]
    run(["openssl", *request.split(), "-subj", f"/CN={name}", *output, *options])
    return identity


def rsa_identity(name: str) -> Identity:
    """Self-signed, in the one form that the TLS library of early MySQL 5.7 reads."""
    folder = scratch_folder("certificate")
    identity = Identity(folder / "certificate.pem", folder / "key.pem")
    run(["openssl", "genrsa", "-traditional", "-out", identity.key, "2048"])
    files: list[str | Path] = ["-key", identity.key, "-out", identity.certificate]
    run(["openssl", "req", "-x509", "-days", "2", "-subj", f"/CN={name}", *files])
    return identity


class Authority:
    def __init__(self, name: str) -> None:
        self.certificate, self._key = _create(name)

    def as_pkcs12(self) -> Path:
        return _pkcs12(self.certificate, "-nokeys")

    def issue(self, name: str, address: str = "127.0.0.1") -> Identity:
        return _create(
            name,
            *("-CA", self.certificate, "-CAkey", self._key),
            *("-addext", "basicConstraints=CA:FALSE"),
            *("-addext", f"subjectAltName=IP:{address}"),
        )
