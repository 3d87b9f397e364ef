import com.alibaba.otter.canal.client.CanalConnector;
import com.alibaba.otter.canal.client.CanalConnectors;
import com.alibaba.otter.canal.protocol.CanalEntry;
import com.alibaba.otter.canal.protocol.Message;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** Gets a batch, rolls it back, gets it again and acknowledges it. Takes PORT FILTER USER PASSWORD. */
public class Consumer {
  public static void main(String[] args) throws Exception {
    InetSocketAddress address = new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0]));
    CanalConnector canal = CanalConnectors.newSingleConnector(address, "example", args[2], args[3]);
    canal.connect();
    canal.subscribe(args[1]);
    canal.rollback(printNextBatch(canal));
    canal.ack(printNextBatch(canal));
    canal.rollback();
    System.out.println("> left " + canal.get(100).getEntries().size());
    canal.unsubscribe();
    canal.disconnect();
  }

  private static long printNextBatch(CanalConnector canal) throws Exception {
    Message batch;
    do {
      batch = canal.getWithoutAck(100, 50L, TimeUnit.MILLISECONDS);
    } while (batch.getId() == -1);
    for (CanalEntry.Entry entry : batch.getEntries()) {
      if (entry.getEntryType() != CanalEntry.EntryType.ROWDATA) {
        System.out.println("> " + entry.getEntryType());
        continue;
      }
      CanalEntry.RowChange change = CanalEntry.RowChange.parseFrom(entry.getStoreValue());
      for (CanalEntry.RowData row : change.getRowDatasList()) {
        System.out.println("> " + change.getEventType() + " " + entry.getHeader().getTableName()
            + format(row.getBeforeColumnsList()) + " ->" + format(row.getAfterColumnsList()));
      }
    }
    return batch.getId();
  }

  private static String format(List<CanalEntry.Column> columns) {
    StringBuilder text = new StringBuilder();
    for (CanalEntry.Column column : columns) {
      text.append(" " + column.getName() + "=" + (column.getIsNull() ? "NULL" : column.getValue()));
    }
    return text.toString();
  }
}
