"""Mocks of nfp4build and rtecli. They take only options that public scripts are seen to use.

Run as `mock_sdk.py PROGRAM ARGUMENT...`, with MOCK_SDK naming the directory of their state.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path


class MockSdk:
    def __init__(self, directory):
        self.directory = directory
        (directory / "p4/components/flowcache/me/lib/flowcache").mkdir(parents=True)
        (directory / "flowenv/net").mkdir(parents=True)
        for name in ("ip.h", "icmp.h"):
            (directory / "flowenv/net" / name).write_text("#error This is flowenv's header.\n")
        for name in ("p4/bin/nfp4build", "p4/bin/rtecli", "bin/nfcc", "bin/nfas", "bin/nfld"):
            path = directory / name
            path.parent.mkdir(exist_ok=True)
            path.write_text(
                f'#!/bin/sh\nMOCK_SDK="{directory}" '
                f'exec "{sys.executable}" "{__file__}" {path.name} "$@"\n'
            )
            path.chmod(0o755)
        self.behave()

    def behave(self, ports=(0, 1), **answers):
        """An answer, (status, output), replaces the work of the step that it is named after."""
        state = {"ports": ports, "answers": answers}
        (self.directory / "state.json").write_text(json.dumps(state))

    @property
    def calls(self):
        log = self.directory / "calls.jsonl"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def _existing(text):
    Path(text).stat()
    return text


def _nfp4build_parser():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.set_defaults(step="nfp4build")
    for name in ("output-nffw-filename", "sku", "platform", "nfp4c_p4_compiler"):
        parser.add_argument(f"--{name}", required=True)
    parser.add_argument("--incl-p4-build", type=_existing, required=True)
    parser.add_argument("--sandbox-c", type=_existing, default=os.devnull)
    parser.add_argument("--nfp4c_p4_version", choices=["16"], required=True)
    parser.add_argument("--include", type=_existing, action="append")
    parser.add_argument("--disable-component")
    for name in ("reduced-thread-usage", "shared-codestore"):
        parser.add_argument(f"--{name}", action=argparse.BooleanOptionalAction)
    for name in ("nfirc_all_header_ops", "nfirc_no_all_header_ops", "nfcc-ng", "no-debug-info"):
        parser.add_argument(f"--{name}", action="store_true")
    return parser


def _rtecli_parser():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("-r", dest="host")
    parser.add_argument("-p", dest="port")
    parser.add_argument("--json", action="store_true")
    steps = parser.add_subparsers(dest="step", required=True)
    steps.add_parser("status")
    steps.add_parser("ports").add_argument("verb", choices=["list"])
    load = steps.add_parser("design-load")
    for flag, name in (("-f", "firmware"), ("-p", "design"), ("-c", "rules")):
        load.add_argument(flag, dest=name, type=_existing, required=True)
    return parser


def _build(given, sdk):
    """The "firmware" is the plugin's macros, which shows that every include was found."""
    here = Path(__file__).parent
    folders = [
        sdk / "flowenv",
        here / "nfcc",
        here.parents[1] / "firmware/model/sdk",
        *given.include,
    ]
    output = Path(given.output_nffw_filename)
    command = ["gcc", "-E", "-dM", "-D__NFP_LANG_MICROC", *(f"-I{f}" for f in folders)]
    subprocess.run([*command, "-xc", given.sandbox_c, "-o", output], check=True)
    output.with_name("pif_design.json").write_text("{}")


def main(program, *arguments):
    directory = Path(os.environ["MOCK_SDK"])
    state = json.loads((directory / "state.json").read_text())
    parser = {"nfp4build": _nfp4build_parser, "rtecli": _rtecli_parser}[program]()
    given = parser.parse_args(arguments)
    with (directory / "calls.jsonl").open("a") as log:
        print(json.dumps(vars(given)), file=log)
    step = "ports_list" if given.step == "ports" else given.step.replace("-", "_")
    if answer := state["answers"].get(step):
        print(answer[1])
        sys.exit(answer[0])
    if given.step == "nfp4build":
        _build(given, directory)
    elif given.step == "ports" and given.json:
        print(json.dumps([{"token": f"p{n}", "id": n, "info": ""} for n in state["ports"]]))


if __name__ == "__main__":
    main(*sys.argv[1:])
