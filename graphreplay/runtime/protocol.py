"""The host's side of the records in `base.h` and `buffers.h`."""

from __future__ import annotations

import struct

LANE_WORDS = 7
"""A Launch starts with the words that stay the same from run to run of an instance."""
RUN_OFFSET = 8 * LANE_WORDS
RUN_FORMAT = "<QQQ"
"""Then come the stamp, the number of parameter sets and the size of the payload in words."""
PARAMETERS_OFFSET = RUN_OFFSET + struct.calcsize(RUN_FORMAT)

STATUS = struct.Struct("<16xIIIIQQ")
"""From the outbox: halt, fault, stamps, nulls, rows and spill."""
OUTBOX_HEADER = 64
