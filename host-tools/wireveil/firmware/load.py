"""`make load`: hands a built image to the card's run-time environment."""

import json
import subprocess
from pathlib import Path

from wireveil.errors import WireveilError
from wireveil.firmware import sdk
from wireveil.firmware.options import Options
from wireveil.firmware.products import Products

_TIMEOUT_SECONDS = 300


def _rtecli(options: Options, *arguments: str | Path, advice: str) -> str:
    command: list[str | Path] = [options.sdk / sdk.RTECLI]
    if options.rte_host:
        command += ["-r", options.rte_host]
    if options.rte_port:
        command += ["-p", str(options.rte_port)]
    step = " ".join(["rtecli", *map(str, arguments)])
    try:
        done = subprocess.run(
            [*command, *arguments],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise WireveilError(f"`{step}` took over {_TIMEOUT_SECONDS} s\n{advice}") from None
    if done.returncode:
        said = "".join(f"  {line}\n" for line in (done.stdout + done.stderr).splitlines())
        raise WireveilError(f"`{step}` failed with status {done.returncode}:\n{said}{advice}")
    return done.stdout


def _card_ports(options: Options) -> dict[str, int]:
    advice = "The image is loaded, but its ports are unchecked (assumption `port-list`)."
    listing = _rtecli(options, "--json", "ports", "list", advice=advice)
    try:
        return {str(port["token"]): int(port["id"]) for port in json.loads(listing)}
    except (ValueError, KeyError, TypeError):
        raise WireveilError(
            f"`rtecli --json ports list` printed something unexpected: {listing[:200]!r}\n{advice}"
        ) from None


def load(options: Options) -> None:
    products = Products(options.output)
    sdk.require(options.sdk, sdk.RTECLI)
    wanted = products.ports()
    _rtecli(
        options,
        "status",
        advice="Is the service nfp-sdk6-rte running? RTE_HOST and RTE_PORT say where to find it.",
    )
    _rtecli(
        options,
        *("design-load", "-f", products.firmware, "-p", products.design, "-c", products.rules),
        advice="If it names a table or a field, suspect assumption `rule-names`; if a port, "
        "`port-numbers`.\nOtherwise check SKU and PLATFORM, and the driver's nfp_dev_cpp=1.",
    )
    present = _card_ports(options)
    for option, number in wanted.items():
        if f"p{number}" not in present:
            raise WireveilError(
                f"assumption `port-numbers` failed: the image has {option}={number}, but the "
                f"card's ports are: {', '.join(present) or 'none'}\n"
                f"Run `make firmware load {option}=N`, for port pN."
            )
    print(f"Loaded {products.firmware}. It drops every frame until it is given keys.")
