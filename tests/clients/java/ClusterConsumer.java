import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import com.alibaba.fastjson2.JSON;
import com.alibaba.otter.canal.client.CanalConnectors;
import com.alibaba.otter.canal.client.impl.ClusterCanalConnector;
import com.alibaba.otter.canal.protocol.CanalEntry;
import com.alibaba.otter.canal.protocol.Message;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.slf4j.LoggerFactory;

/**
 * Follows a destination's leader, and prints the journal of tests/drill/journal.py. Takes ZOOKEEPER
 * DESTINATION RETRY-MILLISECONDS.
 */
public class ClusterConsumer {
  private static final PrintStream JOURNAL = System.out;

  public static void main(String[] args) throws Exception {
    System.setOut(System.err); // The client logs there.
    ((Logger) LoggerFactory.getLogger(Logger.ROOT_LOGGER_NAME)).setLevel(Level.ERROR);
    String destination = args[1];
    ClusterCanalConnector canal =
        (ClusterCanalConnector) CanalConnectors.newClusterConnector(args[0], destination, "", "");
    canal.setRetryInterval(Integer.parseInt(args[2]));
    canal.setRetryTimes(Integer.MAX_VALUE);
    canal.connect();
    canal.subscribe();
    while (true) {
      Message batch = canal.getWithoutAck(1000, 20L, TimeUnit.MILLISECONDS);
      if (batch.getId() == -1) {
        continue;
      }
      JOURNAL.println(JSON.toJSONString(Map.of("destination", destination, "batch", batch.getId(),
          "time", System.nanoTime() / 1e9, "entries", describe(batch))));
      canal.ack(batch.getId());
      JOURNAL.println(JSON.toJSONString(Map.of("destination", destination, "ack", batch.getId())));
    }
  }

  private static List<Object> describe(Message batch) throws Exception {
    List<Object> entries = new ArrayList<>();
    for (CanalEntry.Entry entry : batch.getEntries()) {
      String kind = entry.getEntryType().name().replace("TRANSACTION", "");
      String sql = "";
      List<Object> rows = new ArrayList<>();
      if (entry.getEntryType() == CanalEntry.EntryType.ROWDATA) {
        CanalEntry.RowChange change = CanalEntry.RowChange.parseFrom(entry.getStoreValue());
        kind = change.getEventType().name();
        sql = change.getSql();
        for (CanalEntry.RowData data : change.getRowDatasList()) {
          Map<String, String> row = new LinkedHashMap<>();
          for (CanalEntry.Column column : data.getAfterColumnsList()) {
            if (!column.getIsNull()) {
              row.put(column.getName(), column.getValue());
            }
          }
          rows.add(row);
        }
      }
      CanalEntry.Header header = entry.getHeader();
      String at = header.getLogfileName() + ":" + header.getLogfileOffset();
      entries.add(Map.of("kind", kind, "at", at, "sql", sql, "rows", rows));
    }
    return entries;
  }
}
