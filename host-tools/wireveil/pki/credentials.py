"""One party's certificate file, and the list of revoked certificates that lies beside it."""

import logging
import threading
from base64 import b64decode, b64encode
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from wireveil.common import limits
from wireveil.common.errors import InputError, WireveilError
from wireveil.common.files import file_stamp
from wireveil.common.reading import open_to_others, read_text
from wireveil.pki.identity import ExpiredError, Identity, RefusedError, RevokedError, Role

_log = logging.getLogger(__name__)

REVOKED_FILE = "revoked.pem"
_WARNING = timedelta(days=30)
_PEM = serialization.Encoding.PEM
_ECDSA = ec.ECDSA(hashes.SHA256())
# Keeps our signatures apart from those that the same key makes for TLS.
_SIGNED = b"wireveil signature\0"
# Checking a signer's certificate costs more than checking its signature, so it is remembered.
_KEPT_SIGNERS = 1 << 14


class UncheckableError(WireveilError):
    """The list of revoked certificates cannot be read just now, so nobody new is let in."""


def read_pem(path: Path, limit: limits.Limit = limits.CERTIFICATE) -> bytes:
    return read_text(path, limit).encode()


def read_revocations(path: Path, authority: x509.Certificate) -> x509.CertificateRevocationList:
    try:
        revocations = x509.load_pem_x509_crl(read_pem(path, limits.REVOCATIONS))
        key = authority.public_key()
        if isinstance(key, ec.EllipticCurvePublicKey) and revocations.is_signature_valid(key):
            return revocations
        problem = f"{path}: another authority signed this list"
    except ValueError:
        problem = f"{path}: this is not a list of revoked certificates"
    except InputError as error:
        problem = str(error)
    raise InputError(f"{problem}; copy {REVOKED_FILE} here from the folder of `wireveil certs`")


def _certified(authority: x509.Certificate, path: Path, pem: bytes) -> tuple[Identity, object]:
    """A signer, and its public key."""
    try:
        certificate = x509.load_pem_x509_certificate(pem)
    except (ValueError, x509.InvalidVersion):
        raise RefusedError("the signature is damaged") from None
    try:
        certificate.verify_directly_issued_by(authority)
    except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm):
        raise RefusedError(f"the signer is not certified by the authority in {path}") from None
    return Identity.of(certificate), certificate.public_key()


class Credentials:
    def __init__(self, path: Path, *roles: Role) -> None:
        """The file must be for one of `roles`."""
        self.path = path
        content = read_pem(path)
        try:
            key = serialization.load_pem_private_key(content, None)
            certificate, self._authority = x509.load_pem_x509_certificates(content)
            certificate.verify_directly_issued_by(self._authority)
            if not isinstance(key, ec.EllipticCurvePrivateKey):
                raise TypeError
            if key.public_key() != certificate.public_key():
                raise ValueError
            self.identity = Identity.of(certificate)
        except (ValueError, TypeError, InvalidSignature, RefusedError):
            raise InputError(
                f"{path}: this does not hold a key, its certificate and their authority; "
                f"make such a file with `wireveil certs --{roles[0]} NAME`"
            ) from None
        if self.identity.role not in roles:
            needed = " or ".join(f"{role.with_article}'s" for role in roles)
            raise InputError(f"{path}: this is for {self.identity}; {needed} is needed here")
        if problem := open_to_others(path):
            _log.warning("warning: %s", problem)
        self._key = key
        self._certified = lru_cache(_KEPT_SIGNERS)(partial(_certified, self._authority, path))
        self.key = key.private_bytes(
            _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        self.certificate = certificate.public_bytes(_PEM)
        self.authority = self._authority.public_bytes(_PEM)

        self._list = path.with_name(REVOKED_FILE)
        # A mere client exposes only itself, so it may do without the list.
        self._needs_list = self.identity.role.serves
        self._lock = threading.Lock()
        self._revoked: set[int] = set()
        self._stamp: object = object()
        self._problem = ""
        self._refresh(quietly=True)
        try:
            self.admit(self.identity, *roles)
        except UncheckableError:
            raise InputError(self._problem) from None
        except RefusedError as error:
            raise InputError(f"{path}: {error}; make another with `wireveil certs`") from None
        if self.identity.expires - datetime.now(UTC) < _WARNING:
            _log.warning("warning: %s expires on %s", path, self.identity.expires.date())

    def _refresh(self, *, quietly: bool = False) -> None:
        """A revoked certificate stays revoked, even if an older list is put back."""
        with self._lock:
            if (stamp := file_stamp(self._list)) == self._stamp:
                return
            self._stamp, self._problem = stamp, ""
            if stamp or self._needs_list:
                try:
                    entries = read_revocations(self._list, self._authority)
                    self._revoked.update(entry.serial_number for entry in entries)
                except InputError as error:
                    self._problem = str(error)
                    if not quietly:
                        _log.warning("warning: %s; until then nobody new is let in", error)

    def is_revoked(self, serial: int) -> bool:
        self._refresh()
        return serial in self._revoked

    def recheck(self, peer: Identity) -> None:
        """For a peer that is already connected. Raises RefusedError."""
        if self.is_revoked(peer.serial):
            raise RevokedError(f"the certificate of {peer} is revoked")
        if peer.has_expired:
            raise ExpiredError(f"the certificate of {peer} has expired")

    def admit(self, peer: Identity, *roles: Role) -> None:
        """TLS has shown that our authority signed the certificate. This checks the rest."""
        if peer.role not in roles:
            needed = " or ".join(role.with_article for role in roles)
            raise RefusedError(f"the certificate is that of {peer}, not of {needed}")
        self.recheck(peer)
        if self._problem:
            raise UncheckableError("the list of revoked certificates cannot be read")

    def sign(self, data: bytes) -> bytes:
        """Text with our certificate and a signature, for data that passes through others' hands."""
        return self.certificate + b64encode(self._key.sign(_SIGNED + data, _ECDSA))

    def verify(self, data: bytes, signature: bytes, *roles: Role) -> Identity:
        """Returns who signed, if `admit` would let them in now. Raises as it does."""
        self.admit(signer := self.signer_of(data, signature), *roles)
        return signer

    def signer_of(self, data: bytes, signature: bytes) -> Identity:
        """Its certificate is our authority's, but may have expired or been revoked."""
        pem, _, encoded = signature.rpartition(b"\n")
        try:
            signed = b64decode(encoded, validate=True)
        except ValueError:
            raise RefusedError("the signature is damaged") from None
        signer, key = self._certified(pem)
        try:
            if not isinstance(key, ec.EllipticCurvePublicKey):
                raise InvalidSignature
            key.verify(signed, _SIGNED + data, _ECDSA)
        except InvalidSignature:
            raise RefusedError(f"{signer} did not sign this, or it has changed since") from None
        return signer
