"""How a session directory is told from any other."""

import re

LOG_FILE = re.compile(r"[0-9a-f]+_[^/]*\.json", re.IGNORECASE)
