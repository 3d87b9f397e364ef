"""Where the sources, the built programs and the installed tools are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests" / "data"
BUILD = Path(os.environ.get("MILLRACE_BUILD", ROOT / "build")).resolve()
MILLRACE = BUILD / "millrace"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "millrace"
