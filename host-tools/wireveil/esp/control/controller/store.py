"""A lone controller's folder of profiles. It holds no key."""

from collections.abc import Collection, Sequence
from pathlib import Path

from wireveil.common.files import locked_directory, put_files
from wireveil.esp.control.controller.profiles import Profiles
from wireveil.esp.control.profile import Profile
from wireveil.esp.control.profile_text import SUFFIXES, ProfileText


def read_folder(folder: Path) -> list[ProfileText]:
    paths = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in SUFFIXES)
    return list(map(ProfileText.read, paths))


class Store(Profiles):
    def __init__(self, folder: Path, nodes: Collection[str], *, insecure: bool) -> None:
        super().__init__(nodes, insecure=insecure)
        self._folder, texts = folder, read_folder(folder)
        for profile in self._check(texts):
            self._enter(profile)
        self._paths = {Path(text.path).stem: Path(text.path) for text in texts}

    def reload(self) -> None:
        fresh = Store(self._folder, self._nodes, insecure=self._insecure)
        self.profiles, self._claimed, self._paths = fresh.profiles, fresh._claimed, fresh._paths

    def _path_for(self, text: ProfileText, profile: Profile, *, replace: bool) -> Path:
        path = self._folder / (profile.name + Path(text.path).suffix.lower())
        # One may have been put there by hand since the folder was read.
        is_another = profile.name not in self.profiles and path.exists()
        is_another = is_another and ProfileText.read(path).text != text.text
        if not replace and (is_another or self.profiles.get(profile.name, profile) != profile):
            raise self._name_is_taken(text, profile)
        return path

    def add(self, texts: Sequence[ProfileText], *, replace: bool = False) -> None:
        profiles = self._check(texts)
        paths = [
            self._path_for(t, p, replace=replace) for t, p in zip(texts, profiles, strict=True)
        ]
        if texts:
            self._folder.mkdir(parents=True, exist_ok=True)
        put_files({path: t.text.encode() for path, t in zip(paths, texts, strict=True)}, 0o644)
        for profile, path in zip(profiles, paths, strict=True):
            if (old := self._paths.get(profile.name, path)) != path:
                old.unlink(missing_ok=True)
            self._paths[profile.name] = path
            self._enter(profile)

    def remove(self, names: Sequence[str]) -> None:
        self._check_known(names)
        with locked_directory(self._folder):
            for name in set(names):
                self._paths[name].unlink(missing_ok=True)
                del self._paths[name]
                self._forget(name)
