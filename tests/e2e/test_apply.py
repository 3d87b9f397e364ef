"""`millrace apply` keeps a second MySQL equal to the source."""

import re

from harness.mirror import contents
from harness.mysql import PASSWORD, MySql
from harness.paths import DATA, MILLRACE
from harness.process import Process


def test_cases(server):
    with MySql() as mysql, MySql(gtids=False) as target:
        server.configure(mysql).start()
        target.create_account("copy", privileges="ALL")
        url = f"mysql://copy:{PASSWORD}@{target.address}"
        applier = Process(
            [
                MILLRACE,
                "apply",
                "--server",
                f"127.0.0.1:{server.port}",
                "--target",
                url,
                "--ddl=all",
            ]
        )
        for case in sorted((DATA / "cases").glob("*.sql")):
            if "8.4" not in re.search(r"-- servers: (.*)", case.read_text())[1]:
                continue
            mysql.run_script(case)
            mysql.sql(f"CREATE DATABASE end_of_{case.stem}")
            applier.wait_for(
                lambda: (
                    "paused" in applier.log
                    or target.sql(f"SHOW DATABASES LIKE 'end_of_{case.stem}'")
                ),
                "the end",
            )
            assert "paused" not in applier.log
            assert contents(target, f"case_{case.stem}") == contents(mysql, f"case_{case.stem}")
        assert applier.stop() == 0
        print(applier.log[-600:], target.sql("SELECT * FROM millrace_apply.applied"))
