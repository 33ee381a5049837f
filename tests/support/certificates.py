"""Certificates, made as their user makes them."""

from click.testing import CliRunner

from wireveil.cli.main import wireveil


def make_pki(folder, options):
    """Runs `wireveil certs OPTIONS` in this process, and returns the authority's folder."""
    arguments = ["certs", "--folder", str(folder / "pki"), *options.split()]
    result = CliRunner().invoke(wireveil, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return folder / "pki"
