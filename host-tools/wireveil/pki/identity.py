"""What a certificate says: its common name is a name, and its organizational unit a role."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import NamedTuple, Self

from cryptography import x509
from cryptography.x509.oid import NameOID

from wireveil.common.errors import WireveilError
from wireveil.common.names import check_name

# Reserved by RFC 2606, so no real host has such a name.
PIN_DOMAIN = "wireveil.invalid"


class RefusedError(WireveilError):
    """A peer's certificate gives it no right to what it asked."""


class RevokedError(RefusedError):
    pass


class ExpiredError(RefusedError):
    pass


class Role(StrEnum):
    CONTROLLER = "controller"
    NODE = "node"
    HOST = "host"
    SITE = "site"
    OPERATOR = "operator"
    LOOKUP = "lookup"
    ETCD = "etcd"

    @property
    def serves(self) -> bool:
        return self not in (Role.HOST, Role.OPERATOR, Role.LOOKUP)

    @property
    def with_article(self) -> str:
        return f"{'an' if self[0] in 'aeiou' else 'a'} {self}"


def pin_of(serial: int) -> str:
    """A server name that only this one certificate bears."""
    return f"{serial:x}.{PIN_DOMAIN}"


class Identity(NamedTuple):
    role: Role
    name: str
    serial: int
    expires: datetime

    @classmethod
    def of(cls, certificate: x509.Certificate) -> Self:
        try:
            (role,), (name,) = (
                certificate.subject.get_attributes_for_oid(oid)
                for oid in (NameOID.ORGANIZATIONAL_UNIT_NAME, NameOID.COMMON_NAME)
            )
            return cls(
                Role(str(role.value)),
                check_name(str(name.value)),
                certificate.serial_number,
                certificate.not_valid_after_utc,
            )
        except ValueError:
            raise RefusedError("the certificate was not made by `wireveil certs`") from None

    @property
    def has_expired(self) -> bool:
        return datetime.now(UTC) > self.expires

    def __str__(self) -> str:
        return f"{self.role} {self.name}"
