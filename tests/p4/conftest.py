import re
import shutil

import pytest

from testbed.bmv2 import P4C, prefix_of
from tests.p4.bmv2 import skip_without


@pytest.fixture
def card_dialect(tmp_path):
    """p4c's v1model with the SDK's known differences: wide ports, a bare drop, the old resubmit."""
    skip_without(P4C)
    installed = prefix_of(P4C) / "share/p4c/p4include"
    shutil.copy(installed / "core.p4", tmp_path)
    model = re.sub(r"bit<9>", "bit<16>", (installed / "v1model.p4").read_text())
    model += "#define mark_to_drop() mark_to_drop(standard_metadata)\n"
    model += "#define resubmit(data) resubmit_preserving_field_list(0)\n"
    (tmp_path / "v1model.p4").write_text(model)
    return f"-I{tmp_path}"
