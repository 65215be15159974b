"""The host's side of the records in `base.h` and `buffers.h`."""

from __future__ import annotations

import struct

CONTEXT_WORDS = 7
"""A Launch starts with the words that stay the same from run to run of an instance."""
RUN_OFFSET = 8 * CONTEXT_WORDS
RUN_FORMAT = "<QQQ"
"""Then come the epoch, the number of parameter sets and the size of the payload in words."""
PARAMETERS_OFFSET = RUN_OFFSET + struct.calcsize(RUN_FORMAT)

STATUS = struct.Struct("<16xIIIIQQ")
"""From the status buffer: halt, fault, epochs, nulls, rows and result heap."""
STATUS_BUFFER_HEADER = 64
