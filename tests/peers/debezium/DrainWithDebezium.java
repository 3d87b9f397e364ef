import com.sun.management.OperatingSystemMXBean;
import io.debezium.embedded.Connect;
import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import java.io.FileInputStream;
import java.io.ObjectOutputStream;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.source.SourceRecord;

/**
 * Arguments: FOLDER PORT USER PASSWORD FILE TABLES ROWS. For each byte from the pipe FOLDER/turns,
 * a new engine reads ROWS rows from the start of FILE. It prints the seconds and the CPU seconds
 * from the first row to the last, and the numbers of tests/bench/tally.py.
 */
public final class DrainWithDebezium
    implements DebeziumEngine.ChangeConsumer<ChangeEvent<SourceRecord, SourceRecord>> {
  private static final OperatingSystemMXBean SYSTEM =
      ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);

  private final CompletableFuture<String> result = new CompletableFuture<>();
  private final long[] byType = new long[4];
  private final long wanted;
  private long rows, columns, digest, began, cpuBefore;

  private DrainWithDebezium(long wanted) {
    this.wanted = wanted;
  }

  @Override
  public void handleBatch(
      List<ChangeEvent<SourceRecord, SourceRecord>> batch,
      DebeziumEngine.RecordCommitter<ChangeEvent<SourceRecord, SourceRecord>> committer)
      throws InterruptedException {
    for (var event : batch) add((Struct) event.value().value());
    if (!batch.isEmpty()) committer.markProcessed(batch.get(batch.size() - 1));
    committer.markBatchFinished();
    if (rows < wanted) return;
    double seconds = (System.nanoTime() - began) / 1e9;
    double cpu = (SYSTEM.getProcessCpuTime() - cpuBefore) / 1e9;
    result.complete(
        "%s %s %s %s %s %s %s"
            .formatted(
                seconds, cpu, byType[1], byType[2], byType[3], columns,
                Long.toUnsignedString(digest)));
  }

  private void add(Struct change) {
    if (rows++ == 0) {
      began = System.nanoTime();
      cpuBefore = SYSTEM.getProcessCpuTime();
    }
    int type = "cud".indexOf(change.getString("op")) + 1;
    Struct image = change.getStruct(type == 3 ? "before" : "after");
    ++byType[type];
    columns += image.schema().fields().size();
    digest = digest * 1000003 + ((Number) image.get("id")).longValue() * 4 + type;
  }

  /** With an offset and no history, "recovery" reads the tables' definitions and goes on there. */
  private static Properties settings(String[] arguments) throws Exception {
    Path offsets = Path.of(arguments[0], "offsets");
    var start = new HashMap<byte[], byte[]>();
    start.put(
        "[\"bench\",{\"server\":\"bench\"}]".getBytes(),
        "{\"file\":\"%s\",\"pos\":4}".formatted(arguments[4]).getBytes());
    try (var out = new ObjectOutputStream(Files.newOutputStream(offsets))) {
      out.writeObject(start);
    }
    var keys = new Properties();
    keys.put("name", "bench");
    keys.put("topic.prefix", "bench");
    keys.put("connector.class", "io.debezium.connector.mysql.MySqlConnector");
    keys.put("database.hostname", "127.0.0.1");
    keys.put("database.port", arguments[1]);
    keys.put("database.user", arguments[2]);
    keys.put("database.password", arguments[3]);
    keys.put("database.server.id", "424242");
    keys.put("database.ssl.mode", "disabled");
    keys.put("database.allowPublicKeyRetrieval", "true");
    keys.put("database.include.list", "bench");
    keys.put("table.include.list", arguments[5]);
    keys.put("offset.storage.file.filename", offsets.toString());
    keys.put("schema.history.internal", "io.debezium.relational.history.MemorySchemaHistory");
    keys.put("schema.history.internal.store.only.captured.databases.ddl", "true");
    keys.put("snapshot.mode", "recovery");
    keys.put("snapshot.locking.mode", "none");
    keys.put("include.schema.changes", "false");
    keys.put("tombstones.on.delete", "false");
    keys.put("max.batch.size", "4096");
    keys.put("max.queue.size", "16384");
    keys.put("poll.interval.ms", "5");
    keys.put("record.processing.threads", "1");
    keys.put("errors.max.retries", "0");
    return keys;
  }

  private static String drain(String[] arguments) throws Exception {
    var consumer = new DrainWithDebezium(Long.parseLong(arguments[6]));
    try (var engine =
        DebeziumEngine.create(Connect.class)
            .using(settings(arguments))
            .using(
                (DebeziumEngine.CompletionCallback)
                    (success, message, error) ->
                        consumer.result.completeExceptionally(new Exception(message, error)))
            .notifying(consumer)
            .build()) {
      new Thread(engine).start();
      return consumer.result.get();
    }
  }

  public static void main(String[] arguments) {
    try (var turns = new FileInputStream(Path.of(arguments[0], "turns").toFile())) {
      while (turns.read() >= 0) System.out.println(drain(arguments));
    } catch (Exception error) {
      error.printStackTrace();
      System.exit(1);
    }
  }
}
