"""A controller's profiles, which must agree with each other. It remembers nothing else."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterator, Sequence

from wireveil.common.errors import InputError
from wireveil.esp.control.controller.plan import tunnel_number, wanted_by
from wireveil.esp.control.profile import Profile
from wireveil.esp.control.profile_text import ProfileText
from wireveil.esp.suites import SUITES

MAX_TUNNELS = 100_000


def _claims(profile: Profile) -> Iterator[tuple[Hashable, str]]:
    """What must be unique to this profile, each with a message to end with the other's name."""
    yield tunnel_number(profile.name), "rename it: by chance, its name hashes like that of"
    for side, wanted in zip(
        (profile.left, profile.right), wanted_by(profile, 0, None), strict=True
    ):
        for p in wanted.policies:
            yield (
                (side.name, p.src, p.dst, p.protocol, p.src_ports, p.dst_ports),
                f"at {side.name}, the same traffic from {p.src} to {p.dst} goes through",
            )


class Profiles(ABC):
    """Each change is checked in full before any of it is made. A subclass stores them."""

    def __init__(self, nodes: Collection[str], *, insecure: bool) -> None:
        self._nodes, self._insecure = nodes, insecure
        self.profiles: dict[str, Profile] = {}
        self._claimed: dict[Hashable, str] = {}

    @abstractmethod
    def reload(self) -> None: ...

    @abstractmethod
    def add(self, texts: Sequence[ProfileText], *, replace: bool = False) -> None: ...

    @abstractmethod
    def remove(self, names: Sequence[str]) -> None: ...

    def _check(self, texts: Sequence[ProfileText], gone: Collection[str] = ()) -> list[Profile]:
        """`gone` names the tunnels that the same change removes."""
        profiles: dict[str, Profile] = {}
        for text in texts:
            profile = text.parse()
            if profile.name in profiles:
                raise InputError(f"{text.path}: another file is named {profile.name} too")
            profiles[profile.name] = profile
        if len(self.profiles.keys() | profiles.keys()) - len(gone) > MAX_TUNNELS:
            raise InputError(f"a controller takes at most {MAX_TUNNELS:,} tunnels")
        claimed: dict[Hashable, str] = {}
        changing = {*profiles, *gone}
        for text, profile in zip(texts, profiles.values(), strict=True):
            if problem := self._problem(profile, changing, claimed):
                raise InputError(f"{text.path}: {problem}")
        return list(profiles.values())

    def _problem(
        self, profile: Profile, changing: Collection[str], claimed: dict[Hashable, str]
    ) -> str | None:
        for node in profile.nodes:
            if node not in self._nodes:
                return f"there is no node {node}; add it to [controller.nodes], and restart"
        if (weakness := SUITES[profile.suite].weakness) and not self._insecure:
            return f"{profile.suite} needs `wireveil controller --insecure`, since {weakness}"
        for claim, message in _claims(profile):
            earlier = self._claimed.get(claim)
            other = claimed.get(claim) or (earlier not in changing and earlier)
            if other and other != profile.name:
                return f"{message} tunnel {other}"
            claimed[claim] = profile.name
        return None

    def _enter(self, profile: Profile) -> None:
        self._forget(profile.name)
        self.profiles[profile.name] = profile
        self._claimed.update((claim, profile.name) for claim, _ in _claims(profile))

    def _forget(self, name: str) -> None:
        if profile := self.profiles.pop(name, None):
            for claim, _ in _claims(profile):
                if self._claimed.get(claim) == name:
                    del self._claimed[claim]

    def _check_known(self, names: Sequence[str]) -> None:
        for name in names:
            if name not in self.profiles:
                raise InputError(f"there is no tunnel {name}; `wireveil tunnel list` shows them")

    @staticmethod
    def _name_is_taken(text: ProfileText, profile: Profile) -> InputError:
        return InputError(
            f"{text.path}: there is another tunnel {profile.name}; "
            "rename the file, or use `wireveil tunnel add --replace`"
        )
