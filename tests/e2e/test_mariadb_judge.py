"""MariaDB judges the schema model."""

from judge.trial import SEED, run_random_ddl


def test_model_equals_the_server_after_each_random_statement(shared_mariadb):
    run_random_ddl(shared_mariadb, SEED)
