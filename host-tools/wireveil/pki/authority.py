"""The certificate authority: a folder that `wireveil certs` keeps."""

import fcntl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from wireveil.common.errors import InputError
from wireveil.common.files import create_file, put_files
from wireveil.pki.credentials import REVOKED_FILE, read_pem, read_revocations
from wireveil.pki.identity import Identity, Role, pin_of

RESERVED_NAMES = ("ca", Path(REVOKED_FILE).stem)

_PEM = serialization.Encoding.PEM
_AUTHORITY_DAYS = 20 * 365
_CLOCK_SKEW = timedelta(hours=1)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def _purposes(role: Role) -> x509.ExtendedKeyUsage:
    serves = [ExtendedKeyUsageOID.SERVER_AUTH] if role.serves else []
    connects = [ExtendedKeyUsageOID.CLIENT_AUTH] if role != Role.NODE else []
    return x509.ExtendedKeyUsage(serves + connects)


def _key_text(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def _draft(
    subject: x509.Name, key: ec.EllipticCurvePrivateKey, serial: int, days: int, *, signs: bool
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    usage = x509.KeyUsage(not signs, False, False, False, False, signs, signs, False, False)
    return (
        x509.CertificateBuilder(subject_name=subject, public_key=key.public_key())
        .serial_number(serial)
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + timedelta(days))
        .add_extension(x509.BasicConstraints(signs, 0 if signs else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _server_name(text: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(text))
    except ValueError:
        return x509.DNSName(text)


class Authority:
    """`issued/` has a copy of every certificate, so one can be revoked after its file has gone."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.is_new = not any((folder / name).exists() for name in ("ca.key", "ca.pem"))
        if self.is_new:
            self._create()
        try:
            key = serialization.load_pem_private_key(read_pem(folder / "ca.key"), None)
            self._certificate = x509.load_pem_x509_certificate(read_pem(folder / "ca.pem"))
            if not isinstance(key, ec.EllipticCurvePrivateKey):
                raise TypeError
        except (ValueError, TypeError):
            raise InputError(f"{folder}: ca.key or ca.pem is damaged; restore it") from None
        self._key = key
        self._key_identifier = x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key())
        if self.is_new:
            self._write_revocations([])
        self._revoked = list(read_revocations(folder / REVOKED_FILE, self._certificate))

    def _create(self) -> None:
        key, serial = ec.generate_private_key(ec.SECP256R1()), x509.random_serial_number()
        name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"wireveil CA {serial:x}")])
        draft = _draft(name, key, serial, _AUTHORITY_DAYS, signs=True).issuer_name(name)
        certificate = draft.sign(key, hashes.SHA256())
        create_file(self.folder / "ca.key", _key_text(key), 0o600)
        create_file(self.folder / "ca.pem", certificate.public_bytes(_PEM), 0o644)

    def issued(self) -> list[Identity]:
        identities = []
        for path in self.folder.glob("issued/*.pem"):
            try:
                identities.append(Identity.of(x509.load_pem_x509_certificate(read_pem(path))))
            except ValueError:
                raise InputError(f"{path}: this is not a certificate; restore it") from None
        return sorted(identities)

    def is_revoked(self, identity: Identity) -> bool:
        return any(entry.serial_number == identity.serial for entry in self._revoked)

    def file_of(self, name: str) -> Path:
        return self.folder / f"{name}.pem"

    def issue(self, role: Role, name: str, server_names: Sequence[str], days: int) -> None:
        """Writes all that its holder needs in one file: key, certificate and authority."""
        key, serial = ec.generate_private_key(ec.SECP256R1()), x509.random_serial_number()
        subject = x509.Name(
            [
                x509.NameAttribute(NameOID.ORGANIZATIONAL_UNIT_NAME, role.value),
                x509.NameAttribute(NameOID.COMMON_NAME, name),
            ]
        )
        draft = (
            _draft(subject, key, serial, days, signs=False)
            .issuer_name(self._certificate.subject)
            .add_extension(_purposes(role), critical=False)
            .add_extension(self._key_identifier, critical=False)
        )
        if role.serves:
            names = map(_server_name, dict.fromkeys([pin_of(serial), *server_names, *_LOOPBACK]))
            draft = draft.add_extension(x509.SubjectAlternativeName(names), critical=False)
        certificate = draft.sign(self._key, hashes.SHA256()).public_bytes(_PEM)
        (self.folder / "issued").mkdir(exist_ok=True)
        create_file(self.folder / f"issued/{name}.{serial:x}.pem", certificate, 0o644)
        bundle = _key_text(key) + certificate + self._certificate.public_bytes(_PEM)
        put_files({self.file_of(name): bundle}, 0o600)

    def revoke(self, identities: Sequence[Identity]) -> None:
        now = datetime.now(UTC)
        self._revoked += [
            x509.RevokedCertificateBuilder(identity.serial, now).build()
            for identity in identities
            if not self.is_revoked(identity)
        ]
        self._write_revocations(self._revoked)

    def _write_revocations(self, entries: list[x509.RevokedCertificate]) -> None:
        revocations = (
            x509.CertificateRevocationListBuilder(revoked_certificates=entries)
            .issuer_name(self._certificate.subject)
            .last_update(datetime.now(UTC) - _CLOCK_SKEW)
            .next_update(self._certificate.not_valid_after_utc)
            .add_extension(x509.CRLNumber(len(entries)), critical=False)
            .add_extension(self._key_identifier, critical=False)
            .sign(self._key, hashes.SHA256())
        )
        put_files({self.folder / REVOKED_FILE: revocations.public_bytes(_PEM)}, 0o644)


@contextmanager
def open_authority(folder: Path) -> Iterator[Authority]:
    """Makes one if there is none. It is locked, so that no revocation overwrites another."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield Authority(folder)
