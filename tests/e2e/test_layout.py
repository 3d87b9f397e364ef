"""scripts/check-layout refuses an include in the wrong direction and a mutex without rules."""

import pytest

from harness.paths import ROOT
from harness.process import run


def check(root, path, text):
    (root / path).parent.mkdir(parents=True)
    (root / path).write_text(text)
    return run([ROOT / "scripts/check-layout", root], check=False)


@pytest.mark.parametrize(
    ("path", "text", "complaint"),
    [
        ("proto/a.h", '#include "tsdb/table.h"', "proto may not include tsdb/table.h"),
        ("server/apply/ddl/a.cc", '#include "server/cli/a.h"', "server/apply may not include"),
        ("server/binlog/a.h", '#include "net/socket.h"', "server/binlog may not include"),
        ("server/cli/a.cc", '#include "tests/support/golden.h"', "server/cli may not include"),
        ("server/new/a.h", "", "has no place in the order"),
        ("base/a.h", "std::mutex mutex_;", "use base/mutex.h"),
        ("base/a.h", "Mutex mutex_;\nint count_;", "nothing is GUARDED_BY(mutex_)"),
    ],
)
def test_a_breach_is_named(tmp_path, path, text, complaint):
    result = check(tmp_path, path, text)
    assert result.returncode == 1
    assert result.stdout.startswith(path)
    assert complaint in result.stdout


def test_earlier_folders_and_annotated_mutexes_pass(tmp_path):
    text = '#include "net/socket.h"\nMutex mutex_;\nint count_ GUARDED_BY(mutex_);'
    assert check(tmp_path, "server/mysql/a.h", text).returncode == 0
