"""A soak of tests/cycle/test_crashes.py: more kills, at random moments too, with the index.

python benchmarks/crashes.py [ROUNDS [SEED]]
"""

import os
import sys
from pathlib import Path

import pytest

if __name__ == "__main__":
    os.environ["CRASH_ROUNDS"] = sys.argv[1] if sys.argv[1:] else "60"
    os.environ["CRASH_SEED"] = sys.argv[2] if sys.argv[2:] else "0"
    tests = Path(__file__).parents[1] / "tests" / "cycle" / "test_crashes.py"
    sys.exit(pytest.main(["-v", str(tests)]))
