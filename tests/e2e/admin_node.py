"""What the suites about the admin API share."""

EXAMPLE = "/destinations/example"
COPY = f"{EXAMPLE}/outputs/copy"
CLIENT = f"{EXAMPLE}/consumers/1001"
ADDRESS = "canal.instance.master.address"
DB_PASSWORD = "canal.instance.dbPassword"
FILTER = "canal.instance.filter.regex"
SIZE = "canal.instance.memory.buffer.size"
# It stands for whatever the API must not get at.
CANARY = "Canary-81xw-private"


def insert(mysql, *numbers):
    for number in numbers:
        mysql.sql("INSERT INTO t VALUES (%s, 'a')", number)


def place(position):
    return f"{position.file}:{position.offset}"


def shown_place(position):
    return f"{position['file']}:{position['offset']}"


def stored_text(server):
    """All that the server keeps on disk, but for the secrets folder."""
    files = (each for each in server.conf.parent.rglob("*") if each.parent.name != "secrets")
    return b"".join(each.read_bytes() for each in files if each.is_file()).decode("latin-1")
